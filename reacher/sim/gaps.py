"""The sim-to-real gaps. Each is inactive, and costs nothing, at its default setting."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np

from reacher.sim.model import COMPLIANCES

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator


def add_noise(rows: np.ndarray, world: "Simulator") -> None:
    """Add sensor noise to flat observations in place. The goal is given, so it has none."""
    task, layout = world.task, world.task.layout
    noise = [each.chance.noise.standard_normal(layout.sensors.stop) for each in world.episodes]
    rows[:, layout.sensors] += task.env.sensor_noise * np.array(noise)
    rows[:, layout.achieved] = rows[:, layout.slices[task.achiever]]


def draw_dynamics(world: "Simulator", own_damping: np.ndarray) -> None:
    """Give each simulation its episode's mass, friction and damping, and change nothing else."""
    env, model, batch, arm = world.task.env, world.model, world.batch, world.arm
    ranges = np.array([env.mass_scale, env.friction_scale, env.damping_scale])
    if (ranges == 1).all():
        return
    factors = [episode.chance.dynamics.uniform(*ranges.T) for episode in world.episodes]
    mass, friction, damping = np.transpose(factors)
    bodies = [body for body in range(model.nbody) if _is_moved(model, body, world.task.robot.arm)]
    for field, part, factor in (
        ("body_mass", bodies, mass),
        ("body_inertia", bodies, mass),
        ("geom_friction", slice(None), friction),
        ("pair_friction", slice(None), friction),
    ):
        if (stock := getattr(model, field)[part]).size:
            batch.expand(field)[:, part] = np.multiply.outer(factor, stock)
    if model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL:
        # Such a contact's compliance grows as mu^2 (1 + mu^2) / impratio, and the stock mu is 1.
        # Under 1 it only gets stiffer, and undoing that would let resting objects creep.
        stiffer = np.maximum(1, friction**2 * (1 + friction**2) / 2)
        batch.expand("opt.impratio")[:] = model.opt.impratio * stiffer

    dampings = batch.expand("dof_damping")[:, arm]
    dampings[:] = model.dof_damping[arm] + np.outer(damping - 1, own_damping[arm])
    world.task.control.adapt(world, dampings)
    batch.set_const()
    for field in COMPLIANCES:
        batch.expand(field)[:] = getattr(model, field)


def _is_moved(model: mujoco.MjModel, body: int, arm: str) -> bool:
    """Whether a body is part of the arm, or of a loose object."""
    while body:
        joint = model.body_jntadr[body]
        loose = joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE
        if loose or model.body(body).name == arm:
            return True
        body = model.body_parentid[body]
    return False
