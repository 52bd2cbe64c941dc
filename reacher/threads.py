"""How many threads a job may use."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

from reacher.errors import InputError

MAX_THREADS = 1024


def thread_budget(asked: int | None) -> int:
    """`asked`, or every core that CPU affinity and container quotas leave this process."""
    if asked is None:
        from joblib import cpu_count

        return int(cpu_count())
    if not 1 <= asked <= MAX_THREADS:
        raise InputError(f"threads and workers must be from 1 to {MAX_THREADS}, not {asked}")
    return asked


def blas_threads(count: int = 1) -> AbstractContextManager[object]:
    """NumPy's matrices here are small, and its idle threads would spin on the physics' cores."""
    return _thread_pools().limit(limits=count, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
