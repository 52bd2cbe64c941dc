"""The networks' inputs, as a few arrays that are stored with the weights."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from reacher.sim.layout import Layout, Term
from reacher.sim.task import Task

RELATIVE_LIMIT = 5.0
SCALES = {"position": 10.0, "velocity": 30.0, "other": 1.0}


@dataclass(frozen=True, eq=False)
class Features:
    """A linear map of a flat observation, then length caps, tanh and clipping where declared."""

    offset: np.ndarray
    """(D,) Subtracted from the observation."""
    matrix: np.ndarray
    """(D, F)"""
    caps: np.ndarray
    """(F, F) Takes squared features to each one's squared vector length, in units of its cap."""
    saturate: np.ndarray
    """(F,) 1 where tanh applies."""
    limit: np.ndarray
    """(F,) Features are clipped to plus or minus this."""
    axis: np.ndarray
    """(F,) The world axis, 0 to 2, whose reflection flips each feature, or 3 for none."""

    @classmethod
    def linear(
        cls, offset: np.ndarray, scale: np.ndarray, limit: np.ndarray | float = np.inf
    ) -> Self:
        """Each value on its own, in the order of SB3's `CombinedExtractor`: goals first."""
        size = len(offset)
        matrix = np.roll(np.diag(scale), 6, axis=1)
        zeros = np.zeros(size)
        limits = np.roll(zeros + limit, 6)
        return cls(offset, matrix, np.zeros((size, size)), zeros, limits, zeros + 3)

    @property
    def size(self) -> int:
        return len(self.limit)

    @cached_property
    def _stages(self) -> tuple[bool, bool, bool]:
        return bool(self.caps.any()), bool(self.saturate.any()), bool(np.isfinite(self.limit).any())

    def __call__(self, rows: np.ndarray, dot: Callable[..., np.ndarray] = np.vecmat) -> np.ndarray:
        """`np.vecmat` rounds a row the same in any batch; `np.matmul` is faster but does not."""
        capped, saturated, limited = self._stages
        values = dot(rows - self.offset, self.matrix)
        if capped:
            values = values / np.sqrt(np.maximum(dot(values * values, self.caps), 1))
        if saturated:
            values = values + self.saturate * (np.tanh(values) - values)
        if limited:
            values = np.minimum(np.maximum(values, -self.limit), self.limit)
        return values

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def as_float32(self) -> Self:
        return type(self)(**{name: a.astype(np.float32) for name, a in self.arrays().items()})


def build_features(task: Task, kind: str) -> Features:
    readings = task.layout.readings
    rest = np.concatenate([np.broadcast_to(reading.rest, reading.size) for reading in readings])
    if kind == "raw":
        return Features.linear(np.zeros(len(rest)), np.ones(len(rest)))
    if kind == "scaled":
        scale = np.concatenate([np.full(each.size, SCALES[each.kind]) for each in readings])
        return Features.linear(rest, scale)
    return _relative(task, rest)


def _columns(term: Term, layout: Layout) -> tuple[np.ndarray, list[int]]:
    """The term's columns of the matrix, and the axis of each."""
    pick = np.eye(layout.size)
    columns = pick[:, layout.slices[term.reading]]
    if term.minus:
        columns = columns - pick[:, layout.slices[term.minus]]
    if term.take == "sum":
        columns = columns.sum(axis=1, keepdims=True)
    if term.take in ("sum", "each"):
        return term.gain * columns, [3] * columns.shape[1]
    axes = ["xyz".index(axis) for axis in term.take]
    return term.gain * columns[:, axes], axes


def _relative(task: Task, rest: np.ndarray) -> Features:
    columns, axes = zip(*(_columns(term, task.layout) for term in task.terms), strict=True)
    owner = np.repeat(np.arange(len(task.terms)), [len(term_axes) for term_axes in axes])
    cap = np.array([term.gain * (term.cap or np.inf) for term in task.terms])[owner]
    return Features(
        offset=rest,
        matrix=np.hstack(columns),
        caps=(owner[:, None] == owner) / cap**2,
        saturate=np.array([term.saturate for term in task.terms], float)[owner],
        limit=np.full(len(owner), RELATIVE_LIMIT),
        axis=np.concatenate(axes).astype(float),
    )
