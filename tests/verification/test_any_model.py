import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_iris
from verification import declared
from verification.declared import Universum, Views

import twinopt
from twinopt import verify
from twinopt.formulations import SVM, SVMPlus
from twinopt.verification.real_data import fit_real_data

FEW = 0.15


def rerun(result):
    exec(result.counterexample.code, names := {})
    return names["report"]


@pytest.mark.parametrize(
    "name",
    [
        *("Quantile", "Bounds", "Joint", "Views", "Tasks"),
        *("Tangents", "Centres", "Universum", "Clusters", "Labels"),
    ],
)
def test_whatever_a_model_declares_is_drawn(name):
    result = verify(model := getattr(declared, name), FEW)
    assert result.ok and result.most_rows > 100, result
    assert fit_real_data(model).certificate.ok


def test_views_get_the_columns_that_they_name():
    assert verify(Views(views=[[0, 6], [3]]), FEW).ok


def test_a_failure_carries_its_extra_data():
    result = verify(Universum(slip=True))
    case = result.counterexample.case
    assert len(case) <= 4 and len(case.data["margin"]) == len(case)
    assert case.data["universum"].rows.shape[1] == case.data["X"].shape[1]
    assert rerun(result).verdict == "wrong"


X, y = (part[35:65] for part in load_iris(return_X_y=True))
FRAME = pd.DataFrame(X, columns=list("abcd"), index=range(100, 130))


def shared_letters(first, second):
    return np.array([[len(set(a) & set(b)) for b in second] for a in first], float)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (SVM, (X.tolist(), np.array(["p", "q"])[y].tolist())),
        (SVM, (sp.csr_matrix(X), y)),
        (SVM(kernel="precomputed"), {"X": X @ X.T, "y": y, "sample_weight": np.arange(30) / 9}),
        (
            SVM(kernel=shared_letters),
            (["abc", "a b", "bcd", "xyz", "x y", "axy"], [0, 0, 0, 1, 1, 1]),
        ),
        (SVMPlus, twinopt.selection.Dataset(X[:, :2], y, X_star=X[:, 2:])),
        (Views(views=[["a", "d"], ["b"]]), (FRAME, pd.Series(y))),
        (Universum, {"X": X, "y": y, "margin": X[:, 0] / 5, "universum": X[:7] + 1}),
        (declared.Clusters, X),
    ],
)
def test_own_data_is_taken_as_users_hold_it(model, data):
    result = verify(model, FEW, data=data)
    assert result.ok and result.most_rows in (6, 29, 30), result


def test_a_failure_on_own_data_is_repeated_with_its_rows():
    data = {"X": FRAME, "y": y, "margin": X[:, 0] / 9, "universum": FRAME[:7] + 1}
    result = verify(Universum(slip=True), data=data)
    assert set(result.counterexample.case.data["margin"]) <= set(data["margin"])
    assert rerun(result).verdict == "wrong"


def test_bad_data_is_refused():
    with pytest.raises(TypeError, match=r"data must be \(X, y\)"):
        verify(SVM, data=X)
    with pytest.raises(ValueError, match="inconsistent"):
        verify(SVM, data=(X, y[:5]))
    with pytest.raises(ValueError, match="X_star"):
        verify(SVMPlus, data=(X, y))
    with pytest.raises(ValueError, match="skip"):
        verify(SVM, skip=["dual"])


def test_a_block_may_be_empty():
    class Alone(Universum):
        def cut(self, samples):
            return [self.subproblem(samples, samples.subset(slice(0)))]

        primal = Universum.primal

    (problem,) = Alone(kernel="linear").problems(X, y, margin=np.ones(30), universum=X[:3])
    assert twinopt.verification.check_problem(problem).verdict != "wrong"
