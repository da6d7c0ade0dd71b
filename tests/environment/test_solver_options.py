from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest

import twinopt

SOLVERS = ["CLARABEL", "OSQP", "SCS", "HIGHS", "ECOS", "PIQP", "DAQP", "CVXOPT"]


def solved(solver, **options):
    if solver not in cp.installed_solvers():
        pytest.skip(f"{solver} is not installed")
    A, x = np.random.default_rng(2).normal(size=(12, 4)), cp.Variable(4)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.sum(cp.pos(1 - A @ x))))
    return twinopt.solve(problem, solver, **options)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("limit", [np.int64(7000), np.uint16(7000), 10**12])
def test_any_integer_is_an_iteration_limit(solver, limit):
    assert solved(solver, max_iter=limit, tol=np.float32(1e-5)).ok


@pytest.mark.parametrize(
    ("solver", "option", "value"),
    [
        ("CLARABEL", "direct_solve_method", "guess"),
        ("CLARABEL", "max_threads", -1),
        ("OSQP", "sigma", -1.0),
        ("OSQP", "scaling", "much"),
        ("SCS", "alpha", 3.0),
        ("HIGHS", "time_limit", -2.0),
        ("ECOS", "feastol", -1.0),
        ("PIQP", "tau", 2.0),
        ("DAQP", "rho_soft", 1.0),
        ("CVXOPT", "refinement", -1),
        ("CVXOPT", "kktsolver", "guess"),
    ],
)
def test_a_bad_option_is_named(solver, option, value):
    with pytest.raises(ValueError, match=f"(?s){solver}.*{option}"):
        solved(solver, **{option: value})


def test_cvxopt_reports_its_iteration_limit():
    assert solved("CVXOPT", max_iter=2).status == "iteration_limit"


def test_cvxopt_shares_no_options(monkeypatch):
    shared = pytest.importorskip("cvxopt.solvers").options
    monkeypatch.setitem(shared, "maxiters", 1)
    before = dict(shared)
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda limit: solved("CVXOPT", max_iter=limit).ok, [2, None] * 5)
    assert list(found) == [False, True] * 5
    assert shared == before
