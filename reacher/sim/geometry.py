"""Vector maths for tasks. All of it can be traced, so features may use it."""

from typing import Any

import numpy as np

UNTURNED = np.array([1.0, 0, 0, 0])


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


def turned_quaternion(quaternion: Any, headings: np.ndarray) -> np.ndarray:
    """An orientation (w, x, y, z), or one for each heading, turned about the world's z."""
    quaternion, half = np.asarray(quaternion), headings[:, None] / 2
    return np.cos(half) * quaternion + np.sin(half) * quaternion[..., ::-1] * [-1, -1, 1, 1]


def leaning_quaternion(down: Any, directions: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """The orientation `down`, leant to point along directions, with a grasped rod at headings."""
    ahead, left, up = turned(directions, -headings).T
    roll, pitch = np.arcsin(left) / 2, np.arctan2(-ahead, -up) / 2
    quaternion = np.asarray(down)
    for half, order, signs in (
        (roll, [1, 0, 3, 2], [-1, 1, -1, 1]),
        (pitch, [2, 3, 0, 1], [-1, 1, 1, -1]),
    ):
        quaternion = (
            np.cos(half)[:, None] * quaternion
            + np.sin(half)[:, None] * quaternion[..., order] * signs
        )
    return turned_quaternion(quaternion, headings)
