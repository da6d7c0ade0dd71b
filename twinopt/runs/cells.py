"""Run an experiment's independent calls, its cells, in parallel and resumably."""

import json
import os
import time
import traceback
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from sklearn import config_context, get_config

from twinopt.runs.failures import described
from twinopt.runs.fingerprint import environment_fingerprint, fingerprint
from twinopt.runs.reads import Files, files_read
from twinopt.runs.store import Store

Name = TypeVar("Name", bound=Hashable)
Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]


class CellFailedWarning(RuntimeWarning):
    """A cell raised an exception, and the run went on without it."""


@dataclass(frozen=True)
class Outcome:
    """What became of one cell.

    Attributes
    ----------
    value : JSON data
        What the call returned, as read back from JSON. None if it failed.
    seconds : float
        How long the call took when it ran.
    error, traceback : str or None
        The exception that the call raised, and where.
    reused : bool
        Whether the value came from the folder.
    """

    value: Any
    seconds: float
    error: str | None = None
    traceback: str | None = None
    reused: bool = False


@dataclass(frozen=True)
class _Conditions:
    """The caller's settings, under which a cell runs wherever it is sent."""

    run: str | None  # names a run whose results are stored, so that its reads must be traced
    config: dict[str, Any] = field(default_factory=get_config)
    filters: list[Any] = field(default_factory=lambda: list(warnings.filters))
    process: int = field(default_factory=os.getpid)

    def decisive(self) -> list[Any]:
        """Those that can change a result."""
        shown = ("display", "print_changed_only")
        config = {name: value for name, value in self.config.items() if name not in shown}
        return [config, sorted(repr(entry) for entry in self.filters if entry[0] == "error")]

    @contextmanager
    def imposed(self) -> Iterator[Files]:
        with ExitStack() as stack:
            # Threads share their filters, and would race to restore them.
            if self.process != os.getpid():
                stack.enter_context(warnings.catch_warnings())
                warnings.filters[:] = self.filters  # type: ignore[index]
            stack.enter_context(config_context(**self.config))
            # Cells already fill the workers, and one that fanned out could not be timed fairly.
            stack.enter_context(parallel_config(backend="sequential"))
            yield stack.enter_context(files_read(self.run)) if self.run else {}


def run_cells(
    cells: Mapping[Name, Call],
    *,
    folder: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> dict[Name, Outcome]:
    """Run independent calls through joblib, storing each result as it arrives.

    Parameters
    ----------
    cells : mapping
        A name for each call, written ``joblib.delayed(function)(*args, **kwargs)``. A call returns
        JSON data, in which NumPy arrays and scalars may appear. Pass large arrays as arguments of
        their own: Dask then sends each once.
    folder : path, optional
        Where results are kept. One is reused only for the same code, arguments and files read.
        Only the calling process writes there, so workers need no shared disk.
    n_jobs : int, optional
        How many cells run at once, on the backend that `joblib.parallel_config` chose.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    dict
        Each name's `Outcome`, in the order of `cells`.

    Warns
    -----
    CellFailedWarning
        If any call failed. Failures are not stored, so the next run tries them again.
    """
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0; use 1 to run serially, or -1 for every core.")
    for name, call in cells.items():
        if not (isinstance(call, tuple) and len(call) == 3 and callable(call[0])):
            raise TypeError(f"Cell {name!r} must be written joblib.delayed(function)(*args).")

    store = None if folder is None else Store(folder)
    conditions = _Conditions(uuid.uuid4().hex if store else None)
    keys = _keys(cells, conditions) if store else {}
    outcomes: dict[Name, Outcome] = {}
    for name in cells:
        if store and (record := store.read(keys[name])):
            outcomes[name] = Outcome(record["value"], record["seconds"], reused=True)
    pending = {name: call for name, call in cells.items() if name not in outcomes}

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, redirect_stdout=False, disable=not progress) as bar:
        task = bar.add_task("Cells", total=len(cells), completed=len(outcomes))
        for name, outcome, files in _dispatch(pending, n_jobs, conditions):
            outcomes[name] = outcome
            if outcome.error and progress:
                console.print(f"{name} failed: {outcome.error}", markup=False, emoji=False)
            if store and not outcome.error:
                store.write(keys[name], str(name), outcome.value, outcome.seconds, files)
            bar.update(task, advance=1, refresh=True)

    if failed := [name for name in cells if outcomes[name].error]:
        first = f"The first is {failed[0]!r}: {outcomes[failed[0]].error}"
        message = f"{len(failed)} of {len(cells)} cells failed. {first}"
        warnings.warn(message, CellFailedWarning, stacklevel=2)
    return {name: outcomes[name] for name in cells}


