"""One seed of a trial, or of the final test, as a worker runs it."""

import math
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from reacher.config.keys import build
from reacher.config.schema import MAX_SNAPSHOTS
from reacher.evaluation.scoring import run_trials
from reacher.evaluation.subjects import Evaluable, as_subject
from reacher.files import write_atomically
from reacher.runs import Run, open_run
from reacher.sim.streams import Purpose
from reacher.study.cell import CELL_FILE
from reacher.study.variants import Cell
from reacher.training.starting import train


class Score(BaseModel):
    seed: int | None
    by_region: dict[str, float] = {}
    """The share of successes."""
    final_error: float | None = None
    steps: int | None = None
    """Those of the policy that was scored."""
    seconds: float | None = None
    error: str | None = None

    @property
    def success(self) -> float:
        """A training that failed has none."""
        return fmean(self.by_region.values()) if self.by_region else 0.0

    def reaches(self, target: float) -> bool:
        return self.success >= target - 1e-9


def score_seed(
    purpose: Purpose, target: float | None, cell: Cell, folder: Path, threads: int
) -> None:
    """With a `target`, training is scored at each row of its curve, and ends once it is there."""
    reached: list[Score] = []

    def measure(policy: Evaluable) -> Score:
        subject = as_subject(policy)
        results = run_trials([(subject, t.trial(purpose)) for t in cell.tests], threads, None)
        errors = [e for each in results if (e := each.measures().get("final_error")) is not None]
        score = Score(
            seed=cell.seed,
            by_region={r.region: r.hit if r.held is None else r.held for r in results},
            final_error=fmean(errors) if errors else None,
        )
        if isinstance(policy, Run):
            score.steps, score.seconds = policy.policy_steps, policy.policy_seconds
        return score

    def on_row(row: dict[str, float]) -> bool:
        run = open_run(folder)
        if target and not run.finished:
            score = measure(run.at(int(row["steps"])))
            reached.extend([score] if score.reaches(target) else [])
        return bool(reached)

    policy: Evaluable = cell.yardstick
    if not policy:
        own = cell.config.train
        every = max(own.log_every, math.ceil(own.steps / MAX_SNAPSHOTS))
        changes = {"train.log_every": every, "train.keep_every": every if target else 0}
        policy = train(build(changes, cell.config), out=folder, threads=threads, on_row=on_row)
    score = reached[0] if reached else measure(policy)
    write_atomically(folder / CELL_FILE, score.model_dump_json())
