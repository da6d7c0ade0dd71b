"""The recursive projection twin SVM."""

from typing import Any

import cvxpy as cp

from twinopt import Samples
from twinopt.formulations.projection.centred_axis import CentredAxis


class PTSVM(CentredAxis):
    """Projection axes with a hinge loss. With mu the mean of A, and W the earlier axes:

        min  1/2 ||(A - mu)w||^2 + reg/2 ||w||^2 + C sum xi
        s.t. xi >= 1 - (B - mu)w,  xi >= 0,  W'w = 0

    The original has no ridge, and then no unique axis unless A's scatter is invertible, which with
    a kernel it never is. `OneVsAll(PTSVM())` is the Multi-PTSVM of Li et al. (2016).

    Source: Chen, Yang, Ye and Liang (2011). Provenance: recalled.
    """

    def primal(self, own: Samples, other: Samples, axes: tuple) -> cp.Problem:
        cost, miss, orthogonal = self.next_axis(own, other, axes)
        xi = cp.Variable(len(other), name="xi")
        constraints = [(xi >= miss).set_label("alpha"), xi >= 0, *orthogonal]
        return cp.Problem(cp.Minimize(cost + self.C * other.sum(xi)), constraints)

    def dual(self, own: Samples, other: Samples, axes: tuple) -> cp.Problem:
        alpha = cp.Variable(len(other), name="alpha")
        box = [alpha >= 0, alpha <= self.C * other.weights]
        return cp.Problem(cp.Maximize(self.gain(alpha, own, other, axes)), box)

    def recover(self, own: Samples, other: Samples, axes: tuple, dual: Any) -> dict[str, Any]:
        return {"w": self.axis(own, other, axes, dual)}
