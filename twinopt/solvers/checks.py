"""Faults in a problem that a solver would report obscurely, or not at all."""

import cvxpy as cp
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import nsd_wrap

from twinopt.blocks.expressions import describe, nodes
from twinopt.errors import FormulationError
from twinopt.kernels.functions import dense
from twinopt.numerics.linalg import semidefinite_factor
from twinopt.solvers.quadratic_forms import with_safe_forms


def check_convex(problem: cp.Problem) -> None:
    if problem.is_mixed_integer():
        raise FormulationError(
            "The problem has integer variables, so it has no dual to certify it."
        )
    for parameter in problem.parameters():
        if parameter.value is None:
            raise FormulationError(f"The parameter {parameter.name()} has no value.")
    for node in nodes(problem):
        if isinstance(node, cp.psd_wrap | nsd_wrap) and node.is_constant():
            sign = 1 if isinstance(node, cp.psd_wrap) else -1
            if semidefinite_factor(sign * dense(node.value)) is None:
                raise FormulationError(
                    f"The matrix in {describe(node)} is indefinite or asymmetric. The wrapper only "
                    "silences cvxpy's check: the problem is not convex."
                )
    problem = with_safe_forms(problem)
    if problem.is_dcp():
        return
    for node in nodes(problem):
        if not node.is_dcp() and all(arg.is_dcp() for arg in node.args):
            terms = " and ".join(f"{describe(a)} is {a.curvature.lower()}" for a in node.args)
            raise FormulationError(
                f"The problem is not convex by cvxpy's rules at {describe(node)}, where {terms}."
            )
    if not problem.objective.is_dcp():
        cost = problem.objective.args[0]
        raise FormulationError(
            f"The problem is not convex: it {problem.objective.NAME}s {describe(cost)}, which is "
            f"{cost.curvature.lower()}."
        )
    broken = next(constraint for constraint in problem.constraints if not constraint.is_dcp())
    raise FormulationError(f"The problem is not convex: the constraint {describe(broken)} is not.")


def _as_written(term: cp.Expression) -> cp.Expression:
    """Without the negation and broadcasting that cvxpy puts around an operand."""
    return _as_written(term.args[0]) if type(term) in (NegExpression, cp.broadcast_to) else term


def check_broadcasts(problem: cp.Problem) -> None:
    """In a formulation, a column meeting a flat vector is a slip that makes an n by n matrix."""
    for node in nodes(problem):
        if node.ndim == 2 and node.shape[0] == node.shape[1] > 1:
            size = node.shape[0]
            shapes = {source.shape: source for source in map(_as_written, node.args)}
            if (size, 1) in shapes and (size,) in shapes:
                raise FormulationError(
                    f"The column {describe(shapes[size, 1])} of shape ({size}, 1) is broadcast "
                    f"against the flat vector {describe(shapes[size,])}, which gives a {size} by "
                    f"{size} matrix. Give vectors flat shapes, as in cp.Variable({size})."
                )
