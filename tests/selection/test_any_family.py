"""Searches and comparisons of regressors, of users' families, and with declared data."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import ClusterMixin, RegressorMixin, clone
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import twinopt
from twinopt.fitting.estimator import Estimator
from twinopt.formulations import LSTSVM
from twinopt.multiclass import OneVsAll
from twinopt.selection import Dataset, GridSearch, compare, compare_solvers

RANDOM = np.random.default_rng(0)
ROWS = 36
X = RANDOM.normal(size=(ROWS, 3)) * [1, 20, 0.1] + [0, 50, 3]
REAL = X @ [1, 0.05, 5] + RANDOM.normal(size=ROWS) / 3
LABELS = (np.median(REAL) < REAL).astype(int)
RADIUS = RANDOM.uniform(0, 3, ROWS)
UNIVERSUM = (X + X[::-1]) / 2 + [1, 10, 0]
C = {"C": [0.01, 1, 30]}
STRATIFIED, SHUFFLED = (kind(3, shuffle=True, random_state=0) for kind in (StratifiedKFold, KFold))


def ridge(samples, targets, C):
    z = cp.Variable(samples.augmented.shape[1], name="z")
    loss = samples.sum_squares(samples.augmented @ z - targets)
    return cp.Problem(cp.Minimize(cp.sum_squares(z) + C * loss))


class Ridge(twinopt.Regressor):
    C: twinopt.Positive = 1.0

    def primal(self, samples):
        return ridge(samples, samples.y, self.C)


class ColumnByColumn(RegressorMixin, twinopt.Family):
    C: twinopt.Positive = 1.0
    target_type = "matrix"
    primal = Ridge.primal

    def cut(self, samples):
        return [self.subproblem(samples.changed(y=column)) for column in samples.y.T]

    def decide(self, values, norms):
        assert len(self.solutions_) == values.shape[1]
        return values


class Level(ClusterMixin, twinopt.Family):
    C: twinopt.Positive = 1.0

    def cut(self, samples):
        return [self.subproblem(samples)]

    def primal(self, samples):
        return ridge(samples, np.ones(len(samples)), self.C)

    def decide(self, values, norms):
        return (values[:, 0] > 0.9).astype(int)

    def score(self, X, y=None):
        return -np.abs(self.plane_values(X) - 1).mean()


class Informed(twinopt.TwinClassifier):
    C: twinopt.Positive = 1.0
    per_row = ("radius",)
    extra_rows = ("universum",)

    def primal(self, own, other):
        z = cp.Variable(own.augmented.shape[1], name="z")
        far = other.sum_squares(other.augmented @ z + 1 + other.data["radius"])
        between = cp.sum_squares(own.extra["universum"].augmented @ z + 0.5)
        near = own.sum_squares(own.augmented @ z) + cp.sum_squares(z)
        return cp.Problem(cp.Minimize(near + self.C * (far + between)))


def margin(model, X, y):
    """Unlike accuracy, it moves with any change in the fit."""
    return np.mean(model.decision_function(X) * (2 * np.asarray(y) - 1))


def split_scores(search):
    return [search.cv_results_[f"split{k}_test_score"] for k in range(search.n_splits_)]


def scores_of(model, data, **options):
    result = compare({"m": model}, {"d": data}, cv=3, inner_cv=2, progress=False, **options)
    assert result.failures.empty, result.failures.traceback[0]
    return result.folds[result.metric].to_numpy()


@pytest.mark.parametrize(
    ("model", "y"),
    [(Ridge(), REAL), (ColumnByColumn(), np.c_[REAL, RADIUS]), (Level(), None)],
    ids=["real", "matrix", "absent"],
)
def test_any_target(model, y, monkeypatch):
    expected = GridSearchCV(model, C, cv=3, refit=False).fit(X, y)
    made, original = [], Estimator.training_set
    monkeypatch.setattr(Estimator, "training_set", lambda *a: made.append(a) or original(*a))
    assert_allclose(
        split_scores(GridSearch(model, C, cv=3, refit=False).fit(X, y)), split_scores(expected)
    )
    assert len(made) == 3  # one for each fold

    inner = KFold(2, shuffle=True, random_state=0)
    tuned = GridSearchCV(Pipeline([("s", StandardScaler()), ("m", model)]), {"m__C": C["C"]})
    expected = cross_val_score(tuned.set_params(cv=inner), X, y, cv=SHUFFLED)
    assert_allclose(scores_of(model, Dataset(X, y), grids={"m": C}), expected)


def test_regressors_are_scored_by_r2_on_folds_that_are_not_stratified():
    counts, groups = np.round(REAL).astype(int), np.arange(ROWS) // 4
    data = {"plain": (X, counts), "grouped": Dataset(X, counts, groups=groups)}
    result = compare({"svr": SVR()}, data, cv=3, scale=False, progress=False)
    by_group = GroupKFold(3, shuffle=True, random_state=0).split(X, counts, groups)
    expected = [cross_val_score(SVR(), X, counts, cv=cv) for cv in (SHUFFLED, by_group)]
    assert_allclose(result.folds["r2"], np.ravel(expected))


def by_hand(model, transformer, universum):
    for train, test in STRATIFIED.split(X, LABELS):
        to = clone(transformer).fit(X[train]).transform
        data = {
            "radius": RADIUS[train],
            "universum": twinopt.Extra(to(universum) if len(universum) else universum),
        }
        yield margin(
            clone(model).fit(to(X[train]), LABELS[train], **data), to(X[test]), LABELS[test]
        )


@pytest.mark.parametrize("size", [5, ROWS, ROWS * 2 // 3], ids=["few", "as X", "as a fold"])
@pytest.mark.parametrize("wrap", [np.array, twinopt.Extra])
def test_extra_rows_are_never_sliced_and_compare_scales_them(size, wrap):
    rows, unscaled = UNIVERSUM[:size], StandardScaler(with_mean=False, with_std=False)
    search = GridSearch(Informed(), {"C": [1.0]}, cv=STRATIFIED, scoring=margin)
    search.fit(X, LABELS, radius=RADIUS, universum=wrap(rows))
    assert_allclose(np.ravel(split_scores(search)), [*by_hand(Informed(), unscaled, rows)])

    data = Dataset(X, LABELS, per_row={"radius": RADIUS}, extra_rows={"universum": wrap(rows)})
    for scale, transformer in ((True, StandardScaler()), (False, unscaled)):
        scores = scores_of(Informed(), data, scoring=margin, scale=scale)
        assert_allclose(scores, [*by_hand(Informed(), transformer, rows)])


def test_extra_rows_may_be_sparse_or_none_at_all():
    def scores(rows):
        data = Dataset(X, LABELS, per_row={"radius": RADIUS}, extra_rows={"universum": rows})
        return scores_of(Informed(), data, scoring=margin)

    assert_allclose(scores(csr_array(UNIVERSUM)), scores(UNIVERSUM))
    assert_allclose(scores(X[:0]), [*by_hand(Informed(), StandardScaler(), X[:0])])


def test_declared_data_passes_through_tables_pipelines_strategies_and_ensembles():
    table, extra = (pd.DataFrame(rows, columns=[*"abc"]) for rows in (X, UNIVERSUM))
    given = {"per_row": {"radius": pd.Series(RADIUS)}, "extra_rows": {"universum": extra}}
    data = Dataset(table, LABELS, sample_weight=np.ones(ROWS), **given)
    model, grids = make_pipeline(PCA(2), OneVsAll(Informed())), {"m": {"onevsall__model__C": [9]}}
    expected = by_hand(OneVsAll(Informed(C=9)), make_pipeline(StandardScaler(), PCA(2)), UNIVERSUM)
    assert_allclose(scores_of(model, data, scoring=margin, grids=grids), [*expected])

    voters = VotingClassifier([("a", Informed()), ("b", SVC()), ("c", LSTSVM())], weights=[3, 1, 1])
    assert_allclose(scores_of(voters, data), scores_of(Informed(), data))
    assert_allclose(scores_of(SVC(), data), scores_of(SVC(), (X, LABELS)))


def test_a_pipeline_in_a_search_transforms_the_extra_rows_that_it_is_told_to():
    steps = [("scale", StandardScaler()), ("model", Informed())]
    pipeline = Pipeline(steps, transform_input=["universum"])
    with config_context(enable_metadata_routing=True):
        search = GridSearch(pipeline, {"model__C": [1.0]}, cv=STRATIFIED, scoring=margin)
        search.fit(X, LABELS, radius=RADIUS, universum=UNIVERSUM)
    expected = by_hand(Informed(), StandardScaler(), UNIVERSUM)
    assert_allclose(np.ravel(split_scores(search)), [*expected])


def test_a_change_in_declared_data_is_not_answered_from_the_folder(tmp_path):
    def stored(radius, rows):
        data = Dataset(X, LABELS, per_row={"radius": radius}, extra_rows={"universum": rows})
        scores_of(Informed(), data, folder=tmp_path, protocol="best-of-grid")
        return len(list(tmp_path.iterdir()))

    changes = [
        (RADIUS, UNIVERSUM),
        (RADIUS + 0, UNIVERSUM + 0),
        (RADIUS / 2, UNIVERSUM),
        (RADIUS, X),
    ]
    assert [stored(*change) for change in changes] == [1, 1, 2, 3]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"per_row": {"radius": RADIUS[1:]}}, "radius has 35 rows, but X has 36"),
        ({"per_row": RADIUS}, "per_row must be a dict"),
        ({"per_row": {"a": RADIUS}, "extra_rows": {"a": X}}, "cannot use the name 'a'"),
        ({"per_row": {"groups": RADIUS}}, "cannot use the name 'groups'"),
    ],
)
def test_bad_declared_data(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Dataset(X, **given)


def shared_letters(texts, others):
    return np.array([[len(set(a) & set(b)) for b in others] for a in texts], float)


@pytest.mark.parametrize("held", [list, np.array, pd.Series])
def test_texts_under_a_kernel_function(held):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice([*"abcdefgh"[2 * k :][:6]], 4)) for k in LABELS]
    model, gram = LSTSVM(kernel=shared_letters), shared_letters(texts, texts)
    expected = GridSearchCV(LSTSVM(kernel="precomputed"), C, cv=3).fit(gram, LABELS)
    found = GridSearch(model, C, cv=3).fit(held(texts), LABELS)
    assert_allclose(split_scores(found), split_scores(expected))
    assert_allclose(
        scores_of(model, (held(texts), LABELS), grids={"m": C}),
        scores_of(LSTSVM(kernel="precomputed"), (gram, LABELS), grids={"m": C}),
    )


def test_solvers_are_compared_on_a_regressor():
    model = make_pipeline(StandardScaler(), Ridge())
    table = compare_solvers(model, X, REAL, solvers=["auto", "CLARABEL"], forms=["primal"])
    assert table.ok.all() and table.agreement.isna().all()
    assert 0 < table.decision_error[0] < 1e-5
