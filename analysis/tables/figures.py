"""Save plots with the same bytes every time."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from analysis.tables.frozen import Results
from analysis.tables.plots import plots
from testbed.files import replacing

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
                # A dollar sign in a name is only a dollar sign.
                "text.parse_math": False,
            }
        )
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def save(figure: Figure, path: Path) -> Path:
    kind = path.suffix[1:].lower()
    with replacing(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=300, metadata=_NO_DATES[kind])
    return path


def write_figures(
    results: Results, folder: Path, kind: str, prefix: str = "", metrics: Sequence[str] = ()
) -> list[Path]:
    with house_style():
        return [save(f, folder / f"{prefix}{name}.{kind}") for name, f in plots(results, metrics)]
