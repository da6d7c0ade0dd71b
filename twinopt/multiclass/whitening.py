"""The Mahalanobis metric, as a transform of the rows in front of the kernel."""

from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import StandardScaler

from twinopt.kernels.functions import Rows, dense
from twinopt.numerics import memory

_RIDGE = 1e-6  # on the correlation matrix, so that the features' units do not matter
_NO_VARIANCE = 1e-10


@dataclass
class Whitening:
    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def of(cls, X: Rows, weights: np.ndarray) -> "Whitening":
        rows, columns = X.shape
        job = f"The Mahalanobis metric on {columns:,} features"
        memory.require(3 * rows * columns + 5 * columns**2, job, "Reduce the features first.")
        scaler = StandardScaler().fit(dense(X), sample_weight=weights)
        scaled = scaler.transform(dense(X)) * np.sqrt(weights / weights.sum())[:, None]
        values, vectors = np.linalg.eigh(scaled.T @ scaled)
        # Stretching a direction in which no training row varies would swamp all the others.
        values, vectors = values[values > _NO_VARIANCE], vectors[:, values > _NO_VARIANCE]
        root = vectors / np.sqrt(values + _RIDGE) @ vectors.T
        return cls(scaler.mean_, root / scaler.scale_[:, None])

    def __call__(self, X: Rows) -> np.ndarray:
        return (dense(X) - self.mean) @ self.matrix
