"""What a formulation may depend on: weights, but neither a kernel's coordinates nor its width."""

import gc
import weakref

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

import twinopt
from benchmarks.tied_models import AugmentedSVM
from twinopt import FormulationError, formulations
from twinopt.blocks import read
from twinopt.fitting import statement
from twinopt.fitting.templates import shared_program
from twinopt.fitting.tracing import ByReads
from twinopt.formulations import PTSVM, TBSVM, WLTSVM, SVMPlus
from twinopt.selection import GridSearch

rng = np.random.default_rng(0)
y = np.repeat([0, 1], [11, 9])
X = rng.normal(size=(20, 3)) + y[:, None]
COUNTS = rng.integers(1, 4, 20)
ROUTES = [{}, {"solver": "CLARABEL"}, {"form": "dual"}]
on_every_route = pytest.mark.parametrize("route", [*ROUTES, {"n_components": 6}], ids=str)
squares = cp.sum_squares


def twin_with(term):
    """A twin model with one more cost or constraint, made from its own block and its w."""

    class Model(twinopt.TwinClassifier):
        def primal(self, own, other):
            w, b = cp.Variable(own.features.shape[1], name="w"), cp.Variable(name="b")
            loss = 1e3 * cp.sum(cp.pos(1 + other.features @ w + b))
            cost, extra = squares(own.features @ w + b) + squares(w) + loss, term(own, w)
            if isinstance(extra, cp.Constraint):
                return cp.Problem(cp.Minimize(cost), [extra])
            return cp.Problem(cp.Minimize((cost + extra) / 2))

    return Model


ARBITRARY = {
    "a faint 1-norm": lambda own, w: 1e-7 * cp.norm1(w),
    "a 3-norm": lambda own, w: cp.pnorm(w, 3),
    "one entry": lambda own, w: cp.square(w[0]),
    "the last entry": lambda own, w: cp.square(w[-1]),
    "all but the last entry": lambda own, w: squares(w[:-1]),
    "a sum": lambda own, w: cp.sum(w) == 0,
    "an uneven ridge": lambda own, w: np.linspace(1, 2, w.size) @ cp.square(w),
    "a far bound": lambda own, w: w <= 1e6,
    "a signed copy": lambda own, w: w == cp.Variable(w.size, nonneg=True),
    "columns": lambda own, w: squares(own.features[:, :2] @ w[:2]),
    "scaled columns": lambda own, w: squares(own.features / (1 + own.features.std(0)) @ w),
    "a median": lambda own, w: cp.square(np.median(own.features, axis=0) @ w),
    "a number from entries": lambda own, w: np.abs(own.features).sum() * squares(w),
    "a number from row sums": lambda own, w: np.ptp(own.features @ np.ones(w.size)) * squares(w),
}
INVARIANT = {
    "centred rows": lambda own, w: squares((own.features - own.mean) @ w),
    "a scatter": lambda own, w: cp.quad_form(w, cp.psd_wrap(own.features.T @ own.features)),
    "a ball": lambda own, w: cp.norm(w - own.mean) <= 50,
    "squares of entries": lambda own, w: cp.sum(cp.square(w)),
    "distances": lambda own, w: cdist(own.features, own.features).mean() * squares(w),
    "a mean variance": lambda own, w: own.features.var(axis=0).mean() * squares(w),
    "a leading axis": lambda own, w: np.linalg.svd(own.features)[2][0] @ w == 0,
    "an expansion": lambda own, w: squares(w - own.features.T @ cp.Variable(len(own))),
}


@on_every_route
@pytest.mark.parametrize("term", ARBITRARY)
def test_a_use_of_a_kernels_coordinates_is_refused(term, route):
    with pytest.raises(FormulationError, match="no coordinates"):
        twin_with(ARBITRARY[term])(**route).fit(X, y)


@pytest.mark.parametrize("space", [{"kernel": "linear"}, {"kernel_form": "surface"}], ids=str)
def test_real_coordinates_may_be_used(space):
    assert twin_with(ARBITRARY["columns"])(**space).fit(X, y).certificate_.ok


@pytest.mark.parametrize("route", [{}, {"n_components": 6}], ids=str)
@pytest.mark.parametrize("term", INVARIANT)
def test_numpy_that_no_rotation_changes_is_taken(term, route):
    model = twin_with(INVARIANT[term])(**route)
    backwards = model.fit(X[::-1], y[::-1]).decision_function(X)
    assert model.fit(X, y).decision_function(X) == pytest.approx(backwards, abs=1e-3)


