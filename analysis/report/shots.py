"""What the story viewer shows of each shot."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from analysis.rates.outcomes import seen_in, shows_expected_look
from analysis.rates.scored import ScoredShot
from testbed import Run
from testbed.records import ShotRecord

_REPLY_CHARACTERS = 600

Scored = Mapping[Run, Mapping[int, ScoredShot]]


def story_page(runs: Mapping[str, Run], scored: Scored, site: Path) -> dict[str, Any]:
    """One story and seed, with the conditions side by side."""
    longest = max(runs.values(), key=lambda run: len(run.records))
    homes = {
        run: Path(os.path.relpath(run.folder.resolve(), site.resolve())) for run in runs.values()
    }
    shots = []
    for record in longest.records:
        takes = {
            condition: _take(run, record, scored.get(run, {}).get(record.shot))
            for condition, run in runs.items()
            if record.shot < len(run.records)
        }
        gold = longest.story.gold
        shots.append(
            {
                "shot": record.shot,
                "segment": record.segment_id,
                "prompt": record.prompt,
                "stresses": gold.segments[record.shot].memory_probes if gold else [],
                "takes": takes,
            }
        )
    return {
        "homes": {name: quote(homes[run].as_posix()) for name, run in runs.items()},
        "shots": shots,
    }


def _take(run: Run, heading: ShotRecord, scored: ScoredShot | None) -> dict[str, Any]:
    record = run.records[heading.shot]
    references = [
        reference.model_dump(exclude_defaults=True, exclude={"box"})
        | {"image": quote(reference.image)}
        for reference in record.references
    ]
    take = {
        "clip": quote(record.clip),
        "prompt": None if record.prompt == heading.prompt else record.prompt,
        "poster": record.keyframe,
        "references": references,
        "flags": record.flags,
        "state": record.memory_state,
    }
    if scored is not None:
        take["verdicts"] = _verdicts(run, record, scored)
        if scored.unparsable and scored.verdict:
            take["unparsable"] = "\n".join(scored.verdict.replies)[:_REPLY_CHARACTERS]
        if scored.evidence and run.story.gold:
            for reference, shown in zip(references, scored.evidence.shown, strict=True):
                reference["shows"] = [run.story.gold.entities[eid].name for eid in sorted(shown)]
    return {key: value for key, value in take.items() if value is not None}


def _verdicts(run: Run, record: ShotRecord, scored: ScoredShot) -> list[tuple[str, str]]:
    """Each entity that matters here, with how it fared."""
    gold = run.story.gold
    if gold is None:
        return []
    cast, found = gold.segments[record.shot].cast, []
    if scored.verdict is None:
        seen = set[str]().union(*(scored.evidence.shown if scored.evidence else ()))
        recalled = [entry.eid for entry in cast if entry.op != "introduce"]
        found = [(eid, "covered" if eid in seen else "uncovered") for eid in recalled]
    else:
        seen = seen_in(scored.verdict)
        for entry in cast:
            outcome = "shown" if entry.eid in seen else "missed"
            if outcome == "shown" and entry.changed:
                answer = scored.verdict.answers[entry.eid]
                stale = shows_expected_look(entry, scored.question, answer) is False
                outcome = "stale" if stale else outcome
            found.append((entry.eid, outcome))
        found += [
            (e, "returned" if e in seen else "avoided") for e in sorted(scored.roles.forbidden)
        ]
    uninvited = seen - scored.roles.required - {eid for eid, _ in found}
    found += [(eid, "uninvited") for eid in sorted(uninvited)]
    return [(gold.entities[eid].name, outcome) for eid, outcome in found]


def findings(shot: Mapping[str, Any]) -> list[str]:
    """The viewer's filters that this shot passes."""
    takes = [take for take in shot["takes"].values() if "verdicts" in take]
    outcomes = {outcome for take in takes for _, outcome in take["verdicts"]}
    compared = {tuple(v for v in take["verdicts"] if v[1] != "uninvited") for take in takes}
    found = {
        "returned": "returned" in outcomes,
        "disagree": len(compared) > 1,
        "stale": "stale" in outcomes,
        "unparsable": any("unparsable" in take for take in takes),
    }
    return [name for name, applies in found.items() if applies]
