"""The surgeon's right hand and forearm, palm up, and how they move.

The hand's frame has its origin where a handle rests in the palm. A handle should point along x,
across the palm. The fingers point along y, and the forearm the other way.
"""

from typing import Any

import numpy as np

from reacher.sim.task import STEP_SECONDS
from reacher.tasks.nurse.instruments import SURGEONS_FINGERS

HAND = "surgeon"
KNUCKLES = ("surgeon_knuckles", "surgeon_middle_joints", "surgeon_end_joints")
OPEN, CLOSED = np.array([0.0, 0.1, 0.1]), np.array([1.45, 1.55, 0.9])
"""The angles of those joints."""
PALM_DEPTH = 0.02
"""From the origin down to the skin."""
HALF_WIDTH = 0.04
THICKNESS = 0.026
WANDER = 0.05
"""About how far the hand strays from where it starts, in metres."""
_GLOVE, _GOWN = [0.96, 0.9, 0.76, 1], [0.2, 0.55, 0.55, 1]
_ELBOW = (0, -0.33, -PALM_DEPTH - THICKNESS / 2 - 0.01)
_PHALANXES = (0.04, 0.026, 0.018)


def add_surgeon(spec: Any) -> None:
    import mujoco

    shapes, middle = mujoco.mjtGeom, -PALM_DEPTH - THICKNESS / 2
    hand = spec.worldbody.add_body(name=HAND, mocap=True, pos=[3, 0, 1])

    def capsule(body: Any, start: Any, stop: Any, radius: float, **more: Any) -> None:
        more = {"rgba": _GLOVE, **more}
        body.add_geom(
            type=shapes.mjGEOM_CAPSULE, fromto=[*start, *stop], size=[radius, 0, 0], **more
        )

    for x in (-0.027, -0.009, 0.009, 0.027):
        capsule(hand, (0.6 * x, -0.05, middle), (x, 0.022, middle), THICKNESS / 2)
    capsule(hand, (0.025, -0.04, middle), (0.058, -0.012, middle + 0.008), 0.012)
    capsule(hand, (0.058, -0.012, middle + 0.008), (0.066, 0.018, middle + 0.016), 0.01)
    capsule(hand, (0, -0.065, middle - 0.004), (0, -0.12, middle - 0.004), 0.023)
    capsule(hand, (0, -0.14, middle - 0.004), _ELBOW, 0.036, rgba=_GOWN)

    parent, offset = hand, [0, 0.03, middle]
    for name, size in zip(KNUCKLES, _PHALANXES, strict=True):
        parent = parent.add_body(name=name, pos=offset)
        parent.add_joint(name=name, axis=[1, 0, 0], armature=1e3)  # Set, not simulated.
        for x in (-0.03, -0.01, 0.01, 0.03):
            capsule(parent, (x, 0, 0), (x, size, 0), 0.009, contype=SURGEONS_FINGERS, conaffinity=0)
        offset = [0, size, 0]


def draw_upper_arm(spec: Any, body: Any, shoulder: list[float]) -> None:
    """A tendon follows both of its ends, which here are on bodies that move apart."""
    sleeve = spec.add_tendon(width=0.04, rgba=_GOWN)
    for name, owner, place in (("shoulder", body, shoulder), ("elbow", spec.body(HAND), _ELBOW)):
        owner.add_site(name=f"surgeons {name}", pos=place)
        sleeve.wrap_site(f"surgeons {name}")


def wander(rng: np.random.Generator, speed: float, steps: int) -> np.ndarray:
    """Smooth offsets from the start, (steps + 1, 3), with this peak speed. They never go down."""
    rates, phases = rng.uniform(0.6, 1.4, (2, 3)), rng.uniform(0, 2 * np.pi, (2, 3))
    phases[:, 2] = -np.pi / 2
    sizes = np.array([1, 1, 0.5]) * WANDER / 2
    rates *= speed / np.linalg.norm((rates * sizes).sum(axis=0))
    times = STEP_SECONDS * np.arange(steps + 1)[:, None, None]
    return (sizes * (np.sin(rates * times + phases) - np.sin(phases))).sum(axis=1)
