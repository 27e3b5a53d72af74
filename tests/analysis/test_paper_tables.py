"""The paper's further tables, each from frozen JSON alone."""

import csv
import io
import json
import shutil
import subprocess
import sys

import pytest

from memreel import open_study, paired
from memreel.cli import main
from stories.readers.film import index_files, read_film
from tests.support.runs import analysis

STRIPPED, ITS_NONE = "recency_b3_strip_looks-all", "none_strip_looks-all"


@pytest.fixture(scope="module")
def stripped(_study, tmp_path_factory):
    """The shared study, and the same again without looks in its prompts."""
    out = shutil.copytree(_study, tmp_path_factory.mktemp("stripped") / "out")
    assert main(["rollout", "-m", f"like={out}", "memory=none,recency", "strip_looks=all"]) == 0
    assert main(["score", str(out)]) == main(["score", str(out), "questions=paper"]) == 0
    first, second = sorted({p.stem for p in out.glob("*/*/*/verdicts/*.jsonl")}, key=len)
    assert main(["analyze", str(out), "--judge", first, "--second-judge", second]) == 0
    return out


def rows_of(memreel, *words):
    return list(csv.DictReader(io.StringIO(memreel("tables", *words, "--format", "csv").out)))


def test_each_condition_is_compared_with_its_own_none(stripped):
    found = analysis(stripped)
    assert found["baselines"] == {"recency_b3": "none", STRIPPED: ITS_NONE}
    point = {name: rates["recall"] for name, rates in found["point"].items()}
    gain = point[STRIPPED] - point[ITS_NONE]
    assert found["diff"][STRIPPED]["recall"]["diff"] == pytest.approx(gain)
    assert point[ITS_NONE] != point["none"]
    further = found["diff_of_diffs"][STRIPPED]
    assert further["counterpart"] == "recency_b3"
    expected = gain - (point["recency_b3"] - point["none"])
    assert further["diff"]["recall"]["diff"] == pytest.approx(expected)


def test_a_condition_without_its_own_none_gets_no_difference(memreel, stripped):
    job = ["analyze", stripped, "--judge", analysis(stripped)["options"]["judge"]]
    job += ["--conditions", f"none,{STRIPPED}", "--json", "a/analysis.json"]
    assert "--compare prompts" in memreel(*job, ok=False).error
    assert "Name a --baseline" in memreel(*job, "--compare", "prompts").err
    assert not analysis("a")["diff"]
    memreel(*job, "--compare", "prompts", "--baseline", "none")
    assert analysis("a")["baselines"] == {STRIPPED: "none"}


def test_a_file_without_setups_finds_its_baselines_by_name(memreel, stripped, tmp_path):
    old = analysis(stripped)
    old["conditions"] = {n: {"memory": facts["memory"]} for n, facts in old["conditions"].items()}
    (tmp_path / "old.json").write_text(json.dumps(old))
    memreel("analyze", "old.json", "--json", "a/analysis.json")
    assert all(analysis("a")[key] == old[key] for key in ("baselines", "diff_of_diffs"))


def test_analysing_again_loses_nothing(memreel, stripped):
    job = ["analyze", stripped / "analysis.json", "--json", "a/analysis.json"]
    memreel(*job)
    assert analysis("a") == analysis(stripped)
    assert "(from none)" in memreel(*job, "--baseline", ITS_NONE, "--details").out
    again = analysis("a")
    assert again.keys() == analysis(stripped).keys()
    assert all("none" in again[key]["diff"] for key in ("second_judge", "by_entity"))


def test_recall_by_kind_is_that_of_the_rows(memreel, stripped):
    rows = open_study(stripped).outcomes(analysis(stripped)["options"]["judge"])
    part = rows[(rows.kind == "character") & (rows.gap == 0) & ~rows.look_given]
    expected = paired(part, "seen").loc["recency_b3"]
    table = rows_of(memreel, stripped, "--table", "kinds")
    (row,) = [r for r in table if list(r.values())[:3] == ["Character", "0", "no"]]
    assert int(row["Cases of none"]) == (part.condition == "none").sum()
    found = [float(row[f"Δ recency_b3{end}"]) for end in ("", " lo", " hi")]
    assert found == pytest.approx(list(expected[["diff", "lo", "hi"]]))


