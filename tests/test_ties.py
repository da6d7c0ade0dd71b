"""Where optima are not unique, every route and every order of the rows takes the same one."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, NuSVC, OneClassSVM

from benchmarks import tied_models as tied
from twinopt.formulations import L1MBSVM, LSTSVM, SVM, TBSVM, SVMPlus
from twinopt.selection import GridSearch
from twinopt.solvers import ties

rng = np.random.default_rng(3)
y = np.repeat([0, 1], 8)
X = rng.normal(size=(16, 3)) + 0.8 * y[:, None] + 2
NEW = rng.normal(size=(10, 3)) + 2
ROUTES = [{}, {"solver": "CLARABEL"}, {"solver": "SCS"}, {"form": "dual"}]
on_every_route = pytest.mark.parametrize("route", ROUTES, ids=str)
with_kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def close(values):
    return pytest.approx(values, abs=1e-5 * np.abs(values).max())


@on_every_route
@with_kernels
@pytest.mark.parametrize("model", [SVM, tied.AugmentedSVM])
def test_a_bias_that_no_support_vector_pins_is_libsvms(model, kernel, route):
    peer = SVC(C=0.003, kernel=kernel, tol=1e-10).fit(X, y)
    assert np.allclose(np.abs(peer.dual_coef_), 0.003)
    fitted = model(C=0.003, kernel=kernel, **route).fit(X, y)
    assert fitted.decision_function(NEW) == close(peer.decision_function(NEW))
    assert fitted.certificate_.error <= fitted.tol


@on_every_route
def test_a_bias_and_a_margin_that_move_together_are_libsvms(route):
    peer = NuSVC(nu=0.75, kernel="linear", tol=1e-10).fit(X, y)
    assert np.ptp(peer.dual_coef_[peer.dual_coef_ > 0]) < 1e-9
    solution = tied.NuSVM(nu=0.75, kernel="linear", **route).problems(X, y)[0].solution
    values = (NEW @ solution["w"] + solution["b"]) / solution["rho"]
    assert values == close(peer.decision_function(NEW))


@on_every_route
def test_a_one_class_offset_is_libsvms(route):
    peer = OneClassSVM(nu=0.5, kernel="linear", tol=1e-10).fit(X)
    assert np.allclose(peer.dual_coef_, 1)
    fitted = tied.OneClass(kernel="linear", **route).fit(X)
    assert 8 * fitted.decision_function(NEW) == close(peer.decision_function(NEW))


@on_every_route
def test_a_squared_radius_is_midway_between_the_rows_inside_and_outside(route):
    problem = tied.Balls(kernel="linear", **route).problems(X, y)[0]
    a, t = problem.solution["a"], problem.solution["t"]
    assert t + a @ a == pytest.approx(np.median(((X[y == 1] - a) ** 2).sum(axis=1)), rel=1e-5)


@on_every_route
@pytest.mark.parametrize("model", [tied.RobustSVM, tied.HuberSVM])
def test_other_losses_centre_the_extreme_rows_when_all_miss(model, route):
    values = model(C=0.002, kernel="linear", **route).fit(X, y).decision_function(X)
    assert values[y == 1].max() == pytest.approx(-values[y == 0].min(), rel=1e-4)


@on_every_route
@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
def test_a_one_norm_shares_a_weight_between_equal_columns(route, stored, monkeypatch):
    if stored is sp.csr_array:
        monkeypatch.setattr(ties, "_DENSE_ENTRIES", 0)
    model = tied.OneNormSVM(C=3, kernel="linear", **route)
    single = model.problems(X, y)[0].solution["w"]
    double = model.problems(stored(np.hstack([X, X])), y)[0].solution["w"]
    assert single.any() and double == close(np.tile(single, 2) / 2)


@on_every_route
def test_least_squares_with_no_ridge_takes_the_pseudo_inverse(route):
    wide = np.random.default_rng(0).normal(size=(16, 40))
    z = LSTSVM(reg=0, kernel="linear", **route).problems(wide, y)[0].solution["z"]
    w = np.linalg.pinv(wide - wide.mean(axis=0)) @ (y - y.mean())
    assert z == close(np.append(w, -0.5 - wide.mean(axis=0) @ w))


@pytest.mark.parametrize(
    "model",
    [
        TBSVM(reg=0),
        TBSVM(reg=0, kernel="linear"),
        L1MBSVM(kernel="linear"),
        SVMPlus(C=0.03, theta=2.0),
        SVMPlus(C=0.003),
        tied.MaxNormSVM(kernel="linear", C=0.05),
        tied.MedianTwin(C=0.01),
    ],
    ids=repr,
)
def test_predictions_depend_on_neither_the_route_nor_the_order(model):
    repeated, new = np.hstack([X, X[:, :1]]), np.hstack([NEW, NEW[:, 1:2]])

    def values(order, **route):
        star = {"X_star": X[order, :2] ** 2} if model.uses_privileged else {}
        fresh = type(model)(**model.get_params() | route)
        return fresh.fit(repeated[order], y[order], **star).decision_function(new)

    expected = values(np.arange(16))
    for seed, route in enumerate(ROUTES):
        assert values(np.random.default_rng(seed).permutation(16), **route) == close(expected)


@on_every_route
def test_a_plane_that_is_zero_casts_no_vote(route):
    fitted = tied.MaxNormSVM(C=1e-3, kernel="linear", **route).fit(X, y)
    assert fitted.decision_function(NEW) == pytest.approx(0, abs=1e-15)
    assert len(set(fitted.predict(NEW))) == 1


def test_a_norm_that_is_lost_in_a_huge_kernels_rounding_is_not_taken_for_zero():
    def cubes(rows):
        return 1e3 * np.einsum("ni,nj,nk->nijk", *[rows[:, :2]] * 3).reshape(-1, 8)

    kernel = LSTSVM(kernel="poly", gamma=100.0).fit(X[:, :2], y).decision_function(NEW[:, :2])
    explicit = LSTSVM(kernel="linear").fit(cubes(X), y).decision_function(cubes(NEW))
    assert kernel == pytest.approx(explicit, rel=1e-3)


SPELLINGS = {
    "the largest losses": lambda w, u: cp.sum_squares(w) + cp.sum_largest(cp.pos(u), 16) / 300,
    "an axis": lambda w, u: cp.sum_squares(w) + cp.sum(cp.max(cp.vstack([u, 0 * u]), axis=0)) / 300,
    "a cone beside Huber": lambda w, u: cp.norm(w) ** 3 + cp.sum(cp.huber(u, 0.1)) / 300,
    "a hinge alone": lambda w, u: cp.sum(cp.pos(u - 2 + w[0])),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ties_are_settled_outside_the_block_form(spelling):
    class Model(tied.OneNormSVM):
        def primal(self, samples):
            w, b = tied.plane(samples)
            misses = 1 - cp.multiply(samples.y, samples.features @ w + b)
            return cp.Problem(cp.Minimize(SPELLINGS[spelling](w, misses)), [cp.norm(w) <= 50])

    first, *others = (Model(kernel="linear", **route).fit(X, y) for route in ROUTES[1:])
    for other in others:
        assert other.decision_function(NEW) == pytest.approx(first.decision_function(NEW), abs=1e-4)


def test_a_warm_start_leaves_no_trace_on_a_tie():
    grid, options = {"C": [10, 0.001, 0.1, 0.01]}, {"cv": 2, "scoring": "accuracy"}
    ours = GridSearch(SVM(kernel="linear"), grid, **options).fit(X, y)
    peer = GridSearchCV(SVC(kernel="linear", tol=1e-10), grid, **options).fit(X, y)
    assert ours.cv_results_["mean_test_score"] == close(peer.cv_results_["mean_test_score"])


@pytest.mark.parametrize("model", [TBSVM(), SVM(C=5), tied.NuSVM(nu=0.3)], ids=repr)
def test_a_plainly_unique_optimum_is_not_searched(model, monkeypatch):
    monkeypatch.setattr(ties, "_step", None)
    assert model.fit(X, y).certificate_.solver == "dense"
