"""A twin SVM with privileged information."""

from typing import Any

import cvxpy as cp
import numpy as np

from twinopt import Inverse, NonNegative, Positive, Samples, TwinClassifier
from twinopt.formulations.privileged.corrected_hinge import CorrectedHinge


class TwinSVMPlus(CorrectedHinge, TwinClassifier):
    """`TBSVM` with the loss of `SVMPlus`: each plane solves

        min 1/2 ||Hz||^2 + reg/2 ||z||^2 + the `CorrectedHinge` of 1 + Gz

    so its correcting functions explain the slack of the class that it pushes away. With
    `spaces=[]`, or `theta=1`, this is `TBSVM`.

    Source: composed here from those two models. Provenance: new.

    Parameters
    ----------
    theta : float, list or "auto"
        Dearer slack soon flattens a plane to the constant -1. So "auto" keeps its price at `C`, by
        letting `C_star` default to `C / theta`, and takes h to be the share of support vectors in
        a first fit. Constant privileged features then leave `TBSVM` as it was.
    reg, C2, reg2
        As in `TBSVM`.
    """

    reg: NonNegative = 1.0
    C2: Positive | None = None
    reg2: NonNegative | None = None

    def default_C_star(self, theta: Any) -> Any:
        return self.C / theta if isinstance(self.theta, str) else self.C

    def prepare(self, own: Samples, other: Samples) -> tuple[Samples, Samples, Any]:
        def supporting() -> np.ndarray:
            return 1 + other.augmented @ self.solved(own, other, None)["z"] > -1e-4

        return own, other, self.chosen_theta(other, supporting)

    def primal(self, own: Samples, other: Samples, theta: Any) -> cp.Problem:
        H, G = own.augmented, other.augmented
        z = cp.Variable(H.shape[1], name="z")
        loss, constraints = self.loss(1 + G @ z, other, theta)
        cost = own.sum_squares(H @ z) / 2 + self.reg / 2 * cp.sum_squares(z) + loss
        return cp.Problem(cp.Minimize(cost), constraints)

    def dual(self, own: Samples, other: Samples, theta: Any) -> cp.Problem:
        G, inverse = other.augmented, Inverse((own.augmented, own.weights), ridge=self.reg)
        alpha = cp.Variable(len(G), name="alpha")
        cost, constraints = self.conjugate(alpha, other, theta)
        value = cp.sum(alpha) - inverse.quad_form(G.T @ alpha) / 2 - cost
        return cp.Problem(cp.Maximize(value), constraints + inverse.solvable(G.T @ alpha))

    def recover(self, own: Samples, other: Samples, theta: Any, dual: Any) -> dict[str, Any]:
        inverse = Inverse((own.augmented, own.weights), ridge=self.reg)
        z = -inverse.solve(dual.alpha @ other.augmented, dual)
        return {"z": z} | self.corrections(other, theta, dual)
