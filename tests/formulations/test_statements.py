"""Each model against an independent statement of its paper's problem and rule."""

from itertools import permutations

import cvxpy as cp
import numpy as np
import pytest
from printed import Affine, assert_close, blobs, hinge, optimum, sq
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

from twinopt import formulations as models
from twinopt.multiclass import OneVsAll

C, REG, GAMMA = 1.7, 0.3, 0.4


@pytest.fixture(params=["linear", "rkhs", "surface"])
def kernel(request):
    """A model's kernel parameters, and the training rows' features under them."""

    def features(X):
        if request.param == "linear":
            return X
        gram = rbf_kernel(X, gamma=GAMMA)
        return gram if request.param == "surface" else np.linalg.cholesky(gram)

    if request.param == "linear":
        return {"kernel": "linear"}, features
    return {"gamma": GAMMA, "kernel_form": request.param}, features


def graph_laplacian(X, neighbours, sigma):
    joined = kneighbors_graph(X, neighbours).toarray()
    weights = np.exp(-cdist(X, X, "sqeuclidean") / (2 * sigma**2))
    return laplacian(np.maximum(joined, joined.T) * weights)


def weighted_linear_loss(f, A, B, C=C):
    optimum(sq(f(A)) / 2 + REG / 2 * f.ridge + C * len(A) / (len(A) + len(B)) * cp.sum(1 + f(B)))
    e = 1 + f(B).value
    return C * np.where(e > np.abs(e).mean(), 1e-5, 1) @ (1 + f(B))


def smooth_loss(f, A, B):
    distance = np.linalg.norm(B - B.mean(axis=0), axis=1)
    t = 1 + f(B)
    p = (t + cp.norm(cp.vstack([t, np.full(len(B), 2 * 0.3)]), axis=0)) / 2
    return C / 2 * (1 - distance / (distance.max() + 0.05)) @ cp.square(cp.pos(p))


TWIN_LOSSES = {
    "TBSVM": ({}, lambda f, A, B: C * hinge(1 + f(B))),
    "TWSVM": ({}, lambda f, A, B: C * hinge(1 + f(B))),
    "LSTSVM": ({}, lambda f, A, B: C / 2 * sq(1 + f(B))),
    "WLTSVM": ({}, weighted_linear_loss),
    "SmoothTWSVM": ({"mu": 0.3, "delta": 0.05}, smooth_loss),
}


@pytest.mark.parametrize("name", TWIN_LOSSES)
def test_twin_planes(name, kernel):
    (settings, features), (extra, loss) = kernel, TWIN_LOSSES[name]
    X, y = blobs(11, 14, spread=0.5)
    model = getattr(models, name)(C=C, reg=REG, **settings, **extra).fit(X, y)
    P = features(X)
    for own, sign in ((1, 1), (0, -1)):
        f, A, B = Affine(P.shape[1]), P[y == own], P[y != own]
        optimum(sq(f(A)) / 2 + REG / 2 * f.ridge + loss(f, A, B))
        assert_close(model.plane_values(X)[:, own], sign * f(P).value, 1e-4)


def test_the_weighted_linear_loss_sets_outliers_aside():
    X, y = blobs(11, 14, spread=0.5)
    model, f = models.WLTSVM(kernel="linear", C=0.5, reg=REG).fit(X, y), Affine(3)
    A, B = X[y == 1], X[y == 0]
    optimum(sq(f(A)) / 2 + REG / 2 * f.ridge + weighted_linear_loss(f, A, B, 0.5))
    assert set(model.problems(X, y)[0].arguments[-1]) == {1e-5, 1}
    assert_close(model.plane_values(X)[:, 1], f(X).value, 1e-6)


def test_class_weighted_lstsvm():
    X, y = blobs(5, 9, 16)
    model = OneVsAll(models.LSTSVM(kernel="linear", C=C, reg=0, class_weight="balanced")).fit(X, y)
    s = len(y) / (3 * np.bincount(y)[y])
    for k in range(3):
        f, own = Affine(3), y == k
        optimum(s[own] @ f(X[own]) ** 2 / 2 + C / 2 * s[~own] @ (1 + f(X[~own])) ** 2)
        assert_close(model.distances(X)[:, k], np.abs(f(X).value))


