"""Settles the unit of a table's positions, from `--unit` and from what the file says."""

import re
from collections.abc import Iterator, Sequence

from reacher.errors import InputError
from reacher.evaluation.column_names import SPELLED_LENGTH, UNITS_PER_METRE, unit_symbol
from reacher.evaluation.text_table import Column, Table

_LENGTH = rf"{SPELLED_LENGTH}|[cm]?m"
_UNITS_KEY = re.compile(r"(?:length |position )?units?:?", re.IGNORECASE)
_DECLARED = re.compile(rf"\bunits?\s*[:=]\s*({_LENGTH})(?![\w/])", re.IGNORECASE)
_MENTIONED = re.compile(
    rf"(?:(?:\bin |[(\[])({_LENGTH})"
    rf"|(?<![^\W_])(?<![/:.-])(?<!\d )({SPELLED_LENGTH}|(?-i:[cm]m)))"  # Not "5 cm" or dd/mm.
    r"(?![^\W_]|[/:.-]\w)"
    r"(?![)\]]?[:= ]+\d{1,3}(?:[.,]\d+)?$)",  # Not "Tolerance (mm): 5".
    re.IGNORECASE,
)
_REMARK = re.compile(rf"\W*(?:all|in|units?|values|{_LENGTH})(?![\w/])", re.IGNORECASE)


def parse_unit(unit: str) -> str:
    symbol = unit_symbol(str(unit))
    if symbol not in UNITS_PER_METRE:
        raise InputError(f"--unit must be m, cm or mm, not {unit!r}")
    return symbol


def _declared(table: Table) -> Iterator[str]:
    """Units under the key "Units": in its cell, beside it (Motive), below it (.trc), or by row."""
    for note, below in zip(table.notes, [*table.notes[1:], None], strict=False):
        for index, cell in enumerate(note.cells):
            yield from _DECLARED.findall(cell)
            if _UNITS_KEY.fullmatch(cell):
                values = [note.cell(index + 1), below.cell(index) if below else ""]
                yield from [value for value in values if unit_symbol(value)][:1]
    for column in table.columns:
        if _UNITS_KEY.fullmatch(column.header):
            values = list({row.cell(column.index) for row in table.rows()})
            yield from (value for value in values if re.fullmatch(_LENGTH, value.lower()))


def _mentioned(table: Table, chosen: Sequence[Column]) -> dict[str, str]:
    """Units that may be the positions', each with the text that names it."""
    texts = [" ".join(filter(None, note.cells)) for note in table.notes]
    texts += [heading for column in chosen for heading in column.headings]
    texts += [column.header for column in table.columns if _REMARK.match(column.header)]
    found = {unit_symbol(m[1] or m[2]): text for text in texts for m in _MENTIONED.finditer(text)}
    return found | {column.unit: column.full_name for column in chosen if column.unit}


def settle_unit(table: Table, chosen: Sequence[Column], given: str | None) -> str:
    """Labelled columns come first, then a "Units" entry. Looser words need `--unit` to confirm."""
    stated = {column.unit for column in chosen} - {""}
    if len(stated) < 2 and not all(column.unit for column in chosen):
        declared = set(map(unit_symbol, _declared(table)))
        stated = declared and declared | stated
    if len(stated) > 1 or stated - set(UNITS_PER_METRE):
        raise InputError(
            f"{table.path}: columns {', '.join(map(str, chosen))} are in "
            f"{' and '.join(sorted(stated))}; positions must be all in m, all in cm or all in mm"
        )
    if stated:
        [unit] = stated
        if given not in (None, unit):
            raise InputError(f"{table.path} says that it is in {unit}; drop --unit {given}")
        return unit
    mentioned = _mentioned(table, chosen)
    if not mentioned or given in mentioned or (given is None and set(mentioned) == {"m"}):
        return given or "m"
    unit = max(mentioned, key=lambda symbol: symbol != "m")
    advice = (
        f"give --unit {unit}, and --offset X,Y,Z if its origin is not the world's"
        if unit in UNITS_PER_METRE
        else "convert it to m, cm or mm"
    )
    raise InputError(
        f"{table.path} says {mentioned[unit][:80]!r}; {advice}. If that is not the positions' "
        f"unit, put theirs in the header, as in x ({given or 'm'})"
    )
