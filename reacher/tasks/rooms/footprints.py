"""What things cover of the floor.

A footprint is a row of x, y, heading, half length, half width and radius: a rectangle, grown by the
radius. That covers boxes, discs, and the strip that a disc sweeps.
"""

import numpy as np

_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])


def discs(centres: np.ndarray, radius: float) -> np.ndarray:
    rows = np.zeros((len(centres), 6))
    rows[:, :2], rows[:, 5] = centres[:, :2], radius
    return rows


def strips(start: np.ndarray, ends: np.ndarray, radius: float) -> np.ndarray:
    """What a disc covers on its way from the start to each end."""
    rows, (x, y) = discs((start + ends) / 2, radius), (ends - start).T
    rows[:, 2], rows[:, 3] = np.arctan2(y, x), np.hypot(x, y) / 2
    return rows


def ahead_of(poses: np.ndarray, forward: float, left: float = 0, turn: float = 0) -> np.ndarray:
    """A pose of x, y and heading that is given in the frame of each of these."""
    cos, sin = np.cos(poses[..., 2]), np.sin(poses[..., 2])
    moves = [cos * forward - sin * left, sin * forward + cos * left, np.full_like(cos, turn)]
    return poses[..., :3] + np.stack(moves, axis=-1)


def _own_frame(x: np.ndarray, y: np.ndarray, prints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y = x - prints[..., 0], y - prints[..., 1]
    cos, sin = np.cos(prints[..., 2]), np.sin(prints[..., 2])
    return cos * x + sin * y, cos * y - sin * x


def distance(x: np.ndarray, y: np.ndarray, prints: np.ndarray) -> np.ndarray:
    """From points to the footprints that they broadcast with. At most 0 inside."""
    along, across = _own_frame(x, y, prints)
    along, across = abs(along) - prints[..., 3], abs(across) - prints[..., 4]
    return np.sqrt(np.maximum(along, 0) ** 2 + np.maximum(across, 0) ** 2) - prints[..., 5]


def corners(prints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x and y, each with a last axis of four, before the radius is added."""
    x, y, heading, half_length, half_width = (prints[..., [column]] for column in range(5))
    along, across = half_length * _CORNERS[:, 0], half_width * _CORNERS[:, 1]
    cos, sin = np.cos(heading), np.sin(heading)
    return x + cos * along - sin * across, y + sin * along + cos * across


def gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The metres between each of the first and each of the second. Negative if they overlap."""
    nearest, apart = [], []
    for own, other in ((first[:, None], second[None]), (second[None], first[:, None])):
        (x, y), other = corners(own), other[..., None, :]
        nearest.append(distance(x, y, other).min(axis=-1) - own[..., 5])
        # Two rectangles are apart if, and only if, one lies wholly past a side of the other.
        for offsets, half in zip(_own_frame(x, y, other), (3, 4), strict=True):
            apart.append(
                np.maximum(offsets.min(axis=-1), -offsets.max(axis=-1)) - other[..., 0, half]
            )
    separation = np.max(apart, axis=0)
    radii = first[:, None, 5] + second[:, 5]
    return np.where(separation > 0, np.minimum(*nearest), separation - radii)


def wall_gaps(prints: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    x, y = corners(prints)
    return np.min([x, y, size[0] - x, size[1] - y], axis=(0, -1)) - prints[:, 5]


def outline(footprint: np.ndarray) -> np.ndarray:
    """Points around it."""
    angles = footprint[2] + np.pi / 2 * (np.arange(4)[:, None] + np.linspace(0, 1, 7))
    x, y = corners(footprint)
    arcs = [x[:, None] + footprint[5] * np.cos(angles), y[:, None] + footprint[5] * np.sin(angles)]
    return np.stack(arcs, axis=-1).reshape(-1, 2)
