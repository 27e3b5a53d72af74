"""Choose a table's or a figure's conditions, and give them readable titles."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from analysis.pairing.baselines import is_setup_key
from analysis.results import Analysis
from analysis.tables.sweeps import LIMITS, memory_of, settings_of
from memreel.common.errors import MemreelError, short_list

#: Keys in the order wanted, each with a new title or None.
Titles = Mapping[str, str | None]


def describe(results: Analysis, name: str, *without: str) -> str:
    """Title a condition as in "bm25, budget 3", by the settings that vary, except `without`."""
    facts, memory = results.conditions[name], memory_of(results, name)
    parts = [facts.memory_title or ("no memory" if memory == "none" else memory)]
    for key, value in settings_of(results, name).items():
        if key in ("memory", *without) or is_setup_key(key) or not facts.budget:
            continue
        others = (
            other
            for other, other_facts in results.conditions.items()
            if (other_facts.budget if key in LIMITS else memory_of(results, other) == memory)
        )
        if any(settings_of(results, other).get(key) != value for other in others):
            text = "unbounded" if (key, value) == ("capacity", None) else setting_text(key, value)
            parts.append(f"{key.removeprefix('memory.')} {text}")
    if facts.setup and not any(map(is_setup_key, without)):
        parts.append(facts.setup)
    return ", ".join(parts)


def setting_text(key: str, value: object) -> str:
    if value is None:
        return "all" if key == "capacity" else "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


def shared_title(results: Analysis, names: list[str], without: str) -> str:
    """Title conditions that differ only in one setting, by the words common to their titles."""
    titles = [
        describe(results, name, without) if title in (None, describe(results, name)) else title
        for name in names
        for title in [results.conditions[name].title]
    ]
    separator = ", " if all(", " in title for title in titles) else " "
    words = [title.split(separator) for title in titles]
    common = separator.join(word for word in words[0] if all(word in others for others in words))
    return results.label(names[0], common.strip(" ,:(") or " / ".join(titles))


def with_titles(results: Analysis, names: Collection[str] | None = None) -> Analysis:
    """Describe these conditions, or all, unless they have titles."""
    conditions = results.conditions
    untitled = [n for n in (conditions if names is None else names) if not conditions[n].title]
    titles = {name: describe(results, name) for name in untitled}
    # Where the stored settings do not tell two apart, the rest of their names does.
    for name in _ambiguous(titles):
        stem = f"{re.escape(memory_of(results, name))}(_b{conditions[name].budget})?"
        rest = re.sub(f"{stem}(_c{conditions[name].capacity})?_?", "", name, count=1)
        titles[name] += f", {rest}" if rest else ""
    titles |= {name: name for name in _ambiguous(titles)}
    return results.renamed({name: titles.get(name) for name in conditions}, {})


def _ambiguous(titles: Mapping[str, str]) -> list[str]:
    uses = Counter(titles.values())
    return [name for name, title in titles.items() if uses[title] > 1]


def select(results: Analysis, rows: Titles, columns: Titles) -> Analysis:
    """Apply `--rows` and `--columns`. A row that names a memory stands for all its conditions."""
    for key in columns:
        if key not in results.metrics:
            raise MemreelError(f"There is no column {key}. Use {short_list(results.metrics, 20)}.")
    titles: dict[str, str | None] = {}
    memory_titles: dict[str, str | None] = {}
    for key, title in rows.items():
        if key in results.conditions:
            titles[key] = title
        elif members := [n for n in results.conditions if memory_of(results, n) == key]:
            titles |= {name: titles.get(name) for name in members}
            memory_titles |= dict.fromkeys(members if title else (), title)
        else:
            raise MemreelError(f"There is no row {key}. Use {short_list(results.conditions, 20)}.")
    results = results.renamed(titles, columns)
    conditions = {
        name: facts.model_copy(update={"memory_title": memory_titles.get(name)})
        for name, facts in results.conditions.items()
    }
    return with_titles(results.model_copy(update={"conditions": conditions}), memory_titles)
