"""What can be evaluated: a run, a yardstick, or any function of a batch of observations."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from reacher.config import EnvConfig
from reacher.config.loading import as_yaml, require_one_placement
from reacher.config.values import validated
from reacher.errors import InputError
from reacher.evaluation.episodes import Controller
from reacher.files import PathLike
from reacher.policy import Policy
from reacher.runs import Run, finished_run
from reacher.sim.layout import Observation, join
from reacher.sim.task import MAX_MOVE, Task
from reacher.sim.tasks import make_task

Evaluable = Run | PathLike | Controller | None
PLACEMENT_KEYS = ("env.region", "env.anchor", "env.centre")


def scripted(task: Task) -> Controller:
    """The task's hand-written controller. It moves in straight lines."""
    if task.env.control != "cartesian":
        raise InputError(
            "scripted moves the gripper in straight lines; it needs env.control cartesian"
        )

    def act(observation: Observation) -> np.ndarray:
        rows = join(observation)
        move, fingers = task.scripted(
            {name: rows[:, at] for name, at in task.layout.slices.items()}
        )
        move = move / np.maximum(MAX_MOVE, np.abs(move).max(axis=1, keepdims=True))
        return np.column_stack([move, np.broadcast_to(fingers, len(rows))])

    return act


def uniformly_random(task: Task) -> Controller:
    """Actions hashed from each observation, so that they repeat in any batch."""

    def act(observation: Observation) -> np.ndarray:
        size = 4 * task.action_size
        digests = b"".join(
            hashlib.blake2b(row, digest_size=size).digest() for row in join(observation)
        )
        return np.frombuffer(digests, "<i4").reshape(-1, task.action_size) / 2**31

    return act


YARDSTICKS = {"scripted": scripted, "random": uniformly_random}


def _interface(env: EnvConfig) -> dict[str, Any]:
    """The settings that fix what a policy takes and gives."""
    locked = env.locked_joints if env.control == "joint" else ()
    return {"env.task": env.task, "env.control": env.control, "env.locked_joints": locked}


def require_same_interface(trained: EnvConfig, changed: EnvConfig) -> None:
    for key, value in _interface(changed).items():
        if value != _interface(trained)[key]:
            raise InputError(f"{key} decides the policy's inputs and outputs, so it cannot change")


def changed_settings(trained: EnvConfig, tested: EnvConfig) -> dict[str, Any]:
    """What a test changes, by dotted key, apart from where its goals lie."""
    before, after = trained.model_dump(mode="json"), tested.model_dump(mode="json")
    changed = {f"env.{key}": value for key, value in after.items() if value != before[key]}
    return {key: value for key, value in changed.items() if key not in PLACEMENT_KEYS}


def settings_text(settings: Mapping[str, Any]) -> str:
    """Settings as `--set` takes them."""
    pairs = (f"{key}={as_yaml(value)}" for key, value in settings.items())
    return "; ".join(pairs) or "as trained"


def task_for_test(env: EnvConfig, settings: Mapping[str, Any], trained: bool) -> Task:
    """The task under test-time settings. A new region does not inherit the old one's place."""
    require_one_placement(settings)
    changes: dict[str, Any] = {}
    if "env.region" in settings or "env.anchor" in settings:
        changes = {"anchor": "rising", "centre": None}
    for key, value in settings.items():
        if not key.startswith("env."):
            raise InputError(f"{key} only acts in training; at test time, set env keys")
        changes[key.removeprefix("env.")] = value
    changed = validated(EnvConfig, dict(env) | changes, prefix="env")
    if trained:
        require_same_interface(env, changed)
    return make_task(changed)


@dataclass(frozen=True)
class Subject:
    """A policy under test, with the settings that it brings."""

    name: str
    env: EnvConfig
    controller: Callable[[Task], Controller]
    yardstick: bool = False
    run: Run | None = None

    def task(self, settings: Mapping[str, Any]) -> Task:
        task = task_for_test(self.env, settings, self.run is not None)
        self.controller(task)  # Refuses a task that it cannot act in.
        return task


def as_subject(policy: Evaluable) -> Subject:
    if isinstance(policy, str) and policy.lower() in YARDSTICKS:
        return Subject(policy.lower(), EnvConfig(), YARDSTICKS[policy.lower()], yardstick=True)
    if callable(policy):
        return Subject(getattr(policy, "__name__", "policy"), EnvConfig(), _checked(policy))
    run = finished_run(policy)
    return Subject(str(run.path), run.config.env, _checked(run.policy()), run=run)


def _checked(policy: Controller) -> Callable[[Task], Controller]:
    def for_task(task: Task) -> Controller:
        if isinstance(policy, Policy) and len(policy.features.offset) != task.layout.size:
            raise InputError(
                f"this policy was not trained for env.task {task.env.task} with env.control "
                f"{task.env.control}; pass its run folder, or its settings as overrides"
            )
        return policy

    return for_task
