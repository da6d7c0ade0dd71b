import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs

from twinopt.formulations import LSTKSVC, LSTSVM, LapLSTKSVC, TwinKSVC
from twinopt.solvers.dense import keys, reduction

X, y = make_blobs(90, centers=4, cluster_std=3, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(y))


@pytest.mark.parametrize(
    ("model", "factorisations"),
    [
        (LSTKSVC(), 1),
        (LSTKSVC(C=2), 4),
        (LSTKSVC(C=2, C_rest=3), 12),
        (LapLSTKSVC(), 1),
        (LapLSTKSVC(C=2), 4),
        (LSTSVM(C=2), 12),
        (TwinKSVC(), 4),
    ],
    ids=repr,
)
def test_planes_with_the_same_squares_share_a_factor(model, factorisations, monkeypatch):
    apart, calls = clone(model).fit(X, y, WEIGHTS), []

    def counted(function):
        return lambda matrix: calls.append(1) or function(matrix)

    monkeypatch.setattr(keys, "_WORTH_ASKING", 0)
    for name in ("cholesky", "Whitening"):
        monkeypatch.setattr(reduction, name, counted(getattr(reduction, name)))
    shared = clone(model).fit(X, y, WEIGHTS)
    assert (len(calls), shared.certificate_.solver) == (factorisations, "dense")
    np.testing.assert_allclose(shared.plane_values(X), apart.plane_values(X), atol=1e-7)
