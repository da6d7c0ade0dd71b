import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.svm import SVC

import twinopt
from twinopt.blocks import Features
from twinopt.kernels.functions import Gaussian
from twinopt.kernels.spaces import KernelSpace, Space
from twinopt.solvers.prices import prices, prices_from_dual
from twinopt.solvers.route import attempt
from twinopt.solvers.settings import Settings

X, labels = make_classification(80, 5, flip_y=0.05, random_state=0)
y, ROWS = 2.0 * labels - 1, np.arange(80)
OWN, OTHER = ROWS[y > 0], ROWS[y < 0]
ROUTES = ["auto", "CLARABEL", "SCS"]


@pytest.fixture(params=["linear", "rbf"])
def space(request):
    return Space(X) if request.param == "linear" else KernelSpace(X, Gaussian(0.2))


def solved(problem, solver):
    result = attempt(problem, Settings(solver))
    assert result.certificate.ok
    return result


def svm(space, C, slack=True):
    w, b = cp.Variable(space.dimension, name="w"), cp.Variable(name="b")
    margins = cp.multiply(y, Features.of(space, ROWS) @ w + b)
    xi = cp.Variable(80, name="xi", nonneg=True) if slack else cp.pos(1 - margins)
    constraints = [(margins >= 1 - xi).set_label("alpha")] if slack else []
    cost = cp.sum_squares(w) / 2 + C * cp.sum(xi if slack else xi.set_label("alpha"))
    return cp.Problem(cp.Minimize(cost), constraints)


def alphas(space, C):
    peer = SVC(C=C, kernel="precomputed", tol=1e-10).fit(space.gram, y)
    return np.bincount(peer.support_, np.abs(peer.dual_coef_[0]), 80)


@pytest.mark.parametrize("solver", ROUTES)
@pytest.mark.parametrize("slack", [True, False])
@pytest.mark.parametrize("C", [0.3, 20])
def test_an_svm_has_the_support_vectors_of_libsvm(space, C, slack, solver):
    found, alpha = prices(solved(svm(space, C, slack), solver)), alphas(space, C)
    weights = found.weights["w"]
    assert (list(found.weights), weights.space, weights.augmented) == (["w"], space, False)
    assert_allclose(weights.coefficients, y * alpha, atol=1e-3 * C)
    assert_allclose(found.multipliers["alpha"], alpha, atol=1e-3 * C)
    for nonzero in (weights.active, weights.coefficients != 0, found.multipliers["alpha"] != 0):
        assert_array_equal(nonzero, alpha > 0)
    if slack:
        assert_array_equal(found.multipliers["xi_lower"] == 0, alpha == C)


@pytest.mark.parametrize("solver", ROUTES)
@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
def test_solve_gives_exact_zeros_in_any_units(solver, unit):
    x = cp.Variable(3, name="x", nonneg=True)
    cap, ball = (x <= 2 * unit).set_label("cap"), (cp.norm(x) <= 9 * unit).set_label("ball")
    cost = cp.Minimize(cp.sum_squares(x / unit - np.array([-1, 1, 5])))
    found = twinopt.solve(cp.Problem(cost, [cap] + [ball] * (solver != "auto")), solver).multipliers
    assert_allclose(found["x_lower"] * unit, [2, 0, 0], 1e-3)
    assert_allclose(cap.dual_value * unit, [0, 0, 6], 1e-3)
    assert found.get("ball", 0) == 0


LOSSES = {
    "hinge": cp.pos,
    "squared hinge": lambda u: cp.square(cp.pos(u)),
    "tube": lambda u: cp.pos(cp.abs(u) - 0.3),
    "length of hinges": lambda u: cp.norm(cp.pos(u)),
    "logistic": cp.logistic,
    "square": cp.square,
}


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("free_bias", [False, True])
def test_a_twin_plane_is_its_expansion_and_only_pushed_rows_are_active(
    space, loss, free_bias, solver
):
    H, G = (Features.of(space, rows, augmented=True) for rows in (OWN, OTHER))
    z = cp.Variable(H.shape[1], name="z")
    ridge = 0.1 * cp.sum_squares(z[:-1] if free_bias else z)
    cost = cp.sum_squares(H @ z) + ridge + 3 * cp.sum(LOSSES[loss](1 + G @ z))
    result = solved(cp.Problem(cp.Minimize(cost)), solver)
    weights, value = prices(result).weights["z"], np.asarray(result.value(z))
    assert weights.augmented
    assert_allclose(space.combine(weights.coefficients), value[:-1], atol=1e-3)
    u = 1 + G @ value
    excess = {"tube": np.abs(u) - 0.3, "logistic": 1 + 0 * u, "square": -1 + 0 * u}.get(loss, u)
    assert not weights.active[OWN].any()
    assert weights.active[OTHER][excess > 1e-2].all()
    assert not weights.active[OTHER][excess < -1e-2].any()


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize(
    "penalty", [cp.norm1, lambda w: cp.sum_squares(w) + cp.sum(w), lambda w: ROWS[1:6] @ w**2]
)
def test_there_is_no_expansion_without_a_uniform_ridge(penalty, solver):
    w = cp.Variable(5, name="w")
    losses = cp.pos(1 - cp.multiply(y, Features.of(Space(X), ROWS) @ w))
    found = prices(solved(cp.Problem(cp.Minimize(penalty(w) + cp.sum(losses))), solver))
    assert found.weights["w"].coefficients is None
    assert 5 < found.weights["w"].active.sum() < 60


def test_the_route_through_a_dual_has_the_same_prices(space):
    found = prices_from_dual(svm(space, 1), {}, {}, Settings("SCS"))
    assert_allclose(found.weights["w"].coefficients, y * alphas(space, 1), atol=1e-3)
