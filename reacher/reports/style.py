"""One look for every figure: readable in greyscale and by the colour-blind."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

COLOUR_MAP = "cividis"
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^DvPX<>"


def figure_style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(
        {
            "text.parse_math": False,  # Names are text, even with dollar signs in them.
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "pdf.fonttype": 42,
            "savefig.dpi": 150,
        }
    )


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def series(index: int) -> dict[str, Any]:
    """Colour is never the only difference between two lines."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4,
    }


def legend_below(figure: Figure, axes: Any, columns: int = 4) -> None:
    # Asking the lines keeps the names that begin with an underscore, which Matplotlib would drop.
    handles = [a for a in (*axes.lines, *axes.patches) if not a.get_label().startswith("_child")]
    labels = [handle.get_label() for handle in handles]
    if handles:
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)
