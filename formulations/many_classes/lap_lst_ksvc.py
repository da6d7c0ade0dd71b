"""The Laplacian least-squares twin K-class support vector classifier."""

from typing import Literal

import cvxpy as cp

from twinopt import Inverse, NonNegative, Positive, Samples, WithGraph
from twinopt.formulations.many_classes.lst_ksvc import LSTKSVC


class LapLSTKSVC(WithGraph, LSTKSVC):
    """`LSTKSVC` plus the graph term of `LapTWSVM`, reg_graph/2 f' L f.

    That adds to P and leaves the dual as it was. Rows labelled -1 enter only the graph, never the
    remaining classes.

    Source: Khemchandani and Pal (2016). Provenance: reconstructed.

    Parameters
    ----------
    reg : float or "auto"
        The ridge. "auto" is the square of the share of rows that are labelled, and at least 1e-4.
    reg_graph : float
        The weight of the graph term.
    """

    reg: Positive | Literal["auto"] = "auto"  # type: ignore[assignment]
    reg2: Positive | None = None
    reg_graph: NonNegative = 0.01

    def squares(self, own: Samples, z: cp.Variable) -> cp.Expression:
        ridge = self.ridge(own, self.reg) * cp.sum_squares(z)
        return own.sum_squares(own.augmented @ z) + ridge + self.reg_graph * self.roughness(own, z)

    def inverse(self, own: Samples) -> Inverse:
        R, reg = self.laplacian_root(own), self.ridge(own, self.reg)
        return Inverse((own.augmented, own.weights), (R, self.reg_graph), ridge=reg)
