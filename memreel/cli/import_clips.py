"""`memreel import`"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters.foreign_runs import Cutting, Piece, find_pieces
from memories import NoMemory
from memreel.cli.console import Console, Parser, note, suggest
from memreel.engine.jobs import library_versions
from memreel.engine.planning import check_name
from stories import Story, load_stories
from stories.errors import MemreelError, counted, some
from stories.textfiles import read_text
from testbed.cutting import VIDEO_SUFFIXES, cut_video
from testbed.files import json_digest, replacing, sampled_digest
from testbed.identity import Identity
from testbed.loop import Rollout
from testbed.records import Manifest
from testbed.store import RunStore, conflict, open_run
from testbed.video import Clip


def _parser() -> Parser:
    parser = Parser("memreel import", "Bring in clips made elsewhere, as a run like any other.")
    add = parser.add_argument
    add("source", type=Path, help="a benchmark run, a folder of clips, or one long video")
    add("--stories", "--story", required=True, help="as for stories=; several need SOURCE/<id>")
    add("--name", required=True, help="the system's name, which becomes the condition")
    add("--out", type=Path, default=Path("runs/default"))
    add("--seed", type=int, default=2026, help="the seed to pair it with (default: 2026)")
    add("--shots", type=int, help="import only the story's first N")
    add("--numbering", type=int, choices=(0, 1), help="the number in the first clip's name")
    cut = parser.add_mutually_exclusive_group()
    cut.add_argument("--frames-per-shot", type=int, metavar="N")
    cut.add_argument("--boundaries", metavar="LIST|FILE", help="where shots end: 121,242 or 5s,10s")
    add("--overwrite", action="store_true", help="replace an earlier import of other clips")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    if not options.source.exists():
        raise MemreelError(f"{options.source} does not exist. Check the path.")
    if min(options.shots or 1, options.frames_per_shot or 1, options.seed + 1) < 1:
        raise MemreelError("--shots and --frames-per-shot must be above 0, and --seed not below.")
    check_name(options.name)
    cutting = Cutting(options.numbering, options.frames_per_shot, *_boundaries(options.boundaries))
    stories = load_stories(options.stories)
    found = []
    for story in stories:
        source = _source_of(options.source, story) if len(stories) > 1 else options.source
        shots = min(options.shots or len(story.prompts), len(story.prompts))
        found.append((story, *find_pieces(source, story, shots, cutting)))
    for story, pieces, understood in found:
        folder = options.out / options.name / story.id / f"seed_{options.seed}"
        _import(folder, options.name, options.seed, story, pieces, options.overwrite)
        note(f"Wrote {folder}: {counted(len(pieces), 'shot')} from {understood}")
    suggest("score", f"out={options.out}", "judge=vlm")
    return 0


def _boundaries(given: str | None) -> tuple[list[float], bool]:
    if not given:
        return [], False
    is_file = len(given) < 255 and Path(given).is_file()
    words = re.findall(r"[^\s,;\[\]]+", read_text(Path(given)) if is_file else given)
    for pattern, in_seconds in ((r"\d+", False), (r"0|\d+(\.\d+)?s", True)):
        if words and all(re.fullmatch(pattern, word) for word in words):
            return [float(word.removesuffix("s")) for word in words], in_seconds
    raise MemreelError("--boundaries takes frame numbers (121,242) or seconds (5.04s,10.08s).")


def _source_of(root: Path, story: Story) -> Path:
    named = [p for p in root.rglob("*") if story.id == (p.name if p.is_dir() else p.stem)]
    named = [path for path in named if path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES]
    runs = [progress.parent for path in named for progress in path.rglob("progress.json")]
    if len(runs or named) != 1:
        found = some(runs or named) or "none"
        raise MemreelError(f"{root} must hold one run or video named {story.id}; found {found}.")
    return (runs or named)[0]


@dataclass(frozen=True)
class _Copier:
    store: RunStore
    pieces: Sequence[Piece]

    def segment(self, index: int) -> Clip:
        piece, folder = self.pieces[index], self.store.shot_folder(index)
        if piece.span:
            path = folder / "clip.mp4"
            cut_video(piece.path, *piece.span, path)
        else:
            # Checked first, so that an error names the user's file and not the copy.
            Clip.open(piece.path)
            path = folder / f"clip{piece.path.suffix.lower()}"
            with replacing(path) as scratch:
                shutil.copyfile(piece.path, scratch)
        return Clip.open(path)


def _import(
    folder: Path, name: str, seed: int, story: Story, pieces: Sequence[Piece], overwrite: bool
) -> None:
    digests = {path: sampled_digest(path) for path in {piece.path for piece in pieces}}
    clips = json_digest([(digests[piece.path], piece.span) for piece in pieces])[:16]
    facts = {"story": story.text_hash, "seed": seed, "generator.clips": clips}
    if not overwrite and (cause := conflict(folder, Identity(facts))):
        raise MemreelError(f"{folder} is another run: {cause}. Use another --name, or --overwrite.")
    manifest = Manifest(
        condition=name,
        story=story.id,
        seed=seed,
        memory=name,
        budget=0,
        imported=True,
        generator=name,
        story_hash=story.text_hash,
        shots_planned=len(pieces),
        identity=facts,
        config={"judge": "vlm"},
        libraries=library_versions(),
    )
    with (
        open_run(folder, manifest, Identity(facts), story, overwrite) as store,
        Console().progress(len(pieces), story.id) as step,
    ):
        Rollout(store, NoMemory, _Copier(store, pieces), 0, on_shot=lambda _: step()).play()
