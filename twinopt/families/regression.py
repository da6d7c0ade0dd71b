"""The families with real targets."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from twinopt.data.samples import Samples
from twinopt.families.binary import on_side
from twinopt.fitting.family import Family
from twinopt.fitting.subproblem import Subproblem


class Regressor(RegressorMixin, Family):
    """One function: `primal(self, samples)` states f(x) = w'x + b, and `samples.y` has the targets.

    Name the variables "w" and "b", or "z". The prediction is f.
    """

    target_type: ClassVar[Any] = "real"
    class_weight: ClassVar[None] = None  # type: ignore[misc]  # not a parameter

    def cut(self, samples: Samples) -> list[Subproblem]:
        return [self.subproblem(samples)]

    def decide(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """The mean of the functions."""
        return values.mean(axis=1)


class TwinRegressor(Regressor):
    """Two bounds: `primal(self, samples)` states the lower one, f(x) = w'x + b.

    The upper bound is its mirror image: minus the lower bound of the targets -y. There, an optional
    parameter `p2` replaces `p`. The prediction is the mean of the two.
    """

    def cut(self, samples: Samples) -> list[Subproblem]:
        return [
            on_side(self, False).subproblem(samples, name="the lower bound"),
            on_side(self, True).subproblem(samples.changed(y=-samples.y), name="the upper bound"),
        ]

    def signed_surfaces(self) -> list[tuple[int, float]]:
        self.require_fit()
        return [(0, 1.0), (1, -1.0)]
