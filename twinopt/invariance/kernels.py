"""Kernels made invariant: by the nearest transformed copy, or by the average of all."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from twinopt.data.parameters import NonNegative, Range, check_parameters
from twinopt.invariance.elements import Element, is_linear, is_orthogonal_group, require_copies
from twinopt.invariance.groups import as_group
from twinopt.invariance.orbits import distinct_on, repeats
from twinopt.kernels.functions import (
    Centred,
    Gaussian,
    Kernel,
    KernelBuilder,
    KernelSettings,
    Linear,
    Polynomial,
    Rows,
    Sigmoid,
    dense,
)
from twinopt.numerics.loops import gaussian
from twinopt.numerics.threads import checkpoint

#: Functions of inner products and lengths, so that k(gx, gx') = k(x, x') for an orthogonal g.
_ISOTROPIC = (Linear, Gaussian, Polynomial, Sigmoid)


def refuse_precomputed(kernel: Any) -> None:
    if isinstance(kernel, str) and kernel == "precomputed":
        raise ValueError(
            "A group transforms samples, which a precomputed kernel does not give. Pass the "
            "samples, and the kernel as a function."
        )


@dataclass(eq=False)
class _OverGroup(Kernel):
    base: Kernel
    elements: list[Element]

    def copies(self, X: Rows) -> Iterable[Rows]:
        """One at a time, so that memory does not grow with the group."""
        for element in self.elements:
            checkpoint()
            yield element(X)


class Jittered(_OverGroup):
    """Only the sample is transformed, so the basis is kept as it is."""

    definite = False

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        values = np.zeros((X.shape[0], basis.shape[0]))
        nearest = np.full_like(values, np.inf)
        for moved in self.copies(X):
            candidates = self.base(moved, basis)
            distances = self.base.diagonal(moved)[:, None] - 2 * candidates  # less k(d, d)
            # Of equally near copies, the one that came first would depend on where x started.
            better = (distances < nearest) | ((distances == nearest) & (candidates > values))
            values = np.where(better, candidates, values)
            np.minimum(nearest, distances, out=nearest)
        return values


class JitteredGaussian(Jittered):
    """k(gx, gx) = 1, so the nearest copy has the largest exponent, and one exp is enough."""

    base: Gaussian

    def _centred(self, X: Rows) -> Rows:
        return dense(X) - self.base.centre if isinstance(self.base, Centred) else X

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        basis, gamma = self._centred(basis), self.base.gamma
        largest = np.full((X.shape[0], basis.shape[0]), -np.inf)
        for moved in map(self._centred, self.copies(X)):
            exponents = Linear()(moved, basis)
            exponents -= row_norms(moved, squared=True)[:, None] / 2
            np.maximum(largest, exponents, out=largest)
        largest *= 2 * gamma
        gaussian(largest, np.zeros(len(largest)), gamma * row_norms(basis, squared=True))
        return largest


@dataclass(eq=False)
class Copies:
    """Rows that are kept transformed. They are indexed as the rows would be."""

    parts: list[Rows]
    shares: np.ndarray  # of each copy in its row's mean, one line per part

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape

    def __getitem__(self, rows: Any) -> "Copies":
        return Copies([part[rows] for part in self.parts], self.shares[:, rows])


@dataclass(eq=False)
class Averaged(_OverGroup):
    one_sided: bool  # whether the mean over the sample's copies is already that over both
    scale: float

    def __post_init__(self) -> None:
        self.definite = self.base.definite

    def _shared(self, X: Rows) -> Iterable[tuple[Rows, np.ndarray]]:
        """The copies of X, each with its rows' shares in the mean."""
        copies, counted = self.copies(X), np.ones((len(self.elements), X.shape[0]), bool)
        if not all(map(is_linear, self.elements)):
            # Functions may repeat each other, and a copy that counted twice would spoil invariance.
            require_copies(len(self.elements), X)
            copies = list(copies)
            counted = ~repeats(copies)
        shared = zip(copies, counted / counted.sum(axis=0), strict=True)
        if isinstance(self.base, Linear):  # whose mean is its value at the mean
            mean = sum(sp.diags_array(share) @ moved for moved, share in shared)
            return [(mean, np.ones(X.shape[0]))]
        return shared

    def _kept(self, rows: Rows) -> Copies:
        if self.one_sided:
            return Copies([rows], np.ones((1, rows.shape[0])))
        require_copies(1 if isinstance(self.base, Linear) else len(self.elements), rows)
        parts, shares = zip(*self._shared(rows), strict=True)
        return Copies(list(parts), np.array(shares))

    def basis(self, X: Rows, rows: np.ndarray) -> Rows:
        return self._kept(X[rows])

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        kept = basis if isinstance(basis, Copies) else self._kept(basis)
        total = np.zeros((X.shape[0], basis.shape[0]))
        for moved, share in self._shared(X):
            total += (self.scale * share[:, None]) * sum(
                self.base(moved, part) * shares
                for part, shares in zip(kept.parts, kept.shares, strict=True)
            )
        return total

    def transposed(self, X: Rows, basis: Rows) -> np.ndarray:
        return np.ascontiguousarray(self(X, basis).T)


