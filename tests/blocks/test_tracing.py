"""A traced constant acts as its numbers would, and records what was done with it."""

import math

import cvxpy as cp
import numpy as np
import pytest

from twinopt.blocks.tracing import Trace

ROWS = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    "compute",
    [
        lambda C, v: (1 - C) / np.sqrt(C) ** 3,
        lambda C, v: np.maximum(v, C) @ ROWS,
        lambda C, v: ROWS.T @ (abs(-v) * C) / v.sum(),
        lambda C, v: (v[:, None] * ROWS).T[0] + np.mean(v) * 2**C,
    ],
)
def test_a_replay_is_the_computation_on_other_values(compute):
    trace, other = Trace(), {"C": 0.3, "v": np.array([0.1, 5.0, 2.0])}
    traced = compute(trace.symbol("C", 2.0), trace.symbol("v", np.ones(3)))
    np.testing.assert_allclose(traced.value, compute(2.0, np.ones(3)))
    np.testing.assert_allclose(traced.replayed(other), compute(**other))
    assert not trace.pins and not trace.guards


def test_a_comparison_is_a_guard():
    trace = Trace()
    C = trace.symbol("C", 2.0)
    assert max(C, 1.0) is C
    (guard,) = trace.guards
    assert guard.replayed({"C": 3.0}) == guard.numbers != guard.replayed({"C": 0.5})
    assert not trace.pins


@pytest.mark.parametrize("take", [float, int, hash, math.sqrt, np.asarray, lambda C: np.full(2, C)])
def test_taking_the_number_pins_its_symbols(take):
    trace = Trace()
    trace.symbol("reg", 1.0)
    assert np.all(take(2 * trace.symbol("C", 2.0)) == take(4.0))
    assert trace.pins == {"C"}


def test_cvxpy_solves_a_traced_problem():
    trace, x = Trace(), cp.Variable(3)
    nu, v = trace.symbol("nu", 0.5), trace.symbol("v", np.array([1.0, 2.0, 3.0]))
    problem = cp.Problem(cp.Minimize((1 - nu) * cp.sum_squares(x) - v @ x), [2 * v >= x])
    assert problem.solve(cp.CLARABEL) == pytest.approx(-7)
