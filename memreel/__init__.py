"""A closed-loop testbed for visual memory in long-video generation. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from memreel.common import import_hook

if TYPE_CHECKING:
    from analysis.compare.outcome_rows import paired
    from analysis.measures.base import Measure
    from analysis.rates.metrics import Metric
    from analysis.results import Analysis
    from memreel.api import SavedShot, Study, open_study, rollout
    from testbed import (
        Camera,
        Clip,
        Generator,
        Memory,
        MemreelError,
        Reference,
        ReferenceImage,
        RefusedError,
        Rendering,
        Run,
        Selection,
        Shot,
        StreamingGenerator,
        WorldModel,
    )
    from testbed.judge import (
        Answer,
        Candidate,
        PixelJudge,
        Question,
        RecordJudge,
        Subject,
        Verdict,
    )

__all__ = [
    "Analysis",
    "Answer",
    "Camera",
    "Candidate",
    "Clip",
    "Generator",
    "Measure",
    "Memory",
    "MemreelError",
    "Metric",
    "PixelJudge",
    "Question",
    "RecordJudge",
    "Reference",
    "ReferenceImage",
    "RefusedError",
    "Rendering",
    "Run",
    "SavedShot",
    "Selection",
    "Shot",
    "StreamingGenerator",
    "Study",
    "Subject",
    "Verdict",
    "WorldModel",
    "open_study",
    "paired",
    "rollout",
]
# Each is imported at its first use, so that `memreel --help` is instant.
_MODULES = (
    "testbed",
    "testbed.judge",
    "analysis.measures.base",
    "analysis.results",
    "memreel.api",
    "analysis.compare.outcome_rows",
)

import_hook.install()


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _MODULES:
            if name in vars(module := import_module(home)):
                return vars(module)[name]
    raise AttributeError(f"module 'memreel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
