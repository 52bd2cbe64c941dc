"""One cell's work: train, test, and store the results beside the run."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, model_validator

from reacher import parts
from reacher.evaluation.episodes import Trial
from reacher.evaluation.scoring import run_trials
from reacher.evaluation.subjects import as_subject
from reacher.files import write_atomically
from reacher.runs import Run, finished_run
from reacher.runs.folder import FORMAT, POLICY
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import make_task
from reacher.study.variants import Cell
from reacher.training.checking import with_history
from reacher.training.starting import train

CELL_FILE = "cell.json"
COSTS = ("steps", "steps_to_95", "seconds", "seconds_to_95", "demonstrations")


class CellRecord(BaseModel):
    """The content of cell.json."""

    format: int = FORMAT
    cell: Cell
    results: list[dict[str, int | float | None]]
    """The measures and costs for each of the cell's tests."""
    policy: str | None = None
    """The checksum of the policy that was tested."""

    @model_validator(mode="after")
    def _from_before_memories(self) -> Self:
        if self.format == 1:
            self.cell.config = with_history(self.cell.config, 0)
        return self

    def describes(self, run: Run) -> bool:
        """Whether the results are those of the run's policy, which an extension replaces."""
        if self.policy:
            return self.policy == run.record.checksums.get(POLICY)
        return run.has_policy and self.results[0]["steps"] == run.policy_steps


def curve_column(progress: list[dict[str, Any]]) -> str:
    """Held in the first of `train.eval_regions`, if there is one; else success in training."""
    columns = progress[0] if progress else {}
    return next((name for name in columns if name.startswith("held_")), "success_rate")


def _costs(run: Run) -> dict[str, Any]:
    progress = run.progress()
    column = curve_column(progress)
    if column == "success_rate":  # Rows that hold a demonstration are the script's success.
        settings = run.config.agent
        shown = parts.find("agent", settings.algorithm).demonstrations(settings)
        before = [0, *(row["episodes"] for row in progress)]
        progress = [row for row, n in zip(progress, before, strict=False) if (n or 0) >= shown]
    good = next((row for row in progress if (row[column] or 0) >= 0.95), None)
    reached = (int(good["steps"]), good["seconds"]) if good else (None, None)
    record = run.record
    costs = (record.steps, reached[0], record.seconds, reached[1], record.demonstrations)
    return dict(zip(COSTS, costs, strict=True))


def train_cell(cell: Cell, folder: Path, threads: int) -> None:
    train(cell.config, out=folder, threads=threads)


def score_cell(cell: Cell, folder: Path, threads: int) -> None:
    """Test the run in `folder`, or the cell's yardstick, and write cell.json there."""
    run = None if cell.yardstick else finished_run(folder)
    subject = as_subject(run or cell.yardstick)
    trials = [
        Trial(
            make_task(test.env), Stream(Purpose.TESTING, test.seed), test.episodes, test.until_hit
        )
        for test in cell.tests
    ]
    costs = _costs(run) if run else {}
    results = [
        each.measures() | costs
        for each in run_trials([(subject, t) for t in trials], threads, None)
    ]
    policy = run.record.checksums[POLICY] if run else None
    record = CellRecord(cell=cell, results=results, policy=policy)
    write_atomically(folder / CELL_FILE, record.model_dump_json())
