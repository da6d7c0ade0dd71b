"""The multiple birth SVM."""

from typing import Any

import cvxpy as cp

from twinopt import AllVsOneClassifier, Inverse, NonNegative, Positive, Samples


class MBSVM(AllVsOneClassifier):
    """For each class, a plane near all the others. With H the class's rows and G the rest:

        min 1/2 ||Gz||^2 + reg/2 ||z||^2 + C sum xi    s.t.  xi >= 1 - Hz,  xi >= 0

    A sample goes to the plane farthest from it on either side: the printed rule lacks the
    absolute value. The original has `reg=0`.

    Source: Yang, Shao and Zhang (2013), as printed in Ding, Zhang, Zhang and An (2018), equations
    (24) and (25). Provenance: printed.

    Parameters
    ----------
    C, reg
        As in `TBSVM`.
    """

    C: Positive = 1.0
    reg: NonNegative = 1.0

    def squares(self, own: Samples, rest: Samples, z: cp.Variable) -> cp.Expression:
        """z'Pz, where P = G'G + reg I."""
        return rest.sum_squares(rest.augmented @ z) + self.reg * cp.sum_squares(z)

    def inverse(self, own: Samples, rest: Samples) -> Inverse:
        """Of P."""
        return Inverse((rest.augmented, rest.weights), ridge=self.reg)

    def primal(self, own: Samples, rest: Samples) -> cp.Problem:
        H = own.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(H), name="xi")
        cost = self.squares(own, rest, z) / 2 + self.C * own.sum(xi)
        return cp.Problem(cp.Minimize(cost), [(xi >= 1 - H @ z).set_label("alpha"), xi >= 0])

    def dual(self, own: Samples, rest: Samples) -> cp.Problem:
        alpha, inverse = cp.Variable(len(own), name="alpha"), self.inverse(own, rest)
        pull = own.augmented.T @ alpha
        constraints = [alpha >= 0, alpha <= self.C * own.weights, *inverse.solvable(pull)]
        return cp.Problem(cp.Maximize(cp.sum(alpha) - inverse.quad_form(pull) / 2), constraints)

    def recover(self, own: Samples, rest: Samples, dual: Any) -> dict[str, Any]:
        return {"z": self.inverse(own, rest).solve(dual.alpha @ own.augmented, dual)}
