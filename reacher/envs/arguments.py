"""Checks what callers pass to an environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reacher.config import EnvConfig
from reacher.config.keys import build_section, known_keys, leaves, notify_of_ignored
from reacher.config.loading import require_one_placement
from reacher.config.values import folded_keys
from reacher.errors import InputError, alternatives
from reacher.sim.task import Episode, Task

SETTINGS_BY_STOCK_NAME = {"distance_threshold": "tolerance", "reward_type": "reward"}


def env_config(arguments: Mapping[str, Any]) -> EnvConfig:
    """The `env` settings, given under their own names or the stock environments'."""
    if "episode_steps" in arguments:
        raise InputError("Gymnasium sets the episode's length; pass max_episode_steps")
    for stock_name, key in SETTINGS_BY_STOCK_NAME.items():
        if stock_name in arguments and key in arguments:
            raise InputError(f"{stock_name} is another name for {key}; give one of them")
    given = folded_keys({SETTINGS_BY_STOCK_NAME.get(k, k): v for k, v in arguments.items()})
    settings = dict(leaves(given.items(), "env."))
    require_one_placement(settings)
    env = build_section("env", settings)
    names = [key.removeprefix("env.") for key in known_keys() if key.startswith("env.")]
    for key in given.keys() - names:
        raise InputError(f"unknown key {key}; {alternatives(key, names)}")
    notify_of_ignored(settings, env=env)
    return env


def whole(name: str, value: Any, most: int) -> int:
    if not isinstance(value, int | np.integer) or not 1 <= value <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def points(name: str, given: Any, *shapes: tuple[int, ...]) -> np.ndarray:
    """Coordinates in one of these shapes. A float64 array comes back as the same object."""
    try:
        array = np.asarray(given, float)
        if array.shape in shapes and np.isfinite(array).all():
            return array
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} takes {shapes[0][-1]} coordinates in metres, not {given!r:.80}")


def placements(options: Mapping[str, Any] | None, task: Task, count: int) -> dict[str, np.ndarray]:
    """The fields of an episode that reset options fix, with a row for each of `count` episodes."""
    sizes = {"goal": task.goal_size, **task.placements}
    placed = {}
    for name, given in (options or {}).items():
        if name not in sizes:
            raise InputError(f"unknown reset option {name}; {alternatives(str(name), sizes)}")
        each = (count, sizes[name])
        rows = points(f"reset option {name}", given, (sizes[name],), each)
        placed[name] = np.broadcast_to(rows, each).copy()
    return placed


def place(episode: Episode, name: str, point: np.ndarray) -> None:
    if name == "goal":
        episode.aim(point)
    else:
        episode.placed[name] = point


def shaped(actions: Any, shape: tuple[int, ...] | None) -> np.ndarray:
    actions = np.asarray(actions)
    if actions.shape != shape:
        raise InputError(f"the action must have shape {shape}, not {actions.shape}")
    return actions
