"""Factorisations in place on row-major arrays, without the GIL and in interruptible steps."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from twinopt.numerics import lapack
from twinopt.numerics.loops import mirror_lower
from twinopt.numerics.threads import checkpoint, chunks

FLOPS_PER_STEP = 3e10  # under a second


def squared_norms(rows: Any) -> np.ndarray:
    """Of each row."""
    if sp.issparse(rows):
        return np.ravel(rows.multiply(rows).sum(axis=1))
    return np.einsum("ij,ij->i", rows, rows)


def whiten(factor: np.ndarray, rows: np.ndarray, back: bool = False) -> np.ndarray:
    """Overwrite each row v with L^-1 v, or L^-T v if `back`; L is `factor`'s lower triangle."""
    if rows.size == 0:
        return rows
    if rows.shape[-1] == 1:  # an axis of length one has no reliable stride
        rows /= factor[0, 0]
        return rows
    assert rows.strides[-1] == factor.strides[-1] == 8
    if rows.ndim == 1:
        lapack.solve_rows(factor, rows[None], back)
        return rows
    for part in chunks(len(rows), FLOPS_PER_STEP / factor.size):
        checkpoint()
        lapack.solve_rows(factor, rows[part], back)
    return rows


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """Overwrite the lower triangle with its Cholesky factor, or raise `LinAlgError`."""
    for part in chunks(len(matrix), FLOPS_PER_STEP / max(matrix.size, 1)):
        corner, done = matrix[part, part], part.start
        if done:
            panel = whiten(matrix[:done, :done], matrix[part, :done])
            corner -= panel @ panel.T
        if not lapack.factor(corner):
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return matrix


def pivoted_cholesky(matrix: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """Factor a semidefinite matrix in place, until no pivot exceeds `cutoff`.

    Returns `order` and a lower trapezoid L, one column per pivot, with
    `matrix[order][:, order] ~ L @ L.T`.
    """
    order, rank = np.arange(1, len(matrix) + 1, dtype=np.int32), np.zeros(1, np.int32)
    if len(matrix) and matrix.diagonal().max() > cutoff:
        lapack.factor_pivoted(matrix, order, rank, float(cutoff), np.empty(2 * len(matrix)))
    factor = matrix[:, : rank[0]]
    factor *= np.tri(*factor.shape, dtype=np.bool_)
    return order.astype(np.intp) - 1, factor


def gram_factor(gram: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """`pivoted_cholesky`, until each row is kept to within `cutoff` of its own squared length.

    A cutoff relative to the longest row would let one outlier erase all the others.
    """
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    gram /= lengths
    gram /= lengths[:, None]
    order, factor = pivoted_cholesky(gram, cutoff)
    factor *= lengths[order, None]
    return order, factor


def semidefinite_factor(matrix: np.ndarray) -> np.ndarray | None:
    """F with `matrix ~ F @ F.T`, or None if the matrix is asymmetric or indefinite."""
    largest = np.abs(matrix).max(initial=0.0)
    # Each entry is judged by its own row and column, down to the rounding of the largest.
    lengths = np.sqrt(np.maximum(matrix.diagonal(), 1e-6 * largest + 1e-300))
    slack = 1e-9 * lengths * lengths[:, None]
    if (np.abs(matrix - matrix.T) > np.maximum(slack, 1e-12 * largest)).any():
        return None
    order, factor = gram_factor(np.array(matrix, float, order="C"), 1e-14)
    rest, tail = np.ix_(*[order[factor.shape[1] :]] * 2), factor[factor.shape[1] :]
    if (np.abs(matrix[rest] - tail @ tail.T) <= 1e-4 * slack[rest]).all():
        return factor[np.argsort(order)]
    # Small pivots amplify rounding, so the eigenvalues have the last word.
    values, vectors = np.linalg.eigh(matrix)
    # A product with an inverse may be off by 1e-9. A number that is not small is no such error.
    rounding = max(1e-15 * np.sqrt(len(matrix)) * values[-1], min(1e-9 * values[-1], 1e-6))
    if values[-1] <= 0 or values[0] < -rounding or (matrix.diagonal() < -slack.diagonal()).any():
        return None
    return vectors[:, values > 0] * np.sqrt(values[values > 0])


def row_products(rows: np.ndarray) -> np.ndarray:
    """`rows @ rows.T`."""
    parts = chunks(len(rows), FLOPS_PER_STEP / max(rows.size, 1))
    if len(parts) < 2:
        return rows @ rows.T
    products = np.empty((len(rows), len(rows)))
    for part in parts:
        checkpoint()
        np.matmul(rows[part], rows[: part.start].T, out=products[part, : part.start])
        products[part, part] = rows[part] @ rows[part].T
    mirror_lower(products, 0, len(rows))
    return products
