"""A fit's rows in their feature spaces, and the part of them that a sub-problem needs."""

from collections.abc import Callable, Mapping, Set
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from twinopt.data.class_order import class_order
from twinopt.data.labels import UNLABELLED
from twinopt.data.views import MAIN, Mapped, Tasks
from twinopt.kernels.functions import Rows, stacked
from twinopt.kernels.spaces import Space
from twinopt.numerics.caching import cached
from twinopt.numerics.store import Store

EXTRA = -2  # the code of a row that is not one of X's
NO_ROWS = np.arange(0)


def as_group(*groups: Any) -> list[int]:
    """Class codes, given singly or in lists, as one list."""
    return [
        int(code) for group in groups for code in (group if hasattr(group, "__len__") else [group])
    ]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Validated training rows, and after them any extra rows. Rows of weight zero are gone.

    Attributes
    ----------
    X : matrix
    codes : ndarray
        Each row's position in `classes`, or 0 with no classes; negative if it has no target.
    classes : ndarray or None
    y : ndarray or None
        Real targets, or a matrix of them.
    weights : ndarray
    origin : ndarray
        Each row's position in the X given to `fit`. Extra rows are numbered on from its end.
    parameters_read : set
        The model's parameters that all this depends on.
    """

    X: Rows
    codes: np.ndarray
    classes: Any
    y: np.ndarray | None
    weights: np.ndarray
    origin: np.ndarray
    views: Mapping[str, Mapped]
    per_row: Mapping[str, np.ndarray]
    extra: Mapping[str, np.ndarray]  # the rows of each named set
    tasks: Tasks | None = None
    parameters_read: Set[str] = frozenset()

    def __sizeof__(self) -> int:
        return 8 * self.X.size  # tells Dask to send it once, not with every task

    @property
    def space(self) -> Space:
        return self.views[MAIN].space

    def rows_of(self, codes: Any) -> np.ndarray:
        """The rows of these classes, class by class."""
        return np.concatenate([NO_ROWS, *(self._members[code] for code in as_group(codes))])

    @cached
    def _members(self) -> list[np.ndarray]:
        count = 1 if self.classes is None else len(self.classes)
        return [np.flatnonzero(self.codes == code) for code in range(count)]

    def name_of(self, codes: Any) -> str:
        return "+".join(str(self.classes[code]) for code in as_group(codes))

    @cached
    def order(self) -> np.ndarray:
        """The classes, heaviest first, in an order that their names and the rows' cannot change."""
        return class_order(self.X, self.codes, self.weights, self.space, self.origin)

    def with_rows(self, X: Rows, span: np.ndarray) -> "TrainingSet":
        """With further extra rows, for a sub-problem that uses the rows in `span`."""
        count = X.shape[0]
        return replace(
            self,
            X=stacked([self.X, X]),
            codes=np.append(self.codes, np.full(count, EXTRA)),
            weights=np.append(self.weights, np.ones(count)),
            origin=np.append(self.origin, np.full(count, UNLABELLED)),
            views={name: view.with_rows(X, span) for name, view in self.views.items()},
        )


class Scope:
    """The rows of one sub-problem, or of several, and the part of each space that they need."""

    def __init__(self, training: TrainingSet, rows: np.ndarray) -> None:
        self.training, self.rows, self.shared = training, rows, Store()
        self.embedded: dict[bytes, np.ndarray] = {}  # the rows that `embed` was given
        self.base: Scope | None = None  # the scope without those
        self.spaces = {
            name: space.restricted(rows if place is None else (at := place[rows])[at >= 0])
            for name, (space, place) in training.views.items()
        }
        self.has_coordinates = all(space.has_coordinates for space in self.spaces.values())

    @property
    def space(self) -> Space:
        return self.spaces[MAIN]

    def with_spaces(self, change: Callable[[Space], Space]) -> "Scope":
        """The same rows, with each space changed."""
        scope = copy(self)
        scope.spaces, scope.shared = {name: change(s) for name, s in self.spaces.items()}, Store()
        return scope

    def enlarged(self, wanted: Mapping[bytes, Rows]) -> "Scope":
        """With these rows embedded, in the place of any that were."""
        base = self.base or self
        stops = base.training.X.shape[0] + np.cumsum([0, *(X.shape[0] for X in wanted.values())])
        rows = np.append(base.rows, np.arange(stops[0], stops[-1]))
        scope = Scope(base.training.with_rows(stacked(list(wanted.values())), rows), rows)
        scope.base, scope.embedded = (
            base,
            dict(zip(wanted, map(np.arange, stops, stops[1:]), strict=False)),
        )
        return scope
