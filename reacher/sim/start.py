"""Compiles a task's model and brings the arm to its start pose, as the stock environments do."""

import mujoco
import numpy as np

from reacher.sim.model import (
    JOINT_SERVO_DAMPING,
    SUBSTEPS,
    TIP,
    add_table_sensor,
    build_spec,
    instrument_vector,
    joint_name,
)
from reacher.sim.task import Task

SETTLING_STEPS = 10
POINTING_DOWN = np.array([1.0, 0.0, 1.0, 0.0])
OBJECT_JOINT = "object0:joint"
COMPLIANCES = ("body_invweight0", "dof_invweight0")
"""MuJoCo derives how soft contacts and the weld are from the inertias. No setting may do that."""


def prepare(task: Task, sense_table: bool) -> tuple[mujoco.MjModel, np.ndarray, np.ndarray]:
    """The model, and the `qpos` and `qvel` that every episode starts from."""
    spec = build_spec(task)
    if sense_table:
        add_table_sensor(spec)
    model = spec.compile()
    data = _settle(model, task)

    for name in task.env.free_joints if task.env.control == "joint" else ():
        joint = model.joint(joint_name(name))
        joint.damping, joint.stiffness = JOINT_SERVO_DAMPING, 0
    for name in task.env.locked_joints:
        # The solver sees the inertia, and the damping stops what creep is left.
        joint = model.joint(joint_name(name))
        joint.armature, joint.damping = 1e5, 1e11
        data.joint(joint_name(name)).qvel = 0
    stock = {field: getattr(model, field).copy() for field in COMPLIANCES}
    mujoco.mj_setConst(model, mujoco.MjData(model))
    for field, values in stock.items():
        getattr(model, field)[:] = values
    return model, data.qpos.copy(), data.qvel.copy()


def _settle(model: mujoco.MjModel, task: Task) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.joint("robot0:slide0").qpos = task.base_x
    data.joint("robot0:slide1").qpos = 0.48
    if task.has_object:
        data.joint(OBJECT_JOINT).qpos = [1.25, 0.53, 0.4, 1, 0, 0, 0]
    mujoco.mj_forward(model, data)
    # The arm is stretched out here, so what will point down points ahead.
    ahead, _, up = instrument_vector(task.env)
    gripper = data.site(TIP).xpos - [-up, 0, ahead]
    move = np.array([-0.498, 0.005, -0.431 + task.start_lift])
    # Lift the hand so that an instrument's tip starts at the bare gripper's height.
    data.mocap_pos[0] = move + gripper - [0, 0, up]
    data.mocap_quat[0] = POINTING_DOWN
    steps = SETTLING_STEPS * (3 if task.env.instrument_length else 1)
    mujoco.mj_step(model, data, nstep=steps * SUBSTEPS)
    return data
