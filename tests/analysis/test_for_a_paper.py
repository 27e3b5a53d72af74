"""LaTeX and tables as a paper needs them, and an entity's record."""

import re
from types import SimpleNamespace

import pytest

from analysis.report.entities import records_by_entity
from tests.support.results import sweep_results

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
    assert re.search(
        r"\\caption\{Headline.* 8 stories.* from No memory excludes 0.*Bold: best", table
    )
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


def rows_of(table):
    return [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in table.splitlines()
        if line[:1] == "|" and "---" not in line
    ]


def test_the_default_table_has_the_headline_rates_and_a_short_caption(memreel, tmp_path):
    results = sweep_results(budgets=(3,), capacities=(None,))
    results.warnings = ["These chose the same references."]
    results.write(tmp_path / "r.json")
    assert rows_of(memreel("tables", "r.json").out)[0] == [
        "Condition",
        "Recall",
        "Precision",
        "Avoid-OK",
    ]
    table = memreel("tables", "r.json", "--format", "latex").out
    caption = re.search(r"\\caption\{(.*)\}", table)[1]
    assert len(caption.split()) < 40 and "% Warning: These chose" in table


def test_memories_by_budget_under_one_name_each(memreel, tmp_path):
    (results := sweep_results(capacities=(None,))).write(tmp_path / "r.json")
    options = ["--rows", "bm25=BM25,recency", "--columns", "recall"]
    rows = rows_of(memreel("tables", "r.json", "--table", "budgets", *options).out)
    assert rows[0] == ["Memory", "Budget 1", "Budget 3", "Budget 6"]
    for (title, *cells), memory in zip(rows[1:], ("BM25", "recency"), strict=True):
        expected = [f"{results.point[f'{memory.lower()}_b{b}']['recall']:.3f}" for b in (1, 3, 6)]
        assert title == memory and [cell[:5] for cell in cells] == expected
    titles = [row[0] for row in rows_of(memreel("tables", "r.json", *options).out)[1:]]
    assert titles[2:4] == ["BM25, budget 6", "recency_b1"]
    assert "no row bm2" in memreel("tables", "r.json", "--rows", "bm2", ok=False).error


def test_two_versions_of_a_memory_are_neither_one_row_nor_called_equal(memreel, tmp_path):
    (tmp_path / "two.py").write_text(
        "from memreel import Reference\n"
        "class Two:\n"
        "    def select(self, shot, budget):\n"
        "        return [Reference(i, 0) for i in range(shot.index)][:2][:budget]\n"
        "    def observe(self, shot, clip): pass\n"
        "class Reversed(Two):\n"
        "    def select(self, shot, budget): return super().select(shot, budget)[::-1]\n"
    )
    job = ["stories=last_ferry", "shots=3", "video.frames=2", "video.fps=1", "out=s"]
    memreel("rollout", "-m", "memory=two.py:Two", "budget=2,3", *job)
    memreel("rollout", "memory=two.py:Reversed", "budget=3", "name=two_v2", *job)
    memreel("rollout", "memory=two.py:Reversed", "budget=1", "name=two_v3", *job)
    memreel("score", "s", "measures=[]")
    assert "in every shot: two_b2 and two_b3." in memreel("analyze", "s").out
    rows = rows_of(memreel("tables", "s", "--table", "budgets", "--columns", "recall").out)
    by_title = {title: cells for title, *cells in rows[1:]}
    assert by_title.keys() == {"two", "two_v3 / two_v2"} and by_title["two"][0] == "n/a"


def test_rows_by_story_pool_seeds(memreel, tmp_path):
    (tmp_path / "c.csv").write_text(
        "condition,story,seed,metric,hits,total\n"
        "none,a,1,recall,1,2\nnone,a,2,recall,0,6\nnone,b,1,recall,3,4\nnone,b,2,recall,0,0\n"
    )
    memreel("analyze", "c.csv")
    table = memreel("tables", "c.analysis.json", "--table", "stories").out
    assert rows_of(table) == [
        ["Story", "none"],
        ["a", "0.125"],
        ["b", "0.750"],
        ["All stories", "0.333"],
    ]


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
    assert [view.get("evicted") for view in record["looks"][0]["views"]] == [3, None]
