"""Cores go to independent jobs, not to BLAS.

NumPy and SciPy each bring a BLAS pool, and alternating between the two is several times slower
than using either alone. So both are held to one thread while twinopt works, and the threads they
were allowed become twinopt's budget. `threadpoolctl` and `OMP_NUM_THREADS` therefore govern it.
"""

import os
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401 - loads SciPy's BLAS, so that the controller finds it
from threadpoolctl import ThreadpoolController

from twinopt.numerics.interrupts import Watch, on_main_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Held round scikit-learn's input checks. They swap the process's warning filters in and out, and
#: two threads that do so at once leave the wrong ones in.
warning_filters = threading.RLock()


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.limits: list[Any] = []  # for each entry, the limit that it set, or None
        self.watch: Watch | None = None  # on the main thread
        self.stop: threading.Event | None = None  # on a worker
        self.cores: int | None = None  # a worker's share


_this_thread = _ThisThread()


@cache
def _blas() -> ThreadpoolController:
    """A solver may bring a BLAS built without threads, which says nothing of the budget."""
    found = ThreadpoolController().select(user_api="blas")
    threaded = [pool for pool in found.info() if pool.get("threading_layer") != "disabled"]
    return found.select(filepath=[pool["filepath"] for pool in threaded])


def _blas_threads() -> list[int]:
    return [pool.get_num_threads() for pool in _blas().lib_controllers]


@cache
def _cores_without_blas() -> int:
    """threadpoolctl cannot see Apple's Accelerate."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return int(asked) if asked.isdigit() and int(asked) else joblib.cpu_count()


class _Working:
    """Entered wherever twinopt computes: it limits BLAS, watches for Ctrl-C and gives the budget.

    Only the thread that lowered a limit puts it back, as threadpoolctl requires. If fits overlap,
    the next entry after that lowers it again.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users, self.budget = 0, 1

    def __enter__(self) -> int:
        checkpoint()
        this = _this_thread
        if not this.limits and on_main_thread():
            this.watch = Watch((_Working.__enter__.__code__, _Working.__exit__.__code__))
        with self.lock:
            allowed, limit = _blas_threads(), None
            if self.users == 0:
                self.budget = max(allowed, default=0) or _cores_without_blas()
            if max(allowed, default=1) > 1:
                limit = _blas().limit(limits=1)
                # Nothing changes while another thread holds a limit of its own.
                limit = limit.__enter__() if _blas_threads() != allowed else None
            self.users += 1
            this.limits.append(limit)
            return self.budget

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        this = _this_thread
        with self.lock:
            self.users -= 1
            if limit := this.limits.pop():
                limit.__exit__(None, None, None)
        if watch := this.watch:
            if not this.limits:
                this.watch = None
                watch.end()
            if watch.raised not in (None, error):
                raise watch.raised from None


single_threaded_blas = _Working()


def checkpoint() -> None:
    """Raise a Ctrl-C that was dropped. It reaches the main thread alone, so stop a worker too."""
    this = _this_thread
    if this.watch and this.watch.raised:
        raise this.watch.raised from None
    if this.stop and this.stop.is_set():
        raise CancelledError


def spare_cores() -> int:
    """How many threads a solver that is called from this one may use."""
    with single_threaded_blas as cores:
        return _this_thread.cores or cores


def map_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply a function that releases the GIL to each item, on all cores."""
    with single_threaded_blas as cores:
        if cores == 1 or len(items) < 2:
            return [function(item) for item in items]
        stop, filters = threading.Event(), warnings.filters

        def start() -> None:
            _this_thread.stop, _this_thread.cores = stop, max(1, cores // len(items))

        pool = ThreadPoolExecutor(cores, initializer=start)
        try:
            results = []
            for result in pool.map(function, items):
                checkpoint()
                results.append(result)
            return results
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
            if on_main_thread():  # the workers may have swapped them, as in a user's kernel
                warnings.filters = filters


def chunks(length: int, step: float) -> list[slice]:
    """Consecutive slices of about `step` entries that cover `range(length)`."""
    step = max(1, int(step))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
