"""Tells from a saved model which task, reward and episode length it was trained with."""

import numpy as np

from reacher.config import EnvConfig
from reacher.config.values import validated
from reacher.errors import InputError
from reacher.learn.sb3_archive import Archive
from reacher.region import TABLE
from reacher.sim.layout import Observation
from reacher.sim.task import Task, length
from reacher.sim.tasks import OBJECT_HALF_WIDTH, OBJECT_REST_HEIGHT, TASKS, make_task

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
    count = archive.sensor_count()
    envs = [validated(EnvConfig, {"task": name}) for name in ([named] if named else TASKS)]
    fitting = [task for task in map(make_task, envs) if task.layout.sensors.stop == count]
    if not fitting:
        hint = "; a wrapper such as TimeFeatureWrapper adds a value" if count in (11, 26) else ""
        subject = f"{named} has no" if named else "no Fetch task has an"
        raise archive.refuse(f"{subject} observation of {count} values{hint}")
    return fitting


def reading(observation: Observation, task: Task, name: str) -> np.ndarray:
    return observation["observation"][:, task.layout.slices[name]]


def near_a_start(gripper: np.ndarray) -> np.ndarray:
    """Which of these positions an episode of some Fetch task could begin at."""
    starts = [V3_START, SLIDE_START, *(task.start for task in TASKS.values())]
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
    if task.has_object:
        # The v3 reset also left the cube on the floor, inside the table.
        cube = scenes["achieved_goal"]
        under = ((TABLE.low < cube) & (cube < TABLE.high))[:, :2].all(axis=1)
        v3 |= under & (cube[:, 2] < 2 * OBJECT_HALF_WIDTH)
    if v3.any():
        raise InputError(
            f"{archive.path} was trained on a v3 Fetch task, such as FetchReach-v3, whose robot "
            "stood 0.63 m from where it stands in v1, v2, v4 and here. Train it again on v4, or "
            f"give {choices} to test it in a scene that it never saw"
        )
    if task.has_object and (scenes["desired_goal"][:, 2] < OBJECT_REST_HEIGHT - 0.002).all():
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
    from_start = {name: length(gripper - kind.start) for name, kind in TASKS.items()}
    at_start = from_start[task.env.task] < _SAME_START
    if task.fingers_blocked:
        # Each step sets blocked fingers to exactly 0; only a reset leaves them a little open.
        blocked = ~fingers.any(axis=1) & (from_start["handover"] >= _SAME_START)
        return bool((noiseless & (at_start | blocked)).any())
    free = fingers.any(axis=1) & (from_start["push"] > _START_IN_ANY_VERSION)
    opened = fingers.max(axis=1) > _OPEN_FINGER
    in_the_air = scenes["desired_goal"][:, 2] > OBJECT_REST_HEIGHT + OBJECT_HALF_WIDTH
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
