"""Every hand dual of the catalogue, tested with cvxpy and Clarabel alone.

Nothing here uses twinopt's own checker or solvers, so a fault in those hides nothing. To test a
model of your own, copy this file and put its class in `MODELS`.
"""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import is_classifier

from twinopt import formulations

MODELS = [getattr(formulations, name) for name in formulations.__all__]
NEAR = 1e-5  # how well a solver knows a solution


def for_every_model(test):
    drawn = settings(max_examples=6)(given(data=st.data())(test))
    return pytest.mark.parametrize("formulation", MODELS, ids=lambda model: model.__name__)(drawn)


@st.composite
def problems(draw, formulation):
    """One of the problems that a fit solves, on a few weighted rows of three classes."""
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    rows, columns = draw(st.integers(9, 15)), draw(st.integers(2, 4))
    y = np.arange(rows) % 3
    X = random.normal(size=(rows, columns)) + draw(st.sampled_from([0.5, 2.0])) * y[:, None]
    arguments = {"sample_weight": random.integers(1, 4, rows)}

    model = formulation(kernel=draw(st.sampled_from(["linear", "rbf"])))
    for name in ("C", "reg", "reg_star"):
        if isinstance(default := model.get_params().get(name), float):
            model.set_params(**{name: default * draw(st.sampled_from([1.0, 0.4, 5.0]))})
    if "reg_star" in model.get_params():
        arguments["X_star"] = random.normal(size=(rows, 2))
    found = model.problems(X, y if is_classifier(model) else None, **arguments)
    return found[draw(st.integers(0, len(found) - 1))]


def optimum(problem):
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    assert problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
    return problem.value


def optimum_given(problem, values):
    """With the named variables held at these values. Any others, such as slacks, stay free."""
    held = [
        cp.abs(problem.var_dict[name] - value) <= NEAR * max(1, np.abs(value).max())
        for name, value in values.items()
    ]
    assert held
    return optimum(cp.Problem(problem.objective, problem.constraints + held))


def priced(primal, dual):
    """The primal's constraints whose labels name variables of the dual."""
    return {c.label: c for c in primal.constraints if c.label in dual.var_dict}


@for_every_model
def test_strong_duality(formulation, data):
    primal, dual = data.draw(problems(formulation))
    assert optimum(dual) == pytest.approx(optimum(primal), rel=1e-6, abs=1e-7)


@for_every_model
def test_the_multipliers_of_the_primal_are_feasible_and_optimal_in_the_dual(formulation, data):
    primal, dual = data.draw(problems(formulation))
    value = optimum(primal)
    multipliers = {name: c.dual_value for name, c in priced(primal, dual).items()}
    assert optimum_given(dual, multipliers) == pytest.approx(value, rel=1e-6, abs=1e-7)


@for_every_model
def test_complementary_slackness(formulation, data):
    primal, dual = data.draw(problems(formulation))
    size = 1 + abs(optimum(primal))
    optimum(dual)
    products = [
        dual.var_dict[name].value * c.expr.value for name, c in priced(primal, dual).items()
    ]
    assert max(np.abs(product).max() for product in products) <= 1e-6 * size


@for_every_model
def test_the_dual_recovers_the_decision_function(formulation, data):
    problem = data.draw(problems(formulation))
    primal, dual = problem.primal, problem.dual
    optimum(dual)
    solution = {name: variable.value for name, variable in dual.var_dict.items()}
    solution |= {c.label: c.dual_value for c in dual.constraints if c.label}
    recovered = problem.model.recover(*problem.arguments, SimpleNamespace(**solution))
    recovered = {name: np.asarray(value) for name, value in recovered.items()}

    value = optimum(primal)
    if formulation is not formulations.L1MBSVM:  # a linear programme may have many solutions
        (weights,) = {"w", "z", "a"} & recovered.keys()
        np.testing.assert_allclose(recovered[weights], primal.var_dict[weights].value, atol=1e-3)
    # A bias may not be unique either, so the whole function is judged by the value that it attains.
    assert optimum_given(primal, recovered) == pytest.approx(value, rel=1e-6, abs=1e-7)
