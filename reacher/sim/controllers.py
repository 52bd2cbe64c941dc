"""Hand-written controllers for the object tasks. They keep no state between steps."""

import numpy as np

from reacher.sim.task import length

UP = np.array([0.0, 0.0, 1.0])
FLAT = 1 - UP


def _size(vectors: np.ndarray) -> np.ndarray:
    return length(vectors)[:, None]


def carry(readings: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Hover over the object with open fingers, descend, close them, and go to the goal."""
    to_object = readings["object"] - readings["gripper"]
    to_goal = readings["desired_goal"] - readings["object"]
    gap = readings["fingers"].sum(axis=1, keepdims=True)
    overhead = _size(to_object * FLAT) < 0.015
    between_fingers = _size(to_object) < 0.02
    grasped = (_size(to_object) < 0.03) & (gap > 0.04) & (gap < 0.055)
    approach = to_object + np.where(overhead, 0, 0.06) * UP
    move = np.where(grasped, to_goal, approach)
    return move, np.where(between_fingers | grasped, -1.0, 1.0)[:, 0]


def push(readings: dict[str, np.ndarray], tolerance: float) -> np.ndarray:
    """Step over the object to the side that faces away from the goal, descend, and push."""
    to_object = readings["object"] - readings["gripper"]
    to_goal = (readings["desired_goal"] - readings["object"]) * FLAT
    remaining = _size(to_goal)
    heading = to_goal / np.maximum(remaining, 1e-9)
    ahead = np.vecdot(to_object, heading)[:, None]
    aside = to_object * FLAT - ahead * heading
    height = -to_object[:, 2:]

    behind = (ahead > 0.02) & (ahead < 0.1) & (_size(aside) < 0.025)
    to_stance = to_object - 0.065 * heading
    blocked = (ahead < 0.03) & (height < 0.035) & (_size(to_object * FLAT) < 0.09)
    travel = np.where(blocked, 0, to_stance * FLAT) + (to_stance + 0.06 * (ahead < 0.04)) * UP
    shove = 1.5 * aside + heading * np.minimum(0.6 * remaining + ahead - 0.04, 0.035) - height * UP
    move = np.where(behind, np.where(height < 0.02, shove, to_stance), travel)
    return np.where(remaining < tolerance / 2, 0, move)
