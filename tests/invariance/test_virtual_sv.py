import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import twinopt
from twinopt.formulations import LSTSVM, SVM, TBSVM, SVMPlus, TwinKSVC
from twinopt.invariance import Rotations, Translations, VirtualSV, invariance_defect
from twinopt.multiclass import DAG, BinaryTree, OneVsAll

TURNS = Rotations((8, 8), [90, 180, 270])
TILTS = Rotations((8, 8), [-15, 15])


@pytest.fixture
def clouds():
    y = np.arange(28) % 2
    return np.random.default_rng(1).normal(size=(28, 2)) + 2.5 * y[:, None], y


def same(first, second, X):
    assert_allclose(first.decision_function(X), second.decision_function(X), atol=1e-6)


def test_support_vectors_are_the_rows_with_multipliers(clouds):
    X, y = clouds
    base = TBSVM(kernel="linear")
    with_multiplier = np.zeros(len(y), bool)
    for far, (primal, _) in enumerate(base.problems(X, y)):
        with_multiplier[y == far] = twinopt.solve(primal).multipliers["alpha"] > 1e-6
    support = VirtualSV(base, []).fit(X, y).support_
    assert_array_equal(support, np.flatnonzero(with_multiplier))

    # The printed definition, by equalities, leaves out those beyond their margin.
    values = np.abs(base.fit(X, y).plane_values(X))
    on_a_plane_or_margin = (np.minimum(values, np.abs(values - 1)) < 1e-6).any(axis=1)
    assert on_a_plane_or_margin.sum() < len(support) < len(y)


def test_support_vectors_do_not_determine_a_twin_model(clouds):
    X, y = clouds
    base = TBSVM(kernel="linear").fit(X, y)
    same(VirtualSV(base, []).fit(X, y), base, X)
    alone = VirtualSV(base, [], originals=False).fit(X, y)
    assert np.abs(alone.plane_values(X) - base.plane_values(X)).max() > 0.1
    # They do determine an SVM.
    svm = SVM(kernel="linear").fit(X, y)
    same(VirtualSV(svm, [], originals=False).fit(X, y), svm, X)


def test_a_class_without_support_vectors_gives_all_its_rows(clouds):
    assert len(VirtualSV(LSTSVM(), [], originals=False).fit(*clouds).support_) == 28


def test_support_vectors_come_from_the_multipliers_whatever_the_margin(clouds):
    class Overshooting(twinopt.TwinClassifier):
        def primal(self, own, other):
            z = cp.Variable(own.augmented.shape[1], name="z")
            return cp.Problem(cp.Minimize(cp.sum_squares(z)), [other.augmented @ z <= -2])

    X, y = clouds
    values = Overshooting().fit(X, y).plane_values(X)
    binding = np.isclose(np.abs(values[np.arange(len(y)), 1 - y]), 2)
    assert_array_equal(VirtualSV(Overshooting(), []).fit(X, y).support_, np.flatnonzero(binding))


@pytest.mark.parametrize("originals", [True, False])
@pytest.mark.parametrize("base", [TBSVM(class_weight={0: 3, 1: 1}), SVMPlus(spaces=[["b"], ["a"]])])
def test_weights_and_privileged_features_follow_their_rows(base, originals, halves):
    X, y, new = halves
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 3, len(y)) / 2
    star = pd.DataFrame(rng.normal(size=(len(y), 2)), rng.permutation(len(y)), ["a", "b"])

    def privileged(rows):
        return {"X_star": star.iloc[rows]} if base.uses_privileged else {}

    everything = np.arange(len(y))
    model = VirtualSV(base, TILTS, originals).fit(X, y, weights, **privileged(everything))
    support = model.support_
    assert weights[support].all()
    assert model.uses_privileged == base.uses_privileged
    assert_array_equal(model.support_vectors_, X[support])
    assert_array_equal(model.virtual_vectors_, np.vstack(TILTS.orbit(X[support])))

    kept = np.setdiff1d(everything, support) if originals else everything[:0]
    source = np.concatenate([kept, *[support] * 3])
    rows = np.vstack([X[kept], model.virtual_vectors_])
    by_hand = sklearn.clone(base).fit(rows, y[source], weights[source], **privileged(source))
    same(model, by_hand, new)
    if base.uses_privileged:
        assert_allclose(model.correcting_values(star), by_hand.correcting_values(star), atol=1e-6)


def test_privileged_features_are_routed_through_cross_validation(halves):
    X, y, _ = halves
    model, params = VirtualSV(SVMPlus(), TILTS), {"X_star": X[:, 20:24]}
    plain = cross_val_score(model, X, y, cv=2, params=params, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(cross_val_score(model, X, y, cv=2, params=params), plain)


def test_unlabelled_rows_are_kept_as_they_are(halves):
    class SemiSupervised(TBSVM):
        semi_supervised = True

    X, y, _ = halves
    y = np.where(np.arange(len(y)) < 20, -1, y)
    model = VirtualSV(SemiSupervised(), TILTS, originals=False)
    data = model.problems(X, y)[0].arguments[0].training
    assert_array_equal(data.X[data.codes == -1], X[:20])
    assert model.fit(X, y).support_.min() >= 20
    assert_array_equal(model.classes_, [0, 1])


@pytest.mark.parametrize(
    "base", [TBSVM(), TwinKSVC(), OneVsAll(TBSVM()), DAG(TBSVM()), BinaryTree(SVM())]
)
def test_many_classes_and_exact_invariance_on_the_virtual_rows_alone(base, digits):
    X, y = (part[digits[1] < 3] for part in digits)
    model = VirtualSV(base, TURNS, originals=False).fit(X[:45], y[:45])
    assert model.certificate_.ok
    assert model.score(np.vstack(TURNS.orbit(X[45:145])), np.tile(y[45:145], 4)) > 0.85
    assert invariance_defect(model, X[45:145], TURNS).largest < 1e-5
    assert hasattr(model, "plane_values") == hasattr(base, "plane_values")


def test_virtual_rows_help_on_shifted_digits(digits):
    X, y = digits[0], digits[1] >= 5
    shifts = Translations((8, 8), 1)
    test = np.vstack(shifts.orbit(X[1000:1200])), np.tile(y[1000:1200], 5)
    plain, virtual = (m.fit(X[:150], y[:150]) for m in (TBSVM(), VirtualSV(TBSVM(), shifts)))
    assert virtual.score(*test) > plain.score(*test) + 0.05
    defects = [invariance_defect(model, X[1000:1200], shifts) for model in (plain, virtual)]
    assert defects[1].changed < defects[0].changed
    assert defects[1].mean < defects[0].mean
