"""Choose a route, and try the next when one misses the tolerance."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution

from twinopt.blocks import Program, read
from twinopt.blocks.attributes import with_explicit_bounds
from twinopt.blocks.features import FeatureConstant
from twinopt.blocks.limits import at_zero_cost, with_limits_taken
from twinopt.blocks.program import Point
from twinopt.errors import FormulationError, NotBlockForm
from twinopt.numerics import memory
from twinopt.numerics.caching import cached
from twinopt.numerics.store import Store
from twinopt.numerics.threads import single_threaded_blas
from twinopt.solvers.certificate import Certificate, Status
from twinopt.solvers.checks import check_convex
from twinopt.solvers.cones import ConicForm
from twinopt.solvers.conic import solve_conic
from twinopt.solvers.dense import Start, gram_variables, solve_dense, suits
from twinopt.solvers.probes import Probe, ProbedForm
from twinopt.solvers.settings import TOL, Settings

_FLOATS_PER_CONIC_ENTRY = 25  # cvxpy's copies of the data, and the solver's factor


@dataclass
class DenseResult:
    """Weights in a kernel's space stay combinations of rows, unless cvxpy is to have them."""

    program: Program
    certificate: Certificate
    point: Point
    row_multipliers: np.ndarray
    start: Start | None = None  # for a later solve of a similar problem

    def value(self, variable: cp.Variable) -> Any:
        if variable.id not in self.point:
            self.point = self.program.completed(self.point)
        value = self.point[variable.id]
        return value.reshape(variable.shape) if isinstance(value, np.ndarray) else value

    def solution(self) -> tuple[Solution, list[cp.Constraint]]:
        program, status = self.program, self.certificate.status
        values = {
            id_: np.array(self.value(variable)) for id_, variable in program.variables.items()
        }
        bounds = {
            bound.constraint: bound for bound in program.bounds if bound.constraint is not None
        }
        multipliers = {
            constraint.id: program.multiplier(bound, self.row_multipliers).reshape(
                constraint.shape
            )[()]
            for constraint, bound in bounds.items()
        }
        claimed = {"optimal": cp.OPTIMAL, "iteration_limit": cp.USER_LIMIT}
        status_word = claimed.get(status, cp.OPTIMAL_INACCURATE)
        return Solution(status_word, self.certificate.primal, values, multipliers, {}), list(bounds)


@dataclass
class ConicResult:
    certificate: Certificate
    problem: cp.Problem
    found: Solution
    form: ProbedForm | None = None

    @cached
    def exact(self) -> tuple[Solution, list[tuple[Probe, np.ndarray]]]:
        """With exact zeros for inactive constraints; and the multipliers of the probed terms."""
        if self.form is None or not self.certificate.ok:
            return self.found, []
        solution, pulls = self.form.exact()
        return solution, list(zip(self.form.probes, pulls, strict=True))

    def value(self, variable: cp.Variable) -> Any:
        return np.asarray(self.found.primal_vars[variable.id])

    def solution(self) -> tuple[Solution, list[cp.Constraint]]:
        return self.found, self.problem.constraints


Result = DenseResult | ConicResult


def dense_program(problem: cp.Problem, settings: Settings) -> Program | None:
    """The problem's block form, if the dense route is to be tried on it."""
    if settings.solver != "auto":
        return None
    try:
        program = read(problem)
    except NotBlockForm:
        return None
    return program if suits(program) else None


def try_dense(
    program: Program, settings: Settings, store: Store | None = None, start: Start | None = None
) -> DenseResult:
    """`store` keeps reductions and factors for other problems. An unfit `start` is ignored."""
    solved = solve_dense(program, settings.tol, settings.max_iter, store, start)
    if not solved[0].ok and not settings.max_iter and gram_variables(program):
        # A Gram matrix squares the condition number, which explicit features do not.
        return DenseResult(
            program, *solve_dense(program, settings.tol, None, by_gram=False)[:3], start
        )
    return DenseResult(program, *solved)


def try_conic(problem: cp.Problem, settings: Settings) -> ConicResult:
    entries = sum(c.size for c in problem.constants() if isinstance(c, FeatureConstant))
    memory.require(
        _FLOATS_PER_CONIC_ENTRY * entries,
        f"A conic solver on {entries:,} feature values",
        'Use solver="auto" with terms of the block form, a smaller n_components, or fewer rows.',
    )
    check_convex(problem)
    certificate, solution = solve_conic(form := ProbedForm(problem), settings)
    unsettled = certificate.status in ("inaccurate", "failed")
    if unsettled and (lossless := _lossless(with_explicit_bounds(problem), settings)):
        return lossless
    return ConicResult(certificate, form.problem, solution, form)


