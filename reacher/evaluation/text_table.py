"""Finds the table in a text file, as spreadsheets, motion capture, ROS and NumPy write it."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from bs4.dammit import UnicodeDammit

from reacher.errors import InputError
from reacher.evaluation.column_names import Name, names_every_axis, parse_name, unit_symbol

MAX_BYTES = 300_000_000
MAX_ROWS = 1_000_000
HEADER_SEARCH_ROWS = 200
SEPARATORS = ("\t", ";", ",", "|", " ")
_COMMENT = re.compile(r"#(?: |$)")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Column:
    index: int
    header: str
    headings: tuple[str, ...] = ()
    """What further header rows call it, such as a marker's name."""
    unit_cell: str = ""
    """Its cell in a row of units."""

    @cached_property
    def name(self) -> Name:
        return parse_name(self.header)

    @property
    def unit(self) -> str:
        return unit_symbol(self.unit_cell) or self.name.unit

    @property
    def full_name(self) -> str:
        return " ".join([*self.headings, self.header]).strip()

    def __str__(self) -> str:
        return f"{self.index + 1} ({self.full_name[-80:]})" if self.header else str(self.index + 1)


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[str]
    separator: str
    notes: list[Row]
    """Titles, metadata and comments."""
    columns: list[Column]
    subheadings: list[Row]
    """Rows of words between the header and the data, which may be either."""
    first_line: int
    padded_width: int
    """The header's cells, counting empty ones at its end."""

    def rows(self) -> Iterator[Row]:
        """The data. A row whose values may have slipped into other columns is an error."""
        comments, width = {note.line for note in self.notes}, len(self.columns)
        for row in _rows(self.path, self.lines, self.separator, self.first_line):
            if row.line in comments:
                continue
            count = _width(row.cells)
            too_many = count > width and len(row.cells) > self.padded_width
            if too_many or (count < width and self.separator == " "):
                advice = "; with decimal commas, separate the values by semicolons"
                raise InputError(
                    f"{self.path}, line {row.line}: {count} values for {width} columns"
                    + (advice if self.separator == "," else "")
                )
            yield row


