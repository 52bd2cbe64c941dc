"""Builds the MuJoCo model from the Fetch files of the installed gymnasium-robotics."""

import importlib.util
from itertools import combinations, product
from pathlib import Path

import mujoco
import numpy as np

from reacher.config import EnvConfig
from reacher.sim.task import Task

SUBSTEPS = 20
MAX_JOINT_SPEED = 1.5
"""Radians a second that an action of 1 asks of a joint."""
JOINT_SERVO_DAMPING = 200.0
INSTRUMENT_RADIUS = 0.005
INSTRUMENT_KG_PER_M = 0.6
"""That of a steel rod of this radius."""

HAND = "robot0:gripper_link"
ARM = "robot0:shoulder_pan_link"
TIP = "robot0:grip"


def _links(names: str) -> list[str]:
    return [f"robot0:{name}_link" for name in names.split()]


_FRAME = _links("base estop laser torso_fixed torso_lift head_pan head_tilt shoulder_pan")
# The joint ranges keep these bodies apart, so skipping their collision checks changes nothing.
NEVER_TOUCH = [
    *combinations([*_FRAME, "table0"], 2),
    *product(["world"], _FRAME[1:]),
    *product(_links("shoulder_lift"), _links("base torso_fixed head_pan head_tilt elbow_flex")),
    *product(_links("upperarm_roll"), _links("shoulder_pan torso_fixed forearm_roll")),
    *product(_links("elbow_flex"), _links("wrist_flex wrist_roll gripper")),
    *product(_links("forearm_roll"), _links("gripper")),
    *product(_links("wrist_flex"), _links("r_gripper_finger l_gripper_finger")),
]
_CAMERA_MOUNTS = [*_links("head_camera gripper_camera"), "robot0:external_camera_body_0"]


def joint_name(joint: str) -> str:
    return f"robot0:{joint}_joint"


def stock_spec(model_file: str) -> mujoco.MjSpec:
    # Importing the package would print a notice and take 0.4 s.
    package = importlib.util.find_spec("gymnasium_robotics")
    assert package and package.origin
    folder = Path(package.origin).parent / "envs" / "assets" / "fetch"
    return mujoco.MjSpec.from_file(str(folder / model_file))


def build_spec(task: Task) -> mujoco.MjSpec:
    """The stock model, less what physics never uses, plus what the settings add."""
    spec = stock_spec(task.model_file)
    # Weld the hand to the mocap body with no offset. Set on the model, `set_const` would undo it.
    spec.equalities[0].data[:7] = [0, 0, 0, 0, 0, 0, 1]
    crosshairs = spec.body("robot0:mocap").geoms
    for unused in [*spec.cameras, *spec.lights, *crosshairs]:
        spec.delete(unused)
    for name in [*_CAMERA_MOUNTS, "floor0"]:
        spec.delete(spec.body(name))
    excluded = {frozenset((pair.bodyname1, pair.bodyname2)) for pair in spec.excludes}
    for first, second in NEVER_TOUCH:
        if frozenset((first, second)) not in excluded:
            spec.add_exclude(bodyname1=first, bodyname2=second)
    if not task.has_object:  # One moving tree is one island, so there is nothing to look for.
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value
    if task.env.instrument_length:
        _add_instrument(spec, task.env)
    if task.env.control == "joint":
        _add_joint_servos(spec, task.env)
    return spec


def instrument_vector(env: EnvConfig) -> np.ndarray:
    """From the gripper to the instrument's tip, in the world frame at the start pose."""
    angle = np.radians(env.instrument_angle)
    return env.instrument_length * np.array([np.sin(angle), 0.0, -np.cos(angle)])


def _add_instrument(spec: mujoco.MjSpec, env: EnvConfig) -> None:
    ahead, _, up = instrument_vector(env)
    tip = np.array([-up, 0.0, ahead])  # The hand's x axis points down, and its z axis ahead.
    site = spec.site(TIP)
    instrument = spec.body(HAND).add_body(name="instrument", pos=site.pos)
    instrument.add_geom(
        name="instrument",
        type=mujoco.mjtGeom.mjGEOM_CAPSULE,
        size=[INSTRUMENT_RADIUS, 0, 0],
        fromto=[0, 0, 0, *(tip * max(1, 0.001 / env.instrument_length))],
        mass=INSTRUMENT_KG_PER_M * max(env.instrument_length, 0.001),
        priority=1,  # Its contacts take the robot's stiffness, not a mean with the table's.
        rgba=[0.95, 0.75, 0.1, 1],
    )
    site.pos = site.pos + tip


def _add_joint_servos(spec: mujoco.MjSpec, env: EnvConfig) -> None:
    """A motor against joint damping is a velocity servo that the stock timestep keeps stable."""
    for body in [spec.body(ARM), *spec.body(ARM).find_all("body")]:
        body.gravcomp = 1
    for joint in env.free_joints:
        motor = spec.add_actuator(
            name=joint, target=joint_name(joint), trntype=mujoco.mjtTrn.mjTRN_JOINT
        )
        motor.gear[0] = JOINT_SERVO_DAMPING * MAX_JOINT_SPEED


def add_table_sensor(spec: mujoco.MjSpec) -> None:
    """Count the contacts between the arm and the table, and keep the count of every substep."""
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=mujoco.mjtObj.mjOBJ_XBODY,
        objname=ARM,
        reftype=mujoco.mjtObj.mjOBJ_BODY,
        refname="table0",
        intprm=[1, 0, 1],  # Report "found", unreduced, in one slot.
        nsample=SUBSTEPS,
    )
