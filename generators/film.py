"""A generator that plays a real film: each shot is the film's next segment."""

import json
from contextlib import closing, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from memreel.common.command import user_path
from memreel.common.errors import MemreelError, short_list
from stories import Story
from stories.readers.film import refreeze_hint
from testbed import Clip
from testbed.components import Component
from testbed.disk.files import FORMAT, check_format, hash_file, write_json
from testbed.hashes import cached_file_hash, short_file_hash
from testbed.video.decode import VIDEO_SUFFIXES, decode, picture_delay, refuse_hdr
from testbed.video.split import OVERRUN_SECONDS, Cutter

#: A flag in each segment's JSON. A segment without it was cut after a seek, and may lack frames.
_IN_ONE_PASS = "in_one_pass"


class Film(Component):
    """Plays a film. Segments are cut once into `<out>/_segments`, for every condition."""

    runtime_settings = ("source",)
    is_given_the_story = True

    def __init__(self, source: str | None, *, story: Story, out: Path, max_side: int = 832) -> None:
        if not story.is_film:
            raise MemreelError(
                f"generator=film needs times, but story {story.id} has none. "
                "Give a Track A folder, or a CSV with start, end and prompt."
            )
        if not (location := source or story.footage):
            raise MemreelError("generator.source is required. Add generator.source=FILM.")
        self._source = _find_film(user_path(location), story.id)
        annotation = story.gold and story.gold.annotation
        if annotation and annotation.film_sha256 != cached_file_hash(self._source):
            raise MemreelError(
                f"{self._source} is not the file that the gold of {story.id} was made from. "
                + refreeze_hint("DIR/gold")
            )
        self._story, self._out, self._max_side = story, out, max_side
        self._cutter = Cutter(self._source, max_side)

    @cached_property
    def _film_hash(self) -> str:
        return short_file_hash(self._source)

    @cached_property
    def _delay(self) -> float:
        return picture_delay(self._source)

    def fingerprint(self) -> dict[str, object]:
        return {"film": self._film_hash} | ({"picture_delay": self._delay} if self._delay else {})

    def load(self) -> None:
        """Reject a truncated film now, rather than hours into the run."""
        start, end = self._span(len(self._story.prompts) - 1)
        needed = max(0, start, end - OVERRUN_SECONDS)
        refuse_hdr(self._source)
        # Seeking is fast, but only a full decode proves that the film is too short.
        with suppress(MemreelError):
            if self._reaches(needed, seek_to=needed):
                return
        if not self._reaches(needed, seek_to=0):
            raise MemreelError(
                f"{self._source} ends before {end:g} s, where story {self._story.id} does. "
                "Check that it is the whole film."
            )

    def _reaches(self, seconds: float, seek_to: float) -> bool:
        with closing(decode(self._source, seek_to)) as frames:
            return any(frame.end > seconds for frame in frames)

    def segment(self, index: int) -> Clip:
        start, end = self._span(index)
        folder = self._out / "_segments" / f"{self._film_hash}-{self._max_side}"
        path = folder / f"{start:09.3f}-{end:09.3f}.mp4"
        if clip := _load_cached_segment(path):
            return clip
        self._cutter.cut(start, end, path)
        clip = Clip.open(path)
        metadata = {**asdict(clip), "path": path.name, "format": FORMAT, _IN_ONE_PASS: True}
        write_json(path.with_suffix(".json"), metadata)
        return clip

    def _span(self, index: int) -> tuple[float, float]:
        prompt = self._story.prompts[index]
        start = (prompt.start or 0.0) - self._delay
        return start, start + prompt.duration


def _load_cached_segment(path: Path) -> Clip | None:
    with suppress(FileNotFoundError, ValueError):
        metadata = json.loads(path.with_suffix(".json").read_bytes())
        check_format(metadata, path.with_suffix(".json"))
        if metadata.get(_IN_ONE_PASS) and metadata["sha256"] == hash_file(path):
            width, height = metadata["size"]
            return Clip(
                path,
                metadata["duration"],
                metadata["frame_count"],
                (width, height),
                metadata["sha256"],
            )
    return None


def _find_film(source: Path, story: str) -> Path:
    if source.is_file():
        return source
    if not source.is_dir():
        raise MemreelError(f"{source} does not exist. Give the film, or a folder of films.")
    videos = [path for path in sorted(source.rglob("*")) if path.suffix.lower() in VIDEO_SUFFIXES]
    matches = [path for path in videos if path.stem.casefold() == story.casefold()]
    matches = matches or [
        path for path in videos if path.parent.name.casefold() == story.casefold()
    ]
    if len(matches) != 1:
        problem = f"several films ({short_list(matches)})" if matches else "no film"
        raise MemreelError(f"{source} holds {problem} for {story}. Keep one, named {story}.mp4.")
    return matches[0]
