"""A neighbourhood graph over labelled and unlabelled rows, for a formulation of any family."""

import math
from typing import Annotated, ClassVar

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from sklearn.neighbors import NearestNeighbors

from twinopt.blocks import Features
from twinopt.data.parameters import Count, Range
from twinopt.data.samples import Samples
from twinopt.data.training import EXTRA, Scope
from twinopt.fitting.family import Family
from twinopt.kernels.functions import Precomputed, Rows, holds_objects
from twinopt.kernels.spaces import LOW_RANK_REMEDY, Space, distinct_rows
from twinopt.numerics import memory
from twinopt.numerics.linalg import pivoted_cholesky

_TIE = 1 + 1e-7
_LEAST_RIDGE = 1e-4  # keeps the problem well conditioned when labels are very few


class WithGraph(Family):
    """List this before a family, and rows labelled -1 are unlabelled: they enter only the graph.

    The graph's nodes are the distinct rows of a sub-problem, unlabelled ones included. Two are
    joined if either is among the other's nearest, with weight exp(-distance^2 / (2 sigma^2)) times
    the geometric mean of their total sample weights. Distances are between rows of X, or in the
    feature space if the kernel is precomputed or takes objects.

    Parameters
    ----------
    n_neighbors : int
        Rows as near as the last of these are neighbours too.
    sigma : float
        The default gives all edges the same weight, so it suits data of any scale.
    """

    n_neighbors: Count = 7
    sigma: Annotated[float, Range(0, math.inf, "(]")] = math.inf

    semi_supervised: ClassVar[bool] = True

    def ridge(self, block: Samples, reg: float | str) -> float:
        """`reg`, or for "auto" the square of the labelled share of the graph's rows.

        With few labels the graph then leads, and with many the ridge guards against their noise.
        """
        if not isinstance(reg, str):
            return reg
        data, rows = block.training, _rows(block.scope)
        share = np.average(data.codes[rows] >= 0, weights=data.weights[rows])
        return max(float(share) ** 2, _LEAST_RIDGE)

    def roughness(self, block: Samples, z: cp.Variable) -> cp.Expression:
        """f' L f, for f = `augmented @ z` on the graph's nodes."""
        return cp.sum_squares(self.laplacian_root(block) @ z)

    def laplacian_root(self, block: Samples) -> Features:
        """The matrix R for which `roughness` is ||Rz||^2."""
        scope, neighbours, sigma = block.scope, self.n_neighbors, float(self.sigma)
        return scope.shared.get(
            ("graph", neighbours, sigma), lambda: _root(scope, neighbours, sigma)
        )


def _rows(scope: Scope) -> np.ndarray:
    """The labelled and unlabelled rows of a sub-problem."""
    return scope.rows[scope.training.codes[scope.rows] != EXTRA]


def _root(scope: Scope, neighbours: int, sigma: float) -> Features:
    """One row per edge, or per feature if those are fewer."""
    nodes, incidence = _incidence(scope, neighbours, sigma)
    M = Features.of(scope.space, nodes, augmented=True)
    edges, width = incidence.shape[0], M.shape[1]
    if 0 < edges < width:
        return Features(M.map.after(incidence), edges, "R")
    memory.require(3 * width * (width + len(M)), f"A graph on {len(M):,} rows", LOW_RANK_REMEDY)
    rows = M.array - M.array[0]  # L ignores an offset, whose rounding would swamp the differences
    energy = rows.T @ (incidence.T @ incidence @ rows)
    scale = np.sqrt(np.maximum(energy.diagonal(), 1e-300))
    order, factor = pivoted_cholesky(energy / scale / scale[:, None], 1e-13)
    root = factor.T[:, np.argsort(order)] * scale if factor.size else np.zeros((1, width))
    space = Space(np.ascontiguousarray(root), of_samples=False)
    return Features.of(space, np.arange(len(root)), name="R")


def _incidence(scope: Scope, neighbours: int, sigma: float) -> tuple[np.ndarray, sp.csr_array]:
    """The nodes' rows, and E with L = E'E."""
    data, rows = scope.training, _rows(scope)
    first, node_of = distinct_rows(data.X[rows])
    nodes, mass = rows[first], np.bincount(node_of, data.weights[rows])
    if len(nodes) == 1:
        return nodes, sp.csr_array((0, 1))
    points, metric = data.space.X[nodes], "euclidean"
    if isinstance(data.space.basis.kernel, Precomputed) or holds_objects(points):
        gram = Samples(scope, nodes).gram()
        squared = gram.diagonal()[:, None] + gram.diagonal() - gram - gram.T
        points, metric = np.sqrt(np.maximum(squared, 0)), "precomputed"
    elif not sp.issparse(points):
        points = points - points.mean(axis=0)
    ends, lengths = _edges(points, metric, min(neighbours, len(nodes) - 1))
    weights = np.exp(-((lengths / sigma) ** 2) / 2) * np.sqrt(mass[ends].prod(axis=1))
    entries = np.sqrt(weights)[:, None] * [1, -1]
    starts = np.arange(0, ends.size + 1, 2)
    return nodes, sp.csr_array((entries.ravel(), ends.ravel(), starts), (len(ends), len(nodes)))


def _edges(points: Rows, metric: str, neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's two ends and its length. Keeping all ties makes the rows' order irrelevant."""
    size, reach = points.shape[0], neighbours
    search = NearestNeighbors(metric=metric).fit(points)
    while True:
        reach = min(2 * reach, size - 1)
        memory.require(8 * size * reach, f"A graph on {size:,} rows", "Use fewer rows.")
        lengths, others = search.kneighbors(n_neighbors=reach)
        near = lengths <= _TIE * lengths[:, [neighbours - 1]]
        if reach == size - 1 or not near[:, -1].any():
            break
    ends = np.sort(np.column_stack([np.nonzero(near)[0], others[near]]), axis=1)
    _, once = np.unique(ends @ [size, 1], return_index=True)
    return ends[once], lengths[near][once]
