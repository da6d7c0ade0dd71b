"""The modified multiple birth SVM."""

from typing import ClassVar

import cvxpy as cp

from twinopt import Inverse, NonNegative, Samples
from twinopt.formulations.many_classes.mbsvm import MBSVM


class ModifiedMBSVM(MBSVM):
    """`MBSVM` plus reg_spread/2 ||Hz - mean(Hz)||^2, which holds a class at one distance.

    That adds to P and leaves the dual as it was. Each plane keeps the range of its class's
    distances. A sample goes to the farthest plane among those whose range holds it, or among all
    if none does.

    Source: Zhang, Ding and Xue (2017). Provenance: reconstructed.

    Parameters
    ----------
    reg_spread : float
        The weight of the spread.
    """

    reg_spread: NonNegative = 0.1

    banded: ClassVar[bool] = True
    # Not a parameter: a heavier class would get a narrower range, and so fewer samples.
    class_weight: ClassVar[None] = None  # type: ignore[misc]

    def squares(self, own: Samples, rest: Samples, z: cp.Variable) -> cp.Expression:
        H = own.augmented
        spread = own.sum_squares(H @ z - own.mean_of(H) @ z)
        return super().squares(own, rest, z) + self.reg_spread * spread

    def inverse(self, own: Samples, rest: Samples) -> Inverse:
        H = own.augmented
        spread = (H - own.mean_of(H), self.reg_spread * own.weights)
        return Inverse((rest.augmented, rest.weights), spread, ridge=self.reg)
