"""Where cells run. Both places are a `concurrent.futures.Executor`."""

import importlib.util
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from reacher.errors import InputError, ReacherError
from reacher.study.worker import stop_children

CONNECT_SECONDS = 10


@contextmanager
def local_executor(workers: int) -> Iterator[Executor]:
    """Each thread here only waits for its child process."""
    executor = ThreadPoolExecutor(workers)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        stop_children()


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    if not importlib.util.find_spec("distributed"):
        raise InputError("--scheduler needs an extra: pip install '.[dask]'")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}; give tcp://HOST:PORT") from None
    except OSError:
        raise ReacherError(f"no Dask scheduler answers at {address}") from None
    with client:
        yield client.get_executor(pure=False)
