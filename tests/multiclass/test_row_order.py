"""Where classes weigh the same, neither the rows' order nor the labels may break the tie."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from twinopt.formulations import TBSVM
from twinopt.multiclass import DAG, BinaryTree, OneVsAll

rng = np.random.default_rng(0)
LABELS = np.arange(48) % 4
HALF = rng.normal(size=(24, 3)) * rng.uniform(0.3, 3, (4, 3))[LABELS[:24]]
ROWS = {"scattered": rng.normal(size=(48, 3)), "one mean": np.vstack([HALF, -HALF])}
NEW = rng.normal(size=(60, 3))


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
@pytest.mark.parametrize("X", ROWS.values(), ids=ROWS)
@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        (DAG, {}),
        (DAG, {"order": "gap", "confidence": 0.3}),
        (BinaryTree, {}),
        (BinaryTree, {"split": "balanced"}),
        (BinaryTree, {"split": "partial"}),
    ],
)
def test_equal_classes(strategy, options, X, kernel):
    def answers(rows, names):
        given = [rbf_kernel(Z, X[rows]) if kernel == "precomputed" else Z for Z in (X[rows], NEW)]
        model = strategy(TBSVM(kernel=kernel), **options).fit(given[0], names[LABELS[rows]])
        return np.argsort(names)[model.order_], model.decision_function(given[1])[:, names]

    order, scores = answers(np.arange(48), np.arange(4))
    for shuffle in map(np.random.default_rng, range(3)):
        other_order, other_scores = answers(shuffle.permutation(48), shuffle.permutation(4))
        assert_array_equal(other_order, order)
        assert_allclose(other_scores, scores, atol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
def test_of_two_flat_planes_the_heavier_class_wins(clouds, solver):
    gram, new = clouds.X @ clouds.X.T, clouds.new @ clouds.X.T
    model = OneVsAll(TBSVM(kernel="precomputed", solver=solver)).fit(gram, clouds.y)
    assert_allclose(model.distances(new)[:, [2, 4]], 1, atol=1e-6)
    assert set(model.predict(new)) == {0, 1, 3, 4}
