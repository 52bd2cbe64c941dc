"""The sim-to-real gaps. Each is inactive, and costs nothing, at its default setting."""

from collections import deque

import mujoco
import numpy as np

from reacher.config import ARM_JOINTS
from reacher.sim.model import ARM, MAX_JOINT_SPEED
from reacher.sim.robot import Robot
from reacher.sim.start import COMPLIANCES
from reacher.sim.task import Episode, Task


class ActionDelay:
    """Hands each action on some steps later. Until then the robot gets zeros."""

    def __init__(self, task: Task, count: int) -> None:
        self._waiting = deque([np.zeros((count, task.action_size))] * task.env.action_delay)

    def __call__(self, actions: np.ndarray) -> np.ndarray:
        self._waiting.append(actions)
        return self._waiting.popleft()


def add_noise(rows: np.ndarray, task: Task, episodes: list[Episode]) -> None:
    """Add sensor noise to flat observations in place. The goal is given, so it has none."""
    layout = task.layout
    noise = [episode.chance.noise.standard_normal(layout.sensors.stop) for episode in episodes]
    rows[:, layout.sensors] += task.env.sensor_noise * np.array(noise)
    rows[:, layout.achieved] = rows[:, layout.slices[task.achiever]]


def draw_dynamics(robot: Robot, episodes: list[Episode]) -> None:
    """Give each simulation its episode's mass, friction and damping, and change nothing else."""
    env, model, batch = robot.task.env, robot.model, robot.batch
    ranges = np.array([env.mass_scale, env.friction_scale, env.damping_scale])
    if (ranges == 1).all():
        return
    mass, friction, damping = np.array([e.chance.dynamics.uniform(*ranges.T) for e in episodes]).T
    bodies = [body for body in range(model.nbody) if _is_moved(model, body)]
    for field, part, factor in (
        ("body_mass", bodies, mass),
        ("body_inertia", bodies, mass),
        ("geom_friction", slice(None), friction),
    ):
        batch.expand(field)[:, part] = np.multiply.outer(factor, getattr(model, field)[part])
    # A pyramidal contact's compliance grows as mu^2 (1 + mu^2) / impratio, and the stock mu is 1.
    # Under 1 it only gets stiffer, and undoing that would let resting objects creep.
    batch.expand("opt.impratio")[:] = np.maximum(1, friction**2 * (1 + friction**2) / 2)

    dampings = batch.expand("dof_damping")[:, robot.arm]
    dampings[:] = model.dof_damping[robot.arm] + np.outer(damping - 1, robot.own_damping)
    if env.control == "joint":  # The servos push as much harder, so an action stays a speed.
        free = [ARM_JOINTS.index(joint) for joint in env.free_joints]
        batch.expand("actuator_gear")[:, -len(free) :, 0] = MAX_JOINT_SPEED * dampings[:, free]
    batch.set_const()
    for field in COMPLIANCES:
        batch.expand(field)[:] = getattr(model, field)


def _is_moved(model: mujoco.MjModel, body: int) -> bool:
    """Whether a body is the object, or part of the arm."""
    while body and model.body(body).name not in (ARM, "object0"):
        body = model.body_parentid[body]
    return bool(body)
