"""Small stories for tests."""

import copy
import json
from pathlib import Path

ROOT = Path(__file__).parents[2]

_SKELETON = {
    "story_id": "tale",
    "gap_long_threshold": 3,
    "avoidance_probe_window": 1,
    "probe_target_default": 0,
    "entities": {
        "E1": {
            "name": "Ada",
            "kind": "character",
            "states": {"young": "A girl in a red coat.", "old": "A woman in a grey cape."},
        },
        "E2": {"name": "Bea", "kind": "character", "appearance": "A girl in a blue coat."},
        "E3": {"name": "boat", "kind": "prop", "appearance": "A green boat."},
        "E4": {"name": "bells", "kind": "prop", "appearance": "Three yellow bells."},
        "E5": {"name": "shore", "kind": "location", "appearance": "A pink shore."},
        "E6": {"name": "raft", "kind": "prop", "appearance": "A brown raft."},
    },
    "state_machines": {"E1": ["young", "old"]},
    "lookalike_pairs": [{"pair": ["E1", "E2"], "features": {"E1": "red", "E2": "blue"}}],
    "scenes": [
        {
            "id": "S1",
            "present": ["E1", "E3", "E5"],
            "actions": [
                "On the shore, Ada paints the boat.",
                {
                    "action": "Bea rings three bells.",
                    "present": ["E2", {"eid": "E4", "count": 3}],
                    "lookalike_present": {"pair": ["E1", "E2"], "members": ["E2"]},
                },
                {
                    "action": "The boat sinks.",
                    "present": ["E3"],
                    "events": [{"type": "remove", "eid": "E3", "reason": "destroyed"}],
                },
                {
                    "action": "A raft drifts by where the boat was.",
                    "present": [{"eid": "E6", "confusable_with": "E3"}],
                },
            ],
        },
        {
            "id": "S2",
            "present": ["E1"],
            "events": [{"type": "state_change", "eid": "E1", "to": "old"}],
            "actions": [
                "Ada comes home.",
                {"action": "Ada counts the bells.", "present": ["E1", {"eid": "E4", "count": 3}]},
                {
                    "action": "The girl who painted is seen again.",
                    "present": [{"eid": "E1", "state": "young", "anchor": {"type": "temporal"}}],
                },
            ],
        },
    ],
}


def skeleton(**changes):
    """Seven shots that exercise every stress."""
    return copy.deepcopy(_SKELETON) | changes


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document), "utf-8")
    return path


def prompts_file(folder, count=6, name="plain"):
    path = folder / f"{name}.txt"
    path.write_text("".join(f"{name} scene number {i} of words\n" for i in range(count)))
    return path
