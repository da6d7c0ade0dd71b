"""Small models that between them declare every kind of data."""

from typing import Any, ClassVar

import cvxpy as cp
import numpy as np
from sklearn.cluster import KMeans

import twinopt
from twinopt.formulations import TBSVM


def plane(block, name="z"):
    return cp.Variable(block.augmented.shape[1], name=name)


def twin_cost(own, other, z, margin=1):
    hinge = other.sum(cp.pos(margin + other.augmented @ z))
    return own.sum_squares(own.augmented @ z) + cp.sum_squares(z) + hinge


def least(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


class Quantile(twinopt.Regressor):
    def primal(self, samples):
        z = plane(samples)
        miss = samples.y - samples.augmented @ z
        return least(cp.sum_squares(z) + samples.sum(cp.maximum(0.3 * miss, -0.7 * miss)))


class Bounds(twinopt.TwinRegressor):
    primal = Quantile.primal


class Joint(twinopt.JointClassifier):
    def primal(self, classes):
        Z = cp.Variable((classes[0].augmented.shape[1], len(classes)), name="Z")
        signs = 2 * np.eye(len(classes)) - 1
        misses = [
            block.sum(cp.pos(1 - cp.multiply(block.augmented @ Z, signs[[k]])))
            for k, block in enumerate(classes)
        ]
        return least(cp.sum_squares(Z) + sum(misses))


class Views(twinopt.WithViews, twinopt.TwinClassifier):
    def primal(self, own, other):
        pairs = enumerate(zip(own.views, other.views, strict=True))
        return least(sum(twin_cost(a, b, plane(a, f"z_{k}")) for k, (a, b) in pairs))


class Tasks(twinopt.WithTasks, twinopt.TwinClassifier):
    def primal(self, own, other):
        z = plane(own)
        cost = twin_cost(own, other, z)
        for task, rows in enumerate(other.tasks):
            cost += cp.sum_squares(offset := plane(own, f"z_{task}"))
            if len(rows):
                cost += rows.sum(cp.pos(1 + rows.augmented @ (z + offset)))
        return least(cost)


class Tangents(twinopt.TwinClassifier):
    def primal(self, own, other):
        z, moved = plane(own), own.embed(own.X + 0.5)
        return least(twin_cost(own, other, z) + own.sum_squares(moved.augmented @ z))


class Centres(twinopt.TwinClassifier):
    per_row = ("radius",)

    def resample(self, X, y, **data):
        fits = {c: KMeans(3, n_init=1, random_state=0).fit(X[y == c]) for c in np.unique(y)}
        centres = np.vstack([fit.cluster_centers_ for fit in fits.values()])
        return centres, np.repeat(list(fits), 3), {"radius": np.full(len(centres), 0.1)}

    def primal(self, own, other):
        return least(twin_cost(own, other, plane(own), 1 + other.data["radius"]))


class Universum(twinopt.TwinClassifier):
    """With `slip`, the dual forgets the margins that each row was given."""

    slip: Any = False
    per_row, extra_rows = ("margin",), ("universum",)

    def primal(self, own, other):
        z, xi = plane(own), cp.Variable(len(other), name="xi")
        near = own.sum_squares(own.augmented @ z)
        near += cp.sum_squares(own.extra["universum"].augmented @ z)
        far = (xi >= other.data["margin"] + other.augmented @ z).set_label("alpha")
        return least((near + cp.sum_squares(z)) / 2 + other.sum(xi), far, xi >= 0)

    def dual(self, own, other):
        alpha, U = cp.Variable(len(other), name="alpha"), own.extra["universum"]
        inverse = twinopt.Inverse((own.augmented, own.weights), (U.augmented, 1), ridge=1)
        gain = cp.sum(alpha) if self.slip else other.data["margin"] @ alpha
        value = gain - inverse.quad_form(other.augmented.T @ alpha) / 2
        return cp.Problem(cp.Maximize(value), [alpha >= 0, alpha <= other.weights])


class Clusters(twinopt.Family):
    def cut(self, samples):
        side = np.arange(len(samples)) % 2 == 0
        for _ in range(2):
            halves = samples.subset(side), samples.subset(~side)
            problems = [self.subproblem(*halves), self.subproblem(*halves[::-1])]
            one, two = (abs(samples.augmented @ problem.solution["z"]) for problem in problems)
            side = side if len(set(one < two)) == 1 else one < two
        return problems

    def primal(self, own, other):
        return least(twin_cost(own, other, plane(own)))

    def decide(self, values, norms):
        return abs(values).argmin(axis=1)


class Labels(twinopt.Family):
    target_type: ClassVar = "matrix"

    def cut(self, samples):
        columns = [has > 0 for has in samples.y.T if 0 < has.sum() < len(has)]
        return [self.subproblem(samples.subset(has), samples.subset(~has)) for has in columns]

    primal, decide = Clusters.primal, Clusters.decide


class Scaled(TBSVM):
    """The hinge of each row is priced by a factor from `prepare`, which a `slip` forgets."""

    slip: Any = False

    def factors(self, own, other):
        return np.ones(len(other))

    def prepare(self, own, other):
        return own, other, self.factors(own, other)

    def primal(self, own, other, factors):
        return super().primal(own, other.changed(row_weights=other.weights * factors))

    def dual(self, own, other, factors):
        factors = 1 if self.slip else factors
        return super().dual(own, other.changed(row_weights=other.weights * factors))
