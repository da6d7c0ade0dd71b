import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest

from twinopt.blocks import Features, read
from twinopt.kernels.spaces import Space
from twinopt.numerics.store import Store
from twinopt.solvers.route import try_dense
from twinopt.solvers.settings import Settings

X = np.random.default_rng(0).normal(size=(30, 3))


def computed(store, keys, **options):
    """The keys that had to be computed."""
    calls = []
    for key in keys:
        store.get(key, lambda key=key: calls.append(key), **options)
    return "".join(calls)


def test_the_first_to_come_stay_and_the_latest_is_kept():
    assert computed(Store(), "abab") == "ab"
    assert computed(Store(), "aabba", floats=1) == "aba"
    assert computed(Store(2), "abcdd" * 2, floats=1) == "abcd" + "cd"


def test_a_value_takes_the_place_of_the_last_of_its_kind():
    store = Store(1)
    assert computed(store, "ab", floats=1, kind="plane") == "ab"
    assert computed(store, "cba", floats=1) == "ca"


def test_pickling_keeps_the_budget_alone():
    store = Store(2)
    computed(store, "ab", floats=1)
    assert computed(pickle.loads(pickle.dumps(store)), "abab", floats=1) == "ab"


@pytest.mark.parametrize("floats", [0, 1])
def test_a_computation_holds_up_only_its_own_key(floats):
    store, begun, release, calls = Store(), threading.Event(), threading.Event(), []

    def slow():
        begun.set()
        calls.append(release.wait(60))
        return "slow"

    with ThreadPoolExecutor(2) as pool:
        waiting = [pool.submit(store.get, "a", slow, floats) for _ in range(2)]
        begun.wait(60)
        assert store.get("b", lambda: "quick") == "quick"
        release.set()
    assert ([future.result() for future in waiting], calls) == (["slow"] * 2, [True])


def plane(space, own, other):
    z, xi = cp.Variable(4, name="z"), cp.Variable(len(other), name="xi", nonneg=True)
    H, G = (Features.of(space, rows, augmented=True) for rows in (own, other))
    cost = cp.sum_squares(H @ z) + cp.sum_squares(z) + cp.sum(xi)
    return read(cp.Problem(cp.Minimize(cost), [(G @ z + xi >= 1).set_label("alpha")]))


def answer(result):
    program = result.program
    found = [program.multiplier(bound, result.row_multipliers) for bound in program.bounds]
    return np.concatenate([*found, *map(result.value, program.variables.values())])


def test_a_moved_program_solves_as_one_stated_there_whatever_was_solved_before():
    store, start, rng = Store(1e6), None, np.random.default_rng(1)
    for own, other in [(8, 12), (8, 12), (5, 9)]:
        places = np.arange(own), own + np.arange(other)
        stated = plane(Space(np.zeros((own + other, 3))), *places)
        rows = rng.permutation(len(X))[: own + other]
        for space in (Space(X), Space(X**2)):
            moved = try_dense(stated.moved_to(space, rows), Settings(), store, start)
            fresh = try_dense(plane(space, rows[:own], rows[own:]), Settings())
            np.testing.assert_allclose(answer(moved), answer(fresh), atol=1e-6)
            start = pickle.loads(pickle.dumps(moved.start))
