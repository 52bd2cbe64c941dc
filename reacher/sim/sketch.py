"""An episode from above, as data that a report draws."""

from typing import NamedTuple

import numpy as np


class Sketch(NamedTuple):
    """Points are x and y in metres, and a pose adds its heading."""

    size: tuple[float, float]
    """Of the floor, whose corner is the origin."""
    solids: dict[str, list[np.ndarray]]
    """Their outlines, by what the legend calls them."""
    lines: dict[str, np.ndarray]
    """By label. The first is the way that the robot went."""
    poses: dict[str, np.ndarray]
    """Rows of them, by label."""
    faults: dict[str, np.ndarray]
    """The points where something went wrong, by label."""
    ending: str = ""
    """What the robot was doing at the end, if the task has stages."""
