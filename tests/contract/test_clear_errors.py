"""Bad input gets an error that names the cause, and leaves an earlier fit usable."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from contract_models import CLASSIFIERS, MODELS, changed, each, fitted, privileged, standard
from numpy.testing import assert_array_equal

import twinopt
from twinopt import FormulationError, NotSolvedError, TooLargeError
from twinopt.formulations import SVM, TBSVM

X, y = standard()


def spoilt(array, value):
    array = array.astype(float)
    array.flat[3] = value
    return array


def assert_refused(model, cases):
    """Each case is a message, parameters to set and arguments of fit to replace."""
    usual = {"X": X, "y": y} | ({"X_star": privileged(len(y))} if model.uses_privileged else {})
    model = fitted(model, X, y)
    formulation, expected = getattr(model, "model", model), model.decision_function(X)
    for message, parameters, arguments in cases:
        before = {name: getattr(formulation, name) for name in parameters}
        formulation.set_params(**parameters)
        with pytest.raises((ValueError, NotSolvedError, TooLargeError), match=message):
            model.fit(**usual | arguments)
        assert_array_equal(model.decision_function(X), expected, err_msg=message)
        formulation.set_params(**before)


@each(MODELS)
def test_bad_data(model):
    cases = [
        ("NaN", {}, {"X": spoilt(X, np.nan)}),
        ("infinity", {}, {"X": spoilt(X, np.inf)}),
        ("too large", {}, {"X": spoilt(X, 1e200)}),
        ("sample_weight", {}, {"sample_weight": np.ones(5)}),
        ("sample_weight", {}, {"sample_weight": spoilt(y, np.nan)}),
        ("sample_weight", {}, {"sample_weight": np.inf}),
        ("negative", {}, {"sample_weight": spoilt(y, -1)}),
        ("square|precomputed", {"kernel": "precomputed"}, {}),
        ("indefinite|no coordinates", {"kernel": lambda A, B: -A @ B.T, "kernel_form": "rkhs"}, {}),
    ]
    if model in CLASSIFIERS.values():
        cases += [
            ("1 class", {}, {"X": X[:, :2], "y": 0 * y}),
            ("inconsistent numbers of samples", {}, {"y": y[1:]}),
            ("NaN", {}, {"y": spoilt(y, np.nan)}),
            ("continuous", {}, {"y": X[:, 0]}),
        ]
    if model.uses_privileged:
        cases += [
            ("needs its privileged features", {}, {"X_star": None}),
            ("list of matrices", {}, {"X_star": [X, X]}),
            ("X_star has 5 rows", {}, {"X_star": X[:5]}),
            ("Row 1 of X_star", {}, {"X_star": spoilt(X, np.nan)}),
            ("infinity", {}, {"X_star": spoilt(X, np.inf)}),
        ]
    assert_refused(model, cases)


@each(MODELS)
def test_bad_parameters(model):
    cases = [
        ("gamma of", {"gamma": -1}),
        ("kernel must be", {"kernel": "gaussian"}),
        ("tol must be", {"tol": 0}),
        ("not installed", {"solver": "NOSUCH"}),
        ("max_itre", {"solver": "CLARABEL", "solver_options": {"max_itre": 3}}),
        ("iteration limit", {"solver": "SCS", "max_iter": 1}),
    ]
    assert_refused(model, [(*case, {}) for case in cases])


@each(MODELS)
def test_a_job_too_large_is_refused_with_its_size_and_the_remedy(model):
    rows = 400_000
    large = {"X": np.tile(X, (rows // len(X), 1)), "y": np.tile(y, rows // len(X))}
    if model.uses_privileged:
        large["X_star"] = large["X"]
    assert_refused(model, [(r"needs about \S+ GB.*n_components", {"n_components": None}, large)])


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space as Linux does")
def test_a_memory_cap_is_respected():
    script = """
import resource, numpy as np, psutil
from twinopt.formulations import TBSVM
X, y = np.random.default_rng(0).normal(size=(12_000, 3)), np.arange(12_000) % 2
TBSVM().fit(X[:1200], y[:1200])
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
assert TBSVM(n_components=100).fit(X, y).certificate_.ok
TBSVM().fit(X, y)
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "TooLargeError: A kernel fit on 12,000 rows needs about 2.9 GB" in errors


