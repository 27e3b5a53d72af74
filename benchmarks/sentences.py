"""How often the ledger's reader is right about single sentences.

python -m benchmarks.sentences dev|test [--errors] [SETTINGS...]
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.reading import default_reader
from memories.ledger.record import Entry, Kind, Look
from memories.ledger.tracker import EntityTracker
from memreel.common.sheets import read_sheet
from testbed import Shot

reader = default_reader([word for word in sys.argv if "=" in word])
correct, total = Counter[str](), Counter[str]()
for row in read_sheet(Path(__file__).with_suffix(".csv"), ["half", "label", "entity", "sentence"]):
    if row.get("half") != sys.argv[1]:
        continue
    label, name, sentence = row.get("label"), row.get("entity"), row.get("sentence")
    kind: Kind = "thing" if name.startswith("the ") else "person" if name else "place"
    name, tracker = name.removeprefix("the ") or "town", EntityTracker(reader)
    entry = Entry(name=name, kind=kind, looks=[Look(description="", shots=[0])])
    tracker.record.ledger, tracker.record.prompts = [entry], [f"{name}（as it first was）"]
    is_shown = any(seen.entry is entry for seen in tracker.enter(Shot(1, sentence)))
    if kind == "place":
        outcomes = {"flashback or not": bool(tracker.record.flashbacks) == (label == "flashback")}
    else:
        outcomes = {"gone or not": entry.is_gone == (label == "gone")}
        if label != "gone":
            outcomes["on screen or not"] = is_shown == (label == "stays")
    total.update(outcomes.keys())
    correct.update(question for question, is_right in outcomes.items() if is_right)
    if "--errors" in sys.argv and not all(outcomes.values()):
        print(f"{label}, {name}: {sentence} {outcomes}")
for question, count in total.items():
    print(f"{question}: {correct[question]} of {count}")
