"""MemoBench's own result files: writing them, and reading them for a leaderboard."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from analysis.revisit.memobench import columns
from analysis.revisit.memobench.layout import Files
from analysis.revisit.memobench.vqa import DIMENSIONS
from analysis.revisit.results import ClipResult, ModelResults
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from memreel.common.sheets import Row, format_csv, read_sheet
from memreel.common.user_files import read_text
from stories.readers.memobench import clip_id
from testbed.disk.outputs import publish
from testbed.disk.set_aside import set_aside

_ORS_DETAILS = (
    "n_gen", "r_start", "ors", "detection_rate", "mean_confidence", "n_r_frames", "n_detected"
)  # fmt: skip
_MODEL_ALIASES = {
    "fantasyworld": "fantasy-world",
    "stablevirtualcamera": "stable-virtual-camera",
    "cogvideox": "cogvideo",
    "lingbot": "lingbot-world",
}
_BLANKS = ("", "nan", "none", "null", "n/a")


def eval_text(results: ModelResults, files: Mapping[str, Files]) -> str:
    """Build the CSV: MemoBench's columns and then ours, with a row for every listed clip."""
    extra_columns = dict.fromkeys(
        c for clip in results.clips for c in clip.values if c not in columns.PUBLISHED
    )
    header = [*columns.PUBLISHED, *extra_columns, "missing", "revision"]
    rows: list[Sequence[object]] = [header]
    for clip in results.clips:
        reasons = (f"{metric}: {reason}" for metric, reason in (clip.failed | clip.missing).items())
        metadata = {"id": clip.id, "scene": files[clip.id].scene, "data_type": files[clip.id].split}
        cells = {
            **metadata,
            **clip.facts,
            **clip.values,
            "error": clip.error,
            "missing": " ".join(reasons),
            "revision": results.revision,
        }
        rows.append([cells.get(column) for column in header])
    return format_csv(rows)


def write_for_leaderboard(results: ModelResults, files: Mapping[str, Files], folder: Path) -> None:
    """Write a model's folder in the layout of MemoBench's leaderboard (eval, ORS and VQA)."""
    texts = {"eval_memreel.csv": eval_text(results, files)}
    ors_rows = [
        [
            c.id,
            files[c.id].split,
            files[c.id].scene,
            *(round(c.details["ors"][k], 4) for k in _ORS_DETAILS),
        ]
        for c in results.clips
        if c.values.get("ORS") is not None
    ]
    if ors_rows:
        texts["ors_scores.csv"] = format_csv(
            [["clip_id", "data_type", "scene", *_ORS_DETAILS], *ors_rows]
        )
    for clip in results.clips:
        values = {name: clip.values.get(column) for name, column in DIMENSIONS.items()}
        if scores := {name: round(v / 100, 4) for name, v in values.items() if v is not None}:
            clip_files, replies = files[clip.id], json.dumps(clip.details["vqa"]["evaluation"])
            row = [clip_files.scene, clip_files.number, clip.id, replies, json.dumps(scores)]
            header = ["scene", "video_id", "folder", "Evaluation", "score"]
            texts[f"{clip_files.scene}-{clip_files.number}.csv"] = format_csv([header, row])
    publish({folder / name: text for name, text in texts.items()})
    # The leaderboard would read an outdated file too.
    if outdated := [path for path in folder.glob("*.csv") if path.name not in texts]:
        set_aside(folder, "no longer among the results", moved=outdated)


def read_eval(path: Path, model: str) -> ModelResults:
    return _build_results(model, list(_eval_rows(path)), _read_revision(path))


def _read_revision(path: Path) -> int | None:
    """Return the revision of the metrics in one of our files, or None for MemoBench's own."""
    rows = [row for row in read_sheet(path, ("id",)) if "missing" in row.cells]
    revisions = {int(row.number("revision")) if row.get("revision") else 1 for row in rows}
    if len(revisions) > 1:
        raise MemreelError(f"{path} mixes revisions of the metrics. Measure the older rows again.")
    return max(revisions, default=None)


