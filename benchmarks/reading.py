"""How well the ledger's reader tells who belongs in a shot, where it is set, and who has left.

python -m benchmarks.reading STORIES... [--errors]
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from memories.ledger.record import Reader
from memories.ledger.words import stems
from memreel.config.build import Builder
from memreel.config.compose import compose_one
from memreel.ingest.draft import drafted
from stories import Story, load_stories
from stories.gold import LOOKALIKE_ABSENT, Gold


def _matched(entities: dict[str, Any], gold: Gold) -> dict[str, str]:
    """Each drafted entity's id in the gold: one to one, by the words that their names share."""
    shares = [
        (len(ours & theirs) / len(ours | theirs), own, eid)
        for own, declared in entities.items()
        for eid, entity in gold.entities.items()
        if (ours := stems(declared["name"])) & (theirs := stems(entity.name))
        and (declared["kind"] == "location") == (entity.kind == "location")
    ]
    found: dict[str, str] = {}
    for share, own, eid in sorted(shares, reverse=True):
        if share >= 1 / 3 and own not in found and eid not in found.values():
            found[own] = eid
    return found


def default_reader() -> Any:
    return Builder().build("reader", compose_one([]).config["reader"])


def findings(story: Story, reader: Reader) -> Iterator[tuple[str, str, int, str]]:
    """For `memreel story draft`: what it is about, the outcome, the shot, and the name."""
    gold, draft = story.gold, drafted(replace(story, gold=None), reader)
    assert gold is not None
    ids, entities = _matched(draft["entities"], gold), draft["entities"]
    yield from (
        ("entities", "found" if e in ids else "extra", 0, entities[e]["name"]) for e in entities
    )
    facts = {e: (v.name, v.kind) for e, v in gold.entities.items()}
    facts |= {f"?{e}": (v["name"], v["kind"]) for e, v in entities.items()}
    left = {
        (b.eid, b.grounded_by)
        for s in gold.segments
        for b in s.forbidden
        if b.reason != LOOKALIKE_ABSENT
    }
    actions = [action for scene in draft["scenes"] for action in scene["actions"]]
    for shot, (action, segment) in enumerate(zip(actions, gold.segments, strict=True)):
        removed = (event["eid"] for event in action.get("events", ()) if event["type"] == "remove")
        present = [item if isinstance(item, str) else item["eid"] for item in action["present"]]
        for about, read, true in (
            ("cast", present, {entry.eid for entry in segment.cast}),
            ("departures", removed, {eid for eid, at in left if at == segment.segment_id}),
        ):
            said = {ids.get(eid, f"?{eid}") for eid in read}
            for eid in sorted(said | true):
                name, kind = facts[eid]
                outcome = "missed" if eid not in said else "found" if eid in true else "extra"
                yield (
                    "places" if (about, kind) == ("cast", "location") else about,
                    outcome,
                    shot,
                    name,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading")
    parser.add_argument("stories", nargs="+")
    parser.add_argument("--errors", action="store_true", help="list each one")
    options = parser.parse_args()
    reader = default_reader()
    tally: Counter[tuple[str, str]] = Counter()
    for story in load_stories(options.stories):
        for about, outcome, shot, name in findings(story, reader):
            tally[about, outcome] += 1
            if options.errors and outcome != "found":
                print(f"{about}: {outcome} {name}, {story.id} {shot}: {story.prompts[shot].text!r}")
    for about in dict.fromkeys(about for about, _ in tally):
        found, missed, extra = (tally[about, outcome] for outcome in ("found", "missed", "extra"))
        score = 2 * found / (2 * found + missed + extra)
        print(f"{about}: {found} found, {missed} missed, {extra} extra, F1 {score:.3f}")
