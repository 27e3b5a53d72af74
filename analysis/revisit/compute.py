"""Compute a suite's metrics on its clips. Results are cached as they arrive, so reruns resume."""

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
from testbed.disk.files import atomic_write, hash_json
from testbed.disk.lock import FolderLock

#: Bump on any change of a definition, so that old and new results are never averaged.
#: Give the affected metrics the new number, and only they are recomputed.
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
    def content_hash(self) -> str: ...

    def overview(self) -> tuple[Values, dict[str, Pixels]]:
        """Return facts about the clip, and pictures by their captions."""


AnyCase = TypeVar("AnyCase", bound=RevisitCase)


class Models(Protocol):
    def get(self, name: str) -> Any:
        """Load a model once. A failed load raises the same error on every call."""

    def identity(self, name: str) -> Mapping[str, Any]: ...

    def substitute(self, name: str) -> str | None:
        """Return the model's name if it differs from the published one, else None."""


@dataclass(frozen=True)
class RevisitMetric(Generic[AnyCase]):
    name: str
    columns: tuple[str, ...]
    #: Called with the case, then each of `models`. Keys outside `columns` are kept as details.
    compute: Callable[..., Values]
    models: tuple[str, ...] = ()
    #: Extra cache key material, as JSON: inputs that the case's hash does not cover.
    extra_inputs: Callable[[AnyCase], object] = lambda case: None
    #: The `REVISION` that last changed its results.
    revision: int = 1

    def suffix(self, models: Models) -> str:
        """Return the `@model` column suffix for models that differ from the published ones."""
        return "".join(f"@{other}" for name in self.models if (other := models.substitute(name)))


def select_metrics(
    metrics: Sequence[RevisitMetric[AnyCase]], names: Sequence[str]
) -> list[RevisitMetric[AnyCase]]:
    """Pick metrics by name or by column, in any letter case. No names means all."""

    def spellings(metric: RevisitMetric[AnyCase]) -> set[str]:
        return {word.lower() for word in (metric.name, *metric.columns)}

    requested = {name.lower() for name in names}
    if unknown := requested - set().union(*map(spellings, metrics)):
        choices = ", ".join(metric.name for metric in metrics)
        raise MemreelError(f"There is no metric {min(unknown)}. Use {choices}.")
    return [metric for metric in metrics if not requested or requested & spellings(metric)]


def measure(
    cases: Iterable[AnyCase],
    metrics: Sequence[RevisitMetric[AnyCase]],
    requested: Sequence[RevisitMetric[AnyCase]],
    models: Models,
    folder: Path,
    on_clip: Callable[[], None] = lambda: None,
    workers: int = 1,
) -> list[ClipResult]:
    """Compute the `requested` metrics that are not cached. Keep cached results of others too."""
    results = []
    with FolderLock(folder), ThreadPoolExecutor(workers) as pool:
        evaluator = _ClipEvaluator(Journal(folder / "measurements.jsonl"), models, folder)
        # A case holds its pixels, so create each one only when a worker is about to be free.
        futures = (pool.submit(evaluator.evaluate, case, metrics, requested) for case in cases)
        running = deque(itertools.islice(futures, workers))
        try:
            while running:
                results.append(running.popleft().result())
                running.extend(itertools.islice(futures, 1))
                on_clip()
        finally:
            evaluator.stopped.set()
    return results


class _ClipEvaluator:
    def __init__(self, journal: Journal, models: Models, folder: Path) -> None:
        self._journal, self._models, self._folder = journal, models, folder
        self._cache = {entry.get("key"): entry for entry in journal.entries}
        self.stopped = threading.Event()
        # Clips are decoded and compared in parallel, but model calls are serialised.
        self._model_lock, self._journal_lock = threading.Lock(), threading.Lock()
        self._cached_metrics = {entry.get("metric") for entry in journal.entries}

    def evaluate(
        self,
        case: AnyCase,
        metrics: Sequence[RevisitMetric[AnyCase]],
        requested: Sequence[RevisitMetric[AnyCase]],
    ) -> ClipResult:
        result = ClipResult(id=case.id, group=case.group)
        selected = [m for m in metrics if m in requested or m.name in self._cached_metrics]
        result.values = {c + m.suffix(self._models): None for m in selected for c in m.columns}
        try:
            inputs = [REVISION, case.id, case.content_hash]
            overview = self._cached(inputs, "overview", lambda: self._save_overview(case))
        except MemreelError as error:
            result.error = str(error)
            return result
        result.facts, result.pictures = overview["facts"], overview["pictures"]
        for metric in itertools.takewhile(lambda _: not self.stopped.is_set(), selected):
            try:
                values = self._compute_metric(case, metric, metric in requested)
            except MemreelError as error:
                reasons = result.missing if isinstance(error, NotApplicableError) else result.failed
                reasons[metric.name] = str(error)
                continue
            suffix = metric.suffix(self._models)
            result.values |= {column + suffix: values.get(column) for column in metric.columns}
            if details := {k: v for k, v in values.items() if k not in metric.columns}:
                result.details[metric.name] = details
        return result

    def _compute_metric(
        self, case: RevisitCase, metric: RevisitMetric[Any], is_requested: bool
    ) -> Values:
        def compute() -> Values:
            if not is_requested:
                raise NotApplicableError("It is not among --metrics.")
            loaded = [self._models.get(name) for name in metric.models]
            try:
                values = metric.compute(case, *loaded)
            except MemreelError:
                raise
            except Exception as error:
                # A failure on one clip, such as running out of memory, must not stop the others.
                raise MemreelError(f"{type(error).__name__}: {error}".splitlines()[0]) from error
            if any(isinstance(v, float) and not math.isfinite(v) for v in values.values()):
                raise MemreelError("The result is not a finite number.")
            return values

        inputs = [[metric.revision, case.id, case.content_hash], metric.extra_inputs(case)]
        with self._model_lock if metric.models else nullcontext():
            identities = [self._models.identity(name) for name in metric.models]
            return self._cached([*inputs, identities], metric.name, compute)

    def _cached(self, inputs: Any, name: str, compute: Callable[[], Values]) -> Values:
        key = hash_json([inputs, name])[:24]
        if key not in self._cache:
            self._cache[key] = {"key": key, "metric": name, "values": compute()}
            with self._journal_lock:
                self._journal.append({}, self._cache[key])
        return dict(self._cache[key]["values"])

    def _save_overview(self, case: RevisitCase) -> Values:
        facts, pictures = case.overview()
        paths = {}
        for number, (caption, pixels) in enumerate(pictures.items()):
            paths[caption] = f"pictures/{hash_json([case.id, case.content_hash])[:12]}_{number}.jpg"
            image = Image.fromarray(pixels)
            image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
            with atomic_write(self._folder / paths[caption]) as scratch:
                image.save(scratch, quality=88)
        return {"facts": facts, "pictures": paths}
