"""What can be evaluated, and the task that a test puts it in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from reacher import parts
from reacher.config import EnvConfig
from reacher.config.keys import build_section, notify_of_ignored, plain
from reacher.config.loading import as_yaml, layered, require_one_placement
from reacher.errors import InputError
from reacher.evaluation import players
from reacher.evaluation.players import Player
from reacher.policy import Policy
from reacher.runs import Run, finished_run
from reacher.sim.task import Task, make_task

Evaluable = Any
"""A run or its folder, a yardstick's name, a function of observations, or has `predict`."""
PLACEMENT_KEYS = ("env.region", "env.anchor", "env.centre")
REWARD_KEYS = ("env.reward", "env.costs")
"""No measure depends on these."""


def default_env(task: str = "reach") -> EnvConfig:
    return build_section("env", {"env.task": task})


def yardstick_control(env: EnvConfig) -> str:
    """The task's usual control, or this one if it takes the same actions."""
    usual = default_env(env.task).control
    return env.control if parts.find("control", env.control).acts_like == usual else usual


def yardstick_env(env: EnvConfig) -> EnvConfig:
    return build_section("env", {"env.control": yardstick_control(env)}, env)


def require_same_interface(trained: Task, changed: Task) -> None:
    for key, value in changed.interface.items():
        if value != trained.interface.get(key):
            raise InputError(f"{key} decides the policy's inputs and outputs, so it cannot change")


def changed_settings(trained: EnvConfig, tested: EnvConfig) -> dict[str, Any]:
    """What a test changes, by dotted key, apart from where its goals lie."""
    before, after = plain("env", trained), plain("env", tested)
    if trained.task != tested.task:  # Each task has its own defaults.
        before = plain("env", default_env(tested.task)) | {"env.task": trained.task}
    changed = {
        key: after.get(key, 0) for key in after | before if after.get(key) != before.get(key)
    }
    return {key: value for key, value in changed.items() if key not in PLACEMENT_KEYS}


def settings_to_match(env: EnvConfig, model: EnvConfig) -> dict[str, Any]:
    """What `env` must change to be the test that `model` is. A policy keeps its own control."""
    own, wanted = plain("env", env), plain("env", model)
    free = ("env.control", *PLACEMENT_KEYS, *REWARD_KEYS)
    return {k: v for k, v in wanted.items() if own.get(k, v) != v and not k.startswith(free)}


def unusual_settings(env: EnvConfig) -> dict[str, Any]:
    """Its task, unless that is reach, and what differs from that task's defaults."""
    return changed_settings(default_env(), env)


def settings_text(settings: Mapping[str, Any]) -> str:
    """Settings as `--set` takes them."""
    # A whole file, such as a floor plan, goes by its name.
    named = {k: v["name"] for k, v in settings.items() if isinstance(v, Mapping) and "name" in v}
    pairs = (f"{key}={as_yaml(value)}" for key, value in {**settings, **named}.items())
    return "; ".join(pairs) or "as trained"


def task_for_test(env: EnvConfig, settings: Mapping[str, Any], trained: bool) -> Task:
    """The task under test-time settings. A new region does not inherit the old one's place."""
    require_one_placement(settings)
    for key in settings:
        if not key.startswith("env."):
            raise InputError(f"{key} only acts in training; at test time, set env keys")
    place = {"env.anchor": "rising"} if "env.region" in settings else {}
    changed = build_section("env", layered(place, settings), env)
    notify_of_ignored(settings, env=changed)
    task = make_task(changed)
    if trained and not settings.keys() <= set(PLACEMENT_KEYS):
        require_same_interface(make_task(env), task)
    return task


@dataclass(frozen=True)
class Subject:
    """A policy under test, with the settings that it brings."""

    name: str
    env: EnvConfig
    player: Player
    check: Callable[[Task], None] = lambda task: None
    """Refuses a task that it cannot act in."""
    yardstick: bool = False
    run: Run | None = None

    def task(self, settings: Mapping[str, Any]) -> Task:
        task = task_for_test(self.env, settings, self.run is not None)
        self.check(task)
        return task


YARDSTICKS: dict[str, tuple[Player, Callable[[Task], None]]] = {
    "scripted": (players.scripted_player, players.require_scripted),
    "random": (players.random_player, lambda task: None),
}


def as_subject(policy: Evaluable) -> Subject:
    if isinstance(policy, str) and policy.lower() in YARDSTICKS:
        return Subject(policy.lower(), default_env(), *YARDSTICKS[policy.lower()], yardstick=True)
    if isinstance(policy, Policy):
        return _of_policy("policy", default_env(), policy)
    if hasattr(policy, "predict"):
        return Subject(type(policy).__name__, default_env(), players.model_player(policy))
    if callable(policy):
        name = getattr(policy, "__name__", "policy")
        return Subject(name, default_env(), players.function_player(policy))
    run = finished_run(policy)
    return _of_policy(run.name, run.env, run.policy(), run)


def _of_policy(name: str, env: EnvConfig, policy: Policy, run: Run | None = None) -> Subject:
    def check(task: Task) -> None:
        if (policy.input_sizes, policy.action_size) == (task.layout.sizes, task.action_size):
            return
        if run:
            raise InputError(
                f"the task {task.name} no longer has the readings or actions that {name} was "
                "trained with; restore its plug-in"
            )
        raise InputError(
            f"this policy was not trained for env.task {task.env.task} with env.control "
            f"{task.env.control}; pass its run folder, or its settings as overrides"
        )

    return Subject(name, env, players.policy_player(policy), check, run=run)
