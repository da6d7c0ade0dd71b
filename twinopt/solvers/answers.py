"""What a cvxpy solver claims of a conic form."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from twinopt.solvers.calling import call_solver
from twinopt.solvers.certificate import Status
from twinopt.solvers.cones import ConicForm, membership

NO_OPTIMUM: tuple[Status, ...] = ("infeasible", "unbounded")


class Answer(NamedTuple):
    """What a solver claims."""

    status: Status
    x: np.ndarray | None
    z: np.ndarray | None
    iterations: int


def _outcome(cvxpy_status: str) -> Status:
    for word in NO_OPTIMUM:
        if cvxpy_status.startswith(word):
            return word
    outcomes: dict[str, Status] = {cp.USER_LIMIT: "iteration_limit", cp.SOLVER_ERROR: "failed"}
    return outcomes.get(cvxpy_status, "inaccurate")


def _clarabel(form: ConicForm, options: dict[str, Any]) -> Answer:
    # Its presolve, which only drops bounds beyond 1e20, can crash beside a semidefinite cone.
    try:
        raw = call_solver(cp.CLARABEL, form.data, form.chain, {"presolve_enable": False} | options)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, whose class cannot be imported
            raise
        return Answer("failed", None, None, 0)
    status = _outcome(form.chain.solver.STATUS_MAP.get(str(raw.status), cp.SOLVER_ERROR))
    return Answer(status, np.array(raw.x), np.array(raw.z), raw.iterations)


def _restated(solver: str, form: ConicForm, options: dict[str, Any]) -> Answer:
    """Restate the conic form in cvxpy, where every row has a multiplier that can be read."""
    x, slacks = cp.Variable(len(form.c)), form.A.tocsr()
    cost = form.c @ x
    if form.P.count_nonzero():
        curved = np.flatnonzero(form.P.diagonal())
        cost += cp.quad_form(x[curved], form.P.tocsr()[curved][:, curved], assume_PSD=True) / 2
    constraints, links = [], []
    for kind, rows, parameter in form.cones():
        slack = form.b[rows.ravel()] - slacks[rows.ravel()] @ x
        if kind == "nonneg":
            links.append(slack >= 0)
        elif kind == "zero":
            links.append(-slack == 0)
        else:
            inside = cp.Variable(rows.shape)
            links.append(cp.vec(inside, order="C") - slack == 0)
            constraints += membership(kind, inside, parameter)
    restated = cp.Problem(cp.Minimize(cost), links + constraints)
    try:
        data, chain, inverse = restated.get_problem_data(solver, solver_opts=options)
    except cp.SolverError as error:
        raise ValueError(f"{solver} cannot take this kind of problem: {error}") from error
    try:
        solution = chain.invert(call_solver(solver, data, chain, options), inverse)
    except (cp.SolverError, ArithmeticError):
        return Answer("failed", None, None, 0)
    status, iterations = _outcome(solution.status), solution.attr.get("num_iters") or 0
    values = [solution.primal_vars.get(x.id), *(solution.dual_vars.get(c.id) for c in links)]
    if any(value is None for value in values):
        return Answer("failed" if status == "inaccurate" else status, None, None, iterations)
    z = np.concatenate([np.zeros(0), *map(np.ravel, values[1:])])
    return Answer(status, np.ravel(values[0]), z, iterations)


def answer_of(solver: str, form: ConicForm, options: dict[str, Any]) -> Answer:
    """It has a point only if that is finite, and is not a ray."""
    answer = _clarabel(form, options) if solver == cp.CLARABEL else _restated(solver, form, options)
    if answer.x is None or answer.z is None:
        return answer
    finite = np.isfinite(answer.x @ answer.x + answer.z @ answer.z)
    return answer if finite and answer.status not in NO_OPTIMUM else answer._replace(x=None, z=None)
