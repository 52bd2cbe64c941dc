"""Reads the numbers in a pickle without running it.

A pickle runs code only through the classes and functions that it names. Here none is imported:
every name stands for a new `_Record`, which keeps what it is given and does nothing with it.
"""

import io
import pickle
from typing import Any

import numpy as np


class _Record:
    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        # Pickle fills these two item by item, so their records must be containers.
        container = {"OrderedDict": (dict,), "deque": (list,)}.get(name, ())
        return type("Record", (_Record, *container), {"name": name})


def read_plain(content: bytes) -> Any:
    """The pickle as dicts, lists and numeric arrays. An object becomes its attributes.

    Raises ValueError if it is no whole pickle.
    """
    try:
        return _plain(_Reader(io.BytesIO(content)).load(), {})
    except Exception as error:  # A damaged pickle can raise anything.
        raise ValueError("not a whole pickle") from error


def _plain(value: Any, done: dict[int, Any]) -> Any:
    """`done` holds what is converted so far, because objects may be shared or refer back."""
    if id(value) in done:
        return done[id(value)]
    done[id(value)] = None
    if isinstance(value, dict):
        plain: Any = {key: _plain(item, done) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        plain = [_plain(item, done) for item in value]
    elif not isinstance(value, _Record):
        plain = value
    elif value.name in ("_reconstruct", "_frombuffer", "scalar"):
        plain = _array(value)
    else:
        plain = _plain(value.state, done)
    done[id(value)] = plain
    return plain


def _array(record: _Record) -> Any:
    """From the three forms in which NumPy pickles values. None if they are not numbers."""
    order: Any
    if record.name == "_reconstruct":
        _, shape, dtype, fortran, content = record.state
        order = "F" if fortran else "C"
    elif record.name == "_frombuffer":
        content, dtype, shape, order = record.arguments[:4]
    else:
        (dtype, content), shape, order = record.arguments, (), "C"
    kind = np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1])
    if kind.kind not in "biuf":
        return None
    array = np.frombuffer(content, kind).reshape(shape, order=order)
    return array if shape else array.item()
