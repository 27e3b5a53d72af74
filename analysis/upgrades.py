"""Results that earlier releases saved, brought to today's form as they are read."""

from collections.abc import Mapping
from typing import Any


def upgraded_analysis(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    implied: dict[str, Any] = {}
    if "cutout" in str(stored.get("generator")):
        # 53e0df6 had one simulator, and said so only by its name.
        implied["is_simulated"] = True
    if stored.get("baseline") and isinstance(stored.get("diff"), dict):
        # It also had one baseline for all conditions.
        implied["baselines"] = dict.fromkeys(stored["diff"], stored["baseline"])
    return implied | stored


def saved_options(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that give a saved analysis again."""
    if not stored:
        return {}
    # Up to 86d06c9 there was only the paper's protocol.
    options = {**stored.get("options", {}), "protocol": stored.get("protocol", "paper")}
    for option, section in (("correct_with", "corrected"), ("second_judge", "second_judge")):
        # And a judge was saved by the name that was typed, which a later one may share.
        if options.get(option) and stored.get(section):
            options[option] = stored[section]["judge"]
    return options


def upgraded_measurement(entry: dict[str, Any]) -> dict[str, Any]:
    """Add the counts that 53e0df6 did not save. Each number was one case."""
    if "counts" in entry:
        return entry
    numbers = {k: v for k, v in entry["values"].items() if isinstance(v, int | float)}
    return entry | {"counts": {key: (value + 0, 1) for key, value in numbers.items()}}
