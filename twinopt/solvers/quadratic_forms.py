"""Keep singular matrices away from cvxpy's handling of `quad_form`.

Version 1.9 may call one indefinite. Outside a quadratic objective, 1.10 may factor one wrongly.
"""

import operator
from typing import Any

import cvxpy as cp
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.quad_form import QuadForm

from twinopt.blocks.expressions import nodes
from twinopt.kernels.functions import dense
from twinopt.numerics.linalg import semidefinite_factor

_DENSE_SIDE = 5000  # a larger sparse matrix is left to cvxpy


def _is_empty(node: Any) -> bool:
    """cvxpy cannot compile the squares of nothing, as on a block with no rows."""
    return isinstance(node, cp.quad_over_lin) and not node.args[0].size


def _is_form(node: Any) -> bool:
    return _is_empty(node) or (isinstance(node, QuadForm) and node.args[1].is_constant())


def _safe(form: QuadForm, factored: bool) -> cp.Expression:
    vector, matrix = form.args
    if _is_empty(form):
        return cp.sum(vector)
    declared = isinstance(matrix, Wrap)
    if matrix.value is None or matrix.is_complex() or (not factored and declared):
        return form
    if not factored and matrix.shape[0] > _DENSE_SIDE:
        return form
    for sign in (1 if form.is_convex() else -1,) if declared else (1, -1):
        factor = semidefinite_factor(sign * dense(matrix.value))
        if factor is not None and factor.size:
            if factored:
                return sign * cp.sum_squares(factor.T @ vector)
            return sign * cp.quad_form(vector, sign * matrix.value, assume_PSD=True)
    return form


def with_safe_forms(problem: cp.Problem) -> cp.Problem:
    """The same problem, with the same ids."""
    if not any(map(_is_form, nodes(problem))):
        return problem

    def swapped(node: Any, factored: bool = True) -> Any:
        if _is_form(node):
            return _safe(node, factored)
        args = [swapped(arg, factored) for arg in node.args]
        return node if all(map(operator.is_, args, node.args)) else node.copy(args)

    objective = swapped(problem.objective, not problem.objective.args[0].is_quadratic())
    return cp.Problem(objective, list(map(swapped, problem.constraints)))
