"""Judge the stages of every failed shot, and name the one at fault."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from analysis.causes.attribution import attributable, attribute, has_stages
from analysis.causes.shares import ATTRIBUTION, shares
from analysis.judges.verdicts import choose_judge
from analysis.pairing.merge import distinct_stories
from analysis.rates.scored import scored_runs
from memreel.common.errors import MemreelError
from memreel.config.overrides import Axis
from memreel.config.schema import ScoringConfig
from memreel.rollouts.callbacks import Callbacks
from memreel.scoring.score import compose_scoring, require_all_scored, with_gold
from memreel.scoring.session import JudgeSession
from testbed.disk.files import json_text
from testbed.disk.outputs import publish
from testbed.store.find import survey


def attribute_study(
    folder: Path,
    axes: Sequence[Axis],
    second_judge: str | None,
    callbacks: Callbacks,
    config_dir: str | None,
) -> dict[str, Any]:
    inventory = survey(folder)
    runs = list(filter(has_stages, distinct_stories(with_gold(inventory.runs))[0]))
    if not runs:
        raise MemreelError(
            "Films, replays and imported clips have no stages to judge. Give a rollout."
        )
    second_label = second_judge and choose_judge(runs, second_judge, "--second-judge")
    point = compose_scoring([Axis("measures", [[]]), *axes], runs, config_dir)
    session = JudgeSession(ScoringConfig.of(point), runs, callbacks)
    if not session.hooks.judges_stages:
        raise MemreelError(f"judge={session.info.name} cannot judge each stage. Use another.")
    if second_label == session.info.label:
        raise MemreelError("--second-judge names the judge itself. Name another.")
    require_all_scored([session.score(runs).stats])
    label = session.info.label
    scored = scored_runs(runs, label)
    failed = {run: sorted({f.shot for f in attributable(run, scored[run])}) for run in runs}
    require_all_scored([session.score_stages(failed)])
    causes = {run: attribute(run, scored[run], label, second_label) for run in runs}
    document = shares(causes, scored, inventory.absent, label, second_label)
    publish({folder / ATTRIBUTION: json_text(document)}, '"shares"')
    return document
