"""One Gymnasium environment."""

from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle

from reacher.envs.arguments import env_config, place, placements, shaped
from reacher.envs.display import Display, checked_mode
from reacher.envs.stock import NOT_STARTED, StockFetch, task_spaces
from reacher.errors import InputError
from reacher.sim.framing import HEIGHT, WIDTH
from reacher.sim.layout import Observation
from reacher.sim.simulator import Simulator
from reacher.sim.task import make_task


class FetchEnv(StockFetch, EzPickle):
    """`gymnasium.make("reacher/Reach-v0", region="0.6x1.1x0.6")`.

    Settings are the `env` keys of a config. A copy is made anew from the same arguments.
    """

    def __init__(
        self,
        render_mode: str | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
        **settings: Any,
    ) -> None:
        EzPickle.__init__(self, render_mode, width, height, **settings)
        self.render_mode = checked_mode(render_mode, self.metadata["render_modes"])
        task = make_task(env_config(settings))
        self.simulator = Simulator(task, 1)
        super().__init__(task, Display(self.simulator, width, height), np.zeros(task.layout.size))
        self.observation_space, self.action_space = task_spaces(task)
        self._started = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options` may hold `goal` (x, y, z) and, in the object tasks, `object` (x, y)."""
        placed = placements(options, self.task, 1)
        super().reset(seed=seed)
        episode = self.draw_episode()
        for name, [point] in placed.items():
            place(episode, name, point)
        rows = self.simulator.reset([episode])
        self._goal, self._started = self.simulator.goals[0].copy(), True
        return self._show(rows[0]), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._started:
            raise ResetNeeded(NOT_STARTED)
        simulator = self.simulator
        simulator.set_goals(self._goal)
        rows = simulator.step(shaped(action, self.action_space.shape)[None])
        if simulator.paths is not None:
            self._goal = simulator.goals[0].copy()
        info = {"is_success": float(self.task.met(simulator)[0])}
        for name, values in simulator.facts.items():
            info[name] = float(values[0])
        return self._show(rows[0]), float(simulator.reward()[0]), False, False, info

    def _show(self, row: np.ndarray) -> Observation:
        self._observed[:] = row
        if self.render_mode == "human":
            self.render()
        return self.task.layout.split(row)

    def render(self) -> Any:
        if self.render_mode is None:
            raise InputError("pass render_mode to gymnasium.make before calling render")
        self.simulator.set_goals(self._goal)
        human = self.render_mode == "human"
        return (self._display.window() if human else self._display.camera()).render()

    def close(self) -> None:
        self._display.close()
