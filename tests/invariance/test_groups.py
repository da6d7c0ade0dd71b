import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone

from twinopt.invariance import Flips, Functions, Permutations, Rotations, Translations
from twinopt.invariance.elements import is_orthogonal_group

TURNS = Rotations((8, 8), [90, 180, 270])


def pictures(*shape):
    images = np.random.default_rng(0).integers(0, 256, (3, *shape), dtype=np.uint8)
    return images, images.reshape(3, -1)


@pytest.mark.parametrize("shape", [(4, 4), (5, 5), (4, 4, 3)])
def test_quarter_turns_are_exact(shape):
    images, X = pictures(*shape)
    orbit = Rotations(shape, [90, 180, -90]).orbit(X)
    assert len(orbit) == 4
    for turns, moved in enumerate(orbit):
        assert_array_equal(moved.reshape(images.shape), np.rot90(images, turns, (1, 2)))


@pytest.mark.parametrize("shape", [(6, 9), (7, 7, 3)])
def test_other_angles_and_fractional_shifts_agree_with_scipy(shape):
    images, X = pictures(*shape)
    bilinear = {"order": 1, "mode": "grid-constant", "output": float}
    turned = ndimage.rotate(images, 25, (1, 2), reshape=False, **bilinear)
    assert_allclose(Rotations(shape, [25]).orbit(X)[1], turned.reshape(3, -1), atol=1e-9)
    shifted = ndimage.shift(images, (0, 1.5, -2, 0)[: images.ndim], **bilinear)
    assert_allclose(Translations(shape, [(1.5, -2)]).orbit(X)[1], shifted.reshape(3, -1))


def test_wrapped_shifts_flips_and_permutations():
    images, X = pictures(4, 5, 2)
    rolled = Translations((4, 5, 2), [(1, -2)], wrap=True).orbit(X)[1]
    assert_array_equal(rolled, np.roll(images, (1, -2), (1, 2)).reshape(3, -1))
    flipped = Flips((4, 5, 2), vertical=True).orbit(X)
    for axes, moved in zip([(), 2, 1, (1, 2)], flipped, strict=True):
        assert_array_equal(moved, np.flip(images, axes).reshape(3, -1))
    assert_array_equal(Permutations([[1, 2, 0]]).orbit([[5, 6, 7]])[1], [[6, 7, 5]])


@pytest.mark.parametrize(
    ("group", "size"),
    [
        (Rotations((8, 8), []), 1),
        (Rotations((8, 8), [0, 15, 375, 360]), 2),
        (Translations((8, 8), 2), 9),
        (Translations((8, 8), [-1, 1]), 5),
        (TURNS | Flips((8, 8), vertical=True), 6),
        (TURNS * Flips((8, 8), vertical=True), 8),
        (TURNS * [np.negative], 8),
        (Functions([lambda X: X, np.abs, np.sqrt, lambda X: X.clip(0, 255)]), 5),
    ],
)
def test_the_identity_is_first_and_only_built_in_repeats_are_dropped(group, size, halves):
    orbit = group.orbit(halves[0])
    assert len(orbit) == size
    assert_array_equal(orbit[0], halves[0])


def test_a_product_applies_its_right_side_first(halves):
    turn, shift = Rotations((8, 8), [90]), Translations((8, 8), [(1, 0)])
    expected = turn.orbit(shift.orbit(halves[0])[1])[1]
    assert_array_equal((turn * shift).orbit(halves[0])[-1], expected)
    assert_array_equal((turn * shift.elements()[1:]).orbit(halves[0])[-1], expected)


def test_bytes_do_not_overflow_and_inputs_are_not_changed():
    def brighten(X):
        X += 100
        return X

    _, X = pictures(2, 2)
    before = X.astype(float)
    orbit = Functions([brighten]).orbit(X)
    assert_array_equal(orbit, [before, before + 100])
    assert_array_equal(X, before)


def test_a_function_may_refuse_rows_outside_its_domain(halves):
    def darken(X):
        if X.min() < 0:
            raise ValueError("Pixels must not be negative")
        return X**2

    assert_array_equal(Functions([darken]).orbit(halves[0])[1], halves[0] ** 2)


def test_sparse_rows_stay_sparse(halves):
    group = Rotations((8, 8), [20]) | [np.square]
    X = halves[0]
    for sparse, expected in zip(group.orbit(sp.coo_matrix(X)), group.orbit(X), strict=True):
        assert_allclose(sparse.toarray(), expected)


@pytest.mark.parametrize(
    ("group", "closed"),
    [
        (TURNS * Flips((8, 8)), True),
        (Translations((8, 8), [(0, 2), (0, 4), (0, 6)], wrap=True), True),
        (Rotations((8, 8), [90]), False),
        (Rotations((8, 8), [120, 240]), False),
        (Translations((8, 8), 1), False),
    ],
)
def test_true_groups_are_recognised(group, closed):
    assert is_orthogonal_group(group.elements(), 64) == closed


def test_groups_are_good_parameters():
    group = Rotations((8, 8), [15, 30]) | Functions([np.negative])
    assert group == clone(group) == pickle.loads(pickle.dumps(group))
    assert len({TURNS, Rotations([8, 8], np.arange(90.0, 360, 90)), Rotations((8, 8), [90])}) == 2
    assert repr(TURNS) == "Rotations(degrees=[90, 180, 270], shape=(8, 8))"
    assert (group.n_features, len(group), Functions([np.negative]).n_features) == (64, 4, None)
    assert len(group.set_params(left__degrees=[15])) == 3


@pytest.mark.parametrize(
    ("group", "message"),
    [
        (Rotations((28, 28), [15]), "784 features, and X has 64"),
        (Rotations(64, [15]), "shape must be"),
        (Rotations((8, 8), 15), "degrees must list"),
        (Rotations((8, 8), [np.nan]), "degrees must list"),
        (Translations((8, 8), -1), "pixels must be"),
        (Translations((8, 8), [(1, 2, 3)]), "pixels must be"),
        (Translations((8, 8), 8), "out of its frame"),
        (Permutations([[0, 0, 1]]), "list of permutations"),
        (Permutations([[0, 1], [0]]), "list of permutations"),
        (TURNS | Flips((4, 4)), "on 64 and on 16 features"),
        (Functions(np.negative), "list of functions"),
        (Functions([lambda X: X[:, 1:]]), "turned shape"),
        (Functions([lambda x: x[::-1]]), "mixes its rows"),
        (Functions([lambda x: x.reshape(8, 8).T.ravel()]), "one sample a row"),
        (Functions([lambda X: X * np.nan]), "NaN"),
    ],
)
def test_a_faulty_group_is_named(group, message, halves):
    with pytest.raises(ValueError, match=message):
        group.orbit(halves[0])
