"""What a column's name says: its axis, what it measures, and its unit."""

import re
from dataclasses import dataclass

AXES = "xyz"
UNITS_PER_METRE = {"m": 1, "cm": 100, "mm": 1000}
SPELLED_LENGTH = r"(?:centi|milli|micro)?met(?:re|er)s?|inch(?:es)?|feet"
_UNIT = re.compile(
    rf"{SPELLED_LENGTH}|[cdkmuµμ]?m|in|ft|px|pixels?|deg(?:rees?)?|°|rad(?:ians?)?|m?s|sec(?:onds?)?"
    r"|\w+/s(?:ec)?\^?[2²]?"
)
# A unit or a remark at the end of a name: x (mm), x [m/s], x in cm, x_mm, x/mm.
_ENDING = re.compile(rf"[(\[]([^()\[\]]*)[)\]]$|[ _./-](?:in )?(?!px)({_UNIT.pattern})$")
# An axis with no break before it: px, qx, posx.
_JOINED_AXIS = re.compile(r"([a-z]|pos|vel|acc|rot)([xyz])")
_LONGEST_NAME = 300


@dataclass(frozen=True)
class Name:
    """A name in lower-case parts. `Hand_X pos (mm)` is ("hand",), "x", ("pos",) and "mm"."""

    before: tuple[str, ...] = ()
    axis: str = ""
    after: tuple[str, ...] = ()
    unit: str = ""

    @property
    def label(self) -> tuple[str, ...]:
        return self.before + self.after


def words(text: str) -> list[str]:
    """Lower-case words, split at punctuation, digits and camelCase. A prime is a derivative."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[XYZ])(?=[A-Z][a-z])", " ", text).lower()
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=\b[xyz])'", " dot ", spaced))


def unit_symbol(text: str) -> str:
    """The unit that `text` is, with metres, centimetres and millimetres as symbols; else ""."""
    text = text.lower().strip("()[] ").removeprefix("in ")
    if spelled := re.fullmatch(r"(?:(c)enti|(m)illi)?met(?:re|er)s?", text):
        return (spelled[1] or spelled[2] or "") + "m"
    return text if _UNIT.fullmatch(text) else ""


def parse_name(text: str) -> Name:
    text, unit = text[-_LONGEST_NAME:], ""
    ending = _ENDING.search(text.lower())
    if ending and (unit := unit_symbol(ending[1] or ending[2] or "")):
        text = text[: ending.start()]
    parts = words(text)
    if parts and (joined := _JOINED_AXIS.fullmatch(parts[-1])):
        parts[-1:] = joined.groups()
    places = [place for place, part in enumerate(parts) if part in ("x", "y", "z")]
    if not places:
        return Name(tuple(parts), unit=unit)
    before, axis, after = parts[: places[-1]], parts[places[-1]], parts[places[-1] + 1 :]
    # The unit may also stand inside the name: pos_mm_x, x_cm_1.
    inner = [symbol for symbol in map(unit_symbol, before + after) if symbol in ("cm", "mm")]
    return Name(tuple(before), axis, tuple(after), unit or next(iter(inner), ""))


def names_every_axis(cells: list[str]) -> bool:
    return {parse_name(cell).axis for cell in cells} >= set(AXES)
