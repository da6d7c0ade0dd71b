import cvxpy as cp
import numpy as np
import pytest

from twinopt.checking.spelling import respelled
from twinopt.checking.wording import Wording, named
from twinopt.solvers.quadratic_forms import with_safe_forms

RANDOM = np.random.default_rng(3)
F, y = RANDOM.normal(size=(5, 2)), np.array([1.0, -1, 1, 1, -1])
K = F @ F.T  # singular
a, column, A = cp.Variable(5, "a"), cp.Variable((5, 1), "c"), cp.Variable((5, 2), "A")
b = cp.Variable(2, "b")

CONVEX = {
    "factor in front": 0.5 * a.T @ K @ a,
    "bracketed": a @ (K @ a) / 2,
    "columns": 2 * column.T @ K @ column,
    "signed twice": cp.multiply(y, a) @ K @ cp.multiply(y, a),
    "inner product": (F.T @ a) @ (F.T @ a),
    "long chain": a.T @ np.diag(y) @ F @ F.T @ np.diag(y) @ a,
    "shifted": (a - y).T @ F @ F.T @ (a - y) + cp.sum(a),
    "elementwise": cp.sum(cp.multiply(a, a)),
    "trace": cp.trace(A.T @ K @ A),
    "outer product": cp.sum(cp.multiply(K, A @ A.T)),
    "double sum": sum(a[i] * a[j] * K[i, j] for i in range(5) for j in range(5)),
    "cross term": a @ K @ a - 2 * a @ F @ b + cp.sum_squares(b),
    "asymmetric": 2 * a @ (K + np.triu(K, 1) - np.tril(K, -1)) @ a,
    "root": cp.sqrt(3 * cp.quad_form(a, K)),
    "root of a product": cp.sqrt(a @ K @ a),
    "entropy": a @ cp.log(a) + cp.sum(cp.multiply(1 - a, cp.log(1 - a))),
}


@pytest.mark.parametrize("cost", CONVEX.values(), ids=CONVEX)
def test_a_spelling_becomes_convex_and_keeps_its_value(cost):
    limit = (cost <= 1).set_label("limit")
    problem = respelled(cp.Problem(cp.Minimize(cost), [limit]))
    assert with_safe_forms(problem).is_dcp()
    for variable in cost.variables():
        variable.value = RANDOM.uniform(0.1, 0.9, variable.shape)
    value = pytest.approx(np.sum(cost.value))
    (constraint,) = problem.constraints
    assert problem.objective.value == value and np.sum(constraint.args[0].value) == value
    assert (constraint.id, constraint.label) == (limit.id, "limit")


def test_an_ordinary_problem_is_left_alone():
    problem = cp.Problem(cp.Minimize(cp.quad_form(a, K) - cp.sum(cp.sqrt(a))), [y @ a == 1])
    assert respelled(problem) is problem


def test_an_indefinite_product_stays_refused():
    assert not with_safe_forms(respelled(cp.Problem(cp.Minimize(a @ F @ b)))).is_dcp()


@pytest.mark.parametrize(
    ("part", "text"),
    [
        (-cp.sum_squares(F.T @ cp.multiply(y, a)) / 2, "-sum_squares(F.T @ multiply(y, a)) / 2"),
        (cp.quad_form(a, cp.psd_wrap(K)), "quad_form(a, K)"),
        ((a >= 0).set_label("floor"), "floor: a >= 0"),
        (cp.sum(A, axis=1) == 1, "sum(A, axis=1) == 1"),
        (cp.norm(a[1:3] - 2) <= b[0], "norm(a[1:3] - 2) <= b[0]"),
        (np.ones(5) @ cp.pos(1 - 3 * a), "sum(pos(1 - 3 * a))"),
        (cp.diag(a) - K >> 0, "diag(a) - K >> 0"),
    ],
)
def test_a_part_is_written_as_it_was_typed(part, text):
    assert Wording({"F": F, "K": K, "y": y, "other": "text"})(part) == text


def test_unnamed_data_is_shown_or_explained():
    assert named(y @ a == 0) == "[1, -1, 1, ...] @ a == 0"
    say = Wording(taken={"M"})
    assert say(F.T @ a) == "M2 @ a"
    assert say.legend("`M2 @ a`") == ["`M2` is an unnamed 2 by 5 matrix."]
