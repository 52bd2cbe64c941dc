"""The Mayo tray, and a gripper that is fit for light steel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reacher.region import Region
from reacher.sim.robot import Robot
from reacher.tasks.nurse.instruments import ANYTHING, SURGEONS_FINGERS, Instrument

TRAY_TOP = 0.55
RAISED_TORSO = 0.386
TRAY_MIDDLE = np.array([0.95, 0.27, TRAY_TOP])
TRAY = Region(0.62, 0.34, TRAY_TOP).above((TRAY_MIDDLE[0], TRAY_MIDDLE[1], 0.0))
AHEAD = np.pi / 2
"""The heading that handles point in, on the tray and in the hand, give or take."""
TOWEL = 0.004
"""Instruments lie on a towel, which the fingertips sink into by this much."""
SPACING = 0.085
MAX_INSTRUMENTS = 6
FINGER_TRAVEL = 0.02
MAX_GRIP_NEWTONS = 20.0
_FINGER_NEWTONS_PER_METRE = 2000.0
SQUEEZE = MAX_GRIP_NEWTONS / _FINGER_NEWTONS_PER_METRE
"""How far past closed a finger is asked to go."""
FINGERTIP = 0.0185
"""From the gripper's site down to the ends of its fingers."""


def add_tray(spec: Any, robot: Robot) -> None:
    import mujoco

    tray = spec.worldbody.add_body(name="tray", pos=TRAY_MIDDLE)
    half = (TRAY.high - TRAY.low)[:2] / 2
    # Far thicker than it looks, so that nothing is pressed through it.
    box = mujoco.mjtGeom.mjGEOM_BOX
    for name, top, meets in (("towel", 0, ANYTHING), ("tray", -TOWEL, 0)):
        tray.add_geom(
            name=name,
            type=box,
            pos=[0, 0, top - 0.04],
            size=[*half, 0.04],
            contype=meets,
            conaffinity=meets,
            rgba=[0, 0, 0, 0],
        )
    for joint in robot.fingers:  # With friction, fingertips that press on it could not close.
        spec.add_exclude(bodyname1=spec.joint(joint).parent.name, bodyname2="tray")
        finger = spec.joint(joint).parent.geoms[0].name
        spec.add_pair(geomname1=finger, geomname2="tray", condim=1, solref=[0.008, 1])


def fit_gripper(spec: Any, robot: Robot) -> None:
    """The stock fingers, 4 kg each with no limit to their force, are made for a 2 kg cube."""
    import mujoco

    for name in robot.fingers:
        joint, motor = spec.joint(name), spec.actuator(name)
        joint.armature, joint.range = 5, [0, FINGER_TRAVEL]
        joint.damping = np.eye(1, np.size(joint.damping))[0] * 100
        joint.parent.mass, joint.parent.inertia = 0.08, [2e-5] * 3
        # The arm is all but irresistible, so a finger that lands on an instrument gives way.
        joint.parent.add_joint(
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=[-1, 0, 0],
            limited=True,
            range=[0, 0.02],
            stiffness=300,
            springref=-0.04,
            damping=15,
            armature=0.05,
        )
        motor.set_to_position(kp=_FINGER_NEWTONS_PER_METRE)
        motor.ctrlrange = [-SQUEEZE, FINGER_TRAVEL]
        motor.forcelimited, motor.forcerange = True, [-MAX_GRIP_NEWTONS, MAX_GRIP_NEWTONS]
    first, second = robot.fingers
    coupling = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT,
        objtype=mujoco.mjtObj.mjOBJ_JOINT,
        name1=first,
        name2=second,
    )
    coupling.data[:5] = [0, 1, 0, 0, 0]
    for geom in spec.body(robot.arm).find_all("geom"):
        geom.conaffinity, geom.margin = ANYTHING | SURGEONS_FINGERS, 0


def draw_tray(spec: Any, on_a_stand: bool) -> None:
    import mujoco

    spec.add_material(name="steel", specular=0.9, shininess=0.7)
    tray, (long, wide) = spec.body("tray"), (TRAY.high - TRAY.low)[:2] / 2
    steel, towel, pole = [0.72, 0.74, 0.78, 1], [0.13, 0.35, 0.5, 1], -wide - 0.015
    top = [
        ((0, 0, -0.002), (long - 0.012, wide - 0.012, 0.002), towel),
        ((0, 0, -0.009), (long, wide, 0.007), steel),
    ]
    stand = [
        ((0, pole, -TRAY_TOP / 2), (0.015, 0.015, TRAY_TOP / 2 - 0.005), steel),
        ((0, pole, 0.02 - TRAY_TOP), (0.2, 0.015, 0.012), steel),
        *(((x, -0.03, 0.02 - TRAY_TOP), (0.015, wide, 0.012), steel) for x in (-0.2, 0.2)),
    ]
    for centre, size, colour in (*top, *stand) if on_a_stand else top:
        box = mujoco.mjtGeom.mjGEOM_BOX
        tray.add_geom(type=box, pos=centre, size=size, rgba=colour, contype=0, conaffinity=0)


def lay_out(rng: np.random.Generator, items: Sequence[Instrument]) -> np.ndarray:
    """A pose on the tray for each instrument: side by side in any order, fanned, none touching."""
    count = len(items)
    slots = SPACING * (rng.permutation(count) - (count - 1) / 2) + rng.uniform(-0.02, 0.02)
    across = slots + rng.uniform(-0.004, 0.004, count)
    along = rng.uniform(-0.05, -0.02) + rng.uniform(-0.015, 0.015, count)
    headings = AHEAD + rng.uniform(-0.3, 0.3) + rng.uniform(-0.08, 0.08, count)
    heights = [item.thickness / 2 for item in items]
    return np.column_stack([TRAY_MIDDLE + np.column_stack([across, along, heights]), headings])
