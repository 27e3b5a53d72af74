"""The manual's examples run, and its lists are complete."""

import json
import os
import re
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import memreel
from analysis.rates.metrics import DRIFT_BY_DEPTH, HISTORY_THIRDS, METRICS
from tests.support.data import ROOT
from tests.support.manual import blocks, follow_the_tutorial

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_tutorial(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    follow_the_tutorial(tmp_path, PATH=path)


def test_the_memory_that_searches_its_history(tmp_path, tiny):
    (tmp_path / "best.py").write_text(blocks("extending.md", "python")[2])
    settings = {"text_frame_encoder.model": tiny.siglip, "video.frames": 2, "shots": 3}
    memories = [f"{tmp_path / 'best.py'}:BestStills", "frame_text"]
    study = memreel.rollout(memory=memories, stories="last_ferry", out=tmp_path, settings=settings)
    ours, bundled = ([record.references for record in run.records] for run in study.runs)
    assert ours == bundled and all(ours[1:])


@pytest.mark.integration
def test_the_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "examples/idea_to_table.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    point = json.loads((tmp_path / "runs/notebook/analysis.json").read_text())["point"]
    assert point["shared_words_b1_lam-1.0"]["recall"] > point["none"]["recall"]
    (source, *_) = tmp_path.rglob("source/memory/*")
    assert "def select" in source.read_text()


def test_every_python_name_is_in_the_reference():
    page = (ROOT / "docs/python.md").read_text()
    assert not [name for name in memreel.__all__ if not re.search(rf"`{name}\b", page)]


def test_the_metrics_page_repeats_the_declarations():
    page = (ROOT / "docs/metrics.md").read_text()
    by_depth = {key for keys in DRIFT_BY_DEPTH.values() for key in keys}
    listed = (
        m for m in METRICS.values() if not (m.key.endswith(HISTORY_THIRDS) or m.key in by_depth)
    )
    rows = [f"| `{m.key}`{' ↓' * (m.better == 'lower')} | {m.definition} |" for m in listed]
    assert not [row for row in rows if row not in page]


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                file,
                anchor,
            )
