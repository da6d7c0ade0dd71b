"""What the contract covers: every exported formulation, a user's own, and each wrapper."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

from benchmarks.pinball import PinballTSVM
from twinopt import formulations
from twinopt.invariance import AveragedKernel, JitteredKernel, LatentGroup, VirtualSV
from twinopt.multiclass import DAG, AllVsOne, BinaryTree, OneVsAll, OneVsOne

FORMULATIONS = {name: getattr(formulations, name)() for name in formulations.__all__}
FORMULATIONS["PinballTSVM"] = PinballTSVM()


def stretched(X):
    return 1.02 * X


GROUP = [stretched]  # it fits any number of features, and keeps the labels
TBSVM = formulations.TBSVM
WRAPPERS = {
    "OneVsOne": OneVsOne(formulations.SVM()),
    "OneVsAll": OneVsAll(TBSVM()),
    "AllVsOne": AllVsOne(TBSVM()),
    "DAG": DAG(TBSVM(), order="separability"),
    "multi-path DAG": DAG(TBSVM(), order="gap", metric="mahalanobis", confidence=0.2),
    "BinaryTree": BinaryTree(TBSVM()),
    "privileged tree": BinaryTree(formulations.SVMPlus(), split="partial", balance_penalties=True),
    "VirtualSV": VirtualSV(TBSVM(), GROUP),
    "LatentGroup": LatentGroup(TBSVM(), GROUP),
    "JitteredKernel": TBSVM(kernel=JitteredKernel(GROUP)),
    "AveragedKernel": TBSVM(kernel=AveragedKernel(GROUP)),
}
MODELS = FORMULATIONS | WRAPPERS
CLASSIFIERS = {name: model for name, model in MODELS.items() if is_classifier(model)}


def each(models):
    return pytest.mark.parametrize("model", models.values(), ids=models)


def changed(model, **parameters):
    """A fresh copy, with these parameters set on its formulation."""
    model = clone(model)
    getattr(model, "model", model).set_params(**parameters)
    return model


def clouds(sizes=(14, 11, 9), features=3, seed=0):
    """Overlapping classes with whole-number features, which every dtype holds exactly."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = rng.normal(size=(len(sizes), features))
    X = 128 + 18 * (1.2 * centres[y] + rng.normal(size=(len(y), features)))
    return np.clip(np.round(X), 0, 255), y


def standard(*shape, **named):
    X, y = clouds(*shape, **named)
    return (X - 128) / 18, y


def suited(model, X):
    """A linear novelty detector refuses rows that surround the origin."""
    return X if is_classifier(model) or model.kernel != "linear" else X + 5


def privileged(rows):
    return np.random.default_rng(1).normal(size=(rows, 2))


def fitted(model, X, y, rows=None, **arguments):
    """A fresh fit. `rows` says which rows of the usual privileged features these samples have."""
    if model.uses_privileged:
        rows = np.arange(np.shape(X)[0]) if rows is None else rows
        arguments.setdefault("X_star", privileged(rows.max() + 1)[rows])
    return clone(model).fit(X, y, **arguments)


def assert_same_model(first, second, X, X_second=None, tolerance=1e-5):
    expected = first.decision_function(X)
    actual = second.decision_function(X if X_second is None else X_second)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
