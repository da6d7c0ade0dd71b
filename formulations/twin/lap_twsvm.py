"""The Laplacian twin SVM."""

from typing import Any, Literal

import cvxpy as cp

from twinopt import Inverse, NonNegative, Positive, Samples, TwinClassifier, WithGraph


class LapTWSVM(WithGraph, TwinClassifier):
    """`TBSVM` with planes that vary little along a graph of labelled and unlabelled rows M.

        min  1/2 ||Hz||^2 + reg/2 ||z||^2 + reg_graph/2 f(M)' L f(M) + C sum xi
        s.t. xi >= 1 + Gz,  xi >= 0

    L is the graph's Laplacian; see `WithGraph`. Give unlabelled rows the label -1.

    Source: Qi, Tian and Shi (2012). Provenance: code; the graph is recalled.

    Parameters
    ----------
    C, C2, reg2
        As in `TBSVM`.
    reg : float or "auto"
        The ridge. "auto" is the square of the share of rows that are labelled, and at least 1e-4.
    reg_graph : float
        The weight of the graph term.
    """

    C: Positive = 1.0
    reg: Positive | Literal["auto"] = "auto"
    reg_graph: NonNegative = 0.01
    C2: Positive | None = None
    reg2: Positive | None = None

    def primal(self, own: Samples, other: Samples) -> cp.Problem:
        H, G = own.augmented, other.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        reg = self.ridge(own, self.reg)
        penalty = reg * cp.sum_squares(z) + self.reg_graph * self.roughness(own, z)
        cost = (own.sum_squares(H @ z) + penalty) / 2 + self.C * other.sum(xi)
        return cp.Problem(cp.Minimize(cost), [(xi >= 1 + G @ z).set_label("alpha"), xi >= 0])

    def inverse(self, own: Samples) -> Inverse:
        """Of H'H + reg_graph M'LM + reg I."""
        graph = (self.laplacian_root(own), self.reg_graph)
        return Inverse((own.augmented, own.weights), graph, ridge=self.ridge(own, self.reg))

    def dual(self, own: Samples, other: Samples) -> cp.Problem:
        alpha = cp.Variable(len(other), name="alpha")
        value = cp.sum(alpha) - self.inverse(own).quad_form(other.augmented.T @ alpha) / 2
        return cp.Problem(cp.Maximize(value), [alpha >= 0, alpha <= self.C * other.weights])

    def recover(self, own: Samples, other: Samples, dual: Any) -> dict[str, Any]:
        return {"z": -self.inverse(own).solve(dual.alpha @ other.augmented)}
