"""`sweep`: run the cells that a study's folder still lacks."""

import sys
from concurrent.futures import Executor, as_completed
from contextlib import ExitStack
from pathlib import Path

from reacher.config import Overrides
from reacher.config.loading import differences
from reacher.errors import InputError, Interrupted, describe
from reacher.evaluation.scoring import OnProgress
from reacher.files import PathLike
from reacher.runs import RUNS, STUDY_FILE, finished_run
from reacher.runs.writer import is_vacant, locked
from reacher.study.executors import dask_executor, local_executor
from reacher.study.folder import CELLS, Study, StudyRecord, open_study
from reacher.study.plan import Cell, plan_study
from reacher.study.worker import Job, run_in_child
from reacher.threads import thread_budget


def sweep(
    study: PathLike,
    *,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overrides: Overrides | None = None,
    on_progress: OnProgress | None = None,
) -> Study:
    """Run a study, skipping the cells that are finished. Failed cells are in `Study.failures`.

    Args:
        study: A YAML path, or a shipped study's name.
        out: The study's folder. None: `runs/<study name>`.
        workers: Local processes. None: one for each core.
        scheduler: The address of a Dask scheduler, whose workers then run the cells.
        overrides: Settings for every cell, `seeds`, or keys under `evaluate`.
    """
    if scheduler and workers is not None:
        raise InputError("--workers counts local processes; with --scheduler, the cluster decides")
    workers, plan = thread_budget(workers), plan_study(study, overrides)
    path = RUNS / plan.name if out is None else Path(out)
    if (path / STUDY_FILE).exists():
        open_study(path)  # Refuses a damaged or newer one.
    elif not is_vacant(path):
        raise InputError(f"{path} exists and is not a study; choose another --out")

    with ExitStack() as stack:
        executor = stack.enter_context(
            dask_executor(scheduler) if scheduler else local_executor(workers)
        )
        stack.enter_context(locked(path))
        folder = Study(path, StudyRecord.of(plan))
        missing = [cell for cell in plan.cells if not _is_stored(cell, folder)]
        folder.write_plan()
        folder.write_results()
        threads = 1 if scheduler else max(1, thread_budget(None) // min(workers, len(missing) or 1))
        try:
            _run(executor, [Job(cell, threads, sys.argv) for cell in missing], folder, on_progress)
        except KeyboardInterrupt:
            raise Interrupted(
                "stopped; finished cells are kept, and the same command goes on"
            ) from None
        finally:
            folder = Study(path, folder.record)
            folder.write_results()
        return folder


def _is_stored(cell: Cell, study: Study) -> bool:
    stored = study.stored_cell(cell.folder)
    if stored is None:
        return False
    changes = list(differences(stored.cell.config, cell.config).values())
    if stored.cell.tests != cell.tests:
        changes = changes or ["its tests under evaluate have changed"]
    if changes or stored.cell.yardstick != cell.yardstick:
        raise InputError(
            f"{study.path} holds {cell.folder} with other settings ({'; '.join(changes)}); "
            "choose another --out"
        )
    if not cell.yardstick:
        finished_run(study.path / CELLS / cell.folder)
    return True


def _run(executor: Executor, jobs: list[Job], study: Study, on_progress: OnProgress | None) -> None:
    waiting = {executor.submit(run_in_child, job): job.cell.folder for job in jobs}
    total = len(study.record.cells)
    for future in as_completed(waiting):
        folder = waiting.pop(future)
        if future.cancelled():
            study.store_failure(folder, "the scheduler cancelled it")
        elif error := future.exception():
            study.store_failure(folder, describe(error))
        else:
            study.store_cell(folder, future.result())
        if on_progress:
            on_progress(total - len(waiting), total)
