"""A NumPy function as data: a list of operations from a fixed set. Running one runs no other code.

Every value has a row for each observation, and rows never mix.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

MAX_NODES = 20_000
ELEMENTWISE = (
    *("add", "subtract", "multiply", "divide", "maximum", "minimum", "power", "arctan2"),
    *("negative", "absolute", "sign", "floor", "sqrt", "exp", "log", "tanh", "sin", "cos"),
)
COMPARISONS = ("less", "less_equal", "equal")
"""They give 0 or 1, so that every value is a float."""
REDUCTIONS = {"sum": np.add, "max": np.maximum, "min": np.minimum}


class Node(NamedTuple):
    operation: str
    inputs: tuple[int, ...]
    """Places among the values: the arguments, then the constants, then the nodes' results."""
    options: Any = None


def operation(
    name: str, options: Any, dtype: Any = float, fast: bool = False
) -> Callable[..., Any]:
    """The function that a node stands for."""
    if name in ELEMENTWISE:
        return getattr(np, name)
    if name in COMPARISONS:
        return lambda left, right: getattr(np, name)(left, right).astype(dtype)
    if name in REDUCTIONS:
        return lambda x: REDUCTIONS[name].reduce(x, axis=options[0], keepdims=options[1])
    if name == "matmul":
        # `np.vecmat` rounds a row the same in any batch; `np.matmul` is faster but does not.
        return np.matmul if fast else np.vecmat
    if name == "where":
        return np.where
    if name == "concatenate":
        return lambda *arrays: np.concatenate(arrays, options)
    if name == "slice":
        return itemgetter((slice(None), slice(*options)))
    if name == "reshape":
        return lambda x: x.reshape(len(x), *options)
    if name == "take":
        places = np.array(options, np.intp)
        return lambda x: x[:, places]
    raise ValueError(f"unknown operation {name}")


class Graph:
    """Takes arrays of shape (N, size), and gives one. Its last node is the result."""

    def __init__(
        self, sizes: Sequence[int], constants: Sequence[np.ndarray], nodes: Sequence[Node]
    ) -> None:
        self.sizes, self.constants, self.nodes = list(sizes), list(constants), list(nodes)

    def __call__(self, *arguments: np.ndarray) -> np.ndarray:
        return self.exact(*arguments)

    @cached_property
    def exact(self) -> Callable[..., np.ndarray]:
        """In float64, with the same result for a row in any batch."""
        return self._compile(np.float64, fast=False)

    @cached_property
    def fast(self) -> Callable[..., np.ndarray]:
        """In float32, for large batches."""
        return self._compile(np.float32, fast=True)

    @cached_property
    def size(self) -> int:
        with np.errstate(all="ignore"):
            return self(*(np.zeros((1, size)) for size in self.sizes)).shape[1]

    def __getstate__(self) -> dict[str, Any]:
        return {"sizes": self.sizes, "constants": self.constants, "nodes": self.nodes}

    def _compile(self, dtype: Any, fast: bool) -> Callable[..., np.ndarray]:
        constants = [np.asarray(constant, dtype, order="C") for constant in self.constants]
        steps = [
            (operation(node.operation, node.options, dtype, fast), len(node.inputs), node.inputs)
            for node in self.nodes
        ]

        def run(*arguments: np.ndarray) -> np.ndarray:
            values = [*arguments, *constants]
            for function, count, inputs in steps:
                if count == 2:  # Spelled out, since unpacking costs as much as a small operation.
                    values.append(function(values[inputs[0]], values[inputs[1]]))
                elif count == 1:
                    values.append(function(values[inputs[0]]))
                else:
                    values.append(function(*[values[place] for place in inputs]))
            return values[-1]

        return run

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        outline = {"sizes": self.sizes, "constants": len(self.constants), "nodes": self.nodes}
        named = {f"{prefix}.{place}": array for place, array in enumerate(self.constants)}
        return named | {prefix: np.frombuffer(json.dumps(outline).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> Self:
        outline = json.loads(arrays[prefix].tobytes())
        constants = [arrays[f"{prefix}.{place}"] for place in range(outline["constants"])]
        nodes = [Node(name, tuple(inputs), options) for name, inputs, options in outline["nodes"]]
        if not 0 < len(nodes) <= MAX_NODES:
            raise ValueError(f"a graph has from 1 to {MAX_NODES:,} operations")
        return cls(outline["sizes"], constants, nodes)
