"""Variants from the literature, written as a user would: from twinopt's public names alone.

The statements are recalled. Each twin model has the ridge of TBSVM, which makes its plane unique.
"""

from typing import Annotated

import cvxpy as cp
import numpy as np

import twinopt
from twinopt import Count, Inverse, NonNegative, Positive, Range


class EpsilonSVR(twinopt.Regressor):
    """Vapnik (1995): errors within a tube of half-width epsilon are free."""

    C: Positive = 1.0
    epsilon: NonNegative = 0.1

    def primal(self, samples):
        X, y = samples.features, samples.y
        w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
        xi, eta = cp.Variable(len(X), name="xi"), cp.Variable(len(X), name="eta")
        cost = cp.sum_squares(w) / 2 + self.C * samples.sum(xi + eta)
        above = (y - (X @ w + b) <= self.epsilon + xi).set_label("alpha")
        below = (X @ w + b - y <= self.epsilon + eta).set_label("beta")
        return cp.Problem(cp.Minimize(cost), [above, below, xi >= 0, eta >= 0])

    def dual(self, samples):
        X, y, most = samples.features, samples.y, self.C * samples.weights
        alpha, beta = cp.Variable(len(X), name="alpha"), cp.Variable(len(X), name="beta")
        net = alpha - beta
        value = y @ net - self.epsilon * cp.sum(alpha + beta) - X.gram_form(net) / 2
        box = [alpha >= 0, alpha <= most, beta >= 0, beta <= most]
        return cp.Problem(cp.Maximize(value), [(cp.sum(net) == 0).set_label("b"), *box])

    def recover(self, samples, dual):
        return {"w": (dual.alpha - dual.beta) @ samples.features, "b": dual.b}


class TwinSVR(twinopt.TwinRegressor):
    """Peng (2010): the lower bound is near y - epsilon, and pays wherever it is above that."""

    C: Positive = 1.0
    reg: Positive = 0.5
    epsilon: NonNegative = 0.1
    C2: Positive | None = None
    epsilon2: NonNegative | None = None

    def primal(self, samples):
        G, f = samples.augmented, samples.y - self.epsilon
        z, xi = cp.Variable(G.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = samples.sum_squares(f - G @ z) / 2 + self.reg / 2 * cp.sum_squares(z)
        below = (f - G @ z >= -xi).set_label("alpha")
        return cp.Problem(cp.Minimize(cost + self.C * samples.sum(xi)), [below, xi >= 0])


class CrammerSinger(twinopt.JointClassifier):
    """Crammer and Singer (2001): a row's one slack pays for its worst rival class."""

    C: Positive = 1.0

    def primal(self, classes):
        W = cp.Variable((classes[0].features.shape[1], len(classes)), name="W")
        cost, margins = cp.sum_squares(W) / 2, []
        for k, block in enumerate(classes):
            X, xi = block.features, cp.Variable(len(block), name=f"xi_{k}")
            cost += self.C * block.sum(xi)
            margins += [xi >= 0]
            margins += [
                (X @ W[:, k] - X @ W[:, rival] >= 1 - xi).set_label(f"alpha_{k}_{rival}")
                for rival in range(len(classes))
                if rival != k
            ]
        return cp.Problem(cp.Minimize(cost), margins)


class UniversumTSVM(twinopt.TwinClassifier):
    """Qi, Tian and Shi (2012): rows of neither class stay short of the other class's margin."""

    C: Positive = 1.0
    C_u: Positive = 0.5
    reg: Positive = 0.5
    epsilon: Annotated[float, Range(0, 1)] = 0.3

    extra_rows = ("universum",)

    def primal(self, own, other):
        H, G, U = own.augmented, other.augmented, own.extra["universum"].augmented
        z = cp.Variable(H.shape[1], name="z")
        xi, psi = cp.Variable(len(G), name="xi"), cp.Variable(len(U), name="psi")
        cost = own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z)
        cost += self.C * other.sum(xi) + self.C_u * cp.sum(psi)
        far = (-G @ z + xi >= 1).set_label("alpha")
        between = (U @ z + psi >= -1 + self.epsilon).set_label("mu")
        return cp.Problem(cp.Minimize(cost), [far, between, xi >= 0, psi >= 0])

    def dual(self, own, other):
        G, U = other.augmented, own.extra["universum"].augmented
        inverse = Inverse((own.augmented, own.weights), ridge=self.reg)
        alpha, mu = cp.Variable(len(G), name="alpha"), cp.Variable(len(U), name="mu")
        value = cp.sum(alpha) + (self.epsilon - 1) * cp.sum(mu)
        value -= inverse.quad_form(G.T @ alpha - U.T @ mu) / 2
        box = [alpha >= 0, alpha <= self.C * other.weights, mu >= 0, mu <= self.C_u]
        return cp.Problem(cp.Maximize(value), box)

    def recover(self, own, other, dual):
        G, U = other.augmented, own.extra["universum"].augmented
        inverse = Inverse((own.augmented, own.weights), ridge=self.reg)
        return {"z": -inverse.solve(dual.alpha @ G - dual.mu @ U, dual)}


