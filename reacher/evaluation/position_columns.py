"""Picks a table's x, y and z: the columns that the user names, or the only ones they can be."""

import re
from collections import defaultdict
from collections.abc import Sequence

from reacher.errors import InputError
from reacher.evaluation.column_names import AXES, UNITS_PER_METRE, parse_name, words
from reacher.evaluation.text_table import Column, Table

Triple = tuple[Column, ...]
MAX_LISTED = 30
_OTHER_QUANTITY = re.compile(
    r"v|q|vel|velo(cit\w+)?|speeds?|d?dot|rate|twist|lin|linear|ang|angular|angles?|omega"
    r"|acc|accel\w*|jerk|gyro?|gyroscope|mag|magnet(ic|ometer)|gravity|imu"
    r"|rot|rotations?|rotvec|ori|orient\w*|quat\w*|euler|rpy|dir|direction|normal"
    r"|forces?|torques?|moments?|wrench|err|errors?|residual|std|sd|sigma|var|cov\w*"
    r"|size|scale|dim|dimensions?|extent|delta|diff|pixels?"
)
# After the axis, any other word may be a unit or a quantity: x_dot, x (yd).
_POSITION_ENDING = re.compile(r"pos|position|coord\w*|goal|target|axis|world|cm|mm|\d+")
# Before the axis, these may be a point's name or a quantity's symbol: ax, r_x, Fx.
_SYMBOLS = {(letter,) for letter in "abcdefgjkmnrstuw"}
_ROTATIONS = {("q",), ("r",)}


def parse_columns(columns: str | Sequence[str | int]) -> list[str]:
    parts = columns.split(",") if isinstance(columns, str) else columns
    names = [str(part).strip() for part in parts]
    if len(names) != 3 or not all(names):
        raise InputError(
            f"--columns takes three header names or column numbers, such as 3,4,5, not {columns!r}"
        )
    return names


def _listed(items: Sequence[object], separator: str = ", ") -> str:
    more = [f"and {len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
    return separator.join([*map(str, items[:MAX_LISTED]), *more])


def _find_column(table: Table, name: str) -> Column:
    if re.fullmatch(r"-?\d{1,9}", name):
        if not 1 <= int(name) <= len(table.columns):
            raise InputError(
                f"--columns: {table.path} has columns 1 to {len(table.columns)}, not {name}"
            )
        return table.columns[int(name) - 1]
    bare = name.lstrip("#% ")
    found = (
        [c for c in table.columns if c.header in (name, bare)]
        or [c for c in table.columns if f" {c.full_name}".lower().endswith(f" {bare.lower()}")]
        or [
            c
            for c in table.columns
            if parse_name(c.header).unit and _without_unit(c) == words(name)
        ]
    )
    if not found:
        raise InputError(
            f"--columns: {table.path} has no column {name!r}; it has {_listed(table.columns)}"
        )
    if len(found) > 1:
        raise InputError(
            f"--columns: {name!r} could be column {_listed(found, ' or ')} of {table.path}; "
            "give the columns' numbers"
        )
    return found[0]


def _without_unit(column: Column) -> list[str]:
    name = column.name
    return [word for word in (*name.before, name.axis, *name.after) if word]


def named_columns(table: Table, names: list[str]) -> Triple:
    chosen = tuple(_find_column(table, name) for name in names)
    if len(set(chosen)) < 3:
        raise InputError(f"--columns needs three different columns, not {_listed(chosen)}")
    return chosen


def _triples(columns: list[Column]) -> list[Triple]:
    """The sets of x, y and z that share a label. A label that repeats gives a set each time."""
    by_label: dict[tuple[str, ...], dict[str, list[Column]]]
    by_label = defaultdict(lambda: {axis: [] for axis in AXES})
    for column in columns:
        if column.name.axis:
            by_label[column.name.label][column.name.axis].append(column)
    triples: list[Triple] = []
    for axes in by_label.values():
        if len({len(found) for found in axes.values()}) == 1:
            triples += zip(*axes.values(), strict=True)
    taken = {column.index for triple in triples for column in triple}
    rest = sorted(
        (c for c in columns if c.name.axis and c.index not in taken), key=lambda c: c.name.axis
    )
    if "".join(column.name.axis for column in rest) == AXES:
        triples.append(tuple(rest))
    return sorted(triples, key=lambda triple: triple[0].index)


def _is_other_quantity(column: Column) -> bool:
    # A row of units outranks the headings: Vicon puts TX in mm under "Global Angle".
    headings = () if column.unit_cell else column.headings
    heading_words = [word for word in words(" ".join(headings)) if len(word) > 1]
    named = any(map(_OTHER_QUANTITY.fullmatch, [*column.name.label, *heading_words]))
    return named or column.unit not in ("", *UNITS_PER_METRE)


def _certain_triple(columns: list[Column], triples: list[Triple]) -> Triple | None:
    candidates = [triple for triple in triples if not any(map(_is_other_quantity, triple))]
    labels = {triple[0].name.label for triple in triples}
    is_pose = ("t",) in labels and bool(labels & _ROTATIONS)  # tx is a torque beside Fx.
    if is_pose:
        candidates = [triple for triple in candidates if triple[0].name.label not in _ROTATIONS]
    may_be_quaternion = any(column.header.lower() == "w" for column in columns)
    if not may_be_quaternion:
        plain = [t for t in candidates if not any(c.name.label or c.headings for c in t)]
        candidates = plain or candidates
    if len(candidates) != 1:
        return None
    names = [column.name for column in candidates[0]]
    if len({name.label for name in names} - {()}) > 1:
        return None
    if any(name.before in _SYMBOLS for name in names) and not is_pose:
        return None
    known = all(_POSITION_ENDING.fullmatch(word) for name in names for word in name.after)
    return candidates[0] if known else None


def guess_columns(table: Table) -> Triple:
    """The columns if they are certain; otherwise an error that lists the candidates."""
    columns = table.columns
    if len(columns) == 3 and not table.notes and not any(column.header for column in columns):
        return tuple(columns)
    triples = _triples(columns)
    if certain := _certain_triple(columns, triples):
        return certain
    if triples:
        likely_first = sorted(triples, key=lambda triple: any(map(_is_other_quantity, triple)))
        options = [
            f"--columns {','.join(str(c.index + 1) for c in triple)} for "
            + ", ".join(c.full_name + (f" ({c.unit_cell})" if c.unit_cell else "") for c in triple)
            for triple in likely_first
        ]
        raise InputError(
            f"{table.path}: cannot tell which columns hold the goals' positions; give one of\n  "
            + _listed(options, "\n  ")
        )
    first = next(table.rows(), None)
    described = [
        str(c) if c.header or not first else f"{c} ({first.cell(c.index)[:20]})" for c in columns
    ]
    raise InputError(
        f"{table.path}: cannot tell which columns are x, y and z; "
        f"give --columns X,Y,Z with three of these numbers: {_listed(described)}"
    )
