"""Turns a plain NumPy function into a `Graph`, by calling it on symbols that record their uses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.mixins import NDArrayOperatorsMixin

from reacher.errors import InputError, located
from reacher.policy.graph import COMPARISONS, ELEMENTWISE, MAX_NODES, Graph, Node, operation

_TRACED_ROWS, _CHECKED_ROWS = 11, 7
_ADVICE = "see the NumPy functions that docs/extending.md lists"
_ONE_ROW_EACH = "a traced function must keep one row for each observation"
_REARRANGEMENTS = (
    *("reshape", "expand_dims", "squeeze", "swapaxes", "transpose"),
    *("roll", "flip", "tile", "repeat", "take", "delete"),
)


class _Symbol(NDArrayOperatorsMixin):
    """A value in the graph, with an example of it that gives its shape."""

    def __init__(self, example: np.ndarray, name: str = "", inputs: Any = (), options: Any = None):
        self.example, self.name, self.inputs, self.options = example, name, inputs, options
        self.shape, self.ndim, self.dtype = example.shape, example.ndim, example.dtype

    def __len__(self) -> int:
        return len(self.example)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise InputError("a traced value cannot become a plain array; build with np.stack")

    def __float__(self) -> float:
        raise InputError("a traced value cannot become one number; use NumPy's functions on it")

    __int__ = __float__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        if name not in (*_REWRITES, *_REARRANGEMENTS):
            raise InputError(f"an array's {name} cannot be traced; {_ADVICE}")
        return partial(_rewritten, name, self)

    def __bool__(self) -> bool:
        raise InputError("a traced function cannot branch on its values; use np.where")

    def __setitem__(self, key: Any, value: Any) -> None:
        raise InputError("a traced value cannot be changed in place; use np.where or np.stack")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        options.pop("out", None)  # `x += y` then rebinds x.
        if method != "__call__" or options.pop("axis", -1) != -1 or options:
            raise InputError(f"np.{name} can be traced only in a plain call; {_ADVICE}")
        if name in (*ELEMENTWISE, *COMPARISONS):
            return _apply(name, *inputs)
        return _rewritten(name, *inputs)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _rewritten(function.__name__, *arguments, **options)

    def __getitem__(self, key: Any) -> "_Symbol":
        if any(isinstance(each, _Symbol) for each in (key if isinstance(key, tuple) else [key])):
            raise InputError("a traced value cannot be an index or a mask; use np.where")
        return self._rearranged(lambda places: places[key])

    def astype(self, dtype: Any, **_: Any) -> "_Symbol":
        if np.dtype(dtype).kind != "f":
            raise InputError("a traced value is always a float; use a comparison or np.floor")
        return self

    def copy(self) -> "_Symbol":
        return self

    def reshape(self, *shape: Any) -> "_Symbol":
        return self._rearranged(lambda places: places.reshape(*shape))

    def transpose(self, *axes: Any) -> "_Symbol":
        return self._rearranged(lambda places: places.transpose(*axes))

    def _rearranged(self, arrange: Callable[[np.ndarray], np.ndarray]) -> "_Symbol":
        """Any indexing within rows, found by applying it to the values' places."""
        width = self.example[0].size
        rows, places = np.divmod(arrange(np.arange(self.example.size).reshape(self.shape)), width)
        own_row = np.arange(len(self)).reshape(-1, *[1] * (rows.ndim - 1))
        if rows.shape[:1] != self.shape[:1] or (rows != own_row).any():
            raise InputError(f"{_ONE_ROW_EACH}: use x[:, i]")
        picked = self if self.ndim == 2 else _apply("reshape", self, options=[width])
        flat = places[0].ravel().tolist()
        if flat and flat == list(range(flat[0], flat[-1] + 1)):
            if len(flat) < width:
                picked = _apply("slice", picked, options=[flat[0], flat[-1] + 1])
        else:
            picked = _apply("take", picked, options=flat)
        if picked.shape == places.shape:
            return picked
        return _apply("reshape", picked, options=list(places.shape[1:]))


