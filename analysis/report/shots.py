"""What the report shows of one story and seed: each shot, with the conditions side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analysis.causes.attribution import Cause
from analysis.judges.verdicts import Verdicts, crop_subjects, read_verdicts
from analysis.measure_files import measured
from analysis.measures.appearances import MEASURE
from analysis.rates.outcomes import seen_in
from analysis.rates.scored import ScoredShot
from analysis.report.entities import records_by_entity
from analysis.report.outcomes import outcomes
from analysis.report.pictures import Pictures
from analysis.revisit.as_measure import MEASURES
from testbed import Run
from testbed.branches.branch import is_control
from testbed.contracts import SENT_PROMPT
from testbed.judge import Subject
from testbed.loop.inputs import with_text
from testbed.store.records import REFUSED, ShotRecord

_REPLY_CHARACTERS = 2000
_FAILURES = ("returned", "missed", "stale")


@dataclass(frozen=True)
class Judged:
    """Each run's branches, scores and failure causes."""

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
        shot_takes = {
            n: t.with_branches(record) for n, t in takes.items() if record.shot < t.length
        }
        scored = (judged.scored.get(run, {}).get(record.shot) for run in runs.values())
        judged_shot = next((shot for shot in scored if shot and shot.verdict), None)
        shots.append(
            {
                "segment": record.segment_id,
                "prompt": record.prompt,
                "stresses": gold.segments[record.shot].memory_probes if gold else [],
                "takes": shot_takes,
                **(_roster_data(judged_shot) if judged_shot else {}),
            }
        )
    entities = {eid: entity.name for eid, entity in gold.entities.items()} if gold else {}
    pictured = max(runs.values(), key=lambda run: len(run.story.given))
    given_pictures = [
        {"name": picture.name, "look": picture.look, "image": pictures.given(pictured, picture)}
        for picture in pictured.story.pictures
    ]
    records = {name: records_by_entity(run, entities) for name, run in runs.items()}
    metadata = {
        "entities": entities,
        "given": given_pictures,
        "records": records,
        "has_gold": bool(gold),
    }
    size = longest.records[0].size if longest.records else None
    return metadata | {"size": size, "shots": shots, "embedded": pictures.embedded}


