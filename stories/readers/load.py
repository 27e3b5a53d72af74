"""Load the stories that `stories=` names.

Sources resolve to files, each file goes to the reader for its format, and `cohort` filters them.
"""

import hashlib
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from memreel.common.command import user_path
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from memreel.common.user_files import read_document, validated
from stories.gold import Gold
from stories.readers import camera, film, memobench, other_benchmarks, plain, trackb, vistorybench
from stories.readers.given_pictures import declared_pictures
from stories.skeletons.compiler import compile_skeleton
from stories.skeletons.prompts import looks_left_out, story_from_gold
from stories.skeletons.schema import Skeleton, read_skeleton
from stories.story import Story

BUNDLED = Path(__file__).parents[1] / "bundled"
_DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")
_SHEET_SUFFIXES = (".csv", ".tsv")
_PAPER_COHORT = range(1, 31)


def load_stories(
    sources: str | Path | Iterable[str | Path],
    *,
    cohort: str | None = None,
    language: str | None = None,
    prompt_mode: str = "name_anchored",
) -> list[Story]:
    """Read bundled names, files and folders.

    `cohort` keeps the stories whose ids start with a number in a range such as "1-30";
    "paper" demands exactly those thirty. `language` and `prompt_mode` apply to Track A's films.
    """
    listed = [sources] if isinstance(sources, str | Path) else list(sources)
    paths = dict.fromkeys(path for source in listed for path in story_files(source))
    stories = [story for path in paths for story in read_stories(path, language, prompt_mode)]
    check_unique_ids(story.id for story in stories)
    if not stories:
        raise MemreelError("No stories were named. Try stories=bundled.")
    return in_cohort(stories, cohort) if cohort else stories


def story_files(source: str | Path) -> list[Path]:
    bundled = bundled_files()
    path = user_path(source)
    if source == "bundled":
        return list(bundled.values())
    bundled["loops"] = BUNDLED / "loops" / "loops.yaml"
    if isinstance(source, str) and source in bundled and not path.is_file():
        return [bundled[source]]
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise MemreelError(
            f"No story, file or folder is called {str(source)!r}. "
            f"Give a path, `bundled`, or one of: {', '.join(bundled)}."
        )
    files = _find_story_files(path)
    if not files:
        raise MemreelError(f"{path} holds no stories. See docs/stories.md for the layouts.")
    return files


def bundled_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"))}


def _find_story_files(folder: Path) -> list[Path]:
    for root in (folder, folder / "en", folder / "trackB" / "en"):
        if files := trackb.layout_files(root):
            return files
    for list_files in (memobench.metadata_files, film.index_files, vistorybench.story_files):
        if files := list_files(folder):
            return files
    readable = (*_DOCUMENT_SUFFIXES, *_SHEET_SUFFIXES, ".txt", ".jsonl")
    return [path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in readable]


def read_stories(
    path: Path, language: str | None = None, prompt_mode: str = "name_anchored"
) -> list[Story]:
    if path.suffix.lower() == ".jsonl":
        return other_benchmarks.read_story_lines(path)
    if split := _memobench_split(path):
        return memobench.read_clips(path, split)
    if path.name == film.INDEX or path.suffix.lower() not in _DOCUMENT_SUFFIXES:
        return [read_story(path, language, prompt_mode)]
    if _is_camera_story(document := read_document(path)):
        return camera.read_camera_stories(path, document)
    return [_parse_story(path, document, language, prompt_mode)]


def read_story(
    path: Path, language: str | None = None, prompt_mode: str = "name_anchored"
) -> Story:
    if path.name == film.INDEX:
        return film.read_film(path, language, prompt_mode)
    suffix = path.suffix.lower()
    if suffix in _SHEET_SUFFIXES:
        return plain.read_csv(path)
    if suffix in (".txt", ".text", ""):
        return plain.read_lines(path)
    if suffix not in _DOCUMENT_SUFFIXES:
        raise MemreelError(f"{path} is not a story file. Use .txt, .csv, .yaml, .json or .jsonl.")
    return _parse_story(path, read_document(path), language, prompt_mode)