def read_folders(evals: Path | None, ors: Path | None, vqa: Path | None) -> list[ModelResults]:
    """Read three folders with a subfolder per model, and join them on its name."""
    clips: dict[str, list[tuple[str, columns.Numbers]]] = {}
    revisions: dict[str, int | None] = {}
    for root, read in ((evals, _latest_eval), (ors, _ors_rows), (vqa, _vqa_rows)):
        if root and not root.is_dir():
            raise MemreelError(f"{root} is not a folder. Give one with a subfolder per model.")
        if root:
            for folder in sorted(filter(Path.is_dir, root.iterdir())):
                is_retired = folder.name.endswith("_old") or folder.name == "Lingbot"
                if not (read is _vqa_rows and is_retired) and (rows := list(read(folder))):
                    name = _MODEL_ALIASES.get(folder.name.lower(), folder.name.lower())
                    clips.setdefault(name, []).extend(rows)
                    if read is _latest_eval:
                        revisions[name] = _read_revision(_evals_by_age(folder)[-1])
    return [
        _build_results(model, rows, revisions.get(model)) for model, rows in sorted(clips.items())
    ]


def _build_results(
    model: str, rows: Sequence[tuple[str, columns.Numbers]], revision: int | None
) -> ModelResults:
    clips: dict[str, ClipResult] = {}
    spelling: dict[str, str] = {}
    for name, values in rows:
        # The VQA files spell some scenes their own way.
        name = spelling.setdefault(name.replace("_", "").lower(), name)
        clip = clips.setdefault(name, ClipResult(id=name, group=name.rpartition("_")[0] or name))
        if any(clip.values.get(column) is not None for column in values):
            raise MemreelError(f"The files of {model} give clip {name} twice. Keep one row.")
        clip.values |= values
    present = {column for _, values in rows for column in values}
    ranked = columns.ranked({*columns.LEADERBOARD, *present})
    return ModelResults(
        suite="memobench", model=model, revision=revision, ranked=ranked, clips=[*clips.values()]
    )


def _parse_number(row: Row, column: str, scale: float = 1) -> float | None:
    return None if row.get(column).lower() in _BLANKS else scale * row.number(column)


def _eval_rows(path: Path) -> Iterator[tuple[str, columns.Numbers]]:
    canonical = {c.lower().replace("_", ""): c for c in (*columns.LEADERBOARD, *columns.CORRECTED)}
    for row in read_sheet(path, ("id",)):
        values = {}
        for column in row.cells:
            name, suffix = columns.split(column)
            if published := canonical.get(name.replace("_", "")):
                values[published + suffix] = _parse_number(row, column)
        yield clip_id(row.text("id")), values


def _evals_by_age(folder: Path) -> list[Path]:
    return sorted(folder.glob("eval_*.csv"), key=lambda path: path.stat().st_mtime)


def _latest_eval(folder: Path) -> Iterator[tuple[str, columns.Numbers]]:
    for path in _evals_by_age(folder)[-1:]:
        # MemoBench's leaderboard reads these columns from separate files.
        elsewhere = ("ORS", *DIMENSIONS.values())
        for name, values in _eval_rows(path):
            yield name, {column: v for column, v in values.items() if column not in elsewhere}


def _ors_rows(folder: Path) -> Iterator[tuple[str, columns.Numbers]]:
    path = folder / "ors_scores.csv"
    if path.is_file():
        for row in read_sheet(path, ("clip_id", "ors")):
            yield (
                clip_id(row.text("clip_id").removeprefix("real_")),
                {"ORS": _parse_number(row, "ors", 100)},
            )


def _vqa_rows(folder: Path) -> Iterator[tuple[str, columns.Numbers]]:
    for path in sorted(folder.glob("*.csv")):
        if "video_id" not in read_text(path)[:2000].lower():
            continue
        for row in read_sheet(path, ("video_id",)):
            if row.get("score").lower() in _BLANKS:
                warn(f"{path} has no scores, so its clip is left out of the means")
                continue
            try:
                scores: dict[str, Any] = json.loads(row.get("score"))
                raw = {DIMENSIONS[d]: scores[d] for d in DIMENSIONS if d in scores}
                values = {c: 100 * float(v) for c, v in raw.items() if v is not None}
            except (ValueError, TypeError) as error:
                raise row.mistake("score must be a JSON object of numbers") from error
            values = {column: value for column, value in values.items() if math.isfinite(value)}
            if skipped := [column for column in raw if column not in values]:
                warn(
                    f"{path} has no number for {short_list(skipped)}, so its clip is left out there"
                )
            yield (
                row.get("folder") or f"{row.get('scene')}_{clip_id(row.text('video_id'))}",
                {**values},
            )
