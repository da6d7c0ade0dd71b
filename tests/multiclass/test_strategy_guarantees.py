import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC

import twinopt
from twinopt.families.surfaces import Plane
from twinopt.formulations import LSTSVM, SVM, TBSVM, SVMPlus, TwinKSVC
from twinopt.multiclass import DAG, AllVsOne, BinaryTree, OneVsAll, OneVsOne
from twinopt.selection import GridSearch

VARIANTS = [
    (OneVsOne, {}),
    (OneVsAll, {}),
    (AllVsOne, {}),
    (DAG, {}),
    (DAG, {"order": "separability"}),
    (DAG, {"metric": "mahalanobis"}),
    (DAG, {"order": "gap", "confidence": 0.3}),
    (BinaryTree, {}),
    (BinaryTree, {"split": "balanced", "order": "volume"}),
    (BinaryTree, {"split": "partial", "order": "radius", "balance_penalties": True}),
    (BinaryTree, {"split": "distance"}),
    (BinaryTree, {"split": "error"}),
]


@pytest.fixture(params=VARIANTS, ids=lambda v: "-".join([v[0].__name__, *map(str, v[1].values())]))
def over(request):
    strategy, options = request.param
    return lambda model: strategy(model, **options)


class Pinball(twinopt.TwinClassifier):
    """As a user writes one: no dual, and no word about weights."""

    C: float = 1.0
    tau: float = 0.0

    def primal(self, own, other):
        z = cp.Variable(own.augmented.shape[1], name="z")
        xi, miss = cp.Variable(len(other), name="xi"), 1 + other.augmented @ z
        cost = cp.sum_squares(own.augmented @ z) / 2 + cp.sum_squares(z) / 2 + self.C * cp.sum(xi)
        return cp.Problem(cp.Minimize(cost), [xi >= miss, xi >= -self.tau * miss])


class Unpenalised(twinopt.TwinClassifier):
    pass


def test_a_users_primal_is_enough(over, clouds):
    base = Pinball()
    model = pickle.loads(pickle.dumps(over(base).fit(clouds.X, clouds.y)))
    assert model.certificate_.ok
    assert vars(base) == vars(Pinball())
    scores = model.decision_function(clouds.new)
    hinge = over(TBSVM()).fit(clouds.X, clouds.y)  # the same problem, at tau = 0
    np.testing.assert_allclose(scores, hinge.decision_function(clouds.new), atol=1e-6)
    np.testing.assert_array_equal(scores.argmax(axis=1), model.predict(clouds.new))


def test_a_weight_is_a_repeated_row(over, clouds):
    X, y = (np.repeat(values, clouds.weights, axis=0) for values in (clouds.X, clouds.y))
    fits = over(TBSVM()).fit(X, y), over(TBSVM()).fit(clouds.X, clouds.y, clouds.weights)
    np.testing.assert_allclose(*(fit.decision_function(clouds.new) for fit in fits), atol=1e-7)


def test_row_order_does_not_change_the_whitened_landmarks(clouds):
    model = DAG(LSTSVM(n_components=10), metric="mahalanobis")
    fits = [clone(model).fit(clouds.X[::step], clouds.y[::step]) for step in (1, -1)]
    np.testing.assert_allclose(*(fit.distances(clouds.new) for fit in fits), atol=1e-9)


def test_a_grid_search_gives_the_scores_of_separate_fits(clouds):
    grid = {"model__C": [0.1, 10], "metric": ["euclidean", "mahalanobis"], "order": [None, "gap"]}
    trees = {"split": ["partial", "error"], "balance_penalties": [False, True]}
    for model, options in ((DAG(TBSVM()), grid), (BinaryTree(TBSVM()), trees)):
        fits = [S(model, options, cv=2).fit(clouds.X, clouds.y) for S in (GridSearch, GridSearchCV)]
        np.testing.assert_allclose(*(fit.cv_results_["mean_test_score"] for fit in fits))


def test_names_and_row_order_change_nothing_even_in_ties(over):
    """The classes are congruent, so all their statistics tie."""
    corners = 3.0 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    cross = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    X, y = (corners[:, None] + cross).reshape(-1, 2), np.repeat(np.arange(4), 4)
    rng = np.random.default_rng(0)
    new = 3 * rng.normal(size=(100, 2))
    first = over(TBSVM()).fit(X, y)
    for names in (np.array(list("dcba")), np.array([7, 9, 2, 5])):
        rows = rng.permutation(len(y))
        second = over(TBSVM()).fit(X[rows], names[y[rows]])
        np.testing.assert_array_equal(second.predict(new), names[first.predict(new)])
        renamed = {tuple(frozenset(names[list(g)].tolist()) for g in s) for s in first.sides_}
        assert renamed == {tuple(map(frozenset, side)) for side in second.sides_}


@pytest.mark.parametrize("weights", [[1, 3, 2, 1], [2, 1, 1, 3]])
def test_an_exact_tie_at_every_node_goes_to_the_heaviest_class(over, weights, monkeypatch):
    monkeypatch.setattr(Plane, "distance", lambda self, points: np.zeros(len(points)))
    X = np.array([[0.0], [1], [3], [7]])
    model = over(LSTSVM()).fit(X, np.arange(4), weights)
    assert model.predict(X).tolist() == [np.argmax(weights)] * 4


