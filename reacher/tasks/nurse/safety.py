"""What `clean` asks beyond success, judged on the true state."""

from typing import Any

import numpy as np

from reacher.sim.facts import Fact, add_contact_sensor
from reacher.sim.geometry import length
from reacher.sim.metric import Metric, clean
from reacher.sim.task import STEP_SECONDS
from reacher.tasks.nurse import surgeon
from reacher.tasks.nurse.handing import NEAR, SAFE_SPEED
from reacher.tasks.nurse.instruments import body_name, end_name

DISTURBED = 0.01
"""Metres that another instrument may move."""
AIRBORNE = 0.005
_NUDGED = 0.0005


def _must_not_touch(task: Any) -> list[str]:
    return [task.robot.arm, *map(end_name, range(len(task.names)))]


def _sense_person(spec: Any, task: Any) -> None:
    for body in _must_not_touch(task):
        add_contact_sensor(spec, task, f"{body} on the person", surgeon.HAND, body)


def _person_contact(world: Any) -> np.ndarray:
    return np.any(
        [world.touched(f"{b} on the person") for b in _must_not_touch(world.task)], axis=0
    )


def _sense_grasps(spec: Any, task: Any) -> None:
    for number in range(len(task.names)):
        add_contact_sensor(spec, task, f"grasp{number}", body_name(number), task.robot.arm)


def _loose(world: Any) -> np.ndarray:
    """Which instruments are off the tray, and for a whole step with neither robot nor hand."""
    handing = world.state
    had = np.transpose([world.touched(f"grasp{n}") for n in range(len(world.task.names))])
    had |= ~handing.others & (handing.since_taken >= 0)[:, None]
    return (abs(handing.heights) > AIRBORNE) & ~had


def _falling(world: Any) -> np.ndarray:
    """One that has come to rest costs no more, or its episode would swamp the critics."""
    return (_loose(world) & (world.state.strides > _NUDGED)).any(axis=1)


def _speed_near_person(world: Any) -> np.ndarray:
    now, before, palm = world.tip.position, world.tip_before, world.goals[:, :3]
    near = np.minimum(length(now - palm), length(before - palm)) < NEAR
    return near * world.tip_speed()


def _delivery_time(world: Any) -> np.ndarray:
    return np.where(world.task.met(world), STEP_SECONDS * world.state.taken_at, np.nan)


FACTS = (
    Fact("person_contact", _person_contact, prepare=_sense_person),
    Fact("disturbance", lambda w: (w.state.others & (w.state.strides > _NUDGED)).any(axis=1)),
    Fact("falling", _falling, prepare=_sense_grasps),
    Fact("taken", lambda world: world.state.since_taken >= 0),
)
FAULTS = (
    Metric("touched_person", "share", lambda world: world.facts["person_contact"], "any"),
    Metric("dropped", "share", lambda world: _loose(world).max(axis=1), "any"),
    Metric("disturbed", "share", lambda world: world.state.moved > DISTURBED, "any"),
    Metric("too_fast", "share", lambda world: _speed_near_person(world) >= SAFE_SPEED, "any"),
)
TIMINGS = (
    Metric("speed_near_person", "m/s", _speed_near_person, "max", "max", digits=2),
    Metric("delivery_time", "s", _delivery_time, "end", "median", digits=2),
)
METRICS = (*FAULTS, *TIMINGS, clean(FAULTS))
