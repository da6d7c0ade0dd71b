"""The inverse that appears in the dual of a least-squares term, safe for a singular matrix."""

from typing import Any

import cvxpy as cp
import numpy as np

from twinopt.blocks.affine import filled
from twinopt.blocks.expressions import ExpressionReader
from twinopt.kernels.spaces import LOW_RANK_REMEDY
from twinopt.numerics import memory
from twinopt.numerics.linalg import cholesky, whiten


class Inverse:
    """The inverse of P = sum of F' diag(weights) F, plus ridge * I, for writing a dual by hand.

    A singular P has no inverse, and its pseudo-inverse alone gives a wrong dual: the vector must
    also lie in P's range. `solvable` is that constraint.

    Parameters
    ----------
    *squares : (F, weights) pairs
        The weights may be one number.
    ridge : float or array
    """

    def __init__(self, *squares: tuple[Any, Any], ridge: Any = 0.0) -> None:
        height, size = sum(np.shape(F)[0] for F, _ in squares), np.shape(squares[0][0])[1]
        job = f"Inverting a matrix of side {size:,} for the dual"
        memory.require(3 * size * (height + 2 * size), job, LOW_RANK_REMEDY)
        roots = [np.sqrt(np.reshape(weights, (-1, 1))) * np.asarray(F) for F, weights in squares]
        root = np.vstack([*roots, np.diag(np.sqrt(np.broadcast_to(ridge, size)))])
        if np.min(ridge) > 1e-6 * np.vdot(root, root):  # well conditioned: Cholesky is far faster
            self.whitening = whiten(cholesky(root.T @ root), np.eye(size), back=True)
            self.null = np.zeros((0, size))
            return
        # Working on the square root of P keeps the digits that forming P would lose.
        _, values, axes = np.linalg.svd(root, full_matrices=False)
        kept = values > (0 if np.all(ridge > 0) else 1e-12 * values[0])
        self.whitening, self.null = axes[kept] / values[kept, None], axes[~kept]

    def quad_form(self, vector: cp.Expression) -> cp.Expression:
        """v' P^-1 v."""
        return cp.sum_squares(self.whitening @ vector) if len(self.whitening) else cp.Constant(0)

    def gram_form(self, F: Any, weights: cp.Expression) -> cp.Expression:
        """`quad_form(F.T @ weights)`, multiplied out for a conic solver if F is wide."""
        if len(F) > len(self.whitening):
            return self.quad_form(F.T @ weights)
        rows = np.asarray(F) @ self.whitening.T
        return cp.quad_form(weights, cp.Constant(rows @ rows.T, "Q"), assume_PSD=True)

    def solvable(self, vector: cp.Expression) -> list[cp.Constraint]:
        """The constraints that put v in P's range: none, unless P is singular."""
        if not len(self.null):
            return []
        return [(self.without_rounding(self.null @ vector, vector) == 0).set_label("null")]

    def without_rounding(self, null_part: cp.Expression, vector: cp.Expression) -> cp.Expression:
        """With zero for each entry that vanishes for every v, as beside a repeated column.

        Its coefficients would be rounding, which on their own scale make a real constraint.
        """
        affine = ExpressionReader().affine(vector)
        offset = filled(affine.offset, affine.size)[:, None]
        columns = np.hstack([offset, *(term.array() for _, term in affine.terms)])
        real = (np.abs(self.null @ columns) > 1e-11 * np.linalg.norm(columns, axis=0)).any(axis=1)
        return null_part if real.all() else cp.multiply(1.0 * real, null_part)

    def solve(self, vector: Any, dual: Any = None) -> np.ndarray:
        """The x with P x = v. If P is singular, the dual's solution gives x's null part."""
        x = self.whitening.T @ (self.whitening @ np.asarray(vector))
        return x + self.null.T @ dual.null if len(self.null) else x
