"""The metrics of every task."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reacher.parts import register
from reacher.sim.geometry import length
from reacher.sim.metric import Metric

_FORCE, _LARGEST_FORCE = "the arm's contact force", 2


def _path_ratio(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    straight = columns["straight_line"]
    return columns["path_length"] / np.where(straight > 0, straight, np.nan)


def _in_a_region(world: Any) -> bool:
    return world.task.has_regions


def _has_an_arm(world: Any) -> bool:
    return not world.task.stance.tucked


def _acceleration(world: Any) -> np.ndarray:
    change = world.tip.position - 2 * world.tip_before + world.tip_two_before
    return length(change) / world.task.step_seconds**2


def _joint_speeds(world: Any) -> np.ndarray:
    """Over the step or at its end, whichever is more."""
    turned = abs(world.qpos[:, world.arm] - world.angles_before) / world.task.step_seconds
    return np.maximum(turned, abs(world.qvel[:, world.arm]))


def _sense_force(spec: Any, task: Any) -> None:
    import mujoco

    spec.add_sensor(
        name=_FORCE,
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=mujoco.mjtObj.mjOBJ_XBODY,
        objname=task.robot.arm,
        intprm=[1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, _LARGEST_FORCE, 1],
        nsample=task.substeps,
    )


for _metric in (
    Metric(
        "final_error",
        "m",
        lambda world: world.distance(),
        "end",
        "median",
        label="final error, median mm",
        scale=1000,
        digits=1,
    ),
    Metric(
        "tracking_error",
        "m",
        lambda world: world.distance(),
        label="tracking error, mean mm",
        scale=1000,
        digits=1,
        applies=lambda world: world.episodes[0].path is not None,
    ),
    Metric(
        "on_path",
        "share",
        lambda world: world.distance() < world.task.env.tolerance,
        label="steps within tolerance %",
        applies=lambda world: world.episodes[0].path is not None,
    ),
    Metric(
        "buried",
        "share",
        lambda w: w.task.buried(w.goals),
        "start",
        label="buried goals %",
        applies=_in_a_region,
    ),
    Metric(
        "out_of_reach",
        "share",
        lambda world: world.task.out_of_reach(world.goals),
        "start",
        label="goals out of reach %",
        applies=_in_a_region,
    ),
    Metric("met_at_start", "share", lambda w: w.task.met(w), "start", label="met at the start %"),
    Metric("path_length", "m", lambda w: length(w.tip.position - w.tip_before), "sum", None),
    Metric(
        "straight_line",
        "m",
        lambda w: length(w.tip.position - w.tip_at_start),
        "end",
        None,
        applies=_in_a_region,
    ),
    Metric(
        "path_ratio",
        "",
        _path_ratio,
        "episode",
        "median",
        label="path / straight line, median",
        digits=2,
        applies=_in_a_region,
    ),
    Metric(
        "peak_speed",
        "m/s",
        lambda world: world.tip_speed(),
        "max",
        "max",
        label="peak speed m/s",
        digits=2,
    ),
    Metric(
        "final_speed",
        "m/s",
        lambda world: world.tip_speed(),
        "end",
        "median",
    ),
    Metric(
        "peak_acceleration", "m/s²", _acceleration, "max", "max", "peak acceleration m/s²", digits=1
    ),
    Metric(
        "peak_joint_speed",
        "rad/s",
        lambda world: _joint_speeds(world).max(axis=1),
        "max",
        "max",
        "peak joint speed rad/s",
        digits=2,
        applies=_has_an_arm,
    ),
    Metric(
        "over_joint_speed",
        "share",
        lambda world: (_joint_speeds(world) > world.task.robot.joint_speeds).any(axis=1),
        "any",
        label="over a joint's speed limit %",
        applies=_has_an_arm,
    ),
    Metric(
        "peak_contact_force",
        "N",
        lambda world: length(world.samples(_FORCE).reshape(world.count, -1, 3)).max(axis=1),
        "max",
        "max",
        "peak contact force N",
        digits=0,
        applies=_has_an_arm,
        prepare=_sense_force,
    ),
):
    register(_metric)
