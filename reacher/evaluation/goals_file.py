"""Reads goal positions from a CSV, as a spreadsheet saves it."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reacher.errors import InputError
from reacher.files import read_text

MAX_ROWS = 1_000_000
MAX_CHARACTERS = 100_000_000
MAX_COORDINATE = 5.0
HEADER_SEARCH_LINES = 50
SEPARATORS = ("\t", ";", ",", "|", " ")
# x, X (m), x_m, x [mm], goal_x, Hand X: an axis, with a word before it or a unit after it.
_COLUMN = re.compile(
    r"(?P<label>.+?[ _.-])??(?P<axis>[xyz])(?:[ _(\[/]+(?:in )?(?P<unit>\w+)[)\]]?)?"
)
_METRES = (None, "m", "metre", "metres", "meter", "meters", "pos", "position")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line number and without empty cells at its end."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _number(cell: str) -> float:
    """A decimal comma cannot be a thousands mark: no goal is kilometres away."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def _header_columns(cells: list[str], where: str) -> list[int] | None:
    matches = [_COLUMN.fullmatch(cell.lower()) if len(cell) < 100 else None for cell in cells]
    found = [[m for m in matches if m and m["axis"] == axis] for axis in "xyz"]
    if not all(found):
        return None
    columns = []
    for axis, candidates in zip("xyz", found, strict=True):
        plain = [match for match in candidates if not match["label"] and match["unit"] in _METRES]
        chosen = plain or candidates
        if len(chosen) > 1:
            names = " and ".join(match[0] for match in chosen)
            raise InputError(f"{where}: {names} could each be {axis}; name just one of them {axis}")
        if chosen[0]["unit"] not in _METRES:
            raise InputError(
                f"{where}: column {chosen[0][0]!r} must be in metres, and named {axis}"
            )
        columns.append(matches.index(chosen[0]))
    return columns


def _find_table(text: str, path: Path) -> tuple[str, int, list[int], int]:
    """The separator, the line that data follow, the columns of x, y and z, and a row's width."""
    head = "\n".join(text[:1_000_000].split("\n")[:HEADER_SEARCH_LINES])
    for separator in SEPARATORS:
        for line, cells in _rows(head, separator):
            if columns := _header_columns(cells, f"{path}, line {line}"):
                return separator, line, columns, len(cells)
            if len(cells) >= 3 and all(math.isfinite(_number(cell)) for cell in cells):
                break  # A header further down would leave this row out.
    for separator in SEPARATORS:
        _, cells = next(_rows(head, separator), (0, []))
        if len(cells) == 3 and all(math.isfinite(_number(cell)) for cell in cells):
            return separator, 0, [0, 1, 2], 3
    first = head.count("\n", 0, len(head) - len(head.lstrip())) + 1
    raise InputError(
        f"{path}, line {first}: expected a header with the columns x, y and z, or three numbers"
    )


def _goals(text: str, path: Path) -> Iterator[float]:
    separator, header_line, columns, width = _find_table(text, path)
    for line, cells in _rows(text, separator):
        if line <= header_line:
            continue
        if len(cells) > width:
            raise InputError(
                f"{path}, line {line}: {len(cells)} values for {width} columns; "
                "with decimal commas, separate the values by semicolons"
            )
        for axis, column in zip("xyz", columns, strict=True):
            cell = cells[column] if column < len(cells) else ""
            value = _number(cell)
            if not math.isfinite(value):
                raise InputError(f"{path}, line {line}: {axis} must be a number, not {cell[:40]!r}")
            if abs(value) > MAX_COORDINATE:
                raise InputError(f"{path}, line {line}: {axis} is {cell}; positions are in metres")
            yield value


@dataclass(frozen=True)
class GoalsFile:
    points: np.ndarray
    columns: tuple[str, ...]
    unit: str
    offset: tuple[float, ...]


def read_goals(
    path: Path,
    columns: str | Sequence[str | int] | None = None,
    unit: str | None = None,
    offset: str | Sequence[float] | None = None,
) -> GoalsFile:
    """The file's goals. A row that cannot be read is an error, never skipped."""
    text = read_text(path, MAX_CHARACTERS)
    if text.strip().count("\n") > MAX_ROWS:
        raise InputError(f"{path} is too long: the limit is {MAX_ROWS:,} rows")
    try:
        goals = np.fromiter(_goals(text, path), float).reshape(-1, 3)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from None
    if not len(goals):
        raise InputError(f"{path} has no goals under its header")
    return GoalsFile(goals, ("x", "y", "z"), "m", (0.0, 0.0, 0.0))
