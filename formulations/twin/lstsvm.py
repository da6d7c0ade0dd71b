"""The least-squares twin SVM."""

from typing import Any

import cvxpy as cp

from twinopt import Inverse, NonNegative, Positive, Samples, TwinClassifier


class LSTSVM(TwinClassifier):
    """Twin planes with a squared loss, so each is one linear system.

        min 1/2 ||Hz||^2 + reg/2 ||z||^2 + C/2 ||xi||^2    s.t.  1 + Gz = xi

    The slacks are free in sign. The original has `reg=0`, which with a kernel interpolates the
    training set. `class_weight="balanced"` gives the class-weighted model of Tomar and Agarwal
    (2015; reconstructed).

    Source: Kumar and Gopal (2009). Provenance: code.

    Parameters
    ----------
    C, reg, C2, reg2
        As in `TBSVM`.
    """

    C: Positive = 1.0
    reg: NonNegative = 1.0
    C2: Positive | None = None
    reg2: NonNegative | None = None

    def primal(self, own: Samples, other: Samples) -> cp.Problem:
        H, G = own.augmented, other.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        cost = (
            own.sum_squares(H @ z) + self.reg * cp.sum_squares(z) + self.C * other.sum_squares(xi)
        )
        return cp.Problem(cp.Minimize(cost / 2), [(1 + G @ z == xi).set_label("alpha")])

    def dual(self, own: Samples, other: Samples) -> cp.Problem:
        G, inverse = other.augmented, Inverse((own.augmented, own.weights), ridge=self.reg)
        alpha = cp.Variable(len(G), name="alpha")
        slack = (1 / (self.C * other.weights)) @ cp.square(alpha)
        value = cp.sum(alpha) - inverse.quad_form(G.T @ alpha) / 2 - slack / 2
        return cp.Problem(cp.Maximize(value), inverse.solvable(G.T @ alpha))

    def recover(self, own: Samples, other: Samples, dual: Any) -> dict[str, Any]:
        inverse = Inverse((own.augmented, own.weights), ridge=self.reg)
        return {"z": -inverse.solve(dual.alpha @ other.augmented, dual)}
