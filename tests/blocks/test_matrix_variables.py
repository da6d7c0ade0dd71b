"""Each problem is stated on `Features` and on plain numbers, where Clarabel solves it."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

from twinopt.blocks import Features
from twinopt.fitting.coordinates import plainly_invariant
from twinopt.kernels.functions import Gaussian
from twinopt.kernels.spaces import KernelSpace, Space
from twinopt.solvers.prices import prices
from twinopt.solvers.route import attempt
from twinopt.solvers.settings import Settings
from twinopt.solvers.ties import Roles, settle_result, settle_values

ROLES = Roles(weights=("w",), augmented=("z",), first=("b",))
K = 3


def data(size=45):
    return make_blobs(size, centers=K, cluster_std=3, random_state=1)


def space_of(kernel, X):
    return Space(X) if kernel == "linear" else KernelSpace(X, Gaussian(0.1))


def one_hot_ridge(A, H, y):
    Z, targets = cp.Variable((H.shape[1], K), name="Z"), np.eye(K)
    misses = (cp.sum(cp.square(H[y == k] @ Z - targets[[k]]), axis=1) for k in range(K))
    loss = sum(np.linspace(1, 2, miss.size) @ miss for miss in misses)
    return loss + cp.sum_squares(Z), []


def ridge_with_free_biases(A, H, y):
    Z = cp.Variable((H.shape[1], K), name="Z")
    return cp.sum_squares(H @ Z - np.eye(K)[y]) + cp.sum_squares(Z[:-1]), []


def ridge_with_slacks(A, H, y):
    Z, E = cp.Variable((H.shape[1], K), name="Z"), cp.Variable((len(y), K), name="E")
    fit = A @ Z[:-1] + Z[-1:] + E == np.eye(K)[y]
    return cp.sum_squares(E) + cp.norm(Z, "fro") ** 2, [fit]


def crammer_singer_by_pairs(A, H, y):
    Z = cp.Variable((H.shape[1], K), name="Z")
    xi = [cp.Variable(np.sum(y == j), name=f"xi_{j}", nonneg=True) for j in range(K)]
    pairs = [(j, k) for j in range(K) for k in range(K) if j != k]
    margins = [H[y == j] @ (Z[:, j] - Z[:, k]) >= 1 - xi[j] for j, k in pairs]
    return cp.sum_squares(Z) / 2 + sum(map(cp.sum, xi)), margins


def _excess(scores, y):
    own = cp.sum(cp.multiply(np.eye(K)[y], scores), axis=1, keepdims=True)
    return scores - own + 1 - np.eye(K)[y]


def crammer_singer_with_biases(A, H, y):
    W, b = cp.Variable((A.shape[1], K), name="W"), cp.Variable((1, K), name="b")
    xi = cp.Variable((len(y), 1), name="xi")
    return cp.sum(cp.square(W)) / 2 + cp.sum(xi), [_excess(A @ W + b, y) <= xi]


def crammer_singer_as_a_maximum(A, H, y):
    Z = cp.Variable((H.shape[1], K), name="Z")
    return cp.sum_squares(Z) / 2 + cp.sum(cp.max(_excess(H @ Z, y), axis=1)), []


def hinges_by_column(A, H, y):
    Z = cp.Variable((H.shape[1], K), name="Z")
    losses = [cp.pos(1 - cp.multiply(2 * (y == k) - 1, H @ Z[:, k])) for k in range(K)]
    ridge = cp.sum_squares(Z[:-1, :]) / 100
    return sum(map(cp.sum, losses)) / 1000 + ridge, [cp.sum(Z[-1]) == 0]


def joint_twin_planes(A, H, y):
    Z = cp.Variable((H.shape[1], K), name="Z")
    own = sum(cp.sum_squares(H[y == k] @ Z[:, k]) for k in range(K))
    return own + cp.sum(cp.pos(_excess(H @ Z, y))) + cp.sum_squares(Z[:-1]) + cp.sum(Z[-1] ** 2), []


def tasks(A, H, y):
    z = [cp.Variable(H.shape[1], name=f"z_{k}") for k in range(K)]
    losses = [cp.sum(cp.pos(1 - (-1) ** k * H[y == k] @ (z[0] + 2 * z[k]))) for k in (1, 2)]
    return sum(losses) + sum(map(cp.sum_squares, z)), []


def vector_in_two_parts(A, H, y):
    z = cp.Variable(H.shape[1], name="z")
    loss = cp.sum_squares(A[y == 0] @ z[:-1] + z[-1]) + cp.sum(cp.pos(1 + H[y > 0] @ z))
    return loss + cp.sum_squares(z[:-1]), []


def differences(A, H, y):
    w, own, other = cp.Variable(A.shape[1], name="w"), A[y == 0], A[y == 1]
    mean, far = (np.full(len(rows), 1 / len(rows)) @ rows for rows in (own, other))
    spread = cp.sum_squares((own - mean) @ w) + cp.sum_squares((2 * own - other)[::2] @ w)
    pushes = cp.pos(1 - (other - mean) @ w)
    return spread + cp.sum(pushes) + cp.sum_squares(w) - sum([far, -mean]) @ w, []


MODELS = [
    *(one_hot_ridge, ridge_with_free_biases, ridge_with_slacks, hinges_by_column),
    *(crammer_singer_by_pairs, crammer_singer_with_biases, crammer_singer_as_a_maximum),
    *(joint_twin_planes, tasks, vector_in_two_parts, differences),
]


def stated(model, space, y, numbers=False):
    A, H = (Features.of(space, np.arange(len(y)), augmented) for augmented in (False, True))
    cost, constraints = model(*((np.asarray(A), np.asarray(H)) if numbers else (A, H)), y)
    return cp.Problem(cp.Minimize(cost), constraints), A, H


def refuse_to_factor(*_):
    raise AssertionError("The kernel was factored.")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("model", MODELS)
def test_the_dense_route_matches_a_script_on_numbers_without_factoring(model, kernel, monkeypatch):
    X, y = data()
    script, *numbers = stated(model, space_of(kernel, X), y, numbers=True)
    script.solve("CLARABEL", canon_backend="SCIPY")
    expected = {v.name(): v.value for v in script.variables()}

    problem, A, H = stated(model, space := space_of(kernel, X), y)
    monkeypatch.setattr(KernelSpace, "_factor", refuse_to_factor)
    assert kernel == "linear" or plainly_invariant(problem, ("w", "z"))
    result = settle_result(attempt(problem, Settings()), ROLES, 1e-6)
    assert (result.certificate.solver, result.certificate.ok) == ("dense", True)
    assert result.certificate.primal == pytest.approx(script.value, rel=1e-6)
    found = prices(result).weights
    assert found
    for name, weights in found.items():
        value = pickle.loads(pickle.dumps(result.value(problem.var_dict[name])))
        assert value.shape == expected[name].shape
        value = result.value(problem.var_dict[name])
        w, w_expected = (v[:-1] if weights.augmented else v for v in (value, expected[name]))
        assert_allclose(A @ w, numbers[0] @ w_expected, atol=1e-3)
        assert_allclose(A @ w, space.gram @ weights.coefficients, atol=1e-4)
        if weights.augmented:
            assert_allclose(H @ value, A @ w + value[-1], atol=1e-9)
        if value.ndim == 2:
            rows = H if weights.augmented else A
            assert_allclose(rows @ value[:, 1], (rows @ value)[:, 1], atol=1e-9)
    monkeypatch.undo()
    for name in found:
        value, rows = result.value(problem.var_dict[name]), H if found[name].augmented else A
        assert_allclose(np.asarray(rows) @ np.asarray(value), rows @ value, atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("model", MODELS)
def test_the_conic_route_settles_on_the_same_point_with_the_same_expansion(model, kernel):
    X, y = data(24)
    problem, *_ = stated(model, space := space_of(kernel, X), y)
    dense = settle_result(attempt(problem, Settings()), ROLES, 1e-6)
    conic = attempt(problem, Settings("CLARABEL"))
    values = {v.name(): conic.value(v) for v in problem.variables()}
    values, certificate = settle_values(problem, values, conic.certificate, ROLES, 1e-6)
    assert certificate.ok
    for name, variable in problem.var_dict.items():
        assert_allclose(np.ravel(values[name]), np.ravel(dense.value(variable)), atol=1e-3)
    for name, weights in prices(dense).weights.items():
        other = prices(conic).weights[name].coefficients
        assert_allclose(space.gram @ other, space.gram @ weights.coefficients, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("model", [MODELS[0], *MODELS[4:7]])
def test_a_few_hundred_rows_are_certified(model, kernel):
    X, y = data(300)
    certificate = attempt(stated(model, space_of(kernel, X), y)[0], Settings()).certificate
    assert (certificate.solver, certificate.ok) == ("dense", True)


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("augmented", [False, True])
def test_sums_of_features_are_the_sums_of_their_numbers(stored, augmented):
    X, mixing = data()[0], np.random.default_rng(0).normal(size=20)
    H = Features.of(Space(stored(X)), np.arange(45), augmented)

    def sums(H):
        centred = H[:20] - mixing @ H[25:]
        return [centred, (centred + 2 * H[5:25])[::3], mixing @ centred - mixing @ H[1:21]]

    for lazy, numbers in zip(sums(H), sums(np.asarray(H)), strict=True):
        assert isinstance(lazy, Features)
        assert_allclose(np.asarray(lazy), numbers, atol=1e-9)


@pytest.mark.parametrize(
    "term",
    [
        lambda Z, v: cp.norm1(Z[:, 0]),
        lambda Z, v: cp.sum(cp.norm(Z, 2, axis=1)),
        lambda Z, v: cp.sum_squares(Z[1:]),
        lambda Z, v: cp.sum_squares(Z[:-1][:-1]),
        lambda Z, v: cp.sum_squares(Z[:, 0] - 1),
        lambda Z, v: cp.sum_squares(Z[:, 0] - v) + cp.norm1(v),
        lambda Z, v: cp.sum_squares(cp.multiply(np.arange(v.size), Z[:, 0])),
        lambda Z, v: cp.sum_squares(Z[0]),
        lambda Z, v: Z[:-1][-1, 0],
    ],
)
def test_single_entries_of_a_matrix_are_not_plainly_invariant(term):
    H = Features.of(space_of("rbf", data()[0]), np.arange(45), augmented=True)
    Z, v = cp.Variable((46, K), name="Z"), cp.Variable(46)
    assert not plainly_invariant(cp.Problem(cp.Minimize(cp.sum_squares(H @ Z) + term(Z, v))), ())
