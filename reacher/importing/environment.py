"""Tells from a saved model which task, reward and episode length it was trained with."""

import numpy as np

from reacher import parts
from reacher.errors import InputError, alternatives
from reacher.evaluation.subjects import default_env
from reacher.importing.archive import Archive
from reacher.sim.geometry import length
from reacher.sim.layout import Observation, Reading
from reacher.sim.task import Task, make_task
from reacher.tasks.cube import HALF_WIDTH, REST_HEIGHT
from reacher.tasks.tabletop import TABLE

STOCK_TASKS = ("reach", "handover", "push")
"""Those that gymnasium-robotics also has, and so that a stock model can come from."""
TIME_LEFT = Reading("time_left", 1, "other", lambda world: np.ones((world.count, 1)))
"""What `TimeFeatureWrapper` adds. It only shapes the layout of the model's observations."""
V3_START = (1.4349, 0.2641, 0.786)
"""The gripper's start in the v3 tasks, whose reset put the robot's base at the world's origin."""
SLIDE_START = (1.0128, 0.7492, 0.4155)
_SAME_START = 1e-3
_START_IN_ANY_VERSION = 0.05
"""Metres by which a start may differ between versions of MuJoCo."""
_OPEN_FINGER = 0.005
_FARTHEST_GOAL = 2.0


def tasks_that_fit(archive: Archive, named: str | None) -> list[Task]:
    """The named task, or else all tasks, that have the model's observations."""
    named = named and named.strip().lower()
    if named and named not in STOCK_TASKS:
        raise InputError(f"--task {named} is no stock task; {alternatives(named, STOCK_TASKS)}")
    count, tasks = archive.sensor_count(), []
    for name in [named] if named else STOCK_TASKS:
        tasks.append(make_task(default_env(name)))
        if archive.is_timed():
            tasks[-1].readings += (TIME_LEFT,)
    fitting = [task for task in tasks if task.layout.sensors.stop == count]
    if not fitting:
        subject = f"{named} has no" if named else "no Fetch task has an"
        raise archive.refuse(f"{subject} observation of {count} values")
    return fitting


def _starts() -> dict[str, tuple[float, ...]]:
    return {name: parts.find("task", name).start for name in STOCK_TASKS}


def reading(observation: Observation, task: Task, name: str) -> np.ndarray:
    return observation["observation"][:, task.layout.slices[name]]


def near_a_start(gripper: np.ndarray) -> np.ndarray:
    """Which of these positions an episode of some Fetch task could begin at."""
    starts = [V3_START, SLIDE_START, *_starts().values()]
    return length(gripper[:, None] - starts).min(axis=1) < _START_IN_ANY_VERSION


def find_task(archive: Archive, fitting: list[Task], scenes: Observation | None) -> Task:
    """The one task that gives `scenes`, which are observations from training, in metres."""
    if scenes is not None:
        _refuse_other_scenes(archive, fitting, scenes)
        if len(fitting) > 1:
            fitting = [task for task in fitting if _gives_itself_away(task, scenes)]
    if len(fitting) != 1:
        raise InputError(
            f"{archive.path} does not show which task it was trained on; "
            "give --task handover or --task push (FetchSlide is not supported)"
        )
    return fitting[0]


def _refuse_other_scenes(archive: Archive, fitting: list[Task], scenes: Observation) -> None:
    task = fitting[0]
    choices = " or ".join(f"--task {each.env.task}" for each in fitting)
    v3 = length(reading(scenes, task, "gripper") - V3_START) < _SAME_START
    if "object" in task.layout.slices:
        # The v3 reset also left the cube on the floor, inside the table.
        cube = scenes["achieved_goal"]
        under = ((TABLE.low < cube) & (cube < TABLE.high))[:, :2].all(axis=1)
        v3 |= under & (cube[:, 2] < 2 * HALF_WIDTH)
    if v3.any():
        raise InputError(
            f"{archive.path} was trained on a v3 Fetch task, such as FetchReach-v3, whose robot "
            "stood 0.63 m from where it stands in v1, v2, v4 and here. Train it again on v4, or "
            f"give {choices} to test it in a scene that it never saw"
        )
    if (
        "object" in task.layout.slices
        and (scenes["desired_goal"][:, 2] < REST_HEIGHT - 0.002).all()
    ):
        raise InputError(
            f"{archive.path} had goals below the cube's centre, as in FetchSlide, which is not "
            f"supported; if it was trained on another task, give {choices}"
        )


def _gives_itself_away(task: Task, scenes: Observation) -> bool:
    """Whether some scene shows what, of handover and push, only this task does."""
    gripper, cube, offset, fingers = (
        reading(scenes, task, name) for name in ("gripper", "object", "object_offset", "fingers")
    )
    noiseless = length(cube - gripper - offset) < 1e-5
    from_start = {name: length(gripper - start) for name, start in _starts().items()}
    at_start = from_start[task.env.task] < _SAME_START
    if not task.moves_fingers:
        # Each step sets blocked fingers to exactly 0; only a reset leaves them a little open.
        blocked = ~fingers.any(axis=1) & (from_start["handover"] >= _SAME_START)
        return bool((noiseless & (at_start | blocked)).any())
    free = fingers.any(axis=1) & (from_start["push"] > _START_IN_ANY_VERSION)
    opened = fingers.max(axis=1) > _OPEN_FINGER
    in_the_air = scenes["desired_goal"][:, 2] > REST_HEIGHT + HALF_WIDTH
    return bool((in_the_air | noiseless & (at_start | free | opened)).any())


def find_reward(archive: Archive, last_rewards: np.ndarray | None, maybe_scaled: bool) -> str:
    """sparse or dense, from the last step's raw rewards or else from the last episodes' returns.

    Args:
        maybe_scaled: `VecNormalize` was used, so a monitor outside it logged scaled returns.
    """
    sums, steps = archive.episodes()
    if last_rewards is not None and last_rewards.size:
        sums, steps, maybe_scaled = last_rewards, np.ones(last_rewards.shape), False
    if sums.size and (sums <= 0).all():
        whole = (sums == sums.round()).all()
        if whole and (sums >= -steps).all():
            return "sparse"
        if not whole and not maybe_scaled and (sums > -_FARTHEST_GOAL * steps).all():
            return "dense"
    if not archive.number("_n_updates"):  # No reward has shaped its weights.
        return "sparse"
    cause = (
        "its returns do not settle it" if sums.size else "no Monitor logged a whole episode of it"
    )
    raise InputError(
        f"{archive.path} does not show which reward it was trained with, because {cause}; give "
        "--reward sparse (as in FetchReach) or --reward dense (as in FetchReachDense)"
    )


def find_episode_steps(archive: Archive) -> int | None:
    """The time limit, if the logged episodes all had one length."""
    lengths = set(archive.episodes()[1].tolist())
    return int(lengths.pop()) if len(lengths) == 1 else None


def find_time_limit(archive: Archive, raw: Observation | None) -> int:
    """The steps over which `TimeFeatureWrapper` counted down: the environment's time limit."""
    limit = find_episode_steps(archive) or default_env().episode_steps
    elapsed = np.zeros(1) if raw is None else limit * (1 - raw["observation"][:, -1])
    if not np.allclose(elapsed, elapsed.round(), atol=1e-3) or (elapsed > limit).any():
        raise archive.refuse(
            f"its last observed value is not TimeFeatureWrapper's count down over {limit} steps"
        )
    return limit
