"""One cell's work: train, test, and store the results beside the run."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, model_validator

from reacher import parts
from reacher.evaluation.scoring import run_trials
from reacher.evaluation.subjects import as_subject
from reacher.files import write_atomically
from reacher.runs import Run, finished_run
from reacher.runs.folder import FORMAT, read_record
from reacher.study.testing import distinct
from reacher.study.variants import Cell
from reacher.training.checking import with_history
from reacher.training.starting import train

CELL_FILE = "cell.json"
COSTS = ("steps", "steps_to_95", "seconds", "seconds_to_95", "demonstrations")
Result = dict[str, int | float | None]


class CellRecord(BaseModel):
    """The content of cell.json."""

    format: int = FORMAT
    cell: Cell
    results: list[Result]
    """The measures and costs for each of the cell's tests."""
    policy: str | None = None
    """The checksum of the policy that was tested."""
    metrics: list[str] | None = None
    """The registered metrics that were measured. None in format 1, which had other measures."""

    @model_validator(mode="after")
    def _from_before_memories(self) -> Self:
        if self.format == 1:
            self.cell.config = with_history(self.cell.config, 0)
        return self

    def describes(self, run: Run) -> bool:
        """Whether the results are those of the run's policy, which an extension replaces."""
        if self.policy:
            return self.policy == run.policy_checksum
        return run.has_policy and self.results[0]["steps"] == run.policy_steps

    def serves(self, cell: Cell) -> bool:
        """Whether it has all of the cell's tests, under their present names."""
        if self.metrics is None:
            return (self.cell.yardstick, distinct(self.cell.tests)) == (cell.yardstick, cell.tests)
        own = {test.key: test.content for test in self.cell.tests}
        return self._is_as_today(cell) and all(own.get(t.key) == t.content for t in cell.tests)

    def known(self, cell: Cell) -> list[Result | None]:
        """For each of the cell's tests, the result that running it would give, if it has that."""
        own = dict(zip((test.content for test in self.cell.tests), self.results, strict=False))
        usable = own if self._is_as_today(cell) else {}
        return [usable.get(test.content) for test in cell.tests]

    def _is_as_today(self, cell: Cell) -> bool:
        measured = self.metrics is not None and parts.named("metric").keys() <= set(self.metrics)
        return measured and self.cell.yardstick == cell.yardstick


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
    seconds = None if record.imported else record.seconds
    costs = (record.steps, reached[0], seconds, reached[1], record.demonstrations)
    return dict(zip(COSTS, costs, strict=True))


def train_cell(cell: Cell, folder: Path, threads: int) -> None:
    train(cell.config, out=folder, threads=threads)


def score_cell(cell: Cell, folder: Path, threads: int) -> None:
    """Give the run in `folder`, or the yardstick, the tests that cell.json there lacks."""
    run = None if cell.yardstick else finished_run(folder)
    subject, path = as_subject(run or cell.yardstick), folder / CELL_FILE
    stored = read_record(path, CellRecord) if path.exists() else None
    current = stored and (not run or stored.describes(run))
    known = stored.known(cell) if stored and current else [None] * len(cell.tests)
    costs, results = _costs(run) if run else {}, []
    for test, result in zip(cell.tests, known, strict=True):
        if result is None:
            result = run_trials([(subject, test.trial())], threads, None)[0].measures() | costs
        results.append(result)
    policy, metrics = run and run.policy_checksum, list(parts.named("metric"))
    record = CellRecord(cell=cell, results=results, policy=policy, metrics=metrics)
    write_atomically(path, record.model_dump_json())
