"""An order of the classes that neither their names nor the order of the rows can change."""

from functools import cmp_to_key

import numpy as np

from twinopt.kernels.functions import Precomputed, Rows, holds_objects
from twinopt.kernels.spaces import Space

_ROUNDING = 1e-9  # of a sum, relative to its terms


def class_order(
    X: Rows, codes: np.ndarray, weights: np.ndarray, space: Space, origin: np.ndarray
) -> np.ndarray:
    """The class codes, heaviest first. Means over the classes' rows settle ties."""
    labelled = codes >= 0
    totals = np.bincount(codes[labelled], weights[labelled])
    weight = -totals / totals.max()
    if (np.diff(np.sort(weight)) > _ROUNDING).all():
        return np.argsort(weight)
    shares = (codes == np.arange(len(totals))[:, None]) * weights / totals[:, None]
    # The entries set the scale, because the means themselves may be nothing but rounding.
    pairwise = isinstance(space.basis.kernel, Precomputed)
    if holds_objects(X):  # which are known only by their kernel
        X, origin = space.gram if space.implicit else space.matrix, np.arange(len(codes))
        pairwise = space.implicit
    scale = max(X.max(), -X.min()) or 1.0
    means = shares @ X / scale
    if pairwise:  # whose columns come in the rows' order
        means = np.sort(means[:, origin] @ shares.T, axis=1)
        squares = X[np.arange(len(origin)), origin] / scale
    else:  # classes with one mean still differ in their spread along some direction
        squares = (X @ np.cos(np.arange(X.shape[1])) / scale) ** 2
    return _lexical_order(np.column_stack([weight, means, shares @ squares]))


def _lexical_order(keys: np.ndarray) -> np.ndarray:
    """Of the rows, by the first column in which they differ by more than rounding."""

    def compare(one: int, other: int) -> int:
        gaps = keys[one] - keys[other]
        clear = gaps[np.abs(gaps) > _ROUNDING]
        return int(np.sign(clear[0])) if len(clear) else 0

    return np.array(sorted(range(len(keys)), key=cmp_to_key(compare)))
