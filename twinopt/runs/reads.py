"""Trace the files that a run's results may depend on: the user's modules, and what cells open.

A cell's key cannot cover these, as a name may be computed while the cell runs.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from twinopt.runs.sources import file_digest, is_installed, user_modules

#: Each file's digest by its path, or None if it was looked for in vain.
Files = dict[str, str | None]

_CACHES = (".pyc", ".nbi", ".nbc")  # Python's and numba's
_SYSTEM = ("/proc/", "/sys/", "/dev/")


@dataclass(eq=False)
class _Trace:
    read: Files = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)


# A run's cells share a trace in each process: one may cache what it read for the next.
_traces: dict[str, _Trace] = {}
_active: list[_Trace] = []
# A module runs as it was when imported, so its digest is taken once for each import.
_imported: dict[str, tuple[Any, str | None]] = {}


@contextmanager
def files_read(run: str) -> Iterator[Files]:
    """On leaving, the dictionary holds what the run has depended on so far in this process."""
    _listen()
    if run not in _traces and not _active:
        _traces.clear()
    trace, files = _traces.setdefault(run, _Trace()), Files()
    before = _modules()
    _active.append(trace)
    try:
        yield files
    finally:
        _active.remove(trace)
    files.update(_modules() | trace.read | before)


def _modules() -> Files:
    files: Files = {}
    for module in user_modules():
        path = str(Path(vars(module)["__file__"]).absolute())
        if path not in _imported or _imported[path][0] is not module.__spec__:
            _imported[path] = module.__spec__, file_digest(path)
        files[path] = _imported[path][1]
    return files


@cache
def _listen() -> None:
    """Python cannot remove an audit hook, so one is added, when it is first needed."""
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple) -> None:
    if event != "open" or not _active or isinstance(arguments[0], int):
        return
    path, flags = os.fsdecode(arguments[0]), arguments[2]
    if path.endswith(_CACHES) or path.startswith(_SYSTEM) or "\0" in path:
        return
    if is_installed(path) or (os.access(path, os.F_OK) and not Path(path).is_file()):
        return
    for trace in _active.copy():
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            trace.written.add(Path(path).absolute())
        elif not (path in trace.read or Path(path).absolute() in trace.written):
            trace.read[path] = None  # first, because taking the digest opens the file again
            trace.read[path] = file_digest(path)
