"""The learning curve: a row every `train.log_every` transitions."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from reacher.config import Config
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.evaluation.players import policy_player
from reacher.evaluation.results import Evaluation
from reacher.policy import Policy

if TYPE_CHECKING:
    from reacher.agents.practice import Practice

OnTrainingProgress = Callable[[int, int, float | None], None]
"""Called with the steps done, the total, and the latest success rate in training."""
OnRow = Callable[[dict[str, float]], object]
"""Called with each row of progress.csv, less its empty cells. Returning True ends the run."""


class Watchers(NamedTuple):
    on_progress: OnTrainingProgress | None = None
    on_row: OnRow | None = None


class Curve:
    """Keeps the rows of progress.csv, and a clock that stands still during evaluation."""

    def __init__(self, config: Config, folder: Path, monitors: list[Trial], threads: int) -> None:
        self.rows: list[dict[str, float]] = []
        self._monitors, self._threads = monitors, threads
        self._started = time.perf_counter()
        self._board = None
        if config.train.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(str(folder / "tensorboard"))

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self._started, 3)

    @property
    def logged_steps(self) -> int:
        return int(self.rows[-1]["steps"]) if self.rows else 0

    @property
    def success_rate(self) -> float | None:
        return next((r["success_rate"] for r in reversed(self.rows) if "success_rate" in r), None)

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        paused = time.perf_counter()
        try:
            yield
        finally:
            self._started += time.perf_counter() - paused

    def state(self) -> dict[str, Any]:
        return {"rows": self.rows, "seconds": self.seconds}

    def restore(self, state: dict[str, Any]) -> None:
        self.rows, self._started = state["rows"], time.perf_counter() - state["seconds"]

    def log(
        self,
        practice: "Practice",
        figures: Mapping[str, float],
        policy: Callable[[], Policy],
        check_stop: Callable[[], None],
    ) -> None:
        """Add a row. If `check_stop` raises, nothing has changed."""
        steps, (episodes, *sums) = practice.steps, practice.tally
        own = {"steps": steps, "seconds": self.seconds, "episodes": practice.finished_episodes}
        if episodes:
            names = ("reward", "success_rate", "hit_rate")
            own |= {name: float(sum_ / episodes) for name, sum_ in zip(names, sums, strict=True)}
        if self._monitors:
            own |= self._monitor(policy, check_stop)
        practice.tally[:] = 0
        if self._board:
            for name, value in ({f"train/{k}": v for k, v in figures.items()} | own).items():
                self._board.add_scalar(name, value, steps)
            self._board.flush()
        row = {**figures, **own}
        if self.rows and self.logged_steps == steps:  # A run that ends where it had stopped.
            row = self.rows.pop() | row
        self.rows.append({k: v if type(v) is int else round(float(v), 6) for k, v in row.items()})

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _monitor(
        self, policy: Callable[[], Policy], check_stop: Callable[[], None]
    ) -> dict[str, float]:
        values = {}
        with self.clock_stopped():
            player = policy_player(policy())
            for trial in self._monitors:
                columns = run_episodes(trial, player, self._threads, each_step=check_stop)
                result = Evaluation("", trial, *columns)
                values[f"hit_{result.region}"] = result.hit
                values[f"held_{result.region}"] = result.summary()["held"]
        return values
