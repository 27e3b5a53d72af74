"""LaTeX and figures as a paper needs them, and an entity's record."""

import math
import re
from itertools import combinations
from types import SimpleNamespace

import pytest

from analysis.figures.plots import plots
from analysis.report.entities import records_by_entity
from analysis.results import Analysis

HITS = {"none": (20, 95), "a_b1": (80, 60), "a_b2": (80, 60), "b_b1": (50, 94)}


@pytest.fixture
def frozen(memreel, tmp_path):
    rows = [
        f"{name},s{story},{metric},{hits + story % 3},100"
        for name, own in HITS.items()
        for story in range(8)
        for metric, hits in zip(("recall", "avoid_ok"), own, strict=True)
    ]
    (tmp_path / "c.csv").write_text("\n".join(["condition,story,metric,hits,total", *rows]))
    memreel("analyze", "c.csv")
    return tmp_path / "c.analysis.json"


def test_latex_has_a_caption_directions_cases_and_the_best_in_bold(memreel, frozen):
    names = ["--rows", "none=No memory,a_b1=Ours,b_b1"]
    table = memreel("tables", frozen, "--table", "paired", "--format", "latex", *names).out
    assert re.search(r"\\caption\{Headline.* 8 stories.* from No memory excludes 0.*In bold", table)
    assert r"Recall $\uparrow$" in table and "Cases & 800 & 800" in table
    assert (
        r"Ours & \textbf{0.809} & 0.609 " in table
        and r"No memory & 0.209 & \textbf{0.959}" in table
    )
    bare = memreel("tables", frozen, "--format", "tabular").out
    assert r"\begin{tabular}" in bare and r"\begin{table}" not in bare

    memreel("figures", frozen, "--out", "f", "--format", "svg", *names)
    forest = frozen.with_name("f").joinpath("forest.svg").read_text()
    assert "Difference from No memory" in forest and "Ours" in forest and "a_b2" not in forest


def test_every_table_names_its_baseline_and_stories_that_were_cut_short(memreel, study):
    memreel("analyze", study, "--baseline", "recency_b3", "--save")
    memreel("tables", study, "--table", "each", "--format", "latex", "--out", "t")
    tables = {path.stem: path.read_text() for path in study.with_name("t").glob("*.tex")}
    assert all("cut short, at 13 shots" in table for table in tables.values())
    assert all(r"from recency\_b3" in table for table in tables.values() if r"\Delta" in table)
    assert (
        tables["all"].count(r"\begin{tabular}") > 3 and r"Stale look $\downarrow$" in tables["all"]
    )


def test_tied_conditions_stand_apart_in_figures(frozen):
    (axes,) = dict(plots(Analysis.read(frozen)))["tradeoff"].axes
    axes.figure.draw_without_rendering()
    shown = [line for line in axes.lines if line.get_markevery() != []]
    places = [line.get_transform().transform(line.get_xydata())[0] for line in shown]
    assert len(places) == 4 and all(math.dist(a, b) > 7 for a, b in combinations(places, 2))


def test_an_entitys_record_is_whole_and_its_own():
    def state(gone, *views):
        looks = [
            {
                "description": "grey",
                "shots": [0],
                "views": [{"shot": s, "seconds": 1} for s in views],
            }
        ]
        own = {"name": "parrot", "looks": looks} | ({} if gone is None else {"gone_since": gone})
        return {"ledger": [own, {"name": "green parrot", "looks": looks}]}

    states = [state(None, 0), state(1, 0), state(1, 0), state(None, 3), state(4, 3)]
    records = [SimpleNamespace(shot=shot, memory_state=s) for shot, s in enumerate(states)]
    run = SimpleNamespace(records=records, story=SimpleNamespace(given={}))
    (record,) = records_by_entity(run, {"A": "Parrot", "B": "green parrot"})["A"]
    assert record["absences"] == [[1, 3], [4, None]]
    assert [view["shot"] for view in record["looks"][0]["views"]] == [0, 3]
