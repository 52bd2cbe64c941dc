"""Facts: values of a step that do not depend on the goal, so relabelling can keep them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.errors import InputError, alternatives
from reacher.sim.layout import Read

if TYPE_CHECKING:
    from reacher.sim.task import Task


@dataclass(frozen=True)
class Fact:
    """`env.costs.NAME` weighs it, and a task's reward and metrics may read it."""

    name: str
    read: Read
    most: float = 1.0
    """Its values lie from 0 to this, which bounds the reward."""
    breaks_mirror: str = ""
    """The axes along which a reflected step would have another value."""
    history: int = 0
    """The past actions that a policy must see to foresee it."""
    prepare: Callable[[Any, "Task"], None] | None = None
    """Adds what it needs to the `MjSpec`. Only the facts that are in use cost any time."""


class Facts(dict[str, np.ndarray]):
    """A value for each simulation, by the fact's name."""

    def __missing__(self, name: str) -> np.ndarray:
        hint = alternatives(str(name), self) if self else "declare it in the task's facts"
        raise InputError(f"there is no fact {name}; {hint}")


def add_contact_sensor(spec: Any, task: "Task", name: str, body: str, other: str) -> None:
    """For `world.touched(name)`. The bodies' children count too."""
    import mujoco

    for each in (body, other):
        if spec.body(each) is None:
            raise InputError(f"the contact {name} names the body {each}, which the scene lacks")
    spec.add_sensor(
        name=name,
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=mujoco.mjtObj.mjOBJ_XBODY,
        objname=other,
        reftype=mujoco.mjtObj.mjOBJ_XBODY,
        refname=body,
        intprm=[1, 0, 1],  # Report "found", unreduced, in one slot.
        nsample=task.substeps,
    )


def contact(name: str, body: str, other: str | None = None, breaks_mirror: str = "") -> Fact:
    """Whether `body` touched `other`, or else the arm, in any substep. Their children count too."""

    def prepare(spec: Any, task: "Task") -> None:
        add_contact_sensor(spec, task, name, body, other or task.robot.arm)

    return Fact(name, lambda world: world.touched(name), 1, breaks_mirror, 0, prepare)


def _action_change(world: Any) -> np.ndarray:
    arm = world.task.control.size
    return np.square(world.action[:, :arm] - world.previous_action[:, :arm]).mean(axis=1)


ACTION_CHANGE = Fact("action_change", _action_change, most=4, history=1)
"""The mean square of how far each of the arm's action values moved since the last step."""
MOVEMENT = Fact("movement", lambda w: abs(w.action[:, : w.task.control.size]).mean(axis=1))
"""Their mean size. A change costs nothing in a steady drift, and this does."""
