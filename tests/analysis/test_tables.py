import csv
import io
import json
import re
import subprocess
import sys

import pytest

NASTY = r"=a|b_<i>&50%$\x"


@pytest.fixture
def paper(shared):
    folder = shared / "vmem-bench/paper"
    return sorted(path for path in folder.glob("*.json") if path.name != "published.json")


@pytest.fixture
def frozen(memreel, tmp_path):
    rows = [
        [name, f"s{story}", metric, 40 + lift + story % 3 * (lift > 0), 100]
        for name, lift in (("none", 0), (NASTY, 9))
        for story in range(12)
        for metric in ("recall", "precision", "avoid_ok", "gap_0", "gap_ge30")
    ]
    with (tmp_path / "c.csv").open("w") as file:
        csv.writer(file).writerows([["condition", "story", "metric", "hits", "total"], *rows])
    memreel("analyze", "c.csv", "--json", "frozen.json")
    return tmp_path / "frozen.json"


def test_the_published_main_table_is_rebuilt(memreel, paper, shared):
    published = json.loads((shared / "vmem-bench/paper/published.json").read_text())["main_table"]
    for files in (paper, paper[::-1], paper[:2]):
        rows = list(csv.reader(io.StringIO(memreel("tables", *files, "--format", "csv").out)))
        assert [row[1:11] for row in rows[1:]] == list(published["rows"].values())[:6]


def test_tables_are_the_same_bytes_every_time_without_torch(frozen):
    code = "import sys, memreel.cli as cli; cli.main(); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", code, "tables", frozen, "--format", "latex"]
    first, second = (
        subprocess.check_output(command, env={"PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first == second and b"\\toprule" in first and b"\\textbf{0.500}$^{+\\dagger}$" in first


def test_rows_and_columns_are_picked_ordered_and_renamed(memreel, paper):
    choice = ["--rows", "last_seen=Oracle,no_memory", "--columns", "avoid_ok,recall=R"]
    lines = memreel("tables", *paper, *choice).out.splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[:4]]
    assert cells[0] == ["Condition", "Avoid-OK", "R"]
    assert cells[2:] == [
        ["Oracle (privileged)", "0.941-", "0.639+"],
        ["No memory", "0.968", "0.559"],
    ]
    assert "no column recal" in memreel("tables", *paper, "--columns", "recal", ok=False).error


def test_users_text_stays_text(memreel, frozen):
    def table(form):
        return memreel("tables", frozen, "--format", form, "--table", "paired").out

    assert r"=a\|b\_\<i\>\&50%\$\\x" in table("md")
    assert r"=a\textbar{}b\_\textless{}i\textgreater{}\&50\%\$\textbackslash{}x" in table("latex")
    rows = list(csv.reader(io.StringIO(table("csv"))))
    assert (
        rows[2][0] == f"'{NASTY}" and rows[2][4] == "0.1" and len({len(row) for row in rows}) == 1
    )


def test_a_newer_or_foreign_file_is_refused(memreel, frozen):
    frozen.write_text(frozen.read_text().replace('"format": 2', '"format": 7'))
    assert "format 7" in memreel("tables", frozen, ok=False).error
    frozen.write_text("[]")
    assert "no frozen results" in memreel("figures", frozen, "--out", "f", ok=False).error


def test_figures_are_one_column_wide_and_repeatable(memreel, frozen, paper, tmp_path):
    for folder in ("a", "b"):
        memreel("figures", frozen, *paper, "--out", folder)
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / f).glob("[!.]*")} for f in "ab")
    assert first == second and {"1-forest.pdf", "1-gap.pdf", "2-tradeoff.pdf"} <= first.keys()
    for data in first.values():
        assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", data)[1]) == pytest.approx(3.3 * 72)
