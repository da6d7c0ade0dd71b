"""A fit to data that ships with scikit-learn."""

import time
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier, is_outlier_detector
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from twinopt.data.examples import data_around
from twinopt.data.labels import UNLABELLED
from twinopt.solvers import Certificate
from twinopt.verification.subject import Subject


class RealFit(NamedTuple):
    certificate: Certificate
    score: float | None
    seconds: float


def fit_real_data(model: Any) -> RealFit | None:
    """Fit Wine, or for a group of 8 by 8 images the digits 3 and 8; None for any other group.

    A model with privileged information has Wine's last four columns in training alone. A
    semi-supervised one loses a third of the labels. A novelty detector learns the first class, and
    a regressor the first column. Any other data that a model declares is made up.
    """
    subject = Subject(model)
    if subject.width not in (None, 64):
        return None
    estimator, family = clone(subject.estimator), subject.family
    X, y = load_digits(return_X_y=True) if subject.width else load_wine(return_X_y=True)
    if subject.width:
        rows = np.flatnonzero(np.isin(y, [3, 8]))[:150]
        X, y = X[rows] / 16, y[rows] // 8
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)
    if not subject.width:
        X = StandardScaler().fit(X[train]).transform(X)
    truth, known = y, {}
    if is_outlier_detector(estimator):
        train, truth = train[y[train] == 0], np.where(y == 0, 1, -1)
    elif family.target_type == "real":
        truth, known["y"], X = X[:, 0], X[:, 0], X[:, 1:]
    elif family.semi_supervised:
        known["y"] = np.where(np.isin(np.arange(len(y)), train[::3]), UNLABELLED, y)
    if family.uses_privileged and family.spaces is None:
        known["X_star"], X = X[:, -4:], X if subject.width else X[:, :-4]
    data = data_around(estimator, np.random.default_rng(0), X, y) | known
    X, X_test = data["X"][train], data["X"][test]
    data = {name: v if name in family.extra_rows else v[train] for name, v in data.items()}
    if family.kernel == "precomputed":
        data["X"], X_test = X @ X.T, X_test @ X.T
    start = time.perf_counter()
    estimator.fit(**data)
    seconds, score = time.perf_counter() - start, None
    if (is_classifier(estimator) and family.target_type == "classes") or is_outlier_detector(
        estimator
    ):
        score = np.mean(estimator.predict(X_test) == truth[test])
    elif family.target_type == "real":
        score = r2_score(truth[test], estimator.predict(X_test))
    return RealFit(estimator.certificate_, score, seconds)
