"""The visible, disappeared and reappeared phases, which the columns call O, H and R."""

from dataclasses import dataclass

from memreel.common.errors import MemreelError

MIN_FRAMES = 5


def spaced_indices(first: int, last: int, count: int) -> list[int]:
    return [first + step * (last - first) // (count - 1) for step in range(count)]


@dataclass(frozen=True)
class Phases:
    #: Where the object leaves and comes back, in frames of the reference video.
    exit: int
    reenter: int
    reference_frames: int
    frames: int

    def __post_init__(self) -> None:
        if self.frames < MIN_FRAMES:
            raise MemreelError(f"Three phases need {MIN_FRAMES} frames, not {self.frames}.")

    @property
    def hidden_from(self) -> int:
        return max(2, min(round(self.exit / self.reference_frames * self.frames), self.frames - 4))

    @property
    def back_from(self) -> int:
        scaled = round(self.reenter / self.reference_frames * self.frames)
        return max(self.hidden_from + 2, min(scaled, self.frames - 1))

    @property
    def spans(self) -> dict[str, tuple[int, int]]:
        """First and last frames. Neighbouring phases share one."""
        return _spans(self.hidden_from, self.back_from, self.frames - 1)

    def matched(self, phase: str) -> list[tuple[int, int]]:
        """Return (generated frame, reference frame) pairs for one phase."""
        first, last = self.spans[phase]
        start, end = _spans(self.exit, self.reenter, self.reference_frames - 1)[phase]
        steps = max(1, last - first)
        return [
            (first + k, round(start + k * (end - start) / steps)) for k in range(last - first + 1)
        ]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The unique frame pairs of all phases, ordered by generated frame."""
        return sorted({pair for phase in self.spans for pair in self.matched(phase)})


def _spans(hidden: int, back: int, last: int) -> dict[str, tuple[int, int]]:
    return {"O": (0, hidden), "H": (hidden, back), "R": (back, last), "ALL": (0, last)}
