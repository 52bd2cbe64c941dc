"""The continuous task as a finite one: cells of the offset to the goal, and a set of moves."""

from itertools import product
from typing import Any

import numpy as np

CHOICES = (-1, 0, 1)


class Moves:
    """Back, still or forward, in each of the action's values."""

    def __init__(self, action_size: int, size: float) -> None:
        self._size = size
        self.actions = size * np.array(list(product(CHOICES, repeat=action_size)), np.float32)

    def __len__(self) -> int:
        return len(self.actions)

    def numbers(self, actions: np.ndarray) -> np.ndarray:
        digits = np.rint(actions / self._size).astype(int) + 1
        return np.ravel_multi_index(tuple(digits.T), [len(CHOICES)] * actions.shape[1])


class Cells:
    """`bins` to an axis, centred on the goal. The outer ones have no end."""

    def __init__(self, axes: int, bins: int, width: float) -> None:
        self._axes, self.count = axes, bins**axes
        # As float32, so that an exported policy draws the same lines.
        self._edges = (width * (np.arange(1, bins) - bins / 2)).astype(np.float32)
        self._places = bins ** np.arange(axes)

    def __call__(self, features: Any) -> Any:
        """Each row's cell. Raw features begin with the achieved goal and the goal."""
        offset = features[:, self._axes : 2 * self._axes] - features[:, : self._axes]
        return (offset[:, :, None] > self._edges).sum(axis=2) @ self._places


def look_up(table: np.ndarray, numbers: Any) -> Any:
    """`table[numbers]`, in the operations that a stored policy has."""
    return (numbers[:, None] == np.arange(len(table))) @ table


def first_best(values: Any) -> Any:
    """`values.argmax(axis=1)`, likewise."""
    count = values.shape[1]
    is_best = values == values.max(axis=1, keepdims=True)
    return np.where(is_best, np.arange(count), count).min(axis=1)
