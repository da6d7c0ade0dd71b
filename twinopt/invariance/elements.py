"""Single transformations of float rows, dense or sparse; and what a list of them amounts to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import scipy.sparse as sp

from twinopt.invariance.orbits import Element, repeats
from twinopt.kernels.functions import Rows, dense, stacked
from twinopt.numerics import memory
from twinopt.numerics.threads import chunks

_CONVENTION = "It must take a matrix, one sample a row, and transform each row on its own."


def identity(X: Rows) -> Rows:
    return X


@dataclass(eq=False)
class LinearMap:
    """x -> matrix @ x."""

    matrix: sp.csr_array

    def __call__(self, X: Rows) -> Rows:
        if sp.issparse(X):
            return sp.csr_array(X @ self.matrix.T).sorted_indices()
        moved = np.empty(X.shape)
        for part in chunks(len(X), max(2**15 / X.shape[1], 16)):  # transposed within the cache
            moved[part] = (self.matrix @ X[part].T).T
        return moved


@dataclass(eq=False)
class UserMap:
    """A user's function. It gets a dense copy, so it may work in place."""

    function: Callable[[np.ndarray], Any]

    @property
    def title(self) -> str:
        return f"The group's function {getattr(self.function, '__name__', self.function)}"

    def __call__(self, X: Rows) -> Rows:
        memory.require(2 * X.shape[0] * X.shape[1], self.title, "Use fewer rows at a time.")
        try:
            moved = self.function(X.toarray() if sp.issparse(X) else X.copy())
        except (IndexError, ValueError) as error:
            raise ValueError(
                f"{self.title} failed on rows of {X.shape[1]} features: {error}. {_CONVENTION}"
            ) from error
        moved = np.asarray(dense(moved), dtype=float, order="C")
        if moved.shape != X.shape:
            raise ValueError(
                f"{self.title} turned shape {X.shape} into {moved.shape}. {_CONVENTION}"
            )
        if not np.isfinite(moved).all():
            raise ValueError(f"{self.title} returned NaN or infinity.")
        return sp.csr_array(moved) if sp.issparse(X) else moved

    def check_acts_on_rows(self, X: np.ndarray) -> None:
        """A function written for one row, such as `x[::-1]`, would silently mix the samples."""
        together, alone = self(X), np.vstack([self(row[None]) for row in X])
        if np.abs(together - alone).max() > 1e-4 * np.abs(alone).max():
            raise ValueError(f"{self.title} mixes its rows, or is random. {_CONVENTION}")


@dataclass(eq=False)
class Composition:
    outer: Element
    inner: Element

    def __call__(self, X: Rows) -> Rows:
        return self.outer(self.inner(X))


def compose(outer: Element, inner: Element) -> Element:
    if outer is identity or inner is identity:
        return inner if outer is identity else outer
    if isinstance(outer, LinearMap) and isinstance(inner, LinearMap):
        return LinearMap(outer.matrix @ inner.matrix)
    return Composition(outer, inner)


def check_acts_on_rows(element: Element, X: np.ndarray) -> None:
    if isinstance(element, Composition):
        check_acts_on_rows(element.inner, X)
        check_acts_on_rows(element.outer, element.inner(X))
    elif isinstance(element, UserMap):
        element.check_acts_on_rows(X)


def is_linear(element: Element) -> bool:
    return element is identity or isinstance(element, LinearMap)


def without_linear_repeats(elements: Sequence[Element], width: int) -> list[Element]:
    """Random rows tell linear maps apart. No rows could show that two functions are the same."""
    probe = np.random.default_rng(0).normal(size=(1, width))
    linear = [index for index, element in enumerate(elements) if is_linear(element)]
    repeated = repeats([elements[index](probe) for index in linear])[:, 0]
    dropped = set(compress(linear, repeated))
    return [element for index, element in enumerate(elements) if index not in dropped]


def is_orthogonal_group(elements: Sequence[Element], width: int) -> bool:
    """Whether distinct elements are linear, keep lengths, and are closed under composition."""
    if not all(map(is_linear, elements)):
        return False
    probe, direction = np.random.default_rng(0).normal(size=(2, width))
    orbit = np.vstack([element(probe[None]) for element in elements])
    if not np.allclose(np.linalg.norm(orbit, axis=1), np.linalg.norm(probe), rtol=1e-12, atol=0):
        return False
    marks = np.sort(orbit @ direction)
    return all(
        np.allclose(np.sort(element(orbit) @ direction), marks, rtol=0, atol=1e-10)
        for element in elements
    )


def each_by_its_own(elements: Sequence[Element], chosen: np.ndarray, X: Rows) -> Rows:
    """Row i transformed by `elements[chosen[i]]`."""
    parts = [elements[index](X[np.flatnonzero(chosen == index)]) for index in np.unique(chosen)]
    return stacked(parts)[np.argsort(np.argsort(chosen, kind="stable"))]


def require_copies(copies: int, X: Rows) -> None:
    entries = 1.5 * X.nnz if sp.issparse(X) else X.size
    job = f"Holding {copies:,} transformed copies of {X.shape[0]:,} rows"
    memory.require(copies * entries, job, "Use a smaller group, or fewer rows.")
