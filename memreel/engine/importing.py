"""Save clips that were made elsewhere as a run like any other."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters.foreign_runs import Cutting, Piece, find_pieces
from memories import NoMemory
from memreel.engine.jobs import library_versions
from memreel.engine.listener import Listener
from memreel.engine.naming import check_name
from stories import Story
from stories.errors import MemreelError, counted, some
from stories.notices import inform
from testbed.files import json_digest, replacing, sampled_digest
from testbed.loop import Rollout
from testbed.records import Manifest
from testbed.resuming import AnotherRunError, Consent, resumption
from testbed.shot_files import ShotMaker
from testbed.store import RunStore, open_run
from testbed.video import Clip
from testbed.video_splitting import VIDEO_SUFFIXES, cut_video


@dataclass(frozen=True)
class Destination:
    out: Path
    name: str
    seed: int
    overwrite: bool

    def folder(self, story: Story) -> Path:
        return self.out / self.name / story.id / f"seed_{self.seed}"


def import_clips(
    source: Path,
    stories: Sequence[Story],
    shots: int | None,
    cutting: Cutting,
    to: Destination,
    listener: Listener,
) -> None:
    if not source.exists():
        raise MemreelError(f"{source} does not exist. Check the path.")
    check_name(to.name)
    found = []
    for story in stories:
        own = _source_of(source, story) if len(stories) > 1 else source
        count = min(shots or len(story.prompts), len(story.prompts))
        found.append((story, *find_pieces(own, story, count, cutting)))
    for story, pieces, understood in found:
        _import(to, story, pieces, listener)
        inform(f"Wrote {to.folder(story)}: {counted(len(pieces), 'shot')} from {understood}")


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
            path = folder / f"clip{piece.path.suffix.lower()}"
            with replacing(path) as scratch:
                shutil.copyfile(piece.path, scratch)
        return Clip.open(path)


def _import(to: Destination, story: Story, pieces: Sequence[Piece], listener: Listener) -> None:
    folder, name, seed, overwrite = to.folder(story), to.name, to.seed, to.overwrite
    digests = {path: sampled_digest(path) for path in {piece.path for piece in pieces}}
    clips = json_digest([(digests[piece.path], piece.span) for piece in pieces])[:16]
    facts = {"story": story.text_hash, "seed": seed, "generator.clips": clips}
    for path in digests:
        if path.resolve().is_relative_to(folder.resolve()):
            raise MemreelError(f"{path} lies where the run will. Move it, or use another --name.")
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
    try:
        if resumption(folder, manifest, story, Consent(overwrite)).shots_to_make():
            # Before anything is set aside for them.
            for piece in (piece for piece in pieces if not piece.span):
                Clip.open(piece.path)
    except AnotherRunError as error:
        raise AnotherRunError(folder, error.cause, "Use another --name, or --overwrite.") from error
    with (
        open_run(folder, manifest, story, Consent(overwrite)) as store,
        listener.progress(len(pieces), story.id) as step,
    ):
        Rollout(
            ShotMaker(store, _Copier(store, pieces)), NoMemory, 0, on_shot=lambda _: step()
        ).play()
