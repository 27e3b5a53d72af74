"""Plain lists of prompts, which roll out without gold."""

import ast
import io
import itertools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from memreel.common.errors import MemreelError, short_list
from memreel.common.sheets import Row, read_sheet
from memreel.common.user_files import read_text
from stories.gold import Entity, Gold
from stories.names import name_key
from stories.readers.film import film_gold
from stories.story import MAX_SHOTS, Prompt, Story, segment_id

#: The story id for imported clips that have no prompts.
UNTOLD = "clips"
_LIST_START = re.compile(r"""(\w+\s*(:[^=]+)?=\s*)?\[\s*($|["'{#])""")
_MAX_LIST_CHARACTERS = 2**20
_TIMED = re.compile(r"\[\d+(?:\.\d+)?s#?]")
_SECONDS_SUFFIXES = (
    "",
    "_s",
    "_sec",
    "_secs",
    "_seconds",
    "_(s)",
    "(s)",
    "_[s]",
    "_(sec)",
    "_(seconds)",
)
_TIMES = {"start": "start", "start_time": "start", "end": "end", "end_time": "end"}
_COLUMN_ALIASES = {"prompts": "prompt"} | {
    name + unit: column
    for name, column in (_TIMES | {"duration": "duration"}).items()
    for unit in _SECONDS_SUFFIXES
}
#: PySceneDetect's columns that duplicate `start` and `end`.
_REDUNDANT_TIME_COLUMNS = (
    "start_frame", "start_timecode", "end_frame", "end_timecode", "length_(frames)",
    "length_(timecode)", "length_(seconds)",
)  # fmt: skip
_NUMBERING = re.compile(r"(prompt|shot|scene|segment|clip|story)?_?(id|index|number|num|no\.?)?")
_COMMENT = re.compile(r"_.*|notes?|comments?|remarks?")
_LABELS = ("title", "name", "id", "story_id")
_BOOLEAN = TypeAdapter(bool)
_NAME_SEPARATOR = re.compile(r"[|;,\n｜；，、､،؛]")


def read_lines(path: Path) -> Story:
    """Read one prompt per line, or a Python list of them. `#` starts a comment line."""
    lines = (line.replace("\xa0", " ").strip() for line in io.StringIO(read_text(path)))
    content_lines = (line for line in lines if line and not line.startswith("#"))
    prompts = list(itertools.islice(content_lines, MAX_SHOTS + 1))
    if prompts and _LIST_START.match(prompts[0]):
        return from_list(path, _parse_python_list(path, "\n".join(prompts)))
    if timed := next((line for line in prompts if len(_TIMED.findall(line)) > 1), None):
        raise MemreelError(
            f"{path} has several timed shots on one line ({timed[:40]}...). Give each story a file "
            "with a shot on each line, or a CSV with `prompt` and `duration`."
        )
    return from_list(path, prompts)


def _parse_python_list(path: Path, code: str) -> list[Any]:
    try:
        items = ast.literal_eval(
            code[code.index("[", code.find("= [") + 1) :][:_MAX_LIST_CHARACTERS]
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise MemreelError(
            f"{path} starts like a Python list, but is not valid. Put one prompt on each line."
        ) from error
    return list(items)


def placeholder_story(name: str, shots: int) -> Story:
    """Make a story for clips whose prompts are not known."""
    return Story(name, tuple(Prompt(segment_id(shot), "(no prompt)") for shot in range(shots)))


def read_csv(path: Path) -> Story:
    """Read a `prompt` column. `start` and `end` columns make it the story of a real film."""
    prompts: list[Prompt] = []
    previous_end = 0.0
    rows = read_sheet(path, ["prompt"], _COLUMN_ALIASES, max_lines=10 * MAX_SHOTS)
    _check_columns(path, rows)
    for index, row in enumerate(rows):
        start = None
        if row.get("start") or row.get("end"):
            start, end = row.seconds("start"), row.seconds("end")
            if start < previous_end:
                raise row.mistake("this segment starts before the previous one ends. Order them")
            duration, previous_end = round(end - start, 6), end
            if row.get("duration") and abs(row.seconds("duration") - duration) > 0.05:
                raise row.mistake("duration is not end minus start. Correct it, or delete it")
        else:
            duration = row.seconds("duration") if row.get("duration") else 5.0
        if duration <= 0:
            raise row.mistake("a segment must last longer than 0 seconds")
        name = row.get("segment_id") or segment_id(index)
        cut = _parse_cut(row.get("cut") or True, row.mistake)
        prompts.append(Prompt(name, row.text("prompt"), duration, start, cut=cut))
    if len({prompt.start is None for prompt in prompts}) > 1:
        raise MemreelError(f"{path}: some rows lack a start or an end. Give both on every row.")
    has_cast = any(row.get("present") for row in rows)
    return Story(
        path.stem, tuple(prompts), _build_gold(path.stem, prompts, rows) if has_cast else None
    )


def _parse_cut(value: Any, mistake: Callable[[str], MemreelError]) -> bool:
    try:
        return _BOOLEAN.validate_python(value)
    except ValidationError:
        raise mistake(f"cut is {value!r}. Write true or false") from None


def _check_columns(path: Path, rows: Sequence[Row]) -> None:
    filled = {column for row in rows for column in row.cells if row.get(column)}
    supported = ["prompt", "duration", "cut", "start", "end", "present", "segment_id"]
    if filled >= {"start", "end"}:
        filled -= set(_REDUNDANT_TIME_COLUMNS)
    elif film_columns := sorted(filled & {"start", "end", "present"}):
        raise MemreelError(
            f"{path}: the column {film_columns[0]!r} describes a film, which needs both "
            "`start` and `end`. Give both, or delete it."
        )
    _check_fields(path, "column", [row.cells for row in rows], supported, filled)


def _check_fields(
    path: Path,
    noun: str,
    shots: Sequence[Mapping[str, Any]],
    supported: Sequence[str],
    filled: Collection[str],
) -> None:
    """Reject unknown fields, except comments and fields that only number the shots."""
    others = [
        name for name in sorted(filled) if name not in supported and not _COMMENT.fullmatch(name)
    ]
    if unknown := [name for name in others if not _NUMBERING.fullmatch(name)]:
        raise MemreelError(
            f"{path}: the {noun} {short_list(map(repr, unknown))} is not understood. Use "
            f"{', '.join(supported)}; or start its name with _ to keep it as a comment."
        )
    for name in others:
        labels = [str(shot.get(name, "")) for shot in shots]
        if not _is_one_sequence(labels, may_rise=not name.startswith("story")):
            raise MemreelError(
                f"{path}: the {noun} {name or 'without a name'!r} does not number one story's "
                f"shots in order ({short_list(labels)}). Give each story its own file, in order; "
                "or start that name with _ to keep it as a comment."
            )


def _is_one_sequence(labels: Sequence[str], may_rise: bool) -> bool:
    """Return whether labels are all equal, or increase like 1, 2, 10 or S1, S2a, S2b."""
    if len(set(labels)) == 1:
        return True
    keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), label) for label in labels]
    are_numbers = all(re.fullmatch(r"[^\d\s]* ?\d\S*", label) for label in labels)
    return may_rise and are_numbers and all(a < b for a, b in itertools.pairwise(keys))


