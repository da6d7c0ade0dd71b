"""The weighted smooth CHKS twin SVM."""

from typing import Annotated, Any

import cvxpy as cp
import numpy as np

from twinopt import Inverse, Positive, Range, Samples, TwinClassifier


class SmoothTWSVM(TwinClassifier):
    """Twin planes with the square of a smoothed hinge, p(u) = (u + sqrt(u^2 + 4 mu^2)) / 2.

        min 1/2 ||Hz||^2 + reg/2 ||z||^2 + C/2 sum v xi^2    s.t.  1 + Gz = u,  p(u) <= xi

    The weight v falls from 1 at the mean of a row's class to nearly 0 at its farthest member.
    The root makes this a cone problem, whose dual is

        max  sum alpha + 2 mu sum gamma - 1/2 alpha' G P^-1 G' alpha - sum beta^2 / (2 C v)
        s.t. gamma^2 <= alpha (beta - alpha),  0 <= alpha <= beta

    with P = H'H + reg I. The original has no ridge, and then no optimum on separable classes,
    because p never reaches zero.

    Source: Ding, Huang and Shi (2013). Provenance: the objective is recalled, and the weights are
    reconstructed.

    Parameters
    ----------
    mu : float
        The smoothing: p exceeds the hinge by at most mu.
    delta : float
        v = 1 - distance / (largest distance + delta), with distances in feature space.
    C, reg, C2, reg2
        As in `TBSVM`.
    """

    C: Positive = 1.0
    reg: Positive = 1.0
    mu: Annotated[float, Range(0)] = 0.1
    delta: Annotated[float, Range(0)] = 0.01
    C2: Positive | None = None
    reg2: Positive | None = None

    def prepare(self, own: Samples, other: Samples) -> tuple[Samples, Samples, np.ndarray]:
        mean = other.mean
        squared = other.squared_norms - 2 * (other.features @ mean) + mean @ mean
        distance = np.sqrt(np.maximum(squared, 0))
        closeness = (distance.max() - distance + self.delta) / (distance.max() + self.delta)
        return own, other, other.weights * closeness

    def primal(self, own: Samples, other: Samples, v: np.ndarray) -> cp.Problem:
        H, G = own.augmented, other.augmented
        z = cp.Variable(H.shape[1], name="z")
        u, xi = cp.Variable(len(G), name="u"), cp.Variable(len(G), name="xi")
        root = cp.norm(cp.vstack([u, 2 * self.mu * np.ones(len(G))]), axis=0)
        loss = cp.Constant(v, "v") @ cp.square(xi)
        cost = own.sum_squares(H @ z) + self.reg * cp.sum_squares(z) + self.C * loss
        smoothed = ((u + root) / 2 <= xi).set_label("beta")
        return cp.Problem(cp.Minimize(cost / 2), [(1 + G @ z == u).set_label("alpha"), smoothed])

    def dual(self, own: Samples, other: Samples, v: np.ndarray) -> cp.Problem:
        G, inverse = other.augmented, Inverse((own.augmented, own.weights), ridge=self.reg)
        alpha, beta, gamma = (cp.Variable(len(G), name=name) for name in ("alpha", "beta", "gamma"))
        cost = inverse.gram_form(G, alpha) + (1 / v) @ cp.square(beta) / self.C
        value = cp.sum(alpha) + 2 * self.mu * cp.sum(gamma) - cost / 2
        cone = cp.SOC(beta, cp.vstack([2 * gamma, 2 * alpha - beta]))
        return cp.Problem(cp.Maximize(value), [cone])

    def recover(self, own: Samples, other: Samples, v: np.ndarray, dual: Any) -> dict[str, Any]:
        G, inverse = other.augmented, Inverse((own.augmented, own.weights), ridge=self.reg)
        z = -inverse.solve(dual.alpha @ G)
        u = 1 + G @ z
        return {"z": z, "u": u, "xi": (u + np.hypot(u, 2 * self.mu)) / 2}
