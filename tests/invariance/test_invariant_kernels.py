import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV

from twinopt.formulations import SVM, TBSVM
from twinopt.invariance import (
    AveragedKernel,
    Flips,
    JitteredKernel,
    Rotations,
    Translations,
    invariance_defect,
)
from twinopt.invariance.groups import as_group
from twinopt.kernels import KernelSettings
from twinopt.kernels.spaces import kernel_matrix

TURNS = Rotations((8, 8), [90, 180, 270])
TILTS = Rotations((8, 8), [-30, -15, 15, 30])


def lopsided(X, Y):
    """A kernel that turning both its arguments does change."""
    return (X * np.arange(64) / 64) @ Y.T


PAIRWISE = {
    "rbf": lambda x, d: np.exp(-0.1 * np.sum((x - d) ** 2)),
    "linear": lambda x, d: x @ d,
    "poly": lambda x, d: (0.1 * x @ d + 1) ** 2,
    "sigmoid": lambda x, d: np.tanh(0.1 * x @ d + 1),
    lopsided: lambda x, d: x * np.arange(64) / 64 @ d,
}


def built(builder, X, **settings):
    return KernelSettings(builder, **settings).resolve(X, np.ones(X.shape[0]))


def gram(builder, X, **settings):
    kernel = built(builder, X, **settings)
    return kernel(X, kernel.basis(X, np.arange(X.shape[0])))


def jittered(k, copies_of_x, copies_of_d):
    d = copies_of_d[0]
    return k(min(copies_of_x, key=lambda x: k(x, x) - 2 * k(x, d) + k(d, d)), d)


def averaged(k, copies_of_x, copies_of_d):
    return np.sum([k(x, d) for x in copies_of_x for d in copies_of_d]) / len(copies_of_x)


@pytest.mark.parametrize("group", [TURNS, TILTS, [np.sqrt, np.square]])
@pytest.mark.parametrize("base", PAIRWISE)
@pytest.mark.parametrize(
    ("builder", "naive"), [(JitteredKernel, jittered), (AveragedKernel, averaged)]
)
def test_against_a_naive_loop(builder, naive, base, group, digits):
    X = digits[0][:5]
    orbits = np.stack(as_group(group).orbit(X), axis=1)
    expected = np.array([[naive(PAIRWISE[base], x, d) for d in orbits] for x in orbits])
    for rows in (X,) if callable(base) else (X, sp.csr_array(X)):
        kernel = built(builder(group, base, gamma=0.1), rows, degree=2, coef0=1)
        basis = kernel.basis(rows, np.arange(3))
        assert_allclose(kernel(rows, basis), expected[:, :3], rtol=1e-10)
        assert_allclose(kernel.transposed(rows, basis), expected[:, :3].T, rtol=1e-10)
        assert_allclose(kernel.diagonal(rows), expected.diagonal(), rtol=1e-10)


def test_the_largest_value_is_not_the_nearest_copy_if_lengths_vary():
    X = np.array([[1.0, 0.0]])
    assert gram(JitteredKernel([lambda X: 3 * X], "linear"), X) == 1


@pytest.mark.parametrize("builder", [JitteredKernel, AveragedKernel])
def test_rows_far_from_the_origin_keep_their_digits(builder, halves):
    X = halves[0]
    assert_allclose(gram(builder(TURNS), X + 1e7), gram(builder(TURNS), X), rtol=1e-7)


def test_bands_give_the_same_matrix(digits):
    X = digits[0][:600]
    kernel = built(AveragedKernel(Rotations((8, 8), [15])), X)
    basis = kernel.basis(X, np.arange(600))
    assert_allclose(kernel_matrix(kernel, X, basis, symmetric=True), kernel(X, X))


def test_the_jittered_kernel_is_indefinite_even_for_a_true_group():
    angles = np.radians([0, 45, 90, 135])
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    jitter, average = (
        np.linalg.eigvalsh(gram(builder([np.negative]), X, gamma=0.5))[0]
        for builder in (JitteredKernel, AveragedKernel)
    )
    assert jitter == pytest.approx(-0.124324, abs=1e-6)
    assert average > -1e-12


@pytest.mark.parametrize("group", [TILTS, Translations((8, 8), 1)])
def test_what_is_no_group_gives_neither_symmetry_nor_invariance(group, halves):
    X, y, new = halves
    jitter, average = gram(JitteredKernel(group), X), gram(AveragedKernel(group), X)
    assert np.abs(jitter - jitter.T).max() > 0.05
    assert_allclose(average, average.T)
    assert np.linalg.eigvalsh(average)[0] > -1e-12
    model = TBSVM(kernel=JitteredKernel(group)).fit(X, y)
    assert invariance_defect(model, new, group).largest > 0.1


@pytest.mark.parametrize("builder", [JitteredKernel, AveragedKernel])
@pytest.mark.parametrize("group", [TURNS * Flips((8, 8)), [lambda X: X, np.negative]])
@pytest.mark.parametrize(("base", "components"), [("rbf", None), (laplacian_kernel, 20)])
def test_a_true_group_gives_exact_invariance(builder, group, base, components, halves):
    X, y, new = halves
    model = TBSVM(kernel=builder(group, base), n_components=components).fit(X, y)
    defect = invariance_defect(model, new, group)
    assert defect.changed == 0
    assert defect.largest < 1e-9


def test_a_jittered_model_takes_the_surface_form_and_raw_distances(halves):
    X, y, new = halves
    model = TBSVM(kernel=JitteredKernel(TILTS), gamma=0.2).fit(X, y)
    kernel = built(JitteredKernel(TILTS, gamma=0.2), X)
    by_hand = TBSVM(kernel="linear", distance="raw").fit(kernel(X, X), y)
    expected = by_hand.decision_function(kernel(new, X))
    assert_allclose(model.decision_function(new), expected, atol=1e-6)
    with pytest.raises(ValueError, match="indefinite"):
        model.set_params(kernel_form="rkhs").fit(X, y)


def test_with_the_identity_alone_averaging_changes_nothing(halves):
    X, y, new = halves
    plain, same = (SVM(kernel=kernel).fit(X, y) for kernel in ("rbf", AveragedKernel([])))
    assert_allclose(same.decision_function(new), plain.decision_function(new), atol=1e-7)


def test_the_group_can_be_searched(halves):
    X, y, _ = halves
    grid = {"kernel__group__degrees": [[], [-15, 15]]}
    search = GridSearchCV(TBSVM(kernel=JitteredKernel(TILTS)), grid, cv=2, scoring="roc_auc")
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize("base", ["rbf", "poly"])
def test_jittering_takes_no_more_memory_for_a_larger_group(base, digits):
    X, peaks = digits[0][:200], []
    for size in (4, 40):
        kernel = built(JitteredKernel(Rotations((8, 8), range(1, size + 1)), base), X)
        kernel(X[:1], X)
        tracemalloc.start()
        kernel(X, X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("builder", [JitteredKernel, AveragedKernel])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": Flips((4, 4))}, "16 features, and X has 64"),
        ({"group": "rotations"}, "group must be"),
        ({"group": TURNS, "gamma": -1}, "gamma of"),
        ({"group": TURNS, "kernel": "precomputed"}, "precomputed kernel does not give"),
    ],
)
def test_errors(builder, options, message, halves):
    with pytest.raises(ValueError, match=message):
        TBSVM(kernel=builder(**options)).fit(*halves[:2])
