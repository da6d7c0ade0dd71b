from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR

from twinopt.selection import CellFailedWarning, Dataset, compare

OUTER, INNER = (StratifiedKFold(k, shuffle=True, random_state=0) for k in (3, 2))
C_VALUES = [0.03, 0.3, 30]


def run(models, datasets, **options):
    return compare(models, datasets, **{"cv": 3, "inner_cv": 2, "progress": False} | options)


class Privileged(ClassifierMixin, BaseEstimator):
    """Insists that X_star and the weights each hold its own rows' labels."""

    uses_privileged = True

    def __init__(self, scale_star=None, gap=1e-9):
        self.scale_star = scale_star
        self.gap = gap

    def fit(self, X, y, sample_weight=None, X_star=None):
        assert self.scale_star
        np.testing.assert_array_equal(X_star["label"], y)
        np.testing.assert_array_equal(sample_weight, y + 1)
        self.classes_ = np.unique(y)
        self.certificate_ = SimpleNamespace(ok=self.gap < 1e-6, gap=self.gap * len(y))
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


class Fussy(SVC):
    def fit(self, X, y):
        if len(y) == 118:  # One of wine's three folds.
            raise FloatingPointError("diverged")
        return super().fit(X, y)


def test_nested_is_scikit_learns_nested_cross_validation(datasets):
    result = run({"svc": SVC()}, datasets, grids={"svc": {"C": C_VALUES}})
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": C_VALUES}, cv=INNER)
    expected = [cross_val_score(search, X, y, cv=OUTER) for X, y in datasets.values()]
    np.testing.assert_allclose(result.folds["accuracy"], np.ravel(expected))
    np.testing.assert_allclose(result.summary["std"], np.std(expected, axis=1, ddof=1))
    assert result.scores.index.tolist() == ["wine", "iris"]


def test_best_of_grid_is_the_searchs_best_score(datasets):
    X, y = datasets["wine"]
    grids = {"svc": {"C": C_VALUES}}
    result = run({"svc": SVC()}, {"wine": (X, y)}, grids=grids, protocol="best-of-grid")
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": C_VALUES}, cv=OUTER)
    assert result.summary["accuracy"].item() == pytest.approx(search.fit(X, y).best_score_)
    assert result.folds["params"].tolist() == 3 * [{"C": search.best_params_["svc__C"]}]


@pytest.mark.parametrize(
    ("scale", "container", "steps"),
    [
        (False, pd.DataFrame, []),
        (MinMaxScaler(), np.asarray, [MinMaxScaler()]),
        (True, sparse.csr_matrix, [StandardScaler(with_mean=False)]),
    ],
)
def test_scaling_and_scoring(datasets, scale, container, steps):
    X, y = datasets["wine"]
    result = run({"svc": SVC()}, {"wine": (container(X), y)}, scale=scale, scoring="f1_macro")
    expected = cross_val_score(make_pipeline(*steps, SVC()), X, y, cv=OUTER, scoring="f1_macro")
    np.testing.assert_allclose(result.folds["f1_macro"], expected)


def test_a_precomputed_kernel_is_sliced_and_not_scaled(datasets):
    X, y = datasets["iris"]
    grids = {"svc": {"C": C_VALUES}}
    gram = run({"svc": SVC(kernel="precomputed")}, {"iris": (X @ X.T, y)}, grids=grids)
    linear = run({"svc": SVC(kernel="linear")}, {"iris": (X, y)}, grids=grids, scale=False)
    pd.testing.assert_series_equal(gram.folds["accuracy"], linear.folds["accuracy"])


def test_extras_reach_only_the_models_that_take_them(datasets):
    X, y = datasets["wine"]
    data = Dataset(X, y, X_star=pd.DataFrame({"label": y}), sample_weight=y + 1)
    models = {
        "plus": Privileged(),
        "piped": make_pipeline(MinMaxScaler(), Privileged(gap=1e-3)),
        "knn": KNeighborsClassifier(),
    }
    with pytest.warns(UserWarning, match="'knn' takes no sample_weight"):
        result = run(models, {"wine": data}, grids={"plus": {"gap": [1e-9]}})
    assert result.failures.empty
    np.testing.assert_allclose(result.summary["worst_gap"], [119e-9, 119e-3, np.nan])
    assert result.summary["uncertified"].tolist() == [0, 3, 0]
    assert not models["plus"].scale_star


def test_groups_reach_the_splitter(datasets):
    X, y = datasets["iris"]
    result = run({"svc": SVC()}, {"iris": Dataset(X, y, groups=y)}, cv=GroupKFold(3))
    assert result.summary["accuracy"].item() == 0  # Each test class was unseen.


def test_one_failing_cell_does_not_end_the_run(datasets):
    with pytest.warns(CellFailedWarning, match="1 of 12 cells failed.*diverged"):
        result = run({"fussy": Fussy(), "svc": SVC()}, datasets)
    (failure,) = result.failures.itertuples()
    assert (failure.dataset, failure.model) == ("wine", "fussy")
    assert "in fit" in failure.traceback
    assert result.scores.isna().to_numpy().tolist() == [[True, False], [False, False]]
    assert result.ranking.scores.index.tolist() == ["iris"]
    assert "| wine | failed |" in result.to_markdown()


def test_a_run_in_which_everything_failed_still_displays(datasets):
    with pytest.warns(CellFailedWarning):
        result = run({"svc": SVC(C=-1)}, datasets, protocol="best-of-grid")
    assert result.to_html().count("failed") == 2
    with pytest.raises(ValueError, match=r"\['svc'\] lack some"):
        result.ranking.friedman()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": [SVC()]}, "models must be a dict"),
        ({"models": {}}, "models is empty"),
        ({"models": {"svc": SVC}}, "'svc' must be an instance of an estimator"),
        ({"models": {"svr": SVR(), "svc": SVC()}}, "own scores do not compare"),
        ({"datasets": {"d": (np.eye(3), [0.5, 1, 2])}}, "'d': Unknown label type"),
        ({"datasets": {"d": Dataset(np.eye(3))}}, "'d': it has no y, which model 'svc' needs"),
        ({"datasets": {"d": np.eye(3)}}, "'d': expected a pair"),
        ({"datasets": {"d": (np.eye(3), [0, 1])}}, "'d': X has 3 rows, but y has 2"),
        ({"grids": {"C": [1]}}, "not among the models"),
        ({"grids": {"svc": {"c": [1]}}}, "grid of model 'svc'.*'c'"),
        ({"grids": {"svc": {"C": 1}}}, "grid of model 'svc'"),
        ({"protocol": "flat"}, "protocol must be"),
        ({"scale": "minmax"}, "scale must be"),
        ({"scoring": "acuracy"}, "not a valid scoring"),
        ({"n_jobs": 0}, "n_jobs cannot be 0"),
        ({"cv": "ten"}, "cv must be"),
    ],
)
def test_bad_input_names_the_cause(datasets, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(**{"models": {"svc": SVC()}, "datasets": datasets} | change)
