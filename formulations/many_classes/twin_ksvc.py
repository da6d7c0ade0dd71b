"""The twin K-class support vector classifier."""

from typing import Any

import cvxpy as cp

from twinopt import Inverse, NonNegative, PairRestClassifier, Positive, Samples


class TwinKSVC(PairRestClassifier):
    """Twin planes for each pair of classes, which also hold the remaining classes M = [R 1] off.

        min  1/2 ||Hz||^2 + reg/2 ||z||^2 + C sum xi + C_rest sum eta
        s.t. xi >= 1 + Gz,  eta >= 1 - epsilon + Mz,  xi >= 0,  eta >= 0

    The original has `reg=0`. With two classes this is `TBSVM`.

    Source: Xu, Guo and Wang (2013), as printed in Ding, Zhang, Zhang and An (2018), equations
    (20) to (23), with the dual's shapes corrected. Provenance: printed; thresholds from code.

    Parameters
    ----------
    C, reg, C2, reg2
        As in `TBSVM`.
    C_rest, C_rest2 : float, optional
        The weight of the remaining classes' hinge loss. It defaults to `C`.
    """

    C: Positive = 1.0
    C_rest: Positive | None = None
    reg: NonNegative = 1.0
    C2: Positive | None = None
    C_rest2: Positive | None = None
    reg2: NonNegative | None = None

    def primal(self, own: Samples, other: Samples, rest: Samples) -> cp.Problem:
        H, G, M = own.augmented, other.augmented, rest.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = (
            own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z) + self.C * other.sum(xi)
        )
        constraints = [(xi >= 1 + G @ z).set_label("alpha"), xi >= 0]
        if len(M):
            eta = cp.Variable(len(M), name="eta")
            cost += (self.C_rest or self.C) * rest.sum(eta)
            constraints += [(eta >= 1 - self.epsilon + M @ z).set_label("beta"), eta >= 0]
        return cp.Problem(cp.Minimize(cost), constraints)

    def dual(self, own: Samples, other: Samples, rest: Samples) -> cp.Problem:
        G, M = other.augmented, rest.augmented
        inverse = Inverse((own.augmented, own.weights), ridge=self.reg)
        alpha = cp.Variable(len(G), name="alpha")
        gain, push = cp.sum(alpha), G.T @ alpha
        box = [alpha >= 0, alpha <= self.C * other.weights]
        if len(M):
            beta = cp.Variable(len(M), name="beta")
            gain, push = gain + (1 - self.epsilon) * cp.sum(beta), push + M.T @ beta
            box += [beta >= 0, beta <= (self.C_rest or self.C) * rest.weights]
        value = gain - inverse.quad_form(push) / 2
        return cp.Problem(cp.Maximize(value), box + inverse.solvable(push))

    def recover(self, own: Samples, other: Samples, rest: Samples, dual: Any) -> dict[str, Any]:
        push = dual.alpha @ other.augmented + (dual.beta @ rest.augmented if len(rest) else 0)
        return {"z": -Inverse((own.augmented, own.weights), ridge=self.reg).solve(push, dual)}
