"""The rule that folds the arm away for a drive and brings it out again, by its joint motors."""

from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.sim.robot import Robot

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

_GAIN, _MOST_TORQUE = 200.0, 500.0
_ACCELERATION, _CLOSING_RATE = 10.0, 5.0
_PASSED, _ARRIVED = 0.2, 0.02
"""Radians from the pose on the way, and from the last."""


def _motor(joint: str) -> str:
    return f"folding {joint}"


def add_motors(spec: Any, robot: Robot) -> None:
    import mujoco

    for name, joint in robot.joints.items():
        motor = spec.add_actuator(
            name=_motor(name), target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT
        )
        motor.set_to_velocity(kv=_GAIN)
        motor.forcelimited, motor.forcerange = True, [-_MOST_TORQUE, _MOST_TORQUE]


class Folding:
    """Takes each arm to its pose by way of `via`, and holds it there."""

    def __init__(self, world: "Simulator", via: Any) -> None:
        self._world, self._via, joints = world, np.array(via), world.task.robot.joints
        self._motors = [world.model.actuator(_motor(joint)).id for joint in joints]
        self._angles = world.qpos[:, world.arm]
        self._poses, self._speeds = self._angles.copy(), np.zeros_like(self._angles)
        self._top_speeds = np.array(world.task.robot.joint_speeds)
        self._on_the_way = np.zeros(world.count, bool)

    def begin(self, rows: np.ndarray, pose: Any) -> None:
        self._poses[rows], self._on_the_way[rows] = pose, True
        self._speeds[rows] = self._world.qvel[rows, self._world.arm]

    @property
    def arrived(self) -> np.ndarray:
        return ~self._on_the_way & (abs(self._poses - self._angles).max(axis=1) < _ARRIVED)

    def command(self, in_charge: np.ndarray) -> None:
        """Where it is not in charge, its motors are off, and the control's weld is on."""
        world = self._world
        self._on_the_way &= abs(self._via - self._angles).max(axis=1) > _PASSED
        left = np.where(self._on_the_way[:, None], self._via, self._poses) - self._angles
        change = _at_most(_CLOSING_RATE * left, self._top_speeds) - self._speeds
        self._speeds += _at_most(change, _ACCELERATION * world.task.step_seconds)
        world.ctrl[:, self._motors] = self._speeds
        torques = np.multiply.outer(in_charge, [-_MOST_TORQUE, _MOST_TORQUE])
        world.batch.expand("actuator_forcerange")[:, self._motors] = torques[:, None]
        world.batch.eq_active[:, 0] = ~in_charge


def _at_most(values: np.ndarray, most: Any) -> np.ndarray:
    """Each row scaled as a whole, so that the joints arrive together."""
    return values / np.maximum(abs(values / most).max(axis=1, keepdims=True), 1)
