"""Jobs on a Dask cluster, whose workers may arrive late and may lack this reacher."""

import logging
import multiprocessing
import pickle
from concurrent.futures import Future
from importlib.metadata import PackageNotFoundError, version

from distributed import Client, get_worker
from distributed.core import Status

from reacher.errors import InputError, ReacherError
from reacher.study.worker import Job, Outcome, Workers

_log = logging.getLogger(__name__)
_workers = Workers()
"""Those of the Dask worker that imports this module. They serve sweep after sweep."""


class Cluster:
    """Refuses a scheduler or a worker whose reacher is not this one."""

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._executor = client.get_executor(pure=False)
        self._version = version("reacher")
        self._checked: set[str] = set()
        self._said_empty = False
        try:
            found = client.run_on_scheduler(version, "reacher")
        except PackageNotFoundError:
            found = None
        self._require_version(f"scheduler {address}", found)
        self._checked_workers()

    def submit(self, job: Job) -> Future[Outcome]:
        # A late worker without reacher must be able to read the task, or it dies before `check`
        # can name it. So this function is nested, which sends it whole, and the job is bytes.
        def unpack(task: bytes) -> "Outcome":
            function, argument = pickle.loads(task)
            return function(argument)

        return self._executor.submit(unpack, pickle.dumps((_run_on_worker, job)))

    def slots(self) -> int:
        return max(1, self._threads)

    def check(self) -> None:
        empty = not self._checked_workers()
        if empty and not self._said_empty:
            _log.warning("The Dask scheduler at %s has no worker; waiting for one.", self._address)
        self._said_empty = empty

    def _checked_workers(self) -> set[str]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            threads = self._client.nthreads()
            workers, self._threads = set(threads), sum(threads.values())
            found = {}
            if new := list(workers - self._checked):
                found = self._client.run(version, "reacher", workers=new, on_error="return")
        except (OSError, RuntimeError):
            raise ReacherError(
                f"lost the Dask scheduler at {self._address}; finished cells are kept"
            ) from None
        for worker, answer in found.items():
            # Any other error is that of a worker which has just left.
            if isinstance(answer, str | PackageNotFoundError):
                self._require_version(f"worker {worker}", answer)
                self._checked.add(worker)
        return workers

    def _require_version(self, who: str, found: object) -> None:
        if found != self._version:
            has = f"reacher {found}" if isinstance(found, str) else "no reacher"
            raise InputError(f"the Dask {who} has {has}; install reacher {self._version} there")


def _run_on_worker(job: Job) -> Outcome:
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    # A nanny makes its worker a daemon, which multiprocessing forbids to have children lest they
    # outlive it. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    closing = (Status.closing, Status.closed)
    return _workers.run(job, lambda: task.state == "cancelled" or worker.status in closing)
