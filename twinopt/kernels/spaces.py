"""Feature spaces: a kernel is a feature map in front of a linear formulation.

A space offers its training rows' features and their Gram matrix, and computes each only if asked.
"""

import hashlib
import math
import pickle
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from twinopt.kernels.basis import Basis, Function
from twinopt.kernels.definiteness import axes_above_rounding, is_semidefinite
from twinopt.kernels.functions import Kernel, Linear, Precomputed, Rows, dense
from twinopt.numerics import memory
from twinopt.numerics.linalg import gram_factor, squared_norms, whiten
from twinopt.numerics.loops import combine_rows, mirror_lower
from twinopt.numerics.store import Store
from twinopt.numerics.threads import chunks, map_threads

LOW_RANK_REMEDY = "Set n_components (a few thousand, say) for a low-rank kernel, or use fewer rows."
GRAM_ROUNDING = 1e-15  # of a kernel value, relative to the lengths of its two rows
_RANK_CUTOFF = 4 * GRAM_ROUNDING


def kernel_matrix(kernel: Kernel, X: Rows, basis: Rows, symmetric: bool = False) -> np.ndarray:
    """k(X, basis), in bands on all cores."""
    size, width = X.shape[0], basis.shape[0]
    if size * width <= 2**18:
        values = kernel(X, basis)
    else:
        memory.require(size * width, f"A {size:,} by {width:,} kernel matrix", LOW_RANK_REMEDY)
        values = np.empty((size, width))

        def fill(band: slice) -> None:
            stop = band.stop if symmetric else width
            values[band, :stop] = kernel(X[band], basis[:stop])
            if symmetric:
                mirror_lower(values, band.start, band.stop)

        map_threads(fill, chunks(size, max(2**17 / width, min(X.shape[-1], 512), 32)))
    return values


def row_digests(X: Rows, seen_as: Callable = dense) -> list[bytes]:
    """Equal for equal rows."""
    if X.dtype == object:
        return [
            hashlib.sha1(pickle.dumps(row), usedforsecurity=False).digest() for row in X.tolist()
        ]
    return [
        hashlib.sha1(row, usedforsecurity=False).digest()
        for part in chunks(X.shape[0], 2**20 / math.prod(X.shape[1:]))
        for row in np.add(seen_as(X[part]), 0.0, order="C")  # adding zero turns -0.0 into 0.0
    ]


def distinct_rows(X: Rows, seen_as: Callable = dense) -> tuple[np.ndarray, np.ndarray]:
    """One index per distinct row, in an order that the rows' own cannot change; and the inverse."""
    digests = np.array(row_digests(X, seen_as))
    _, first, inverse = np.unique(digests, return_index=True, return_inverse=True)
    return first, inverse


class Space:
    """The features of the linear model, X itself; and the base of the other spaces."""

    implicit = False  # whether the features must be factored out of the Gram matrix
    has_coordinates = True  # False if any rotation of the features would serve as well
    definite = True

    def __init__(self, X: Rows, of_samples: bool = True) -> None:
        self.X, self.of_samples = X, of_samples  # other rows may stand for a quadratic form
        self.size, self.dimension = X.shape[0], X.shape[-1]
        self.span = np.arange(self.size)  # the rows a sub-problem may touch
        self.basis = Basis()
        self.shared = Store()
        self.factored = Store()  # what a restriction to some rows does not share

    def _matrix(self) -> Rows:
        return self.X

    def _gram(self) -> np.ndarray:
        return kernel_matrix(Linear(), self.matrix, self.matrix, symmetric=True)

    @property
    def matrix(self) -> Rows:
        return self.shared.get("matrix", self._matrix)

    @property
    def gram(self) -> np.ndarray:
        return self.shared.get("gram", self._gram)

    @property
    def prefers_gram(self) -> bool:
        return self.implicit or self.dimension > 0.7 * self.size

    def features(self, rows: np.ndarray) -> Rows:
        matrix = self.matrix
        return matrix.take(rows, axis=0) if isinstance(matrix, np.ndarray) else matrix[rows]

    def dot(self, weights: np.ndarray) -> np.ndarray:
        """features @ weights, for each row."""
        return self.matrix @ weights

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """coefficients @ features."""
        return coefficients @ self.matrix

    def gram_dot(self, coefficients: np.ndarray) -> np.ndarray:
        """gram @ coefficients."""
        return self.dot(self.combine(coefficients))

    def squared_norms(self) -> np.ndarray:
        return squared_norms(self.matrix)

    @property
    def radius(self) -> float:
        """The longest feature vector's length, or 1 if all are zero."""
        return self.shared.get("radius", lambda: float(np.sqrt(self.squared_norms().max())) or 1.0)

    def restricted(self, rows: np.ndarray) -> "Space":
        """The space that a sub-problem on these rows needs."""
        return self

    def holding(self, X: Rows, span: np.ndarray) -> "Space":
        """Other rows among the same functions, of which those in `span` will be used."""
        moved = copy(self)
        moved.X, moved.size, moved.span = X, X.shape[0], np.arange(X.shape[0])
        moved.shared, moved.factored = Store(), Store()
        return moved

    def function(self, weights: np.ndarray, intercept: float) -> Function:
        """The function with these weights on the features."""
        norm = float(np.linalg.norm(weights))
        return Function(self.basis, np.arange(len(weights)), weights, intercept, norm)

    def expansion(self, coefficients: np.ndarray, intercept: float, norm: float) -> Function:
        """The function whose weights, of this norm, are this combination of the rows' features."""
        return self.function(self.combine(coefficients), intercept)


