"""What is called exactly invariant is so under every option, and for a user's own functions."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from twinopt.formulations import L1MBSVM, PTSVM, SVM, TBSVM, LapTWSVM, TwinHypersphere
from twinopt.invariance import (
    AveragedKernel,
    Flips,
    Functions,
    JitteredKernel,
    LatentGroup,
    Rotations,
    VirtualSV,
    invariance_defect,
)
from twinopt.kernels import KernelSettings
from twinopt.multiclass import DAG, BinaryTree

TURNS = Rotations((8, 8), [90, 180, 270])
#: As a user writes them, so that the identity is there twice.
WRITTEN = [
    lambda X, k=k: np.rot90(X.reshape(-1, 8, 8), k, (1, 2)).reshape(-1, 64) for k in range(4)
]
GROUPS = {"built in": TURNS, "written": WRITTEN, "product": Functions(WRITTEN[1:3]) * WRITTEN[:2]}
OPTIONS = [
    {"n_components": 25},
    {"kernel_form": "surface"},
    {"kernel_form": "surface", "n_components": 25},
]

each_group = pytest.mark.parametrize("group", GROUPS.values(), ids=GROUPS)


def assert_invariant(model, new, group):
    defect = invariance_defect(model, new, group)
    assert defect.changed == 0
    assert defect.largest < 1e-8


@each_group
@pytest.mark.parametrize(
    "base",
    [
        *(TBSVM(**options) for options in OPTIONS),
        L1MBSVM(),
        L1MBSVM(kernel="linear"),
        LapTWSVM(),
        DAG(TBSVM(n_components=25), metric="mahalanobis"),
        BinaryTree(SVM(n_components=25)),
    ],
    ids=repr,
)
def test_virtual_rows_alone(base, group, digits):
    X, y = digits[0], digits[1][:60] % 3
    if isinstance(base, LapTWSVM):
        y[::2] = -1
    assert_invariant(VirtualSV(base, group, originals=False).fit(X[:60], y), X[900:960], group)


@each_group
@pytest.mark.parametrize("options", [{}, *OPTIONS], ids=str)
@pytest.mark.parametrize("builder", [JitteredKernel, AveragedKernel])
@pytest.mark.parametrize("model", [TBSVM, PTSVM, TwinHypersphere])
def test_kernels(model, builder, options, group, halves):
    X, y, new = halves
    assert_invariant(model(kernel=builder(group), **options).fit(X, y), new, group)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_latent_elements(options, halves):
    X, y, new = halves
    assert_invariant(LatentGroup(TBSVM(**options), WRITTEN).fit(X, y), new, WRITTEN)


@pytest.mark.parametrize(
    "over",
    [
        lambda group: VirtualSV(TBSVM(), group),
        lambda group: TBSVM(kernel=AveragedKernel(group)),
        lambda group: TBSVM(kernel=AveragedKernel(group, "linear")),
    ],
)
def test_a_repeated_function_changes_no_model(over, halves):
    X, y, new = halves
    expected = over(TURNS).fit(X, y).decision_function(new)
    written = over(WRITTEN).fit(sp.csr_array(X), y)
    assert_allclose(written.decision_function(sp.csr_array(new)), expected, atol=1e-6)


@pytest.mark.parametrize("group", [Rotations((8, 8), [15]), [lambda X: np.log(X + 0.5)], [np.sqrt]])
def test_without_a_true_group_the_second_fit_answers_as_it_is(group, halves):
    X, y, new = halves
    model = VirtualSV(TBSVM(), group, originals=False).fit(X, y)
    assert_array_equal(model.decision_function(new), model.model_.decision_function(new))


@pytest.mark.parametrize("builder", [JitteredKernel, AveragedKernel])
def test_a_group_is_not_applied_to_whitened_rows(builder, halves):
    with pytest.raises(ValueError, match="acts on rows as they were given"):
        DAG(SVM(kernel=builder(Flips((8, 8)))), metric="mahalanobis").fit(*halves[:2])


def recode(X):
    """Swaps the codes 7 and 9, and leaves any other number."""
    return X + 2 * (X == 7) - 2 * (X == 9)


@pytest.mark.parametrize("seen", [[6, 7, 8], [5, 6, 8]], ids=["acts in training", "only later"])
@pytest.mark.parametrize(
    "model",
    [
        VirtualSV(TBSVM(), [recode], originals=False),
        LatentGroup(TBSVM(), [recode]),
        TBSVM(kernel=JitteredKernel([recode])),
        TBSVM(kernel=AveragedKernel([recode])),
    ],
    ids=["virtual", "latent", "jittered", "averaged"],
)
def test_a_function_that_moves_few_rows_is_kept(model, seen):
    rng = np.random.default_rng(0)
    X, new = rng.choice(seen, (40, 3)), rng.integers(5, 10, (50, 3))
    model.fit(X, X[:, 0] == 8)
    assert_allclose(model.decision_function(recode(new)), model.decision_function(new), atol=1e-9)
    assert invariance_defect(TBSVM().fit(X, X[:, 0] == 8), new, [recode]).largest > 0.1


def test_functions_see_only_the_users_rows(halves):
    X, seen = halves[0], []
    Functions([lambda rows: seen.extend(rows.tolist()) or rows]).orbit(X)
    assert set(map(tuple, seen)) == set(map(tuple, X))


def test_equally_near_copies_give_one_value():
    X, basis = np.array([[0.0], [2.0]]), np.array([[1.0]])
    kernel = KernelSettings(JitteredKernel([lambda X: 2 - X], "linear")).resolve(X, np.ones(2))
    assert_array_equal(kernel(X, basis), [[2], [2]])


def test_an_averaged_kernel_is_a_fit_to_every_copy(halves):
    X, y, new = halves
    copies = SVM(gamma=0.1).fit(np.vstack(TURNS.orbit(X)), np.tile(y, 4))
    averaged = SVM(kernel=AveragedKernel(TURNS), gamma=0.1).fit(X, y)
    assert_allclose(averaged.decision_function(new), copies.decision_function(new), atol=1e-5)
    mean = SVM(kernel=AveragedKernel(TURNS, scale=1), gamma=0.1, C=4).fit(X, y)
    assert_allclose(mean.decision_function(new), copies.decision_function(new), atol=1e-5)