def number(cell: str) -> float:
    """The cell's value, with a decimal point or comma; NaN if it has none."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def _count_numbers(cells: list[str]) -> int:
    return sum(math.isfinite(number(cell)) for cell in cells if cell)


def _width(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def _read_lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large: the limit is {MAX_BYTES // 10**6} MB")
    # A byte-order mark, or else these in order. Statistical detectors misread short files.
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    if separator == " ":
        # A unit in brackets belongs to the name before it.
        return re.findall(r'(?:"[^"]*"|\S+)(?: [(\[][^\s()\[\]]*[)\]])?', line)
    return [c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _hides_rows(cells: list[str], separator: str) -> bool:
    continued = (text for cell in cells for text in cell.split("\n")[1:])
    return any(_count_numbers(text.split(separator)) >= 2 for text in continued)


def _rows(path: Path, lines: list[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not empty. A quoted cell may span lines, but none that looks like data."""
    rest: Iterator[str] = islice(lines, first_line - 1, None)
    if separator == " ":
        rest = (line.replace("\t", " ").strip() for line in rest)
    reader = csv.reader((f"{text}\n" for text in rest), delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            next_line = first_line + reader.line_num
            if next_line > line + 1 and _hides_rows(cells, separator):
                raise csv.Error
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield Row(line, cells)
            line = next_line
    except csv.Error:
        cause = "a quote is not closed" if '"' in lines[line - 1] else "a cell is too long"
        raise InputError(f"{path}, line {line}: {cause}") from None


def _find_separator(lines: list[str]) -> str:
    """The one that gives the most rows of numbers; failing those, a header."""
    head = list(islice(filter(str.strip, lines), HEADER_SEARCH_ROWS))
    rows = {separator: [_split(line, separator) for line in head] for separator in SEPARATORS}
    counts = {s: sum(_count_numbers(cells) >= 3 for cells in rows[s]) for s in SEPARATORS}
    if not any(counts.values()):
        counts = {s: any(map(names_every_axis, rows[s])) for s in SEPARATORS}
    return max(SEPARATORS, key=counts.__getitem__)


def _as_heading(row: Row, text: str, separator: str, data: list[str]) -> Row:
    """The row's cells lined up with a row of `data`, which a comment mark would shift."""
    cells, width, commented = row.cells, _width(data), text.startswith(("#", "%"))
    numbered = separator != " " and bool(data) and data[0].isdigit()
    if cells[0] == "#" and (numbered or _width(cells) == width):
        return row  # Here "#" names a column.
    if commented or separator == " ":
        text = text.lstrip("#% \t")
        cells = _split(text, separator) or [""]
    if separator == " " or _width(cells) == 1:
        # numpy.savetxt writes the header as it was typed, whatever separates the values.
        for other in SEPARATORS:
            parts = _split(text, other)
            if len(parts) == width and (commented or separator == " " or names_every_axis(parts)):
                return Row(row.line, parts)
        if width:
            cells = [" ".join(cells).strip()]
    return Row(row.line, [" ".join(cell.split()) for cell in cells])


def _is_units_row(cells: list[str]) -> bool:
    units = sum(bool(unit_symbol(cell)) for cell in cells)
    return not _count_numbers(cells) and units >= min(3, max(1, sum(map(bool, cells))))


def _named_header(rows: list[Row]) -> int | None:
    """The place of the last row above the data that names x, y and z."""
    header = None
    for place, (_, cells) in enumerate(rows):
        numbers = _count_numbers(cells)
        if numbers == _width(cells) >= 3:
            break  # A header further down would leave this row out.
        if numbers < 3 and names_every_axis(cells):
            header = place
        elif numbers and header is not None:
            break
    return header


def _first_data_row(rows: list[Row]) -> int:
    """Where the data start under no known header. Damaged rows count, so that none is lost."""
    start = next((i for i, row in enumerate(rows) if _count_numbers(row.cells) >= 3), len(rows))
    if start + 1 < len(rows):
        filled, below = [cell for cell in rows[start].cells if cell], rows[start + 1].cells
        if filled == [str(i) for i in range(len(filled))] and not "".join(below).isdigit():
            return start + 1  # pandas numbers the columns that have no names.
    while 0 < start < len(rows):
        above = rows[start - 1].cells
        aligned = len(above) == len(rows[start].cells) or _count_numbers(above[:1])
        if not (aligned and _count_numbers(above) and _width(above) > 1):
            break
        start -= 1
    return start


def _other_header(rows: list[Row], start: int, separator: str) -> int | None:
    """The place of a header without x, y and z: the row above the data and their units."""
    place = start - 1
    if place > 0 and _is_units_row(rows[place].cells):
        place -= 1
    if place < 0 or start == len(rows):
        return None
    # More values than names may be decimal commas, which `Table.rows` must see.
    needed = 3 if separator == "," else _width(rows[start].cells)
    return place if _width(rows[place].cells) >= needed else None


def _count_group_rows(above: list[Row], header: list[str]) -> int:
    """How many rows above the header name groups of its columns, and so are no titles."""
    names = [cell for cell in header if cell]
    incomplete = not header[0] or len(set(names)) < len(names)
    count = 0
    for _, cells in reversed(above):
        if cells[0] and not (count == 0 and incomplete and sum(map(bool, cells)) > 1):
            break
        count += 1
    return count


def _columns(header: Row, groups: list[Row], units: Row, width: int) -> list[Column]:
    """A group's name stands over its first column, or over each."""
    groups = [row for row in groups if row.cell(1) != "ID"]
    columns, current = [], [""] * len(groups)
    for index in range(width):
        name = header.cell(index)
        if not parse_name(name).axis or not parse_name(header.cell(max(index - 1, 0))).axis:
            current = [""] * len(groups)
        current = [row.cell(index) or last for row, last in zip(groups, current, strict=True)]
        headings = tuple(text for text in current if text and math.isnan(number(text)))
        columns.append(Column(index, name, headings, units.cell(index)))
    return columns


def find_table(path: Path) -> Table:
    lines = _read_lines(path)
    if re.fullmatch(r'"?sep=."?', lines[0]):
        lines[0] = ""
    separator = _find_separator(lines)
    comments = {}
    if _COMMENT.match(lines[0]):
        comments = {line: text for line, text in enumerate(lines, 1) if _COMMENT.match(text)}
    head = list(islice(_rows(path, lines, separator), HEADER_SEARCH_ROWS))
    data = [row for row in head if _count_numbers(row.cells) >= 3 and row.line not in comments]
    widths = Counter(_width(row.cells) for row in data)
    typical = max((row.cells for row in data), key=lambda c: widths[_width(c)], default=[])

    rows = []
    for row in head:
        text = lines[row.line - 1].strip()
        if not _count_numbers(row.cells):
            row = _as_heading(row, text, separator, typical)
        elif row.line in comments:
            row = Row(row.line, [text])
        rows.append(row)

    place = _named_header(rows)
    if place is None:
        start = _first_data_row(rows)
        place = _other_header(rows, start, separator)
    else:
        start = (
            place + 1 + len([*takewhile(lambda r: not _count_numbers(r.cells), rows[place + 1 :])])
        )
    first_line = rows[start].line if start < len(rows) else (rows[-1].line + 1 if rows else 1)
    if sum(map(bool, islice(lines, first_line - 1, None))) > MAX_ROWS:
        raise InputError(f"{path} is too long: the limit is {MAX_ROWS:,} rows")
    notes = [Row(line, [text]) for line, text in comments.items() if line >= first_line]

    if place is None:
        cells = rows[start].cells if start < len(rows) else []
        columns = [Column(index, "") for index in range(_width(cells))]
        notes = rows[:start] + notes
        return Table(path, lines, separator, notes, columns, [], first_line, len(cells))

    header, below = rows[place], rows[place + 1 : start]
    top = place - _count_group_rows(rows[:place], header.cells)
    units = next((row for row in below if _is_units_row(row.cells)), Row(0, []))
    below = [row for row in below if row is not units]
    notes = rows[:top] + below + notes
    width = max(_width(row.cells) for row in rows[top : place + 1])
    columns = _columns(header, rows[top:place], units, width)
    subheadings = [row for row in below if row.line not in comments]
    return Table(path, lines, separator, notes, columns, subheadings, first_line, len(header.cells))
