"""How well the ledger's rule reader tells who belongs in a shot, from prompts alone.

python -m benchmarks.reading STORIES... [--errors]
"""

import argparse
from collections import Counter
from collections.abc import Iterator

from memories.ledger.bookkeeping import Bookkeeper
from memories.ledger.rule_reader import RuleReader
from stories import Story, load_stories
from testbed import Shot


def findings(story: Story) -> Iterator[tuple[str, int, str]]:
    """The outcome for each character or prop that is cast or read, with its shot and name."""
    gold, books = story.gold, Bookkeeper(RuleReader())
    assert gold is not None
    # An entry stands for the entity whose description it first held.
    owners = {
        look.strip().rstrip(".。"): e for e, v in gold.entities.items() for look in v.looks.values()
    }
    for index, (prompt, segment) in enumerate(zip(story.prompts, gold.segments, strict=True)):
        shown = books.enter(Shot(index, prompt.text))
        read = {owners.get(sighted.entry.looks[0].description) for sighted in shown}
        cast, banned = {c.eid for c in segment.cast}, {ban.eid for ban in segment.forbidden}
        for eid, entity in gold.entities.items():
            if entity.kind != "location" and eid in cast | read:
                if eid in cast:
                    yield "found" if eid in read else "missed", index, entity.name
                else:
                    yield "forbidden" if eid in banned else "extra", index, entity.name


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading")
    parser.add_argument("stories", nargs="+")
    parser.add_argument("--errors", action="store_true", help="list each one")
    options = parser.parse_args()
    for story in load_stories(options.stories):
        found = list(findings(story))
        print(story.id, dict(Counter(outcome for outcome, _, _ in found)))
        for outcome, shot, name in found if options.errors else ():
            if outcome != "found":
                print(f"  {outcome} {name}, shot {shot}: {story.prompts[shot].text}")
