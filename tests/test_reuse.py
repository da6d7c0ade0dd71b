"""Reuse never changes a result, even for models that are written to trip it.

Each trap changes the ridge of one primal, or the rows it trains on, in a way that reuse could miss.
Set TWINOPT_REUSE_EXAMPLES to draw more, and at random.
"""

import math
import os

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

import twinopt
from twinopt.fitting import solving
from twinopt.selection import GridSearch

EXAMPLES = os.environ.get("TWINOPT_REUSE_EXAMPLES")
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


class Base(twinopt.Family):
    C: twinopt.Positive = 1.0
    knob: twinopt.Positive = 1.0
    tol: float = 1e-9

    per_row = ("radius",)

    def ridge(self, block):
        return self.knob

    def primal(self, first, second=None):
        z = cp.Variable(first.augmented.shape[1], name="z")
        if second is None:
            loss = self.C * first.sum(cp.abs(first.augmented @ z - first.y))
        else:
            hinge = second.sum(cp.pos(1 + second.augmented @ z))
            loss = first.sum_squares(first.augmented @ z) + self.C * hinge
        return cp.Problem(cp.Minimize(loss + self.ridge(first) * cp.sum_squares(z)))


def root_of(model):
    return math.sqrt(model.knob)


def by_closure(self, block):
    def later():
        return self.knob

    return 1 / later()


def by_caught_error(self, block):
    try:
        return 0.1 + 9 * block.gram().mean() ** 2
    except Exception:
        return 1.0


def tie_knob_to_C(self, **parameters):
    tied = {"knob": 2 / parameters["C"]} if "C" in parameters else {}
    return Base.set_params(self, **parameters | tied)


def leave_a_level(self, *blocks):
    self.level = self.knob * (0.1 + abs(blocks[0].X).mean())
    return blocks


def after_a_first_pass(self, *blocks):
    self.level = 0.1 + self.knob * self.solved(*blocks).history[-1]
    return blocks


def stretch_rows(self, X, y, **data):
    return X * (self.knob if self.C > 1 else 1), y, data


def weigh_rows(self, X, y, **data):
    return X, y, data | {"sample_weight": 1 + self.knob * data["radius"]}


def widen_the_kernel(self, inputs):
    return {"": self.view_with("rbf", self.knob / 4)}


def stretch_before_the_kernel(self):
    return lambda rows, weights: lambda X: X * self.knob


RIDGES = {
    "plain": Base.ridge,
    "branch on a parameter": lambda self, block: self.knob if self.C > 1 else 0.5,
    "branch on a size": lambda self, block: self.knob if len(block) % 2 else 0.2,
    "branch on a type": lambda self, block: 9.0 if isinstance(self.knob, int) else 0.1,
    "helper function": lambda self, block: root_of(self),
    "closure": by_closure,
    "NumPy": lambda self, block: np.log1p(np.array([self.knob, self.C])).prod(),
    "getattr": lambda self, block: getattr(self, "KNOB".lower(), 1.0),
    "get_params": lambda self, block: self.get_params()["knob"],
    "clone": lambda self, block: clone(self).knob,
    "vars": lambda self, block: vars(self)["knob"],
}
RIDGES_FROM_ROWS = {
    "rows": lambda self, block: 0.1 + block.X[0, 0] ** 2,
    "index": lambda self, block: 0.1 + block.index.max() / 4,
    "data": lambda self, block: 0.1 + 5 * block.data["radius"][0],
    "caught error": by_caught_error,
}
TRAPS = {name: {"ridge": ridge} for name, ridge in (RIDGES | RIDGES_FROM_ROWS).items()} | {
    "property": {"half": property(lambda self: self.knob / 2), "ridge": lambda self, _: self.half},
    "set_params": {"set_params": tie_knob_to_C},
    "state from prepare": {"prepare": leave_a_level, "ridge": lambda self, _: self.level},
    "first pass": {"prepare": after_a_first_pass, "ridge": lambda s, _: getattr(s, "level", 1.0)},
    "resampled rows": {"resample": stretch_rows, "ridge": lambda self, _: 1.0},
    "resampled weights": {"resample": weigh_rows, "ridge": lambda self, _: 1.0},
    "views": {"declared_views": widen_the_kernel, "ridge": lambda self, _: 1.0},
    "row transform": {"row_transform": stretch_before_the_kernel, "ridge": lambda self, _: 1.0},
}
MODELS = {
    (name, family): type("Trap", (Base, family), members)
    for name, members in TRAPS.items()
    for family in (twinopt.TwinClassifier, twinopt.Regressor)
}

every_trap = pytest.mark.parametrize("trap", TRAPS)
seeds = st.integers(0, 999)
kernels = st.sampled_from(["linear", "rbf"])
# Each list has values on both sides of every branch above, in any order.
values_of_C = st.permutations([0.5, 4.0])
knobs = st.permutations([0.25, 3, 3.0])