def reweighting(measure):
    class Model(TBSVM):
        def prepare(self, own, other):
            return own, other, measure(self.solved(own, other, 1.0)["z"], other)

        def primal(self, own, other, price):
            return TBSVM(C=price).primal(own, other)

    return Model


@on_every_route
def test_coordinates_are_followed_through_prepare(route):
    for measure in (lambda z, other: np.abs(z).sum(), lambda z, other: 2 + other.features[0, 0]):
        with pytest.raises(FormulationError, match="no coordinates"):
            reweighting(measure)(**route).fit(X, y)
    assert reweighting(lambda z, other: np.linalg.norm(z))(**route).fit(X, y).certificate_.ok


def test_a_privileged_kernel_has_no_coordinates_either():
    class SparseCorrection(SVMPlus):
        def primal(self, samples, theta):
            problem = super().primal(samples, theta)
            return problem + cp.Problem(cp.Minimize(cp.norm1(problem.var_dict["w_star_1"])))

    model = SparseCorrection(kernel="linear", theta=2.0)
    assert model.fit(X, y, X_star=X**2).certificate_.ok
    with pytest.raises(FormulationError, match="no coordinates"):
        model.set_params(kernel_star="rbf").fit(X, y, X_star=X**2)


def test_a_search_does_not_carry_a_surface_statement_into_a_kernels_space():
    model = twin_with(ARBITRARY["a faint 1-norm"])()
    with pytest.raises(FormulationError, match="no coordinates"):
        GridSearch(model, {"kernel_form": ["surface", "rkhs"]}, cv=2, error_score="raise").fit(X, y)


@pytest.mark.parametrize("name", formulations.__all__)
def test_the_catalogue_is_plainly_invariant_and_also_passes_the_rotation(name, monkeypatch):
    model = getattr(formulations, name)()
    model.set_params(**{"n_axes": 2} if isinstance(model, PTSVM) else {})
    star = {"X_star": X**2} if model.uses_privileged else {}
    with monkeypatch.context() as patch:
        patch.setattr(statement, "dependence_on_coordinates", None)
        expected = model.fit(X, y, **star).certificate_.primal
    monkeypatch.setattr(statement, "plainly_invariant", lambda *_: False)
    assert model.fit(X, y, **star).certificate_.primal == pytest.approx(expected)


@pytest.mark.parametrize("model", [TBSVM(), AugmentedSVM()], ids=repr)
@pytest.mark.parametrize("weights", [None, COUNTS / 2], ids=["plain", "weighted"])
def test_the_checks_leave_a_statement_fit_to_be_shared(model, weights):
    def program(stated):
        stated.check_coordinates()
        return read(stated.primal)

    assert shared_program(model.problems(X, y, weights)[0].statement, ByReads(), program)


class Curious(twinopt.TwinClassifier):
    """It looks at the weights and uses none, though it centres on a weighted mean."""

    def prepare(self, own, other):
        assert other.shares.sum() == pytest.approx(1)
        first = self.solved(own, other, np.ones(len(other)))
        return own, other, 1 / (1 + first["xi"])

    def primal(self, own, other, trust):
        assert own.weights.min() > 0 and other.sum(cp.Variable(len(other))).is_scalar()
        w, xi = cp.Variable(own.features.shape[1], name="w"), cp.Variable(len(other), name="xi")
        cost = squares(own.features @ w - own.mean @ w) + squares(w) + trust @ xi
        return cp.Problem(cp.Minimize(cost), [xi >= 1 + other.features @ w, xi >= 0])


@on_every_route
def test_looking_at_weights_still_repeats_the_rows(route):
    model = Curious(gamma=0.3, **route)
    repeated = model.fit(X.repeat(COUNTS, axis=0), y.repeat(COUNTS)).decision_function(X)
    assert model.fit(X, y, COUNTS).decision_function(X) == pytest.approx(repeated, abs=1e-4)
    with pytest.raises(FormulationError, match="whole numbers"):
        model.fit(X, y, COUNTS / 2)


class WeighsInPrepare(twinopt.MarginClassifier):
    def prepare(self, samples):
        first = self.solved(samples, samples.weights)
        return samples, samples.weights / (1 + first["xi"])

    def primal(self, samples, prices):
        z = cp.Variable(samples.augmented.shape[1], name="z")
        xi = cp.Variable(len(samples), name="xi", nonneg=True)
        margins = cp.multiply(samples.y, samples.augmented @ z)
        return cp.Problem(cp.Minimize(squares(z) + prices @ xi), [margins >= 1 - xi])