class KernelSpace(Space):
    """The RKHS form. Features are a factor of the Gram matrix, padded to be square."""

    implicit, has_coordinates = True, False

    def __init__(self, X: Rows, kernel: Kernel, gram: np.ndarray | None = None) -> None:
        super().__init__(X)
        self.kernel = kernel
        self.dimension = self.size
        self.basis = Basis(kernel, kernel.basis(X, self.span), self.span)
        if gram is not None:
            self.shared.get("gram", lambda: gram)

    def _gram(self) -> np.ndarray:
        return kernel_matrix(self.kernel, self.X, self.basis.rows, symmetric=True)

    def _factor(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        size = self.dimension
        memory.require(2 * size**2, f"Factoring the kernel of {size:,} rows", LOW_RANK_REMEDY)
        square = self.gram[np.ix_(self.span, self.span)]
        order, factor = gram_factor(square, _RANK_CUTOFF)
        square[:, factor.shape[1] :] = 0
        position = np.zeros(self.size, np.intp)
        position[self.span[order]] = np.arange(size)
        return square, position, self.span[order[: factor.shape[1]]]

    @property
    def factor(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The features in pivot order, each row's place in them, and the pivot rows."""
        return self.factored.get("factor", self._factor)

    def features(self, rows: np.ndarray) -> Rows:
        square, position, _ = self.factor
        return square[position[rows]]

    def dot(self, weights: np.ndarray) -> np.ndarray:
        square, position, _ = self.factor
        return (square @ weights)[position]

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        square, position, _ = self.factor
        return np.bincount(position, coefficients, self.dimension) @ square

    def gram_dot(self, coefficients: np.ndarray) -> np.ndarray:
        values = np.zeros(self.size)
        values[self.span] = combine_rows(self.gram, self.span, coefficients[self.span], self.span)
        return values

    def squared_norms(self) -> np.ndarray:
        return self.gram.diagonal()

    def restricted(self, rows: np.ndarray) -> "Space":
        if len(rows) == self.dimension:
            return self
        smaller = copy(self)
        smaller.span, smaller.dimension, smaller.factored = np.sort(rows), len(rows), Store()
        return smaller

    def holding(self, X: Rows, span: np.ndarray) -> "Space":
        memory.require(2.5 * len(span) ** 2, f"A kernel on {len(span):,} rows", LOW_RANK_REMEDY)
        gram = np.zeros((X.shape[0], X.shape[0]))  # whose other pages are never touched
        basis = self.kernel.basis(X, span)
        gram[np.ix_(span, span)] = kernel_matrix(self.kernel, X[span], basis, symmetric=True)
        moved = KernelSpace(X, self.kernel, gram)
        moved.basis = replace(moved.basis, lens=self.basis.lens)
        return moved.restricted(span)

    def function(self, weights: np.ndarray, intercept: float) -> Function:
        square, _, pivots = self.factor
        rank = len(pivots)
        coefficients = whiten(square[:rank, :rank], weights[:rank].copy(), back=True)
        norm = float(np.linalg.norm(weights[:rank]))
        return Function(self.basis, pivots, coefficients, intercept, norm)

    def expansion(self, coefficients: np.ndarray, intercept: float, norm: float) -> Function:
        support = np.flatnonzero(coefficients)
        return Function(self.basis, support, coefficients[support], intercept, norm)


class LowRankSpace(Space):
    """Nystroem's approximation of the RKHS form: the span of some landmark rows."""

    has_coordinates = False

    def __init__(self, X: Rows, kernel: Kernel, landmarks: np.ndarray) -> None:
        super().__init__(X)
        self.kernel = kernel
        square = kernel_matrix(kernel, X[landmarks], kernel.basis(X, landmarks), symmetric=True)
        order, factor = gram_factor(square, 1e-10)
        self.dimension = max(factor.shape[1], 1)
        self.triangle = factor[: self.dimension] if factor.size else np.ones((1, 1))
        kept = landmarks[order[: self.dimension]]
        self.basis = Basis(kernel, kernel.basis(X, kept), kept)

    def _matrix(self) -> Rows:
        values = kernel_matrix(self.kernel, self.X, self.basis.rows)
        map_threads(lambda part: whiten(self.triangle, values[part]), chunks(self.size, 1024))
        return values

    def function(self, weights: np.ndarray, intercept: float) -> Function:
        coefficients = whiten(self.triangle, weights.copy(), back=True)
        norm = float(np.linalg.norm(weights))
        return Function(self.basis, np.arange(self.dimension), coefficients, intercept, norm)


class RoundedSpace(Space):
    """The RKHS form of a kernel matrix that was stored with few digits.

    It keeps the eigenvectors that stand above the rounding. Functions are expanded in them too,
    so the rounding of new samples' kernel values is not magnified.
    """

    has_coordinates = False

    def __init__(self, X: Rows, kernel: Kernel, landmarks: np.ndarray, axes: np.ndarray) -> None:
        super().__init__(X)
        self.kernel, self.axes, self.dimension = kernel, axes, axes.shape[1]
        self.basis = Basis(kernel, kernel.basis(X, landmarks), landmarks)

    def _matrix(self) -> Rows:
        return kernel_matrix(self.kernel, self.X, self.basis.rows) @ self.axes

    def function(self, weights: np.ndarray, intercept: float) -> Function:
        norm = float(np.linalg.norm(weights))
        return Function(self.basis, np.arange(len(self.axes)), self.axes @ weights, intercept, norm)


class SurfaceSpace(Space):
    """The surface form: the features of x are k(x, D), for any kernel at all."""

    def __init__(self, X: Rows, kernel: Kernel, landmarks: np.ndarray, definite: bool) -> None:
        super().__init__(X)
        self.kernel, self.landmarks, self.definite = kernel, landmarks, definite
        self.dimension = len(landmarks)
        self.original: Space | None = None  # that whose rows are the landmarks, if not this
        self.basis = Basis(kernel, kernel.basis(X, landmarks), landmarks, own_features=True)

    def _matrix(self) -> Rows:
        return kernel_matrix(self.kernel, self.X, self.basis.rows)

    def holding(self, X: Rows, span: np.ndarray) -> Space:
        moved: Any = super().holding(X, span)
        moved.original = self.original or self
        return moved

    def function(self, weights: np.ndarray, intercept: float) -> Function:
        # The papers' norm is u'k(D, D)u; an indefinite kernel has only u's own.
        home = self.original or self
        squared_norm = weights @ (home.dot(weights)[self.landmarks] if self.definite else weights)
        norm = float(np.sqrt(max(squared_norm, 0)))
        return Function(self.basis, np.arange(self.dimension), weights, intercept, norm)


def _landmarks(X: Rows, kernel: Kernel) -> np.ndarray:
    """The distinct rows, shuffled in a way that their own order cannot change."""
    if isinstance(kernel, Precomputed):  # whose columns follow the order of the rows
        return distinct_rows(X, lambda band: np.sort(kernel(band, kernel.columns), axis=1))[0]
    return distinct_rows(X)[0]


def make_space(
    X: Rows, kernel: Kernel, form: str, n_components: int | None, raw: Rows = None
) -> Space:
    """The space that a model's `kernel_form` and `n_components` ask for.

    Landmarks are chosen by the rows' bits. If X was computed, give the `raw` rows, which have no
    rounding that depends on their order.
    """
    raw = X if raw is None else raw
    if isinstance(kernel, Linear) and form != "surface":
        return Space(X)
    size = X.shape[0]
    width = min(n_components or size, size)
    job = f"A kernel fit on {size:,} rows" + (f" with {width:,} components" * (width < size))
    memory.require(2.5 * size * width + 4 * width**2 * (width < size), job, LOW_RANK_REMEDY)

    low_rank = width < size
    rows = _landmarks(raw, kernel)[:width] if low_rank else np.arange(size)
    definite, gram = kernel.definite, None
    if definite is None:
        gram = kernel_matrix(kernel, X[rows] if low_rank else X, kernel.basis(X, rows))
        definite = is_semidefinite(gram)
        if not definite and (axes := axes_above_rounding(gram)) is not None:
            if form != "surface":
                return RoundedSpace(X, kernel, rows, axes)
            definite = True
    if form == "rkhs" and not definite:
        raise ValueError(
            'kernel_form="rkhs" needs a symmetric positive semidefinite kernel, and this one is '
            'indefinite or asymmetric. Use kernel_form="surface", which is convex for any kernel.'
        )
    if form == "surface" or not definite:
        return SurfaceSpace(X, kernel, rows if low_rank else distinct_rows(raw)[0], definite)
    if low_rank:
        return LowRankSpace(X, kernel, rows)
    if gram is not None:
        mirror_lower(gram, 0, size)
    return KernelSpace(X, kernel, gram)
