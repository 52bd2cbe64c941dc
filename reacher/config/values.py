"""The value types of settings, read as people type them, and the one way to validate a model."""

import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)

from reacher.errors import InputError, alternatives
from reacher.region import Region

_TIMES = re.compile("[x×*]", re.IGNORECASE)
_THOUSANDS_AT_A_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}")
# 1,024 and 0,05, since no item starts with a zero; and 1,500, though not 64,128.
_NUMBER_IN_ANY_LIST = re.compile(r"(?<![^,])\d+,0\d+(?![^,])|(^|(?<=\d{3},))[1-9],\d{3}(?![^,])")
_NUMBER_IN_A_SPACED_LIST = re.compile(r"^(\d,\d+|\d{1,3}(,\d{3})+)$")


def check_commas(listed: str) -> None:
    """Refuse a comma-separated list in which a comma may be part of a number."""
    pieces = re.split(r",\s+", listed.strip())
    for piece in pieces:
        number = len(pieces) > 1 and _NUMBER_IN_A_SPACED_LIST.search(piece)
        if number := number or _NUMBER_IN_ANY_LIST.search(piece):
            raise ValueError(
                f"the comma in {number[0]} is ambiguous; write numbers as 1024 or 0.05, "
                "and a list with a space after every comma"
            )


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"{value} is not a number")
    if isinstance(value, str) and "," in value:
        raise ValueError(f"a comma in {value!r} is ambiguous; write numbers as 0.05 or 20000")
    return value


def _whole(value: Any) -> Any:
    """Lets `1e6` count as a whole number."""
    if isinstance(value, str) and _THOUSANDS_AT_A_POINT.fullmatch(value.strip()):
        raise ValueError(f"{value} is ambiguous; write whole numbers with no separator, as 20000")
    try:
        number = Decimal(str(_number(value)))
    except InvalidOperation:
        return value
    return int(number) if number.adjusted() < 30 and _is_whole(number) else value


def _is_whole(number: Decimal) -> bool:
    return number.is_finite() and number == number.to_integral_value()


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _items(value: Any) -> Any:
    """Lets one value, `a,b` or (beside decimal commas) `a;b` stand for a list."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(value, str):
        return (value,) if isinstance(value, int | float | Region) else value
    if ";" in value:
        parts = value.replace(",", ".").split(";")
    else:
        check_commas(value)
        parts = value.split(",")
    return [part.strip() for part in parts if part.strip()]


def _region_or_stock(value: Any) -> Region | None:
    stock = value is None or (isinstance(value, str) and _word(value) == "stock")
    return None if stock else Region.parse(value)


def _regions(value: Any) -> Any:
    """Splits `0.3x0.3,0.6x0.6` at commas, unless they are decimal commas."""
    if not isinstance(value, str) or "." in value or ";" in value:
        return _items(value)
    if not re.search(r"\d,\d", value) or len(_TIMES.findall(value)) > 2:
        return _items(value)
    if all(_TIMES.search(part) for part in value.split(",")):
        raise ValueError(
            f"the comma in {value} is ambiguous; write {value.replace(',', '.')} for one region, "
            f"or {value.replace(',', ', ')} for two"
        )
    return [value]


Number = Annotated[float, BeforeValidator(_number)]
Whole = Annotated[int, BeforeValidator(_whole)]
AnyCase = BeforeValidator(_word)
Listed = BeforeValidator(_items)
FileName = object()
"""Marks a setting that may name a file, which a config then finds beside itself."""
Size = Annotated[Region, PlainValidator(Region.parse), PlainSerializer(str)]
SizeOrStock = Annotated[
    Region | None, PlainValidator(_region_or_stock), PlainSerializer(lambda r: r and str(r))
]
Sizes = Annotated[tuple[SizeOrStock, ...], BeforeValidator(_regions)]


def folded_keys(given: Mapping[Any, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for typed, value in given.items():
        key = str(typed).strip().lower()
        if key in values:
            raise InputError(f"repeated key {key}; give it once")
        values[key] = value
    return values


class Settings(BaseModel):
    """An immutable group of settings, whose keys may be in any letter case."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def __hash__(self) -> int:
        try:
            return hash(tuple(vars(self).values()))
        except TypeError:  # A plug-in's setting may be a list.
            return hash(type(self))

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        values = folded_keys(given)
        for key in values.keys() - cls.model_fields.keys():
            raise ValueError(f"unknown key {key}; {alternatives(key, cls.model_fields)}")
        return values


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Any, source: object = None, prefix: str = "") -> Model:
    """Build `model`, or raise one message that names the key, the value and what would work."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
    key = ".".join(part for part in (prefix, *fault["loc"]) if part and isinstance(part, str))
    if fault["type"] == "value_error":
        reason = str(fault["ctx"]["error"])
        key = "" if reason.startswith(f"{key}.") else key
    elif fault["type"] == "missing":
        reason = "a value is missing"
    else:
        reason = f"{fault['msg'].replace('Input should', 'must')}; got {fault['input']!r:.80}"
    raise InputError(": ".join(str(part) for part in (source, key, reason) if part))


class _Count(Settings):
    steps: Whole


def whole_number(text: str, source: object) -> int:
    return validated(_Count, {"steps": text}, source).steps
