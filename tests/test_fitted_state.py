"""What a fit shows of what it learnt."""

import gc
import pickle
import weakref

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import twinopt
from twinopt import formulations
from twinopt.formulations import SVM, TBSVM, SmoothTWSVM
from twinopt.multiclass import DAG, OneVsAll

X, y = make_classification(70, 6, n_informative=3, n_redundant=0, shuffle=False, random_state=0)
X, y = (part[np.random.default_rng(0).permutation(70)] for part in (X, y))
THREE = np.where(X[:, 0] > 1, 2, y)
ROUTES = [{}, {"solver": "CLARABEL"}, {"form": "dual"}, {"form": "dual", "solver": "CLARABEL"}]
on_every_route = pytest.mark.parametrize("route", ROUTES, ids=str)


@on_every_route
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(70) % 3], ids=["plain", "weighted"])
def test_the_svm_has_the_coefficients_of_svc(kernel, weights, route):
    ours = SVM(kernel=kernel, gamma=0.2, **route).fit(X, y, weights)
    theirs = SVC(kernel=kernel, gamma=0.2, tol=1e-10).fit(X, y, weights)
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.solutions_[0].active, np.sort(theirs.support_))
    assert hasattr(ours, "coef_") == (kernel == "linear")
    for name in ("dual_coef_", "intercept_", "coef_")[: 2 + (kernel == "linear")]:
        assert getattr(ours, name).shape == getattr(theirs, name).shape
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)


@pytest.mark.parametrize(
    "model", [TBSVM(), SVM(), OneVsAll(TBSVM()), DAG(TBSVM()), formulations.TwinKSVC()], ids=repr
)
@pytest.mark.parametrize("labels", [y, THREE], ids=["two", "three"])
def test_the_coefficients_give_the_plane_values(model, labels):
    def fitted(**kernel):
        prefix = "model__" * ("model" in model.get_params())
        return model.set_params(**{prefix + k: v for k, v in kernel.items()}).fit(X, labels)

    def planes(fit):
        return fit.plane_values(X).reshape(len(X), -1)

    linear = fitted(kernel="linear")
    assert_allclose(X @ linear.coef_.T + linear.intercept_, planes(linear), atol=1e-9)
    assert_allclose(linear.dual_coef_ @ X[linear.support_], linear.coef_, atol=1e-5)
    curved = fitted(kernel="rbf", gamma=0.2)
    values = rbf_kernel(X, X[curved.support_], gamma=0.2) @ curved.dual_coef_.T
    assert_allclose(values + curved.intercept_, planes(curved), atol=1e-9)


@pytest.mark.parametrize("model", [SVM(kernel="linear"), TBSVM(kernel="linear")], ids=repr)
@pytest.mark.parametrize("stored", [np.array, sp.csr_array])
def test_feature_selectors_find_the_telling_column(model, stored):
    labels = X[:, 4] > 0
    assert_array_equal(
        RFE(model, n_features_to_select=1).fit(stored(X), labels).get_support(1), [4]
    )
    chosen = SelectFromModel(model, max_features=1).fit(stored(X), labels)
    assert_array_equal(chosen.get_support(indices=True), [4])


@on_every_route
@pytest.mark.parametrize("model", [TBSVM, SmoothTWSVM])
def test_a_record_is_the_same_on_every_route(model, route):
    expected = model(form="primal").fit(X, y).solutions_
    for found, record in zip(model(**route).fit(X, y).solutions_, expected, strict=True):
        assert (found.name, found.variables.keys()) == (record.name, record.variables.keys())
        assert found.multipliers.keys() == record.multipliers.keys()
        assert_array_equal(found.active, record.active)
        assert_allclose(found["z"](X), record["z"](X), atol=1e-3)
        for label, multiplier in record.multipliers.items():
            assert_allclose(found.multipliers[label], multiplier, atol=1e-3)
        assert found.history == pytest.approx([record.certificate.primal], rel=1e-5)


@on_every_route
def test_rows_and_multipliers_line_up_with_the_data(route):
    record = TBSVM(kernel="linear", **route).fit(X, y).solutions_[0]
    own, other = record.rows
    assert y[own].all() and not y[other].any()
    margins = 1 + X[other] @ record["z"][:-1] + record["z"][-1]
    assert_allclose(record["xi"], np.maximum(margins, 0), atol=1e-5)
    assert_array_equal(record.multipliers["alpha"] == 0, margins < -1e-5)


def test_each_pass_is_recorded():
    class Reweighted(twinopt.MarginClassifier):
        def prepare(self, samples):
            prices, last = samples.weights, None
            for _ in range(3):
                last = self.solved(samples, prices, start=last)
                prices = samples.weights / (1 + last["xi"])
            return samples, prices

        def primal(self, samples, prices):
            z = cp.Variable(samples.augmented.shape[1], name="z")
            xi = cp.Variable(len(samples), name="xi", nonneg=True)
            margins = cp.multiply(samples.y, samples.augmented @ z)
            return cp.Problem(cp.Minimize(cp.sum_squares(z) + prices @ xi), [margins >= 1 - xi])

    (record,) = Reweighted().fit(X, y).solutions_
    assert len(record.history) == 4 and record.history[-1] == record.certificate.primal
    assert record.history[1] < record.history[0]


@pytest.mark.parametrize("name", formulations.__all__)
def test_a_fitted_model_keeps_no_kernel_matrix(name, monkeypatch):
    model, spaces = getattr(formulations, name)(), []
    solve = type(model).fit_training_set

    def watched(self, training, *rest):
        spaces.append(weakref.ref(training.space))
        return solve(self, training, *rest)

    monkeypatch.setattr(type(model), "fit_training_set", watched)
    model.fit(X, y, **{"X_star": X**2} if model.uses_privileged else {})
    gc.collect()
    assert spaces[0]() is None
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("route", ROUTES[:2], ids=str)
@pytest.mark.parametrize(
    "model",
    [formulations.PTSVM(kernel="linear", C=10), formulations.LapTWSVM(n_components=20)],
    ids=repr,
)
def test_a_mean_or_a_graph_makes_no_row_active(model, route):
    for record in clone(model).set_params(**route).fit(X, THREE).solutions_:
        assert_array_equal(record.active, record.rows[1][record.multipliers["alpha"] != 0])


def test_a_solution_can_be_saved():
    solution = TBSVM().problems(X, y)[0].solution
    saved = pickle.loads(pickle.dumps(solution))
    assert saved.keys() == solution.copy().keys()
    assert_allclose(np.asarray(saved["z"]), np.asarray(solution["z"]), atol=1e-9)
    assert_array_equal(saved.multipliers["alpha"], solution.multipliers["alpha"])
