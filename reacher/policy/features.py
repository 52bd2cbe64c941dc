"""Features that are one linear map of a flat observation, and what a few need on top of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from reacher.sim.layout import Layout

RELATIVE_LIMIT = 5.0
_SCALES: dict[str, Any] = {
    "position": 10.0,
    "velocity": 30.0,
    "rate": 30.0,
    "pose": (10.0, 10.0, 10.0, 1.0),
}


@dataclass(frozen=True)
class Term:
    """A run of features: `gain` times a reading, or times the difference of two."""

    reading: str
    gain: float
    minus: str | None = None
    cap: float | None = None
    """The length, before the gain, beyond which only the direction is kept."""
    take: Literal["each", "z", "sum"] = "each"
    saturate: bool = False
    """Pass the result through tanh."""

    def columns(self, layout: Layout) -> np.ndarray:
        pick = np.eye(layout.size)
        columns = pick[:, layout.slices[self.reading]]
        if self.minus:
            columns = columns - pick[:, layout.slices[self.minus]]
        if self.take == "sum":
            columns = columns.sum(axis=1, keepdims=True)
        return self.gain * (columns[:, 2:3] if self.take == "z" else columns)


@dataclass(frozen=True, eq=False)
class LinearFeatures:
    """A linear map, then length caps, tanh and clipping where declared."""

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

    @classmethod
    def rescaling(
        cls, offset: np.ndarray, scale: np.ndarray, goal_size: int, limit: Any = np.inf
    ) -> Self:
        """Each value on its own, in the order of SB3's `CombinedExtractor`: both goals first."""
        size, shift = len(offset), 2 * goal_size
        limits = np.roll(np.broadcast_to(limit, size), shift)
        matrix = np.roll(np.diag(scale), shift, axis=1)
        return cls(offset, matrix, np.zeros((size, size)), np.zeros(size), limits)

    @classmethod
    def raw(cls, layout: Layout) -> Self:
        zeros = np.zeros(layout.size)
        return cls.rescaling(zeros, np.ones(layout.size), layout.sizes["desired_goal"])

    @classmethod
    def scaled(cls, layout: Layout) -> Self:
        scales = [np.broadcast_to(_SCALES.get(r.kind, 1.0), r.size) for r in layout.readings]
        return cls.rescaling(layout.rest, np.concatenate(scales), layout.sizes["desired_goal"])

    @classmethod
    def of_terms(cls, layout: Layout, terms: Sequence[Term]) -> Self:
        columns = [term.columns(layout) for term in terms]
        owner = np.repeat(np.arange(len(terms)), [each.shape[1] for each in columns])
        cap = np.array([term.gain * (term.cap or np.inf) for term in terms])[owner]
        return cls(
            offset=layout.rest,
            matrix=np.hstack(columns),
            caps=(owner[:, None] == owner) / cap**2,
            saturate=np.array([term.saturate for term in terms], float)[owner],
            limit=np.full(len(owner), RELATIVE_LIMIT),
        )

    def __call__(self, rows: Any) -> Any:
        values = (rows - self.offset) @ self.matrix
        if self.caps.any():
            values = values / np.sqrt(np.maximum((values * values) @ self.caps, 1))
        if self.saturate.any():
            values = values + self.saturate * (np.tanh(values) - values)
        if np.isfinite(self.limit).any():
            values = np.clip(values, -self.limit, self.limit)
        return values
