"""Two families from the literature, written with nothing but the manual and public names."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import eigh
from sklearn.base import ClusterMixin
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, f1_score, pairwise_distances
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import twinopt
from twinopt import Count, Positive
from twinopt.selection import GridSearch


class PlaneClustering(ClusterMixin, twinopt.Family):
    """Alternates between a plane for each cluster and the nearest plane for each row.

    The primal gets `own, other, sides`, where `sides` is the sign that f should have on `other`.
    """

    n_clusters: Count = 2
    rounds: Count = 10
    passes: Count = 10
    target_type = None

    def cut(self, samples):
        labels = self.first_labels(samples)
        for _ in range(self.rounds):
            problems = [
                self.settled_plane(samples.subset(labels == k), samples.subset(labels != k), k)
                for k in np.unique(labels)
            ]
            values = np.hstack([problem.surface(samples.X) for problem in problems])
            earlier, labels = labels, self.decide(values, None)
            if np.array_equal(earlier, labels):
                break
        return problems

    def decide(self, values, norms):
        return np.abs(values).argmin(axis=1)

    def first_labels(self, samples):
        """Chains of nearest neighbours, numbered from the middle of the data outwards."""
        distances = pairwise_distances(samples.X)
        linkage = AgglomerativeClustering(self.n_clusters, metric="precomputed", linkage="single")
        chains, remoteness = linkage.fit_predict(distances), distances @ samples.shares
        least = [remoteness[chains == k].min() for k in range(self.n_clusters)]
        return np.argsort(np.argsort(least))[chains]

    def settled_plane(self, own, other, k):
        """The concave-convex procedure: replace |f| by its tangent until no row changes sides."""
        sides, start = first_sides(own, other), None
        for _ in range(self.passes):
            problem = self.subproblem(own, other, sides, name=f"cluster {k}", start=start)
            start = problem.solution
            earlier, sides = sides, signs(problem.surface(other.X)[:, 0])
            if np.array_equal(earlier, sides):
                break
        return problem


def signs(values):
    return np.where(values < 0, -1.0, 1.0)


def first_sides(own, other):
    """The sides of the plane with the greatest ratio of squares on `other` to those on `own`."""
    H, G = np.asarray(own.augmented), np.asarray(other.augmented)
    near = (H.T * own.weights) @ H + np.eye(H.shape[1]) / 100
    values = G @ eigh((G.T * other.weights) @ G, near)[1][:, -1]
    return signs(values * signs(other.weights @ values))


class TWSVC(PlaneClustering):
    """Wang, Shao, Bai and Deng (2015), with a ridge that makes each plane unique."""

    C: Positive = 1.0
    reg: Positive = 0.01

    def primal(self, own, other, sides):
        H, G = own.augmented, other.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = (own.sum_squares(H @ z) + self.reg * cp.sum_squares(z)) / 2 + self.C * other.sum(xi)
        away = (cp.multiply(sides, G @ z) >= 1 - xi).set_label("alpha")
        return cp.Problem(cp.Minimize(cost), [away, xi >= 0])


class PlanePerLabel(twinopt.Classifier, twinopt.Family):
    """A sample gets each label whose plane is within the least margin, or else the nearest."""

    target_type = "matrix"

    def cut(self, samples):
        return [
            self.subproblem(samples.subset(has), samples.subset(~has), name=f"label {k}")
            for k, has in enumerate(samples.y.T == 1)
        ]

    def decide(self, values, norms):
        norms = norms.clip(1e-12)  # a label that every row has gives f = 0
        distances = np.abs(values) / norms
        reach = np.maximum(1 / norms.max(), distances.min(axis=1, keepdims=True))
        return np.nextafter(reach, np.inf) - distances


class MLTSVM(PlanePerLabel):
    """Chen, Shao, Li and Deng (2016)."""

    C: Positive = 1.0
    reg: Positive = 1.0

    def primal(self, own, other):
        H, G = own.augmented, other.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = (own.sum_squares(H @ z) + self.reg * cp.sum_squares(z)) / 2 + self.C * other.sum(xi)
        return cp.Problem(cp.Minimize(cost), [(-G @ z >= 1 - xi).set_label("alpha"), xi >= 0])

    def inverse(self, own):
        return twinopt.Inverse((own.augmented, own.weights), ridge=self.reg)

    def dual(self, own, other):
        # Stationarity gives (H'SH + reg I) z = -G'alpha, and alpha <= C s for the slacks.
        alpha = cp.Variable(len(other), name="alpha")
        value = cp.sum(alpha) - self.inverse(own).quad_form(other.augmented.T @ alpha) / 2
        return cp.Problem(cp.Maximize(value), [alpha >= 0, alpha <= self.C * other.weights])

    def recover(self, own, other, dual):
        return {"z": -self.inverse(own).solve(dual.alpha @ other.augmented, dual)}


def three_lines(n=60, seed=0):
    """Parallel lines, so that the middle one has the others on both sides."""
    rng, line = np.random.default_rng(seed), np.arange(n) % 3
    return np.column_stack([rng.uniform(-3, 3, n), rng.normal(2 * line - 2, 0.05)]), line


def tagged(n=80, seed=0):
    """Each of three labels holds one coordinate near 1; without it, the coordinate is near -1."""
    rng = np.random.default_rng(seed)
    Y = (rng.integers(1, 8, (n, 1)) >> np.arange(3)) & 1
    return rng.normal(2 * Y - 1, 0.15), Y


KERNELS = ["linear", "rbf", laplacian_kernel]
GAMMA = 0.2


def plain_features(kernel, X):
    """Rows whose inner products are the kernel's, and a column of ones."""
    if kernel != "linear":
        values, vectors = eigh(rbf_kernel(X, gamma=GAMMA) if kernel == "rbf" else kernel(X))
        X = vectors * np.sqrt(values.clip(0))
    return np.column_stack([X, np.ones(len(X))])


