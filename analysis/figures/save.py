"""Save plots reproducibly, byte for byte."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
from matplotlib.figure import Figure

from analysis.figures.plots import plots
from analysis.results import Analysis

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
                "lines.markersize": 3.5,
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
    results: Analysis, kind: str, metrics: Sequence[str] = (), across: Sequence[str] = ()
) -> dict[str, bytes]:
    with house_style():
        drawn = plots(results, metrics, across)
        return {f"{name}.{kind}": figure_bytes(figure, kind) for name, figure in drawn}
