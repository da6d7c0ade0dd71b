"""The least-squares recursive projection twin SVM."""

from typing import Any

import cvxpy as cp

from twinopt import Samples
from twinopt.formulations.projection.centred_axis import CentredAxis


class LSPTSVM(CentredAxis):
    """Projection axes with a squared loss. With mu the mean of A, and W the earlier axes:

        min  1/2 ||(A - mu)w||^2 + reg/2 ||w||^2 + C/2 ||xi||^2
        s.t. 1 - (B - mu)w = xi,  W'w = 0

    The authors' code for one axis predicts without normalising w; here axes have length one.
    `OneVsAll(LSPTSVM())` is the MLSPTSVM of Yang et al. (2016).

    Source: Shao, Deng and Yang (2012). Provenance: code for one axis; the recursion is recalled.
    """

    def primal(self, own: Samples, other: Samples, axes: tuple) -> cp.Problem:
        xi = cp.Variable(len(other), name="xi")
        cost, miss, orthogonal = self.next_axis(own, other, axes)
        cost += self.C / 2 * other.sum_squares(xi)
        return cp.Problem(cp.Minimize(cost), [(miss == xi).set_label("alpha"), *orthogonal])

    def dual(self, own: Samples, other: Samples, axes: tuple) -> cp.Problem:
        alpha = cp.Variable(len(other), name="alpha")
        slack = (1 / other.weights) @ cp.square(alpha) / (2 * self.C)
        return cp.Problem(cp.Maximize(self.gain(alpha, own, other, axes) - slack))

    def recover(self, own: Samples, other: Samples, axes: tuple, dual: Any) -> dict[str, Any]:
        return {"w": self.axis(own, other, axes, dual)}
