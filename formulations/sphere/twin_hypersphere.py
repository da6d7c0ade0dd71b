"""The twin hypersphere SVM."""

import math
from typing import Annotated, Any

import cvxpy as cp

from twinopt import Range, Samples, SphereClassifier

Repulsion = Annotated[float, Range(0, 1, "[)")]
AboveOne = Annotated[float, Range(1, math.inf, "(]")]


class TwinHypersphere(SphereClassifier):
    """A small sphere around each class, with its centre a far from the other class.

        min R^2 - nu mean_B ||x - a||^2 + C mean_A max(0, ||x - a||^2 - R^2)

    With t = R^2 - ||a||^2, and less a constant, this is the convex problem

        min  (1 - nu) ||a||^2 + 2 nu mean(Ba) + t + C mean xi
        s.t. xi >= ||x||^2 - 2 Aa - t,  xi >= 0

    Source: Peng and Xu (2013). Provenance: recalled.

    Parameters
    ----------
    C : float above 1
        The weight of the hinge loss. At most 1 / C of the class lies outside its sphere.
    nu : float in [0, 1)
        How hard the other class repels the centre.
    C2, nu2 : float, optional
        The same for the second sphere, that of `classes_[0]`.
    """

    C: AboveOne = 5.0
    nu: Repulsion = 0.9
    C2: AboveOne | None = None
    nu2: Repulsion | None = None

    @property
    def share_inside(self) -> float:
        return 1 - 1 / self.C

    def primal(self, own: Samples, other: Samples) -> cp.Problem:
        A, B = own.features, other.features
        a, t = cp.Variable(A.shape[1], name="a"), cp.Variable(name="t")
        xi = cp.Variable(len(A), name="xi")
        cost = (1 - self.nu) * cp.sum_squares(a) + 2 * self.nu * other.average(B @ a) + t
        inside = (xi >= own.squared_norms - 2 * (A @ a) - t).set_label("alpha")
        return cp.Problem(cp.Minimize(cost + self.C * own.average(xi)), [inside, xi >= 0])

    def dual(self, own: Samples, other: Samples) -> cp.Problem:
        alpha = cp.Variable(len(own), name="alpha")
        pull = own.features.T @ alpha - self.nu * other.mean.array
        value = own.squared_norms @ alpha - cp.sum_squares(pull) / (1 - self.nu)
        box = [alpha >= 0, alpha <= self.C * own.shares]
        return cp.Problem(cp.Maximize(value), [(cp.sum(alpha) == 1).set_label("t"), *box])

    def recover(self, own: Samples, other: Samples, dual: Any) -> dict[str, Any]:
        pull = dual.alpha @ own.features - self.nu * other.mean
        return {"a": pull / (1 - self.nu), "t": dual.t}
