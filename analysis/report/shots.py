"""What the report shows of one story and seed: each shot, with the conditions side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analysis.causes.attribution import Cause
from analysis.judges.verdicts import Verdicts, read_verdicts
from analysis.rates.outcomes import seen_in
from analysis.rates.scored import ScoredShot
from analysis.report.outcomes import outcomes
from analysis.report.pictures import Pictures
from testbed import Run
from testbed.judging import Subject
from testbed.store.records import REFUSED, ShotRecord

_REPLY_CHARACTERS = 2000


@dataclass(frozen=True)
class Judged:
    """What is known of each run beyond its records."""

    label: str | None
    branches: Mapping[Run, Sequence[Run]]
    scored: Mapping[Run, Mapping[int, ScoredShot]] = field(default_factory=dict)
    causes: Mapping[Run, Sequence[Cause]] = field(default_factory=dict)
    #: The shots that the results count, with what was measured on them.
    counted: Mapping[Run, Mapping[int, ScoredShot]] = field(default_factory=dict)


def story_page(runs: Mapping[str, Run], judged: Judged, site: Path) -> dict[str, Any]:
    longest, pictures = max(runs.values(), key=lambda run: len(run.records)), Pictures(site)
    takes = {name: _Takes(run, judged, pictures) for name, run in runs.items()}
    gold, shots = longest.story.gold, []
    for record in longest.records:
        own = {n: t.with_branches(record) for n, t in takes.items() if record.shot < t.length}
        scored = (judged.scored.get(run, {}).get(record.shot) for run in runs.values())
        asked = next((shot for shot in scored if shot and shot.verdict), None)
        shots.append(
            {
                "segment": record.segment_id,
                "prompt": record.prompt,
                "stresses": gold.segments[record.shot].memory_probes if gold else [],
                "takes": own,
                **(_question(asked) if asked else {}),
            }
        )
    entities = {eid: entity.name for eid, entity in gold.entities.items()} if gold else {}
    pictured = max(runs.values(), key=lambda run: len(run.story.given))
    given = [
        {"name": picture.name, "look": picture.look, "image": pictures.given(pictured, picture)}
        for picture in pictured.story.pictures
    ]
    return {"entities": entities, "given": given, "shots": shots, "embedded": pictures.embedded}


def _question(shot: ScoredShot) -> dict[str, Any]:
    roster = [
        candidate.model_dump(exclude_defaults=True, exclude={"name"})
        | {"role": shot.roles.of(candidate.entity_id)}
        for candidate in shot.question.roster
    ]
    return {"roster": roster, "judge_sees_prompt": shot.question.prompt is not None}


class _Takes:
    def __init__(self, run: Run, judged: Judged, pictures: Pictures) -> None:
        self._run, self._judged, self._pictures = run, judged, pictures
        self.length = len(run.records)
        self._stages: Verdicts | None = None
        if judged.label:
            self._stages = read_verdicts(run, judged.label, of_stages=True)
        self._branches = [_Takes(b, judged, pictures) for b in judged.branches.get(run, ())]

    def with_branches(self, heading: ShotRecord) -> dict[str, Any]:
        take, branches = self._take(heading), list(self._branched(heading))
        return take | {"branches": branches} if branches else take

    def _branched(self, heading: ShotRecord) -> Iterator[dict[str, Any]]:
        for branch in self._branches:
            point = branch._run.manifest.branch
            if point and point.shot <= heading.shot < branch.length:
                ours, theirs = (_digests(t._run.records[point.shot]) for t in (self, branch))
                yield branch._take(heading) | {
                    "from": point.shot,
                    "variant": point.variant,
                    "dropped": [rank for rank, digest in enumerate(ours) if digest not in theirs],
                    "added": [rank for rank, digest in enumerate(theirs) if digest not in ours],
                }

    def _take(self, heading: ShotRecord) -> dict[str, Any]:
        run, shot, address = self._run, heading.shot, self._pictures.address
        record, scored = run.records[shot], self._judged.scored.get(run, {}).get(shot)
        still = record.clip if run.manifest.is_copy else record.keyframe
        take: dict[str, Any] = {
            "clip": None if run.manifest.is_copy else address(run, shot, record.clip),
            "still": still and address(run, shot, still),
            "prompt": None if record.prompt == heading.prompt else record.prompt,
            "flags": record.flags,
            "refusal": record.report.get(REFUSED) if record.is_refused else None,
            "causes": [
                {"entity": cause.eid, "stage": cause.stage, "references": cause.references}
                for cause in self._judged.causes.get(run, ())
                if cause.shot == shot
            ],
            **_memory_state(record.memory_state, len(run.story.given)),
        }
        if scored and run.story.gold:
            take["outcomes"] = outcomes(run.story.gold.segments[shot], scored)
        if scored and (verdict := scored.verdict):
            take |= {
                "answers": {
                    e: a.model_dump(exclude_defaults=True) for e, a in verdict.answers.items()
                },
                "frames": verdict.frames,
                "replies": "\n".join(verdict.replies)[:_REPLY_CHARACTERS],
                "unparsable": scored.unparsable,
            }
        back = {eid for eid, outcome in take.get("outcomes", {}).items() if outcome == "returned"}
        take["references"] = [
            reference.model_dump(exclude_defaults=True, exclude={"box", "hide"})
            | {"image": address(run, shot, reference.image)}
            | ({"given": run.story.given[reference.shot].name} if reference.shot < 0 else {})
            | self._shown(shot, rank, scored, back)
            for rank, reference in enumerate(record.references)
        ]
        return {
            key: value for key, value in take.items() if value or key in ("outcomes", "references")
        }

    def _shown(self, shot: int, rank: int, scored: ScoredShot | None, back: set[str]) -> Any:
        """Only a verdict on the picture itself says all that it shows."""
        own = (
            self._stages.by_subject.get(Subject(shot=shot, reference=rank))
            if self._stages
            else None
        )
        if own and own.answers:
            return {"shows": sorted(seen_in(own)), "guilty": sorted(seen_in(own) & back)}
        guilty = sorted(back & scored.evidence.shown[rank]) if scored and scored.evidence else []
        return {"guilty": guilty} if guilty else {}


def _digests(record: ShotRecord) -> list[str]:
    return [record.sha256[reference.image] for reference in record.references]


def _memory_state(state: Any, pictures: int) -> dict[str, Any]:
    """The ledger's record as rows of a table. Any other state is shown as its JSON."""
    try:
        rows = [
            {
                "name": entry["name"],
                "gone": entry["gone_since"] - pictures if "gone_since" in entry else None,
                "looks": [
                    (look["description"], look["shots"][0] - pictures) for look in entry["looks"]
                ],
            }
            for entry in state["ledger"]
        ]
    except (LookupError, TypeError):
        return {"state": state}
    return {"ledger": rows}