def _apply(name: str, *inputs: Any, options: Any = None) -> _Symbol:
    given = [x if isinstance(x, _Symbol) else np.asarray(x) for x in inputs]
    examples = [x.example if isinstance(x, _Symbol) else x.astype(float) for x in given]
    example = operation(name, options)(*examples)
    if name in (*ELEMENTWISE, *COMPARISONS, "where"):
        given = [_broadcast_within_rows(x, example) for x in given]
    return _Symbol(example, name, given, options)


def _broadcast_within_rows(x: Any, result: np.ndarray) -> Any:
    if not isinstance(x, _Symbol):
        return x[:1] if x.ndim == result.ndim else x  # It may have been tiled to the batch.
    if x.ndim != result.ndim:
        raise InputError(f"{_ONE_ROW_EACH}: add an axis to the flatter value, as in x[:, None]")
    return x


def _within_rows(x: Any, axis: Any, extra: int = 0) -> int:
    if axis is None or isinstance(axis, tuple):
        axis = 0
    if normalize_axis_index(axis, x.ndim + extra) == 0:
        raise InputError("a traced function cannot mix observations; give axis=1 or axis=-1")
    return normalize_axis_index(axis, x.ndim + extra)


def _reduction(name: str) -> Callable[..., _Symbol]:
    return lambda x, axis=None, keepdims=False: _apply(
        name, x, options=[_within_rows(x, axis), keepdims]
    )


def _symbols(arrays: Any) -> list[_Symbol]:
    """A constant among them, such as a column of zeros, gets a row for each observation."""
    like = next(x for x in arrays if isinstance(x, _Symbol))

    def spread(constant: np.ndarray) -> _Symbol:
        first = like.reshape(len(like), -1)[:, 0].reshape(-1, *[1] * (constant.ndim - 1))
        return _apply("less", first, first) + constant[0]

    return [x if isinstance(x, _Symbol) else spread(np.asarray(x)) for x in arrays]


def _concatenate(arrays: Any, axis: int = 0) -> _Symbol:
    arrays = _symbols(arrays)
    axis = _within_rows(arrays[0], axis)
    return arrays[0] if len(arrays) == 1 else _apply("concatenate", *arrays, options=axis)


def _stack(arrays: Any, axis: int = 0) -> _Symbol:
    arrays = _symbols(arrays)
    axis = _within_rows(arrays[0], axis, extra=1)
    return _concatenate([x[(*[slice(None)] * axis, None)] for x in arrays], axis)


def _matmul(x: Any, matrix: Any) -> _Symbol:
    if isinstance(matrix, _Symbol):
        raise InputError("a traced matrix product needs a constant on its right; or use np.vecdot")
    matrix = np.asarray(matrix)
    return _matmul(x, matrix[:, None])[..., 0] if matrix.ndim == 1 else _apply("matmul", x, matrix)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, bound in (
        (np.maximum, a_min),
        (np.maximum, min),
        (np.minimum, a_max),
        (np.minimum, max),
    ):
        x = x if bound is None else limit(x, bound)
    return x


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, 2):
        raise InputError("np.linalg.norm can be traced only as the Euclidean length")
    return np.sqrt(_sum(x * x, axis, keepdims))


def _cross(a: Any, b: Any) -> Any:
    a, b = (x if isinstance(x, _Symbol) else np.asarray(x) for x in (a, b))
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


_sum = _reduction("sum")
_REWRITES: dict[str, Callable[..., Any]] = {
    "sum": _sum,
    "max": _reduction("max"),
    "min": _reduction("min"),
    "mean": lambda x, axis=None, keepdims=False: _sum(x, axis, keepdims) / x.shape[axis],
    "norm": _norm,
    "vecdot": lambda a, b: _sum(a * b, -1),
    "matmul": _matmul,
    "vecmat": _matmul,
    "dot": _matmul,
    "cross": _cross,
    "concatenate": _concatenate,
    "stack": _stack,
    "hstack": lambda arrays: _concatenate(arrays, 1),
    "column_stack": lambda arrays: _concatenate(
        [x.reshape(len(x), -1) for x in _symbols(arrays)], 1
    ),
    "where": lambda condition, a, b: _apply("where", condition, a, b),
    "clip": _clip,
    "zeros_like": lambda x: _apply("less", x, x),
    "ones_like": lambda x: 1 - _apply("less", x, x),
    "square": lambda x: x * x,
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "remainder": lambda a, b: a - b * np.floor(a / b),
    "greater": lambda a, b: _apply("less", b, a),
    "greater_equal": lambda a, b: _apply("less_equal", b, a),
    "not_equal": lambda a, b: 1 - _apply("equal", a, b),
    "bitwise_and": lambda a, b: _apply("minimum", a, b),
    "bitwise_or": lambda a, b: _apply("maximum", a, b),
    "invert": lambda x: 1 - x,
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_not": lambda x: x == 0,
}


