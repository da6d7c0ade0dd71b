import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from verification.printed_svm_plus import PrintedSVMPlus

import twinopt
from benchmarks.pinball import PinballTSVM
from twinopt import formulations, verify
from twinopt.data.parameters import check_parameters
from twinopt.formulations import SVM, TBSVM, SVMPlus
from twinopt.invariance import JitteredKernel, Rotations, Translations, VirtualSV
from twinopt.multiclass import DAG, BinaryTree, OneVsAll
from twinopt.verification.cases import MadeUp
from twinopt.verification.subject import Subject

ROUND = 1 / 2  # one case of each kernel form


def rerun(result, **names):
    exec(result.counterexample.code, names)
    return names["report"]


@pytest.mark.parametrize("name", formulations.__all__)
def test_every_formulation_is_verified(name):
    result = verify(getattr(formulations, name), effort=ROUND)
    assert result.ok, result
    assert result.dual == "hand" and result.tilts
    assert {"derived dual", "recovery", "derived recovery"} <= result.passed.keys()


@pytest.mark.parametrize(
    "model",
    [
        OneVsAll(TBSVM()),
        DAG(SVMPlus()),
        BinaryTree(SVM()),
        VirtualSV(TBSVM(), Rotations((3, 3), [90])),
        TBSVM(kernel=JitteredKernel(Translations((3, 3), 1))),
        SVM(kernel="precomputed"),
        SVMPlus(spaces=[[0], [1, 2]], C_star=[1.0, 2.0]),
    ],
    ids=repr,
)
def test_wrapped_and_configured_models_are_verified(model):
    before = repr(model)
    result = verify(model, effort=ROUND)
    assert result.ok and not result.undecided, result
    assert repr(model) == before and not hasattr(model, "classes_")


def test_the_printed_svm_plus_dual_is_refuted():
    result = verify(PrintedSVMPlus)
    assert result.verdict == "wrong" and len(result.counterexample.case) <= 8
    (finding,) = result.findings  # the balance that the paper pools, for one space alone
    assert (
        finding.kind == "missing"
        and "beta_2" in finding.message
        and "beta_1" not in finding.message
    )
    assert str(rerun(result)) == str(result.counterexample.report)


def test_a_model_without_a_dual_is_said_to_have_the_derived_one():
    class Squared(twinopt.TwinClassifier):
        C: float = 1.0

        def primal(self, own, other):
            z = cp.Variable(own.augmented.shape[1], name="z")
            miss = cp.sum_squares(cp.pos(1 + other.augmented @ z))
            cost = cp.sum_squares(own.augmented @ z) + cp.sum_squares(z) + self.C * miss
            return cp.Problem(cp.Minimize(cost))

    result = verify(Squared, effort=ROUND)
    assert result.ok and result.dual == "derived" and "no hand dual" in str(result)


class WrongBias(SVM):
    def recover(self, samples, dual):
        return super().recover(samples, dual) | {"b": -dual.b}


class NoBias(SVM):
    def recover(self, samples, dual):
        return {"w": super().recover(samples, dual)["w"]}


class Raising(SVM):
    def dual(self, samples):
        return 1 / (len(samples) - len(samples))


@pytest.mark.parametrize(
    ("model", "check", "text"),
    [
        (WrongBias, "recovery", "recovered `b`"),
        (NoBias, "recovery", "no `b`"),
        (Raising, "hand dual", "ZeroDivisionError"),
        (VirtualSV(WrongBias(), Rotations((2, 2), [90])), "recovery", "recovered `b`"),
    ],
)
def test_a_failure_prints_as_code_that_repeats_it(model, check, text):
    result = verify(model)
    assert result.counterexample.check == check and text in str(result)
    assert text in str(rerun(result)) and "<pre>import" in result._repr_html_()


def test_a_bound_that_is_never_active_is_reported():
    class Padded(SVM):
        def dual(self, samples):
            right = super().dual(samples)
            idle = (right.variables()[0] >= -1).set_label("idle")
            return cp.Problem(right.objective, [*right.constraints, idle])

    result = verify(Padded, effort=ROUND)
    assert result.ok and [bound[:4] for bound in result.unexercised] == ["idle"]


def test_a_tiny_ridge_raises_no_alarm():
    assert verify(TBSVM(C=1e5, reg=1e-8), effort=1 / 3).ok


def test_a_model_with_no_optimum_is_not_passed():
    class Infeasible(twinopt.MarginClassifier):
        def primal(self, samples):
            w = cp.Variable(samples.features.shape[1], name="w")
            return cp.Problem(cp.Minimize(cp.sum_squares(w)), [w >= 1, w <= 0])

    assert verify(Infeasible, effort=ROUND).verdict == "undecided"


def test_the_cases_are_varied_and_keep_what_the_user_set():
    cases = MadeUp(Subject(SVMPlus(C=3.0)), 0).small(42)
    Xs = [case.data["X"] for case in cases]
    assert any(X.shape[1] > len(X) for X in Xs)
    assert any(len(np.unique(X, axis=0)) < len(X) for X in Xs)
    assert any(np.linalg.matrix_rank(X) < min(X.shape) for X in Xs)
    assert any(np.isnan(case.data["X_star"]).any() for case in cases)
    assert any("sample_weight" in case.data for case in cases)
    assert any(case.data["y"].max() > 1 for case in cases)
    assert len({case.parameters["reg_star"] for case in cases}) > 4
    assert not any("C" in case.parameters for case in cases)


def test_the_search_is_seeded_and_leaves_no_files(tmp_path):
    script = "import twinopt; print(twinopt.verify(twinopt.formulations.SVM, 1 / 2).gap)"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert float(run.stdout) == verify(SVM, ROUND).gap != verify(SVM, ROUND, random_state=1).gap
    assert not list(tmp_path.iterdir())


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="takes a twinopt model"):
        verify("SVM")
    with pytest.raises(ValueError, match="effort"):
        verify(SVM, effort=0)
    with pytest.raises(ValueError, match="C of SVM"):
        verify(SVM(C=-1))


@pytest.mark.parametrize(
    ("in_push", "in_gain", "blamed"), [(1.0, 0.5, "sum_squares"), (0.5, 1.0, "sum(beta)")]
)
def test_the_right_term_is_blamed_where_an_equality_ties_the_terms(in_push, in_gain, blamed):
    class Slipped(PinballTSVM):
        def dual(self, own, other):
            alpha, beta = (cp.Variable(len(other), name=name) for name in ("alpha", "beta"))
            inverse = twinopt.Inverse((own.augmented, 1), ridge=self.reg)
            push = other.augmented.T @ (alpha - in_push * beta)
            value = cp.sum(alpha) - in_gain * cp.sum(beta) - inverse.quad_form(push) / 2
            return cp.Problem(cp.Maximize(value), [alpha >= 0, beta >= 0, alpha + beta == self.C])

    rng = np.random.default_rng(0)  # wide data and a small ridge make the optimum tiny
    problems = Slipped(kernel="linear", reg=0.05).problems(rng.normal(size=(4, 10)), [0, 0, 1, 1])
    (finding,) = twinopt.check_dual(*problems[0]).findings
    assert blamed in finding.message.split("`")[1]


def test_an_infinite_weight_is_admitted_and_never_drawn():
    check_parameters(SVM(C=np.inf))
    drawn = [case.parameters["C"] for case in MadeUp(Subject(SVM(kernel="linear")), 0).small(60)]
    assert len(set(drawn)) > 5
    assert np.isfinite(drawn).all()
