"""Many Gymnasium environments in one batch, with the interface of `SyncVectorEnv`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle, seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from reacher.envs.arguments import (
    SETTINGS_BY_STOCK_NAME,
    env_config,
    place,
    placements,
    shaped,
    whole,
)
from reacher.envs.display import Display, checked_mode
from reacher.envs.fixed import Fixed, fixed_attributes
from reacher.envs.stock import NOT_STARTED, Outcomes, StockFetch, task_spaces
from reacher.errors import InputError
from reacher.sim.framing import HEIGHT, WIDTH
from reacher.sim.layout import Observation
from reacher.sim.simulator import Simulator
from reacher.sim.task import make_task
from reacher.threads import thread_budget

MAX_ENVS = 65_536
NO_LIMIT = -1
_USE_SYNC = 'pass vectorization_mode="sync" to make_vec'
_CLOCK = ("_max_episode_steps", "_elapsed_steps")
"""What `TimeLimit` holds for each member of a `SyncVectorEnv`. Here the members share it."""


class FetchVectorEnv(Outcomes, VectorEnv, EzPickle):
    """`gymnasium.make_vec("reacher/Reach-v0", 64)`. All episodes end on the same step."""

    metadata = StockFetch.metadata | {
        "render_modes": ["rgb_array"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }
    envs = Fixed(f"use call, get_attr and set_attr, or {_USE_SYNC}")

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        threads: int | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
        **settings: Any,
    ) -> None:
        arguments = (num_envs, max_episode_steps, render_mode, threads, width, height)
        EzPickle.__init__(self, *arguments, **settings)
        self.num_envs = count = whole("num_envs", num_envs, MAX_ENVS)
        if max_episode_steps is not None:
            self._max_episode_steps = _time_limit(max_episode_steps)
        self.render_mode = checked_mode(render_mode, self.metadata["render_modes"])
        self.task = task = make_task(env_config(settings))
        self.metadata = self.metadata | {"render_fps": round(1 / task.step_seconds)}
        self.simulator = Simulator(task, count, thread_budget(threads))
        self.single_observation_space, self.single_action_space = single = task_spaces(task)
        self.observation_space, self.action_space = (batch_space(s, count) for s in single)
        self._display = Display(self.simulator, width, height)
        self._observed = np.zeros((count, task.layout.size))
        self._members = [StockFetch(task, self._display, row) for row in self._observed]
        for member in self._members:
            member.observation_space, member.action_space = single
            member.render_mode = render_mode
        self._share_goals(np.zeros((count, task.goal_size)))
        self._elapsed_steps: int | None = None
        self._ended = False

    @cached_property
    def _max_episode_steps(self) -> int:
        """Where none was given, that of the spec, which `make_vec` attaches after `__init__`."""
        if self.spec is None:
            return self.task.env.episode_steps
        return self.spec.max_episode_steps or NO_LIMIT

    @property
    def np_random(self) -> Any:
        return self.get_attr("np_random")

    @np_random.setter
    def np_random(self, generators: Any) -> None:
        self.set_attr("np_random", generators)

    @property
    def np_random_seed(self) -> Any:
        return self.get_attr("np_random_seed")

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Environment i gets `seed + i`, or its entry of a list. Options take one row, or N."""
        options = dict(options or {})
        if "reset_mask" in options:
            _require_all(options.pop("reset_mask"), self.num_envs)
        placed = placements(options, self.task, self.num_envs)
        for index, seeded in _generators(seed, self.num_envs).items():
            member = self._members[index]
            member._np_random, member._np_random_seed = seeded
        episodes = [member.draw_episode() for member in self._members]
        for name, rows in placed.items():
            for episode, point in zip(episodes, rows, strict=True):
                place(episode, name, point)
        self._observed[:] = rows = self.simulator.reset(episodes)
        self._share_goals(self.simulator.goals)
        self._elapsed_steps, self._ended = 0, False
        return self.task.layout.split(rows), {}

    def step(self, actions: np.ndarray) -> tuple[Observation, Any, Any, Any, dict[str, Any]]:
        if self._elapsed_steps is None:
            raise ResetNeeded(NOT_STARTED)
        terminated = np.zeros(self.num_envs, bool)
        if self._ended:
            return self.reset()[0], np.zeros(self.num_envs), terminated, terminated.copy(), {}
        self.simulator.set_goals(self._goals)
        self._observed[:] = rows = self.simulator.step(shaped(actions, self.action_space.shape))
        self._elapsed_steps += 1
        self._ended = NO_LIMIT != self._max_episode_steps <= self._elapsed_steps
        simulator, info = self.simulator, {}
        if simulator.paths is not None:
            self._goals[:] = simulator.goals
        for name, values in {"is_success": self.task.met(simulator), **simulator.facts}.items():
            info[name], info[f"_{name}"] = values.astype(float), ~terminated
        truncated = ~terminated if self._ended else terminated.copy()
        return self.task.layout.split(rows), simulator.reward(), terminated, truncated, info

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each environment's attribute of this name, or its result if it is a method."""
        if name in ("reset", "step", "close"):
            raise InputError(f"these environments {name} together; use the vector's own {name}")
        if name == "render":
            return self.render()
        if name in _CLOCK:
            return (getattr(self, name),) * self.num_envs
        if name == "spec" and self.spec:
            limit = None if self._max_episode_steps == NO_LIMIT else self._max_episode_steps
            return (replace(self.spec, max_episode_steps=limit),) * self.num_envs
        found = (getattr(member, name) for member in self._members)
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """A list or tuple has a value for each environment. Anything else is for them all."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(
                f"{name} has {len(values)} values for {self.num_envs} environments; "
                "give one for each, or one for all that is not a list or tuple"
            )
        shared = name in (*_CLOCK, *SETTINGS_BY_STOCK_NAME)
        if shared and not all(np.array_equal(value, values[0]) for value in values):
            raise InputError(f"these environments share one {name}; for one each, {_USE_SYNC}")
        if name in _CLOCK:
            setattr(self, name, _time_limit(values[0]) if name == _CLOCK[0] else values[0])
            return
        try:
            for member, value in zip(self._members, values[:1] if shared else values, strict=False):
                setattr(member, name, value)
        finally:
            if name == "goal":
                self._share_goals([member.goal for member in self._members])

    def render(self) -> tuple[Any, ...]:
        self.simulator.set_goals(self._goals)
        return tuple(self._display.camera().render(index) for index in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        self._display.close()

    def _share_goals(self, goals: Any) -> None:
        """Give each member a row of one new array, so that a step need not visit the members."""
        self._goals = np.array(goals)
        for member, goal in zip(self._members, self._goals, strict=True):
            member._goal = goal


for _name in ("goal", "_sample_goal", *SETTINGS_BY_STOCK_NAME, *fixed_attributes(StockFetch)):
    if not hasattr(FetchVectorEnv, _name):
        _of_members = Fixed("a vector's environments are reached with get_attr and set_attr")
        _of_members.__set_name__(FetchVectorEnv, _name)
        setattr(FetchVectorEnv, _name, _of_members)


def _time_limit(steps: Any) -> int:
    if not isinstance(steps, int | np.integer) or not (steps > 0 or steps == NO_LIMIT):
        raise InputError(
            f"max_episode_steps must be a positive whole number, or -1 for no limit, not {steps!r}"
        )
    return int(steps)


def _generators(seed: Any, count: int) -> dict[int, tuple[np.random.Generator, int]]:
    """A generator and its seed, for each environment that is given one. The others go on."""
    if seed is None:
        return {}
    seeds = seed.tolist() if isinstance(seed, np.ndarray | np.integer) else seed
    if isinstance(seeds, int):
        seeds = range(seeds, seeds + count)
    if not isinstance(seeds, Sequence) or len(seeds) != count:
        raise InputError(f"seed must be a whole number or a list of {count}, not {seed!r:.80}")
    return {
        index: seeding.np_random(int(each) if isinstance(each, np.integer) else each)
        for index, each in enumerate(seeds)
        if each is not None
    }


def _require_all(reset_mask: Any, count: int) -> None:
    mask = np.asarray(reset_mask)
    if mask.shape != (count,) or mask.dtype != bool:
        raise InputError(f"reset_mask must be an array of {count} booleans")
    if not mask.all():
        raise InputError(
            f"these environments reset together, so reset_mask must be all True; "
            f"to reset some, {_USE_SYNC}"
        )
