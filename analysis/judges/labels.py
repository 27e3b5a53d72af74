"""A judge's label, which names its verdict files. Two different judges never share one."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from analysis.journal import Journal
from analysis.judges.verdicts import judge_labels, verdict_path
from testbed import Run
from testbed.disk.files import hash_json
from testbed.identity import CONTENT, LATE_IMPORT, Identity
from testbed.store.records import RANDOM_WEIGHTS

#: The key of the model that answered, where the server names another than was asked for.
SERVED = "judge.served"


def judge_label(
    runs: Sequence[Run], name: str, questions: str, identity: Identity, origin: str | None
) -> str:
    def headers(label: str) -> list[dict[str, Any]]:
        return [h for run in runs if (h := Journal(verdict_path(run, label)).header)]

    model = next((v for key, v in identity.values.items() if key.endswith("model")), None)
    mark = RANDOM_WEIGHTS if RANDOM_WEIGHTS in identity.values.values() else None
    # The weights that a setting names make another judge too.
    contents = {key: value for key, value in identity.values.items() if key.endswith(CONTENT)}
    words = [
        name.removesuffix(f" ({RANDOM_WEIGHTS})"),
        mark,
        identity.values.get(SERVED, model),
        questions,
    ]
    label = _label(words, identity.essentials() | ({} if origin else contents))
    if origin is None:
        # Stored verdicts keep their label, also where an older format hashed files differently.
        for stored_label in dict.fromkeys([label, *judge_labels(runs)]):
            header = next(iter(headers(stored_label)), {})
            stored = Identity({f"judge.{k}": v for k, v in header.get("settings", {}).items()})
            differences = identity.differences(stored)
            if header and stored_label == label and any(LATE_IMPORT in d.key for d in differences):
                label = _label(words, identity.essentials() | contents | identity.late_imports())
            elif (header.get("name"), header.get("questions")) == (
                name,
                questions,
            ) and not differences:
                return stored_label
            elif header and stored_label == label:
                return label
        return label
    # Two people's sheets have one name, in different folders.
    place = Path(origin).parent.name.strip(".")
    own = _label([name, place, model, questions], identity.essentials() | {"origin": origin})
    is_taken = any(header.get("origin", origin) != origin for header in headers(label))
    return own if is_taken or headers(own) else label


def _label(parts: Sequence[object], settings: Mapping[str, Any]) -> str:
    words = (re.sub(r"[^\w.]+", "-", str(part).rpartition("/")[2])[:48] for part in parts if part)
    return "-".join([*words, hash_json(settings)[:6]]).lower()
