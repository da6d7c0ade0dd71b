"""A comparison keeps groups apart, scales without harm, delivers weights and never tunes on NaN."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFE
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.svm import SVC

from twinopt.formulations import LSTSVM, SVMPlus
from twinopt.invariance import (
    AveragedKernel,
    JitteredKernel,
    Permutations,
    Rotations,
    Translations,
    VirtualSV,
)
from twinopt.selection import CellFailedWarning, Dataset, GridSearch, compare
from twinopt.selection.scaling import with_scaling

ROWS = np.arange(96)
LABELS, GROUPS = ROWS // 4 % 2, ROWS // 4
NUMBERED = np.column_stack([ROWS, LABELS]).astype(float)
WINE, KIND = load_wine(return_X_y=True)
IMAGES, DIGITS = (part[:90] for part in load_digits(n_class=3, return_X_y=True))
TURNS = Rotations((8, 8), [90, 180, 270])


def run(model, data, grid=None, **options):
    options = {"cv": 3, "inner_cv": 2, "progress": False, "grids": {"m": grid}} | options
    return compare({"m": model}, {"d": data}, **options)


class Witness(ClassifierMixin, BaseEstimator):
    """Notes what each fit is given. A row's number is its first feature."""

    uses_privileged = True
    fits = ()

    def __init__(self, C=1):
        self.C = C

    def fit(self, X, y, sample_weight=None, X_star=None):
        self.rows_, self.classes_, self.coef_ = (
            X[:, 0].astype(int),
            np.unique(y),
            np.array([[2, 1]]),
        )
        self.fits.append((self.rows_, sample_weight, X_star))
        return self

    def decision_function(self, X):
        return X[:, 0] / 100 - 0.5

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


@pytest.fixture
def fits(monkeypatch):
    monkeypatch.setattr(Witness, "fits", [])
    return Witness.fits


META = {
    "alone": Witness(),
    "search": GridSearch(Witness(), {"C": [1, 2]}, cv=2),
    "search of a pipeline": GridSearchCV(make_pipeline("passthrough", Witness()), {}),
    "search in a pipeline": make_pipeline(RandomizedSearchCV(Witness(), {"C": [1]}, n_iter=1)),
    "search of a search": GridSearchCV(GridSearch(Witness(), {"C": [1]}, cv=2), {}, cv=2),
    "one against the rest": OneVsRestClassifier(Witness()),
    "vote": VotingClassifier([("a", Witness()), ("b", make_pipeline(Witness()))]),
    "calibrated": CalibratedClassifierCV(make_pipeline(Witness()), cv=2),
    "threshold": TunedThresholdClassifierCV(Witness(), cv=2),
    "elimination": RFE(Witness(), n_features_to_select=2),
}


@pytest.mark.parametrize("groups", [None, GROUPS.astype(str)], ids=["rows", "groups"])
@pytest.mark.parametrize("model", META.values(), ids=META)
def test_every_fit_gets_its_rows_weights_and_whole_groups(model, groups, fits):
    data = Dataset(NUMBERED, LABELS, X_star=-NUMBERED, sample_weight=ROWS + 1.0, groups=groups)
    result = run(model, data, [{}], scale=False)
    assert result.failures.empty
    assert len(fits) >= 9
    for rows, weights, X_star in fits:
        assert_array_equal(weights, rows + 1)
        assert_array_equal(X_star[:, 0], -rows)
        assert groups is None or set(np.bincount(GROUPS[rows])) <= {0, 4}


def test_weights_reach_a_step_that_only_the_grid_names(fits):
    model, data = (
        Pipeline([("last", KNeighborsClassifier())]),
        Dataset(NUMBERED, LABELS, None, ROWS),
    )
    run(model, data, {"last": [Witness(), SVC()]}, scale=False)
    assert fits
    assert all(np.array_equal(rows, weights) for rows, weights, _ in fits)


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(AdaBoostClassifier(n_estimators=2, random_state=0), {}, cv=2),
        StackingClassifier([("a", GaussianNB())], cv=2),
    ],
)
def test_a_model_that_cannot_route_is_weighted(model):
    folds, weights = StratifiedKFold(3), np.where(KIND == 0, 1, 1e-3)
    result = run(model, Dataset(WINE, KIND, sample_weight=weights), cv=folds, scale=False)
    expected = cross_val_score(model, WINE, KIND, cv=folds, params={"sample_weight": weights})
    assert_allclose(result.folds["accuracy"], expected)


def test_a_model_that_cannot_take_groups_says_so():
    model = StackingClassifier([("a", SVC())], cv=2)
    with pytest.warns(UserWarning, match="StackingClassifier takes no groups"):
        assert run(model, Dataset(NUMBERED, LABELS, groups=GROUPS)).failures.empty


def test_a_part_that_takes_no_weights_is_named(fits):
    model = VotingClassifier([("a", Witness()), ("b", KNeighborsClassifier())])
    with pytest.warns(UserWarning, match="a part of it takes none"):
        run(model, Dataset(NUMBERED, LABELS, sample_weight=ROWS + 1))


