"""`sweep`: do the training and the tests that a study's folder still lacks."""

import sys
from dataclasses import replace
from pathlib import Path

from reacher import parts
from reacher.config import Overrides
from reacher.errors import InputError, Interrupted
from reacher.evaluation.scoring import OnProgress
from reacher.files import PathLike, require_writable
from reacher.runs import RUNS, STUDY_FILE, finished_run
from reacher.runs.copying import standalone_files
from reacher.runs.writer import is_vacant, locked, require_unlocked
from reacher.study.cell import CELL_FILE, score_cell, train_cell
from reacher.study.executors import Pending, open_executor
from reacher.study.folder import Study, StudyRecord, open_study
from reacher.study.plan import Plan, plan_study
from reacher.study.resuming import Work, plan_work
from reacher.study.worker import Job
from reacher.threads import thread_budget
from reacher.training.checking import try_plugins


def sweep(
    study: PathLike,
    *,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overrides: Overrides | None = None,
    on_progress: OnProgress | None = None,
) -> Study:
    """Run a study, training and testing only what it lacks. Failed cells are in `Study.failures`.

    Args:
        study: A YAML path, or a shipped study's name.
        out: The study's folder. None: `runs/<study name>`.
        workers: Local processes. None: one for each core.
        scheduler: The address of a Dask scheduler, whose workers then run the cells.
        overrides: Settings for every cell, `seeds`, or keys under `evaluate`.
    """
    plan, path = _checked(study, out, overrides)
    plugins = parts.pack()
    with open_executor(workers, scheduler) as executor, locked(path):
        folder, work = _take_up(plan, path)
        at_once = min(executor.slots(), len(work) or 1)
        threads = 1 if scheduler else max(1, thread_budget(None) // at_once)
        try:
            pending = Pending[str](executor)
            for each in work:
                pending.add(each.cell.folder, _job(each, folder, threads, plugins))
            _store_outcomes(pending, folder, on_progress)
        except KeyboardInterrupt:
            raise Interrupted(
                "stopped; finished cells are kept, and the same command goes on"
            ) from None
        finally:
            folder = Study(path, folder.record)
            folder.write_results()
        return folder


def preview_sweep(
    study: PathLike,
    *,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overrides: Overrides | None = None,
) -> list[Work]:
    """What `sweep` would do for each cell. It refuses what `sweep` would, and writes nothing."""
    plan, path = _checked(study, out, overrides)
    parts.pack()
    with open_executor(workers, scheduler):
        require_unlocked(path)
        return plan_work(plan, open_study(path) if (path / STUDY_FILE).exists() else None)


def _checked(
    study: PathLike, out: PathLike | None, overrides: Overrides | None
) -> tuple[Plan, Path]:
    plan = plan_study(study, overrides)
    path = RUNS / plan.name if out is None else Path(out)
    if (path / STUDY_FILE).exists():
        for change in parts.changed_plugins(open_study(path).record.plugins, path):
            raise InputError(f"{change} was swept; restore it, or choose another --out")
    elif not is_vacant(path):
        raise InputError(f"{path} exists and is not a study; choose another --out")
    require_writable(path / STUDY_FILE)
    for config in {c.variant: c.config for c in plan.cells if not c.source}.values():
        try_plugins(config)
    return plan, path


def _take_up(plan: Plan, path: Path) -> tuple[Study, list[Work]]:
    """Write the plan into its folder. Returns the study, and what is left to do."""
    stored = open_study(path) if (path / STUDY_FILE).exists() else None
    try:
        work = plan_work(plan, stored)
    except InputError:
        if stored and any(row["status"] == "outdated" for row in stored.results):
            stored.write_results()  # It still shows what the extended cell scored before.
        raise
    left = [each for each in work if each.action != "skip"]
    # Earlier results stay on disk until new ones replace them, but must not show under this plan.
    superseded = {w.cell.folder: stored.cell_checksum(w.cell.folder) for w in left if stored}
    plan = replace(plan, cells=[each.cell for each in work])
    study = Study(path, StudyRecord.of(plan, superseded))
    study.write_plan()
    study.write_results()
    return study, left


def _job(work: Work, study: Study, threads: int, plugins: bytes) -> Job:
    cell, path = work.cell, study.cell_path(work.cell.folder)
    if cell.source and not path.exists():
        source = finished_run(cell.source.name)
        if source.policy_checksum != cell.source.policy:
            raise InputError(f"{source.name} has just trained on; sweep again")
        study.store_cell(cell.folder, standalone_files(source))
    trained = study.stored_run(cell.folder)
    files = standalone_files(trained) if trained else {}
    if (path / CELL_FILE).exists():
        files[CELL_FILE] = (path / CELL_FILE).read_bytes()
    train = train_cell if work.action == "train" else None
    return Job(cell.model_dump_json(), plugins, threads, sys.argv, files, train, score_cell)


def _store_outcomes(pending: Pending[str], study: Study, on_progress: OnProgress | None) -> None:
    total = len(study.record.cells)
    while pending:
        folder, outcome = pending.take()
        if outcome.files:
            study.store_cell(folder, outcome.files)
        if outcome.failure:
            study.store_failure(folder, outcome.failure)
        if on_progress:
            on_progress(total - len(pending), total)
