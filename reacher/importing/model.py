"""`import_model`: turn a stock SB3 model for Fetch into a run."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from reacher.config import Config, load_config
from reacher.config.keys import build
from reacher.errors import InputError, notify
from reacher.files import PathLike
from reacher.importing.archive import Archive, read_archive
from reacher.importing.environment import (
    find_episode_steps,
    find_reward,
    find_task,
    find_time_limit,
    tasks_that_fit,
)
from reacher.importing.normalisation import LastStep, read_statistics
from reacher.policy import Inputs, Policy, trace
from reacher.policy.features import LinearFeatures
from reacher.policy.policy import perceptron
from reacher.runs import Run
from reacher.runs.writer import RunWriter, fresh_folder, locked, new_record, require_vacant
from reacher.sim.task import Task

_ACTOR_LAYER = re.compile(r"(actor\.latent_pi\.\d+|actor\.mu(\.\d+)?)\.weight")
_CARRIED_OVER = ("learning_rate", "gamma", "batch_size", "tau")


def import_model(
    model: PathLike,
    *,
    out: PathLike | None = None,
    trust_pickle: PathLike | None = None,
    task: str | None = None,
    reward: str | None = None,
    unnormalised: bool = False,
    unmatched_statistics: bool = False,
) -> Run:
    """Make a finished run from the zip of a SAC, TQC, TD3 or DDPG model.

    Warns of each training setting that the run's config cannot hold.

    Args:
        out: A new or empty folder. None: a new folder under `runs/`.
        trust_pickle: The model's `VecNormalize` statistics. Only their numbers are read.
        task: reach, handover or push. None: tell it from the model's last observations.
        reward: sparse or dense. None: tell it from the model's last rewards.
        unnormalised: It was trained without `VecNormalize`, where the zip does not show that.
        unmatched_statistics: Take statistics from another moment of the model's training.
    """
    if trust_pickle is not None and unnormalised:
        raise InputError("--trust-pickle and --unnormalised contradict each other; give one")
    if trust_pickle is None and unmatched_statistics:
        raise InputError("--unmatched-statistics needs those statistics, as --trust-pickle FILE")
    archive = read_archive(Path(model))
    algorithm, activation = archive.algorithm(), archive.activation()
    fitting = tasks_that_fit(archive, task)
    if out is not None:
        require_vacant(Path(out))
    last = LastStep.of(archive, fitting[0])
    found = fitting[0] if task else find_task(archive, fitting, last.scenes)
    if trust_pickle is None:
        last.require_unnormalised(said_so=unnormalised)
        features, last_rewards = LinearFeatures.raw(found.layout), None
    else:
        statistics = read_statistics(Path(trust_pickle), found)
        last.require_own(statistics, Path(trust_pickle), unmatched_statistics)
        features, last_rewards = statistics.features(), statistics.last_rewards
    reward = reward or find_reward(archive, last_rewards, maybe_scaled=last.is_one_moment)

    tensors = archive.tensors()
    layers = [match[1] for match in map(_ACTOR_LAYER.fullmatch, tensors) if match]
    shapes = [tensors[f"{layer}.weight"].shape for layer in layers]
    widths = [found.layout.size, *(shape[0] for shape in shapes)]
    if shapes != list(zip(widths[1:], widths, strict=False)) or widths[-1] != found.action_size:
        raise archive.refuse(f"its actor is not a plain MLP (layers of shapes {shapes})")
    config = _describe(archive, found, reward, algorithm, widths[1:-1])
    if archive.is_timed():
        inputs = _timed_inputs(found, features, find_time_limit(archive, last.raw))
    else:
        inputs = Inputs(found.layout.sizes, trace(features, found.layout.rest))
    actor = perceptron(tensors, layers, activation, "tanh")
    policy = Policy.of(inputs, actor, found.action_size, tensors)

    path = fresh_folder(archive.path.stem) if out is None else Path(out)
    with locked(path):
        require_vacant(path)
        writer = RunWriter(path, new_record(imported=str(archive.path)))
        writer.begin(config)
        return writer.finish(policy, [], steps=archive.steps)


def _timed_inputs(timed: Task, features: LinearFeatures, limit: int) -> Inputs:
    """The policy counts its own steps, so it takes the plain observation."""
    at, size = timed.layout.slices["time_left"].start, timed.layout.size

    def with_time_left(rows: Any) -> Any:
        left = np.maximum(1 - rows[:, -1:] / limit, 0)
        return features(np.concatenate([rows[:, :at], left, rows[:, at:-1]], axis=1))

    counter = trace(lambda steps, action: steps + 1, np.zeros(1), np.zeros(timed.action_size))
    sizes = timed.layout.sizes | {"observation": at}
    return Inputs(sizes, trace(with_time_left, np.zeros(size)), counter)


def _describe(
    archive: Archive, task: Task, reward: str, algorithm: str, hidden: list[int]
) -> Config:
    """The settings that the archive reveals, over those of stock SB3 (the `paper` config)."""
    env = {"env.task": task.env.task, "env.region": None, "env.reward": reward, "agent.history": 0}
    config = load_config("paper", env)
    networks = {
        "agent.algorithm": algorithm,
        "agent.hidden": hidden,
        "agent.her": "her_replay_buffer" in str(archive.data.get("replay_buffer_class")),
    }
    try:
        config = build(networks, config)
    except InputError as error:
        raise archive.refuse(str(error)) from None

    # These do not change the actions, so one that is beyond our limits must not stop the import.
    training = {f"agent.{key}": archive.number(key) for key in _CARRIED_OVER} | {
        "agent.her_goals": archive.relabelled_goals(),
        "env.episode_steps": find_episode_steps(archive),
        "train.steps": archive.steps or 1,
        "seed": archive.number("seed"),
    }
    if training["agent.learning_rate"] is None:
        _left_out("agent.learning_rate", "it followed a schedule")
    for key, value in training.items():
        try:
            config = config if value is None else build({key: value}, config)
        except InputError as error:
            _left_out(key, str(error))
    return config


def _left_out(key: str, reason: str) -> None:
    notify(f"the model's {key} is not carried over ({reason}); the run has the paper config's")
