"""Judge a dual's optimum by the primal objective at the point recovered from it."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from twinopt.blocks import Features
from twinopt.blocks.attributes import with_explicit_bounds
from twinopt.errors import FormulationError
from twinopt.kernels.functions import dense
from twinopt.solvers.certificate import Certificate, objective_scale
from twinopt.solvers.dense.certify import evaluate_primal
from twinopt.solvers.route import attempt, dense_program
from twinopt.solvers.settings import Settings


def _violation(constraint: cp.Constraint) -> float:
    """Relative to the largest of the terms on its sides."""
    terms = [term for side in constraint.args for term in (side, *side.args)]
    size = max(np.abs(dense(term.value)).max() for term in terms)
    return np.max(constraint.violation()) / (size or 1.0)


def objective_at(problem: cp.Problem, values: dict[str, Any]) -> tuple[float, float, float]:
    """The best objective with the named variables fixed, the violation, and its least scale."""
    point = {}
    for variable in problem.variables():
        if (value := values.get(variable.name())) is not None:
            if np.prod(np.shape(value)) != variable.size:
                raise FormulationError(
                    f"The recovered {variable.name()} has shape {np.shape(value)}, and the "
                    f"primal's has {variable.shape}."
                )
            point[variable.id] = value if isinstance(value, Features) else np.ravel(value)
    program = dense_program(problem, Settings())
    if program and program.sizes.keys() <= (point := program.with_columns(point)).keys():
        return evaluate_primal(program, point)

    problem = with_explicit_bounds(problem)
    fixed = {
        id(variable): cp.Constant(np.reshape(np.asarray(point[variable.id]), variable.shape))
        for variable in problem.variables()
        if variable.id in point
    }
    constraints = [constraint.tree_copy(fixed) for constraint in problem.constraints]
    violations = [_violation(c) for c in constraints if not c.variables()]
    rest = cp.Problem(problem.objective.tree_copy(fixed), [c for c in constraints if c.variables()])
    violation = float(max(violations, default=0.0))
    if not rest.variables():
        return float(rest.objective.value), violation, 0.0
    certificate = attempt(rest, Settings()).certificate
    return certificate.primal, violation, 1e-4 * certificate.scale


def dual_sign(primal: cp.Problem, dual: cp.Problem) -> int:
    """-1 for a dual written as the minimisation of its negative, as papers often do."""
    return -1 if type(primal.objective) is type(dual.objective) else 1


def certify_against(
    primal: cp.Problem, values: dict[str, Any], dual: cp.Problem, of_dual: Certificate, tol: float
) -> Certificate:
    value, violation, floor = objective_at(primal, values)
    bound = dual_sign(primal, dual) * of_dual.primal
    scale = objective_scale(value, bound, floor=floor)
    certificate = replace(
        of_dual,
        primal=value,
        dual=bound,
        gap=max(abs(value - bound), of_dual.gap and of_dual.gap * of_dual.scale) / scale,
        scale=scale,
        primal_residual=violation,
        dual_residual=of_dual.primal_residual,
    )
    missed = "inaccurate" if of_dual.ok else of_dual.status
    return replace(certificate, status="optimal" if certificate.error <= tol else missed)
