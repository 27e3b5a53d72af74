"""Read frozen results: our `analysis.json`, and the paper's own three files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analysis.results import ANALYSIS, Analysis, Mark
from analysis.stats.marks import paper_mark
from stories.errors import MemreelError
from stories.textfiles import read_document, validated
from testbed.files import check_format

_PAPER_TITLES = {
    "no_memory": "No memory",
    "retr_frame_text": "Text-frame",
    "retr_seg_uniform": "Seg+uniform",
    "retr_seg_dinokey": "Seg+DINO-key",
    "retr_seg_framererank": "Seg+frame",
    "last_seen": "Last-seen",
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
            point, diff = point["judge1"], diff.get("judge1", {})
        if "oracle_minus_no_memory" in document:
            diff = {**diff, "oracle": document["oracle_minus_no_memory"]}
        facts = {key: document[key] for key in ("n_stories", "n_boot", "judge1") if key in document}
        for known, more in ((self.facts, facts), (self.point, point), (self.diff, diff)):
            for name, value in more.items():
                name = "last_seen" if name == "oracle" else name
                if known.setdefault(name, value) != value:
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
        results.marks = {
            name: {metric: Mark(paper=paper_mark(d.lo, d.hi)) for metric, d in by_metric.items()}
            for name, by_metric in results.diff.items()
        }
        return results


def read_frozen(paths: Sequence[Path]) -> list[Analysis]:
    """One result per file of ours, and one for all of the paper's. They are never pooled."""
    found, paper, last = [], _PaperFiles(), None
    for path in dict.fromkeys(paths):
        path = path / ANALYSIS if path.is_dir() else path
        document = read_document(path)
        if not isinstance(document, dict) or not isinstance(document.get("point"), dict):
            raise MemreelError(f"{path} holds no frozen results. `memreel analyze` writes them.")
        if "format" in document or "baseline" in document:
            check_format(document, path)
            found.append(validated(Analysis, document, path))
        else:
            paper.add(path, document)
            last = path
    return [paper.results(last), *found] if last else found