@dataclass(repr=False, eq=False)
class _GroupKernel(KernelBuilder):
    group: Any
    kernel: Any = "rbf"
    gamma: NonNegative | Literal["scale", "auto"] | None = None
    degree: Annotated[int, Range(0, ends="[)")] | None = None
    coef0: float | None = None

    needs_raw_rows: ClassVar[bool] = True  # a group means nothing on whitened ones

    def _parts(
        self, settings: KernelSettings, X: Rows, weights: np.ndarray
    ) -> tuple[Kernel, list[Element]]:
        check_parameters(self)
        refuse_precomputed(self.kernel)
        own = {field.name: getattr(self, field.name) for field in fields(settings)}
        given = {
            name: value for name, value in own.items() if value is not None or name == "kernel"
        }
        elements = as_group(self.group)._elements_for(X)
        return replace(settings, **given).resolve(X, weights), elements


class JitteredKernel(_GroupKernel):
    """k(gx, d), for the g that brings the sample x nearest to d in the kernel's own space.

    It is indefinite, and can be asymmetric, so a model takes the surface form and raw distances.

    Source: Xu, Zhou and Huang (2024), after DeCoste and Burl (2002). Provenance: printed in prose.

    Parameters
    ----------
    group : Group or list of functions
    kernel : str or callable
        The kernel that is jittered.
    gamma, degree, coef0 : optional
        By default, the model's own.
    """

    def build(self, settings: KernelSettings, X: Rows, weights: np.ndarray) -> Kernel:
        base, elements = self._parts(settings, X, weights)
        return (JitteredGaussian if isinstance(base, Gaussian) else Jittered)(base, elements)


@dataclass(repr=False, eq=False)
class AveragedKernel(_GroupKernel):
    """A multiple of the mean of k(gx, hd) over all g and h. It is positive semidefinite if k is.

    Its cost grows as the square of the group's size, but only as the size itself for a true group
    of rotations, flips, wrapped shifts or permutations under a built-in kernel.

    Parameters
    ----------
    group, kernel, gamma, degree, coef0
        As in `JitteredKernel`.
    scale : float or "auto"
        The multiple. "auto" is the number of copies of the training rows. A row then weighs as
        much against the ridge as all its copies would, where the mean alone would underfit.
    """

    scale: Annotated[float, Range(0)] | Literal["auto"] = "auto"

    def build(self, settings: KernelSettings, X: Rows, weights: np.ndarray) -> Kernel:
        base, elements = self._parts(settings, X, weights)
        one_sided = isinstance(base, _ISOTROPIC) and is_orthogonal_group(elements, X.shape[1])
        scale = len(distinct_on(elements, X)) if self.scale == "auto" else self.scale
        return Averaged(base, elements, one_sided, scale)
