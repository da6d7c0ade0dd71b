"""Labels and column names mean what they meant to the user, or are refused."""

import enum

import numpy as np
import pandas as pd
import pytest
from contract_models import GROUP, standard
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, cross_val_score

from twinopt.formulations import SVM, TBSVM, LapTWSVM, SVMPlus
from twinopt.invariance import VirtualSV
from twinopt.multiclass import DAG

X, y = standard()
STAR = np.random.default_rng(4).normal(size=(len(y), 4)) + y[:, None] * [0, 1, 2, -1]
HIDDEN = np.arange(len(y)) % 4 == 0


class Colour(str, enum.Enum):  # noqa: UP042 - NumPy makes other text of this kind
    BLUE, GREEN, RED = "blue", "green", "red"


def boxed(labels):
    return np.fromiter(labels, object)


HOLDERS = pytest.mark.parametrize(
    "hold", [list, boxed, lambda labels: pd.Series(boxed(labels))], ids=["list", "array", "series"]
)


@HOLDERS
@pytest.mark.parametrize(
    "names",
    [[b"a", b"b", b"c"], ["-1", "0", "1"], [-5, 2**63 + 1, 2**63 + 2], list(Colour), [3, 5, 8]],
    ids=["bytes", "digits", "huge", "enum", "integers"],
)
def test_labels_are_kept(names, hold):
    plain, labels = TBSVM().fit(X, y), hold([names[code] for code in y])
    model = TBSVM().fit(X, labels)
    assert model.predict(X).tolist() == [names[code] for code in plain.predict(X)]
    assert model.score(X, labels) == plain.score(X, y)


@HOLDERS
@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([0, "0", "x"], "mixes text and numbers"),
        ([-1, "x", "y"], "Only a semi-supervised model"),
        ([b"x", "x", "y"], "mixes strings and bytes"),
        (["x", "y", np.nan], "NaN"),
        ([(0,), (1,), (1, 2)], "holds a tuple"),
        ([0, 1, 1.5], "continuous"),
    ],
)
def test_labels_that_cannot_be_kept_are_refused(names, message, hold):
    with pytest.raises(ValueError, match=message):
        TBSVM().fit(X, hold([names[code] for code in y]))


def test_class_weights_go_by_the_label_itself():
    by_text = SVM(class_weight={"1": 0.01}).fit(X, y.astype(str))
    by_number = SVM(class_weight={1: 0.01}).fit(X, y)
    assert_allclose(by_text.decision_function(X), by_number.decision_function(X))
    with pytest.raises(ValueError, match="not in class_weight"):
        SVM(class_weight={1: 0.01}).fit(X, y.astype(str))


def test_scoring_labels_of_another_type_is_refused():
    with pytest.raises(ValueError, match="the fit had ones like 0"):
        TBSVM().fit(X, y).score(X, y.astype(str))


@HOLDERS
def test_the_number_marks_unlabelled_rows_among_text(hold):
    labels = [-1 if hidden else "abc"[code] for code, hidden in zip(y, HIDDEN, strict=True)]
    model, plain = LapTWSVM().fit(X, hold(labels)), LapTWSVM().fit(X, np.where(HIDDEN, -1, y))
    assert_allclose(model.decision_function(X), plain.decision_function(X))
    assert model.score(X, hold(labels)) == plain.score(X[~HIDDEN], y[~HIDDEN])
    with pytest.raises(ValueError, match='the text "-1"'):
        LapTWSVM().fit(X, hold(list(map(str, labels))))


@pytest.mark.parametrize("model", [LapTWSVM(), DAG(LapTWSVM()), VirtualSV(LapTWSVM(), GROUP)])
def test_unlabelled_rows_are_not_scored(model):
    labels, weights = np.where(HIDDEN, -1, y), 1.0 + np.arange(len(y)) % 3
    hits = model.fit(X, labels).predict(X) == y
    expected = np.average(hits[~HIDDEN], weights=weights[~HIDDEN])
    assert model.score(X, labels, weights) == pytest.approx(expected)
    assert model.score(X, y) == pytest.approx(hits.mean())
    with pytest.raises(ValueError, match="nothing to score"):
        model.score(X[HIDDEN], labels[HIDDEN])


def test_minus_one_is_scored_where_it_is_a_class():
    for model, labels in [(LapTWSVM(), np.where(y == 0, -1, 1)), (TBSVM(), y - 1)]:
        by_score, by_metric = (
            cross_val_score(model, X, labels, cv=KFold(2), scoring=s) for s in (None, "accuracy")
        )
        assert_allclose(by_score, by_metric)


@pytest.mark.parametrize("model", [TBSVM(), VirtualSV(TBSVM(), GROUP)])
@pytest.mark.parametrize("names", [[0, 1, 2], [2, 0, 1], [400.5, 410.5, 420.5]], ids=str)
def test_reordered_columns_are_refused_whatever_their_names(model, names):
    frame = pd.DataFrame(X, columns=names)
    assert_array_equal(model.fit(frame, y).predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="in the same order"):
        model.predict(frame.iloc[:, [1, 2, 0]])


@pytest.mark.parametrize(
    ("names", "space"),
    [
        ([3, 0, 2, 1], [0, 1]),
        ([1990, 2000, 2010, 2020], np.array([2000, 2020])),
        ([1990, 2000, 2010, 2020], slice(1, None, 2)),
        (["a", 0, "c", "d"], [0, "d"]),
        (list("abcd"), [1, "d"]),
        (range(4), [1, -1]),
        (pd.MultiIndex.from_product([["a", "b"], ["x", "y"]]), [("a", "y"), ("b", "y")]),
    ],
)
def test_privileged_columns_go_by_name(names, space):
    star, plain = pd.DataFrame(STAR, columns=names), SVMPlus().fit(X, y, X_star=STAR[:, [1, 3]])
    model = SVMPlus(spaces=[space]).fit(X, y, X_star=star)
    assert_allclose(model.decision_function(X), plain.decision_function(X))
    expected = plain.correcting_values(STAR[:, [1, 3]])
    assert_allclose(model.correcting_values(star.iloc[:, ::-1]), expected)


@pytest.mark.parametrize(
    ("names", "space", "message"),
    [
        ([5, 6, 7, 8], [0], "numbers for names"),
        (list("aabc"), ["a"], "several|unique"),
        (list("abcd"), [True, False, True, False], "not a mask"),
    ],
)
def test_a_doubtful_privileged_column_is_refused(names, space, message):
    with pytest.raises(ValueError, match=message):
        SVMPlus(spaces=[space]).fit(X, y, X_star=pd.DataFrame(STAR, columns=names))