def test_cost_is_the_mean_of_the_records(memreel, stripped):
    runs = [run for run in open_study(stripped).runs if run.manifest.condition == "recency_b3"]
    records = [record for run in runs for record in run.records]
    (row,) = rows_of(memreel, stripped, "--table", "cost", "--rows", "recency_b3=Ours")
    rendered = [r.timings["generate"] for r in records if "generate" in r.timings]
    assert row["Condition"] == "Ours" and len(rendered) < len(records)
    assert float(row["Generation (s)"]) == pytest.approx(sum(rendered) / len(rendered))
    assert float(row["References"]) == pytest.approx(sum(len(r.references) for r in records) / 26)


def test_the_papers_two_judges(memreel, shared):
    file = shared / "vmem-bench/paper/trackb_judge2.json"
    shown = memreel("tables", file, "--table", "judges").out
    cells = [[c.strip() for c in line.split("|")[1:-1]] for line in shown.splitlines()]
    (row,) = [c for c in cells if c[:2] == ["Text-frame", "internvl3.5-30b-a3b"]]
    assert row[2] == "0.437" and row[5].startswith("+0.075 ") and row[5].endswith("+")
    assert row[6] == "-0.008 [-0.017, +0.000]" and row[8:11] == ["0.882", "0.639", "0.723"]
    assert "Δ, second judge" in shown


def test_every_table_is_numbers_and_needs_no_torch(stripped, tmp_path):
    words = ["tables", str(stripped), "--table", "each", "--format", "numbers", "--out", "t"]
    code = f"import sys, memreel.cli as c; assert not c.main({words})"
    code += "; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    files = {path.stem: path for path in tmp_path.glob("t/*.csv")}
    assert files.keys() >= {"main", "setups", "kinds", "judges", "history", "cost"}
    words = {"Condition", "Source", "Setup", "Judge", "Kind", "Gap", "Look given", "Role", "Metric"}
    words.add("Story")
    for path in files.values():
        rows = list(csv.DictReader(io.StringIO(path.read_text())))
        assert [float(v) for row in rows for key, v in row.items() if v and key not in words]


def test_any_swept_setting_is_an_axis(memreel, stripped, tmp_path):
    memreel("figures", stripped, "--x", "strip_looks", "--format", "svg", "--out", "f")
    assert "<!-- all -->" in (tmp_path / "f/strip_looks.svg").read_text()
    error = memreel("figures", stripped, "--x", "budget", "--out", "f", ok=False).error
    assert "These were: strip_looks" in error


def test_stages_and_branches_come_from_their_files(memreel, study):
    memreel("analyze", study)
    assert "no table stages" in memreel("tables", study, "--table", "stages", ok=False).error
    printed = memreel("attribute", study).out
    printed += memreel("branch", study / "recency_b3", "--shots", 3, "--references", "none").out
    for words in (["--table", "stages"], ["--table", "branches"]):
        tables = memreel("tables", study, *words).out.splitlines()
        assert all(part in printed for part in tables)
    assert "Δ Recall" in memreel("tables", study / "branches.json").out


def test_films_are_split_by_data_set(shared):
    folder = shared / "vmem-bench/trackA"
    assert {read_film(f, None, "name_anchored").gold.dataset for f in index_files(folder)} == {
        "BlenderOpenMovies"
    }


def test_a_data_sets_rates_are_those_of_its_stories(memreel, study, tmp_path):
    for path in study.glob("*/*/*/gold.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"dataset": path.parts[-3][:4]}))
    memreel("analyze", study)
    hits, total = analysis(study)["counts"]["none"]["last_ferry"]["2026"]["recall"]
    rows = rows_of(memreel, study, "--table", "datasets")
    (row,) = [r for r in rows if (r["Condition"], r["Data set"]) == ("none", "last")]
    assert float(row["Recall"]) == pytest.approx(hits / total)


@pytest.mark.parametrize(
    ("name", "expected"), [("α≥0.5", r"$\alpha$$\geq$0.5"), ("记忆", "xelatex")]
)
def test_latex_sets_a_name_or_says_what_would(memreel, stripped, name, expected):
    words = ["--format", "latex", "--rows", f"none={name}"]
    assert expected in memreel("tables", stripped, *words).out


def test_the_obsolete_look_is_drawn(memreel, tmp_path):
    rows = [
        f"{name},{story},stale_look_similarity,{story / 9 + lift},1"
        for story in range(4)
        for name, lift in (("none", 0), ("mine", 0.2))
    ]
    (tmp_path / "c.csv").write_text("\n".join(["condition,story,metric,hits,total", *rows]))
    memreel("analyze", "c.csv")
    memreel("figures", "c.analysis.json", "--format", "svg", "--out", "f")
    assert "<!-- mine -->" in (tmp_path / "f/stale.svg").read_text()
