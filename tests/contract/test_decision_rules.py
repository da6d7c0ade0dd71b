import numpy as np
import pytest
from contract_models import FORMULATIONS, each, fitted, standard
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier
from sklearn.svm import OneClassSVM

from twinopt.formulations import TBSVM, OneClassSVMPlus
from twinopt.multiclass import DAG, OneVsAll

OVERRIDABLE = {name: model for name, model in FORMULATIONS.items() if is_classifier(model)}


@pytest.mark.parametrize("sizes", [(14, 11), (14, 11, 9)], ids=str)
@each(OVERRIDABLE | {"DAG": DAG(TBSVM()), "OneVsAll": OneVsAll(TBSVM())})
def test_predict_follows_an_overridden_decision_function(model, sizes):
    class Contrary(type(model)):
        def decision_function(self, X):
            return -super().decision_function(X)

    X, y = standard(sizes)
    contrary = fitted(Contrary(**model.get_params(deep=False)), X, y + 5)
    usual = fitted(model, X, y).decision_function(X)
    expected = 5 + (usual.argmin(axis=1) if len(sizes) > 2 else usual < 0)
    assert_array_equal(contrary.predict(X), expected)
    assert contrary.score(X, expected) == 1


def test_scores_that_are_not_one_per_class_are_refused():
    class Summed(TBSVM):
        def decision_function(self, X):
            return super().decision_function(X).sum(axis=1)

    X, y = standard()
    with pytest.raises(ValueError, match="each of the 3 classes"):
        Summed().fit(X, y).predict(X)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
@pytest.mark.parametrize("settings", [{}, {"solver": "CLARABEL"}, {"kernel": "poly"}], ids=str)
def test_a_novelty_detector_without_a_direction_refuses(settings, unit):
    half = unit * standard()[0]
    model = OneClassSVMPlus(**{"kernel": "linear", "spaces": []} | settings)
    with pytest.raises(ValueError, match=r"w = 0.*surround the origin"):
        model.fit(np.vstack([half, -half]))


def test_one_far_row_does_not_make_every_sample_normal():
    X = standard()[0] + 4
    rows = np.vstack([X, np.full(3, 1e4)])
    ours, theirs = OneClassSVMPlus(kernel="linear", spaces=[]), OneClassSVM(kernel="linear")
    probes = np.vstack([X / 3, X * 3])
    assert_array_equal(ours.fit(rows).predict(probes), theirs.fit(rows).predict(probes))