def test_weights_that_enter_through_prepare_count_once():
    model = WeighsInPrepare(gamma=0.3)
    repeated = model.fit(X.repeat(COUNTS, axis=0), y.repeat(COUNTS)).decision_function(X)
    assert model.fit(X, y, COUNTS).decision_function(X) == pytest.approx(repeated, abs=1e-5)
    assert model.fit(X, y, COUNTS / 2).certificate_.ok


def test_what_prepare_leaves_on_the_model_reaches_the_primal():
    class Stores(WeighsInPrepare):
        def prepare(self, samples):
            self.prices = samples.weights
            return (samples,)

        def primal(self, samples):
            return super().primal(samples, self.prices)

    model = Stores(gamma=0.3)
    doubled = model.fit(X.repeat(2, axis=0), y.repeat(2)).certificate_.primal
    assert model.fit(X, y, np.full(20, 2)).certificate_.primal == pytest.approx(doubled)
    assert model.fit(X, y, COUNTS / 2).certificate_.ok


def test_a_lone_row_may_have_any_weight_in_a_model_of_shares():
    class Shares(twinopt.TwinClassifier):
        def primal(self, own, other):
            z = cp.Variable(own.augmented.shape[1], name="z")
            near, far = cp.square(own.augmented @ z), cp.pos(1 + other.augmented @ z)
            return cp.Problem(cp.Minimize(own.shares @ near + other.shares @ far + squares(z)))

    model = Shares(gamma=0.3)
    plain = model.fit(X[:12], y[:12]).decision_function(X)
    assert model.fit(X[:12], y[:12], np.full(12, 0.3)).decision_function(X) == pytest.approx(plain)


@pytest.mark.parametrize("space", [{}, {"kernel_form": "surface"}, {"n_components": 4}], ids=str)
def test_gram_is_the_kernel_in_every_form(space):
    own, other = TBSVM(gamma=0.3, **space).problems(X, y)[0].arguments
    assert own.gram() == pytest.approx(rbf_kernel(X[y == 1], gamma=0.3))
    assert own.gram(other) == pytest.approx(rbf_kernel(X[y == 1], X[y == 0], gamma=0.3))
    given = TBSVM(kernel="precomputed", **space).problems(rbf_kernel(X, gamma=0.3), y)[0].arguments
    assert given[0].gram(given[1]) == pytest.approx(own.gram(other))


@pytest.mark.parametrize("route", ROUTES[1:], ids=str)
@pytest.mark.parametrize("name", formulations.__all__)
def test_a_solution_has_the_same_variables_on_every_route(name, route):
    model = getattr(formulations, name)(kernel="linear")
    star = {"X_star": X**2} if model.uses_privileged else {}
    problem = model.problems(X, y, **star)[0]
    found = model.set_params(**route).problems(X, y, **star)[0].solution
    assert set(found) == set(problem.solution) == set(problem.primal.var_dict)
    for variable, value in problem.solution.items():
        assert np.shape(found[variable]) == value.shape
        assert np.asarray(found[variable]) == pytest.approx(np.asarray(value), abs=1e-3)


@pytest.mark.parametrize("method", ["prepare", "primal", "dual", "recover"])
@pytest.mark.parametrize("parameter", ["gamma", "degree", "coef0"])
def test_a_kernels_parameter_is_refused_however_it_is_read(method, parameter):
    def passing_on(name):
        def stated(model, *arguments):
            if name == method:
                getattr(model, parameter)
            return getattr(TBSVM, name)(model, *arguments)

        return stated

    methods = {name: passing_on(name) for name in ("prepare", "primal", "dual", "recover")}
    model = type("Borrower", (type("Mixin", (), methods), TBSVM), {})(form="dual")
    with pytest.raises(FormulationError, match=f"reads `{parameter}`"):
        model.fit(X, y)
    assert getattr(model, parameter) == getattr(TBSVM, parameter)


def test_the_record_of_a_preparation_keeps_no_space_alive():
    gc.disable()
    try:
        space = weakref.ref(WLTSVM().problems(X, y)[0].arguments[0].scope.space)
        assert space() is None
    finally:
        gc.enable()