@pytest.mark.parametrize("strategy", [OneVsOne, DAG, BinaryTree])
@pytest.mark.parametrize("base", [TBSVM(C2=0.1), SVM()])
def test_two_classes_give_the_base_model(clouds, strategy, base):
    fits = [model.fit(clouds.X, clouds.y > 1) for model in (strategy(base), clone(base))]
    np.testing.assert_allclose(*(fit.decision_function(clouds.new) for fit in fits), atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        DAG(TBSVM()),
        DAG(TBSVM(), order="separability"),
        DAG(TBSVM(), confidence=0.2),
        BinaryTree(TBSVM()),
    ],
)
def test_only_the_nodes_on_a_path_are_evaluated(clouds, model, monkeypatch):
    visits = model.fit(clouds.X, clouds.y).decision_path(clouds.new)
    evaluated, distance = [], Plane.distance
    monkeypatch.setattr(
        Plane, "distance", lambda self, at: evaluated.append(len(at)) or distance(self, at)
    )
    model.predict(clouds.new)
    assert sum(evaluated) == 2 * visits.sum() < 1.5 * visits.size


def test_one_gram_matrix_serves_a_whole_fit(clouds):
    shapes = []

    def kernel(X, Y):
        shapes.append((len(X), len(Y)))
        return rbf_kernel(X, Y)

    DAG(TBSVM(kernel=kernel), order="gap").fit(clouds.X, clouds.y)
    assert shapes == [(65, 65)]


@pytest.mark.parametrize("options", [{"kernel": "linear"}, {"n_components": 8}])
def test_class_statistics_build_no_matrix_of_all_rows(options):
    y = np.arange(6000) % 3
    X = np.random.default_rng(0).normal(size=(6000, 3)) + 3 * np.eye(3)[y]
    base = LSTSVM(**options)
    models = DAG(base, order="separability"), DAG(base, order="gap", metric="mahalanobis")
    for model in (*models, BinaryTree(base, split="error")):
        model.fit(X, y)  # compiles what it needs
        tracemalloc.start()
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 8 * 2000**2 / 2  # half of one class's Gram block


def test_sparse_and_precomputed_input_give_the_same_model(over, clouds):
    expected = over(TBSVM(kernel="linear")).fit(clouds.X, clouds.y).predict(clouds.new)
    model = over(TBSVM(kernel="linear")).fit(sp.csr_array(clouds.X), clouds.y)
    np.testing.assert_array_equal(model.predict(sp.csr_array(clouds.new)), expected)
    model = over(TBSVM(kernel="precomputed"))
    if {"mahalanobis", "volume"} & set(map(str, model.get_params().values())):
        with pytest.raises(ValueError, match="not a precomputed kernel"):
            model.fit(clouds.X @ clouds.X.T, clouds.y)
    else:
        model.fit(clouds.X @ clouds.X.T, clouds.y)
        np.testing.assert_array_equal(model.predict(clouds.new @ clouds.X.T), expected)


def test_class_statistics_survive_a_distant_origin(clouds):
    dag = DAG(SVM(kernel="linear"), order="gap")
    names = [[p.name for p in dag.problems(clouds.X + shift, clouds.y)] for shift in (0, 1e8)]
    assert names[0] == names[1]


def test_privileged_features_are_routed_by_default(clouds):
    model, params = DAG(SVMPlus()), {"X_star": clouds.X[:, :1]}
    plain = cross_val_score(model, clouds.X, clouds.y, cv=2, params=params, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(model, clouds.X, clouds.y, cv=2, params=params)
    np.testing.assert_array_equal(routed, plain)


def test_an_order_may_name_a_class_that_a_fold_lacks(clouds):
    model = DAG(LSTSVM(), order=[4, 3, 2, 1, 0]).fit(clouds.X, clouds.y, clouds.y != 2)
    assert model.order_.tolist() == [4, 3, 1, 0]


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (OneVsOne(SVC()), TypeError, "must be an instance of a twinopt formulation"),
        (OneVsAll(TBSVM), TypeError, "must be an instance"),
        (DAG(DAG(TBSVM())), TypeError, "must be an instance"),
        (DAG(twinopt.NoveltyDetector()), TypeError, "sets classes against each other"),
        (BinaryTree(TwinKSVC()), TypeError, "has no such pairs"),
        (BinaryTree(Unpenalised(), balance_penalties=True), TypeError, "penalty is named C"),
        (BinaryTree(TBSVM(), split="best"), ValueError, "split of BinaryTree must be"),
        (BinaryTree(TBSVM(), order="gap"), ValueError, "order must be None, 'radius'"),
        (DAG(TBSVM(), order=[0, 1, 2, 3]), ValueError, "each of the classes"),
        (DAG(TBSVM(), order=[0, 1, 2, 3, 4, 4]), ValueError, "each of the classes"),
        (DAG(TBSVM(), confidence=2), ValueError, r"confidence of DAG .* \[0, 1\]"),
        (DAG(TBSVM(), order="separability", confidence=0.1), ValueError, "needs a list"),
        (DAG(TBSVM(C=-1)), ValueError, "C of TBSVM"),
        (DAG(SVMPlus()), ValueError, "needs its privileged features"),
    ],
)
def test_a_clear_error_and_no_fit(clouds, model, error, message):
    with pytest.raises(error, match=message):
        model.fit(clouds.X, clouds.y)
    with pytest.raises(NotFittedError):
        model.distances(clouds.X)


def test_a_failed_fit_leaves_the_earlier_structure(clouds):
    model = BinaryTree(TBSVM()).fit(clouds.X, clouds.y)
    nodes, predicted = model.nodes_, model.predict(clouds.new)
    with pytest.raises(twinopt.FormulationError):
        model.set_params(model=Pinball(), split="partial").fit(clouds.X, clouds.y, 0.5)
    assert model.nodes_ == nodes
    np.testing.assert_array_equal(model.predict(clouds.new), predicted)
