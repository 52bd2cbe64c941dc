"""The simulator as Gymnasium goal environments: a single one, and a native vector of them."""

import atexit
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from reacher.config import EnvConfig
from reacher.config.values import validated
from reacher.errors import InputError, alternatives
from reacher.sim.layout import Observation
from reacher.sim.scene import Camera, Window
from reacher.sim.simulator import Simulator
from reacher.sim.task import STEP_SECONDS, goal_distance
from reacher.sim.tasks import make_task
from reacher.threads import thread_budget

MAX_ENVS = 65_536


class _GoalEnv:
    """What the single and the vector environment share. Settings are the `env` keys of a config."""

    metadata: dict[str, Any]

    def _set_up(
        self, count: int, threads: int, render_mode: str | None, settings: Mapping[str, Any]
    ) -> tuple[spaces.Space[Any], spaces.Box]:
        if "episode_steps" in settings:
            raise InputError("Gymnasium sets the episode's length; pass max_episode_steps")
        modes = self.metadata["render_modes"]
        if render_mode and render_mode not in modes:
            raise InputError(
                f"unknown render_mode {render_mode}; {alternatives(render_mode, modes)}"
            )
        self.task = task = make_task(validated(EnvConfig, settings))
        self.simulator = Simulator(task, count, threads)
        self.render_mode = render_mode
        self._display: Any = None
        example = task.layout.split(np.zeros(task.layout.size))
        boxes = {k: spaces.Box(-np.inf, np.inf, v.shape, np.float64) for k, v in example.items()}
        return spaces.Dict(dict(boxes)), spaces.Box(-1, 1, (task.action_size,), np.float32)

    def _begin(self, rngs: Sequence[np.random.Generator], options: Any) -> np.ndarray:
        episodes = [self.task.draw(rng) for rng in rngs]
        sizes = {"goal": 3, "object": 2} if self.task.has_object else {"goal": 3}
        for name, given in (options or {}).items():
            if name not in sizes:
                raise InputError(f"unknown reset option {name}; {alternatives(str(name), sizes)}")
            points = np.array(given, float)
            shapes = ((sizes[name],), (len(episodes), sizes[name]))
            if points.shape not in shapes or not np.isfinite(points).all():
                raise InputError(f"reset option {name} takes {sizes[name]} coordinates in metres")
            for episode, point in zip(episodes, np.broadcast_to(points, shapes[1]), strict=True):
                setattr(episode, name, point)
        return self.simulator.reset(episodes)

    def _checked(self, actions: Any) -> np.ndarray:
        actions, shape = np.asarray(actions), self.action_space.shape  # type: ignore[attr-defined]
        if actions.shape != shape:
            raise InputError(f"the action must have shape {shape}, not {actions.shape}")
        return actions

    def _open(self, kind: type) -> Any:
        if self._display is None:
            self._display = kind(self.simulator)
            atexit.register(self._close_display)  # Later than that, OpenGL is already gone.
        return self._display

    def _close_display(self) -> None:
        if self._display is not None:
            self._display.close()
            self._display = None
            atexit.unregister(self._close_display)

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """The reward for one pair of positions, or for a batch."""
        return self.task.reward(goal_distance(np.asarray(achieved_goal), np.asarray(desired_goal)))

    def compute_terminated(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """Never: only the time limit ends an episode."""
        batch_shape = np.shape(achieved_goal)[:-1]
        return np.zeros(batch_shape, bool) if batch_shape else False

    compute_truncated = compute_terminated


class FetchEnv(_GoalEnv, gymnasium.Env[Observation, np.ndarray]):
    """`gymnasium.make("reacher/Reach-v0", region="0.6x1.1x0.6")`."""

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": round(1 / STEP_SECONDS)}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.observation_space, self.action_space = self._set_up(1, 1, render_mode, settings)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options` may hold `goal` (x, y, z) and, in the object tasks, `object` (x, y)."""
        super().reset(seed=seed)
        return self._show(self._begin([self.np_random], options)), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        observation = self._show(self.simulator.step(self._checked(action)[None]))
        distance = self.simulator.distance().item()
        info = {"is_success": float(self.task.succeeds(distance))}
        return observation, float(self.task.reward(distance)), False, False, info

    def _show(self, rows: np.ndarray) -> Observation:
        if self.render_mode == "human":
            self.render()
        return self.task.layout.split(rows[0])

    def render(self) -> Any:
        if self.render_mode is None:
            raise InputError("pass render_mode to gymnasium.make before calling render")
        return self._open(Window if self.render_mode == "human" else Camera).render()

    def close(self) -> None:
        self._close_display()


class FetchVectorEnv(_GoalEnv, VectorEnv):
    """`gymnasium.make_vec("reacher/Reach-v0", 64)`. All episodes end on the same step."""

    metadata = FetchEnv.metadata | {
        "render_modes": ["rgb_array"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int = 50,
        render_mode: str | None = None,
        threads: int | None = None,
        **settings: Any,
    ) -> None:
        if not 1 <= num_envs <= MAX_ENVS:
            raise InputError(f"num_envs must be from 1 to {MAX_ENVS:,}, not {num_envs}")
        self.num_envs, self._limit = num_envs, max_episode_steps
        single = self._set_up(num_envs, thread_budget(threads), render_mode, settings)
        self.single_observation_space, self.single_action_space = single
        self.observation_space, self.action_space = (batch_space(s, num_envs) for s in single)
        self._rngs: list[np.random.Generator] = []

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """As in `SyncVectorEnv`, environment i gets `seed + i`. Options take one row, or N."""
        if seed is not None or not self._rngs:
            seeds: Any = range(seed, seed + self.num_envs) if isinstance(seed, int) else seed
            self._rngs = [seeding.np_random(each)[0] for each in seeds or [None] * self.num_envs]
        self._steps = 0
        return self.task.layout.split(self._begin(self._rngs, options)), {}

    def step(self, actions: np.ndarray) -> tuple[Observation, Any, Any, Any, dict[str, Any]]:
        if not self._rngs:
            raise gymnasium.error.ResetNeeded("call reset before step")
        terminated = np.zeros(self.num_envs, bool)
        if self._steps == self._limit:
            return self.reset()[0], np.zeros(self.num_envs), terminated, terminated.copy(), {}
        rows = self.simulator.step(self._checked(actions))
        self._steps += 1
        distance = self.simulator.distance()
        info = {
            "is_success": self.task.succeeds(distance).astype(float),
            "_is_success": ~terminated,
        }
        truncated = np.full(self.num_envs, self._steps == self._limit)
        return self.task.layout.split(rows), self.task.reward(distance), terminated, truncated, info

    def render(self) -> Any:
        return tuple(self._open(Camera).render(index) for index in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        self._close_display()
