"""Inverse kinematics for one pose, outside any episode."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

_ITERATIONS, _DAMPING, _MOST_RADIANS = 200, 1e-3, 0.2


def angles_for(
    model: mujoco.MjModel,
    arm: Iterable[str],
    site_name: str,
    tip: Any,
    quaternion: Any,
    angles: Any,
    metres_a_radian: float = 0.2,
) -> tuple[np.ndarray, float]:
    """The joints' angles, found from these, that put the site at `tip` with its body so turned.

    Also what is left of the error, in metres.
    """
    data, joints = mujoco.MjData(model), [model.joint(name) for name in arm]
    places, dofs = [j.qposadr[0] for j in joints], [j.dofadr[0] for j in joints]
    ranges = np.array([j.range if j.limited[0] else (-np.inf, np.inf) for j in joints]).T
    site, hand = data.site(site_name), data.body(model.site(site_name).bodyid[0])
    jacobian, turn = np.zeros((6, model.nv)), np.zeros(3)
    quaternion, angles = np.divide(quaternion, np.linalg.norm(quaternion)), np.array(angles, float)
    for _ in range(_ITERATIONS):
        data.qpos[places] = angles
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mju_subQuat(turn, quaternion, hand.xquat)
        error = np.append(tip - site.xpos, metres_a_radian * hand.xmat.reshape(3, 3) @ turn)
        if error @ error < 1e-14:
            break
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], site.id)
        own = jacobian[:, dofs] * np.repeat([1, metres_a_radian], 3)[:, None]
        change = own.T @ np.linalg.solve(own @ own.T + _DAMPING * np.eye(6), error)
        angles = np.clip(angles + change / max(1, abs(change).max() / _MOST_RADIANS), *ranges)
    return angles, float(np.linalg.norm(error))
