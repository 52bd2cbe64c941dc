"""Stores nested state as safetensors: its arrays, and a JSON outline of everything else."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from reacher.errors import InputError
from reacher.files import write_atomically


def _crc(arrays: Mapping[str, np.ndarray]) -> int:
    crc = 0
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), crc)
        crc = zlib.crc32(array.data, crc)
    return crc


def save_checkpoint(path: Path, state: Any) -> None:
    arrays: dict[str, np.ndarray] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[str(len(arrays))] = np.asarray(value, order="C")
            return {"array": str(len(arrays) - 1)}
        if isinstance(value, Mapping):  # Pairs, since optimisers have keys that are not text.
            return {"pairs": [[key, outline(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return [outline(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    arrays["outline"] = np.frombuffer(json.dumps(outline(state)).encode(), np.uint8)
    arrays["crc32"] = np.array([_crc(arrays)], np.uint32)
    write_atomically(path, safetensors.numpy.save(arrays))


def load_checkpoint(path: Path) -> Any:
    def restore(value: Any) -> Any:
        if isinstance(value, list):
            return [restore(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return arrays[value["array"]]
        return {key: restore(item) for key, item in value["pairs"]}

    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        intact = arrays.pop("crc32").tolist() == [_crc(arrays)]
    except (SafetensorError, KeyError):
        intact = False
    if not intact:
        raise InputError(f"{path} was edited or cut off")
    return restore(json.loads(arrays["outline"].tobytes()))
