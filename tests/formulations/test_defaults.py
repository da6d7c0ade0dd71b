"""Defaults that follow the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale

from twinopt.formulations import L1MBSVM, TBSVM, WLTSVM, LapLSTKSVC, LapTWSVM
from twinopt.multiclass import OneVsAll


def overlapping(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(size=(len(y), len(sizes))) + np.eye(len(sizes))[y], y


@pytest.mark.parametrize("sizes", [(100, 100), (200, 100), (300, 10), (150, 60, 20), (15,) * 14])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_no_linear_one_norm_plane_is_flat(sizes, class_weight):
    X, y = overlapping(sizes)
    model = L1MBSVM(kernel="linear", class_weight=class_weight).fit(X, y)
    assert model.plane_values(X).std(axis=0).min() > 0.05
    recalls = [model.score(X[y == k], y[y == k]) for k in range(len(sizes))]
    assert np.mean(recalls) > 1 / len(sizes) + 0.15


def test_a_balanced_penalty_does_not_silently_cancel_class_weights():
    model = L1MBSVM(kernel="linear", class_weight={0: 1, 1: 2})
    with pytest.raises(ValueError, match="Give C a number"):
        model.fit(*overlapping((20, 10)))
    assert model.set_params(C=1).fit(*overlapping((20, 10))).certificate_.ok


@pytest.mark.parametrize(
    ("model", "classes", "distance"),
    [(TBSVM, 3, "raw"), (TBSVM, 2, "normalized"), (WLTSVM, 3, "normalized")],
)
def test_what_one_versus_all_compares(model, classes, distance):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X), y % classes
    fits = (OneVsAll(model(kernel="linear", distance=d)).fit(X, y) for d in ("auto", distance))
    assert_allclose(*(fit.distances(X) for fit in fits))


@pytest.mark.parametrize("model", [LapTWSVM, LapLSTKSVC])
def test_the_ridge_follows_the_labelled_share(model):
    X, y = overlapping((20, 20))
    y[::2] = -1
    fits = (model(reg=reg).fit(X, y) for reg in ("auto", 0.25))
    assert_allclose(*(fit.decision_function(X) for fit in fits))


@pytest.mark.parametrize("model", [LapTWSVM, LapLSTKSVC])
def test_a_graph_model_keeps_up_on_wrong_labels(model):
    X, y = load_breast_cancer(return_X_y=True)
    X, wrong = scale(X), y ^ (np.random.default_rng(0).random(len(y)) < 0.2)
    graph, plain = (m().fit(X[::3], wrong[::3]).score(X, y) for m in (model, TBSVM))
    assert graph > plain - 0.015