def plain_plane(F, own, sides, C, reg):
    """The optimum, and f on every row, of a plane near `own` with the rest on their `sides`."""
    z = cp.Variable(F.shape[1])
    loss = cp.sum(cp.pos(1 - cp.multiply(sides, F[~own] @ z)))
    cost = cp.sum_squares(F[own] @ z) / 2 + reg / 2 * cp.sum_squares(z) + C * loss
    return cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL), F @ z.value


@pytest.mark.parametrize("kernel", KERNELS)
def test_clustering_finds_lines(kernel):
    (X, line), (new, new_line) = three_lines(), three_lines(seed=1)
    model = TWSVC(n_clusters=3, kernel=kernel, gamma=GAMMA)
    found = model.fit_predict(X)
    assert np.array_equal(found, model.labels_)
    assert np.array_equal(found, model.predict(X))
    assert adjusted_rand_score([*line, *new_line], [*found, *model.predict(new)]) == 1


def test_clustering_mends_a_wrong_start():
    X, line = three_lines()
    start = np.where(np.arange(len(X)) < 6, (line + 1) % 3, line)

    class Misled(TWSVC):
        def first_labels(self, samples):
            return start

    assert np.array_equal(Misled(n_clusters=3, kernel="linear").fit_predict(X), line)


def test_clustering_labels_rows_of_weight_zero():
    X, line = three_lines()
    weights = np.where(np.arange(len(X)) < 5, 0, 1)
    found = TWSVC(n_clusters=3, kernel="linear").fit_predict(X, sample_weight=weights)
    assert adjusted_rand_score(line, found) == 1


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_cluster_plane_is_a_fixed_point_of_plain_cvxpy(kernel):
    X, _ = three_lines()
    model = TWSVC(n_clusters=3, C=0.5, reg=0.1, kernel=kernel, gamma=GAMMA).fit(X)
    middle = model.labels_[1]
    own, values = model.labels_ == middle, model.plane_values(X)[:, middle]
    optimum, expected = plain_plane(plain_features(kernel, X), own, np.sign(values[~own]), 0.5, 0.1)
    assert model.solutions_[middle].certificate.primal == pytest.approx(optimum, rel=1e-6)
    assert values == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kernel", KERNELS)
def test_labels_are_predicted(kernel):
    new, truth = tagged(seed=1)
    found = MLTSVM(kernel=kernel, gamma=GAMMA).fit(*tagged()).predict(new)
    assert f1_score(truth, found, average="micro") > 0.85  # every label for every row scores 0.74


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_label_may_be_on_every_row_or_on_none(kernel):
    X, Y = tagged()
    Y[:, :2] = [0, 1]
    assert np.array_equal(MLTSVM(kernel=kernel).fit(X, Y).predict(X)[:, :2], Y[:, :2])


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_label_plane_is_that_of_plain_cvxpy(kernel):
    X, Y = tagged()
    model = MLTSVM(C=0.5, reg=0.1, kernel=kernel, gamma=GAMMA).fit(X, Y)
    optimum, expected = plain_plane(plain_features(kernel, X), Y[:, 1] == 1, -1, 0.5, 0.1)
    assert model.solutions_[1].certificate.primal == pytest.approx(optimum, rel=1e-6)
    assert model.plane_values(X)[:, 1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("model", "dual"), [(TWSVC, "derived"), (MLTSVM, "hand")])
def test_verified(model, dual):
    result = twinopt.verify(model)
    assert result.ok, str(result)
    assert result.dual == dual


@pytest.mark.parametrize(
    ("model", "data", "scoring"),
    [
        (TWSVC(n_clusters=3), three_lines(), "adjusted_rand_score"),
        (MLTSVM(), tagged(), "f1_micro"),
    ],
    ids=["TWSVC", "MLTSVM"],
)
def test_the_search_agrees_with_scikit_learn(model, data, scoring):
    grid = {"C": [0.01, 1], "reg": [0.1, 10], "kernel": KERNELS}
    ours, theirs = (
        search(model, grid, scoring=scoring, cv=KFold(2), error_score="raise").fit(*data)
        for search in (GridSearch, GridSearchCV)
    )
    scores = theirs.cv_results_["mean_test_score"]
    assert np.ptp(scores) > 0
    assert ours.cv_results_["mean_test_score"] == pytest.approx(scores)
    assert ours.best_params_ == theirs.best_params_
    assert np.array_equal(ours.predict(data[0]), theirs.predict(data[0]))


@parametrize_with_checks([TWSVC(), MLTSVM()])
def test_estimator_checks(estimator, check):
    check(estimator)
