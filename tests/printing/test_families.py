"""Models of every family print, with each member of their blocks by name."""

import re

import cvxpy as cp
import numpy as np
import pytest
from typed import plain, squeezed

import twinopt
from twinopt import Positive, derivation
from twinopt.formulations import SVM
from twinopt.invariance import Flips


class Ridge(twinopt.TwinRegressor):
    reg: Positive = 1.0

    def primal(self, samples):
        z = cp.Variable(samples.augmented.shape[1], name="z")
        misses = samples.sum_squares(samples.augmented @ z - samples.y)
        return cp.Problem(cp.Minimize((misses + self.reg * cp.sum_squares(z)) / 2))


class ByColumns(twinopt.JointClassifier):
    def primal(self, classes):
        Z = cp.Variable((classes[0].augmented.shape[1], len(classes)), name="Z")
        ahead = [
            (block.augmented @ (Z[:, k] - Z[:, k - 1]) >= 1).set_label(f"alpha_{k}")
            for k, block in enumerate(classes)
        ]
        return cp.Problem(cp.Minimize(cp.sum_squares(Z[:-1]) / 2), ahead)


class OneHot(twinopt.JointClassifier):
    def primal(self, classes):
        W = cp.Variable((classes[0].features.shape[1], len(classes)), name="W")
        targets = np.eye(len(classes))
        misses = [cp.sum_squares(b.features @ W - targets[[k]]) for k, b in enumerate(classes)]
        return cp.Problem(cp.Minimize((sum(misses) + cp.sum_squares(W)) / 2))


def ridged(z, *losses):
    return cp.Problem(cp.Minimize(cp.sum_squares(z) / 2 + sum(losses)))


class Declared(twinopt.TwinClassifier):
    per_row, extra_rows = ("radius",), ("universum",)

    def primal(self, own, other):
        z, between = cp.Variable(own.augmented.shape[1], name="z"), own.extra["universum"]
        far = other.sum(cp.pos(other.data["radius"] + other.augmented @ z))
        return ridged(z, far, cp.sum(cp.abs(between.augmented @ z)) / len(between))


class TwoViews(twinopt.WithViews, twinopt.TwinClassifier):
    def primal(self, own, other):
        cost = 0
        for k, view in enumerate(other.views):
            z = cp.Variable(view.augmented.shape[1], name=f"z_{k}")
            cost += cp.sum_squares(z) / 2 + view.sum(cp.pos(1 + view.augmented @ z))
        return cp.Problem(cp.Minimize(cost))


class Tasks(twinopt.WithTasks, twinopt.TwinClassifier):
    def primal(self, own, other):
        z = cp.Variable(own.augmented.shape[1], name="z")
        return ridged(z, *(task.average(cp.pos(1 + task.augmented @ z)) for task in other.tasks))


class Mirrored(twinopt.TwinClassifier):
    group: object = None
    shift: float = 0.5

    def primal(self, own, other):
        assert other.X.shape[1] == 16
        images = np.reshape(other.X, (-1, 4, 4))[:, ::-1] + self.shift
        z, moved = cp.Variable(17, name="z"), other.embed(images.reshape(-1, 16))
        return ridged(z, moved.sum(cp.pos(1 + moved.augmented @ z)))


@pytest.mark.parametrize(
    ("model", "part", "expected"),
    [
        (Ridge(), "dual", "max_theta -y'theta - 1/2|theta|^2 - frac12reg |H'theta|^2"),
        (Ridge(), "kernel", "f(x) = -frac1reg K_xH theta"),
        (ByColumns(), "kkt", "nabla_w_0 L = w_0 - A_0'alpha_0 + A_1'alpha_1 = 0"),
        (ByColumns(), "kernel", "f_0(x) = K(x, A_0)alpha_0 - K(x, A_1)alpha_1 + b_0"),
        (OneHot(), "primal", "1/2 |A_1 W - e e_2'|_F^2"),
        (OneHot(), "kernel", "-langle theta_1, K(A_0, A_1) theta_2 rangle"),
        (Declared(), "dual", "radius'alpha - 1/2 |G'alpha + V'beta|^2"),
        (Declared(), "primal", "U holds the features of tt universum"),
        (TwoViews(views=[["a"], ["b"], ["c"]]), "kernel", "K_G_2G_2 = K_2(B_2, B_2) + ee'"),
        (Tasks(task_column="site"), "dual", "0 <= beta <= frac1m_B,1 e"),
        (Mirrored(group=Flips((4, 4))), "primal", "e'(e + F_1 z)_+; given shift"),
        (SVM(C=np.inf), "dual", "s.t. y'alpha = 0 [b]; alpha >= 0"),
    ],
)
def test_members_appear_by_name(model, part, expected):
    shown = derivation(model)
    assert squeezed(expected) in plain(getattr(shown, part))
    assert not re.search(r"\d\d|\d\.\d|[4-9]|Problem", str(shown))
