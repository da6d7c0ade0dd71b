"""A fit is the same on every solver, and fits do not disturb each other."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from contract_models import (
    FORMULATIONS,
    assert_same_model,
    changed,
    each,
    fitted,
    standard,
)
from numpy.testing import assert_array_equal
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from twinopt import NotSolvedError
from twinopt.formulations import LSTSVM, SVM, TBSVM, SVMPlus
from twinopt.numerics import threads

SOLVERS = ["auto", "CLARABEL", "OSQP", "SCS", "HIGHS"]
X, y = standard((14, 11))


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("model", [SVM(), SVMPlus(), LSTSVM(), TBSVM()], ids=repr)
def test_biases_have_the_right_sign(model, solver, form):
    model = changed(model, kernel="linear")
    expected = fitted(model, X + 2, y)  # off centre, so that the bias is large
    actual = fitted(changed(model, solver=solver, form=form), X + 2, y)
    assert solver == "auto" or actual.certificate_.solver == solver
    assert_same_model(expected, actual, X, tolerance=5e-3)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("model", [SVM(), SVMPlus(), TBSVM()], ids=repr)
def test_one_iteration_is_refused_and_the_limit_does_not_carry_over(model, solver):
    with pytest.raises(NotSolvedError, match="iteration limit"):
        fitted(changed(model, solver=solver, max_iter=1), X, y)
    assert fitted(changed(model, solver=solver), X, y).certificate_.ok


@pytest.mark.parametrize("warm_start", [False, True])
@each({name: model for name, model in FORMULATIONS.items() if not model.uses_privileged})
def test_nothing_carries_over_from_an_earlier_fit(model, warm_start):
    reused = changed(model, gamma=2.0, warm_start=warm_start).fit(-X[::-1], y)
    assert_same_model(fitted(model, X, y), reused.set_params(gamma="scale").fit(X, y), X)


def test_concurrent_fits_agree_with_serial_ones_and_restore_the_thread_settings():
    X, y = standard((400, 300))  # enough for a fit to start threads of its own
    models = [TBSVM(C=C) for C in (0.1, 1, 10)] + [SVM(), TBSVM(kernel="linear", solver="CLARABEL")]
    with threadpool_limits(2):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(lambda model: fitted(model, X, y), 2 * models))
        assert threadpool_info() == before
    for model, result in zip(2 * models, together, strict=True):
        assert_same_model(fitted(model, X, y), result, X, tolerance=1e-9)


def test_an_interrupted_fit_leaves_the_earlier_one():
    class Interrupted(TBSVM):
        def primal(self, own, other):
            if len(own) > 100:
                signal.raise_signal(signal.SIGINT)
            return super().primal(own, other)

    model = Interrupted().fit(X, y)
    expected = model.decision_function(X)
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.tile(X[:, :2], (9, 1)), np.tile(y, 9))
    assert_array_equal(model.decision_function(X), expected)


def test_a_blas_without_threads_does_not_cap_the_cores(monkeypatch):
    monkeypatch.setattr(threads, "_blas_threads", lambda: [4, 1])
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(prefix="none"))
    with threads.single_threaded_blas as cores:
        assert cores == 4