class RadiusTSVM(twinopt.TwinClassifier):
    """Qi, Tian and Shi (2013): the whole ball around a row must clear the margin."""

    C: Positive = 1.0
    reg: Positive = 0.5

    per_row = ("radius",)

    def primal(self, own, other):
        H, G, r = own.augmented, other.augmented, other.data["radius"]
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z)
        far = (-G @ z - r * cp.norm(z[:-1]) >= 1 - xi).set_label("alpha")
        return cp.Problem(cp.Minimize(cost + self.C * other.sum(xi)), [far, xi >= 0])

    def dual(self, own, other):
        """(r'alpha) ||w|| is the largest v'z over the v = (u, 0) with ||u|| <= r'alpha."""
        G, r = other.augmented, other.data["radius"]
        inverse = Inverse((own.augmented, own.weights), ridge=self.reg)
        alpha, v = cp.Variable(len(G), name="alpha"), cp.Variable(G.shape[1], name="v")
        value = cp.sum(alpha) - inverse.quad_form(G.T @ alpha + v) / 2
        box = [alpha >= 0, alpha <= self.C * other.weights]
        return cp.Problem(cp.Maximize(value), [*box, cp.norm(v[:-1]) <= r @ alpha, v[-1] == 0])

    def recover(self, own, other, dual):
        inverse = Inverse((own.augmented, own.weights), ridge=self.reg)
        return {"z": -inverse.solve(dual.alpha @ other.augmented + dual.v, dual)}


class TwoViewTSVM(twinopt.WithViews, twinopt.TwinClassifier):
    """Xie and Sun (2015): a plane in each view, and the two agree on their own class."""

    C: Positive = 1.0
    D: Positive = 0.5
    reg: Positive = 0.5

    def primal(self, own, other):
        cost, constraints, values = 0, [], []
        for k, (near, far) in enumerate(zip(own.views, other.views, strict=True)):
            H, G = near.augmented, far.augmented
            z, xi = cp.Variable(H.shape[1], name=f"z_{k}"), cp.Variable(len(G), name=f"xi_{k}")
            cost += own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z)
            cost += self.C * other.sum(xi)
            constraints += [(-G @ z + xi >= 1).set_label(f"alpha_{k}"), xi >= 0]
            values.append(H @ z)
        disagreement = own.sum(cp.abs(values[0] - values[1]))
        return cp.Problem(cp.Minimize(cost + self.D * disagreement), constraints)


