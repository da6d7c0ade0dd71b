"""Values per row, extra rows, views, tasks, embedded and resampled rows, wherever a model goes."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import published
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from variant_cases import VARIANTS, changed, drawn, each, of_kind, taken, values

import twinopt
from twinopt.invariance import Functions, LatentGroup, VirtualSV
from twinopt.multiclass import DAG, AllVsOne, BinaryTree, OneVsAll, OneVsOne

TWINS = of_kind(twinopt.TwinClassifier)
WITH_ARGUMENTS = UNIVERSUM, RADIUS = of_kind(published.UniversumTSVM, published.RadiusTSVM)
FOLDS = KFold(2)
either_routing = pytest.mark.parametrize("routing", [False, True], ids=["plain", "routed"])


def assert_same(first, second):
    assert_allclose(first, second, atol=1e-4)


def fold_values(model, X, y, data):
    """A score of each fold that any change to the fitted model would show in."""
    return [
        mean_value(clone(model).fit(X[train], y[train], **taken(data, train)), X[test])
        for train, test in FOLDS.split(X)
    ]


def mean_value(fitted, X, y=None):
    return np.abs(values(fitted, X)).mean()


@each(VARIANTS)
def test_a_kernel_function_a_pickle_and_a_data_frame_change_nothing(model):
    (X, y, data), model = drawn(model), changed(model, gamma=0.4)
    expected = values(model.fit(X, y, **data), X)
    assert_same(values(pickle.loads(pickle.dumps(model)), X), expected)
    assert_same(
        values(changed(model, kernel=partial(rbf_kernel, gamma=0.4)).fit(X, y, **data), X), expected
    )

    table = partial(pd.DataFrame, columns=list("abcd"))
    index = np.arange(len(X))[::-1]
    held = {name: table(v) if v.ndim > 1 else pd.Series(v, index) for name, v in data.items()}
    names = {"views": [["a", "c"], ["b", "d"]], "task_column": "d"}
    model = changed(model, **{name: names[name] for name in names if hasattr(model, name)})
    model.fit(table(X, index), pd.Series(y, index), **held)
    assert_same(values(model, table(X)), expected)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@each([model for model in VARIANTS if not model.resamples])  # the balls are made with NumPy
def test_sparse_rows_give_the_same_model(model, kernel):
    (X, y, data), model = drawn(model), changed(model, kernel=kernel)
    X[np.abs(X) < 0.4] = 0
    expected = values(model.fit(X, y, **data), X)
    assert_same(values(model.fit(sp.csr_matrix(X), y, **data), sp.csc_array(X)), expected)


@either_routing
@each(WITH_ARGUMENTS)
def test_folds_slice_values_per_row_and_keep_extra_rows(model, routing):
    X, y, data = drawn(model)
    with config_context(enable_metadata_routing=routing):
        scores = cross_val_score(model, X, y, cv=FOLDS, scoring=mean_value, params=data)
    assert_same(scores, fold_values(model, X, y, data))


def test_extra_rows_as_many_as_xs_must_be_wrapped():
    X, y, _ = drawn(UNIVERSUM)
    rows = (X + X[::-1]) / 2
    with pytest.raises(ValueError, match=r"universum=twinopt\.Extra"):
        clone(UNIVERSUM).fit(X, y, universum=rows)
    score = partial(cross_val_score, UNIVERSUM, X, y, cv=FOLDS, scoring=mean_value)
    with pytest.raises(ValueError, match=r"universum=twinopt\.Extra"):
        score(params={"universum": rows})
    wrapped = score(params={"universum": twinopt.Extra(rows)})
    assert_same(wrapped, fold_values(UNIVERSUM, X, y, {"universum": rows}))


@either_routing
def test_a_pipeline_passes_values_per_row_unscaled(routing):
    X, y, data = drawn(RADIUS)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", clone(RADIUS))])
    with config_context(enable_metadata_routing=routing):
        pipeline.fit(X, y, **{"radius" if routing else "model__radius": data["radius"]})
    scaled = StandardScaler().fit_transform(X)
    assert_same(values(pipeline, X), values(clone(RADIUS).fit(scaled, y, **data), scaled))


@pytest.mark.parametrize("wrap", [np.asarray, lambda rows: (rows,)], ids=["array", "tuple"])
def test_a_pipeline_scales_extra_rows_on_request(wrap):
    X, y, data = drawn(UNIVERSUM)
    steps = [("scale", StandardScaler()), ("model", clone(UNIVERSUM))]
    with config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, transform_input=["universum"])
        pipeline.fit(X, y, universum=wrap(data["universum"]))
    scale = StandardScaler().fit(X).transform
    expected = clone(UNIVERSUM).fit(scale(X), y, universum=scale(data["universum"]))
    assert_same(values(pipeline, X), values(expected, scale(X)))


@pytest.mark.parametrize("strategy", [OneVsOne, OneVsAll, AllVsOne, DAG, BinaryTree])
@each(TWINS)
def test_a_strategy_hands_the_data_to_its_model(model, strategy):
    """Of two classes, any strategy sets the one against the other."""
    X, y, data = drawn(model)
    fitted, plain = strategy(model).fit(X, y, **data), clone(model).fit(X, y, **data)
    objectives = (sorted(s.certificate.primal for s in m.solutions_) for m in (fitted, plain))
    assert_same(*objectives)
    assert fitted.predict(X).tolist() == plain.predict(X).tolist()


@each([model for model in TWINS if not model.resamples])  # balls are made of all classes at once
def test_a_pair_of_many_classes_gets_its_own_part_of_the_data(model):
    (X, y, data), model = drawn(model, 45, classes=3), changed(model, gamma=0.4)
    pair = clone(model).fit(X[y > 0], y[y > 0], **taken(data, y > 0))
    assert_same(model.fit(X, y, **data).plane_values(X)[:, 2], pair.plane_values(X))


@either_routing
@pytest.mark.parametrize(
    "wrap", [DAG, lambda model: VirtualSV(model, Functions([mirrored]))], ids=["DAG", "VirtualSV"]
)
@each(WITH_ARGUMENTS)
def test_folds_reach_a_wrapped_model(model, wrap, routing):
    X, y, data = drawn(model)
    with config_context(enable_metadata_routing=routing):
        scores = cross_val_score(wrap(model), X, y, cv=FOLDS, scoring=mean_value, params=data)
    assert_same(scores, fold_values(wrap(model), X, y, data))


def mirrored(X):
    return X * [1, 1, -1, 1]


@each([model for model in TWINS if not model.resamples])
def test_a_virtual_row_has_its_sources_values(model):
    (X, y, data), model = drawn(model), changed(model, gamma=0.4)
    fitted = VirtualSV(model, Functions([mirrored])).fit(X, y, **data)
    rows = np.append(np.arange(len(X)), fitted.support_)
    enlarged = np.vstack([X, mirrored(X[fitted.support_])])
    assert_same(values(fitted, X), values(model.fit(enlarged, y[rows], **taken(data, rows)), X))


@each(TWINS)
def test_latent_group_refuses_a_loss_that_a_new_row_could_not_be_charged(model):
    X, y, data = drawn(model)
    with pytest.raises((ValueError, twinopt.FormulationError), match="Use VirtualSV"):
        LatentGroup(model, Functions([mirrored])).fit(X, y, **data)


@each(VARIANTS)
def test_grid_search_agrees_with_scikit_learns(model):
    (X, y, data), grid = drawn(model), {"C": [0.2, 3.0], "gamma": [0.1, 0.6]}
    ours = twinopt.selection.GridSearch(model, grid, cv=FOLDS).fit(X, y, **data)
    theirs = GridSearchCV(model, grid, cv=FOLDS).fit(X, y, **data)
    assert_same(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_same(values(ours, X), values(changed(model, **ours.best_params_).fit(X, y, **data), X))
