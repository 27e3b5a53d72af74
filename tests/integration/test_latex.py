"""The documented script, and pdflatex on all that it writes."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.data import ROOT


def test_every_table_and_figure_compiles(memreel, study, tmp_path):
    memreel("rollout", f"like={study}", "memory=bm25", "name=α≥0.5 & é_100%")
    memreel("score", study)
    memreel("attribute", study)
    memreel("analyze", study)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(
        [ROOT / "examples/paper_tables.sh", study, "t"], env=os.environ | path, check=True
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all-in-one.ltx"]
    said = subprocess.run(command, cwd=tmp_path / "t", capture_output=True, errors="replace")
    assert "Overfull" not in said.stdout and "too large" not in said.stdout, said.stdout
    assert said.returncode == 0 and "stages-missed.tex" in said.stdout.replace("\n", ""), (
        said.stdout
    )