class MultiTaskTSVM(twinopt.WithTasks, twinopt.TwinClassifier):
    """Xie and Sun (2012): each task's plane is a shared one plus its own offset."""

    C: Positive = 1.0
    rho: Positive = 2.0
    reg: Positive = 0.5

    def primal(self, own, other):
        z = cp.Variable(own.augmented.shape[1], name="z")
        cost = own.sum_squares(own.augmented @ z) / 2 + self.reg / 2 * cp.sum_squares(z)
        for t, (near, far) in enumerate(zip(own.tasks, other.tasks, strict=True)):
            z_t = cp.Variable(z.size, name=f"z_{t}")
            cost += self.rho / 2 * near.sum_squares(near.augmented @ z_t)
            cost += self.reg / 2 * cp.sum_squares(z_t)
            cost += self.C * far.sum(cp.pos(1 + far.augmented @ (z + z_t)))
        return cp.Problem(cp.Minimize(cost))


def turned(X, angle):
    """The rows, rotated in the plane of their first two columns."""
    rotation = np.eye(X.shape[1])
    rotation[:2, :2] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return X @ rotation


class TangentTSVM(twinopt.TwinClassifier):
    """After Chapelle and Schölkopf (2001): f changes little when a row is turned a little."""

    C: Positive = 1.0
    reg: Positive = 0.5
    stiffness: Positive = 2.0
    angle: Annotated[float, Range(0, 1)] = 0.3

    def primal(self, own, other):
        H, G = own.augmented, other.augmented
        z = cp.Variable(H.shape[1], name="z")
        cost = own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z)
        for block in (own, other):
            moved = block.embed(turned(block.X, self.angle))
            change = moved.augmented @ z - block.augmented @ z
            cost += self.stiffness / 2 * block.sum_squares(change)
        return cp.Problem(cp.Minimize(cost + self.C * other.sum(cp.pos(1 + G @ z))))


class RampTSVM(twinopt.TwinClassifier):
    """After Collobert, Sinz, Weston and Bottou (2006): a hinge loss that stops at `cap`.

    The ramp is pos(1 + f) - pos(1 + f - cap). Each pass replaces the second term by its tangent.
    """

    C: Positive = 1.0
    reg: Positive = 0.5
    cap: Positive = 0.8
    passes: Count = 10

    def prepare(self, own, other):
        capped, solution = np.zeros(len(other), bool), None
        for _ in range(self.passes):
            solution = self.solved(own, other, capped, start=solution)
            before, capped = capped, solution["xi"] > self.cap
            if (capped == before).all():
                break
        return own, other, capped

    def primal(self, own, other, capped):
        H, G = own.augmented, other.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z)
        cost += self.C * other.sum(xi - cp.multiply(capped, 1 + G @ z - self.cap))
        return cp.Problem(cp.Minimize(cost), [(xi >= 1 + G @ z).set_label("alpha"), xi >= 0])


def granular_balls(X, y, purity):
    """Each ball's centre, label and radius. An impure ball splits around its classes' means."""
    labels, counts = np.unique(y, return_counts=True)
    means = np.array([X[y == label].mean(axis=0) for label in labels])
    nearest = np.linalg.norm(X[:, None] - means, axis=2).argmin(axis=1)
    if counts.max() >= purity * len(y):
        centre = X.mean(axis=0)
        return [(centre, labels[counts.argmax()], np.linalg.norm(X - centre, axis=1).mean())]
    parts = nearest if np.ptp(nearest) else y
    return [
        b for p in np.unique(parts) for b in granular_balls(X[parts == p], y[parts == p], purity)
    ]


class GranularBallTSVM(twinopt.TwinClassifier):
    """Quadir, Sajid and Tanveer (2024): train on balls, whose radii widen the margin."""

    C: Positive = 1.0
    reg: Positive = 0.5
    purity: Annotated[float, Range(0.5, 1, ends="(]")] = 1.0

    per_row = ("radius",)

    def resample(self, X, y, **data):
        centres, labels, radii = map(np.array, zip(*granular_balls(X, y, self.purity), strict=True))
        return centres, labels, {"radius": radii}

    def primal(self, own, other):
        H, G = own.augmented, other.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z)
        far = (-G @ z + xi >= 1 + other.data["radius"]).set_label("alpha")
        return cp.Problem(cp.Minimize(cost + self.C * other.sum(xi)), [far, xi >= 0])
