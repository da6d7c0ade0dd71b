"""Kernel functions, and the step from scikit-learn's kernel parameters to one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.extmath import safe_sparse_dot

from twinopt.numerics.linalg import squared_norms
from twinopt.numerics.loops import gaussian
from twinopt.numerics.threads import chunks

Rows = Any  # a float64 array or CSR matrix, one sample a row
NAMES = ("linear", "poly", "rbf", "sigmoid", "precomputed")


def dense(rows: Rows) -> np.ndarray:
    return rows.toarray() if sp.issparse(rows) else rows


def holds_objects(X: Rows) -> bool:
    """Whether the samples are other than rows of numbers, as only a kernel function may take."""
    return X.ndim != 2 or X.dtype != np.float64


def stacked(parts: list[Rows]) -> Rows:
    """One set of rows after another, stored as the first is."""
    if sp.issparse(parts[0]):
        return sp.vstack([sp.csr_array(part) for part in parts], format="csr")
    return np.concatenate([dense(part) for part in parts])


def _products(X: Rows, Y: Rows) -> np.ndarray:
    if sp.issparse(X) or sp.issparse(Y):
        return np.ascontiguousarray(safe_sparse_dot(X, Y.T, dense_output=True))
    return X @ Y.T


class Kernel:
    """k(x, d) for samples x and basis rows d. It need not be symmetric."""

    #: True if positive semidefinite, False if not to be trusted so, None to test the Gram matrix.
    definite: bool | None = None

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        """The matrix of k(X[i], basis[j]), as a new array."""
        raise NotImplementedError

    def basis(self, X: Rows, rows: np.ndarray) -> Rows:
        """What must be kept of these training rows to use them as a basis."""
        return X[rows]

    def transposed(self, X: Rows, basis: Rows) -> np.ndarray:
        """`self(X, basis).T`, row-major."""
        return self(basis, X) if self.definite else np.ascontiguousarray(self(X, basis).T)

    def diagonal(self, X: Rows) -> np.ndarray:
        """k(x, x) for each row."""
        return np.concatenate(
            [self(X[part], X[part]).diagonal() for part in chunks(X.shape[0], 64)]
        )


class Linear(Kernel):
    definite = True

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        return _products(X, basis)

    def diagonal(self, X: Rows) -> np.ndarray:
        return squared_norms(X)


@dataclass
class Gaussian(Kernel):
    gamma: float
    definite = True

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        values = _products(X * (2 * self.gamma), basis)
        gaussian(values, *(self.gamma * squared_norms(rows) for rows in (X, basis)))
        return values

    def diagonal(self, X: Rows) -> np.ndarray:
        return np.ones(X.shape[0])


@dataclass
class Centred(Gaussian):
    """The Gaussian kernel on rows far from the origin, whose distances would cancel to noise."""

    centre: np.ndarray

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        return super().__call__(dense(X) - self.centre, dense(basis) - self.centre)


@dataclass
class Polynomial(Kernel):
    gamma: float
    degree: int
    coef0: float

    def __post_init__(self) -> None:
        self.definite = True if self.coef0 >= 0 else None

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        base = _products(X * self.gamma, basis) + self.coef0
        values = np.ones_like(base)
        for _ in range(self.degree):  # several times faster than np.power
            values *= base
        return values


@dataclass
class Sigmoid(Kernel):
    gamma: float
    coef0: float
    definite = False

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        return np.tanh(_products(X * self.gamma, basis) + self.coef0)


@dataclass
class UserKernel(Kernel):
    function: Callable[[Rows, Rows], Any]

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        values = np.array(dense(self.function(X, basis)), dtype=float, order="C")
        if values.shape != (expected := (X.shape[0], basis.shape[0])):
            raise ValueError(
                f"The kernel function returned shape {values.shape} where {expected} was "
                "expected: it takes two matrices and returns one value per pair of rows."
            )
        if not np.isfinite(values).all():
            raise ValueError("The kernel function returned NaN or infinity.")
        return values


class Precomputed(Kernel):
    """Each sample is its own row of kernel values, so a basis is a list of columns."""

    def __init__(self, columns: np.ndarray) -> None:
        self.columns = columns

    def __call__(self, X: Rows, basis: Rows) -> np.ndarray:
        return np.ascontiguousarray(dense(X[:, basis]))

    def basis(self, X: Rows, rows: np.ndarray) -> Rows:
        return self.columns[rows]

    def diagonal(self, X: Rows) -> np.ndarray:
        raise ValueError(
            "This model needs k(x, x) for new samples, which a precomputed kernel does not give. "
            "Pass the kernel as a function."
        )


@dataclass(frozen=True)
class KernelSettings:
    """scikit-learn's four kernel parameters."""

    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0

    @property
    def is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def resolve(self, X: Rows, weights: np.ndarray) -> Kernel:
        """The kernel these settings mean for this training set."""
        if isinstance(self.kernel, KernelBuilder):
            return self.kernel.build(self, X, weights)
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if callable(self.kernel):
            return UserKernel(self.kernel)
        if self.kernel == "linear":
            return Linear()
        if self.kernel not in ("rbf", "poly", "sigmoid"):
            raise ValueError(f"kernel must be one of {NAMES} or a function, not {self.kernel!r}.")
        share = weights / weights.sum()
        means = share @ X
        gamma = self._gamma(X, share, means)
        if self.kernel == "poly":
            return Polynomial(gamma, self.degree, self.coef0)
        if self.kernel == "sigmoid":
            return Sigmoid(gamma, self.coef0)
        return Centred(gamma, means) if gamma * (means @ means) > 100 else Gaussian(gamma)

    def _gamma(self, X: Rows, share: np.ndarray, means: np.ndarray) -> float:
        features = X.shape[1]
        if self.gamma == "auto":
            return 1 / features
        if self.gamma != "scale":
            return float(self.gamma)
        # SVC's 1 / (features * X.var()), with a weight counting as repeated rows.
        mean = means.mean()
        if sp.issparse(X):
            spread = share @ squared_norms(X) - features * mean**2
        else:
            parts = chunks(len(X), 2**20 / features)
            spread = sum(share[part] @ squared_norms(X[part] - mean) for part in parts)
        return 1 / spread if spread > 1e-28 * features * mean**2 else 1.0


class KernelBuilder(BaseEstimator):
    """A kernel object whose parameters can be searched, and that depends on the training set."""

    def build(self, settings: KernelSettings, X: Rows, weights: np.ndarray) -> Kernel:
        """The kernel to use, given the model's own kernel parameters."""
        raise NotImplementedError
