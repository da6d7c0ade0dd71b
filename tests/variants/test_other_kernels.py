"""Kernels on texts, and privileged spaces that are given as a kernel matrix."""

import pickle

import numpy as np
import pandas as pd
import published
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_score
from variant_cases import changed, drawn, each, of_kind, values

from twinopt.formulations import SVM, TBSVM, SVMPlus
from twinopt.multiclass import BinaryTree

PAIRS = [first + second for first in "acg" for second in "acg"]
ON_TEXTS = of_kind(
    published.EpsilonSVR, published.CrammerSinger, published.UniversumTSVM, published.RadiusTSVM
)


def counts(texts):
    return np.array([[text.count(pair) for pair in PAIRS] for text in texts], float)


def spectrum(first, second):
    return counts(first) @ counts(second).T


def texts(number, seed):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list("acg"), rng.integers(5, 12))) for _ in range(number)]


@pytest.mark.parametrize("held", [list, np.array, pd.Series])
@each([SVM(), TBSVM(), *ON_TEXTS])
def test_a_kernel_on_texts_is_the_linear_model_of_their_features(model, held):
    (_, y, data), X, new = drawn(model), texts(36, 0), texts(9, 1)
    extra = dict.fromkeys(model.extra_rows, texts(5, 2))
    fitted = changed(model, kernel=spectrum).fit(
        held(X), y, **data | {name: held(rows) for name, rows in extra.items()}
    )
    linear = changed(model, kernel="linear").fit(
        counts(X), y, **data | {name: counts(rows) for name, rows in extra.items()}
    )
    fitted = pickle.loads(pickle.dumps(fitted))
    assert_allclose(values(fitted, held(new)), values(linear, counts(new)), atol=1e-4)


def test_texts_go_through_folds_and_a_strategy():
    X, y = texts(36, 0), np.arange(36) % 3
    on_texts = cross_val_score(BinaryTree(TBSVM(kernel=spectrum)), X, y, cv=2)
    on_counts = cross_val_score(BinaryTree(TBSVM(kernel="linear")), counts(X), y, cv=2)
    assert on_texts.tolist() == on_counts.tolist()


def test_a_privileged_space_may_be_precomputed():
    X, y, _ = drawn(SVM())
    X_star = drawn(SVM(), seed=1)[0][:, :2]
    gram = pd.DataFrame(rbf_kernel(X_star, gamma=0.5))

    def in_folds(model, X_star):
        def total(fitted, X, _):
            return np.abs(fitted.decision_function(X)).sum()

        return cross_val_score(model, X, y, cv=KFold(2), scoring=total, params={"X_star": X_star})

    given, computed = SVMPlus(kernel_star="precomputed"), SVMPlus(gamma_star=0.5)
    assert_allclose(in_folds(given, gram), in_folds(computed, X_star), rtol=1e-4)
    given.fit(X, y, X_star=gram.to_numpy())
    computed.fit(X, y, X_star=X_star)
    assert_allclose(given.decision_function(X), computed.decision_function(X), atol=1e-4)
    assert_allclose(given.correcting_values(gram), computed.correcting_values(X_star), atol=1e-4)
