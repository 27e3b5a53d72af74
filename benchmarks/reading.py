"""How well the ledger's reader tells who belongs in a shot, where it is set, and who has left.

python -m benchmarks.reading STORIES... [--errors]
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from memories.ledger.record import Reader
from memories.ledger.text import words
from memreel.config.build import Builder
from memreel.config.compose import compose_one
from memreel.config.overrides import parse_words
from memreel.ingest.draft import draft_skeleton
from stories import Story, load_stories
from stories.gold import LOOKALIKE_ABSENT, Gold


def _stems(name: str) -> set[str]:
    return {word.removesuffix("s") for word in words(name)}


def _match_entities(entities: dict[str, Any], gold: Gold) -> dict[str, str]:
    """Match drafted entity ids one-to-one to gold ids, by Jaccard similarity of their names."""
    candidates = [
        (len(draft_stems & gold_stems) / len(draft_stems | gold_stems), draft_id, eid)
        for draft_id, declared in entities.items()
        for eid, entity in gold.entities.items()
        if (draft_stems := _stems(declared["name"])) & (gold_stems := _stems(entity.name))
        and (declared["kind"] == "location") == (entity.kind == "location")
    ]
    matches: dict[str, str] = {}
    for similarity, draft_id, eid in sorted(candidates, reverse=True):
        if similarity >= 1 / 3 and draft_id not in matches and eid not in matches.values():
            matches[draft_id] = eid
    return matches


def default_reader(settings: Sequence[str] = ()) -> Any:
    return Builder().build("reader", compose_one(parse_words(settings)).config["reader"])


def findings(story: Story, reader: Reader) -> Iterator[tuple[str, str, int, str]]:
    """Compare `memreel story draft` with gold. Yield (category, outcome, shot, name)."""
    gold, draft = story.gold, draft_skeleton(replace(story, gold=None), reader)
    assert gold is not None
    ids, entities = _match_entities(draft["entities"], gold), draft["entities"]
    yield from (
        ("entities", "found" if e in ids else "extra", 0, entities[e]["name"]) for e in entities
    )
    name_and_kind = {e: (v.name, v.kind) for e, v in gold.entities.items()}
    name_and_kind |= {f"?{e}": (v["name"], v["kind"]) for e, v in entities.items()}
    departures = {
        (b.eid, b.grounded_by)
        for s in gold.segments
        for b in s.forbidden
        if b.reason != LOOKALIKE_ABSENT
    }
    actions = [action for scene in draft["scenes"] for action in scene["actions"]]
    for shot, (action, segment) in enumerate(zip(actions, gold.segments, strict=True)):
        removed = (event["eid"] for event in action.get("events", ()) if event["type"] == "remove")
        present = [item if isinstance(item, str) else item["eid"] for item in action["present"]]
        for category, drafted_ids, expected in (
            ("cast", present, {entry.eid for entry in segment.cast}),
            ("departures", removed, {eid for eid, at in departures if at == segment.segment_id}),
        ):
            predicted = {ids.get(eid, f"?{eid}") for eid in drafted_ids}
            for eid in sorted(predicted | expected):
                name, kind = name_and_kind[eid]
                outcome = (
                    "missed" if eid not in predicted else "found" if eid in expected else "extra"
                )
                yield (
                    "places" if (category, kind) == ("cast", "location") else category,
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
    counts: Counter[tuple[str, str]] = Counter()
    for story in load_stories(options.stories):
        for category, outcome, shot, name in findings(story, reader):
            counts[category, outcome] += 1
            if options.errors and outcome != "found":
                print(
                    f"{category}: {outcome} {name}, {story.id} {shot}: {story.prompts[shot].text!r}"
                )
    for category in dict.fromkeys(category for category, _ in counts):
        found, missed, extra = (
            counts[category, outcome] for outcome in ("found", "missed", "extra")
        )
        score = 2 * found / (2 * found + missed + extra)
        print(f"{category}: {found} found, {missed} missed, {extra} extra, F1 {score:.3f}")
