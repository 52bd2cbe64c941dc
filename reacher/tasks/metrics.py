"""The metrics of every task."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reacher.parts import register
from reacher.sim.geometry import length
from reacher.sim.metric import Metric


def _path_ratio(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    straight = columns["straight_line"]
    return columns["path_length"] / np.where(straight > 0, straight, np.nan)


def _in_a_region(world: Any) -> bool:
    return world.task.has_regions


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
):
    register(_metric)
