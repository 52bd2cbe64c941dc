"""Reads goal positions from a spreadsheet's CSV or a recording's export."""

import math
import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reacher.errors import InputError
from reacher.evaluation.column_names import AXES, UNITS_PER_METRE
from reacher.evaluation.position_columns import Triple, guess_columns, named_columns, parse_columns
from reacher.evaluation.position_unit import parse_unit, settle_unit
from reacher.evaluation.text_table import Row, Table, find_table, number
from reacher.region import MAX_COORDINATE

_CLOCKS = {"t", "time", "timestamp", "stamp", "frame"}
_UNTRACKED = {"", "nan", "null"}
_SUMMARIES = {
    *("average", "averages", "avg", "mean", "median", "total", "totals", "subtotal", "sum"),
    *("std", "stdev", "stddev", "deviation", "variance"),
    *("mittelwert", "durchschnitt", "summe", "moyenne", "promedio"),
}
# These may as well name a goal, or a person.
_DOUBTFUL_SUMMARIES = {"min", "minimum", "max", "maximum", "sd"}
_SUMMARY_WORDS = _SUMMARIES | _DOUBTFUL_SUMMARIES
_PUNCTUATION = str.maketrans(":.()", "    ")


@dataclass(frozen=True)
class GoalsFile:
    points: np.ndarray
    """Shape (N, 3), in metres in the world frame."""
    columns: tuple[str, ...]
    """Where x, y and z came from, such as "7 (Position X)"."""
    unit: str
    offset: tuple[float, ...]
    gaps: int = 0
    """Frames of a recording that were left out because they hold no position."""

    def source(self, path: Path) -> dict[str, Any]:
        how = {"columns": list(self.columns), "unit": self.unit, "offset": list(self.offset)}
        return {"file": str(path), **how, "gaps": self.gaps}


def _parse_offset(offset: str | Sequence[float]) -> tuple[float, ...]:
    parts = offset.strip("[]() ").split(",") if isinstance(offset, str) else np.ravel(offset)
    values = tuple(number(str(part)) for part in parts)
    if len(values) != 3 or not all(map(math.isfinite, values)):
        raise InputError(
            f"--offset takes three numbers in metres, such as 1.3,0.75,0.4, not {offset!r}"
        )
    return values


def _not_a_number(table: Table, chosen: Triple, row: Row, advice: str = "") -> InputError:
    cells = {axis: row.cell(column.index) for axis, column in zip(AXES, chosen, strict=True)}
    axis = next(axis for axis, cell in cells.items() if not math.isfinite(number(cell)))
    return InputError(
        f"{table.path}, line {row.line}: {axis} must be a number, not {cells[axis][:40]!r}{advice}"
    )


def _read_values(table: Table, chosen: Triple, moving: bool) -> tuple[np.ndarray, np.ndarray, int]:
    """The values in the file's unit, shape (N, 3), their line numbers, and the count of gaps."""
    from_qualisys = any(note.cells[0] == "NO_OF_FRAMES" for note in table.notes)
    is_recording = from_qualisys or any(
        _CLOCKS & {*c.name.label[-2:]} for c in table.columns if not c.name.axis
    )
    values, lines, gaps = array("d"), array("q"), 0
    for row in table.rows():
        cells = [row.cell(column.index) for column in chosen]
        point = [number(cell) for cell in cells]
        if from_qualisys and not any(point):  # It writes a lost marker as zeros.
            gaps += 1
        elif all(map(math.isfinite, point)):
            values.extend(point)
            lines.append(row.line)
        elif _is_untracked(cells) and (
            (is_recording and _has_a_number(row)) or (moving and all(cells))
        ):
            gaps += 1
        else:
            raise _not_a_number(table, chosen, row)
    return np.array(values).reshape(-1, 3), np.array(lines), gaps


def _is_untracked(cells: list[str]) -> bool:
    return all(cell.lower() in _UNTRACKED for cell in cells)


def _has_a_number(row: Row) -> bool:
    return any(math.isfinite(number(cell)) for cell in row.cells)


