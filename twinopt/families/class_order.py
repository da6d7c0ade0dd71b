"""An order of the classes that neither their names nor the order of the rows can change."""

import numpy as np

from twinopt.kernels.functions import Precomputed, Rows
from twinopt.kernels.spaces import Space


def class_order(
    X: Rows, codes: np.ndarray, weights: np.ndarray, space: Space, origin: np.ndarray
) -> np.ndarray:
    """The class codes, heaviest first. Sums over the classes' rows settle ties."""
    labelled = codes >= 0
    totals = np.bincount(codes[labelled], weights[labelled])
    totals = np.round(totals / totals.max(), 9)
    if len(np.unique(totals)) == len(totals):
        return np.argsort(-totals)
    membership = (codes == np.arange(len(totals))[:, None]) * weights
    sums = membership @ X
    if isinstance(space.basis.kernel, Precomputed):  # whose columns come in the rows' order
        sums = np.sort(sums[:, origin] @ membership.T, axis=1)
    return np.lexsort([*np.round(sums / (np.abs(sums).max() or 1), 9).T[::-1], -totals])
