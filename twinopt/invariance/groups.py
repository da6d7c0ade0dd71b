"""Finite sets of transformations that keep a sample's label."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from twinopt.blocks.affine import selection_matrix
from twinopt.invariance.elements import (
    Element,
    LinearMap,
    UserMap,
    check_acts_on_rows,
    compose,
    identity,
    require_copies,
    without_linear_repeats,
)
from twinopt.kernels.functions import Rows, dense
from twinopt.numerics.caching import Identity


def _hashable(value: Any) -> Hashable:
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        return tuple(map(_hashable, value))
    return value if isinstance(value, Hashable) else Identity(value)


class Group(BaseEstimator):
    """Transformations of rows, always with the identity first.

    Repeats among the built-in ones are dropped, and a user's function never is. They need not be
    closed under composition. `a | b` holds the elements of both, and `a * b` each element of `a`
    applied after each of `b`.
    """

    @property
    def n_features(self) -> int | None:
        """The width of the rows it acts on, or None for any."""
        return None

    def _elements(self) -> list[Element]:
        """The identity and repeats may be among them."""
        raise NotImplementedError

    def elements(self, n_features: int | None = None) -> list[Element]:
        """Each transformation, as a function of a float matrix with rows of this width."""
        needed = self.n_features
        if None not in (needed, n_features) and needed != n_features:
            raise ValueError(
                f"The group {self} acts on rows of {needed} features, and X has {n_features}."
            )
        elements: list[Element] = [identity, *self._elements()]
        width = n_features or needed
        return without_linear_repeats(elements, width) if width else elements

    def _elements_for(self, X: Rows) -> list[Element]:
        """`elements`, once each function has been tried on a few of these rows."""
        elements, some = self.elements(X.shape[1]), dense(X[:: -(-X.shape[0] // 4)])
        for element in elements:
            check_acts_on_rows(element, some)
        return elements

    def orbit(self, X: Any) -> list[Rows]:
        """For each element, the transformed rows in float64; sparse if X is."""
        X = check_array(X, accept_sparse="csr", dtype=np.float64, order="C", copy=True)
        elements = self._elements_for(X)
        require_copies(len(elements), X)
        return [element(X) for element in elements]

    def __len__(self) -> int:
        return len(self.elements())

    def __or__(self, other: Any) -> "Group":
        return Union(self, other)

    def __mul__(self, other: Any) -> "Group":
        return Product(self, other)

    @property
    def _key(self) -> Hashable:
        return _hashable([type(self), *self.get_params(deep=False).values()])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def as_group(group: Any) -> Group:
    return group if isinstance(group, Group) else Functions(group)


@dataclass(repr=False, eq=False)
class Functions(Group):
    """Any transformations. A plain list of functions may stand wherever a group does.

    Parameters
    ----------
    functions : list of callables
        Each takes a dense float matrix, one sample a row, and returns one of the same shape.
    """

    functions: Any

    def _elements(self) -> list[Element]:
        if not (isinstance(self.functions, list | tuple) and all(map(callable, self.functions))):
            raise ValueError(
                "group must be a Group, such as Rotations(shape, degrees), or a list of "
                f"functions, not {self.functions!r}."
            )
        return [UserMap(function) for function in self.functions]


@dataclass(repr=False, eq=False)
class Permutations(Group):
    """Reorderings of the features.

    Parameters
    ----------
    orders : array-like of shape (n_permutations, n_features)
        Each order turns the row x into `x[order]`.
    """

    orders: Any

    def _orders(self) -> np.ndarray:
        orders = np.array(self.orders, dtype=object)  # which takes ragged lists too
        if orders.ndim != 2 or any(set(order) != set(range(len(order))) for order in orders):
            raise ValueError(
                "orders must be a list of permutations, each holding 0 to n_features - 1 once, "
                f"not {self.orders!r}."
            )
        return orders.astype(int)

    @property
    def n_features(self) -> int:
        return self._orders().shape[1]

    def _elements(self) -> list[Element]:
        return [LinearMap(selection_matrix(order, len(order))) for order in self._orders()]


@dataclass(repr=False, eq=False)
class _Pair(Group):
    left: Any
    right: Any

    @property
    def n_features(self) -> int | None:
        left, right = (as_group(group).n_features for group in (self.left, self.right))
        if left and right and left != right:
            raise ValueError(f"{self} combines groups on {left} and on {right} features.")
        return left or right

    def _sides(self) -> list[list[Element]]:
        return [[identity, *as_group(group)._elements()] for group in (self.left, self.right)]


class Union(_Pair):
    """`left | right`: the elements of either."""

    def _elements(self) -> list[Element]:
        left, right = self._sides()
        return left[1:] + right[1:]


class Product(_Pair):
    """`left * right`: each element of `left` after each of `right`."""

    def _elements(self) -> list[Element]:
        left, right = self._sides()
        return [compose(outer, inner) for outer in left for inner in right][1:]