def _refuse_summary_rows(table: Table, values: np.ndarray, lines: np.ndarray) -> None:
    """A row is a summary if its label is just that, or hints at it and its values bear it out."""
    labels = {}
    for place, line in enumerate(lines.tolist()):
        text = table.lines[line - 1].lower().translate(_PUNCTUATION).replace('"', "")
        if not _SUMMARY_WORDS.isdisjoint(text.replace(table.separator, " ").split()):
            cells = (cell.strip() for cell in text.split(table.separator))
            labels[place] = next(c for c in cells if not _SUMMARY_WORDS.isdisjoint(c.split()))
    others = np.delete(values, list(labels), axis=0)
    if not labels or not len(others):
        return
    statistics = [f(others, axis=0) for f in (np.mean, np.median, np.sum, np.min, np.max, np.std)]
    if len(others) > 1:
        statistics.append(others.std(axis=0, ddof=1))
    errors = abs(values[list(labels), None] - np.array(statistics)).max(axis=2).min(axis=1)
    rounding = 0.005 * abs(others).max()
    for (place, label), error in zip(labels.items(), errors, strict=True):
        if label in _SUMMARIES or (len(others) > 1 and error <= rounding):
            raise InputError(
                f"{table.path}, line {lines[place]}: {label[:40]!r} looks like a summary of the "
                "other rows; delete the row, or rename it if it is a goal"
            )


def _refuse_thousands_marks(table: Table, chosen: Triple) -> None:
    """In millimetres, 1,300 is as likely 1300 as 1.3, unless another value shows which."""
    doubtful: dict[str, tuple[int, str]] = {}
    decimal_marks = {"."} if table.separator == "," else set()
    for row in table.rows():
        for cell in (row.cell(column.index) for column in chosen):
            if grouped := re.fullmatch(r"[-−+]?[1-9]([.,])\d{3}", cell):
                doubtful.setdefault(grouped[1], (row.line, cell))
            else:
                decimal_marks.update(mark for mark in ".," if mark in cell)
    for mark, (line, cell) in doubtful.items():
        if mark not in decimal_marks:
            raise InputError(
                f"{table.path}, line {line}: {cell} may have a decimal mark or a thousands mark; "
                "save it with no thousands marks, or with another number of decimals"
            )


def _refuse_far_goals(
    table: Table, goals: GoalsFile, values: np.ndarray, lines: np.ndarray
) -> None:
    too_far = np.argwhere(abs(goals.points) > MAX_COORDINATE)
    if not len(too_far):
        return
    place, axis = too_far[0]
    where = f"{table.path}, line {lines[place]}: {AXES[axis]} is {values[place, axis]:g}"
    if goals.unit == "m" and not any(goals.offset):
        raise InputError(f"{where}; positions are in metres unless you give --unit cm or mm")
    raise InputError(
        f"{where} {goals.unit}, which puts the goal at {goals.points[place, axis]:g} m, beyond "
        f"{MAX_COORDINATE:g} m; check --columns, --unit and --offset, which is in metres"
    )


def read_goals(
    path: Path,
    columns: str | Sequence[str | int] | None = None,
    unit: str | None = None,
    offset: str | Sequence[float] | None = None,
) -> GoalsFile:
    """The file's goals. A row that cannot be read is an error, never skipped.

    Args:
        path: A table of text.
        columns: For x, y and z: three header names, or three numbers counted from 1.
        unit: "m", "cm" or "mm". None: what the file says, or else metres.
        offset: In metres, added after the unit is converted.
    """
    return read_positions(path, columns, unit, offset)[0]


def read_positions(
    path: Path, columns: Any, unit: str | None, offset: Any, moving: bool = False
) -> tuple[GoalsFile, Table, np.ndarray]:
    """As `read_goals`, with the table and the line that each goal stands on.

    `moving`: they are a path, in which a row of NaN is a gap even without a clock.
    """
    names = None if columns is None else parse_columns(columns)
    unit = None if unit is None else parse_unit(unit)
    shift = (0.0, 0.0, 0.0) if offset is None else _parse_offset(offset)
    table = find_table(path)
    if len(table.columns) < 3:
        raise InputError(f"{path}: expected a header with the columns x, y and z, or three numbers")
    chosen = named_columns(table, names) if names else guess_columns(table)
    if table.subheadings and not names:
        numbers = ",".join(str(column.index + 1) for column in chosen)
        advice = f"; if the line is part of the header, give --columns {numbers}"
        raise _not_a_number(table, chosen, table.subheadings[0], advice)
    unit = settle_unit(table, chosen, unit)

    values, lines, gaps = _read_values(table, chosen, moving)
    if not len(values):
        raise InputError(f"{path} has no goals in columns {', '.join(map(str, chosen))}")
    _refuse_summary_rows(table, values, lines)
    if unit == "mm":
        _refuse_thousands_marks(table, chosen)
    points = values / UNITS_PER_METRE[unit] + shift
    goals = GoalsFile(points, tuple(map(str, chosen)), unit, shift, gaps)
    _refuse_far_goals(table, goals, values, lines)
    return goals, table, lines
