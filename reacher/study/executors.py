"""Where cells run: in local processes, or on a Dask cluster."""

import importlib.util
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from reacher.errors import InputError, ReacherError
from reacher.study.worker import Job, Outcome, Workers

CONNECT_SECONDS = 10


class Executor(NamedTuple):
    submit: Callable[[Job], Future[Outcome]]
    check: Callable[[], None] = lambda: None
    """Called while jobs wait, and before each outcome is trusted. Raises if it cannot go on."""


@contextmanager
def local_executor(count: int) -> Iterator[Executor]:
    """Each thread here only waits for its child process."""
    threads, workers, over = ThreadPoolExecutor(count), Workers(), threading.Event()
    try:
        yield Executor(lambda job: threads.submit(workers.run, job, over.is_set))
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
        yield Executor(cluster.submit, cluster.check)
    finally:
        # A client that has lost its scheduler logs tracebacks as it closes.
        with silence_logging_cmgr(logging.CRITICAL):
            client.close()
