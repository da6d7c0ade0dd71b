"""The twin hypersphere multi-class SVM."""

import math
from typing import Annotated, Any

import cvxpy as cp

from twinopt import AllVsOneSphereClassifier, Range, Samples


class THKSVM(AllVsOneSphereClassifier):
    """For each class A, a large sphere that is centred near the rest B and leaves A outside.

        min mean_B ||x - a||^2 - nu R^2 + C nu mean_A max(0, R^2 - ||x - a||^2)

    With t = R^2 - ||a||^2, and less a constant, this is the convex problem

        min  (1 - nu) ||a||^2 - 2 mean(Ba) - nu t + C nu mean xi
        s.t. xi >= t + 2 Aa - ||x||^2,  xi >= 0

    It is bounded only if the hinge's weight exceeds nu, so that weight is stated as C nu.

    Source: Xu and Guo (2014). Provenance: reconstructed.

    Parameters
    ----------
    C : float above 1
        The weight of the hinge loss, relative to nu. At most 1 / C of the class lies inside.
    nu : float in (0, 1)
        The reward for a large radius.
    """

    C: Annotated[float, Range(1, math.inf, "(]")] = 8.0
    nu: Annotated[float, Range(0, 1)] = 0.95

    @property
    def share_inside(self) -> float:
        return 1 / self.C

    def primal(self, own: Samples, rest: Samples) -> cp.Problem:
        A, B, nu = own.features, rest.features, self.nu
        a, t = cp.Variable(A.shape[1], name="a"), cp.Variable(name="t")
        xi = cp.Variable(len(A), name="xi")
        loss = self.C * nu * own.average(xi)
        cost = (1 - nu) * cp.sum_squares(a) - 2 * rest.average(B @ a) - nu * t + loss
        outside = (xi >= t + 2 * (A @ a) - own.squared_norms).set_label("alpha")
        return cp.Problem(cp.Minimize(cost), [outside, xi >= 0])

    def dual(self, own: Samples, rest: Samples) -> cp.Problem:
        alpha = cp.Variable(len(own), name="alpha")
        pull = rest.mean.array - own.features.T @ alpha
        value = -own.squared_norms @ alpha - cp.sum_squares(pull) / (1 - self.nu)
        total = (self.nu - cp.sum(alpha) == 0).set_label("t")
        return cp.Problem(
            cp.Maximize(value), [total, alpha >= 0, alpha <= self.C * self.nu * own.shares]
        )

    def recover(self, own: Samples, rest: Samples, dual: Any) -> dict[str, Any]:
        return {"a": (rest.mean - dual.alpha @ own.features) / (1 - self.nu), "t": dual.t}