def _roster_data(shot: ScoredShot) -> dict[str, Any]:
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
        self._identity = measured(run, MEASURE)[1] if run.story.pictures else {}
        self._stages: Verdicts | None = None
        if judged.label:
            self._stages = read_verdicts(run, judged.label, of_stages=True)
        self._branches = [_Takes(b, judged, pictures) for b in judged.branches.get(run, ())]

    def with_branches(self, lead_record: ShotRecord) -> dict[str, Any]:
        take = self._build_take(lead_record)

        def rank(branch: Mapping[str, Any]) -> tuple[bool, bool, bool, int]:
            """Sort the smallest change that fixes a failure first, and the control last."""
            before, after = take.get("outcomes", {}), branch.get("outcomes", {})
            fixes = any(o in _FAILURES and after.get(e) not in _FAILURES for e, o in before.items())
            size = len(branch["dropped"]) + branch["added"] + bool(branch["text_change"])
            return is_control(branch["variant"]), not (after and fixes), before == after, size

        branches = sorted(self._branch_takes(lead_record, take), key=rank)
        return take | {"branches": branches} if branches else take

    def _branch_takes(
        self, lead_record: ShotRecord, parent: Mapping[str, Any]
    ) -> Iterator[dict[str, Any]]:
        for branch in self._branches:
            point = branch._run.manifest.branch
            if not (point and point.shot <= lead_record.shot < branch.length):
                continue
            parent_hashes, branch_hashes = (
                _reference_hashes(t._run.records[point.shot]) for t in (self, branch)
            )
            take = branch._build_take(lead_record)
            if lead_record.shot == point.shot:
                # A picture keeps the number and the marks that it has in the parent.
                take["references"] = [
                    parent["references"][parent_hashes.index(image_hash)]
                    | {"image": reference["image"]}
                    if image_hash in parent_hashes
                    else reference | {"number": None}
                    for reference, image_hash in zip(take["references"], branch_hashes, strict=True)
                ]
            yield take | {
                "from": point.shot,
                "variant": point.variant,
                "dropped": [
                    rank
                    for rank, image_hash in enumerate(parent_hashes)
                    if image_hash not in branch_hashes
                ],
                "text_change": _text_change(*(t._run.records[point.shot] for t in (self, branch))),
                "added": sum(image_hash not in parent_hashes for image_hash in branch_hashes),
            }

    def _build_take(self, lead_record: ShotRecord) -> dict[str, Any]:
        run, shot, address = self._run, lead_record.shot, self._pictures.address
        record, scored = run.records[shot], self._judged.scored.get(run, {}).get(shot)
        still = record.clip if run.manifest.is_copy else record.keyframe
        take: dict[str, Any] = {
            "clip": None if run.manifest.is_copy else address(run, shot, record.clip),
            "still": still and address(run, shot, still),
            "prompt": None if record.prompt == lead_record.prompt else record.prompt,
            "text": record.text,
            "sent": self._sent_prompt(record),
            "continues": bool(record.continues_from),
            "flags": record.flags,
            "revisit": self._revisit(shot),
            "likeness": self._likeness(shot),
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
        returned = {
            eid for eid, outcome in take.get("outcomes", {}).items() if outcome == "returned"
        }
        take["references"] = [
            reference.model_dump(exclude_defaults=True, exclude={"box", "hide"})
            | {"image": address(run, shot, reference.image)}
            | ({"given": run.story.given[reference.shot].name} if reference.shot < 0 else {})
            | {"number": rank}
            | self._reference_contents(shot, rank, returned)
            for rank, reference in enumerate(record.references)
        ]
        return {
            key: value for key, value in take.items() if value or key in ("outcomes", "references")
        }

    def _sent_prompt(self, record: ShotRecord) -> str | None:
        """Return the prompt as the model received it, unless that is the story's own."""
        sent = str(record.report.get(SENT_PROMPT, with_text(record.prompt, record.text)))
        return sent if sent != record.prompt and self._run.was_generated else None

    def _reference_contents(self, shot: int, rank: int, returned: set[str]) -> dict[str, Any]:
        """Return the entities that a reference shows. The full list needs its own verdict."""
        subject = Subject(shot=shot, reference=rank)
        verdict = self._stages.by_subject.get(subject) if self._stages else None
        if verdict and verdict.answers:
            return {
                "shows": sorted(seen_in(verdict)),
                "guilty": sorted(seen_in(verdict) & returned),
            }
        if not returned:
            return {}
        scored = self._judged.scored.get(self._run, {})
        if evidence := scored[shot].evidence:
            return {"guilty": sorted(returned & evidence.shown[rank])}
        source = scored.get(self._run.records[shot].references[rank].shot)
        if source and source.verdict and subject not in crop_subjects(self._run, shot):
            return {"guilty": sorted(returned & seen_in(source.verdict))}
        return {"is_unjudged": True}

    def _likeness(self, shot: int) -> list[dict[str, Any]]:
        """Return each pictured entity's likeness to its given picture, where it was measured."""
        values, story = self._identity.get(shot, {}).get("values"), self._run.story
        entities = {picture.name: story.entity_in(picture) for picture in story.pictures}
        units = values.get("given", ()) if isinstance(values, dict) else ()
        return [unit | {"entity": entities.get(unit["name"])} for unit in units]

    def _revisit(self, shot: int) -> dict[str, Any] | None:
        """Return a camera's first view and its revisit, with the scores of the whole run."""
        if not self._run.story.route or shot < self.length - 1:
            return None
        entries = (measured(self._run, name)[1].get(shot) for name in MEASURES.values())
        return next((entry["values"] for entry in entries if entry), None)


def _text_change(parent: ShotRecord, branch: ShotRecord) -> str | None:
    if parent.text == branch.text:
        return None
    return "with other text" if branch.text else "without the added text"


def _reference_hashes(record: ShotRecord) -> list[str]:
    return [record.sha256[reference.image] for reference in record.references]


def _memory_state(state: Any, pictures: int) -> dict[str, Any]:
    """Turn the ledger's record into a table's rows. Any other state is shown as its JSON."""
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
