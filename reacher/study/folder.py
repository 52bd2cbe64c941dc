"""A study's folder: its plan, its cells, and the results that follow from them."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from reacher.errors import InputError
from reacher.files import PathLike, partial_name, write_atomically, write_csv
from reacher.runs import STUDY_FILE, Run, finished_run
from reacher.runs.folder import FORMAT, read_record
from reacher.sim.tasks import TASKS
from reacher.study.cell import CELL_FILE, COSTS, MEASURES, CellRecord
from reacher.study.plan import Plan, varied_settings

RESULTS = "results.csv"
CELLS = "cells"


class Entry(BaseModel):
    """What study.json keeps of a cell, so that it shows in the results before it has any."""

    folder: str = Field(pattern=r"^[a-z0-9_=-][a-z0-9_.=-]*$")
    variant: str
    seed: int | None
    settings: dict[str, int | float | str]
    tests: list[tuple[str, str, str]]
    """The name, region and anchor of each."""


class StudyRecord(BaseModel):
    """The content of study.json."""

    format: int = FORMAT
    name: str
    episodes: int
    until_hit: bool
    in_paper: bool
    """Whether every cell has the task of the paper's Table I."""
    cells: list[Entry]

    @classmethod
    def of(cls, plan: Plan) -> "StudyRecord":
        entries = [
            Entry(
                folder=cell.folder,
                variant=cell.variant,
                seed=cell.seed,
                settings=varied_settings(cell, plan),
                tests=[(test.name, test.region, test.anchor) for test in cell.tests],
            )
            for cell in plan.cells
        ]
        test = plan.cells[0].tests[0]
        return cls(
            name=plan.name,
            episodes=test.episodes,
            until_hit=test.until_hit,
            in_paper=all(TASKS[cell.config.env.task].in_paper for cell in plan.cells),
            cells=entries,
        )


@dataclass(frozen=True)
class Study:
    """A study's folder, as it is when its results are first read."""

    path: Path
    record: StudyRecord

    @property
    def measure(self) -> str:
        """What the statistics are of."""
        return "hit" if self.record.until_hit else "held"

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """The rows of results.csv: one for each cell and test, failed and pending ones too."""
        return [row for entry in self.record.cells for row in self._rows(entry)]

    @property
    def failures(self) -> dict[str, str]:
        return {row["run"]: row["error"] for row in self.results if row["status"] == "failed"}

    def runs(self, variant: str) -> list[Run]:
        """The variant's finished runs."""
        entries = (e for e in self.record.cells if e.variant == variant and e.seed is not None)
        folders = (self.path / CELLS / entry.folder for entry in entries)
        return [finished_run(folder) for folder in folders if folder.exists()]

    def stored_cell(self, folder: str) -> CellRecord | None:
        path = self.path / CELLS / folder
        try:
            return read_record(path / CELL_FILE, CellRecord) if path.exists() else None
        except InputError as error:
            raise InputError(f"{error}; delete {path} to run that cell again") from None

    def store_cell(self, folder: str, files: Mapping[str, bytes]) -> None:
        """The cell's folder appears whole or not at all."""
        path = self.path / CELLS / folder
        partial = partial_name(self.path / folder)
        try:
            for name, content in files.items():
                if not (partial / name).resolve().is_relative_to(partial.resolve()):
                    raise InputError(f"a worker sent a file outside its cell: {name}")
                write_atomically(partial / name, content)
            path.parent.mkdir(exist_ok=True)
            partial.rename(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        self._failure_note(folder).unlink(missing_ok=True)

    def store_failure(self, folder: str, reason: str) -> None:
        write_atomically(self._failure_note(folder), reason)

    def write_plan(self) -> None:
        write_atomically(self.path / STUDY_FILE, self.record.model_dump_json() + "\n")

    def write_results(self) -> None:
        write_csv(self.path / RESULTS, self.results)

    def _failure_note(self, folder: str) -> Path:
        return self.path / CELLS / f"{folder}.failed"

    def _rows(self, entry: Entry) -> Iterator[dict[str, Any]]:
        stored, note = self.stored_cell(entry.folder), self._failure_note(entry.folder)
        error = note.read_text("utf-8") if not stored and note.exists() else None
        results = stored.results if stored else [{}] * len(entry.tests)
        if len(results) != len(entry.tests):
            raise InputError(f"{self.path / CELLS / entry.folder} does not match {STUDY_FILE}")
        for (test, region, anchor), result in zip(entry.tests, results, strict=True):
            yield {
                "variant": entry.variant,
                "seed": entry.seed,
                **entry.settings,
                "run": f"{CELLS}/{entry.folder}",
                "status": "finished" if stored else "pending" if error is None else "failed",
                "test": test,
                "region": region,
                "anchor": anchor,
                "episodes": self.record.episodes,
                **{name: result.get(name) for name in (*MEASURES, *COSTS)},
                "error": error,
            }


def open_study(path: PathLike) -> Study:
    """Open the folder that `sweep` wrote, whether it is complete or not."""
    return Study(Path(path), read_record(Path(path) / STUDY_FILE, StudyRecord))
