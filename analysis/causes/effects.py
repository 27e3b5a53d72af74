"""The causal effect of changing references: each branch against its unchanged control."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from analysis.pairing.paired import provenance
from analysis.rates.counts import Counts
from analysis.rates.metrics import HEADLINE, MEMREEL
from analysis.rates.scored import ScoredShot
from analysis.stats.intervals import Resampler
from testbed import Run
from testbed.branches.branch import SAME, is_control
from testbed.disk.files import FORMAT

EFFECTS = "branches.json"
EFFECT_METRICS = (*HEADLINE, "stale_look")

Scored = Mapping[Run, Mapping[int, ScoredShot]]
#: A parent, with one shot's counts in a branch and in its control.
Pair = tuple[Run, Counts, Counts]


def effects(branches: Mapping[Run, Sequence[Run]], scored: Scored, judge: str) -> dict[str, Any]:
    groups: dict[tuple[str, str, str], list[Pair]] = defaultdict(list)
    unpaired = 0
    for parent, children in branches.items():
        for when, variant, treated, control in _pair_with_controls(parent, children, scored):
            if (
                treated
                and control
                and all(s.verdict and not s.unparsable for s in (treated, control))
            ):
                group = groups[when, parent.manifest.condition, variant]
                group.append((parent, treated.counts, control.counts))
            else:
                unpaired += 1
    return {
        "format": FORMAT,
        "protocol": MEMREEL,
        "provenance": provenance(branches, judge),
        "n_stories": len({parent.manifest.story for parent in branches}),
        "unscored": unpaired,
        "effects": [
            {"when": when, "condition": condition, "variant": variant, **_contrast(pairs)}
            for (when, condition, variant), pairs in sorted(groups.items())
        ],
    }


def _pair_with_controls(
    parent: Run, children: Sequence[Run], scored: Scored
) -> Iterator[tuple[str, str, ScoredShot | None, ScoredShot | None]]:
    points = [(branch, branch.manifest.branch) for branch in children if branch.manifest.branch]
    by_point = {(point.shot, point.variant): branch for branch, point in points}
    for branch, point in points:
        for shot in (r.shot for r in branch.own_records if not is_control(point.variant)):
            # Prefer an unchanged branch to the parent, since a generator may be non-deterministic.
            control = by_point.get((point.shot, SAME if point.control is None else point.control))
            if not point.control and (control is None or shot >= len(control.records)):
                control = parent
            treated, untreated = (
                scored.get(r, {}).get(shot) if r else None for r in (branch, control)
            )
            yield "at_shot" if shot == point.shot else "onward", point.variant, treated, untreated


def _contrast(pairs: Sequence[Pair]) -> dict[str, Any]:
    arms: list[dict[str, dict[str, Counts]]] = [defaultdict(dict), defaultdict(dict)]
    for parent, *both in pairs:
        story, seed = parent.manifest.story, str(parent.manifest.seed)
        for arm, counts in zip(arms, both, strict=True):
            selected = {metric: counts[metric] for metric in EFFECT_METRICS if metric in counts}
            arm[story][seed] = Counts.pooled([arm[story].get(seed, {}), selected])
    return {
        "shots": len(pairs),
        "stories": len(arms[0]),
        "diff": Resampler().contrast(arms[0], arms[1], EFFECT_METRICS),
        "counts": dict(zip(("branch", "control"), arms, strict=True)),
    }
