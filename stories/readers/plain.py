"""Plain lists of prompts, which roll out without gold."""

import ast
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stories.errors import MemreelError
from stories.gold import Entity, Gold
from stories.readers.film import film_gold
from stories.sheets import Row, read_sheet
from stories.story import MAX_SHOTS, Prompt, Story, segment_id
from stories.textfiles import read_text

#: The id of a story that is known only by its clips.
UNTOLD = "clips"
_LIST_START = re.compile(r"""(\w+\s*(:[^=]+)?=\s*)?\[\s*($|["'{#])""")
_MAX_LIST_CHARACTERS = 2**20
_TIMED = re.compile(r"\[\d+(?:\.\d+)?s#?]")
_COLUMN_ALIASES = {
    "start_time_(seconds)": "start",
    "end_time_(seconds)": "end",
    "prompts": "prompt",
    "duration_sec": "duration",
    "start_seconds": "start",
    "start_time": "start",
    "end_seconds": "end",
    "end_time": "end",
}


def read_lines(path: Path) -> Story:
    """Read one prompt per line, or a Python list of them. `#` starts a comment line."""
    lines = (line.replace("\xa0", " ").strip() for line in io.StringIO(read_text(path)))
    wanted = (line for line in lines if line and not line.startswith("#"))
    prompts = list(itertools.islice(wanted, MAX_SHOTS + 1))
    if prompts and _LIST_START.match(prompts[0]):
        return from_list(path, _python_list(path, "\n".join(prompts)))
    if timed := next((line for line in prompts if len(_TIMED.findall(line)) > 1), None):
        raise MemreelError(
            f"{path} has several timed shots on one line ({timed[:40]}...). Give each story a file "
            "with a shot on each line, or a CSV with `prompt` and `duration`."
        )
    return from_list(path, prompts)


def _python_list(path: Path, code: str) -> list[Any]:
    try:
        items = ast.literal_eval(
            code[code.index("[", code.find("= [") + 1) :][:_MAX_LIST_CHARACTERS]
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise MemreelError(
            f"{path} begins as a Python list, and is not only that. Put one prompt on each line."
        ) from error
    return list(items)


def untold_story(name: str, shots: int) -> Story:
    """Make a story for clips whose prompts are not known."""
    return Story(name, tuple(Prompt(segment_id(shot), "(no prompt)") for shot in range(shots)))


def read_csv(path: Path) -> Story:
    """Read a `prompt` column. `start` and `end` columns make it the story of a real film."""
    prompts: list[Prompt] = []
    played_until = 0.0
    rows = read_sheet(path, ["prompt"], _COLUMN_ALIASES, max_lines=10 * MAX_SHOTS)
    for index, row in enumerate(rows):
        start = None
        if "start" in row.cells and "end" in row.cells:
            start, end = row.seconds("start"), row.seconds("end")
            if start < played_until:
                raise row.mistake("this segment starts before the previous one ends. Order them")
            duration, played_until = round(end - start, 6), end
        else:
            duration = row.number("duration") if row.get("duration") else 5.0
        if duration <= 0:
            raise row.mistake("a segment must last longer than 0 seconds")
        name = row.get("segment_id") or segment_id(index)
        prompts.append(Prompt(name, row.text("prompt"), duration, start))
    if len({prompt.start is None for prompt in prompts}) > 1:
        raise MemreelError(f"{path}: some rows lack a start or an end. Give both on every row.")
    is_cast = prompts and prompts[0].start is not None and any(row.get("present") for row in rows)
    return Story(path.stem, tuple(prompts), _gold(path.stem, prompts, rows) if is_cast else None)


def _gold(name: str, prompts: Sequence[Prompt], rows: Sequence[Row]) -> Gold:
    """Make a film's gold from its `present` column, with names separated by `|`, `;` or `,`."""
    names = [
        [n.strip() for n in re.split(r"[|;,]", row.get("present")) if n.strip()] for row in rows
    ]
    entities = {
        entity.casefold(): Entity(name=entity, kind="character", appearance=entity)
        for cast in reversed(names)
        for entity in cast
    }
    return film_gold(name, entities, prompts, [[n.casefold() for n in cast] for cast in names])


def from_list(path: Path, items: list[Any]) -> Story:
    """Make a story of texts, or of mappings with a `prompt` and perhaps a `duration`."""
    if len(items) > MAX_SHOTS:
        raise MemreelError(f"{path} has more than the limit of {MAX_SHOTS:,} prompts. Split it.")
    prompts = []
    for index, item in enumerate(items):
        given = item if isinstance(item, dict) else {"prompt": item}
        fields = {str(key).lower(): value for key, value in given.items()}
        text = fields.get("prompt")
        if not isinstance(text, str):
            raise MemreelError(
                f"{path}: item {index + 1} is not a prompt. Put text that holds a colon in quotes."
            )
        try:
            duration = float(fields.get("duration", fields.get("duration_sec", 5.0)))
        except (TypeError, ValueError):
            duration = 0.0
        if not 0 < duration < float("inf"):
            raise MemreelError(f"{path}: item {index + 1} needs a duration in seconds, above 0.")
        prompts.append(Prompt(segment_id(index), text.strip(), duration))
    return Story(path.stem, tuple(prompts))
