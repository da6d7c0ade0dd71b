"""A certificate says "optimal" only of an optimum, in whatever units the problem is stated."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from benchmarks.problem_sweep import outcome
from twinopt import FormulationError, NotSolvedError, solve
from twinopt.formulations import SVM, TBSVM

routes = pytest.mark.parametrize("solver", ["auto", "CLARABEL"])


def minimum(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


@pytest.mark.parametrize("seed", range(60))
def test_drawn_problems_in_awkward_units(seed):
    allowed = ("cvxpy agrees", "named solver", "no reference from Clarabel")
    assert outcome(seed).endswith(allowed)


@routes
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize("far", [1e6, 1e13, np.inf])
def test_a_far_bound_hides_nothing(solver, unit, far):
    x = cp.Variable(2)
    assert solve(minimum(cp.sum_squares(x + 1), unit * x >= 2 * unit, x <= far), solver).ok
    assert_allclose(x.value, 2, rtol=1e-6)
    apart = [unit * (x[0] - x[1]) >= unit, x[0] <= x[1], x <= far]
    assert solve(minimum(-cp.sum(x), *apart), solver).status == "infeasible"


@routes
@pytest.mark.parametrize("loss", [cp.norm, cp.sum_squares, cp.norm1])
def test_far_bounds_alone_do_not_blur_an_optimum_of_zero(solver, loss):
    x, A = cp.Variable(4), np.random.default_rng(0).normal(size=(3, 4))
    found = solve(minimum(loss(A @ x), x <= 1e13), solver)
    assert found.ok and abs(found.primal) + abs(found.dual) < 1e-9


@routes
def test_a_far_bound_may_bind(solver):
    x = cp.Variable(2)
    found = solve(minimum(cp.abs(x[1] - 3) - x[0], x <= 1e11), solver)
    assert found.ok and found.primal == pytest.approx(-1e11)


@routes
def test_a_faint_slope_is_still_unbounded(solver):
    x = cp.Variable(2)
    assert solve(minimum(cp.abs(x[0] - 1) + 1e-10 * x[1], x[1] <= 1), solver).status == "unbounded"


@routes
def test_an_added_constant_hides_no_gap(solver):
    x = cp.Variable(3)
    assert solve(minimum(1e10 + cp.norm1(x - [1, 2, 3]), cp.sum(x) == 6), solver).ok
    assert_allclose(x.value, [1, 2, 3], atol=1e-5)


@routes
def test_small_residuals_of_large_data_are_no_optimum_of_zero(solver):
    noise, level = np.random.default_rng(0).normal(size=30), cp.Variable()
    found = solve(
        minimum(cp.sum_squares(cp.pos(1e7 + noise - level)) + cp.square(level - 1e7)), solver
    )
    expected = minimum(cp.sum_squares(cp.pos(noise - level)) + cp.square(level)).solve("CLARABEL")
    assert found.ok and found.primal == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("radius", [1e-7, 1e7])
def test_a_bound_on_squares_in_any_units(radius):
    x = cp.Variable(2)
    assert solve(minimum(x @ [3, 4], cp.sum_squares(x) <= radius**2)).ok
    assert_allclose(x.value, [-0.6 * radius, -0.8 * radius], rtol=1e-4)


@routes
def test_an_infinite_bound_has_a_zero_multiplier(solver):
    x = cp.Variable(2)
    bounds = (x >= [-np.inf, 4]).set_label("floor"), (x <= np.inf).set_label("cap")
    found = solve(minimum(cp.sum_squares(x - 1), *bounds), solver)
    assert_allclose(x.value, [1, 4], atol=1e-6)
    assert_allclose(found.multipliers["floor"], [0, 6], atol=1e-5)
    assert not found.multipliers["cap"].any()
    assert solve(minimum(cp.sum_squares(x), x >= [0, np.inf]), solver).status == "infeasible"


@routes
@pytest.mark.parametrize("loss", [cp.pos, cp.abs, cp.square, lambda u: cp.square(cp.pos(u))])
def test_an_infinite_weight_makes_a_loss_a_constraint(solver, loss):
    x = cp.Variable(2)
    cost = cp.sum_squares(x) + np.array([np.inf, 0]) @ loss(2 - x)
    assert solve(minimum(cost), solver).primal == pytest.approx(4)
    assert_allclose(x.value, [2, 0], atol=1e-5)


@pytest.mark.parametrize("cost", [lambda x: np.inf * cp.sum(x), lambda x: cp.norm(x - np.inf)])
def test_a_meaningless_infinity_is_refused(cost):
    x = cp.Variable(2)
    with pytest.raises(FormulationError, match="infinit"):
        solve(minimum(cp.sum_squares(x) + cost(x)))


@routes
@pytest.mark.parametrize("largest", [1e8, 1e12])
def test_negative_curvature_is_seen_beside_any_other(solver, largest):
    turn, x = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0], cp.Variable(3)
    for axes in (np.eye(3), turn):
        form = cp.quad_form(x, cp.psd_wrap(axes * [largest, 2, -3] @ axes.T))
        with pytest.raises(FormulationError, match="indefinite"):
            solve(minimum(form, cp.norm1(x) <= 1), solver)


@routes
def test_faint_curvature_is_kept_beside_a_large_one(solver):
    x, matrix = cp.Variable(3), np.array([[1e16, 0, 0], [0, 2, 1], [0, 1, 2]])
    found = solve(minimum(cp.quad_form(x, matrix) - 6 * x[1] - 6 * x[2]), solver)
    assert found.ok and found.primal == pytest.approx(-6)


@pytest.mark.parametrize("C", [1e9, 1e14, 1e30])
def test_a_huge_penalty_gives_the_hard_margin(C):
    X = np.array([[0.0, 1], [1, 5], [4, 2], [7, 3]])
    found = SVM(kernel="linear", C=C).fit(X, [0, 0, 1, 1]).certificate_
    expected = SVC(kernel="linear", C=1e6, tol=1e-9).fit(X, [0, 0, 1, 1]).coef_[0]
    assert (found.primal, found.dual) == pytest.approx((expected @ expected / 2,) * 2, rel=1e-6)


@pytest.mark.parametrize("route", [{}, {"solver": "CLARABEL"}], ids=str)
def test_one_outlying_row_does_not_erase_a_polynomial_kernel(route):
    X, y = make_circles(60, noise=0.1, factor=0.4, random_state=0)
    X[0] = [3000, 0]  # far on its own side, so the model is that of the other rows
    model, rest = (SVM(kernel="poly", degree=4, gamma=1, coef0=1, **route) for _ in range(2))
    y[0] = 0
    model.fit(X, y), rest.fit(X[1:], y[1:])
    assert model.certificate_.primal == pytest.approx(rest.certificate_.primal, rel=1e-4)


def test_a_kernel_lost_in_its_own_rounding_is_refused():
    X, y = make_blobs(40, centers=[[1e3, 1e3], [1e3 + 1, 1e3]], random_state=0)
    with pytest.raises(NotSolvedError, match="Scaling"):
        SVM(kernel="poly", gamma=1, degree=4).fit(X, y)


@pytest.mark.parametrize("model", [SVM, TBSVM])
@pytest.mark.parametrize("stored", [lambda K: K.round(3), lambda K: K.astype(np.float16)])
def test_a_kernel_stored_with_few_digits_gives_the_same_model(model, stored):
    X, y = make_circles(200, noise=0.2, factor=0.4, random_state=0)
    K = rbf_kernel(X, gamma=0.5)
    exact, rounded = (
        model(kernel="precomputed").fit(G, y).decision_function(G) for G in (K, stored(K))
    )
    assert_allclose(rounded, exact, atol=0.03 * np.abs(exact).max())


@pytest.mark.parametrize("power", [1.5, 3, 4])
def test_a_power_of_a_hinge_is_certified_though_it_vanishes_on_some_rows(power):
    rows, z = np.random.default_rng(0).normal(0.5, size=(40, 5)), cp.Variable(5)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(z) + cp.sum(cp.pos(1 + rows @ z) ** power)))
    assert solve(problem).ok
    slopes = power * np.maximum(1 + rows @ z.value, 0) ** (power - 1)
    assert_allclose(2 * z.value, -slopes @ rows, atol=1e-3)
