"""Composes a task's MuJoCo model from its parts, and brings the arm to its start pose."""

from collections.abc import Iterable
from typing import NamedTuple

import mujoco
import numpy as np

from reacher.errors import InputError
from reacher.sim.facts import Fact
from reacher.sim.metric import Metric
from reacher.sim.task import Task

COMPLIANCES = ("body_invweight0", "dof_invweight0")
"""MuJoCo derives how soft contacts and the weld are from the inertias. No setting may do that."""


class Start(NamedTuple):
    model: mujoco.MjModel
    qpos: np.ndarray
    qvel: np.ndarray
    own_damping: np.ndarray
    """Of each degree of freedom, without servos and locks."""


def build_spec(task: Task) -> mujoco.MjSpec:
    spec = task.robot.spec(task.stance)
    spec.option.timestep = task.step_seconds / task.substeps
    if task.moves_fingers:
        task.robot.add_finger_motors(spec)
    task.scene(spec)
    task.control.build(spec)
    if task.sleeps:
        spec.option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP.value
    return spec


def prepare(task: Task, measured: Iterable[Fact | Metric] = ()) -> Start:
    """The model, and the state that every episode starts from."""
    spec, robot = build_spec(task), task.robot
    for each in measured:
        if each.prepare:
            each.prepare(spec, task)
    try:
        model = spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo refuses the scene of the task {task.name}: {error}") from None
    if model.ntree == 1:  # One moving tree is one island, so there is nothing to look for.
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value
    data, own_damping = mujoco.MjData(model), model.dof_damping.copy()
    robot.settle(model, data, task.stance)

    task.control.tune(model)
    for name in task.env.locked_joints:
        # The solver sees the inertia, and the damping stops what creep is left.
        joint = model.joint(robot.joints[name])
        joint.armature, joint.damping = 1e5, 1e11
        data.joint(robot.joints[name]).qvel = 0
    start = Start(model, data.qpos.copy(), data.qvel.copy(), own_damping)
    stock = {field: getattr(model, field).copy() for field in COMPLIANCES}
    mujoco.mj_setConst(model, data)
    for field, values in stock.items():
        getattr(model, field)[:] = values
    return start


def arm_at_start(task: Task) -> np.ndarray:
    """The positions of the joints from shoulder to wrist, then of the gripper."""
    model, qpos, *_ = prepare(task)
    data, robot = mujoco.MjData(model), task.robot
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    anchors = [data.joint(joint).xanchor for joint in robot.joints.values()]
    return np.array([*anchors, data.site(robot.tip).xpos])