def _lossless(problem: cp.Problem, settings: Settings) -> ConicResult | None:
    """No relative gap is small beside an optimum of zero, but a point with no loss is optimal."""
    if not ((search := at_zero_cost(problem)) and search.variables()):
        return None
    exact = replace(settings, tol=settings.tol * 1e-5)
    # Within a far bound, a solver may drift to where rounding makes a loss of its own.
    nearest = cp.Minimize(sum(map(cp.sum_squares, search.variables())))
    for question in (cp.Problem(nearest, search.constraints), search):
        certificate, solution = solve_conic(ConicForm(question), exact)
        if certificate.ok:
            break
    else:
        return None
    values = {variable.id: np.zeros(variable.shape) for variable in problem.variables()}
    solution.primal_vars = values | solution.primal_vars
    solution.dual_vars = {id_: 0 * np.asarray(z) for id_, z in solution.dual_vars.items()}
    solution.opt_val = 0.0
    return ConicResult(replace(certificate, primal=0.0, dual=0.0, scale=np.inf), problem, solution)


def attempt(problem: cp.Problem, settings: Settings) -> Result:
    """Solve without touching the problem's variables."""
    program = dense_program(problem, settings)
    if program and (result := try_dense(program, settings)).certificate.ok:
        return result
    return try_conic(problem, settings)


def solve(
    problem: cp.Problem,
    solver: str = "auto",
    *,
    tol: float = TOL,
    max_iter: int | None = None,
    **options: Any,
) -> Certificate:
    """Solve a convex cvxpy problem, fill in its values and multipliers, and certify them.

    Parameters
    ----------
    problem : cvxpy.Problem
    solver : str
        "auto" takes the dense route where the problem has a block form, and Clarabel otherwise or
        if that misses `tol`. Any installed cvxpy solver may be named instead.
    tol : float
        The relative duality gap and residuals to reach.
    max_iter : int, optional
        The iteration limit of each route.
    **options
        Passed to a named solver, for this call only.

    Returns
    -------
    Certificate
        Check `.ok`: an infeasible problem or a missed tolerance is a status, not an exception.
    """
    if not isinstance(problem, cp.Problem):
        hint = " Pass its `primal` or its `dual`." * hasattr(problem, "primal")
        raise TypeError(f"solve takes a cvxpy Problem, not {type(problem).__name__}.{hint}")
    settings = Settings(solver, tol, max_iter, options)
    if not problem.variables():
        raise FormulationError("The problem has no variables.")
    with single_threaded_blas:
        finite = with_limits_taken(problem)
        for margin in (1, 1e-3):
            certificate = _unpacked(problem, attempt(finite, replace(settings, tol=tol * margin)))
            judged = _at_value(certificate, problem.value, tol)
            if judged.ok or not certificate.ok:
                break
    return judged


def _unpacked(problem: cp.Problem, result: Result) -> Certificate:
    """Fill in the problem's values, and add its multipliers to the certificate."""
    solution, constraints = result.solution()
    if isinstance(result, ConicResult):
        solution = result.exact[0]
    if solution.status in cp.settings.SOLUTION_PRESENT:  # zero for what a limit removed
        for variable in problem.variables():
            solution.primal_vars.setdefault(variable.id, np.zeros(variable.shape))
        for constraint in problem.constraints:
            if isinstance(constraint, cp.constraints.Inequality):
                solution.dual_vars.setdefault(constraint.id, np.zeros(constraint.shape))
    if solution.status == cp.SOLVER_ERROR:  # cvxpy would keep an earlier solve's values
        for variable in problem.variables():
            variable.value = None
        return result.certificate
    with np.errstate(invalid="ignore"):  # an infinite weight meets a loss of zero
        problem.unpack(solution)
    multipliers = {
        constraint.label: solution.dual_vars[constraint.id]
        for constraint in (*constraints, *problem.constraints)
        if constraint.label and constraint.id in solution.dual_vars
    }
    return replace(result.certificate, multipliers=multipliers)


def _at_value(certificate: Certificate, value: Any, tol: float) -> Certificate:
    """The gap at the objective as written: a steep loss magnifies the residual of its epigraph."""
    if certificate.error > tol or not np.isfinite(value + certificate.scale):
        return certificate
    gap = max(certificate.gap, abs(value - certificate.dual) / certificate.scale)
    status: Status = "optimal" if gap <= tol else "inaccurate"
    return replace(certificate, status=status, primal=float(value), gap=float(gap))