def test_laplacian_twin_planes(kernel):
    settings, features = kernel
    X, y = blobs(14, 16)
    y[::3] = -1
    graph = {"n_neighbors": 4, "sigma": 1.5, "reg_graph": 0.6}
    model = models.LapTWSVM(C=C, reg=REG, **graph, **settings).fit(X, y)
    P = features(X)
    f = Affine(P.shape[1])
    roughness = cp.quad_form(f(P), graph_laplacian(X, 4, 1.5), assume_PSD=True)
    optimum(
        sq(f(P[y == 1])) / 2 + C * hinge(1 + f(P[y == 0])) + REG / 2 * f.ridge + 0.3 * roughness
    )
    assert_close(model.plane_values(X)[:, 1], f(P).value)


@pytest.mark.parametrize("name", ["TwinKSVC", "LSTKSVC", "LapLSTKSVC"])
def test_pair_and_rest(name, kernel):
    settings, features = kernel
    X, y = blobs(7, 9, 11)
    model = getattr(models, name)(C=C, C_rest=0.8, reg=REG, epsilon=0.25, **settings)
    loss = hinge if name == "TwinKSVC" else lambda v: sq(v) / 2
    L = np.zeros((len(y), len(y)))
    if name == "LapLSTKSVC":
        y[::4], L = -1, graph_laplacian(X, 4, 1.5)
        model.set_params(n_neighbors=4, sigma=1.5, reg_graph=1)
    P, total = features(X), 0
    for own, other, rest in permutations(range(3)):
        f = Affine(P.shape[1])
        cost = sq(f(P[y == own])) + REG * f.ridge + cp.quad_form(f(P), L, assume_PSD=True)
        total += optimum(
            cost / 2 + C * loss(1 + f(P[y == other])) + 0.8 * loss(0.75 + f(P[y == rest]))
        )
    assert_close(model.fit(X, y).certificate_.primal, total)


@pytest.mark.parametrize("name", ["PTSVM", "LSPTSVM"])
def test_projections_by_deflation(name, kernel):
    settings, features = kernel
    X, y = blobs(8, 9, 10, features=4)
    model = OneVsAll(getattr(models, name)(C=C, reg=REG, n_axes=3, **settings)).fit(X, y)
    loss = hinge if name == "PTSVM" else lambda v: sq(v) / 2
    P = features(X)
    for k in range(3):
        rows, axes = P, []
        for _ in range(3):
            w, centred = cp.Variable(P.shape[1]), rows - rows[y == k].mean(axis=0)
            optimum(
                sq(centred[y == k] @ w) / 2 + C * loss(1 - centred[y != k] @ w) + REG / 2 * sq(w)
            )
            axes.append(w.value / np.linalg.norm(w.value))
            rows = rows - np.outer(rows @ axes[-1], axes[-1])
        expected = np.linalg.norm((P - P[y == k].mean(axis=0)) @ np.transpose(axes), axis=1)
        assert_close(model.distances(X)[:, k] * np.sqrt(3), expected, 1e-4)


def sphere_ratios(P, a, t):
    return ((P - a.value) ** 2).sum(axis=1) / (t.value + a.value @ a.value)


def test_twin_hyperspheres(kernel):
    settings, features = kernel
    X, y = blobs(11, 14)
    P, nu, ratios = features(X), 0.4, []
    for k in range(2):
        a, t, A, B = cp.Variable(P.shape[1]), cp.Variable(), P[y == k], P[y != k]
        loss = C * hinge((A**2).sum(axis=1) - 2 * A @ a - t) / len(A)
        optimum((1 - nu) * sq(a) + 2 * nu * B.mean(axis=0) @ a + t + loss)
        ratios.append(sphere_ratios(P, a, t))
    model = models.TwinHypersphere(C=C, nu=nu, **settings).fit(X, y)
    assert_close(model.decision_function(X), ratios[0] - ratios[1], 1e-4)


def test_thksvm(kernel):
    settings, features = kernel
    X, y = blobs(7, 9, 11)
    P, nu = features(X), 0.4
    model = models.THKSVM(C=C / nu, nu=nu, **settings).fit(X, y)
    for k in range(3):
        a, t, A, B = cp.Variable(P.shape[1]), cp.Variable(), P[y == k], P[y != k]
        loss = C * hinge(t + 2 * A @ a - (A**2).sum(axis=1)) / len(A)
        optimum((1 - nu) * sq(a) - 2 * B.mean(axis=0) @ a - nu * t + loss)
        assert_close(model.decision_function(X)[:, k], sphere_ratios(P, a, t), 1e-4)


