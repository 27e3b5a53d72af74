"""One video of a closed path."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from analysis.revisit.compute import NotApplicableError, Values
from analysis.revisit.find_files import files_below
from analysis.revisit.frames import Frames, Pixels, hash_files
from analysis.revisit.loop import vipe
from analysis.revisit.loop.frame_pairs import FramePair, FramePairs, find_revisit_pairs
from analysis.revisit.loop.track import Track
from memreel.common.errors import MemreelError
from stories.camera.poses import Floats

_VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi")


def find_videos(source: Path) -> dict[str, Path]:
    """Find the videos, each by its path below `source` without its suffix."""
    if source.is_file():
        return {source.stem: source}
    videos: dict[str, Path] = {}
    paths = files_below(source, lambda folder: folder.name.endswith(("_vipe", "_vipe_ann")))
    for path in sorted(paths):
        if path.suffix.lower() in _VIDEO_SUFFIXES and not vipe.is_by_product(path, source):
            name = path.relative_to(source).with_suffix("").as_posix()
            if videos.setdefault(name, path) != path:
                raise MemreelError(f"{videos[name]} and {path} have the same name. Keep one.")
    if not videos:
        raise MemreelError(f"{source} holds no videos. Give a video, or a folder of them.")
    return videos


class LoopCase:
    def __init__(self, name: str, video: Path) -> None:
        self.id = self.group = name
        self.frames, self.track = Frames(video), Track(video)
        self.clouds = video.with_name(f"{video.stem}_scene_memory.npz")
        self.actions = video.with_name(f"{video.stem}_actions.json")
        #: A cache of intermediate results that several metrics need.
        self.shared: dict[str, Any] = {}

    @cached_property
    def seconds(self) -> Floats:
        return self.track.frame_numbers / self.frames.fps

    @cached_property
    def pairing(self) -> FramePairs:
        return find_revisit_pairs(self.track.poses, self.seconds)

    def scored_pairs(self) -> list[FramePair]:
        numbers = self.track.frame_numbers
        pairs = [pair for pair in self.pairing.scored if numbers[pair.second] < len(self.frames)]
        if not pairs:
            raise NotApplicableError("No two poses of the video lie a second apart.")
        return pairs

    def views(self, pair: FramePair) -> tuple[Pixels, Pixels]:
        numbers = self.track.frame_numbers
        return self.frames[numbers[pair.first]], self.frames[numbers[pair.second]]

    @cached_property
    def content_hash(self) -> str:
        return hash_files(self.frames.source, *self.track.files, self.clouds, self.actions)

    def overview(self) -> tuple[Values, dict[str, Pixels]]:
        facts: Values = {"frames": len(self.frames), "fps": self.frames.fps}
        pictures = {"First frame": self.frames[0], "Last frame": self.frames[-1]}
        # Missing or damaged poses are reported by each metric that needs them.
        with suppress(MemreelError):
            last, count = self.track.frame_numbers[-1], len(self.frames)
            if not -1 <= (count - 1 - last) / self.frames.fps <= 1:
                facts["note"] = (
                    f"The last pose is of frame {last}, and the video has {count} frames."
                )
            pairs = self.scored_pairs()
            facts["pairs"] = len(pairs)
            facts["pair_source"] = "genuine" if self.pairing.genuine else "nearest_pose_fallback"
            if self.pairing.genuine:
                first, second = (self.seconds[i] for i in (pairs[-1].first, pairs[-1].second))
                captions = (f"First view, {first:.1f} s", f"Revisit, {second:.1f} s")
                pictures = dict(zip(captions, self.views(pairs[-1]), strict=True))
        return facts, pictures
