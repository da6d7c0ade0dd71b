"""The one place where computed values are kept for reuse."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class _Cell:
    """One key's value. Its lock holds up only the threads that want that key."""

    def __init__(self) -> None:
        self.lock, self.filled = threading.RLock(), False
        self.value: Any = None


class Store:
    """Values computed once between threads, and again after pickling.

    Values that state a size share a budget of `floats`. Once it is spent, those that came first
    stay, which serves a cycle of requests best. The latest is kept even if it does not fit.
    """

    def __init__(self, floats: float = 0) -> None:
        self.floats = self._room = floats
        self._lock = threading.Lock()
        self._cells: dict[Hashable, _Cell] = {}
        self._kinds: dict[Hashable, list[tuple[Hashable, float]]] = {}  # what the budget holds
        self._latest: dict[Hashable, _Cell] = {}  # at most one value, outside the budget

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return Store, (self.floats,)

    def get(
        self,
        key: Hashable,
        compute: Callable[[], Value],
        floats: float | Callable[[Value], float] = 0,
        kind: Hashable = None,
    ) -> Value:
        """The value of a key. `floats` is its size, or finds that from the value.

        A value that does not fit may take the place of the last one of its `kind`.
        """
        if (cell := self._cells.get(key)) is None:
            with self._lock:
                if (cell := self._cells.get(key) or self._latest.get(key)) is None:
                    cell = _Cell()
                    if floats:
                        self._latest = {key: cell}  # frees the last one before this is computed
                    else:
                        self._cells[key] = cell
        if not cell.filled:
            with cell.lock:
                if not cell.filled:
                    cell.value, cell.filled = compute(), True
                    if floats:
                        size = floats(cell.value) if callable(floats) else floats
                        self._admit(key, cell, size, kind)
        return cell.value

    def _admit(self, key: Hashable, cell: _Cell, size: float, kind: Hashable) -> None:
        with self._lock:
            if key in self._cells:
                return
            if size > self._room and kind is not None and self._kinds.get(kind):
                outdated, freed = self._kinds[kind].pop()
                del self._cells[outdated]
                self._room += freed
            if size <= self._room:
                self._room -= size
                self._cells[key] = cell
                self._kinds.setdefault(kind, []).append((key, size))
