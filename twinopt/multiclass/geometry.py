"""Where the classes lie in feature space. Each result is the same for any names and row order.

Only a full kernel's Gram matrix is read, which the fit needs anyway. Linear and low-rank models
pay time and memory in proportion to their features.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.data.samples import Samples
from twinopt.data.training import Scope, TrainingSet
from twinopt.data.views import MAIN, Mapped
from twinopt.fitting.family import Family
from twinopt.kernels.functions import Precomputed, dense, holds_objects
from twinopt.kernels.spaces import Space

Result = TypeVar("Result")


def settled(values: Any, digits: int = 9) -> np.ndarray:
    """Values of order one, rounded so that a tie is not broken by the order of a sum."""
    return np.round(values, digits)


def _centred(data: TrainingSet) -> TrainingSet:
    """Distances that come from inner products cancel to noise far from the origin."""
    if data.space.implicit or sp.issparse(features := data.space.matrix):
        return data
    return replace(data, views={MAIN: Mapped(Space(features - features[0]))})


def _once(statistic: Callable[[TrainingSet], Result]) -> Callable[[TrainingSet], Result]:
    """Keep the statistic with the space: a search fits many models to one training set."""

    @wraps(statistic)
    def remembered(data: TrainingSet) -> Result:
        key = f"{statistic.__name__} {hash((data.weights.tobytes(), data.codes.tobytes()))}"
        return data.space.shared.get(key, lambda: statistic(_centred(data)))

    return remembered


def class_totals(data: TrainingSet) -> np.ndarray:
    return np.array([data.weights[data.rows_of(code)].sum() for code in range(len(data.classes))])


def _products(data: TrainingSet, vectors: Any) -> np.ndarray:
    """Inner products of vectors, which in a full kernel's space are combinations of rows."""
    return dense(vectors @ (vectors @ data.space.gram if data.space.implicit else vectors).T)


def _squared_distances(products: np.ndarray) -> np.ndarray:
    norms = products.diagonal()
    return np.maximum(norms[:, None] + norms - (products + products.T), 0)


@_once
def moments(data: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances between class means, and each class's variance, on a common scale of 1."""
    rows = np.flatnonzero(data.codes >= 0)
    codes = data.codes[rows]
    shares = sp.csr_array(
        (data.weights[rows] / class_totals(data)[codes], (codes, rows)),
        shape=(len(data.classes), len(data.codes)),
    )
    products = _products(data, shares if data.space.implicit else shares @ data.space.matrix)
    variances = np.maximum(shares @ data.space.squared_norms() - products.diagonal(), 0)
    between = _squared_distances(products)
    scale = max(between.max() + variances.max(), np.finfo(float).tiny)
    return between / scale, variances / scale


def separability(data: TrainingSet) -> np.ndarray:
    """D_ij / (D_ii + D_jj), D_ij being the root mean square distance from class i to class j."""
    between, variances = moments(data)
    distances = np.sqrt(between + variances[:, None] + variances + 1e-6)  # a class may be a point
    return distances / (distances.diagonal()[:, None] + distances.diagonal())


class EnclosingBall(Family):
    """min R^2 s.t. ||x - a||^2 <= R^2, which is a QP in a and t = R^2 - ||a||^2."""

    outputs = ("w", "t")

    def primal(self, samples: Samples) -> cp.Problem:
        X = samples.features
        a, t = cp.Variable(X.shape[1], name="w"), cp.Variable(name="t")
        inside = samples.squared_norms - 2 * (X @ a) <= t
        return cp.Problem(cp.Minimize(cp.sum_squares(a) + t), [inside])


@_once
def enclosing_balls(data: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """Distances between the centres of the classes' least balls, and the radii, on a scale of 1."""
    space, scope = data.space, Scope(data, np.arange(len(data.codes)))
    centres, offsets = np.zeros((len(data.classes), space.dimension)), np.zeros(len(data.classes))
    for code, centre in enumerate(centres):
        block = Samples(scope, data.rows_of(code))
        block = block.changed(row_weights=np.ones(len(block)))  # a repeated row does not move it
        solution = EnclosingBall().subproblem(block, name=f"class {data.name_of(code)}").solution
        offsets[code] = solution["t"]
        if space.implicit:
            function = solution.function("w")
            centre[function.support] = function.coefficients
        else:
            centre[:] = solution["w"]
    products = _products(data, sp.csr_array(centres))
    between = np.sqrt(_squared_distances(products))
    radii = np.sqrt(np.maximum(offsets + products.diagonal(), 0))
    scale = max(between.max() + radii.max(), np.finfo(float).tiny)
    return between / scale, radii / scale


def mean_gaps(data: TrainingSet) -> np.ndarray:
    """The mean, over the other classes j, of ||a_i - a_j|| - R_i - R_j for the least balls."""
    between, radii = enclosing_balls(data)
    return (between - radii[:, None] - radii).mean(axis=1, where=~np.eye(len(radii), dtype=bool))


def log_volumes(data: TrainingSet) -> np.ndarray:
    """Of each class's bounding box in the input space. A flat side counts as a very short one."""
    if isinstance(data.space.basis.kernel, Precomputed) or holds_objects(data.X):
        raise ValueError('order="volume" needs the features, not a precomputed kernel.')
    blocks = (data.X[data.rows_of(code)] for code in range(len(data.classes)))
    sides = np.array([np.ravel(dense(X.max(axis=0) - X.min(axis=0))) for X in blocks])
    longest = sides.max(axis=0)
    return np.log(np.maximum(sides[:, longest > 0] / longest[longest > 0], 1e-6)).sum(axis=1)
