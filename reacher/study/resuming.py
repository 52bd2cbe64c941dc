"""Fits a plan to what its folder already holds, so that a sweep loses and mixes nothing."""

from dataclasses import replace
from typing import Literal, NamedTuple

from reacher.config import Config
from reacher.config.loading import differences
from reacher.errors import InputError
from reacher.runs import finished_run
from reacher.runs.copying import policy_config
from reacher.study.folder import Entry, Study
from reacher.study.plan import Plan
from reacher.study.testing import distinct
from reacher.study.variants import Cell
from reacher.training.checking import with_history


class Work(NamedTuple):
    """What a sweep has to do for a cell."""

    cell: Cell
    action: Literal["train", "test", "skip"]
    tests: int
    """How many of its tests must be run."""


def plan_work(plan: Plan, stored: Study | None) -> list[Work]:
    """For each cell of the plan, and of the folder's other seeds. Refuses what does not fit."""
    if not stored:
        return [_from_scratch(cell) for cell in plan.cells]
    plan = _with_stored_histories(_with_stored_seeds(plan, stored), stored)
    return [_work(cell, stored) for cell in plan.cells]


def _with_stored_seeds(plan: Plan, stored: Study) -> Plan:
    """Refuses a plan that would drop any other cell from the results."""
    variants: dict[str, list[Cell]] = {}
    for cell in plan.cells:
        variants.setdefault(cell.variant, []).append(cell)
    planned = {cell.folder for cell in plan.cells}
    known = {entry.variant for entry in stored.record.cells}
    new_yardsticks = [cell for cell in plan.cells if cell.yardstick and cell.variant not in known]
    for entry in stored.record.cells:
        cells, has_files = variants.get(entry.variant), stored.cell_path(entry.folder).exists()
        if entry.folder in planned or (not has_files and stored.record.name == plan.name):
            continue
        if entry.source and cells:  # A copy of a run that the variant no longer lists.
            continue
        if entry.seed is not None and cells and cells[0].is_trained_here:
            cells.append(cells[0].with_seed(entry.seed))
        elif not _has_successor(entry, new_yardsticks, stored):
            raise InputError(
                f"{stored.path} holds the study {stored.record.name}, whose variant "
                f"{entry.variant} this one lacks; add that variant, or choose another --out"
            )
    return replace(plan, cells=[cell for cells in variants.values() for cell in cells])


def _with_stored_histories(plan: Plan, stored: Study) -> Plan:
    """Where the study leaves `agent.history` open, a variant keeps that of its stored runs."""
    histories: dict[str, int] = {}
    for entry in (entry for entry in stored.record.cells if not entry.source):
        if entry.variant not in histories and (run := stored.stored_run(entry.folder)):
            histories[entry.variant] = int(run.settings["agent.history"])
    cells = [
        cell.model_copy(update={"config": with_history(cell.config, histories[cell.variant])})
        if cell.variant in histories
        else cell
        for cell in plan.cells
    ]
    return replace(plan, cells=cells)


def _has_successor(entry: Entry, new_yardsticks: list[Cell], stored: Study) -> bool:
    """Whether the entry is a yardstick that the plan has under another name."""
    record = stored.stored_cell(entry.folder)
    if entry.seed is not None or not record:
        return entry.seed is None and bool(new_yardsticks)
    follows_configs = any(entry.seed is not None for entry in stored.record.cells)
    return any(
        cell.yardstick == record.cell.yardstick
        and (follows_configs or cell.tests == distinct(record.cell.tests))
        for cell in new_yardsticks
    )


def _from_scratch(cell: Cell) -> Work:
    return Work(cell, "train" if cell.is_trained_here else "test", len(cell.tests))


def _work(cell: Cell, study: Study) -> Work:
    record = study.stored_cell(cell.folder)
    if not cell.yardstick:
        if not record and not study.stored_run(cell.folder):
            return _from_scratch(cell)
        run = finished_run(study.cell_path(cell.folder))
        if record and not record.describes(run):
            record = None
        _require_same_config(record.cell.config if record else policy_config(run), cell, study)
    if record and record.serves(cell):
        return Work(cell, "skip", 0)
    return Work(cell, "test", record.known(cell).count(None) if record else len(cell.tests))


def _require_same_config(stored: Config, cell: Cell, study: Study) -> None:
    changes = differences(with_history(stored), with_history(cell.config))
    if not changes:
        return
    error = (
        f"{study.path} holds {cell.folder} with other settings ({'; '.join(changes.values())}); "
        "choose another --out"
    )
    if changes.keys() == {"train.steps"}:
        error += (
            ", move that cell out of the study, or extend the cells and the study "
            "to the same train.steps"
        )
    raise InputError(error)
