"""A fit to data that ships with scikit-learn."""

import time
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from twinopt.data.samples import UNLABELLED
from twinopt.solvers import Certificate
from twinopt.verification.cases import Subject


class RealFit(NamedTuple):
    certificate: Certificate
    accuracy: float
    seconds: float


def fit_real_data(model: Any) -> RealFit | None:
    """Fit Wine, or for a group of 8 by 8 images the digits 3 and 8; None for any other group.

    A model with privileged information has Wine's last four columns in training alone. A
    semi-supervised one loses a third of the labels. A novelty detector learns the first class.
    """
    subject = Subject(model)
    if subject.width not in (None, 64):
        return None
    X, y = load_digits(return_X_y=True) if subject.width else load_wine(return_X_y=True)
    if subject.width:
        rows = np.flatnonzero(np.isin(y, [3, 8]))[:150]
        X, y = X[rows] / 16, y[rows]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    if not subject.width:
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    estimator, privileged = clone(subject.estimator), {}
    if not is_classifier(estimator):
        X, y, y_test = X[y == y.min()], y[y == y.min()], np.where(y_test == y.min(), 1, -1)
    if subject.base.semi_supervised:
        y = np.where(np.arange(len(y)) % 3, y, UNLABELLED)
    if subject.base.uses_privileged:
        privileged = {"X_star": X[:, -4:]}
        if not subject.width:
            X, X_test = X[:, :-4], X_test[:, :-4]
    if subject.precomputed:
        X, X_test = X @ X.T, X_test @ X.T
    start = time.perf_counter()
    estimator.fit(X, y, **privileged)
    seconds = time.perf_counter() - start
    return RealFit(estimator.certificate_, np.mean(estimator.predict(X_test) == y_test), seconds)
