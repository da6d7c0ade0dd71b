"""Arrays in a feature space whose numbers are computed only if something needs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from twinopt.kernels.spaces import Space

_EXPOSED: ContextVar[list[Space] | None] = ContextVar("exposed", default=None)
ALL, WEIGHTS = slice(None), slice(-1)


@contextmanager
def exposures(spaces: list[Space]) -> Iterator[None]:
    """Add to the list each space whose arbitrary coordinates are handed to NumPy meanwhile."""
    token = _EXPOSED.set(spaces)
    try:
        yield
    finally:
        _EXPOSED.reset(token)


def expose(space: Space) -> None:
    if not space.has_coordinates and (spaces := _EXPOSED.get()) is not None:
        spaces.append(space)


def is_key(key: Any, wanted: int | slice) -> bool:
    return isinstance(key, int | np.integer | slice) and key == wanted


class Lazy(NDArrayOperatorsMixin):
    """Behaves as the array `numbers`, but for what a subclass can do without it."""

    shape: tuple[int, ...]
    ndim: int

    @property
    def numbers(self) -> np.ndarray:
        raise NotImplementedError

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numbers, dtype=dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.numbers, name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, Lazy) for out in options.get("out", ())):
            del options["out"]  # `H -= mean` rebinds H: the space is shared
        arrays = [entry.numbers if isinstance(entry, Lazy) else entry for entry in inputs]
        return getattr(ufunc, method)(*arrays, **options)


class Columns(Lazy):
    """Vectors side by side, over a row of biases if there is one. With `flat`, a single vector.

    `[:, k]`, `[:-1]`, `[:-1, k]`, `[-1]` and `[-1, k]` leave the vectors as lazy as they are.
    """

    def __init__(self, heads: list[Any], biases: np.ndarray | None, flat: bool = False) -> None:
        self.heads, self.biases = heads, biases
        height = len(heads[0]) + (biases is not None)
        self.shape, self.ndim = ((height,), 1) if flat else ((height, len(heads)), 2)

    def __repr__(self) -> str:
        return f"Columns(shape={self.shape})"

    @property
    def numbers(self) -> np.ndarray:
        table = np.column_stack([np.asarray(head) for head in self.heads])
        return (table if self.biases is None else np.vstack([table, self.biases])).reshape(
            self.shape
        )

    def column(self, k: int) -> Any:
        if self.biases is None:
            return self.heads[k]
        return Columns([self.heads[k]], self.biases[[k]], flat=True)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == self.ndim == 2:
            if isinstance(key[1], int | np.integer) and isinstance(key[0], int | slice):
                return self.column(int(key[1]))[key[0]]
            key = key[0] if is_key(key[1], ALL) and isinstance(key[0], int | slice) else key
        if is_key(key, ALL):
            return self
        if is_key(key, WEIGHTS):
            heads = [head[:-1] if self.biases is None else head for head in self.heads]
            return Columns(heads, None) if self.ndim == 2 else heads[0]
        if is_key(key, -1):
            last = np.array([h[-1] for h in self.heads]) if self.biases is None else self.biases
            return last if self.ndim == 2 else last[0]
        return self.numbers[key]