def birth(f, A, B):
    return sq(f(B)) / 2 + REG / 2 * f.ridge


ALL_VS_ONE = {
    "MBSVM": ({"reg": REG}, birth),
    "ModifiedMBSVM": (
        {"reg": REG, "reg_spread": 0.8},
        lambda f, A, B: birth(f, A, B) + 0.4 * sq(f(A) - cp.mean(f(A))),
    ),
    "NHCMC": (
        {"C_rest": 0.8, "epsilon": 0.2},
        lambda f, A, B: sq(f.w) / 2 + 0.8 * hinge(cp.abs(f(B)) - 0.2),
    ),
    "L1MBSVM": (
        {"reg": REG},
        lambda f, A, B: cp.norm1(f(B)) + REG * (cp.norm1(f.w) + cp.abs(f.b)),
    ),
}


@pytest.mark.parametrize("name", ALL_VS_ONE)
def test_all_versus_one(name, kernel):
    (settings, features), (extra, terms) = kernel, ALL_VS_ONE[name]
    X, y = blobs(7, 9, 11)
    model = getattr(models, name)(C=C, **settings, **extra)
    if name == "L1MBSVM" and model.kernel_form == "rkhs":
        with pytest.raises(ValueError, match="no coordinates"):
            model.fit(X, y)
        return
    P, total = features(X), 0
    for k in range(3):
        f = Affine(P.shape[1])
        total += optimum(terms(f, P[y == k], P[y != k]) + C * hinge(1 - f(P[y == k])))
    assert_close(model.fit(X, y).certificate_.primal, total)


def test_the_modified_rule_prefers_planes_whose_range_holds_the_sample():
    X, y = blobs(12, 15, 18)
    model = models.ModifiedMBSVM(kernel="linear", distance="raw").fit(X, y)
    probes = 2 * blobs(300, seed=1)[0]
    trained, distances = np.abs(model.plane_values(X)), np.abs(model.plane_values(probes))
    low, high = ([end(trained[y == k, k]) for k in range(3)] for end in (min, max))
    eligible = (low <= distances) & (distances <= high)
    assert not eligible.any(axis=1).all()
    eligible[~eligible.any(axis=1)] = True
    expected = np.where(eligible, distances, -1).argmax(axis=1)
    assert (expected != distances.argmax(axis=1)).any()
    assert (model.predict(probes) == expected).all()


def test_one_class_svm_plus(kernel):
    settings, features = kernel
    X, X_star = blobs(27)[0] + 3, blobs(27, features=2, seed=1)[0]
    model = models.OneClassSVMPlus(nu=0.2, reg_star=REG, kernel_star="linear", **settings)
    P, mass = features(X), 0.2 * 27
    w, rho, zeta = cp.Variable(P.shape[1]), cp.Variable(), cp.Variable(27, nonneg=True)
    phi = Affine(2)
    cost = mass / 2 * sq(w) + REG / 2 * sq(phi.w) - mass * rho + cp.sum(phi(X_star) + zeta)
    optimum(cost, P @ w >= rho - phi(X_star), phi(X_star) + zeta >= 0)
    assert_close(model.fit(X, X_star=X_star).decision_function(X), (P @ w - rho).value, 1e-4)
    assert_close(model.correcting_values(X_star)[:, 0], phi(X_star).value, 1e-4)


def test_twin_svm_plus(kernel):
    settings, features = kernel
    X, y = blobs(11, 14, spread=0.5)
    X_star = X[:, :2] ** 2
    model = models.TwinSVMPlus(C=C, reg=REG, theta=3, kernel_star="linear", **settings)
    P = features(X)
    f, phi, Z = Affine(P.shape[1]), Affine(2), X_star[y == 0]
    loss = sq(phi.w) / 2 + C * cp.sum(phi(Z)) + 3 * C * hinge(1 + f(P[y == 0]) - phi(Z))
    optimum(sq(f(P[y == 1])) / 2 + REG / 2 * f.ridge + loss, phi(Z) >= 0)
    assert_close(model.fit(X, y, X_star=X_star).plane_values(X)[:, 1], f(P).value, 1e-4)
    assert model.correcting_values(X_star).shape == (25, 2, 1)
