"""The learning curve: SB3's logger, fed a row every `train.log_every` transitions."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.logger import KVWriter, Logger, TensorBoardOutputFormat

from reacher.config import Config
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.evaluation.results import Evaluation
from reacher.learn.vec_env import TrainingEnv
from reacher.policy import Policy
from reacher.sim.layout import Observation


class Curve(KVWriter):
    """Keeps the rows of progress.csv, and a clock that stands still during evaluation."""

    def __init__(self, config: Config, folder: Path, monitors: list[Trial], threads: int) -> None:
        self.rows: list[dict[str, float]] = []
        self.monitors, self._threads = monitors, threads
        self._started = time.perf_counter()
        outputs: list[KVWriter] = [self]
        if config.train.tensorboard:
            outputs.append(TensorBoardOutputFormat(str(folder / "tensorboard")))
        self.logger = Logger(None, outputs)

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self._started, 3)

    @property
    def logged_steps(self) -> int:
        return int(self.rows[-1]["steps"]) if self.rows else 0

    @property
    def success_rate(self) -> float | None:
        return next((r["success_rate"] for r in reversed(self.rows) if "success_rate" in r), None)

    def state(self) -> dict[str, Any]:
        return {"rows": self.rows, "seconds": self.seconds, "unlogged": self.logger.name_to_value}

    def restore(self, state: dict[str, Any]) -> None:
        self.rows, self._started = state["rows"], time.perf_counter() - state["seconds"]
        for name, value in state.get("unlogged", {}).items():
            self.logger.record(name, value)

    def log(
        self, steps: int, env: TrainingEnv, policy: Policy, check_stop: Callable[[], None]
    ) -> None:
        """Add a row. If `check_stop` raises, nothing has changed."""
        values = {"steps": steps, "seconds": self.seconds, "episodes": env.finished_episodes}
        episodes, *sums = env.tally
        if episodes:
            names = ("reward", "success_rate", "hit_rate")
            values |= {name: float(sum_ / episodes) for name, sum_ in zip(names, sums, strict=True)}
        values |= self._monitor(policy, check_stop)
        env.tally[:] = 0
        for name, value in values.items():
            self.logger.record(name, value)
        self.logger.dump(steps)

    def _monitor(self, policy: Policy, check_stop: Callable[[], None]) -> dict[str, float]:
        def act(observation: Observation) -> np.ndarray:
            check_stop()
            return policy(observation)

        values, paused = {}, time.perf_counter()
        try:
            for trial in self.monitors:
                result = Evaluation("", trial, *run_episodes(trial, act, self._threads))
                values[f"hit_{result.region}"] = result.hit
                values[f"held_{result.region}"] = result.summary()["held"]
        finally:
            self._started += time.perf_counter() - paused
        return values

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        row = {key.removeprefix("train/"): value for key, value in key_values.items()}
        if self.rows and self.logged_steps == step:  # A run that ends where it had stopped.
            row = self.rows.pop() | row
        self.rows.append(
            {k: v if isinstance(v, int) else round(float(v), 6) for k, v in row.items()}
        )

    def close(self) -> None:
        """The run's writer stores the rows."""
