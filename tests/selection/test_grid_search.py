"""GridSearch gives GridSearchCV's results, for less work."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from twinopt.fitting import solving
from twinopt.formulations import LSTSVM, SVM, TBSVM, SVMPlus, TwinKSVC
from twinopt.kernels.functions import Gaussian
from twinopt.selection import GridSearch
from twinopt.solvers.dense.reduction import Reduction

X, y = make_classification(72, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(y)) / 2
X_STAR = np.random.default_rng(0).normal(size=(len(y), 2)) + y[:, None]
WIDE = np.random.default_rng(0).normal(size=(len(y), 60)) + np.tile(X, 10)
C = {"C": [0.01, 1, 30]}


def assert_same_search(model, grid, X=X, y=y, params=None, **options):
    ours, theirs = (
        search(model, grid, **{"cv": 3} | options).fit(X, y, **params or {})
        for search in (GridSearch, GridSearchCV)
    )
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param_"):
            assert ours.cv_results_[key].tolist() == expected.tolist()
        elif "_test_" in key or "_train_" in key:
            assert_allclose(ours.cv_results_[key], expected, atol=1e-6, err_msg=key)
    for name in ("best_params_", "best_index_", "n_splits_", "multimetric_", "n_features_in_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    if ours.refit:
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (TBSVM(), C | {"gamma": [0.05, "scale"], "reg": [0.01, 1], "C2": [None, 5]}),
        (TBSVM(), [C | {"kernel": ["linear"]}, {"kernel_form": ["surface"], "n_components": [9]}]),
        (LSTSVM(), C | {"class_weight": [None, {0: 5}], "distance": ["raw", "normalized"]}),
        (TwinKSVC(), C | {"epsilon": [0.1, 0.7]}),
        (SVM(), C | {"solver": ["auto", "CLARABEL"]}),
        (SVC(), C),
        (
            make_pipeline(StandardScaler(), TBSVM()),
            {"tbsvm__C": [0.1, 9], "standardscaler": ["passthrough", StandardScaler()]},
        ),
        (Pipeline([("last", TBSVM())]), {"last": [SVC(), SVM()], "last__C": [0.1, 9]}),
    ],
)
def test_same_scores(model, grid):
    assert_same_search(model, grid)


def test_scorers_splitters_and_containers():
    frame, labels = (
        pd.DataFrame(X, index=np.arange(len(y))[::-1]),
        pd.Series(y).map("abc".__getitem__),
    )
    assert_same_search(
        TBSVM(), C, frame, labels, {"groups": np.arange(len(y)) // 6}, cv=GroupKFold(3)
    )
    assert_same_search(
        TBSVM(), C, X.tolist(), y.tolist(), scoring="f1_macro", return_train_score=True
    )
    assert_same_search(TBSVM(), C, y=y == 1, scoring=["roc_auc", "accuracy"], refit="roc_auc")
    assert_same_search(TBSVM(), C, scoring=lambda m, X, y: {"hit": m.score(X, y)}, refit=False)
    assert_same_search(TBSVM(), C, cv=[(np.arange(40), np.arange(50, 60))], n_jobs=2)
    assert_same_search(TBSVM(kernel="precomputed"), C, rbf_kernel(X))


def test_weights_and_privileged_features_follow_their_rows():
    assert_same_search(TBSVM(), C, params={"sample_weight": WEIGHTS})
    assert_same_search(SVMPlus(), C | {"gamma_star": [0.1, 3]}, params={"X_star": X_STAR})
    pipeline, grid = make_pipeline(StandardScaler(), SVMPlus()), {"svmplus__C": [0.1, 9]}
    assert_same_search(pipeline, grid, params={"svmplus__X_star": X_STAR})
    with config_context(enable_metadata_routing=True):
        assert_same_search(pipeline, grid, params={"X_star": X_STAR})


def test_a_primal_that_reads_its_features_is_stated_afresh_for_each_kernel():
    class Adaptive(TBSVM):
        def primal(self, own, other):
            return TBSVM(C=self.C * own.gram().mean() ** 4).primal(own, other)

    assert_same_search(Adaptive(), C | {"gamma": [0.001, 0.3]})


def test_failures_score_as_asked():
    grid = {"C": [-1, 1], "kernel": ["rbf", "nosuch"]}
    with (
        pytest.warns(FitFailedWarning, match="9 of 12 fits failed"),
        pytest.warns(UserWarning, match="test scores are non-finite"),
    ):
        search = GridSearch(TBSVM(), grid, cv=3).fit(X, y)
    assert search.best_params_ == {"C": 1, "kernel": "rbf"}
    assert search.cv_results_["rank_test_score"].tolist() == [2, 2, 1, 2]
    with pytest.raises(ValueError, match="C of TBSVM must be"):
        search.set_params(error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'D'"):
        search.set_params(param_grid={"D": [1]}).fit(X, y)
    assert search.score(X, y) > 0.5


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def test_work_is_shared(monkeypatch):
    assert_same_search(TBSVM(gamma=0.01), C, WIDE, params={"sample_weight": WEIGHTS})
    kernels = counted(monkeypatch, Gaussian, "__call__")
    factorisations = counted(monkeypatch, Reduction, "__init__")
    solves = counted(monkeypatch, solving, "try_dense")
    grid = C | {"C2": [0.1, 2], "reg": [0.1, 1]}
    GridSearch(TBSVM(gamma=0.01), grid, cv=3, refit=False).fit(WIDE, y)
    folds, pairs = 3, 3
    assert len(kernels) == 1 + folds  # all rows once, and each fold's test rows
    assert len(factorisations) == folds * pairs * 2 * len(grid["reg"])
    assert len(solves) == folds * pairs * (3 + 2) * len(grid["reg"])


def test_a_folder_resumes(tmp_path, monkeypatch):
    search = GridSearch(TBSVM(), C, cv=3, refit=False, folder=tmp_path)
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    solves = counted(monkeypatch, solving, "try_dense")
    assert_array_equal(search.fit(X, y).cv_results_["mean_test_score"], expected)
    assert not solves
    search.fit(X + 1e-9, y)
    assert solves
