"""How loops are compiled: on first use, cached on disk, and free of the GIL."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

_compiler = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def _cached(function: Callable[..., Any], fastmath: set[str]) -> Any:
    try:
        return _compiler(function, cache=True, fastmath=fastmath)
    except RuntimeError:  # numba has nowhere to write, so each process compiles for itself
        return _compiler(function, fastmath=fastmath)


compiled = partial(_cached, fastmath={"contract"})
compiled_sums = partial(_cached, fastmath={"contract", "reassoc"})  # lets sums vectorise
#: For functions that only compiled code calls: no entry from Python halves their compilation.
inner = _compiler(no_cpython_wrapper=True, fastmath={"contract", "reassoc"})
