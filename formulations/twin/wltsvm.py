"""The weighted linear loss twin SVM."""

from typing import Any, ClassVar

import cvxpy as cp
import numpy as np

from twinopt import Positive, Samples, TwinClassifier

_OUTLIER_WEIGHT = 1e-5


class WLTSVM(TwinClassifier):
    """Twin planes with a weighted linear loss, so each is two linear systems.

        min 1/2 ||e||^2 + reg/2 ||z||^2 + C v'(1 + Gz)    s.t.  Hz = e

    A first pass has every v at the own class's share of the rows. The second has v = 1, except
    where the first left 1 + Gz above its mean magnitude, and there v = 1e-5. The loss has no
    floor, so the ridge must be positive. `OneVsAll(WLTSVM())` is the multiple WLTSVM.

    Source: Shao, Chen, Wang, Li and Deng (2015). Provenance: code, the authors' 2013 version.

    Parameters
    ----------
    C, reg, C2, reg2
        As in `TBSVM`.
    """

    C: Positive = 1.0
    reg: Positive = 1.0
    C2: Positive | None = None
    reg2: Positive | None = None

    has_margin: ClassVar[bool] = False  # a plane's scale follows the sizes of its classes

    def prepare(self, own: Samples, other: Samples) -> tuple[Samples, Samples, np.ndarray]:
        share = own.weights.sum() / (own.weights.sum() + other.weights.sum())
        miss = 1 + other.augmented @ self.solved(own, other, np.full(len(other), share))["z"]
        typical = other.shares @ np.abs(miss) + 1e-7  # equal misses must not be split by rounding
        return own, other, np.where(miss > typical, _OUTLIER_WEIGHT, 1.0)

    def primal(self, own: Samples, other: Samples, v: np.ndarray) -> cp.Problem:
        H, G = own.augmented, other.augmented
        z, e = cp.Variable(H.shape[1], name="z"), cp.Variable(len(H), name="e")
        loss = cp.Constant(other.weights * v, "v") @ (1 + G @ z)
        cost = own.sum_squares(e) / 2 + self.reg / 2 * cp.sum_squares(z) + self.C * loss
        return cp.Problem(cp.Minimize(cost), [(H @ z == e).set_label("alpha")])

    def dual(self, own: Samples, other: Samples, v: np.ndarray) -> cp.Problem:
        alpha, v = cp.Variable(len(own), name="alpha"), other.weights * v
        push = own.augmented.T @ alpha + self.C * (other.augmented.T @ cp.Constant(v, "v"))
        cost = (1 / own.weights) @ cp.square(alpha) + cp.sum_squares(push) / self.reg
        return cp.Problem(cp.Maximize(self.C * v.sum() - cost / 2))

    def recover(self, own: Samples, other: Samples, v: np.ndarray, dual: Any) -> dict[str, Any]:
        push = dual.alpha @ own.augmented + (self.C * other.weights * v) @ other.augmented
        return {"z": -push / self.reg}
