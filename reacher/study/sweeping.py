"""`sweep`: run the cells that a study's folder still lacks."""

import contextlib
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path

from reacher import parts
from reacher.config import Overrides
from reacher.errors import InputError, Interrupted, describe
from reacher.evaluation.scoring import OnProgress
from reacher.files import PathLike
from reacher.runs import RUNS, STUDY_FILE
from reacher.runs.writer import is_vacant, locked
from reacher.study.cell import CELL_FILE
from reacher.study.executors import Executor, dask_executor, local_executor
from reacher.study.folder import Study, StudyRecord, open_study
from reacher.study.plan import Plan, plan_study
from reacher.study.resuming import unfinished_cells, with_stored_histories, with_stored_seeds
from reacher.study.variants import Cell
from reacher.study.worker import Job, Outcome, files_to_test
from reacher.threads import thread_budget
from reacher.training.checking import try_plugins

CHECK_SECONDS = 1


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
        for change in parts.changed_plugins(open_study(path).record.plugins, path):
            raise InputError(f"{change} was swept; restore it, or choose another --out")
    elif not is_vacant(path):
        raise InputError(f"{path} exists and is not a study; choose another --out")

    plugins = parts.pack()
    for config in {cell.variant: cell.config for cell in plan.cells}.values():
        try_plugins(config)

    with contextlib.ExitStack() as stack:
        stack.enter_context(_interrupted_once())
        executor = stack.enter_context(
            dask_executor(scheduler) if scheduler else local_executor(workers)
        )
        stack.enter_context(locked(path))
        folder, cells = _take_up(plan, path)
        threads = 1 if scheduler else max(1, thread_budget(None) // min(workers, len(cells) or 1))
        try:
            jobs = {cell.folder: _job(cell, folder, threads, plugins) for cell in cells}
            _run(executor, jobs, folder, on_progress)
        except KeyboardInterrupt:
            raise Interrupted(
                "stopped; finished cells are kept, and the same command goes on"
            ) from None
        finally:
            folder = Study(path, folder.record)
            folder.write_results()
        return folder


@contextlib.contextmanager
def _interrupted_once() -> Iterator[None]:
    """Only the first Ctrl-C or SIGTERM raises, so that no other cuts the stopping short."""
    signalled = threading.Event()

    def interrupt(*_: object) -> None:
        if not signalled.is_set():
            signalled.set()
            raise KeyboardInterrupt

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield


def _take_up(plan: Plan, path: Path) -> tuple[Study, list[Cell]]:
    """Write the plan into its folder. Returns the study, and the cells that need work."""
    cells = plan.cells
    if (path / STUDY_FILE).exists():
        stored = open_study(path)
        plan = with_stored_histories(with_stored_seeds(plan, stored), stored)
        try:
            cells = unfinished_cells(plan, stored)
        except InputError:
            if any(row["status"] == "outdated" for row in stored.results):
                stored.write_results()  # It still shows what the extended cell scored before.
            raise
    study = Study(path, StudyRecord.of(plan))
    for cell in cells:
        # Results of another policy or env must not show under the new plan.
        (study.cell_path(cell.folder) / CELL_FILE).unlink(missing_ok=True)
    study.write_plan()
    study.write_results()
    return study, cells


def _job(cell: Cell, study: Study, threads: int, plugins: bytes) -> Job:
    trained = study.stored_run(cell.folder)
    run = files_to_test(trained.path) if trained else {}
    return Job(
        cell.model_dump_json(), plugins, not run and not cell.yardstick, threads, sys.argv, run
    )


def _run(
    executor: Executor, jobs: dict[str, Job], study: Study, on_progress: OnProgress | None
) -> None:
    waiting = {executor.submit(job): folder for folder, job in jobs.items()}
    done = queue.SimpleQueue[Future[Outcome]]()
    for submitted in waiting:
        submitted.add_done_callback(done.put)
    total = len(study.record.cells)
    while waiting:
        try:
            future = done.get(timeout=CHECK_SECONDS)
        except queue.Empty:
            executor.check()
            continue
        executor.check()
        folder, outcome = waiting.pop(future), _outcome(future)
        if outcome.files:
            study.store_cell(folder, outcome.files)
        if outcome.failure:
            study.store_failure(folder, outcome.failure)
        if on_progress:
            on_progress(total - len(waiting), total)


def _outcome(future: Future[Outcome]) -> Outcome:
    if future.cancelled():
        return Outcome({}, "the scheduler cancelled it")
    error = future.exception()
    return Outcome({}, describe(error)) if error else future.result()
