"""Views: the feature spaces of one fit, each from some columns of X or of another argument."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from twinopt.kernels.basis import Lens
from twinopt.kernels.functions import KernelSettings, Precomputed, Rows, dense, stacked
from twinopt.kernels.spaces import Space, make_space
from twinopt.numerics.threads import warning_filters

MAIN = ""  # the view that `features` shows
NEEDS_FUNCTION = "{} need the kernel as a function, not precomputed."


@dataclass(frozen=True, eq=False)
class View:
    """A feature space that a model asks for.

    Parameters
    ----------
    kernel : KernelSettings
    form, n_components
        As a model's `kernel_form` and `n_components`.
    source : str
        "X", or the name of a value per row. A row of the latter that is all NaN lacks the view.
    columns : ndarray, optional
        The source's columns, by position. By default, all.
    learn : callable, optional
        From the training rows and their weights, a function that transforms any rows.
    """

    kernel: KernelSettings
    form: str = "auto"
    n_components: int | None = None
    source: str = "X"
    columns: np.ndarray | None = None
    learn: Callable[[Rows, np.ndarray], Callable[[Rows], Rows]] | None = None


class Mapped(NamedTuple):
    """A view's space, and each training row's row in it: -1 for none, and None for its own."""

    space: Space
    place: np.ndarray | None = None

    def with_rows(self, X: Rows, span: np.ndarray) -> "Mapped":
        """With further rows of X at the end, for use on the rows in `span`."""
        space, place = self
        if place is not None:
            return Mapped(space, np.append(place, np.full(X.shape[0], -1)))
        return Mapped(space.holding(stacked([space.X, space.basis.lens(X)]), span))


def as_table(values: Any, name: str) -> np.ndarray:
    """Numbers, with NaN for what a row lacks."""
    with warning_filters:
        options = {"ensure_all_finite": "allow-nan", "ensure_2d": False, "input_name": name}
        array = check_array(values, accept_sparse=True, dtype=np.float64, **options)
    return dense(array).reshape(array.shape[0], -1)


def present_rows(table: np.ndarray, lens: Lens, name: str) -> np.ndarray:
    columns = np.arange(table.shape[1]) if lens.columns is None else lens.columns
    missing = np.isnan(table[:, columns]).sum(axis=1)
    if len(partial := np.flatnonzero((missing > 0) & (missing < len(columns)))):
        raise ValueError(
            f"Row {partial[0]} of {lens.source} fills only part of {name} (columns "
            f"{columns.tolist()}). A row has all of a space's values or none."
        )
    return np.flatnonzero(missing == 0)


def mapped(view: View, table: Rows, weights: np.ndarray, origin: np.ndarray, given: int) -> Space:
    """The space of a table whose rows were at `origin` among the `given`. Extra rows come last."""
    lens = Lens(view.source, view.columns)
    raw = rows = lens(table)
    known = slice(len(weights)) if len(weights) < table.shape[0] else None
    if view.learn:
        lens = replace(lens, transform=view.learn(rows[known] if known else rows, weights))
        rows = lens(table)
    kernel: Any
    if view.kernel.is_precomputed:
        if known or (view.source == "X" and view.columns is not None):
            raise ValueError(NEEDS_FUNCTION.format("Extra rows, views and tasks"))
        if rows.shape[1] != given:
            raise ValueError(
                f"A precomputed kernel must be square, a row and a column per sample, not "
                f"{(given, rows.shape[1])}."
            )
        kernel = Precomputed(origin)
    else:
        kernel = view.kernel.resolve(rows[known] if known else rows, weights)
    space = make_space(rows, kernel, view.form, view.n_components, raw)
    space.basis = replace(space.basis, lens=lens)
    return space


@dataclass(frozen=True, eq=False)
class Tasks:
    """The column of X that holds each row's task, and the tasks that training saw."""

    column: int
    known: np.ndarray

    def numbers(self, X: Rows) -> np.ndarray:
        """Each row's task, as its place among the known ones."""
        values = np.ravel(dense(X[:, [self.column]]))
        places = np.searchsorted(self.known, values).clip(max=len(self.known) - 1)
        if len(strangers := values[self.known[places] != values]):
            raise ValueError(
                f"Column {self.column} of X holds the task {strangers[0]:g}, which no training "
                f"row had. The tasks are {self.known.tolist()}."
            )
        return places