def _build_gold(name: str, prompts: Sequence[Prompt], rows: Sequence[Row]) -> Gold:
    """Build a film's gold from its `present` column. A name's first spelling is canonical."""
    spelling: dict[str, str] = {}
    casts = [
        [spelling.setdefault(name_key(n), n) for n in map(str.strip, names) if n]
        for names in (_NAME_SEPARATOR.split(row.get("present")) for row in rows)
    ]
    entities = {
        entity.casefold(): Entity(name=entity, kind="character", appearance=entity)
        for cast in reversed(casts)
        for entity in cast
    }
    return film_gold(name, entities, prompts, [[n.casefold() for n in cast] for cast in casts])


def from_mapping(path: Path, fields: Mapping[str, Any]) -> Story:
    """Make a story of the list under `prompts`."""
    others = (name for name in fields if name != "prompts" and name not in _LABELS)
    if unknown := [name for name in others if not _COMMENT.fullmatch(name)]:
        raise MemreelError(
            f"{path}: the field {short_list(map(repr, unknown))} beside `prompts` is not "
            "understood. Delete it, or start its name with _ to keep it as a comment."
        )
    return replace(from_list(path, fields["prompts"]), title=str(fields.get("title") or ""))


def from_list(path: Path, items: list[Any]) -> Story:
    """Make a story of texts, or of mappings with a `prompt` and perhaps `duration` and `cut`."""
    if len(items) > MAX_SHOTS:
        raise MemreelError(f"{path} has more than the limit of {MAX_SHOTS:,} prompts. Split it.")
    shots = [_parse_item(path, index + 1, item) for index, item in enumerate(items)]
    filled = {name for fields in shots for name in fields}
    _check_fields(path, "field", shots, ["prompt", "duration", "cut"], filled)
    prompts = []
    for index, fields in enumerate(shots):
        try:
            duration = float(fields.get("duration", 5.0))
        except (TypeError, ValueError):
            duration = 0.0
        if not 0 < duration < float("inf"):
            raise MemreelError(f"{path}: item {index + 1} needs a duration in seconds, above 0.")
        cut = _parse_cut(fields.get("cut", True), lambda cause: MemreelError(f"{path}: {cause}."))
        prompts.append(Prompt(segment_id(index), fields["prompt"].strip(), duration, cut=cut))
    return Story(path.stem, tuple(prompts))


def _parse_item(path: Path, number: int, item: Any) -> dict[str, Any]:
    raw = item if isinstance(item, dict) else {"prompt": item}
    names = [re.sub(r"[\s-]+", "_", str(key).strip().lower()) for key in raw]
    fields = dict(zip((_COLUMN_ALIASES.get(n, n) for n in names), raw.values(), strict=True))
    if len(fields) < len(raw):
        raise MemreelError(f"{path}: item {number} gives a field twice. Keep one of the two.")
    if isinstance(prompt := fields.get("prompt"), str):
        return fields
    if isinstance(prompt, list | tuple):
        raise MemreelError(
            f"{path}: item {number} is a list, perhaps of another story's prompts. Give each story "
            'its own file, or its own line {"prompts": [...]} in a .jsonl.'
        )
    cause = (
        "is not text"
        if "prompt" in fields
        else f"has {short_list(map(repr, raw))}, and no `prompt`"
    )
    remedy = "Give each shot as text, or as `prompt` with an optional `duration`."
    if path.suffix.lower() in (".yaml", ".yml"):
        remedy += " Put text that holds a colon in quotes."
    raise MemreelError(f"{path}: item {number} {cause}. {remedy}")
