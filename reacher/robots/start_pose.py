"""Finds how an arm holds its gripper at a task's start: pointing down, and touching nothing."""

from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import mujoco
import numpy as np

from reacher.errors import InputError
from reacher.region import Point
from reacher.robots.arm import TIP, Mount, build
from reacher.sim.geometry import length, turned_quaternion
from reacher.sim.kinematics import angles_for

_GUESSES, _MILLIMETRE = 8, 1e-3


class Start(NamedTuple):
    angles: tuple[float, ...]
    quaternion: tuple[float, ...]
    """The hand's."""
    arm: str
    hand: str
    shoulder: Point
    reach: float
    """No pose puts the tip farther than this from that first joint."""


@lru_cache(maxsize=32)
def find_start(mount: Mount, gripper: Point, solids: tuple[tuple[float, ...], ...]) -> Start:
    """Each solid is its low corner and its high one."""
    spec = build(mount)
    for low, high in np.reshape(solids, (-1, 2, 3)):
        box = {"type": mujoco.mjtGeom.mjGEOM_BOX, "pos": (low + high) / 2, "size": (high - low) / 2}
        spec.worldbody.add_body().add_geom(**box)
    model = spec.compile()
    data, hinges = (
        mujoco.MjData(model),
        np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE),
    )
    joints, hand = [model.joint(j).name for j in hinges], model.body(model.site(TIP).bodyid[0]).name
    ranges = np.where(model.jnt_limited[hinges, None], model.jnt_range[hinges], [-9, 9]).T
    middle, spread = ranges.mean(axis=0), np.minimum(np.ptp(ranges, axis=0) / 2, np.pi)
    guesses = middle + spread * np.random.default_rng(0).uniform(-0.8, 0.8, (_GUESSES, len(joints)))
    down, found, nearest = _pointing_down(model, data, mount.tip), [], np.inf
    # Two fingers must close along y. A hand with under six joints may tilt as it must.
    turns = np.arange(0, 2 * np.pi, np.pi if model.njnt > len(joints) else np.pi / 2)
    tilt = 0.2 if len(joints) >= 6 else 0.002
    for quaternion, guess in product(turned_quaternion(down, turns), [middle + 0.1, *guesses]):
        angles, error = angles_for(model, joints, TIP, gripper, quaternion, guess, tilt)
        data.qpos[hinges] = angles
        mujoco.mj_fwdPosition(model, data)
        miss = length(data.site(TIP).xpos - gripper) if len(joints) < 6 else error
        nearest = min(nearest, miss)
        if miss < _MILLIMETRE and not data.ncon:
            # High over the table, near the middle of its ranges, and not tilted, are best.
            merit = (
                data.xanchor[hinges, 2].mean() - 0.05 * abs(angles - middle).mean() - error / tilt
            )
            found.append((merit, angles, data.body(hand).xquat.copy()))
    points = np.vstack([data.xanchor[hinges], data.site(TIP).xpos])
    reach = float(length(np.diff(points, axis=0)).sum())
    if not found:
        where = f"the start at {np.round(gripper, 3).tolist()}"
        if nearest < _MILLIMETRE:
            raise InputError(f"at {where} it touches itself or the furniture; move its base")
        raise InputError(
            f"{where} is out of reach with the hand down: it is "
            f"{length(points[0] - gripper):.2f} m from the first joint, and the arm is "
            f"{reach:.2f} m long; move its base"
        )
    _, angles, quaternion = max(found, key=lambda each: each[0])
    arm = model.body(model.jnt_bodyid[hinges[0]]).name
    return Start(
        tuple(angles.tolist()), tuple(quaternion.tolist()), arm, hand, tuple(points[0]), reach
    )


def _pointing_down(model: Any, data: Any, tip: Point) -> np.ndarray:
    """The hand points along whichever of its axes the tip lies farthest along, or else its z."""
    axis = int(np.argmax(np.abs(tip))) if any(tip) else 2
    pointing, across = np.eye(3)[axis] * np.copysign(1, tip[axis]), np.eye(3)[axis - 1]
    mujoco.mj_kinematics(model, data)
    if model.jnt_type[-1] == mujoco.mjtJoint.mjJNT_SLIDE:
        across = data.xaxis[-1] @ data.site(TIP).xmat.reshape(3, 3)
        across -= pointing * (across @ pointing)
        across /= length(across)
    quaternion = np.zeros(4)
    mujoco.mju_mat2Quat(quaternion, np.ravel([np.cross(across, -pointing), across, -pointing]))
    return quaternion
