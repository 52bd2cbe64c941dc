"""The hand-written nurse: hover, descend, close, lift, and come down on the palm from above."""

from collections.abc import Callable

import numpy as np

from reacher.sim.geometry import length, turned, wrapped
from reacher.sim.layout import Seen
from reacher.tasks.nurse.scene import FINGERTIP, TRAY_TOP

MAX_TURN = 0.25
"""Radians that an action of 1 asks the wrist to turn."""
_UP = np.array([0.0, 0.0, 1.0])
_FLAT = 1 - _UP


class Scripted:
    """It remembers where the palm was, to lead it."""

    def __init__(self, stride: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self._stride = stride
        self._palm: np.ndarray | None = None

    def __call__(self, seen: Seen) -> np.ndarray:
        gripper, heading = seen["gripper"], seen["gripper_heading"][:, 0]
        handle, palm, grasp = seen["handle"], seen["desired_goal"], seen["grasp_point"]
        to_grasp = grasp - gripper
        along, aside, _ = turned(to_grasp, -heading).T
        askew, height = wrapped(handle[:, 3] - heading), -to_grasp[:, 2] - FINGERTIP
        gap = seen["fingers"].sum(axis=1)

        over = (abs(along) < 0.02) & (abs(aside) < 0.009) & (abs(askew) < 0.25)
        around = over & (height < 0.001)
        lifted = (grasp[:, 2] > TRAY_TOP + 0.012) & (length(to_grasp) < 0.05)
        grasped = lifted | (
            around & (gap < 0.03) & (abs(seen["finger_velocity"]).sum(axis=1) < 0.002)
        )
        hover = np.where(over & ((gap > 0.025) | (height < 0.004)), -0.01, 0.035)
        picking = to_grasp + (FINGERTIP + hover)[:, None] * _UP

        to_palm = palm[:, :3] - handle[:, :3]
        lead = 0 if self._palm is None else palm[:, :3] - self._palm
        self._palm = palm[:, :3].copy()
        arc = np.clip(0.5 * (length(to_palm * _FLAT) - 0.02), 0.002, 0.05)
        carrying = to_palm + arc[:, None] * _UP + lead
        # Gain height before going on: over the other instruments, and then over the hand.
        low = (grasp[:, 2] < TRAY_TOP + 0.025) | (
            (to_palm[:, 2] > 0.005) & (length(to_palm * _FLAT) < 0.2)
        )
        carrying *= np.where(low[:, None] & (carrying[:, 2:] > 0), _UP, 1)
        carrying[:, 2] *= np.where(carrying[:, 2] > 0.02, 1.6, 1)

        move = turned(np.where(grasped[:, None], carrying, picking), -heading)
        move /= np.maximum(
            self._stride(gripper, seen["distance_to_palm"][:, 0]), abs(move).max(axis=1)
        )[:, None]
        turn = np.where(
            grasped, wrapped(palm[:, 3] - handle[:, 3]) * (grasp[:, 2] > TRAY_TOP + 0.02), askew
        )
        fingers = np.where(grasped | around, -1, 1)
        return np.column_stack([move, np.clip(turn / MAX_TURN, -1, 1), fingers])
