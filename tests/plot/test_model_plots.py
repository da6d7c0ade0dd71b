"""What is drawn is checked against the model's public values."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import twinopt
from twinopt import plot
from twinopt.formulations import (
    LSPTSVM,
    MBSVM,
    SVM,
    TBSVM,
    LapTWSVM,
    OneClassSVMPlus,
    SVMPlus,
    TwinHypersphere,
    TwinKSVC,
    TwinSVMPlus,
)
from twinopt.invariance import Flips, VirtualSV
from twinopt.multiclass import DAG, BinaryTree, OneVsAll

X, Y = make_blobs(60, centers=[[0, 0], [3, 0], [1.5, 3]], random_state=0)
X2, Y2 = X[Y < 2], Y[Y < 2]
NAMES = np.array([r"$\a$", "_b", "c_1"])


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def drawn(ax, gid):
    return [artist for artist in (*ax.collections, *ax.lines) if artist.get_gid() == gid]


def vertices(contour):
    return np.vstack([path.vertices for path in contour.get_paths()])


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def covers(ax, gid, points):
    """By the even-odd rule, since a region may have holes."""
    ((path,),) = [artist.get_paths() for artist in drawn(ax, gid)]
    rings = [type(path)(ring).contains_points(points) for ring in path.to_polygons()]
    return np.sum(rings, axis=0) % 2 == 1


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_twin_planes_margins_regions_and_support_vectors(ax, kernel):
    model = TBSVM(kernel=kernel).fit(X2, Y2)
    assert plot.decision_regions(model, X2, Y2, ax=ax) is ax
    for gid, levels in (("plane", (0, 0)), ("margin", (-1, 1))):
        for line, column, level in zip(drawn(ax, gid), (1, 0), levels, strict=True):
            values = model.plane_values(vertices(line))[:, column]
            np.testing.assert_allclose(values, level, atol=1e-3)
    np.testing.assert_array_equal(rings(ax), X2[model.is_support(X2, Y2)])
    np.testing.assert_array_equal(covers(ax, "region 1", X2), model.predict(X2) == 1)


def test_margins_lie_in_the_users_units_through_a_search_and_a_pipeline(ax):
    frame = pd.DataFrame(X2 * [100, 0.1], columns=[r"$\u$", "v_1"])
    search = GridSearchCV(make_pipeline(StandardScaler(), SVM()), {"svm__C": [1]}, cv=2)
    plot.decision_regions(search.fit(frame, NAMES[Y2]), frame, NAMES[Y2], ax=ax)
    for line, level in zip(drawn(ax, "boundary") + drawn(ax, "margin"), (0, -1, 1), strict=True):
        values = search.decision_function(pd.DataFrame(vertices(line), columns=frame.columns))
        np.testing.assert_allclose(values, level, atol=1e-3)
    ax.figure.draw_without_rendering()  # which fails if a name is read as maths
    assert legend_of(ax) == [*NAMES[:2], "boundary", "margin", "support vector"]
    assert ax.get_xlabel() == r"$\u$"
    assert ax.get_window_extent().x1 < ax.get_legend().get_window_extent().x0
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1


@pytest.mark.parametrize(
    ("model", "y", "keys"),
    [
        (MBSVM(kernel="linear"), Y, ["plane", "margin", "support vector"]),
        (LSPTSVM(kernel="linear"), Y, ["class mean"]),
        (LapTWSVM(), np.where(np.arange(60) < 30, Y, -1), ["unlabelled"]),
        (OneClassSVMPlus(spaces=[]), None, ["normal", "novel", "boundary"]),
        (SVC(), Y, ["0", "1", "2"]),
    ],
)
def test_every_family_is_drawn(ax, model, y, keys):
    plot.decision_regions(model.fit(X, y), X, y, ax=ax)
    assert set(keys) <= set(legend_of(ax))


def test_spheres(ax):
    model = OneVsAll(TwinHypersphere(kernel="linear")).fit(X, Y)
    spheres = drawn(plot.decision_regions(model, X, Y, ax=ax), "sphere")
    assert len(spheres) == 3
    for number, sphere in enumerate(spheres):
        np.testing.assert_allclose(model.distances(vertices(sphere))[:, number], 1, atol=1e-3)


def test_a_pair_picks_its_surfaces_and_support_vectors(ax):
    base = TBSVM(kernel="linear")
    plot.decision_regions(DAG(base).fit(X, Y), X, Y, pair=(1, 0), ax=ax)
    assert len(drawn(ax, "plane")) == 2
    np.testing.assert_array_equal(rings(ax), X2[base.fit(X2, Y2).is_support(X2, Y2)])


class WideSVM(twinopt.MarginClassifier):
    """Its margin is at 3, which only the multipliers show."""

    def primal(self, samples):
        w, b = cp.Variable(samples.features.shape[1], name="w"), cp.Variable(name="b")
        miss = 3 - cp.multiply(samples.y, samples.features @ w + b)
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + samples.sum(cp.pos(miss))))


class JointHinge(twinopt.JointClassifier):
    def primal(self, classes):
        Z = cp.Variable((classes[0].augmented.shape[1], len(classes)), name="Z")
        loss = sum(
            block.sum(cp.pos(1 - block.augmented @ Z[:, own] + block.augmented @ Z[:, other]))
            for own, block in enumerate(classes)
            for other in range(len(classes))
            if other != own
        )
        return cp.Problem(cp.Minimize(cp.sum_squares(Z) / 2 + loss))


class EachAgainstRest(twinopt.Classifier, twinopt.Family):
    primal = WideSVM.primal

    def cut(self, samples):
        codes = range(len(self.classes_))
        return [self.subproblem(samples.changed(y=2.0 * (samples.y == k) - 1)) for k in codes]

    def decide(self, values, norms):
        return values


class Ridge(twinopt.Regressor):
    def primal(self, samples):
        z = cp.Variable(samples.augmented.shape[1], name="z")
        loss = samples.sum_squares(samples.augmented @ z - samples.y)
        return cp.Problem(cp.Minimize(cp.sum_squares(z) + loss))


def rings(ax):
    (artist,) = drawn(ax, "support vector")
    return artist.get_offsets()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_training_rows_are_ringed_by_their_multipliers(ax, kernel):
    model = make_pipeline(StandardScaler(), WideSVM(kernel=kernel)).fit(X2, Y2)
    peer = make_pipeline(StandardScaler(), SVC(kernel=kernel, C=1 / 3, tol=1e-9)).fit(X2, Y2)
    plot.decision_regions(model, X2, Y2, ax=ax)
    np.testing.assert_array_equal(rings(ax), X2[np.sort(peer[-1].support_)])


def test_a_pair_picks_its_support_vectors_where_a_surface_has_stages(ax):
    class Twice(WideSVM):
        def later_stages(self, problem):
            return [problem.followed("again")]

    plot.decision_regions(Twice(kernel="linear").fit(X, Y), X, Y, pair=(1, 2), ax=ax)
    peer = SVC(kernel="linear", C=1 / 3, tol=1e-9).fit(X[Y > 0], Y[Y > 0])
    np.testing.assert_array_equal(rings(ax), X[Y > 0][np.sort(peer.support_)])


def test_other_rows_with_the_same_labels_are_ringed_by_the_margin(ax):
    model, new = SVM(kernel="linear").fit(X2, Y2), X2 * [0.7, -1] + [0.4, 0]
    plot.decision_regions(model, new, Y2, ax=ax)
    within = (2 * Y2 - 1) * model.decision_function(new) <= 1
    assert set(np.flatnonzero(within)) != set(model.support_)
    np.testing.assert_array_equal(rings(ax), new[within])


def test_a_joint_classifier_shows_regions_and_the_rows_that_another_class_presses(ax):
    model = JointHinge(kernel="linear").fit(X, Y)
    assert legend_of(plot.decision_regions(model, X, Y, ax=ax)) == [*"012", "support vector"]
    values, own = model.plane_values(X), np.eye(3, dtype=bool)[Y]
    lead = values[own] - np.where(own, -np.inf, values).max(axis=1)
    np.testing.assert_array_equal(rings(ax), X[lead <= 1 + 1e-4])
    np.testing.assert_array_equal(covers(ax, "region 2", X), model.predict(X) == 2)


def test_a_users_own_family_shows_where_its_functions_vanish(ax):
    model = EachAgainstRest(kernel="linear").fit(X, Y)
    lines = drawn(plot.decision_regions(model, X, Y, ax=ax), "f = 0")
    for column, line in zip(range(3), lines, strict=True):
        np.testing.assert_allclose(model.plane_values(vertices(line))[:, column], 0, atol=1e-3)
    margins = (2 * np.eye(3)[Y] - 1) * model.plane_values(X)
    np.testing.assert_array_equal(rings(ax), X[margins.min(axis=1) <= 3 + 1e-4])


def test_a_regressor_is_refused():
    model = make_pipeline(StandardScaler(), Ridge()).fit(X, X[:, 0])
    with pytest.raises(TypeError, match="Ridge has no classes"):
        plot.decision_regions(model, X, X[:, 0])


def test_a_trees_boundary_stays_in_its_nodes_region(ax):
    tree = BinaryTree(SVM(kernel="linear")).fit(X, Y)
    _, lower = drawn(plot.decision_regions(tree, X, Y, ax=ax), "boundary")
    assert tree.decision_path(vertices(lower))[:, 1].all()


def test_a_trees_plane_through_several_classes_is_grey(ax):
    tree = BinaryTree(TBSVM(kernel="linear")).fit(X, Y)
    planes = drawn(plot.decision_regions(tree, X, Y, ax=ax), "plane")
    grey = [np.ptp(plane.get_edgecolor()[0, :3]) == 0 for plane in planes]
    assert grey == [len(side.near) > 1 for side in tree.sides_]


@pytest.mark.parametrize(("pair", "pairs"), [((2, 0), [1]), (None, [0, 1, 2])])
def test_the_zone_is_where_no_plane_claims_a_sample(ax, pair, pairs):
    model = TwinKSVC(kernel="linear", epsilon=0.4).fit(X, Y)
    assert plot.abstention_zone(model, X, Y, pair=pair, ax=ax) is ax
    points = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (3000, 2))
    claim = (model.plane_values(points)[:, pairs] * [-1, 1]).max(axis=(1, 2)) + 0.6
    clear = np.abs(claim) > 0.02  # of the grid's resolution
    assert (claim[clear] < 0).any()
    np.testing.assert_array_equal(covers(ax, "abstention", points[clear]), claim[clear] < 0)


def test_a_correcting_function_of_one_feature(ax):
    X_star = pd.DataFrame({"a": X2[:, 0], "b": X2[:, 1], r"$\c$": np.abs(X2[:, 0] - 1.5)})
    X_star.iloc[:5, 2] = np.nan
    model = SVMPlus(spaces=[["a", "b"], [r"$\c$"]], theta=3).fit(X2, Y2, X_star=X_star)
    assert plot.correcting_function(model, X2, Y2, X_star.iloc[:, ::-1], space=2, ax=ax) is ax
    ax.figure.draw_without_rendering()
    steps, curve = ax.lines[0].get_data()
    np.testing.assert_allclose(curve, model.correcting_values(np.tile(steps, (3, 1)).T)[:, 1])
    shown = (Y2 == 1) & (np.arange(len(Y2)) >= 5)
    expected = np.c_[X_star.iloc[:, 2], np.maximum(1 - model.decision_function(X2), 0)][shown]
    np.testing.assert_allclose(np.ma.compress_rows(ax.collections[1].get_offsets()), expected)


def test_a_twin_planes_corrections_concern_the_other_class(ax):
    model = TwinSVMPlus(theta=3).fit(X2, Y2, X_star=X2)
    plot.correcting_function(model, X2, Y2, X2, ax=ax)
    losses = np.maximum(1 + model.plane_values(X2)[:, 1], 0)
    expected = np.c_[model.correcting_values(X2)[:, 0, 0], losses][Y2 == 0]
    np.testing.assert_allclose(np.ma.compress_rows(ax.collections[0].get_offsets()), expected)
    assert legend_of(ax) == ["0", "loss = correction"]


def test_virtual_support_vectors_stand_below_their_sources(ax):
    images, digits = (values[:30] for values in load_digits(n_class=2, return_X_y=True))
    model = VirtualSV(TBSVM(), Flips((8, 8))).fit(images, digits)
    assert plot.virtual_support_vectors(model, count=3, ax=ax) is ax
    rows = [int(label.get_text()) for label in ax.get_xticklabels()]
    assert len(rows) == 3
    copies = model.virtual_vectors_.reshape(-1, len(model.support_), 8, 8)
    copies = np.pad(copies, [(0, 0), (0, 0), (1, 1), (1, 1)])
    expected = np.block([list(row) for row in copies[:, np.isin(model.support_, rows)]])
    np.testing.assert_allclose(16 * (1 - ax.images[0].get_array()[..., 0]), expected)
    with pytest.raises(ValueError, match="image of 64 values"):
        plot.virtual_support_vectors(model, shape=(4, 4))


@pytest.mark.parametrize(
    ("model", "boxes", "edges", "taken"),
    [
        (DAG(TBSVM()), 6, 6, 2),
        (DAG(TBSVM(), confidence=1.0), 6, 6, 6),
        (BinaryTree(TBSVM(), split="partial", order=NAMES), 5, 4, 1),
    ],
)
def test_a_graph_shows_every_node_and_a_samples_path(ax, model, boxes, edges, taken):
    sample = np.array([[-0.5, -0.5]])
    assert plot.decision_graph(model.fit(X, NAMES[Y]), sample=sample, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert (len(ax.texts), len(ax.lines), len(drawn(ax, "taken"))) == (boxes, edges, taken)
    captions = {text.get_position(): text.get_text() for text in ax.texts}
    assert set(NAMES) <= set(captions.values())
    assert NAMES[0] in [captions[tuple(line.get_xydata()[1])] for line in drawn(ax, "taken")]
    frames = [text.get_window_extent() for text in ax.texts]
    assert all(frame.count_overlaps(frames) == 1 for frame in frames)


def test_clear_errors():
    model = TBSVM().fit(X, Y)
    with pytest.raises(NotFittedError):
        plot.decision_regions(TBSVM(), X, Y)
    with pytest.raises(ValueError, match="two features to be drawn, not 4"):
        plot.decision_regions(model, np.hstack([X, X]), Y)
    with pytest.raises(ValueError, match=r"two of the classes \[0, 1, 2\]"):
        plot.decision_regions(model, X, Y, pair=(0, 3))
    with pytest.raises(TypeError, match="TBSVM has no abstention zone"):
        plot.abstention_zone(model, X, Y)
    with pytest.raises(TypeError, match="no correcting function"):
        plot.correcting_function(model, X, Y, X)
    with pytest.raises(TypeError, match="no virtual support vectors"):
        plot.virtual_support_vectors(model)
    with pytest.raises(TypeError, match="no DAG or tree"):
        plot.decision_graph(model)
    with pytest.raises(ValueError, match="must be one row"):
        plot.decision_graph(DAG(model).fit(X, Y), sample=X[0])
    with pytest.raises(ValueError, match=r"space must be one of \[1\]"):
        plot.correcting_function(SVMPlus().fit(X2, Y2, X_star=X2), X2, Y2, X2, space=2)