def _keys(cells: Mapping[Name, Call], conditions: _Conditions) -> dict[Name, str]:
    """Key each cell by its call and not its name, so that renaming one costs nothing."""
    parts = {name: [call[0], *call[1], *call[2].values()] for name, call in cells.items()}
    distinct = {id(part): part for call in parts.values() for part in call}
    digests = {identity: fingerprint(part) for identity, part in distinct.items()}
    environment = fingerprint([environment_fingerprint(), conditions.decisive()])
    keys = {}
    repeats: Counter[str] = Counter()  # Equal calls, as in repeated timings, stay separate cells.
    for name, (_, _, keywords) in cells.items():
        call = fingerprint([environment, [*keywords], [digests[id(part)] for part in parts[name]]])
        keys[name] = fingerprint([call, repeats[call]])
        repeats[call] += 1
    return keys


def _dispatch(
    cells: Mapping[Name, Call], n_jobs: int | None, conditions: _Conditions
) -> Iterator[tuple[Name, Outcome, Files]]:
    """Yield outcomes as they arrive, and send out again whatever a dying worker took with it."""
    names = list(cells)
    pending = dict(enumerate(cells.values()))
    stalled = False
    while pending:
        # After a round that finished nothing, the first cell runs alone: it may be the cause.
        sent = {i: pending[i] for i in ([min(pending)] if stalled else pending)}
        jobs = [delayed(_attempt)(i, conditions, f, *a, **kw) for i, (f, a, kw) in sent.items()]
        try:
            for index, outcome, files in _as_finished(jobs, n_jobs):
                del pending[index]
                yield names[index], outcome, files
        except Exception as error:  # Cells catch their own errors, so this one is the backend's.
            message = f"its worker died or could not receive it ({described(error)})"
            if stalled:
                del pending[index := min(sent)]
                yield names[index], Outcome(None, 0.0, message, traceback.format_exc()), {}
        stalled = all(index in pending for index in sent)


def _as_finished(jobs: list[Call], n_jobs: int | None) -> Iterator[Any]:
    # In a batch, finished cells would wait unsaved for the others.
    if get_active_backend()[0].supports_return_generator:
        yield from Parallel(n_jobs, batch_size=1, return_as="generator_unordered")(jobs)
        return
    with Parallel(n_jobs, batch_size=1) as parallel:  # The multiprocessing backend gives lists.
        workers = effective_n_jobs(parallel.n_jobs)
        for start in range(0, len(jobs), workers):
            yield from parallel(jobs[start : start + workers])


def _attempt(
    index: int, conditions: _Conditions, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> tuple[int, Outcome, Files]:
    start = time.perf_counter()
    try:
        with conditions.imposed() as files:
            value = function(*args, **kwargs)
            seconds = time.perf_counter() - start
        # Through JSON even with no folder, so that a fresh value equals a stored one.
        return index, Outcome(json.loads(json.dumps(value, default=_plain)), seconds), files
    except Exception as error:
        seconds = time.perf_counter() - start
        return index, Outcome(None, seconds, described(error), traceback.format_exc()), {}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"A cell must return JSON data or NumPy arrays, not {type(value).__name__}.")
