"""One look for every figure: readable in greyscale and by the colour-blind."""

import textwrap
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

COLOUR_MAP = "cividis"
SMALL = 8
"""The size of labels, in points. No text is smaller."""
LINE_INCHES = 0.14
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"),
    *("#882255", "#999933"),
)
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


def wrapped(text: str, characters: int) -> str:
    return textwrap.fill(text, characters, break_on_hyphens=False)


def inches(label: str) -> float:
    """The width of its longest line."""
    font = FontProperties(size=SMALL)
    sizes = (text_to_path.get_text_width_height_descent(x, font, False) for x in label.split("\n"))
    return max(width for width, *_ in sizes) / 72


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
