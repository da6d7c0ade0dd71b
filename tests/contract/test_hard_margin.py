"""An infinite C is the limit of large ones, on every route."""

import numpy as np
import pytest
from contract_models import FORMULATIONS, changed, each, fitted
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

from twinopt import FormulationError, NotSolvedError
from twinopt.formulations import SVM, TBSVM, WLTSVM

X, y = make_blobs(24, centers=[[0, 4], [4, 0]], cluster_std=0.6, random_state=0)
NAMES = ("SVM", "TBSVM", "TwinKSVC", "MBSVM", "L1MBSVM", "PTSVM", "LapTWSVM", "TwinHypersphere")
HINGES = {name: FORMULATIONS[name] for name in NAMES}


@pytest.mark.parametrize("route", [{}, {"solver": "CLARABEL"}, {"form": "dual"}], ids=str)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@each(HINGES)
def test_it_is_the_model_of_a_large_C(model, kernel, route):
    large = fitted(changed(model, kernel=kernel, C=1e4), X, y)
    hard = fitted(changed(model, kernel=kernel, C=np.inf, **route), X, y)
    assert hard.certificate_.primal == pytest.approx(large.certificate_.primal, rel=1e-5)
    assert_allclose(hard.decision_function(X), large.decision_function(X), rtol=5e-3, atol=5e-3)


def test_weights_change_nothing():
    model = SVM(kernel="linear", C=np.inf)
    plain = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(X, y, np.linspace(0.2, 2, len(y))).decision_function(X), plain)


@pytest.mark.parametrize("route", [{}, {"solver": "CLARABEL"}, {"form": "dual"}], ids=str)
def test_inseparable_rows_are_named_as_the_cause(route):
    with pytest.raises(NotSolvedError, match="hard margin, which needs separable"):
        SVM(kernel="linear", C=np.inf, **route).fit(X, np.arange(len(y)) % 2)


@pytest.mark.parametrize("model", [WLTSVM(C=np.inf), WLTSVM(reg=np.inf, C=np.inf)], ids=repr)
def test_a_loss_without_a_floor_has_no_limit(model):
    with pytest.raises(FormulationError, match="infinite weight"):
        model.fit(X, y)


def test_it_takes_the_dense_route():
    assert TBSVM(C=np.inf).fit(X, y).certificate_.solver == "dense"
