"""Every point is drawn at its value, in its memory's colour and marker."""

import json
from itertools import combinations
from xml.etree import ElementTree

import pytest
from matplotlib.lines import Line2D

from analysis.figures.canvas import StyledResults
from analysis.figures.plots import plots, report_plots
from analysis.figures.save import inline_svg
from analysis.figures.styles import styles
from analysis.tables.titles import select, with_titles
from tests.support.results import sweep_results


def study_of(results, **rows):
    return StyledResults(with_titles(select(results, rows, {})), styles(results))


def dots(plot, panel=None):
    """Yield the markers that have a tooltip, each with its condition."""
    for artist, (names, tooltip) in plot.marks.items():
        is_dot = tooltip and isinstance(artist, Line2D) and artist.get_marker() not in ("", "None")
        if is_dot and panel in (None, artist.axes):
            yield names[0], artist


@pytest.mark.parametrize("seed", range(2))
def test_points_are_at_their_values_and_ties_are_dodged_sideways(seed):
    results = sweep_results(seed=seed)
    drawn = dict(plots(study_of(results)))
    for key in ("budget", "capacity"):
        for panel, metric in zip(
            drawn[key].panels, ("recall", "precision", "avoid_ok"), strict=True
        ):
            places = {name: tuple(dot.get_xydata()[0]) for name, dot in dots(drawn[key], panel)}
            assert {n: y for n, (_, y) in places.items()} == {
                n: rates[metric] for n, rates in results.point.items() if n != "none"
            }
            assert all(a[0] != b[0] for a, b in combinations(places.values(), 2))
    points = dict(dots(drawn["tradeoff"]))
    assert {name: list(dot.get_xydata()[0]) for name, dot in points.items()} == {
        name: [rates["recall"], rates["avoid_ok"]] for name, rates in results.point.items()
    }
    tied = [
        (a, b)
        for a, b in combinations(points.values(), 2)
        if (a.get_xydata() == b.get_xydata()).all()
    ]
    assert tied and all(a.get_markersize() < b.get_markersize() for a, b in tied)
    assert all(b.get_fillstyle() == "none" for _, b in tied)


def test_a_memory_has_one_look_in_every_plot_whichever_rows_are_chosen():
    results, looks = sweep_results(), {}
    for rows in ({}, {"recency": "Ours"}):
        for _, plot in plots(study_of(results, **rows)):
            for name, dot in dots(plot):
                looks.setdefault(name.split("_")[0], set()).add((dot.get_color(), dot.get_marker()))
    assert looks.keys() == {"none", "bm25", "recency"}
    assert [len(look) for look in looks.values()] == [1, 1, 1]
    assert len(set().union(*looks.values())) == 3


@pytest.mark.parametrize(
    ("budgets", "capacities", "first"),
    [
        ((3,), (None,), "Recall against Avoid-OK"),
        ((1, 3), (None,), "Results by budget"),
        ((1, 3, 6), (2, 4, 8, 16, None), "Budget by capacity"),
    ],
)
def test_the_report_has_a_few_plots_and_leads_with_the_sweep(budgets, capacities, first):
    drawn = report_plots(study_of(sweep_results(budgets=budgets, capacities=capacities)))
    assert drawn[0].title == first and len(drawn) <= 4
    entries = [[t.get_text() for t in key.get_texts()] for p in drawn for key in p.figure.legends]
    assert max(map(len, entries)) <= 9 and "_b" not in str(entries)


def test_on_the_page_a_point_has_its_value_and_names_stay_text():
    results = sweep_results(memories=("<b>&",), budgets=(1, 3), capacities=(None,))
    svg = ElementTree.fromstring(inline_svg(report_plots(study_of(results))[0]))
    tooltips = [
        mark.findtext("title")
        for mark in svg.iterfind(".//g[title]")
        if json.loads(mark.get("data-conditions")) == ["<b>&_b3"]
    ]
    assert tooltips[0].startswith(
        f"<b>&, budget 3, at 3: {results.point['<b>&_b3']['recall']:.3f} ["
    )
    assert svg.find(".//b") is None and svg.find(".//style") is None
