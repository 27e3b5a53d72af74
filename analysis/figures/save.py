"""Render plots reproducibly, as files for a paper and as SVG for the report."""

import io
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from xml.etree import ElementTree

import matplotlib
from matplotlib.figure import Figure

from analysis.figures.canvas import Plot, StyledResults
from analysis.figures.plots import plots
from analysis.figures.styles import GREY

#: Present in the metadata of every format, so it identifies an earlier output file.
FIGURE_MARK = "Matplotlib"
_NO_DATES = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(
            {
                "font.size": 7,
                "axes.titlesize": 7.5,
                "legend.fontsize": 6.5,
                "legend.frameon": False,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "lines.linewidth": 1.1,
                "lines.markersize": 4,
                "lines.markeredgewidth": 0.7,
                "legend.handlelength": 2.6,
                "axes.linewidth": 0.6,
                "axes.axisbelow": True,
                # Conferences refuse Type 3 fonts.
                "pdf.fonttype": 42,
                "svg.hashsalt": "memreel",
                # A dollar sign in a name must not start mathtext.
                "text.parse_math": False,
            }
        )
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def figure_bytes(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=300, metadata=_NO_DATES[kind])
    return buffer.getvalue()


def figure_files(
    study: StyledResults, kind: str, metrics: Sequence[str] = (), across: Sequence[str] = ()
) -> dict[str, bytes]:
    files = {}
    with house_style():
        for name, plot in plots(study, metrics, across):
            footer = f"{plot.note} {study.results.provenance}".strip()
            plot.figure.supxlabel(footer, fontsize=5.5, color=GREY, wrap=True)
            files[f"{name}.{kind}"] = figure_bytes(plot.figure, kind)
    return files


def inline_svg(plot: Plot) -> str:
    """Render a plot for a web page. A mark gets its tooltip, and its conditions as JSON."""
    marks = {f"mark-{number}": mark for number, mark in enumerate(plot.marks.values())}
    for artist, gid in zip(plot.marks, marks, strict=True):
        artist.set_gid(gid)
    # The salt keeps the ids of one page's plots apart.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": plot.title}):
        root = ElementTree.fromstring(figure_bytes(plot.figure, "svg"))
    for element in list(root.iter()):
        # HTML needs no namespaces, and Matplotlib's style sheet would apply to the whole page.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.items()}
        element[:] = [child for child in element if not child.tag.endswith(("style", "metadata"))]
        gid = element.attrib.pop("id", "") if element.tag == "g" else ""
        if gid.startswith("legend"):
            element.set("class", "legend")
        if mark := marks.get(gid):
            element.set("data-conditions", json.dumps(mark[0]))
            if mark[1]:
                ElementTree.SubElement(element, "title").text = mark[1]
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": plot.title}
    return ElementTree.tostring(root, encoding="unicode")
