"""The losses of the block form.

A loss of an affine u is given by the range and softness of its multiplier a:

    loss(u) = max over lower <= a <= upper of  a u - softness / 2 * a^2

    c u          [c, c]             u <= 0        [0, inf)
    c max(0, u)  [0, c]             u == 0        (-inf, inf)
    c |u|        [-c, c]            c/2 u^2       (-inf, inf), softness 1 / c

So the dual can be read off, and one solver serves every loss.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinopt.blocks.affine import Affine, Coefficient, equals
from twinopt.blocks.smooth import SMOOTH, Smooth
from twinopt.numerics.caching import cached


def loss_value(u: np.ndarray, lower: float, upper: float, softness: float) -> np.ndarray:
    """The formula above, entry by entry. Its compiled forms are in `solvers/dense/losses.py`."""
    multiplier = np.clip(u / softness if softness else np.copysign(np.inf, u), lower, upper)
    return multiplier * (u - softness / 2 * multiplier)


class Rows(NamedTuple):
    """Losses end to end, with one entry a row in each field. Compiled code takes them so."""

    offset: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    softness: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.offset[rows], self.lower[rows], self.upper[rows], self.softness[rows])

    def clipped(self, multipliers: np.ndarray | float) -> np.ndarray:
        return np.minimum(np.maximum(multipliers, self.lower), self.upper)


@dataclass(eq=False)
class Loss:
    affine: Affine
    lower: Coefficient
    upper: Coefficient
    softness: Coefficient = 0.0

    @property
    def is_linear(self) -> bool:
        return self.lower is self.upper

    @cached
    def is_square(self) -> bool:
        return self.is_unbounded and not equals(self.softness, 0)

    @property
    def is_unbounded(self) -> bool:
        return equals(self.lower, -np.inf) and equals(self.upper, np.inf)


@dataclass(eq=False)
class Curve:
    """`weight` times a norm or a smooth elementwise atom of `affine`, named by `kind`.

    If the term stands in a constraint, its weight is further multiplied by that multiplier.
    """

    kind: str
    affine: Affine
    weight: Coefficient
    within: Loss | None = None

    @property
    def smooth(self) -> Smooth | None:
        return SMOOTH.get(self.kind)
