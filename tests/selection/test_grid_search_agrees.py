"""For drawn models, wrappers, scorers and arguments, GridSearch does what GridSearchCV does.

Set TWINOPT_SEARCH_EXAMPLES to draw more, and at random.
"""

import os
import warnings
from collections import deque

import numpy as np
import pandas as pd
import pytest
import search_users as users
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from twinopt.formulations import LSTSVM, SVM, TBSVM, LapTWSVM, TwinHypersphere, TwinSVMPlus
from twinopt.invariance import Permutations, VirtualSV
from twinopt.multiclass import DAG, BinaryTree, OneVsAll
from twinopt.selection import GridSearch

EXAMPLES = os.environ.get("TWINOPT_SEARCH_EXAMPLES")
ROWS = 45
MODELS = [
    *(users.RidgeFromKernelParameters(), users.RidgeFromRows(), users.RidgeFromGram()),
    *(users.RidgeLeftByPrepare(), users.RidgeByType(), users.Shifted(), users.Tied()),
    *(users.Derived(), users.Mixed(), users.Ridge(), LSTSVM(kernel=users.WidthFromData())),
    *(TBSVM(), TBSVM(C=-1), SVM(), LapTWSVM(), TwinHypersphere(), TwinSVMPlus(), SVC()),
]
WRAPPERS = {
    "none": lambda model, width: model,
    "whitened": lambda model, width: DAG(model, metric="mahalanobis"),
    "one against all": lambda model, width: OneVsAll(model),
    "tree": lambda model, width: BinaryTree(model, balance_penalties=True),
    "own strategy": lambda model, width: users.OwnStrategy(model),
    "own wrapper": lambda model, width: users.Wrapper(model),
    "virtual": lambda model, width: VirtualSV(model, Permutations([np.arange(width)[::-1]])),
}
PIPELINES = {
    "none": lambda model: model,
    "scaled": lambda model: Pipeline([("first", StandardScaler(with_mean=False)), ("last", model)]),
    "in place": lambda model: Pipeline([("first", users.InPlace()), ("last", model)]),
    "own": lambda model: users.HalfPipeline([("first", users.InPlace()), ("last", model)]),
}
AXES = {
    "gamma": [0.003, 0.2],
    "coef0": [-1, 1],
    "kernel": ["linear", "rbf"],
    "class_weight": [None, "balanced"],
}
SCORERS = [
    *(None, "accuracy", "f1_macro", "roc_auc", make_scorer(users.unweighted_metric)),
    *(users.plain_function, users.weighted_function, users.sometimes_undefined, users.meddling),
    users.several_at_once,
    {"main": "accuracy", "side": users.sometimes_undefined},
    {"main": make_scorer(users.unweighted_metric), "side": "balanced_accuracy"},
]
TABLES = [
    np.array,
    np.ndarray.tolist,
    sparse.coo_matrix,
    lambda X: pd.DataFrame(X, -np.arange(ROWS)),
]
COLUMNS = [np.array, np.ndarray.tolist, tuple, deque, lambda v: pd.Series(v, -np.arange(ROWS))]
SPLITTERS = [3, KFold(2), GroupKFold(3), ShuffleSplit(3, test_size=0.3, random_state=0)]


def one_of(options):
    """The first option, which is the plain one, as often as all the others."""
    return st.just(options[0]) | st.sampled_from(options[1:])


def outcome(kind, model, grid, X, y, arguments, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            search = kind(model, grid, **options).fit(clone(X, safe=False), y, **arguments)
        except Exception as error:
            return error, None
    marks = ("fits failed", "Scoring failed", "non-finite", "does not support sample_weight")
    return search, {mark for mark in marks for entry in caught if mark in str(entry.message)}


def assert_agree(model, grid, X, y, arguments, **options):
    ours, our_warnings = outcome(GridSearch, model, grid, X, y, arguments, options)
    theirs, their_warnings = outcome(GridSearchCV, model, grid, X, y, arguments, options)
    if isinstance(theirs, Exception):
        assert isinstance(ours, Exception), theirs
        return
    assert not isinstance(ours, Exception), ours
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith(("split", "mean_test", "mean_train")):
            assert_allclose(ours.cv_results_[key], expected, atol=1e-9, err_msg=key)
    assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)
    assert our_warnings == their_warnings


def rows(width, classes, seed):
    options = {"n_informative": 4, "n_redundant": 0, "flip_y": 0.1, "random_state": seed}
    return make_classification(ROWS, width, n_classes=classes, **options)


@settings(
    max_examples=int(EXAMPLES or 25),
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.data())
def test_drawn_searches(data):
    draw = data.draw
    width, seed = draw(st.sampled_from([5, 50])), draw(st.integers(0, 999))
    X, y = rows(width, draw(st.sampled_from([2, 3])), seed)
    random = np.random.default_rng(seed)
    y = draw(one_of([y, np.array([*"abc"])[y], np.where(np.arange(ROWS) % 7, y, -1)]))

    core = draw(st.sampled_from(MODELS))
    wrapped = WRAPPERS[draw(one_of([*WRAPPERS]))](core, width)
    model = PIPELINES[draw(one_of([*PIPELINES]))](wrapped)
    step = "" if model is wrapped else "last__"
    prefix = step + ("" if wrapped is core else "model__")
    grid = {prefix + "C": draw(st.sampled_from([[0.1, 8.0], [1, 1.0], [-1, 2]]))}
    if axis := draw(st.sampled_from([*AXES, None])):
        grid[prefix + axis] = AXES[axis]

    routed, arguments = draw(one_of([False, True])), {}
    step = "" if routed else step
    if draw(st.booleans()) and not routed:
        weights = draw(st.sampled_from(COLUMNS))(random.integers(0, 5, ROWS) / 2)
        arguments[step + "sample_weight"] = weights
    if isinstance(core, TwinSVMPlus):
        arguments[step + "X_star"] = draw(one_of(TABLES))(random.normal(size=(ROWS, 2)))
    if isinstance(cv := draw(one_of(SPLITTERS)), GroupKFold):
        arguments["groups"] = np.arange(ROWS) // 5
    options = {
        "cv": cv,
        "scoring": draw(one_of(SCORERS)),
        "refit": draw(one_of([False, "main"])),
        "error_score": draw(one_of([np.nan, "raise", np.float32(-1), np.int64(0)])),
        "return_train_score": draw(one_of([False, True])),
    }
    X, y = draw(one_of(TABLES))(X), draw(one_of(COLUMNS))(y)
    with config_context(enable_metadata_routing=routed):
        assert_agree(model, grid, X, y, arguments, **options)


@pytest.mark.parametrize("model", MODELS[:11], ids=lambda model: type(model).__name__)
def test_each_users_model(model):
    grid = {"C": [1, 1.0, 8], "coef0": [-1, 1], "gamma": [0.01]}
    X, y = rows(50, 2, 0)
    assert_agree(model, grid, X, y, {}, cv=3, scoring="roc_auc" if model is MODELS[5] else None)


def test_routed_weights_reach_the_fit_and_the_scorer_apart():
    X, y = rows(5, 3, 0)
    weights = np.random.default_rng(0).integers(1, 9, (2, ROWS))
    with config_context(enable_metadata_routing=True):
        model = TBSVM().set_fit_request(sample_weight="a").set_score_request(sample_weight="b")
        arguments = {"a": weights[0], "b": weights[1]}
        assert_agree(model, {"C": [0.1, 9]}, X, y, arguments, cv=3, error_score="raise")