def _parse_story(path: Path, document: Any, language: str | None, prompt_mode: str) -> Story:
    fields = _lowercase_keys(document) if isinstance(document, dict) else {"prompts": document}
    if _is_script(document):
        return other_benchmarks.read_script(path, document)
    if fields.keys() >= {"setup", "shots"}:
        return other_benchmarks.read_longstory(path, document, prompt_mode)
    if "scenes" in fields:
        story = story_of_skeleton(validated(Skeleton, document, path), path)
        if story.gold and (unnamed := looks_left_out(story.gold)):
            warn(f"{path}: {short_list(unnamed, 1)}.")
        return story
    if fields.keys() >= {"characters", "shots"}:
        return vistorybench.read_story(path, document, language, prompt_mode)
    if "segments" in fields:
        read = trackb.from_gold if "entities" in fields else trackb.from_stream
        return _merge_skeleton(read(path, document), path)
    if isinstance(fields.get("prompts"), list):
        return plain.from_mapping(path, fields)
    raise MemreelError(
        f"{path} is not a story: it needs `scenes`, `segments` or a list of prompts"
        + (f", and has {short_list(fields)}." if fields and isinstance(document, dict) else ".")
    )


def is_skeleton(path: Path) -> bool:
    if path.suffix.lower() not in _DOCUMENT_SUFFIXES:
        return False
    document = read_document(path)
    return (
        isinstance(document, dict)
        and "scenes" in _lowercase_keys(document)
        and not _is_script(document)
    )


def _is_script(document: Any) -> bool:
    scenes = document.get("scenes") if isinstance(document, dict) else None
    first = scenes[0] if isinstance(scenes, list) and scenes else None
    return isinstance(first, dict) and "video_prompts" in first


def _lowercase_keys(document: dict[object, object]) -> dict[str, object]:
    return {str(key).lower(): value for key, value in document.items()}


def story_of_skeleton(skeleton: Skeleton, path: Path) -> Story:
    gold = compile_skeleton(skeleton, path)
    return replace(story_from_gold(gold), pictures=declared_pictures(skeleton, gold, path))


def _merge_skeleton(story: Story, path: Path) -> Story:
    """Add the pictures of a benchmark story's skeleton, and check that it gives the same gold."""
    if (source := trackb.skeleton_beside(path)) is None:
        return story
    gold = compile_skeleton(skeleton := read_skeleton(source), source)
    if story.gold is None or _authored_fields(gold) != _authored_fields(story.gold):
        layout = path.absolute().parent.parent
        command = shlex.join(["memreel", "story", "compile", str(source), "--out", str(layout)])
        raise MemreelError(
            f"{source} does not compile to the gold in {layout / 'gt'}. Run `{command}`; or, "
            "if that gold is the right one, move the skeleton away."
        )
    return replace(story, pictures=declared_pictures(skeleton, gold, source))


def _authored_fields(gold: Gold) -> dict[str, Any]:
    """Return the fields that the author sets, without those that depend on name matching."""
    derived: Any = {"memory_probes": True, "forbidden": {"__all__": {"reference_indirect"}}}
    return gold.model_dump(
        include={"story_id", "write_looks", "params", "entities", "segments", "lookalike_pairs"},
        exclude={"segments": {"__all__": derived}},
        exclude_none=True,
    )


def check_unique_ids(ids: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise MemreelError(
            f"Two stories share the id {short_list(repeated)}. Rename one, or drop it."
        )


def in_cohort(stories: Sequence[Story], cohort: str) -> list[Story]:
    bounds = re.fullmatch(r"(\d+)(?:[-–](\d+))?", cohort)
    if cohort != "paper" and not bounds:
        raise MemreelError(f"cohort={cohort} is unknown. Use `paper` or a range such as 1-10.")
    cohort_numbers = (
        range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1) if bounds else _PAPER_COHORT
    )
    numbered = [(int(m[0]), story) for story in stories if (m := re.match(r"\d+", story.id))]
    missing = sorted(set(_PAPER_COHORT) - {number for number, _ in numbered})
    if cohort == "paper" and missing:
        raise MemreelError(
            f"cohort=paper needs stories 0001-0030, and {len(missing)} are missing "
            f"({short_list(f'{number:04d}' for number in missing)}). "
            "Download them as docs/stories.md says, or use cohort=1-30 for those you have."
        )
    selected = [story for number, story in numbered if number in cohort_numbers]
    if not selected:
        raise MemreelError(f"No story id starts with a number in {cohort}. Drop cohort=.")
    return selected


def shuffled(story_ids: Iterable[str]) -> list[str]:
    """Sort ids by their hash: a fixed shuffle, in which any subset keeps its relative order."""
    return sorted(story_ids, key=lambda name: hashlib.sha256(f"order:{name}".encode()).digest())


def _is_camera_story(document: Any) -> bool:
    keys = document if isinstance(document, dict) else ()
    return any(
        str(key).lower().replace("-", "_").replace(" ", "_") == "first_frame" for key in keys
    )


def _memobench_split(path: Path) -> str | None:
    """Return the split of MemoBench's metadata file, or None for any other file."""
    return next((s for s in memobench.SPLITS if path.name.lower() == f"{s}_metadata.csv"), None)
