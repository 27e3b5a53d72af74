"""Read frozen results: our `analysis.json`, and the paper's own three files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analysis.causes.effects import EFFECTS
from analysis.causes.shares import ATTRIBUTION
from analysis.results import ANALYSIS, Analysis, Mark, read_analysis_file
from analysis.stats.estimates import pooled_agreement
from analysis.stats.marks import mark_of
from analysis.tables.causes import EFFECT_HEADINGS, STAGE_HEADINGS, effect_tables, share_tables
from analysis.tables.layout import Table
from memreel.common.errors import MemreelError
from memreel.common.user_files import validated
from testbed.disk.files import check_format

_PAPER_TITLES = {
    "no_memory": "No memory",
    "retr_frame_text": "Text-frame",
    "retr_seg_uniform": "Seg+uniform",
    "retr_seg_dinokey": "Seg+DINO-key",
    "retr_seg_framererank": "Seg+frame",
    "last_seen": "Last-seen",
}
_PAPER_ROLES = {"present": "required", "decoys": "decoy", "ff_targets": "false_friend_target"}
#: Each cause table's name, by its heading.
CAUSE_TABLES = {
    **{heading: f"stages-{failure}" for failure, heading in STAGE_HEADINGS.items()},
    **{heading: f"branches-{when.replace('_', '-')}" for when, heading in EFFECT_HEADINGS.items()},
}


@dataclass
class _PaperFiles:
    """The paper spreads one study over several files, which must agree where they overlap."""

    facts: dict[str, Any] = field(default_factory=dict)
    point: dict[str, Any] = field(default_factory=dict)
    diff: dict[str, Any] = field(default_factory=dict)

    def add(self, path: Path, document: Mapping[str, Any]) -> None:
        point, diff = document["point"], document.get("diff_vs_no_memory", {})
        if "judge1" in point:
            self.facts["second_judge"] = _second_judge(document)
            point, diff = point["judge1"], diff.get("judge1", {})
        if "oracle_minus_no_memory" in document:
            diff = {**diff, "oracle": document["oracle_minus_no_memory"]}
        facts = {key: document[key] for key in ("n_stories", "n_boot", "judge1") if key in document}
        for merged, incoming in ((self.facts, facts), (self.point, point), (self.diff, diff)):
            for name, value in incoming.items():
                name = "last_seen" if name == "oracle" else name
                if merged.setdefault(name, value) != value:
                    raise MemreelError(
                        f"{path} disagrees with an earlier file on {name}. Drop one."
                    )

    def results(self, source: Path) -> Analysis:
        names = [n for n in _PAPER_TITLES if n in self.point]
        names += sorted(self.point.keys() - _PAPER_TITLES.keys())
        document = {
            **self.facts,
            "baseline": "no_memory",
            "judge": self.facts.get("judge1", "qwen3-vl-32b"),
            "generator": "flux2_wan22, as published",
            "conditions": {
                name: {"title": _PAPER_TITLES.get(name), "privileged": name == "last_seen"}
                for name in names
            },
            "point": self.point,
            "diff": self.diff,
        }
        results = validated(Analysis, document, source)
        for part in filter(None, (results, results.second_judge)):
            part.marks = {
                name: {metric: Mark(paper=mark_of(d.lo, d.hi)) for metric, d in by.items()}
                for name, by in part.diff.items()
            }
        return results


def _second_judge(document: Mapping[str, Any]) -> dict[str, Any] | None:
    if "judge2" not in document["point"]:
        return None
    by_condition = {
        name: {_PAPER_ROLES.get(role, role): agreement for role, agreement in by_role.items()}
        for name, by_role in document.get("agreement", {}).items()
    }
    roles = sorted({role for by_role in by_condition.values() for role in by_role})
    overall = {
        role: pooled_agreement([by[role] for by in by_condition.values() if role in by])
        for role in roles
    }
    return {
        "judge": document.get("judge2", "second"),
        "point": document["point"]["judge2"],
        "diff": document["diff_vs_no_memory"]["judge2"],
        "agreement": {"overall": overall, "by_condition": by_condition, "auc": None},
        "changed_conclusions": [
            {"condition": flip["cond"], **flip} for flip in document.get("sign_flips", [])
        ],
    }


@contextmanager
def _wrap_parse_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise MemreelError(
            f"{path} is damaged, or is not a results file ({error!r:.80})."
        ) from error


def cause_tables(path: Path) -> dict[str, Table] | None:
    """Build tables by name from `attribution.json` and `branches.json`, or from their study."""
    if path.is_dir():
        files = filter(Path.is_file, (path / ATTRIBUTION, path / EFFECTS))
        return {name: t for file in files for name, t in (cause_tables(file) or {}).items()}
    document = read_analysis_file(path)
    if not isinstance(document, dict) or not document.keys() & {"shares", "effects"}:
        return None
    check_format(document, path)
    with _wrap_parse_errors(path):
        tables = share_tables(document) if "shares" in document else effect_tables(document)
    return {CAUSE_TABLES[heading]: table for heading, table in tables.items()}


def read_frozen(paths: Sequence[Path]) -> list[Analysis]:
    """Read one result per Memreel file, and one from all the paper's files. None are pooled."""
    results, paper, last = [], _PaperFiles(), None
    for path in dict.fromkeys(paths):
        path = path / ANALYSIS if path.is_dir() else path
        document = read_analysis_file(path)
        if not isinstance(document, dict) or not isinstance(document.get("point"), dict):
            raise MemreelError(f"{path} holds no frozen results. `memreel analyze` writes them.")
        if "format" in document or "baseline" in document:
            check_format(document, path)
            results.append(validated(Analysis, document, path))
        else:
            with _wrap_parse_errors(path):
                paper.add(path, document)
            last = path
    return [paper.results(last), *results] if last else results
