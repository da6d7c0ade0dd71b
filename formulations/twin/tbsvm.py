"""The twin bounded SVM."""

from typing import Any

import cvxpy as cp

from twinopt import Inverse, NonNegative, Positive, Samples, TwinClassifier


class TBSVM(TwinClassifier):
    """Twin planes with a hinge loss and a ridge. With H = [A 1], G = [B 1] and z = (w, b):

        min 1/2 ||Hz||^2 + reg/2 ||z||^2 + C sum xi    s.t.  xi >= 1 + Gz,  xi >= 0

    Source: Shao, Zhang, Wang and Deng (2011), where C is c1 and reg is c3. Provenance: recalled.

    Parameters
    ----------
    C : float
        The weight of the hinge loss.
    reg : float
        The ridge, which covers the bias too.
    C2, reg2 : float, optional
        The same for the second plane, that of `classes_[0]`.
    """

    C: Positive = 1.0
    reg: NonNegative = 1.0
    C2: Positive | None = None
    reg2: NonNegative | None = None

    def primal(self, own: Samples, other: Samples) -> cp.Problem:
        H, G = own.augmented, other.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = (
            own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z) + self.C * other.sum(xi)
        )
        return cp.Problem(cp.Minimize(cost), [(xi >= 1 + G @ z).set_label("alpha"), xi >= 0])

    def dual(self, own: Samples, other: Samples) -> cp.Problem:
        G, inverse = other.augmented, Inverse((own.augmented, own.weights), ridge=self.reg)
        alpha = cp.Variable(len(G), name="alpha")
        value = cp.sum(alpha) - inverse.quad_form(G.T @ alpha) / 2
        box = [alpha >= 0, alpha <= self.C * other.weights]
        return cp.Problem(cp.Maximize(value), box + inverse.solvable(G.T @ alpha))

    def recover(self, own: Samples, other: Samples, dual: Any) -> dict[str, Any]:
        inverse = Inverse((own.augmented, own.weights), ridge=self.reg)
        return {"z": -inverse.solve(dual.alpha @ other.augmented, dual)}
