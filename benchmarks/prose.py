"""How well the ledger's reader follows natural prose: each shot's people, its place, and events.

python -m benchmarks.prose dev|test [--errors] [SETTINGS...]

The stories in `stories/` are model-written and model-labelled. Only dev ones may guide a choice.
A line is `prompt | people | place | event`, and a slash separates acceptable names.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.reading import default_reader
from memories.ledger.record import Reader
from memories.ledger.text import words
from memories.ledger.tracker import EntityTracker
from testbed import Shot


def _is_called(name: str, label: str) -> bool:
    return any(option.casefold() in words(name) for option in label.strip().split("/"))


def outcomes(story: Path, reader: Reader) -> Iterator[tuple[str, str]]:
    """Yield each outcome, such as `people missed`, with what it concerns."""
    tracker = EntityTracker(reader)
    for index, line in enumerate(story.read_text("utf-8").splitlines()):
        prompt, people, place, event = (part.strip() for part in [*line.split("|"), ""][:4])
        shot, where = Shot(index, prompt), f"{story.stem} {index}"
        looks = {entry.name: len(entry.looks) for entry in tracker.record.ledger}
        shown = [seen.entry.name for seen in tracker.enter(shot) if seen.entry.kind == "person"]
        for label in filter(None, people.split(",")):
            name = next((name for name in shown if _is_called(name, label)), None)
            shown = [other for other in shown if other != name]
            yield f"people {'found' if name else 'missed'}", f"{where}: {label}"
        yield from (("people extra", f"{where}: {name}") for name in shown)
        is_placed = _is_called(tracker.record.place or "", place)
        yield f"places {'found' if is_placed else 'missed'}", f"{where}: {tracker.record.place}"
        entries = [entry for entry in tracker.record.ledger if entry.kind == "person"]
        events = [("leaves", e.name) for e in entries if e.gone_since == index]
        events += [("changes", e.name) for e in entries if len(e.looks) > looks.get(e.name, 1)]
        kind, _, label = event.partition(" ")
        extra = [pair for pair in events if not (pair[0] == kind and _is_called(pair[1], label))]
        if event:
            yield f"events {'found' if len(extra) < len(events) else 'missed'}", f"{where}: {event}"
        yield from (("events extra", f"{where}: {pair}") for pair in extra)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.prose")
    parser.add_argument("half", choices=["dev", "test"])
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--errors", action="store_true", help="list each one")
    options, counts = parser.parse_intermixed_args(), Counter[str]()
    reader = default_reader(options.settings)
    for path in sorted(Path(__file__).with_name("stories").glob(f"{options.half}_*.txt")):
        for outcome, subject in outcomes(path, reader):
            counts[outcome] += 1
            if options.errors and not outcome.endswith("found"):
                print(f"{outcome}, {subject}", flush=True)
    for topic in ("people", "places", "events"):
        found, missed, extra = (counts[f"{topic} {kind}"] for kind in ("found", "missed", "extra"))
        score = (
            found / (found + missed)
            if topic == "places"
            else 2 * found / (2 * found + missed + extra)
        )
        print(f"{topic}: {found} found, {missed} missed, {extra} extra, score {score:.2f}")
