"""A figure of lines that stays legible: a few to a panel, each block with its legend below."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from reacher.reports.style import LINE_INCHES, SMALL, inches, new_figure, series, wrapped

WIDTH = 7.0
MOST_LINES = 9
MOST_COLUMNS = 3
_HANDLE_INCHES = 0.6
_MARGIN_INCHES = 0.75
"""What the labels above and below a panel take."""


class Slot(NamedTuple):
    """Where one line goes."""

    axes: Axes
    panel: int
    line: str
    style: dict[str, Any]
    shift: float
    """From -0.5 to 0.5, so that the marks of neighbours need not hide each other."""


class Sheet:
    def __init__(
        self,
        lines: Sequence[str],
        titles: Sequence[str],
        note: str,
        shared: Mapping[str, dict[str, Any]] | None = None,
    ) -> None:
        """`titles`: one for each panel of a block. `shared`: lines in every block, with styles."""
        self._blocks = [
            {lines[at]: series(place) for place, at in enumerate(block)} | dict(shared or {})
            for block in np.array_split(range(len(lines)), math.ceil(len(lines) / MOST_LINES))
        ]
        columns = min(len(titles), MOST_COLUMNS)
        rows, height = math.ceil(len(titles) / columns), 2.5 if columns < 3 else 1.8
        titles = [wrapped(title, 90 // columns) for title in titles]
        legends = [_Legend(block, note) for block in self._blocks]
        heights = [h for legend in legends for h in (*[height] * rows, legend.height)]
        margin = _MARGIN_INCHES + LINE_INCHES * max(title.count("\n") for title in titles)
        self.figure = new_figure(WIDTH, sum(heights) + margin * rows * len(legends))
        grid = self.figure.add_gridspec(len(heights), columns, height_ratios=heights)
        self.panels: list[list[Axes]] = []
        for number, legend in enumerate(legends):
            top, own = number * (rows + 1), []
            for panel, title in enumerate(titles):
                row, column = divmod(panel, columns)
                first = self.figure.axes[0] if self.figure.axes else None
                own.append(
                    self.figure.add_subplot(grid[top + row, column], sharex=first, sharey=first)
                )
                own[-1].set_title(title, fontsize=9)
                own[-1].tick_params(labelleft=not column)
            self.panels.append(own)
            legend.draw(self.figure.add_subplot(grid[top + rows, :]))

    def slots(self) -> Iterator[Slot]:
        for block, panels in zip(self._blocks, self.panels, strict=True):
            for panel, axes in enumerate(panels):
                for place, (line, style) in enumerate(block.items()):
                    yield Slot(axes, panel, line, style, (place + 0.5) / len(block) - 0.5)

    def label(self, x: str, y: str) -> None:
        for panels in self.panels:
            for panel, axes in enumerate(panels):
                axes.set(xlabel=x, ylabel="" if panel % MOST_COLUMNS else y)


class _Legend:
    def __init__(self, styles: Mapping[str, dict[str, Any]], note: str) -> None:
        self._styles, self._note = styles, note
        self._labels = [wrapped(label, 90) for label in styles]
        widest = max(inches(label) for label in self._labels) + _HANDLE_INCHES
        self._columns = max(1, min(int((WIDTH - 0.8) / widest), len(styles)))
        lines = [label.count("\n") + 1.4 for label in self._labels]
        tallest = max(sum(column) for column in np.array_split(lines, self._columns))
        self.height = LINE_INCHES * (tallest + 2)

    def draw(self, axes: Axes) -> None:
        axes.set_axis_off()
        axes.legend(
            [Line2D([], [], **style) for style in self._styles.values()],
            self._labels,
            loc="upper center",
            ncols=self._columns,
            fontsize=SMALL,
            title=self._note,
            title_fontsize=SMALL,
            borderaxespad=0,
            handlelength=2.8,
            columnspacing=1,
        ).set_in_layout(False)