def drawn(examples):
    return settings(
        max_examples=int(EXAMPLES or examples),
        derandomize=not EXAMPLES,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def data_for(family, sizes, seed):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    X = random.normal(size=(len(labels), 2)) + labels[:, None] / 2
    y = X[:, 0] + labels if family is twinopt.Regressor else labels
    return X, y, random.uniform(size=len(labels))


def plane_sum(model, X, y):
    return np.sin(model.plane_values(X)).sum()


@every_trap
@pytest.mark.parametrize("family", [twinopt.TwinClassifier, twinopt.Regressor])
@drawn(2)
@given(seed=seeds, kernel=kernels, C=values_of_C, knob=knobs)
def test_a_search_scores_as_independent_fits_do(trap, family, seed, kernel, C, knob):
    X, y, radius = data_for(family, [6, 6], seed)
    # The first two have equal sizes, and so may share statements. The third has others.
    tests = [[0, 6], [5, 11], [1, 2, 7]]
    folds = [(np.delete(np.arange(12), test), np.array(test)) for test in tests]
    model, grid = MODELS[trap, family](kernel=kernel), {"C": C, "knob": knob}
    scorer = None if family is twinopt.Regressor else plane_sum
    search = GridSearch(model, grid, cv=folds, scoring=scorer, refit=False, error_score="raise")
    results = search.fit(X, y, radius=radius).cv_results_
    for index, candidate in enumerate(ParameterGrid(grid)):
        train, test = folds[fold := 1 + index % 2]
        alone = clone(model).set_params(**candidate).fit(X[train], y[train], radius=radius[train])
        expected = (scorer or type(alone).score)(alone, X[test], y[test])
        assert_allclose(results[f"split{fold}_test_score"][index], expected, **CLOSE)


@every_trap
@drawn(2)
@given(seed=seeds, kernel=kernels, sizes=st.permutations([4, 4, 5]))
def test_planes_that_share_a_statement_are_those_stated_apart(trap, seed, kernel, sizes):
    X, y, radius = data_for(twinopt.TwinClassifier, sizes, seed)
    model = MODELS[trap, twinopt.TwinClassifier](kernel=kernel, C=2.0, knob=0.3)
    apart = [problem.surface(X) for problem in model.problems(X, y, radius=radius)]
    together = [surface(X) for surface in model.fit(X, y, radius=radius).surfaces_]
    assert_allclose(together, apart, **CLOSE)


@every_trap
@drawn(2)
@given(seed=seeds, kernel=kernels, C=values_of_C, knob=knobs, size=st.integers(5, 6))
def test_a_warm_start_ends_where_a_cold_one_does(trap, seed, kernel, C, knob, size):
    model = MODELS[trap, twinopt.TwinClassifier](kernel=kernel, warm_start=True)
    for step, sizes in enumerate([[5, 5], [size, 5]]):
        X, y, radius = data_for(twinopt.TwinClassifier, sizes, seed + step)
        model.set_params(C=C[step], knob=knob[step]).fit(X, y, radius=radius)
    cold = clone(model).set_params(warm_start=False).fit(X, y, radius=radius)
    assert_allclose(model.plane_values(X), cold.plane_values(X), **CLOSE)


@pytest.mark.parametrize("trap", RIDGES)
def test_a_primal_sees_the_parameters_however_it_reads_them(trap):
    """Shared and plain fits state a primal alike, so they could agree on a wrong value."""
    X, y, _ = data_for(twinopt.Regressor, [5], 0)
    model = MODELS[trap, twinopt.Regressor](C=2.0, knob=3)
    plain = MODELS["plain", twinopt.Regressor](C=2.0, knob=RIDGES[trap](model, X))
    assert_allclose(model.fit(X, y).predict(X), plain.fit(X, y).predict(X), **CLOSE)


def test_the_traps_are_set_where_work_is_shared(monkeypatch):
    stated, solved = [], []
    solve = solving.try_dense
    monkeypatch.setattr(solving, "try_dense", lambda *a: solved.append(a) or solve(*a))

    class Counted(Base, twinopt.TwinClassifier):
        def ridge(self, block):
            stated.append(len(block))
            return RIDGES["branch on a parameter"](self, block)

    X, y, _ = data_for(twinopt.TwinClassifier, [6, 6, 6], 0)
    grid = {"C": [0.5, 4.0], "knob": [0.25, 3.0], "gamma": [0.1, 1.0]}
    GridSearch(Counted(), grid, cv=2, refit=False).fit(X, y)
    distinct, gammas, folds, planes = 3, 2, 2, 6  # with C = 0.5 the knob is never read
    assert len(stated) == distinct
    assert len(solved) == distinct * gammas * folds * planes
