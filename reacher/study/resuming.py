"""Fits a plan to what its folder already holds, so that a sweep loses and mixes nothing."""

from dataclasses import replace

from reacher.config import Config
from reacher.config.loading import differences
from reacher.errors import InputError
from reacher.runs import finished_run
from reacher.study.folder import Entry, Study
from reacher.study.plan import Plan
from reacher.study.testing import distinct
from reacher.study.variants import Cell
from reacher.training.checking import with_history


def with_stored_seeds(plan: Plan, stored: Study) -> Plan:
    """The plan, with the other seeds of its variants that the folder holds.

    Refuses a plan that would drop any other cell from the results.
    """
    variants: dict[str, dict[int | None, Cell]] = {}
    for cell in plan.cells:
        variants.setdefault(cell.variant, {})[cell.seed] = cell
    known = {entry.variant for entry in stored.record.cells}
    new_yardsticks = [cell for cell in plan.cells if cell.yardstick and cell.variant not in known]
    for entry in stored.record.cells:
        seeds, has_files = variants.get(entry.variant, {}), stored.cell_path(entry.folder).exists()
        if entry.seed in seeds or (not has_files and stored.record.name == plan.name):
            continue
        if entry.seed is not None and seeds and None not in seeds:
            seeds[entry.seed] = next(iter(seeds.values())).with_seed(entry.seed)
        elif not _has_successor(entry, new_yardsticks, stored):
            raise InputError(
                f"{stored.path} holds the study {stored.record.name}, whose variant "
                f"{entry.variant} this one lacks; add that variant, or choose another --out"
            )
    return replace(plan, cells=[cell for seeds in variants.values() for cell in seeds.values()])


def with_stored_histories(plan: Plan, stored: Study) -> Plan:
    """Where the study leaves `agent.history` open, a variant keeps that of its stored runs."""
    histories: dict[str, int] = {}
    for entry in stored.record.cells:
        if entry.variant not in histories and (run := stored.stored_run(entry.folder)):
            histories[entry.variant] = int(run.settings["agent.history"])
    cells = [
        cell.model_copy(update={"config": with_history(cell.config, histories[cell.variant])})
        if cell.variant in histories
        else cell
        for cell in plan.cells
    ]
    return replace(plan, cells=cells)


def _follows_configs(stored: Study) -> bool:
    """Whether the study's yardsticks take their names and envs from configs beside them."""
    return any(entry.seed is not None for entry in stored.record.cells)


def _has_successor(entry: Entry, new_yardsticks: list[Cell], stored: Study) -> bool:
    """Whether the entry is a yardstick that the plan has under another name."""
    record = stored.stored_cell(entry.folder)
    if entry.seed is not None or not record:
        return entry.seed is None and bool(new_yardsticks)
    return any(
        cell.yardstick == record.cell.yardstick
        and (_follows_configs(stored) or cell.tests == distinct(record.cell.tests))
        for cell in new_yardsticks
    )


def unfinished_cells(plan: Plan, stored: Study) -> list[Cell]:
    """The cells that lack current results. Refuses stored ones that have other settings."""
    return [cell for cell in plan.cells if not _is_finished(cell, stored)]


def _is_finished(cell: Cell, study: Study) -> bool:
    record = study.stored_cell(cell.folder)
    if not cell.yardstick:
        if not record and not study.stored_run(cell.folder):
            return False
        run = finished_run(study.cell_path(cell.folder))
        current = record is not None and record.describes(run)
        if not current and not run.finished:
            raise InputError(f"{run.path} is being extended; finish that: {run.resume_command}")
        _require_same_config(record.cell.config if record and current else run.config, cell, study)
        if not current:
            return False
    if not record:
        return False
    if (record.cell.yardstick, distinct(record.cell.tests)) == (cell.yardstick, cell.tests):
        return True
    if cell.yardstick and _follows_configs(study):
        return False
    raise _other_settings(cell, study, "its tests under evaluate have changed")


def _require_same_config(stored: Config, cell: Cell, study: Study) -> None:
    changes = differences(with_history(stored), with_history(cell.config))
    if not changes:
        return
    error = _other_settings(cell, study, "; ".join(changes.values()))
    if changes.keys() == {"train.steps"}:
        raise InputError(
            f"{error}, move that cell out of the study, or extend the cells and the study "
            "to the same train.steps"
        )
    raise error


def _other_settings(cell: Cell, study: Study, changes: str) -> InputError:
    return InputError(
        f"{study.path} holds {cell.folder} with other settings ({changes}); choose another --out"
    )
