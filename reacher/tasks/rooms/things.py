"""What stands in a room."""

from typing import Literal, NamedTuple

import numpy as np

from reacher.tasks.nurse.scene import TRAY, TRAY_TOP


class Thing(NamedTuple):
    name: str
    size: tuple[float, ...]
    """A box's length and width, or a cylinder's diameter."""
    height: float
    underside: float = 0.0
    kind: Literal["furniture", "table", "person"] = "furniture"

    @property
    def extent(self) -> tuple[float, float, float]:
        """The last three values of its footprint."""
        halves = [side / 2 for side in self.size]
        return (halves[0], halves[1], 0) if len(halves) == 2 else (0, 0, halves[0])

    @property
    def area(self) -> float:
        half_length, half_width, radius = self.extent
        return 4 * half_length * half_width + np.pi * radius**2


PERSON_RADIUS = 0.22


def person(name: str) -> Thing:
    return Thing(name, (2 * PERSON_RADIUS,), 1.5, kind="person")


OPERATING_TABLE = Thing("operating table", (2.0, 0.7), 0.9, kind="table")
SURGEON = person("surgeon")._replace(height=1.15)  # Seated.
# It stops under the tray, whose own solid only a task with instruments adds.
TRAY_TROLLEY = Thing("tray", tuple((TRAY.high - TRAY.low)[1::-1]), TRAY_TOP - 0.017)
TROLLEYS = (
    Thing("back table", (1.1, 0.55), 0.9),
    Thing("anaesthesia machine", (0.7, 0.65), 1.4),
    Thing("supply trolley", (0.7, 0.45), 1.0),
    Thing("diathermy trolley", (0.5, 0.45), 1.05),
    Thing("linen hamper", (0.45,), 0.8),
    Thing("monitor tower", (0.55, 0.55), 1.6),
    Thing("kick bucket", (0.34,), 0.38),
)
