"""Assemble the measures, and take them of runs."""

from collections.abc import Sequence
from contextlib import suppress

from adapters.plugins.loading import encoders_wanted, locate, snake_case
from analysis.measures.taking import Measuring
from memreel.engine.config.assembly import Assembly
from memreel.engine.config.composing import is_plugin
from memreel.engine.config.run_config import ScoringConfig, one_of
from memreel.engine.rollout.listener import Listener
from testbed.disk.lock import BusyError
from testbed.store.run import Run


def measures_named(config: ScoringConfig, runs: Sequence[Run]) -> list[Measuring]:
    if (names := config.measures) is None:
        names = ["views"] if all(run.story.is_film for run in runs) else []
    for name in names:
        if not is_plugin(name):
            one_of("measures", name, list(config.measure))
    if names:
        for run in runs:
            run.require_pixels()
    return [_measure(config, name) for name in names]


def _measure(config: ScoringConfig, name: str) -> Measuring:
    assembly, node = Assembly(), config.measure.get(name)
    if node is None:
        node = {"_target_": name} | {e: getattr(config, e) for e in encoders_wanted(name)}
        name = snake_case(locate(name).__name__)
    measure = assembly.build(name, node)
    assembly.load()
    return Measuring(name, measure, assembly.identity | assembly.code)


def take_measures(
    measures: Sequence[Measuring], runs: Sequence[Run], listener: Listener, skip_busy: bool
) -> None:
    for measure in measures:
        with listener.progress(sum(len(run.records) for run in runs), measure.name) as step:
            for run in runs:
                with unless_busy(skip_busy):
                    measure.take(run, step)


def unless_busy(skip: bool) -> suppress:
    return suppress(*([BusyError] if skip else []))
