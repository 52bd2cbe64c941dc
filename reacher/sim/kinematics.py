"""Inverse kinematics for one pose, outside any episode."""

from typing import Any

import mujoco
import numpy as np

from reacher.sim.robot import Robot

_ITERATIONS, _DAMPING, _MOST_RADIANS = 200, 1e-3, 0.2
_METRES_PER_RADIAN = 0.2


def angles_for(
    model: mujoco.MjModel, robot: Robot, tip: Any, quaternion: Any, angles: Any
) -> tuple[np.ndarray, float]:
    """The arm's angles, found from these, that put the tip there with the hand so turned.

    Also what is left of the error, in metres, with a radian as `_METRES_PER_RADIAN`.
    """
    data, joints = mujoco.MjData(model), [model.joint(name) for name in robot.joints.values()]
    places, dofs = [j.qposadr[0] for j in joints], [j.dofadr[0] for j in joints]
    ranges = np.array([j.range if j.limited[0] else (-np.inf, np.inf) for j in joints]).T
    site, hand = data.site(robot.tip), data.body(robot.hand)
    jacobian, turn = np.zeros((6, model.nv)), np.zeros(3)
    quaternion, angles = np.divide(quaternion, np.linalg.norm(quaternion)), np.array(angles, float)
    for _ in range(_ITERATIONS):
        data.qpos[places] = angles
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mju_subQuat(turn, quaternion, hand.xquat)
        error = np.append(tip - site.xpos, _METRES_PER_RADIAN * hand.xmat.reshape(3, 3) @ turn)
        if error @ error < 1e-14:
            break
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], site.id)
        own = jacobian[:, dofs] * np.repeat([1, _METRES_PER_RADIAN], 3)[:, None]
        change = own.T @ np.linalg.solve(own @ own.T + _DAMPING * np.eye(6), error)
        angles = np.clip(angles + change / max(1, abs(change).max() / _MOST_RADIANS), *ranges)
    return angles, float(np.linalg.norm(error))
