"""The one simulator, which training, evaluation, video and the Gymnasium classes all step."""

import numpy as np

from reacher.errors import ReacherError
from reacher.sim.gaps import ActionDelay, add_noise, draw_dynamics
from reacher.sim.robot import Robot
from reacher.sim.task import Episode, Task, goal_distance


class Simulator:
    """`count` episodes that run in step. None depends on the others, or on earlier ones."""

    def __init__(self, task: Task, count: int, threads: int = 1, sense_table: bool = False) -> None:
        self.task = task
        self.robot = Robot(task, count, threads, sense_table)
        self.goals = np.zeros((count, 3))
        self.achieved = self.robot.readings[task.achiever]
        """The true position of what must get to the goal. Live: each step overwrites it."""
        sensors = [self.robot.readings[reading.name] for reading in task.layout.readings[:-2]]
        self._row_parts = [*sensors, self.achieved, self.goals]

    def reset(self, episodes: list[Episode]) -> np.ndarray:
        """Begin an episode in every simulation, and return their flat observations."""
        self._episodes = episodes
        self._delay = ActionDelay(self.task, len(episodes))
        self.goals[:] = [episode.goal for episode in episodes]
        draw_dynamics(self.robot, episodes)
        self.robot.reset(episodes)
        return self._observe()

    def step(self, actions: np.ndarray, active: np.ndarray | None = None) -> np.ndarray:
        """Step all simulations, or the `active` ones only, and return all flat observations."""
        if np.count_nonzero(np.isfinite(actions)) < actions.size:
            raise ReacherError("the policy gave an action that is NaN or infinite")
        self.robot.step(self._delay(np.minimum(np.maximum(actions, -1), 1)), active)
        return self._observe()

    def distance(self) -> np.ndarray:
        """The true distance to each goal, whatever the sensors say."""
        return goal_distance(self.achieved, self.goals)

    def met(self) -> np.ndarray:
        """Which goals count as met. Crushing the object into the soft table meets no buried one."""
        return self.task.succeeds(self.distance()) & ~self.task.buried(self.goals)

    def _observe(self) -> np.ndarray:
        rows = np.concatenate(self._row_parts, axis=1)
        if self.task.env.sensor_noise:
            add_noise(rows, self.task, self._episodes)
        return rows
