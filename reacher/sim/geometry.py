"""Vector maths for tasks. All of it can be traced, so features may use it."""

from typing import Any

import numpy as np


def length(vectors: Any) -> Any:
    """Euclidean length along the last axis."""
    return np.sqrt(np.vecdot(vectors, vectors))


def capped(vectors: Any, cap: float) -> Any:
    """Vectors in units of `cap`, and at most 1 long: past the cap only the direction is kept."""
    return vectors / np.maximum(length(vectors), cap)[..., None]


def wrapped(angles: Any) -> Any:
    """The same angles, from -pi to pi."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def turned(vectors: Any, headings: Any) -> Any:
    """Vectors (N, 3) turned about z by headings (N,). Into a frame: by minus its heading."""
    cos, sin, x, y = np.cos(headings), np.sin(headings), vectors[:, 0], vectors[:, 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y, vectors[:, 2]], axis=1)
