"""How often the ledger's reader is right about single sentences.

python -m benchmarks.sentences dev|test [--errors]
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.reading import default_reader
from memories.ledger.record import Entry, Look
from memories.ledger.tracker import EntityTracker
from memreel.common.sheets import read_sheet
from testbed import Shot

reader, correct, total = default_reader(), Counter[str](), Counter[str]()
for row in read_sheet(Path(__file__).with_suffix(".csv"), ["half", "label", "entity", "sentence"]):
    if row.get("half") != sys.argv[1]:
        continue
    label, name, sentence = row.get("label"), row.get("entity"), row.get("sentence")
    if name:
        tracker, is_thing = EntityTracker(reader), name.startswith("the ")
        looks, name = [Look(description="", shots=[0])], name.removeprefix("the ")
        tracker.record.ledger = [
            entry := Entry(name=name, kind="thing" if is_thing else "person", looks=looks)
        ]
        tracker.record.prompts = [f"{name}（as it first was）"]
        is_shown = any(seen.entry is entry for seen in tracker.enter(Shot(1, sentence)))
        outcomes = {"gone or not": entry.is_gone == (label == "gone")}
        if label != "gone":
            outcomes["on screen or not"] = is_shown == (label == "stays")
    else:
        outcomes = {"flashback or not": reader.is_flashback(sentence) == (label == "flashback")}
    total.update(outcomes.keys())
    correct.update(question for question, is_right in outcomes.items() if is_right)
    if "--errors" in sys.argv and not all(outcomes.values()):
        print(f"{label}, {name}: {sentence} {outcomes}")
for question, count in total.items():
    print(f"{question}: {correct[question]} of {count}")
