"""A study's folder: its plan, its cells, and the results that follow from them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from reacher import parts
from reacher.errors import InputError
from reacher.files import PathLike, write_atomically, write_csv
from reacher.paper.table import is_the_papers
from reacher.runs import STUDY_FILE, Run, finished_run, open_run
from reacher.runs.copying import store_folder
from reacher.runs.folder import FORMAT, RECORD, checksum, read_record
from reacher.study.cell import CELL_FILE, COSTS, CellRecord
from reacher.study.conditions import Conditions, conditions_of, region_columns
from reacher.study.plan import Plan, varied_settings
from reacher.study.testing import TestKey

RESULTS = "results.csv"
CELLS = "cells"
OUTDATED = "its run was extended after its tests"
FIRST_MEASURES = ("hit", "held", "final_error", "steps_to_hit")
_State = tuple[str, str | None, Mapping[Any, dict[str, Any]]]


class Entry(BaseModel):
    """What study.json keeps of a cell, so that it shows in the results before it has any."""

    folder: str = Field(pattern=r"^[a-z0-9_=-][a-z0-9_.=-]*$")
    variant: str
    seed: int | None
    settings: dict[str, int | float | str]
    tests: list[tuple[str, str, str]]
    """The name, region and anchor of each."""
    source: str | None = None
    """The finished run that it is a copy of."""
    superseded: str | None = None
    """The checksum of a cell.json whose results are not those of this plan."""


class StudyRecord(BaseModel):
    """The content of study.json."""

    format: int = FORMAT
    name: str
    episodes: int
    until_hit: bool
    in_paper: bool
    """Whether every cell has the task of the paper's Table I."""
    cells: list[Entry]
    conditions: dict[str, Conditions] = {}
    """By variant."""
    plugins: dict[str, parts.Origin] = {}
    """As in run.json."""

    @classmethod
    def of(cls, plan: Plan, superseded: Mapping[str, str | None]) -> "StudyRecord":
        entries = [
            Entry(
                folder=cell.folder,
                variant=cell.variant,
                seed=cell.seed,
                settings=varied_settings(cell, plan),
                tests=[test.key for test in cell.tests],
                source=cell.source and cell.source.name,
                superseded=superseded.get(cell.folder),
            )
            for cell in plan.cells
        ]
        test = plan.cells[0].tests[0]
        variants = {cell.variant: cell for cell in plan.cells}
        return cls(
            name=plan.name,
            episodes=test.episodes,
            until_hit=test.until_hit,
            in_paper=all(is_the_papers(cell.config.env) for cell in variants.values()),
            cells=entries,
            conditions=conditions_of(variants.values()),
            plugins=parts.origins(
                {part for cell in variants.values() for part in cell.config.parts}
            ),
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
        """The rows of results.csv: one for each cell and test, whether it has results or not."""
        states = zip(self.record.cells, self._states, strict=True)
        return [row for entry, state in states for row in self._rows(entry, *state)]

    @cached_property
    def measures(self) -> list[str]:
        """The columns of results.csv that tests fill, with the metrics of every task in it."""
        results = (result for *_, by_test in self._states for result in by_test.values())
        found = (name for result in results for name in result if name not in COSTS)
        return list(dict.fromkeys(chain(FIRST_MEASURES, found)))

    @cached_property
    def _states(self) -> list[_State]:
        return [self._state(entry) for entry in self.record.cells]

    @property
    def failures(self) -> dict[str, str]:
        return {row["run"]: row["error"] for row in self.results if row["status"] == "failed"}

    @cached_property
    def conditions(self) -> dict[str, Conditions]:
        """By variant. Where study.json lacks them, the variant's finished cells tell."""
        stored = (self.stored_cell(entry.folder) for entry in self.record.cells)
        return self.record.conditions or conditions_of(each.cell for each in stored if each)

    @cached_property
    def _setting_columns(self) -> list[str]:
        tests = (test for each in self.conditions.values() for test in each.numbers.values())
        return list(dict.fromkeys(chain.from_iterable(tests)))

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(entry.variant for entry in self.record.cells))

    @property
    def yardsticks(self) -> set[str | None]:
        stored = (self.stored_cell(e.folder) for e in self.record.cells if e.seed is None)
        return {each.cell.yardstick for each in stored if each}

    def runs(self, variant: str) -> list[Run]:
        """The runs of the variant's finished cells."""
        rows = (row for row in self.results if row["variant"] == variant)
        folders = [r["run"] for r in rows if r["status"] == "finished" and r["seed"] is not None]
        return [finished_run(self.path / folder) for folder in dict.fromkeys(folders)]

    def cell_path(self, folder: str) -> Path:
        return self.path / CELLS / folder

    def stored_cell(self, folder: str) -> CellRecord | None:
        """The cell's last results, which may be outdated. None if it was never tested."""
        path = self.cell_path(folder) / CELL_FILE
        with self._advice_on_damage(folder):
            return read_record(path, CellRecord) if path.exists() else None

    def cell_checksum(self, folder: str) -> str | None:
        path = self.cell_path(folder) / CELL_FILE
        return checksum(CELL_FILE, path.read_bytes()) if path.exists() else None

    def stored_run(self, folder: str) -> Run | None:
        path = self.cell_path(folder)
        with self._advice_on_damage(folder):
            return open_run(path) if (path / RECORD).exists() else None

    def store_cell(self, folder: str, files: Mapping[str, bytes]) -> None:
        """A new cell's folder appears whole or not at all. A stored one only takes new results."""
        path = self.cell_path(folder)
        if path.exists() and files.keys() == {CELL_FILE}:
            write_atomically(path / CELL_FILE, files[CELL_FILE])
        else:
            store_folder(path, files)
        self._failure_note(folder).unlink(missing_ok=True)

    def store_failure(self, folder: str, reason: str) -> None:
        write_atomically(self._failure_note(folder), reason)

    def write_plan(self) -> None:
        write_atomically(self.path / STUDY_FILE, self.record.model_dump_json() + "\n")

    def write_results(self) -> None:
        write_csv(self.path / RESULTS, self.results)

    @contextmanager
    def _advice_on_damage(self, folder: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            path = self.cell_path(folder)
            raise InputError(f"{error}; delete {path} to run that cell again") from None

    def _failure_note(self, folder: str) -> Path:
        return self.cell_path(f"{folder}.failed")

    def _state(self, entry: Entry) -> _State:
        """The cell's status, what is wrong with it, and its results by their tests' keys."""
        stored, note = self.stored_cell(entry.folder), self._failure_note(entry.folder)
        run = self.stored_run(entry.folder)
        if entry.superseded and entry.superseded == self.cell_checksum(entry.folder):
            stored = None
        if stored and (not run or stored.describes(run)):
            by_key = dict(zip((t.key for t in stored.cell.tests), stored.results, strict=False))
            if not by_key.keys() >= set(entry.tests):
                raise InputError(f"{self.cell_path(entry.folder)} does not match {STUDY_FILE}")
            return "finished", None, {key: by_key[TestKey(*key)] for key in entry.tests}
        if note.exists():
            return "failed", note.read_text("utf-8"), {}
        return ("outdated", OUTDATED, {}) if stored else ("pending", None, {})

    def _rows(
        self, entry: Entry, status: str, error: str | None, results: Mapping[Any, dict[str, Any]]
    ) -> Iterator[dict[str, Any]]:
        conditions = self.conditions.get(entry.variant)
        # A stored study can list one test twice, which must not count as two seeds.
        for key in dict.fromkeys(entry.tests):
            (test, region, anchor), result = key, results.get(key, {})
            numbers = conditions.numbers.get(test, {}) if conditions else {}
            yield {
                "variant": entry.variant,
                "seed": entry.seed,
                **entry.settings,
                "run": f"{CELLS}/{entry.folder}",
                "status": status,
                "test": test,
                "region": region,
                **region_columns(region),
                "anchor": anchor,
                **{name: numbers.get(name) for name in self._setting_columns},
                "episodes": self.record.episodes,
                **{name: result.get(name) for name in (*self.measures, *COSTS)},
                "error": error,
                "env_settings": conditions and conditions.env,
                "test_settings": conditions and conditions.tests.get(test),
                "source": entry.source,
            }


def open_study(path: PathLike) -> Study:
    """Open the folder that `sweep` wrote, whether it is complete or not."""
    record = read_record(Path(path) / STUDY_FILE, StudyRecord)
    parts.changed_plugins(record.plugins, path)  # Its cells' settings are those plug-ins' own.
    return Study(Path(path), record)
