import pytest

from tests.support.data import write_json
from tests.support.runs import PARTS

REMOVED = [{"type": "remove", "eid": "R", "reason": "destroyed"}]
SHOTS = [
    ("Red", ["R"], None),
    ("Blue unpainted", ["B"], None),
    ("Blue see 1", ["B"], None),
    ("Red see 2", ["R"], None),
    ("Red unpainted see 0", ["R"], None),
    ("Red fading see 0", ["R"], None),
    ("Red overlooked see 0", ["R"], None),
    ("Red see 0", ["R"], REMOVED),
    ("Blue unbidden see 1", ["B"], None),
    ("Blue mourns Red see 8 0", ["B"], None),
    ("Blue mourns Red unbidden", ["B"], None),
    ("Blue mourns Red again see 9", ["B"], None),
]


@pytest.fixture
def lamps(memreel, tmp_path):
    """Two stories in which each shot fails at a known stage."""
    for story in ("one", "two"):
        actions = [
            {"action": f"{story.title()}: {action}", "present": present, "events": events or []}
            for action, present, events in SHOTS
        ]
        entities = {
            name[0]: {"name": name, "kind": "prop", "appearance": "A lamp."}
            for name in ("Red", "Blue")
        }
        scenes = [{"id": "S1", "present": ["R"], "actions": actions}]
        write_json(
            tmp_path / f"{story}.json", {"story_id": story, "entities": entities, "scenes": scenes}
        )
    parts = [f"memory={PARTS}:Told", f"generator={PARTS}:Lamps"]
    memreel("rollout", *parts, "stories=[one.json,two.json]", "out=study")
    return tmp_path / "study"


@pytest.fixture
def lamp_judge():
    return f"judge._target_={PARTS}:LampJudge"