def _rewritten(name: str, /, *arguments: Any, **options: Any) -> Any:
    if name in _REARRANGEMENTS and arguments and isinstance(arguments[0], _Symbol):
        function, (x, *rest) = getattr(np, name), arguments
        return x._rearranged(lambda places: function(places, *rest, **options))
    if name not in _REWRITES:
        raise InputError(f"np.{name} cannot be traced; {_ADVICE}")
    try:
        return _REWRITES[name](*arguments, **options)
    except TypeError:
        raise InputError(f"np.{name} can be traced only in a plain call; {_ADVICE}") from None


def _graph(arguments: list[_Symbol], result: _Symbol) -> Graph:
    """Only what the result depends on, each value after its inputs."""
    ordered: dict[int, _Symbol] = {}
    waiting = [result]
    while waiting:
        symbols = (x for x in waiting[-1].inputs if isinstance(x, _Symbol))
        if unordered := [x for x in symbols if x.name and id(x) not in ordered]:
            waiting.append(unordered[0])
        else:
            symbol = waiting.pop()
            ordered[id(symbol)] = symbol
    if len(ordered) > MAX_NODES:
        raise InputError(f"a traced function may have at most {MAX_NODES:,} operations")
    constants = [x for node in ordered.values() for x in node.inputs if not isinstance(x, _Symbol)]
    places = {id(x): place for place, x in enumerate([*arguments, *constants, *ordered.values()])}
    nodes = [
        Node(node.name, tuple(places[id(x)] for x in node.inputs), node.options)
        for node in ordered.values()
    ]
    floats = [np.array(x, x.dtype if x.dtype.kind == "f" else float, order="C") for x in constants]
    return Graph([x.shape[1] for x in arguments], floats, nodes)


def called(graph: Graph, *arguments: Any) -> Any:
    """A graph's result, for use inside a function that is traced."""
    if not isinstance(arguments[0], _Symbol):
        return graph(*arguments)
    values = [*arguments, *graph.constants]
    for name, inputs, options in graph.nodes:
        values.append(_apply(name, *(values[place] for place in inputs), options=options))
    return values[-1]


def trace(function: Callable[..., Any], *typical: np.ndarray, author: Any = None) -> Graph:
    """The graph of a function of arrays like these rows. `author` is the function to blame."""
    rng, where = np.random.default_rng(0), located(author or function)
    what = f"{where}{getattr(author or function, '__name__', 'the function')}"

    def near_typical(rows: int) -> list[np.ndarray]:
        return [row + 0.05 * rng.standard_normal((rows, len(row))) for row in typical]

    with np.errstate(all="ignore"):
        arguments = [_Symbol(rows) for rows in near_typical(_TRACED_ROWS)]
        result = function(*arguments)
        if not isinstance(result, _Symbol) or result.ndim != 2:
            shape = getattr(result, "shape", type(result).__name__)
            raise InputError(f"{what} must compute one array of shape (N, values), not {shape}")
        graph = _graph(arguments, result if result.name else result + 0)
        rows = near_typical(_CHECKED_ROWS)
        try:
            # On copies, since `x += y` changes a plain array.
            expected = function(*(each.copy() for each in rows))
            same = np.allclose(graph(*rows), expected, atol=1e-6, equal_nan=True)
        except ValueError:
            same = False
    if not same:
        raise InputError(
            f"{what} must depend on nothing but each observation's own values, and change no "
            "array in place"
        )
    return graph
