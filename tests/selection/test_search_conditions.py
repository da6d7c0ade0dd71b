"""A search under the caller's configuration, backend and callbacks, and when it is interrupted."""

import warnings

import numpy as np
import pytest
from joblib import delayed, parallel_config
from numpy.testing import assert_array_equal
from sklearn import config_context, get_config
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from twinopt.formulations import LSTSVM, TBSVM
from twinopt.multiclass import DAG
from twinopt.selection import CellFailedWarning, GridSearch, run_cells

X, y = (part[::2] for part in load_iris(return_X_y=True))
C = {"C": [0.01, 1]}


def assert_same(model, grid, *data, **options):
    ours, theirs = (kind(model, grid, cv=3, **options) for kind in (GridSearch, GridSearchCV))
    scores = [search.fit(*data).cv_results_["mean_test_score"] for search in (ours, theirs)]
    assert_array_equal(*scores)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_workers_have_the_callers_configuration_and_filters(backend):
    cells = {"config": delayed(get_config)(), "warn": delayed(warnings.warn)("loud", BytesWarning)}
    with parallel_config(backend=backend), config_context(working_memory=77):
        with pytest.warns(CellFailedWarning, match="BytesWarning: loud"):
            warnings.simplefilter("error", BytesWarning)
            outcomes = run_cells(cells, n_jobs=2, progress=False)
        assert_same(SVC(), C, X, y, n_jobs=2)
    assert outcomes["config"].value["working_memory"] == 77


def test_a_search_without_labels():
    assert_same(KMeans(random_state=0), {"n_clusters": [2, 3]}, X)


def test_a_whitened_space_has_its_own_kernel():
    wide = np.random.default_rng(0).normal(size=(len(y), 50)) + 9 * np.tile(X, 13)[:, :50]
    assert_same(DAG(LSTSVM(gamma=0.01), metric="mahalanobis"), {"model__C": [1]}, wide, y)


class Log:
    def __init__(self):
        self.tasks = []

    def setup(self, estimator, context):
        pass

    teardown = setup

    def on_fit_task_begin(self, estimator, context):
        self.tasks.append(context.task_name)

    on_fit_task_end = on_fit_task_begin


@pytest.mark.skipif(not hasattr(GridSearchCV, "set_callbacks"), reason="needs scikit-learn 1.9")
def test_callbacks_see_every_fit():
    ours, theirs = Log(), Log()
    GridSearch(TBSVM(), C, cv=2).set_callbacks(ours).fit(X, y)
    GridSearchCV(TBSVM(), C, cv=2).set_callbacks(theirs).fit(X, y)
    assert ours.tasks == theirs.tasks
    assert len(ours.tasks) > 8


def interrupted(*_):
    raise SystemError("returned a result with an exception set") from KeyboardInterrupt()


@pytest.mark.parametrize(
    "search",
    [
        GridSearch(TBSVM(kernel=interrupted), C),
        GridSearch(SVC(kernel=interrupted), C),
        GridSearch(TBSVM(), C, scoring=interrupted),
        GridSearch(TBSVM(), C, scoring={"a": "accuracy", "b": interrupted}, refit=False),
    ],
)
def test_an_interrupt_ends_the_search_and_is_not_stored(search, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        search.set_params(folder=tmp_path).fit(X, y)
    assert not list(tmp_path.iterdir())


def test_a_resumed_search_tries_only_its_failures_again(tmp_path, monkeypatch):
    fit_to, fits = TBSVM.fit_training_set, []

    def short_of_memory(self, *arguments):
        fits.append(self.C)
        if self.C == 1 and len(fits) <= 6:
            raise MemoryError
        fit_to(self, *arguments)

    monkeypatch.setattr("twinopt.fitting.estimator.Estimator.fit_training_set", short_of_memory)
    search = GridSearch(TBSVM(), C, cv=3, refit=False, error_score=0, folder=tmp_path)
    with pytest.warns(match="3 of 6 fits failed"):
        search.fit(X, y)
    assert search.fit(X, y).cv_results_["mean_test_score"].min() > 0.8
    assert fits[6:] == [1, 1, 1]
