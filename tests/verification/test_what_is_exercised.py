import cvxpy as cp
import numpy as np
import pytest
from sklearn.cluster import KMeans
from verification.declared import Scaled, least, plane, twin_cost

import twinopt
from twinopt import verify
from twinopt.formulations import SVM

FEW = 0.15


class Capped(Scaled):
    """Rows that a first pass leaves far on the wrong side cost a tenth."""

    def factors(self, own, other):
        z = self.solved(own, other, np.ones(len(other)))["z"]
        return np.where(other.augmented @ z > 0.8, 0.1, 1.0)


class Many(Scaled):
    enough: float = 45.0

    def factors(self, own, other):
        return np.full(len(other), 0.5 if other.weights.sum() > self.enough else 1.0)


@pytest.mark.parametrize("model", [Capped(), Many(enough=50.0)], ids=repr)
def test_a_step_that_needs_outliers_or_many_rows_is_reached(model):
    assert verify(model, FEW).ok
    assert verify(model.with_parameters(slip=True), FEW).verdict == "wrong"


def test_an_argument_that_never_varies_is_tested_with_other_numbers():
    assert verify(Many(enough=1e6), FEW).ok
    result = verify(Many(enough=1e6, slip=True), FEW)
    assert result.verdict == "undecided" and "`factors` was always one" in str(result)


def test_own_data_exercises_what_made_up_data_cannot():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(400, 2)), np.arange(400) % 2
    assert verify(Many(enough=190.0, slip=True, kernel="linear"), FEW, data=data).verdict == "wrong"


class Coefficient(SVM):
    def primal(self, samples):
        right, excess = super().primal(samples), max(len(samples) - 5000, 0)
        return least(right.objective.expr + excess * right.var_dict["b"], *right.constraints)

    dual = SVM.dual


class Branch(SVM):
    def dual(self, samples):
        problem = super().dual(samples)
        if len(samples) > 5000:
            problem = cp.Problem(problem.objective, problem.constraints[1:])
        return problem


@pytest.mark.parametrize(("model", "text"), [(Coefficient, "always zero"), (Branch, "never ran")])
def test_an_idle_term_is_not_verified(model, text):
    result = verify(model, FEW)
    assert result.verdict == "undecided" and text in result.idle[0] and "data=" in str(result)


def test_a_bound_far_beyond_every_case_is_not_verified():
    class Distant(twinopt.MarginClassifier):
        def primal(self, samples):
            z = plane(samples)
            margin = cp.multiply(samples.y, samples.augmented @ z)
            xi = cp.Variable(len(samples), name="xi")
            cost = cp.sum_squares(z) + samples.sum_squares(xi)
            return least(cost / 2, (margin >= 1 - xi).set_label("alpha"))

        def dual(self, samples):
            alpha = cp.Variable(len(samples), name="alpha")
            cost = samples.augmented.gram_form(cp.multiply(samples.y, alpha))
            value = cp.sum(alpha) - (cost + cp.sum_squares(alpha / samples.weights**0.5)) / 2
            return cp.Problem(cp.Maximize(value), [alpha >= 0, alpha <= 1e4])

    assert not verify(Distant, FEW).ok


class Counted(twinopt.TwinClassifier):
    def primal(self, own, other):
        return least(twin_cost(own, other, z := plane(own)) + len(other) * cp.sum_squares(z))


class ByPosition(Scaled):
    def factors(self, own, other):
        return np.linspace(0.1, 1, len(other))


@pytest.mark.parametrize(
    ("model", "check", "skip"), [(Counted, "weights", []), (ByPosition, "row order", ["weights"])]
)
def test_the_same_data_must_have_the_same_optimum(model, check, skip):
    result = verify(model, FEW, skip=skip)
    assert result.counterexample.check == check
    exec(result.counterexample.code, names := {})
    assert str(names["report"]) == str(result.counterexample.report)
    assert verify(model, FEW, skip=[*skip, check]).ok


def test_an_objective_that_is_merely_scaled_passes():
    class Mean(twinopt.TwinClassifier):
        def primal(self, own, other):
            return least(twin_cost(own, other, plane(own)) / len(other))

    result = verify(Mean, FEW)
    assert result.ok and result.passed["weights"] == result.tried["weights"]


def test_a_random_step_is_not_blamed():
    class Clustered(Scaled):
        def factors(self, own, other):
            return (1 + KMeans(4, n_init=1, random_state=0).fit_predict(other.X)) / 9

    result = verify(Clustered, FEW)
    assert result.ok and "random" in result.unchecked["row order"], result
