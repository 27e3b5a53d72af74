"""A generator that replays a finished run's clips, whatever the memory selects."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from memreel.common.command import user_path
from memreel.common.errors import MemreelError
from stories import Story
from testbed import Clip, Run
from testbed.disk.files import atomic_write, hash_file, hash_json
from testbed.store.records import RANDOM_WEIGHTS


class Replay:
    """Plays another run's clips, copied once into `<out>/_segments` for every condition."""

    runtime_settings = ("source",)
    is_given_the_story = replays_runs = True

    def __init__(self, source: str, *, story: Story, out: Path, seed: int) -> None:
        self._run, self._out = replayed_run(source, story, seed), out

    def fingerprint(self) -> dict[str, str]:
        manifest = self._run.manifest
        clips = hash_json([record.sha256[record.clip] for record in self._run.records])[:16]
        is_random = RANDOM_WEIGHTS in manifest.identity.values()
        return {"clips": clips} | ({"revision": RANDOM_WEIGHTS} if is_random else {})

    def report_on(self, index: int) -> dict[str, Any]:
        return self._run.records[index].report

    def segment(self, index: int) -> Clip:
        clip = self._run.clip(index)
        path = self._out / "_segments" / "replayed" / f"{clip.sha256[:32]}{clip.path.suffix}"
        if not (path.is_file() and hash_file(path) == clip.sha256):
            if not (clip.path.is_file() and hash_file(clip.path) == clip.sha256):
                raise MemreelError(f"{clip.path} is missing or damaged. Repeat its rollout.")
            with atomic_write(path) as scratch:
                shutil.copyfile(clip.path, scratch)
        return replace(clip, path=path)


def replayed_run(source: str, story: Story, seed: int) -> Run:
    folder = user_path(source) / story.id / f"seed_{seed}"
    if not folder.is_dir():
        raise MemreelError(
            f"{source} has no run of story {story.id} with seed {seed}. "
            "Give one condition's folder as generator.source, and stories and seeds that it has."
        )
    (run := Run(folder)).require_pixels()
    if not run.finished or run.story.text_hash != story.text_hash:
        cause = "was made from different prompts" if run.finished else "is unfinished"
        raise MemreelError(f"{folder} {cause}, so it cannot be replayed. Repeat its rollout.")
    return run
