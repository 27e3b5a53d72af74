"""VMem-Bench's Track B files: prompt streams and gold."""

import json
from pathlib import Path
from typing import Any

from pydantic import Field

from memreel.common.errors import MemreelError
from memreel.common.user_files import read_document, validated
from stories.gold import GOLD_VERSION, AnyCase, Gold, OptionalText, lowered
from stories.skeletons.prompts import prompt_stream, story_from_gold
from stories.story import Prompt, Story

_STREAM_SUFFIX = "_name_anchored.json"


class _StreamSegment(AnyCase):
    segment_id: str
    prompt: str
    duration_sec: float = Field(5.0, gt=0, allow_inf_nan=False)
    start_sec: float | None = Field(None, ge=0, allow_inf_nan=False)
    cut: bool = True


class _Stream(AnyCase):
    story_id: str
    title: OptionalText = ""
    n_segments: int | None = None
    segments: list[_StreamSegment]


def parse_gold(document: Any, path: Path) -> Gold:
    version = document.get("gt_version", GOLD_VERSION) if isinstance(document, dict) else ""
    if version and not str(version).startswith("trackB-gt-2."):
        raise MemreelError(f"{path} is gold version {version}; Memreel reads {GOLD_VERSION}.")
    return validated(Gold, document, path)


def from_stream(path: Path, document: Any) -> Story:
    """Read a prompt stream, with its gold where the benchmark's layout has it."""
    stream = validated(_Stream, document, path)
    if stream.n_segments not in (None, len(stream.segments)):
        raise MemreelError(
            f"{path} announces {stream.n_segments} segments but holds {len(stream.segments)}. "
            "Download or compile it again."
        )
    gold_path = path.absolute().parent.parent / "gt" / f"{stream.story_id}.json"
    gold = parse_gold(read_document(gold_path), gold_path) if gold_path.is_file() else None
    prompts = (
        Prompt(s.segment_id, s.prompt, s.duration_sec, s.start_sec, cut=s.cut)
        for s in stream.segments
    )
    return Story(stream.story_id, tuple(prompts), gold, stream.title)


def from_gold(path: Path, document: Any) -> Story:
    """Read gold, with its published prompts if they exist, or else with prompts derived from it."""
    gold = parse_gold(document, path)
    stream = path.absolute().parent.parent / "sut_prompts" / f"{gold.story_id}{_STREAM_SUFFIX}"
    if not stream.is_file():
        return story_from_gold(gold)
    return Story(
        gold.story_id, from_stream(stream, read_document(stream)).prompts, gold, gold.title
    )


def layout_files(folder: Path) -> list[Path]:
    """Pick one file per story of a Track B folder: its prompts, its gold or its skeleton."""
    files: dict[str, Path] = {}
    for part in ("gt_source", "gt", "sut_prompts"):
        for path in sorted((folder / part).glob("[!.]*")):
            if path.suffix.lower() in (".json", ".yaml", ".yml"):
                files[path.stem.removesuffix("_name_anchored")] = path
    return [files[name] for name in sorted(files)]


def skeleton_beside(path: Path) -> Path | None:
    """Find the skeleton that a Track B folder's prompts and gold were compiled from."""
    stem, folder = path.stem.removesuffix("_name_anchored"), path.absolute().parent
    if folder.name not in ("gt", "sut_prompts"):
        return None
    names = [f"{stem}{suffix}" for suffix in (".json", ".yaml", ".yml")]
    source = next(filter(Path.is_file, (folder.parent / "gt_source" / n for n in names)), None)
    return source or next(filter(_has_scenes, (folder.parent / name for name in names)), None)


def _has_scenes(path: Path) -> bool:
    document = read_document(path) if path.is_file() else None
    return isinstance(document, dict) and {"entities", "scenes"} <= set(map(lowered, document))


def layout_texts(gold: Gold, folder: Path) -> dict[Path, str]:
    """Return the texts of `gt/` and `sut_prompts/` as the benchmark serialises them."""
    name = story_from_gold(gold).id
    documents = {
        folder / "gt" / f"{name}.json": gold.document(),
        folder / "sut_prompts" / f"{name}{_STREAM_SUFFIX}": prompt_stream(gold),
    }
    return {p: json.dumps(d, indent=2, ensure_ascii=False) + "\n" for p, d in documents.items()}
