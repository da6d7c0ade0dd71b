"""A fit leaves the process as it found it, and runs wherever it is installed."""

import os
import shutil
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_moons
from threadpoolctl import ThreadpoolController, threadpool_limits

import twinopt
from twinopt.formulations import SVM, TBSVM
from twinopt.numerics import memory, threads
from twinopt.solvers.settings import Settings

X, y = make_moons(60, noise=0.3, random_state=2)


def limits():
    return set(threads._blas_threads())


@pytest.fixture
def three_threads():
    if not limits():
        pytest.skip("threadpoolctl sees no BLAS")
    with ThreadPoolExecutor(1) as pool:  # a thread that ends keeps no hold on the limit
        limit = pool.submit(threadpool_limits, 3, "blas").result()
    yield
    with limit:
        pass


def test_a_fit_on_a_living_thread_gives_up_the_limit(three_threads):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(TBSVM().fit, X, y).result()
        assert limits() == {3}
        with threadpool_limits(2, "blas"):
            assert limits() == {2}


@pytest.mark.parametrize("first_out", [0, 1])
def test_overlapping_work_restores_the_limit(three_threads, first_out):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        pools = [one, other]
        assert [pool.submit(threads.single_threaded_blas.__enter__).result() for pool in pools] == [
            3,
            3,
        ]
        assert limits() == {1}
        for pool in (pools[first_out], pools[1 - first_out]):
            pool.submit(threads.single_threaded_blas.__exit__, None, None, None).result()
        assert limits() == {3}


def test_clarabel_keeps_to_the_budget(three_threads):
    def allowed(_=None):
        return next(Settings().attempts("CLARABEL"))["max_threads"]

    assert allowed() == 3
    assert threads.map_threads(allowed, range(3)) == [1, 1, 1]
    with threadpool_limits(2):
        assert allowed() == 2


@pytest.mark.parametrize(("variable", "cores"), [("", 6), ("4,2", 4)])
def test_the_budget_where_no_blas_can_be_seen(monkeypatch, variable, cores):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(prefix="none"))
    monkeypatch.setattr(threads, "_cores_without_blas", threads._cores_without_blas.__wrapped__)
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads.spare_cores() == cores


@pytest.mark.parametrize(
    ("membership", "capped"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("3:cpu:/\n2:memory:/slurm/job_7", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("2:memory:/docker/unmounted", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_cap_of_the_process_s_own_cgroup(monkeypatch, tmp_path, membership, capped):
    for name, text in {"self": membership, "memory.max": "max", capped: "12345\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory._cgroup_limits() == [12345]


def test_concurrent_fits_leave_the_warning_filters():
    frame, before, interval = pd.DataFrame(X), list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: TBSVM().fit(frame, 1.0 * y, 1 + y).score(frame, y), range(40)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before


def test_verify_silences_no_other_thread_and_no_later_warning():
    inside, leave = threading.Semaphore(0), [threading.Event(), threading.Event()]

    def verified(may_leave):
        def kernel(A, B):
            warnings.warn("of drawn data", stacklevel=1)
            inside.release()
            assert may_leave.wait(120)
            return A @ B.T

        return twinopt.verify(SVM(kernel=kernel), effort=0.02)

    twinopt.verify(SVM, effort=0.02)  # imports may add filters of their own
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(2) as pool:
        warnings.simplefilter("always")
        before, runs = list(warnings.filters), []
        for event in leave:
            runs.append(pool.submit(verified, event))
            inside.acquire()
        warnings.warn("meanwhile", stacklevel=1)
        for event, run in zip(leave, runs, strict=True):
            event.set()
            assert run.result().ok
        assert warnings.filters == before
    assert [str(warning.message) for warning in caught] == ["meanwhile"]


@settings(max_examples=2)
@given(st.floats(0.5, 2))
def test_verify_inside_a_property_test(C):
    assert twinopt.verify(SVM(C=C), effort=0.05).ok


def test_an_install_with_nowhere_to_write(tmp_path):
    skip = shutil.ignore_patterns("__pycache__")
    for package in (twinopt, twinopt.formulations):
        target = tmp_path.joinpath(*package.__name__.split("."))
        shutil.copytree(Path(package.__file__).parent, target, ignore=skip, dirs_exist_ok=True)
    # Permissions do not bind root, but nobody can make a folder where a file stands.
    for folder in [path for path in tmp_path.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    for name in ("home", ".hypothesis"):
        (tmp_path / name).touch()
    before = set(tmp_path.rglob("*"))
    env = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    script = (
        "import os, twinopt.cli; assert twinopt.__file__.startswith(os.getcwd());"
        "raise SystemExit(twinopt.cli.main(['verify', 'LSTSVM', '--effort', '0.05']))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=env | {"HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert "1 of 1 verified" in run.stdout, run.stderr
    assert set(tmp_path.rglob("*")) == before
