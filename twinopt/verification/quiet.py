"""Silence one thread's warnings. `warnings.catch_warnings` would silence every thread's."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from twinopt.numerics.threads import warning_filters

_quiet_threads: list[int] = []


class _ByThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return threading.get_ident() in _quiet_threads


class _OnQuietThread(Warning, metaclass=_ByThread):
    """The category of every warning that a quiet thread gives."""


@contextmanager
def quiet() -> Iterator[None]:
    with warning_filters:
        _quiet_threads.append(threading.get_ident())
        warnings.simplefilter("ignore", _OnQuietThread)
    try:
        yield
    finally:
        with warning_filters:
            _quiet_threads.remove(threading.get_ident())
            if not _quiet_threads:
                kept = [entry for entry in warnings.filters if entry[2] is not _OnQuietThread]
                warnings.filters[:] = kept  # type: ignore[index]
