"""Hashes of plug-ins, by which a run tells that one has changed."""

import dataclasses
import dis
import hashlib
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

_WRAPPERS = {
    property: "fget",
    cached_property: "func",
    classmethod: "__func__",
    staticmethod: "__func__",
}


def of_source(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def of_part(part: Any, module: str) -> str:
    """Of the part and of what it uses in its module, without comments, lines or addresses."""
    seen: dict[int, Any] = {}

    def words(value: Any) -> Iterator[str]:
        if value is None or isinstance(value, str | bytes | int | float | np.generic):
            yield repr(value)
        elif isinstance(value, frozenset | set):
            yield from sorted(" ".join(words(item)) for item in value)
        elif id(value) not in seen:
            seen[id(value)] = value  # Kept alive, or another value would get its id.
            for item in _contents(value, module):
                yield from words(item)

    return hashlib.sha256(" ".join(words(part)).encode()).hexdigest()


def _contents(value: Any, module: str) -> list[Any]:
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if type(value) in _WRAPPERS:
        return [getattr(value, _WRAPPERS[type(value)])]
    if isinstance(value, FunctionType | type) and value.__module__ != module:
        closure = getattr(value, "__closure__", None) or ()  # The arguments of `contact`, say.
        return [cell.cell_contents for cell in closure]
    if isinstance(value, FunctionType):
        used = [value.__globals__.get(name) for name in _globals(value.__code__)]
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used]
    if isinstance(value, type):
        fields = getattr(value, "model_fields", {})
        own = [
            (name, item)
            for name, item in vars(value).items()
            if isinstance(item, FunctionType) or not name.startswith(("__", "_abc_", "model_"))
        ]
        return [value.__bases__, own, {name: field.default for name, field in fields.items()}]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return []


def _globals(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals(constant)