def test_a_penalty_on_coordinates_is_refused_where_there_are_none():
    class Sparse(twinopt.TwinClassifier):
        def primal(self, own, other):
            z = cp.Variable(own.augmented.shape[1], name="z")
            return cp.Problem(cp.Minimize(cp.norm1(z) + cp.sum(cp.pos(1 + other.augmented @ z))))

    with pytest.raises(FormulationError, match="single entries of z"):
        Sparse().fit(X, y)
    Sparse.surface_only = True
    assert Sparse().fit(X, y).certificate_.ok


@pytest.mark.parametrize("value", [-1, 0, np.nan, -np.inf, "1", None])
def test_a_parameter_out_of_range_is_named(value):
    with pytest.raises(ValueError, match=r"C of SVM must be a number in \(0, inf\]"):
        SVM(C=value).fit(X, y)


def test_predicting_checks_its_rows():
    model = TBSVM().fit(X, y)
    for rows, message in [(X[:, :2], "2 features"), (spoilt(X, np.nan), "NaN")]:
        with pytest.raises(ValueError, match=message):
            model.predict(rows)


@pytest.mark.parametrize("settings", [{}, {"solver": "CLARABEL"}, {"form": "dual"}], ids=str)
@pytest.mark.parametrize(("name", "sign"), [(None, 1), ("bias", 1), ("b", -1)])
def test_a_bias_that_prediction_would_misread(name, sign, settings):
    class Misread(twinopt.MarginClassifier):
        def primal(self, samples):
            w, b = cp.Variable(samples.features.shape[1], name="w"), cp.Variable(name=name)
            miss = 1 - cp.multiply(samples.y, samples.features @ w + sign * b)
            return cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.sum(cp.pos(miss))))

    with pytest.raises(FormulationError, match='give it name="b"'):
        Misread(**settings).fit(X, y)


def test_a_class_may_neither_take_a_kernels_parameter_nor_have_a_constructor():
    class Borrower(TBSVM):
        gamma: float = 10.0

        def primal(self, own, other):
            return len(own) * self.gamma

    with pytest.raises(FormulationError, match="reads `gamma`"):
        Borrower().fit(X, y)

    with pytest.raises(FormulationError, match="must not define __init__"):

        class Constructed(TBSVM):
            def __init__(self, C=1.0):
                self.C = C


def squares(H, z):
    return cp.sum_squares(H @ z) + cp.sum_squares(z)


def wrapped(matrix):
    return lambda H, G, z: (squares(H, z) + cp.quad_form(z[:2], cp.psd_wrap(np.array(matrix))), [])


def column_slack(H, G, z):
    xi = cp.Variable((len(G), 1), name="xi")
    return squares(H, z) + cp.sum(xi), [xi >= 1 + G @ z, xi >= 0]


FAULTS = {
    "not convex.*maximum": lambda H, G, z: (squares(H, z) - cp.sum(cp.pos(1 + G @ z)), []),
    "infeasible": lambda H, G, z: (squares(H, z), [G @ z <= -1, G @ z >= 0]),
    "unbounded": lambda H, G, z: (cp.sum(1 + G @ z), []),
    'name="z"': lambda H, G, z: (squares(H, cp.Variable(z.size, name="u")), []),
    "column xi .* is broadcast": column_slack,
    "indefinite": wrapped([[1.0, 0], [0, -9]]),
    "asymmetric": wrapped([[2.0, 1], [0, 2]]),
}


@pytest.mark.parametrize("settings", [{}, {"solver": "CLARABEL"}, {"form": "dual"}], ids=str)
@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_formulation(message, settings):
    class Faulty(twinopt.TwinClassifier):
        def primal(self, own, other):
            z = cp.Variable(own.augmented.shape[1], name="z")
            cost, constraints = FAULTS[message](own.augmented, other.augmented, z)
            return cp.Problem(cp.Minimize(cost), constraints)

    for kernel in ("linear", "rbf"):
        with pytest.raises((FormulationError, NotSolvedError), match=message):
            changed(Faulty(), kernel=kernel, **settings).fit(X, y)
