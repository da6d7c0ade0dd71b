"""Run compiled code that installs its own handler of SIGINT, as OSQP, SCS and ECOS do.

Their handler, the trap, sets a flag that the iterations read. Nothing reads it while SCS sets up
or OSQP polishes, so a Ctrl-C then would be lost. So the solver runs on a thread of its own, and a
guard on another puts the program's handler back, and springs the trap if the solver is to stop.
"""

import ctypes
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from twinopt.numerics.threads import checkpoint

Result = TypeVar("Result")

_Address = ctypes.c_void_p
_get_handler = ctypes.PYFUNCTYPE(_Address, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(_Address, ctypes.c_int, _Address)(
    ("PyOS_setsig", ctypes.pythonapi)
)
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int)

# Each puts back the handler that it found, so of two at once the second would leave a trap behind.
_one_at_a_time = threading.Lock()
_SHORTEST_WAIT, _LONGEST_WAIT = 1e-4, 2e-2  # seconds; between them, a fiftieth of the time so far


def untrapped(solve: Callable[[], Result], was_trapped: Callable[[Result], bool]) -> Result:
    """The result of a run that no signal cut short."""
    with _one_at_a_time:
        while was_trapped(result := _watched(solve)):
            # The signal came before the trap was seen. The program's handler may let us go on.
            if hasattr(signal, "pthread_kill"):
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            else:
                signal.raise_signal(signal.SIGINT)
    return result


def _watched(solve: Callable[[], Result]) -> Result:
    own, stop = _get_handler(signal.SIGINT), threading.Event()

    def guarded() -> Result:
        trap, start, run = None, time.monotonic(), pool.submit(solve)
        while not run.done():
            # Addresses 0 and 1 stand for the default action and for ignoring the signal.
            if (found := _get_handler(signal.SIGINT)) not in (own, None, 1):
                trap = _Handler(found)
                _set_handler(signal.SIGINT, own)
            if trap and stop.is_set():
                trap(signal.SIGINT)
            wait([run], min(_SHORTEST_WAIT + (time.monotonic() - start) / 50, _LONGEST_WAIT))
        return run.result()

    with ThreadPoolExecutor(2) as pool:
        try:
            guard = pool.submit(guarded)
            while not wait([guard], _LONGEST_WAIT).done:
                checkpoint()
        finally:
            stop.set()
    return guard.result()
