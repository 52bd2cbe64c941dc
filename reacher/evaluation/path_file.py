"""Reads a recorded path, and gives its position at each control step."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from reacher.config.schema import MAX_EPISODE_STEPS
from reacher.errors import InputError
from reacher.evaluation.goals_file import read_positions
from reacher.evaluation.text_table import Column, Table, number
from reacher.sim.task import STEP_SECONDS

_TIME_NAMES = {("t",), ("time",), ("timestamp",)}
_SECONDS = {"": 1, "s": 1, "sec": 1, "second": 1, "seconds": 1, "ms": 0.001}


def resampled(points: np.ndarray, times: np.ndarray, source: object) -> np.ndarray:
    """Positions at the start and at each step until the last row, interpolated between rows."""
    times = times - times[0]
    steps = float(times[-1]) / STEP_SECONDS - 1e-6
    if steps > MAX_EPISODE_STEPS:
        raise InputError(
            f"{source} lasts {times[-1]:,.0f} s, and the limit is "
            f"{MAX_EPISODE_STEPS * STEP_SECONDS:,.0f} s; if its times are not in seconds, "
            "give --rate HZ"
        )
    moments = STEP_SECONDS * np.arange(max(math.ceil(steps), 1) + 1)
    return np.column_stack([np.interp(moments, times, axis) for axis in points.T])


def checked_rate(rate: float) -> float:
    if not 1e-3 <= rate <= 1e6:
        raise InputError(f"--rate is rows a second, from 0.001 to 1,000,000, not {rate:g}")
    return rate


def read_path(
    path: Path, rate: float | None, columns: Any, unit: str | None, offset: Any
) -> tuple[np.ndarray, dict[str, Any]]:
    """The path at each step, and how it was read. `rate` overrules a column of times."""
    goals, table, lines = read_positions(path, columns, unit, offset, moving=True)
    rows = list(table.rows())
    # A gap in a recording holds no position, but it does take its time.
    frames = np.searchsorted([row.line for row in rows], lines)
    if rate is not None:
        _refuse_empty_rows(table, lines)
        times, clock = frames / checked_rate(rate), f"{rate:g} Hz"
    else:
        column = _time_column(table)
        cells = [rows[frame].cell(column.index) for frame in frames]
        times, clock = (
            _SECONDS[column.unit] * np.array(list(map(number, cells))),
            f"column {column}",
        )
        wrong = ~np.isfinite(times) | ~(np.diff(times, prepend=-np.inf) > 0)
        if wrong.any():
            place = wrong.argmax()
            raise InputError(
                f"{path}, line {lines[place]}: the time must be a number of seconds, later than "
                f"the row before, not {cells[place][:40]!r}; or give --rate HZ"
            )
    source = goals.source(path) | {"times": clock, "seconds": round(float(times[-1] - times[0]), 6)}
    return resampled(goals.points, times, path), source


def _refuse_empty_rows(table: Table, lines: np.ndarray) -> None:
    """pandas writes a lost frame as empty cells, and a spreadsheet writes a blank row so too."""
    for line in range(lines[0], lines[-1]):
        text = table.lines[line - 1].strip(" ")
        if text and not text.strip(f'" {table.separator}'):
            raise InputError(
                f"{table.path}, line {line} is empty, and may or may not take time; write nan "
                "for each position of a lost frame, or delete the line"
            )


def _time_column(table: Table) -> Column:
    named = [c for c in table.columns if not c.name.axis and c.name.label in _TIME_NAMES]
    if len(named) == 1 and named[0].unit in _SECONDS:
        return named[0]
    found = f"it has {' and '.join(map(str, named))}" if named else "it has none"
    raise InputError(
        f"{table.path} needs one column t or time, in seconds, but {found}; "
        "or give its rows a second as --rate HZ"
    )
