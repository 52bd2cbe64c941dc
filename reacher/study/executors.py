"""Where cells run: in local processes, or on a Dask cluster."""

import importlib.util
import logging
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Generic, NamedTuple, TypeVar

from reacher.errors import InputError, ReacherError, describe
from reacher.study.worker import Job, Outcome, Workers
from reacher.threads import thread_budget

CONNECT_SECONDS = 10
CHECK_SECONDS = 1
Key = TypeVar("Key")


class Executor(NamedTuple):
    submit: Callable[[Job], Future[Outcome]]
    slots: Callable[[], int]
    """How many jobs it can run at once, for now."""
    check: Callable[[], None] = lambda: None
    """Called while jobs wait, and before each outcome is trusted. Raises if it cannot go on."""


@contextmanager
def open_executor(workers: int | None, scheduler: str | None) -> Iterator[Executor]:
    if scheduler and workers is not None:
        raise InputError("--workers counts local processes; with --scheduler, the cluster decides")
    chosen = dask_executor(scheduler) if scheduler else local_executor(thread_budget(workers))
    with _interrupted_once(), chosen as executor:
        yield executor


class Pending(Generic[Key]):
    """The jobs that were handed to an executor, by keys of the caller's."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._keys: dict[Future[Outcome], Key] = {}
        self._done = queue.SimpleQueue[Future[Outcome]]()

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, key: Key, job: Job) -> None:
        future = self._executor.submit(job)
        self._keys[future] = key
        future.add_done_callback(self._done.put)

    def take(self) -> tuple[Key, Outcome]:
        """Waits for the next to end."""
        while True:
            try:
                future = self._done.get(timeout=CHECK_SECONDS)
            except queue.Empty:
                self._executor.check()
                continue
            self._executor.check()
            return self._keys.pop(future), _outcome(future)


def _outcome(future: Future[Outcome]) -> Outcome:
    if future.cancelled():
        return Outcome({}, "the scheduler cancelled it")
    error = future.exception()
    return Outcome({}, describe(error)) if error else future.result()


@contextmanager
def _interrupted_once() -> Iterator[None]:
    """Only the first Ctrl-C or SIGTERM raises, so that no other cuts the stopping short."""
    signalled = threading.Event()

    def interrupt(*_: object) -> None:
        if not signalled.is_set():
            signalled.set()
            raise KeyboardInterrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield


@contextmanager
def local_executor(count: int) -> Iterator[Executor]:
    """Each thread here only waits for its child process."""
    threads, workers, over = ThreadPoolExecutor(count), Workers(), threading.Event()
    try:
        yield Executor(lambda job: threads.submit(workers.run, job, over.is_set), lambda: count)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        over.set()
        threads.shutdown()
        workers.close()


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    if not importlib.util.find_spec("distributed"):
        raise InputError("--scheduler needs an extra: pip install '.[dask]'")
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    from reacher.study.cluster import Cluster

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}; give tcp://HOST:PORT") from None
    except OSError:
        raise ReacherError(f"no Dask scheduler answers at {address}") from None
    try:
        cluster = Cluster(client, address)
        yield Executor(cluster.submit, cluster.slots, cluster.check)
    finally:
        # A client that has lost its scheduler logs tracebacks as it closes.
        with silence_logging_cmgr(logging.CRITICAL):
            client.close()
