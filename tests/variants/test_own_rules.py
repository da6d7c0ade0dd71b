"""`decide` takes the place of each family's rule."""

import numpy as np
import published
import pytest
from numpy.testing import assert_allclose
from variant_cases import drawn

from twinopt.formulations import SVM, TBSVM, TwinHypersphere
from twinopt.multiclass import DAG, BinaryTree, OneVsAll, OneVsOne

X, y, _ = drawn(SVM())


class Handicapped(TBSVM):
    def decide(self, values, norms):
        return -np.abs(values) / norms * np.arange(1, 1 + len(norms))


class Cautious(SVM):
    def decide(self, values, norms):
        return values[:, 0] / norms[0] - 0.2


class NearestCentre(TwinHypersphere):
    def decide(self, values, norms):
        return -values


class LargestDistance(published.CrammerSinger):
    def decide(self, values, norms):
        return values / norms


class UpperBound(published.TwinSVR):
    def decide(self, values, norms):
        return values[:, 1]


def assert_decides(fitted, expected):
    assert_allclose(fitted.decision_function(X), expected, atol=1e-9)
    winners = expected > 0 if expected.ndim == 1 else expected.argmax(axis=1)
    assert fitted.predict(X).tolist() == winners.tolist()


def distances(fitted):
    return (X @ fitted.coef_.T + fitted.intercept_) / np.linalg.norm(fitted.coef_, axis=1)


@pytest.mark.parametrize("wrap", [lambda model: model, OneVsOne, OneVsAll, DAG, BinaryTree])
def test_a_twin_models_rule(wrap):
    expected = np.abs(distances(TBSVM(kernel="linear").fit(X, y))) @ [1, -2]
    fitted = wrap(Handicapped(kernel="linear")).fit(X, y)
    assert fitted.predict(X).tolist() == (expected > 0).tolist()
    assert_decides(fitted, expected)


def test_a_margin_models_rule():
    expected = distances(SVM(kernel="linear").fit(X, y))[:, 0] - 0.2
    assert_decides(Cautious(kernel="linear").fit(X, y), expected)


def test_a_sphere_models_rule():
    fitted = NearestCentre(kernel="linear").fit(X, y)
    positive, negative = (((X - record["a"]) ** 2).sum(axis=1) for record in fitted.solutions_)
    assert_decides(fitted, negative - positive)


def test_a_joint_models_rule():
    three = np.where(X[:, 2] > 0.5, 2, y)
    expected = distances(published.CrammerSinger(kernel="linear").fit(X, three))
    assert_decides(LargestDistance(kernel="linear").fit(X, three), expected)


def test_a_regressors_rule():
    targets = X[:, 0] + np.cos(3 * X[:, 1])
    mean, upper = (
        kind(kernel="linear").fit(X, targets) for kind in (published.TwinSVR, UpperBound)
    )
    assert_allclose(upper.predict(X), X @ mean.coef_[1] + mean.intercept_[1])
    assert (upper.predict(X) - mean.predict(X)).mean() > mean.epsilon
