"""Fitted functions, and their values on new samples."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field, replace
from secrets import token_bytes
from typing import Any

import numpy as np

from twinopt.kernels.functions import Kernel, Linear, Rows
from twinopt.numerics.linalg import squared_norms
from twinopt.numerics.loops import combine_rows
from twinopt.numerics.threads import chunks, map_threads


@dataclass(frozen=True, eq=False)
class Lens:
    """From the rows of X, or of another of `fit`'s arguments, to those that a kernel sees."""

    source: str = "X"
    columns: np.ndarray | None = None
    transform: Callable[[Rows], Rows] | None = None

    def __call__(self, table: Rows) -> Rows:
        rows = table if self.columns is None else table[:, self.columns]
        return rows if self.transform is None else self.transform(rows)


@dataclass(frozen=True, eq=False)
class Basis:
    """What functions are expanded in: x's own columns, or k(x, d) for stored rows d."""

    kernel: Kernel | None = None
    rows: Rows = None
    members: np.ndarray | None = None  # the stored rows' numbers in their space
    own_features: bool = False  # phi(x) is the row k(x, D) itself, as in the surface form
    lens: Lens = field(default_factory=Lens)
    position: np.ndarray | None = None  # where in `rows` each index of a support is kept
    token: bytes = field(default_factory=token_bytes)  # the same in copies from a worker

    @property
    def is_linear(self) -> bool:
        return self.kernel is None or isinstance(self.kernel, Linear)

    @property
    def width(self) -> int:
        return 0 if self.kernel is None else self.rows.shape[0]


@dataclass(eq=False)
class Function:
    """A fitted f(x) = w'phi(x) + intercept. Call it on rows of X.

    Attributes
    ----------
    coefficients : ndarray
        w itself under a linear kernel, and otherwise the weights on the rows of an expansion.
    intercept : float
    norm : float
        The length of w.
    """

    basis: Basis = field(repr=False)
    support: np.ndarray = field(repr=False)
    coefficients: np.ndarray
    intercept: float
    norm: float
    #: The variables that w is the sum of: each one's name, column and factor.
    terms: tuple[tuple[str, Any, float], ...] = field(default=(), repr=False)
    #: Training rows and their weights in w, if it is a combination of them.
    dual: tuple[np.ndarray, np.ndarray] | None = field(default=None, repr=False)

    def scaled(self, factor: float) -> "Function":
        """This function times a number."""
        return replace(
            self,
            coefficients=factor * self.coefficients,
            intercept=factor * self.intercept,
            norm=abs(factor) * self.norm,
            terms=tuple((name, column, factor * gain) for name, column, gain in self.terms),
        )

    def __call__(self, X: Rows) -> np.ndarray:
        return over_points([self], X, lambda points: points.values(self))


def prune(functions: Iterable[Function]) -> None:
    """Drop from their bases the rows that none of these functions uses."""
    groups: dict[bytes, list[Function]] = {}
    for function in functions:
        groups.setdefault(function.basis.token, []).append(function)
    for group in groups.values():
        basis = group[0].basis
        if basis.kernel is not None and not basis.own_features and basis.position is None:
            used = np.zeros(basis.width, bool)
            used[0] = True
            for function in group:
                used[function.support] = True
            rows, position = basis.rows[np.flatnonzero(used)], np.cumsum(used) - 1
            basis = replace(basis, rows=rows, position=position, token=token_bytes())
        for function in group:
            function.basis = basis


class Points:
    """New samples, whose kernel values are computed once for all the functions of a basis."""

    def __init__(self, X: Rows) -> None:
        self.X, self.chosen = X, np.arange(X.shape[0])
        self._seen: dict[bytes, tuple[Rows, Any]] = {}  # shared with subsets

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, chosen: np.ndarray) -> "Points":
        subset = copy(self)
        subset.chosen = self.chosen[chosen]
        return subset

    def _through(self, basis: Basis) -> tuple[Rows, Any]:
        """All the rows as the basis sees them, and their kernel values with its rows."""
        if (seen := self._seen.get(basis.token)) is None:
            rows = basis.lens(self.X)
            values = None if basis.kernel is None else basis.kernel.transposed(rows, basis.rows)
            seen = self._seen[basis.token] = rows, values
        return seen

    def _chosen(self, rows: Rows) -> Rows:
        return rows if len(self.chosen) == rows.shape[0] else rows[self.chosen]

    def values(self, function: Function) -> np.ndarray:
        (rows, kernel_values), position = self._through(function.basis), function.basis.position
        if kernel_values is None:
            return self._chosen(rows) @ function.coefficients + function.intercept
        support = function.support if position is None else position[function.support]
        sums = combine_rows(kernel_values, support, function.coefficients, self.chosen)
        return sums + function.intercept

    def squared_norms(self, basis: Basis) -> np.ndarray:
        """||phi(x)||^2."""
        rows, kernel_values = self._through(basis)
        if basis.kernel is None:
            return squared_norms(self._chosen(rows))
        if basis.own_features:
            return squared_norms(kernel_values.T[self.chosen])
        return basis.kernel.diagonal(self._chosen(rows))


def over_points(
    functions: Iterable[Function], X: Rows, compute: Callable[[Points], np.ndarray]
) -> np.ndarray:
    """What is computed from these functions on all rows, along its last axis, in bounded memory."""
    width = sum({f.basis.token: f.basis.width for f in functions}.values())
    step = max(2**19 / width, 256) if width else 2**15
    parts = map_threads(lambda part: compute(Points(X[part])), chunks(X.shape[0], step))
    return np.concatenate(parts, axis=-1)