def test_few_groups_give_as_many_folds():
    result = run(SVC(), Dataset(NUMBERED, LABELS, groups=ROWS // 24), {"C": [1]}, cv=10, inner_cv=5)
    assert result.folds["accuracy"].notna().sum() == 4


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("argument", ["cv", "inner_cv"])
def test_a_splitter_that_divides_a_group_is_refused(argument):
    options = {argument: KFold(3, shuffle=True, random_state=0)}
    with pytest.raises(ValueError, match="rows of one group in both"):
        run(SVC(), Dataset(NUMBERED, LABELS, groups=GROUPS), {"C": [1]}, **options)


def scaler_for(model, X):
    pipeline = with_scaling(model, True, X)
    return pipeline[0].fit(X).transform if len(pipeline) > 1 else np.asarray


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "group", [TURNS, Rotations((8, 8), [20]), Translations((8, 8), 1)], ids=str
)
def test_scaling_commutes_with_the_group(group, container):
    def dense(rows):
        return rows.toarray() if sparse.issparse(rows) else np.asarray(rows)

    scale = scaler_for(VirtualSV(LSTSVM(), group), container(IMAGES))
    for element in group.elements():
        moved = dense(scale(container(element(IMAGES))))
        assert_allclose(moved, element(dense(scale(container(IMAGES)))), atol=1e-12)


def test_features_that_a_group_leaves_alone_are_standardised():
    swap = Permutations([[1, 0, *range(2, 13)]])
    scaled = scaler_for(LSTSVM(kernel=AveragedKernel(swap)), WINE)(WINE)
    assert_allclose([scaled[:, :2].std(), *scaled[:, 2:].std(axis=0)], 1)
    assert_allclose([scaled[:, :2].mean(), *scaled[:, 2:].mean(axis=0)], 0, atol=1e-12)


def negative(X):
    return 16 - X


@pytest.mark.parametrize(
    ("model", "grid", "move"),
    [
        (LSTSVM(), {"kernel": [AveragedKernel(TURNS)]}, TURNS.elements()[1]),
        (
            GridSearch(LSTSVM(), {"kernel": [JitteredKernel(TURNS)]}, cv=2),
            None,
            TURNS.elements()[1],
        ),
        (LSTSVM(kernel=AveragedKernel([negative])), None, negative),
        (
            make_pipeline("passthrough", LSTSVM(kernel=AveragedKernel(TURNS))),
            None,
            TURNS.elements()[2],
        ),
    ],
)
def test_a_compared_model_is_still_invariant(model, grid, move):
    def defect(fitted, X, y):
        return np.abs(fitted.decision_function(X) - fitted.decision_function(move(X))).max()

    assert run(model, (IMAGES, DIGITS), grid, scoring=defect).folds["score"].max() < 1e-6


@pytest.mark.parametrize(
    ("given", "scale", "expected"), [(None, True, 1), (False, True, 0), (None, False, 0)]
)
def test_scale_star_is_set_only_where_it_is_unset(given, scale, expected):
    model = GridSearch(Pipeline([("last", SVC())]), {"last": [SVMPlus(scale_star=given)]})
    scaled = with_scaling(model, scale, WINE)[-1].param_grid["last"][0].scale_star
    assert bool(scaled) == expected


TABLE = pd.DataFrame(
    {
        "proline": WINE[:, 12],
        "magnesium": pd.array(WINE[:, 4].astype(int), "Int64"),
        "hue": np.where(WINE[:, 10] > 0.8, "light", "dark"),
        "cask": pd.Categorical(KIND == 0),
    },
    index=np.arange(len(KIND))[::-1],
)


def test_only_a_tables_numbers_are_scaled():
    scaled = scaler_for(SVC(), TABLE)(TABLE)
    pd.testing.assert_frame_equal(scaled.iloc[:, 2:], TABLE.iloc[:, 2:])
    assert_allclose(scaled[["proline", "magnesium"]].std(ddof=0), 1)


@pytest.mark.parametrize(
    ("X", "first", "scale"),
    [
        (TABLE, [(OneHotEncoder(), ["hue", "cask"]), ("passthrough", ["proline"])], True),
        (TABLE.to_numpy(), [(OneHotEncoder(), [2, 3]), ("passthrough", [0])], True),
        (
            TABLE.assign(cask=KIND, magnesium=0.0),
            [(OneHotEncoder(), make_column_selector(dtype_include=int))],
            True,
        ),
        (
            pd.DataFrame(WINE).add_prefix("x"),
            [("passthrough", ["x0", "x6", "x12"])],
            MinMaxScaler(),
        ),
        (["red wine", "white wine", "pink wine"] * 59 + ["red"], None, True),
    ],
)
def test_a_pipeline_finds_its_columns(X, first, scale):
    step = make_column_transformer(*first) if first else CountVectorizer()
    y = KIND if first else np.arange(len(X)) % 3
    assert run(make_pipeline(step, LSTSVM()), (X, y), scale=scale).scores.iloc[0, 0] > 0.9


def undefined_on_small_folds(model, X, y):
    return model.score(X, y) if len(y) > 50 else np.nan


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize(
    ("model", "grid", "cv", "message"),
    [
        (SVC(), {"C": [1, 2]}, 2, "No candidate has a score"),
        (GridSearchCV(SVC(), {"C": [1]}, scoring=undefined_on_small_folds), None, 2, "own GridS"),
        (SVC(), None, 5, "undefined on a test fold"),
    ],
)
def test_nothing_is_chosen_or_reported_on_nan(model, grid, cv, message):
    with pytest.warns(CellFailedWarning, match=message):
        result = run(model, (WINE, KIND), grid, cv=cv, scoring=undefined_on_small_folds)
    assert len(result.failures) == cv


def test_candidates_that_fail_leave_the_others():
    with pytest.warns(match="Some candidates failed"):
        result = run(SVC(), (WINE, KIND), {"kernel": ["nosuch", "rbf"]})
    assert result.folds["params"].tolist() == 3 * [{"kernel": "rbf"}]
