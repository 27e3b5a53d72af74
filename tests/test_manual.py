"""The manual's examples run, and its lists are complete."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import memreel
from analysis.rates.metrics import METRICS
from tests.support.data import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S
    )


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    (tmp_path / "last_named.py").write_text(blocks("tutorial.md", "python")[0])
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-ec", "".join(blocks("tutorial.md", "sh"))]
    said = subprocess.run(
        command, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
    )
    assert said.returncode == 0, said.stderr
    assert blocks("tutorial.md", "text")[0] in said.stdout


@pytest.mark.slow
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
    rows = [
        f"| `{m.key}` | {m.label} | {m.definition} | {m.better or ''} |" for m in METRICS.values()
    ]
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
