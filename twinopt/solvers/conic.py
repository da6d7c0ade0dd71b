"""The conic route: any cvxpy solver, judged by one certificate."""

from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution

from twinopt.solvers.calling import call_solver
from twinopt.solvers.certificate import Certificate, Status
from twinopt.solvers.cones import ConicForm, membership
from twinopt.solvers.settings import Settings

_CORRECTION = 1e-2
_NO_OPTIMUM: tuple[Status, ...] = ("infeasible", "unbounded")


class Answer(NamedTuple):
    """What a solver claims."""

    status: Status
    x: np.ndarray | None
    z: np.ndarray | None
    iterations: int


def _outcome(cvxpy_status: str) -> Status:
    for word in _NO_OPTIMUM:
        if cvxpy_status.startswith(word):
            return word
    outcomes: dict[str, Status] = {cp.USER_LIMIT: "iteration_limit", cp.SOLVER_ERROR: "failed"}
    return outcomes.get(cvxpy_status, "inaccurate")


def _clarabel(form: ConicForm, options: dict[str, Any]) -> Answer:
    raw = call_solver(cp.CLARABEL, form.data, form.chain, options)
    status = _outcome(form.chain.solver.STATUS_MAP.get(str(raw.status), cp.SOLVER_ERROR))
    return Answer(status, np.array(raw.x), np.array(raw.z), raw.iterations)


def _restated(solver: str, form: ConicForm, options: dict[str, Any], near: Answer | None) -> Answer:
    """Restate the conic form in cvxpy, where every row has a multiplier that can be read.

    Given an answer that is `near`, solve for the magnified correction to it. That gains digits
    from solvers with fixed thresholds, and from those that turn a quadratic into a cone.
    """
    centre, unit = np.zeros(len(form.c)), 1.0
    if near and near.x is not None:
        centre, unit = near.x, _CORRECTION
    x, slacks = cp.Variable(len(form.c)), form.A.tocsr()
    cost, room = (form.c + form.P @ centre) / unit @ x, (form.b - slacks @ centre) / unit
    if form.P.count_nonzero():
        curved = np.flatnonzero(form.P.diagonal())
        cost += cp.quad_form(x[curved], form.P.tocsr()[curved][:, curved], assume_PSD=True) / 2
    constraints, links = [], []
    for kind, rows, parameter in form.cones():
        slack = room[rows.ravel()] - slacks[rows.ravel()] @ x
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
    return Answer(status, centre + unit * np.ravel(values[0]), unit * z, iterations)


def _judged(form: ConicForm, answer: Answer, solver: str, tol: float) -> tuple[Certificate, Answer]:
    if answer.x is None or answer.z is None or answer.status in _NO_OPTIMUM:
        return Certificate(answer.status, solver), answer
    with np.errstate(all="ignore"):
        certificate = form.certify(answer.x, answer.z, solver, tol)
        if certificate.ok or form.c.any():
            return certificate, answer
        # No relative gap is small beside an optimum of zero, unless the squares are exactly zero.
        x, z = np.where(form.P.diagonal(), 0.0, answer.x), np.zeros(len(answer.z))
        exact = form.certify(x, z, solver, tol)
    return (exact, answer._replace(x=x, z=z)) if exact.ok else (certificate, answer)


def solve_conic(form: ConicForm, settings: Settings) -> tuple[Certificate, Solution]:
    """The best certificate of the solver's tries, and cvxpy's solution."""
    solver = cp.CLARABEL if settings.solver == "auto" else settings.solver.upper()
    tries: list[tuple[Certificate, Answer]] = []
    for options in settings.attempts(solver):
        near = next((answer for judged, answer in tries[::-1] if judged.error < _CORRECTION), None)
        # Clarabel takes the form as it is, and only its last try is a correction.
        direct = solver == cp.CLARABEL and not (near and len(tries) > 2)
        answer = _clarabel(form, options) if direct else _restated(solver, form, options, near)
        certificate, answer = _judged(form, answer, solver, settings.tol)
        status = "optimal" if certificate.ok else answer.status
        if status == "inaccurate" and answer.iterations >= (settings.max_iter or np.inf):
            status = "iteration_limit"
        tries.append((replace(certificate, status=status, iterations=answer.iterations), answer))
        if status not in ("inaccurate", "failed"):
            break
    certificate, answer = min(reversed(tries), key=lambda tried: tried[0].error)
    if certificate.error < np.inf:
        claimed = "Solved" if certificate.ok else "AlmostSolved"
        claimed = "MaxIterations" if certificate.status == "iteration_limit" else claimed
        return certificate, form.unpack(claimed, answer.x, answer.z)
    failures = {"infeasible": "PrimalInfeasible", "unbounded": "DualInfeasible"}
    return certificate, form.unpack(failures.get(certificate.status, "NumericalError"))
