"""Ctrl-C comes out as KeyboardInterrupt, and the program's handler stays in charge."""

import contextlib
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import make_moons
from threadpoolctl import threadpool_info

import twinopt
from twinopt.formulations import SVM, TBSVM
from twinopt.numerics import traps
from twinopt.selection import GridSearch
from twinopt.solvers.calling import call_solver

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
X, y = make_moons(80, noise=0.3, random_state=1)
TRAPPING = [name for name in ("OSQP", "SCS", "ECOS") if name in cp.installed_solvers()]


@pytest.fixture(autouse=True)
def default_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def ctrl_c_inside(function):
    """Send the signal when Python next enters a function of this name."""

    def trace(frame, event, argument):
        if event == "call" and frame.f_code.co_name == function:
            sys.setprofile(None)
            ctrl_c()

    sys.setprofile(trace)
    try:
        yield
    finally:
        sys.setprofile(None)


JOBS = {
    "fit": lambda model: model.fit(X, y),
    "search": lambda model: GridSearch(model, {"C": [1, 2]}, cv=2, refit=False).fit(X, y),
    "verify": lambda model: twinopt.verify(model, effort=0.05),
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
@pytest.mark.parametrize("becomes", [None, SystemError, ValueError])
def test_an_interrupt_that_other_code_drops_or_disguises(job, becomes):
    def kernel(A, B):
        with contextlib.suppress(KeyboardInterrupt):
            ctrl_c()
        if becomes:
            raise becomes("returned a result with an exception set")
        return A @ B.T

    with pytest.raises(KeyboardInterrupt):
        job(TBSVM(kernel=kernel))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert TBSVM().fit(X, y).certificate_.ok


def test_an_interrupt_while_a_compiled_loop_hands_back_its_arrays():
    model = TBSVM().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(KeyboardInterrupt), ctrl_c_inside("_numba_unpickle"):
        model.fit(X[::2], y[::2])
    assert (model.decision_function(X) == before).all()


@pytest.mark.parametrize("function", ["_set_threadpool_limits", "restore_original_limits"])
def test_an_interrupt_while_thread_limits_change(function):
    limits = threadpool_info()
    if max(pool["num_threads"] for pool in limits if pool["user_api"] == "blas") == 1:
        pytest.skip("there is no limit to lower")
    with pytest.raises(KeyboardInterrupt), ctrl_c_inside(function):
        TBSVM().fit(X, y)
    assert threadpool_info() == limits


def endless(solver):
    """Arguments of `call_solver` with tolerances that cannot be met."""
    A = np.random.default_rng(0).normal(size=(200, 80))
    x = cp.Variable(80)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.norm1(A @ x - 1)))
    limit = "max_iter" if solver == "OSQP" else "max_iters"
    options = {"eps_abs": 1e-300, "eps_rel": 1e-300, limit: 10**9}
    return solver, *problem.get_problem_data(solver)[:2], options


@pytest.mark.parametrize("solver", ["OSQP", "SCS"])
@pytest.mark.parametrize("trap_is_seen", [True, False])
def test_an_interrupt_stops_a_solver_that_traps_it(solver, trap_is_seen, monkeypatch):
    set_handler, own, sent = traps._set_handler, traps._get_handler(signal.SIGINT), []

    def on_seeing_the_trap(number, handler):
        if trap_is_seen:
            set_handler(number, handler)
        if not (trap_is_seen and sent):
            sent.append(os.kill(os.getpid(), signal.SIGINT))

    monkeypatch.setattr(traps, "_set_handler", on_seeing_the_trap)
    with pytest.raises(KeyboardInterrupt):
        call_solver(*endless(solver))
    assert traps._get_handler(signal.SIGINT) == own


def test_a_handler_that_does_not_raise_lets_the_solver_run_again():
    calls, statuses = [], iter(["interrupted", "solved"])
    signal.signal(signal.SIGINT, lambda *_: calls.append(threading.current_thread()))
    solver = SimpleNamespace(
        solve_via_data=lambda *_: SimpleNamespace(info=SimpleNamespace(status=next(statuses)))
    )
    assert call_solver("OSQP", {}, SimpleNamespace(solver=solver), {}).info.status == "solved"
    assert calls == [threading.main_thread()]


@pytest.mark.parametrize("solver", TRAPPING)
def test_concurrent_fits_leave_no_trap_behind(solver):
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda C: SVM(solver=solver, C=C).fit(X, y), [1, 2, 3] * 2))
    assert all(fit.certificate_.ok for fit in fits)
    with pytest.raises(KeyboardInterrupt):
        ctrl_c()
