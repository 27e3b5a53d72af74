"""The options of an analysis."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.rates.metrics import MEMREEL, PAPER
from analysis.stats.bootstrap import DRAWS
from memreel.common.errors import MemreelError

MAX_DRAWS = 200_000
#: What `compare` may allow to differ between conditions.
COMPARABLE = ("generator", "prompts", "pictures")


@dataclass(frozen=True)
class Options:
    baseline: str | None = None
    judge: str | None = None
    second_judge: str | None = None
    conditions: Sequence[str] = ()
    shared: bool = False
    compare: Sequence[str] = ()
    draws: int = DRAWS
    effect: float = 0.05
    #: The numbers of stories at which to decide whether to go on.
    looks: Sequence[int] = ()
    #: The contrast that the looks test, as CONDITION:METRIC.
    contrast: str | None = None
    #: A judge to trust, which has labelled a random sample.
    correct_with: str | None = None
    #: `paper` selects the paper's percentile interval, handling of unparsable replies and Ref. F1.
    protocol: str = MEMREEL
    #: Conditions to leave out.
    without: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.protocol not in (MEMREEL, PAPER):
            raise MemreelError(f"--protocol {self.protocol} is unknown. Use {MEMREEL} or {PAPER}.")
        if not 40 <= self.draws <= MAX_DRAWS:
            raise MemreelError(f"--draws must lie between 40 and {MAX_DRAWS:,}.")
        if list(self.looks) != sorted({n for n in self.looks if 3 <= n <= 1000}):
            raise MemreelError(
                "--looks takes increasing numbers of stories, from 3 to 1000, as in 10,20,30."
            )
        if not 0 < self.effect <= 1:
            raise MemreelError("--effect is a difference of rates: give more than 0, up to 1.")
