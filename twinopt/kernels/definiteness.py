"""Whether a kernel matrix is positive semidefinite, up to the rounding of its entries."""

import numpy as np

from twinopt.numerics.linalg import cholesky

_SINGLE_PRECISION = 1e-6
_COARSEST = 1e-2  # two digits


def is_semidefinite(gram: np.ndarray, step: float | None = None) -> bool:
    """Up to errors of size `step`; by default, up to single precision."""
    if step is None:
        largest = max(np.abs(gram).max(), np.finfo(float).tiny)
        lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-9 * largest))
        gram, step = gram / lengths / lengths[:, None], _SINGLE_PRECISION
    if np.abs(gram - gram.T).max() > 1.01 * step:
        return False
    # Independent errors of that size move an eigenvalue by up to 0.6 step sqrt(n).
    shifted = gram.copy()
    shifted.flat[:: len(gram) + 1] += step * np.sqrt(len(gram))
    try:
        cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True


def axes_above_rounding(gram: np.ndarray) -> np.ndarray | None:
    """The map from a row of kernel values to its features, if only rounding made them indefinite.

    Rounded values lie on a grid, whose step shows between the largest of them.
    """
    largest = np.unique(np.abs(gram))[-200:]
    step = np.diff(largest).min(initial=np.inf)
    step = max(step, _SINGLE_PRECISION * largest[-1])
    if step > 1.01 * _COARSEST * largest[-1] or not is_semidefinite(gram, step):
        return None
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    kept = values > max(-1.2 * values[0], 1e-12 * values[-1])  # rounding spreads both ways
    return vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else None
