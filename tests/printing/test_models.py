"""A model prints in its own symbols, and nothing of the made-up data shows."""

import math
import re

import cvxpy as cp
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typed import plain, squeezed

import twinopt
from twinopt import derivation
from twinopt.formulations import SVM, TBSVM
from twinopt.invariance import JitteredKernel, LatentGroup, Rotations, VirtualSV
from twinopt.multiclass import DAG, OneVsAll
from twinopt.selection import GridSearch


def with_loss(loss, prepared=lambda other: None):
    """A twin model that adds `loss(self, own, other, z, extra)` to a ridge."""

    class Mine(twinopt.TwinClassifier):
        C: twinopt.Positive = 1.0
        tau: float = 1.0

        def prepare(self, own, other):
            return own, other, prepared(other)

        def primal(self, own, other, extra):
            z = cp.Variable(own.augmented.shape[1], name="z")
            return cp.Problem(cp.Minimize(cp.sum_squares(z) / 2 + loss(self, own, other, z, extra)))

    return Mine()


def hinges(block, z):
    return cp.pos(1 + block.augmented @ z)


def hinge(block, z):
    return cp.sum(hinges(block, z))


@pytest.mark.parametrize(
    ("price", "bound"),
    [
        (lambda m, other: m.C, "Ce"),
        (lambda m, other: m.C * m.tau / other.weights.sum(), "fracCtaum_Be"),
        (lambda m, other: np.sqrt(m.C), "C^1/2e"),
        (lambda m, other: 1 - m.tau + m.C, "(1 - tau + C)e"),
        (lambda m, other: 1 - m.tau, "(1 - tau)e"),
        (lambda m, other: m.C if m.tau == 1 else 2 * m.C, "Ce"),
        (lambda m, other: 29 * m.C, "29Ce"),
        (lambda m, other: m.C / len(other), "C/ke"),
        (lambda m, other: math.sqrt(m.C), "ke"),
        (lambda m, other: m.C if isinstance(m.C, float) else 7.0, "ke"),
    ],
)
def test_a_price_is_shown_as_it_was_computed(price, bound):
    model = with_loss(lambda m, own, other, z, _: price(m, other) * hinge(other, z))
    assert plain(derivation(model).dual).endswith(squeezed(f"0 <= alpha <= {bound}"))


def test_a_number_that_escapes_the_trace_names_its_source():
    model = with_loss(lambda m, own, other, z, _: math.exp(m.tau) * hinge(other, z))
    assert squeezed("k is a number that the model computes from tau") in plain(
        derivation(model).primal
    )


@pytest.mark.parametrize("fill", [0.0, 1.0, 0.25, True])
def test_a_prepared_array_appears_by_name_whatever_it_holds(fill):
    model = with_loss(
        lambda m, own, other, z, extra: (extra * other.weights) @ hinges(other, z),
        lambda other: np.full(len(other), fill),
    )
    shown = derivation(model)
    assert squeezed("extra'(e + Gz)_+") in plain(shown.primal)
    assert squeezed("0 <= alpha <= extra") in plain(shown.dual)


@pytest.mark.parametrize(
    "loss",
    [
        lambda m, own, other, z, _: hinge(other, z) / (len(own) + len(other)),
        lambda m, own, other, z, _: cp.sum(hinges(other, z)) + cp.sum(own.augmented @ z + 1),
        lambda m, own, other, z, _: cp.mean(hinges(other, z)),
        lambda m, own, other, z, _: (
            cp.sum(cp.hstack([hinges(own, z), hinges(other, z)])) / len(own)
        ),
        lambda m, own, other, z, _: cp.sum_largest(hinges(other, z), len(other) // 2),
        lambda m, own, other, z, _: cp.sum(cp.huber(other.augmented @ z + 1, len(own) / 7)),
        lambda m, own, other, z, _: np.linalg.norm(own.features) * hinge(other, z),
        lambda m, own, other, z, _: cp.sum(hinges(other, z)[: len(own) // 2]),
        lambda m, own, other, z, _: hinge(other, z) + cp.quad_form(z, len(own) * np.eye(z.size)),
    ],
)
def test_no_size_or_statistic_shows(loss):
    assert not re.search(r"\d\d|\d\.\d|[5-9]", str(derivation(with_loss(loss))))


def test_arithmetic_on_a_blocks_members_is_shown():
    def loss(m, own, other, z, _):
        return cp.sum_squares((own.augmented - own.mean_of(own.augmented)) @ z) + hinge(other, z)

    assert squeezed("|(H - e mu_H')z|^2") in plain(derivation(with_loss(loss)).primal)


def test_a_ridge_that_spares_the_bias_gives_the_usual_dual():
    class Sliced(twinopt.MarginClassifier):
        C: twinopt.Positive = 1.0

        def primal(self, samples):
            z = cp.Variable(samples.augmented.shape[1], name="z")
            loss = samples.sum(cp.pos(1 - np.diag(samples.y) @ (samples.augmented @ z)))
            return cp.Problem(cp.Minimize(cp.sum_squares(z[:-1]) / 2 + self.C * loss))

    ours, usual = derivation(Sliced()), derivation(SVM())
    assert (ours.dual, ours.kernel) == (usual.dual, usual.kernel)


@pytest.mark.parametrize("atom", [cp.norm, lambda u, p: cp.sum(u**p)])
def test_an_exponent_is_given_by_value_and_the_other_parameters_by_name(atom):
    model = with_loss(lambda m, own, other, z, _: m.C * atom(hinges(other, z), m.tau))
    shown = plain(derivation(model.set_params(tau=1.5)).primal)
    assert "+C" in shown and "giventau=3/2;" in shown


def test_a_mask_that_happens_to_be_empty_keeps_its_term():
    model = with_loss(
        lambda m, own, other, z, extra: cp.sum(hinges(other, z)[extra]),
        lambda other: np.zeros(len(other), bool),
    )
    assert squeezed("e'S(e + Gz)_+; given extra") in plain(derivation(model).primal)


def test_a_loop_over_rows_is_written_out_for_two():
    def loss(m, own, other, z, _):
        return sum(cp.pos(1 + row @ z) for row in other.augmented)

    assert squeezed("(1 + e_1'Gz)_+ + (1 + e_2'Gz)_+; given two rows a class") in plain(
        derivation(with_loss(loss)).primal
    )


def test_none_stays_if_it_means_another_problem():
    class Capped(twinopt.TwinClassifier):
        cap: twinopt.Positive | None = None

        def primal(self, own, other):
            z = cp.Variable(own.augmented.shape[1], name="z")
            limits = [] if self.cap is None else [own.augmented @ z <= self.cap]
            return cp.Problem(cp.Minimize(cp.sum_squares(z) + hinge(other, z)), limits)

    assert "cap" not in derivation(Capped()).primal
    assert "cap" in derivation(Capped(cap=2.0)).primal


TURNS = Rotations((8, 8), [90, 180, 270])


@pytest.mark.parametrize(
    "estimator",
    [
        TBSVM(kernel=JitteredKernel(TURNS)),
        TBSVM(kernel="precomputed"),
        VirtualSV(OneVsAll(TBSVM()), TURNS),
        LatentGroup(TBSVM(), TURNS),
        make_pipeline(StandardScaler(), GridSearch(DAG(TBSVM()), {"model__C": [1, 2]})),
    ],
)
def test_what_is_built_on_a_model_prints_as_that_model(estimator):
    shown = derivation(estimator)
    assert shown.dual == derivation(TBSVM()).dual
    assert shown.title.endswith("TBSVM")
