"""Apply a suite's metrics to its clips. Each result is saved as it arrives, so work resumes."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from PIL import Image

from analysis.journal import Journal
from analysis.revisit.frames import Pixels
from analysis.revisit.results import ClipResult
from memreel.common.errors import MemreelError
from testbed.disk.files import hash_json, replacing
from testbed.disk.lock import FolderLock

#: Raise with any change of a definition, so that old and new results are never averaged.
#: The metrics that the change touches take the new number, and only they are measured again.
REVISION = 2
_PICTURE_SIDE = 480

Values = dict[str, Any]


class NotApplicableError(MemreelError):
    """The clip is fine, but this metric is not defined for it."""


class RevisitCase(Protocol):
    """One clip, with whatever the suite knows about it. Pixels are decoded on first use."""

    @property
    def id(self) -> str: ...

    @property
    def group(self) -> str:
        """Clips of one group depend on one another, so they are resampled together."""

    @property
    def digest(self) -> str: ...

    def overview(self) -> tuple[Values, dict[str, Pixels]]:
        """Return facts about the clip, and pictures by their captions."""


AnyCase = TypeVar("AnyCase", bound=RevisitCase)


class Models(Protocol):
    def get(self, name: str) -> Any:
        """Load a model once, or raise the same reason and remedy each time."""

    def identity(self, name: str) -> Mapping[str, Any]: ...

    def substitute(self, name: str) -> str | None:
        """Return the model's name, where it is not the published one."""


@dataclass(frozen=True)
class RevisitMetric(Generic[AnyCase]):
    name: str
    columns: tuple[str, ...]
    #: Gets the case, then each of `models`. What it returns beyond `columns` is kept as detail.
    compute: Callable[..., Values]
    models: tuple[str, ...] = ()
    #: JSON for whatever it reads that the case's digest leaves out.
    own_inputs: Callable[[AnyCase], object] = lambda case: None
    #: The `REVISION` that last changed its results.
    revision: int = 1

    def suffix(self, models: Models) -> str:
        """Return what its columns' names gain when another model than the published one runs."""
        return "".join(f"@{other}" for name in self.models if (other := models.substitute(name)))


def chosen(
    metrics: Sequence[RevisitMetric[AnyCase]], names: Sequence[str]
) -> list[RevisitMetric[AnyCase]]:
    """Pick metrics by name or by column, in any letter case. No names means all."""

    def spellings(metric: RevisitMetric[AnyCase]) -> set[str]:
        return {word.lower() for word in (metric.name, *metric.columns)}

    wanted = {name.lower() for name in names}
    for name in sorted(wanted - set().union(*map(spellings, metrics))):
        raise MemreelError(f"There is no metric {name}. Use {', '.join(m.name for m in metrics)}.")
    return [metric for metric in metrics if not wanted or wanted & spellings(metric)]


def measure(
    cases: Iterable[AnyCase],
    metrics: Sequence[RevisitMetric[AnyCase]],
    asked: Sequence[RevisitMetric[AnyCase]],
    models: Models,
    folder: Path,
    on_clip: Callable[[], None] = lambda: None,
    workers: int = 1,
) -> list[ClipResult]:
    """Work out what is `asked` and not yet saved. Saved results of other metrics are kept too."""
    results = []
    with FolderLock(folder), ThreadPoolExecutor(workers) as pool:
        bench = _Bench(Journal(folder / "measurements.jsonl"), models, folder)
        # A case holds its pixels, so each is made only when a worker is about to be free.
        started = (pool.submit(bench.result, case, metrics, asked) for case in cases)
        running = deque(itertools.islice(started, workers))
        try:
            while running:
                results.append(running.popleft().result())
                running.extend(itertools.islice(started, 1))
                on_clip()
        finally:
            bench.stopped.set()
    return results


class _Bench:
    def __init__(self, journal: Journal, models: Models, folder: Path) -> None:
        self._journal, self._models, self._folder = journal, models, folder
        self._saved = {entry.get("key"): entry for entry in journal.entries}
        self.stopped = threading.Event()
        # Clips are decoded and compared side by side, but take turns with the models.
        self._models_turn, self._journal_turn = threading.Lock(), threading.Lock()
        self._ever_measured = {entry.get("metric") for entry in journal.entries}

    def result(
        self,
        case: AnyCase,
        metrics: Sequence[RevisitMetric[AnyCase]],
        asked: Sequence[RevisitMetric[AnyCase]],
    ) -> ClipResult:
        result = ClipResult(id=case.id, group=case.group)
        wanted = [m for m in metrics if m in asked or m.name in self._ever_measured]
        result.values = {c + m.suffix(self._models): None for m in wanted for c in m.columns}
        try:
            inputs = [REVISION, case.id, case.digest]
            overview = self._once(inputs, "overview", lambda: self._overview(case))
        except MemreelError as error:
            result.error = str(error)
            return result
        result.facts, result.pictures = overview["facts"], overview["pictures"]
        for metric in itertools.takewhile(lambda _: not self.stopped.is_set(), wanted):
            try:
                values = self._values(case, metric, metric in asked)
            except MemreelError as error:
                kind = result.missing if isinstance(error, NotApplicableError) else result.failed
                kind[metric.name] = str(error)
                continue
            suffix = metric.suffix(self._models)
            result.values |= {column + suffix: values.get(column) for column in metric.columns}
            if details := {k: v for k, v in values.items() if k not in metric.columns}:
                result.details[metric.name] = details
        return result

    def _values(self, case: RevisitCase, metric: RevisitMetric[Any], is_asked: bool) -> Values:
        def compute() -> Values:
            if not is_asked:
                raise NotApplicableError("It is not among --metrics.")
            loaded = [self._models.get(name) for name in metric.models]
            try:
                values = metric.compute(case, *loaded)
            except MemreelError:
                raise
            except Exception as error:
                # One clip's trouble, such as running out of memory, must not cost the others.
                raise MemreelError(f"{type(error).__name__}: {error}".splitlines()[0]) from error
            if any(isinstance(v, float) and not math.isfinite(v) for v in values.values()):
                raise MemreelError("The result is not a finite number.")
            return values

        inputs = [[metric.revision, case.id, case.digest], metric.own_inputs(case)]
        with self._models_turn if metric.models else nullcontext():
            identities = [self._models.identity(name) for name in metric.models]
            return self._once([*inputs, identities], metric.name, compute)

    def _once(self, inputs: Any, name: str, compute: Callable[[], Values]) -> Values:
        key = hash_json([inputs, name])[:24]
        if key not in self._saved:
            self._saved[key] = {"key": key, "metric": name, "values": compute()}
            with self._journal_turn:
                self._journal.append({}, self._saved[key])
        return dict(self._saved[key]["values"])

    def _overview(self, case: RevisitCase) -> Values:
        facts, pictures = case.overview()
        paths = {}
        for number, (caption, pixels) in enumerate(pictures.items()):
            paths[caption] = f"pictures/{hash_json([case.id, case.digest])[:12]}_{number}.jpg"
            image = Image.fromarray(pixels)
            image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
            with replacing(self._folder / paths[caption]) as scratch:
                image.save(scratch, quality=88)
        return {"facts": facts, "pictures": paths}
