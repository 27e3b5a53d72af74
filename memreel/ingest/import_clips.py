"""Import clips generated elsewhere as an ordinary run."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adapters.foreign.clip_order import clips_in
from adapters.foreign.long_videos import Cutting, Piece
from adapters.foreign.run_folders import find_pieces
from memories import NoMemory
from memreel.common.errors import ContractError, MemreelError, pluralise, short_list
from memreel.common.log import inform
from memreel.config.names import check_name
from memreel.rollouts.callbacks import Callbacks
from memreel.rollouts.job import library_versions
from stories import Story
from stories.readers.plain import UNTOLD, placeholder_story
from testbed.disk.files import atomic_write, hash_json
from testbed.hashes import hash_files
from testbed.identity import Identity
from testbed.loop.rollout import Rollout
from testbed.loop.shots import ShotMaker
from testbed.store.find import migrated_runs
from testbed.store.records import Manifest
from testbed.store.resume import ResumePolicy, RunMismatchError, plan_resume
from testbed.store.writer import RunStore, open_run
from testbed.video.decode import VIDEO_SUFFIXES, Clip, refuse_hdr
from testbed.video.deinterlace import refuse_interlaced
from testbed.video.split import ANIMATION_SUFFIXES, Cutter, convert_animation


@dataclass(frozen=True)
class Destination:
    out: Path
    name: str
    seed: int
    overwrite: bool

    def folder(self, story: Story) -> Path:
        return self.out / self.name / story.id / f"seed_{self.seed}"

    def shots_to_make(self, manifest: Manifest, story: Story) -> list[int]:
        folder = self.folder(story)
        try:
            return plan_resume(
                folder, manifest, story, ResumePolicy(self.overwrite)
            ).shots_to_make()
        except RunMismatchError as error:
            remedy = "Use another --name, or --overwrite."
            raise RunMismatchError(folder, error.cause, remedy) from error


def import_clips(
    source: Path,
    stories: Sequence[Story],
    shots: int | None,
    cutting: Cutting,
    destination: Destination,
    callbacks: Callbacks,
) -> None:
    if not source.exists():
        raise MemreelError(f"{source} does not exist. Check the path.")
    check_name(destination.name)
    imports = [
        (
            story,
            *find_pieces(
                _find_source(source, story) if stories[1:] else source, story, shots, cutting
            ),
        )
        for story in stories
    ]
    if not stories:
        for name, path in _find_promptless_sources(source).items():
            pieces, layout_note = find_pieces(path, None, shots, cutting)
            imports.append((placeholder_story(name, len(pieces)), pieces, layout_note))
    for story, pieces, layout_note in imports:
        _import_story(destination, story, pieces, callbacks)
        folder = destination.folder(story)
        inform(f"Wrote {folder}: {pluralise(len(pieces), 'shot')} from {layout_note}")


def _find_promptless_sources(source: Path) -> dict[str, Path]:
    """Find the sources of stories without prompts: `source`, or each subfolder of clips."""
    if source.is_file() or clips_in(source):
        return {UNTOLD: source}
    return {p.name: p for p in sorted(source.glob("[!.]*")) if clips_in(p)} or {UNTOLD: source}


def _find_source(root: Path, story: Story) -> Path:
    matches = [p for p in root.rglob("*") if story.id == (p.name if p.is_dir() else p.stem)]
    matches = [path for path in matches if path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES]
    runs = [progress.parent for path in matches for progress in path.rglob("progress.json")]
    if len(runs or matches) != 1:
        listing = short_list(runs or matches) or "none"
        raise MemreelError(f"{root} must hold one run or video named {story.id}; found {listing}.")
    return (runs or matches)[0]


class _ClipImporter:
    def __init__(self, store: RunStore, pieces: Sequence[Piece]) -> None:
        self._store, self._pieces = store, pieces
        self._cutters = {piece.path: Cutter(piece.path) for piece in pieces}

    def segment(self, index: int) -> Clip:
        piece, path = self._pieces[index], self._store.shot_folder(index) / "clip.mp4"
        if piece.span:
            self._cutters[piece.path].cut(*piece.span, path)
        elif _is_animation(piece):
            convert_animation(piece.path, path)
        else:
            with atomic_write(path := path.with_suffix(piece.path.suffix.lower())) as scratch:
                shutil.copyfile(piece.path, scratch)
        clip = Clip.open(path)
        if piece.frame_count not in (None, clip.frame_count):
            raise ContractError(
                f"{piece.path} cannot be cut exactly: shot {index} got {clip.frame_count} of its "
                f"{piece.frame_count} frames. Encode it again at a constant rate."
            )
        return clip


def _is_animation(piece: Piece) -> bool:
    return piece.path.suffix.lower() in ANIMATION_SUFFIXES


def _import_story(
    destination: Destination, story: Story, pieces: Sequence[Piece], callbacks: Callbacks
) -> None:
    paths = {piece.path: piece.path for piece in pieces}
    clips_hash = hash_files(
        paths, lambda hashes: hash_json([(hashes[p.path], p.span) for p in pieces])[:16]
    )
    for path in paths:
        if path.resolve().is_relative_to(destination.folder(story).resolve()):
            raise MemreelError(
                f"{path} lies where the run will be written. Move it, or use another --name."
            )
    manifest = build_import_manifest(
        destination, story, len(pieces), {"generator.clips": clips_hash}
    )
    if destination.shots_to_make(manifest, story):
        # Validate the clips before an existing run is set aside.
        for piece in pieces:
            if not (piece.span or _is_animation(piece)):
                refuse_hdr(piece.path)
                refuse_interlaced(piece.path)
                Clip.open(piece.path)
    with open_run(
        destination.folder(story), manifest, story, ResumePolicy(destination.overwrite)
    ) as store:
        save_pieces(store, pieces, callbacks)


def build_import_manifest(
    destination: Destination, story: Story, shots: int, identity: Mapping[str, Any]
) -> Manifest:
    run_identity = Identity.of({"story": story.text_hash, "seed": destination.seed, **identity})
    older = (run.manifest.full_identity for run in migrated_runs(destination.out))
    run_identity = run_identity.with_aliases(older)
    return Manifest(
        condition=destination.name,
        story=story.id,
        seed=destination.seed,
        memory=destination.name,
        budget=0,
        imported=True,
        generator=destination.name,
        story_hash=story.text_hash,
        shots_planned=shots,
        identity=dict(run_identity.values),
        aliases={key: [*hashes] for key, hashes in run_identity.aliases.items()},
        code={},
        config={"judge": "vlm"},
        libraries=library_versions(),
    )


def save_pieces(store: RunStore, pieces: Sequence[Piece], callbacks: Callbacks) -> None:
    with callbacks.progress(len(pieces), store.story.id) as step:
        maker = ShotMaker(store, _ClipImporter(store, pieces))
        Rollout(maker, NoMemory, 0, on_shot=lambda _: step()).play()
