"""Goal regions: their sizes as people type them, and the boxes that they fill. All in metres."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from reacher.errors import InputError

Point = tuple[float, float, float]
MAX_WIDTH = 3.0
MAX_COORDINATE = 5.0


@dataclass(frozen=True)
class Region:
    """Full widths along x, y and z. A flat region has no height."""

    x: float
    y: float
    z: float = 0.0

    @classmethod
    def parse(cls, value: Any) -> Self:
        """Read `0.6x1.1x0.6`, `0.3 × 0.3`, or a sequence of two or three widths."""
        if isinstance(value, cls):
            return value
        parts = re.split(r"[x×*]", value.lower()) if isinstance(value, str) else value
        try:
            widths = [float(str(p).strip().removesuffix("m").replace(",", ".")) for p in parts]
            region = cls(*widths)
        except (TypeError, ValueError):
            raise InputError(
                f"{value!r} is not a region; give widths in metres, as 0.6x1.1x0.6 or 0.3x0.3"
            ) from None
        if not (region.x > 0 and region.y > 0 and region.z >= 0):
            raise InputError(f"region {value!r} needs positive widths, as in 0.6x1.1x0.6")
        if max(widths) > MAX_WIDTH:
            raise InputError(
                f"region {value!r} is wider than {MAX_WIDTH:g} m; sizes are in metres, "
                "so 60 cm is 0.6"
            )
        return region

    @property
    def flat(self) -> bool:
        return self.z == 0

    def __str__(self) -> str:
        widths = (self.x, self.y) if self.flat else (self.x, self.y, self.z)
        return "x".join(np.format_float_positional(width, trim="-") for width in widths)

    def around(self, centre: Point) -> "Box":
        half = np.array([self.x, self.y, self.z]) / 2
        return Box(centre - half, centre + half)

    def above(self, base: Point) -> "Box":
        """The box whose bottom face is centred on `base`."""
        return self.around((base[0], base[1], base[2] + self.z / 2))


@dataclass(frozen=True, eq=False)
class Box:
    """An axis-aligned box in the world frame: x ahead of the robot, y to its left, z up."""

    low: np.ndarray
    high: np.ndarray

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.low + (self.high - self.low) * rng.random(3)

    def depth(self, points: np.ndarray) -> np.ndarray:
        """How far points are inside a solid on the floor, from its top and sides. Outside: < 0."""
        depths = np.hstack([self.high - points, (points - self.low)[:, :2]])
        outside = np.linalg.norm(np.minimum(depths, 0), axis=1)
        return np.where(outside > 0, -outside, depths.min(axis=1))

    def __str__(self) -> str:
        spans = (
            f"{axis} {low:.3f}" if low == high else f"{axis} {low:.3f} to {high:.3f}"
            for axis, low, high in zip("xyz", self.low, self.high, strict=True)
        )
        return f"{', '.join(spans)} m"
