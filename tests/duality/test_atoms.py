"""Each atom is dualised by itself, wherever it stands."""

import cvxpy as cp
import numpy as np
import pytest
from duals import assert_strong_duality

from benchmarks.printed_duals import OWN, verdict
from benchmarks.textbook_problems import PROBLEMS, stated
from twinopt.duality.cone_reader import ConeReader
from twinopt.duality.elimination import Elimination
from twinopt.duality.lagrangian import Numbers
from twinopt.duality.optimality import Conditions

WITH_NO_RULE = {"a_optimal_design", "phase_recovery"}
CENTRE = np.array([[1.5, 0.6, 2.0], [0.7, 1.2, 0.4]])

CONVEX = {
    "3-norm": lambda X: cp.pnorm(X[0], 3),
    "minus the harmonic mean": lambda X: -cp.harmonic_mean(X[0]),
    "norms of rows": lambda X: cp.norm(X, axis=1),
    "1-norms of columns": lambda X: cp.norm1(X, axis=0),
    "largest sizes in rows": lambda X: cp.norm_inf(X, axis=1),
    "nuclear norm": cp.normNuc,
    "spectral norm": cp.sigma_max,
    "largest in columns": lambda X: cp.max(X, axis=0),
    "minus the least in rows": lambda X: -cp.min(X, axis=1),
    "two largest": lambda X: cp.sum_largest(X[0], 2),
    "minus the geometric mean": lambda X: -cp.geo_mean(X[0]),
    "quadratic form": lambda X: cp.quad_form(X[0], np.eye(3) + 1),
    "squares over a variable": lambda X: cp.quad_over_lin(X[0], X[1, 0]),
    "huber": lambda X: cp.huber(X[0], 0.8),
    "square": cp.square,
    "cube": lambda X: X[0] ** 3,
    "fourth power": lambda X: X[0] ** 4,
    "inverse": lambda X: cp.inv_pos(X[0]),
    "minus the root": lambda X: -cp.sqrt(X[0]),
    "exp": lambda X: cp.exp(X[0]),
    "logistic": lambda X: cp.logistic(X[0]),
    "log_sum_exp": lambda X: cp.log_sum_exp(X[0]),
    "log_sum_exp of rows": lambda X: cp.log_sum_exp(X, axis=1),
    "minus log": lambda X: -cp.log(X[0]),
    "minus entropy": lambda X: -cp.entr(X[0]),
    "rel_entr": lambda X: cp.rel_entr(X[0], X[1]),
    "kl_div": lambda X: cp.kl_div(X[0], X[1]),
    "kl_div from data": lambda X: cp.kl_div(X[0], CENTRE[1]),
    "squared sum of norms": lambda X: cp.square(cp.sum(cp.hstack([cp.norm(X[0]), cp.norm1(X[1])]))),
    "norm of hinges": lambda X: cp.norm(cp.pos(X[0] - 1)),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_problems_from_many_fields(name):
    dual = assert_strong_duality(stated(name))
    assert (
        isinstance(dual.parts, Elimination) == (verdict(name) == OWN) == (name not in WITH_NO_RULE)
    )


@pytest.mark.parametrize("place", ["objective", "constraint", "hinge"])
@pytest.mark.parametrize("name", CONVEX)
def test_an_atom_anywhere(name, place):
    X = cp.Variable(CENTRE.shape, name="X")
    term, cost = CONVEX[name](X), cp.sum_squares(X - CENTRE)
    start = CONVEX[name](cp.Constant(CENTRE)).value
    excess = term - (start - 0.1 * np.abs(start))
    cost += {"objective": cp.sum(term), "hinge": cp.sum(cp.pos(excess))}.get(place, 0) / 4
    primal = cp.Problem(cp.Minimize(cost), [excess <= 0] * (place == "constraint"))
    dual = assert_strong_duality(primal)
    assert isinstance(dual.parts, Elimination)

    # What is printed has no cones in the place of perspectives, and must have the same value.
    written = Numbers()
    written.is_solved = False
    printed = Elimination(dual.parts.program, primal, written, dual.parts.lagrangian)
    for block, variable in printed.lagrangian.variable.items():
        variable.save_value(dual.parts.lagrangian.variable[block].value)
    assert sum(gain.value for gain in printed.gains) == pytest.approx(dual.value, abs=1e-4)
    assert all(np.max(constraint.violation()) < 1e-4 for constraint in printed.constraints)


@pytest.mark.parametrize("name", sorted(PROBLEMS.keys() - WITH_NO_RULE))
def test_the_lagrangian_is_stationary_where_its_gradient_says(name):
    """Along any direction, the slope of the printed Lagrangian is that of its printed gradient."""
    primal, rng = stated(name), np.random.default_rng(0)
    dual = assert_strong_duality(primal)
    conditions = Conditions(ConeReader().read(primal, True), primal, dual.parts, Numbers())
    for variable in conditions.lagrangian.variable.values():
        value = rng.normal(size=variable.shape)
        variable.save_value(value + value.T if variable.attributes["symmetric"] else value)
    for variable in conditions.stationarity:
        if variable.value is None:
            variable.save_value(rng.normal(size=variable.shape))
    for variable, zero in conditions.stationarity.items():
        terms = [
            term for term in conditions.terms if variable.id in [v.id for v in term.variables()]
        ]
        start, step = variable.value, rng.normal(size=variable.shape) * 1e-7
        step = step + step.T if variable.ndim == 2 and variable.is_symmetric() else step
        slope, ends = np.sum(zero.expr.value * step), []
        for point in (start + step, start - step, start):
            variable.save_value(point)
            ends.append(sum(term.value for term in terms))
        assert (ends[0] - ends[1]) / 2 == pytest.approx(slope, rel=1e-3, abs=1e-11)
