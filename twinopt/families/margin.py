"""The families with one margin: between two classes, or around one."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import OutlierMixin

from twinopt.data.samples import Samples
from twinopt.data.training import as_group
from twinopt.families.binary import BinaryFamily, Plan
from twinopt.families.rules import Sign
from twinopt.families.surfaces import HalfSpace, margin_of
from twinopt.fitting.classifier import Rule
from twinopt.fitting.family import Family
from twinopt.fitting.solution import Solution
from twinopt.fitting.subproblem import Subproblem
from twinopt.fitting.surface import Surface

_ZERO_W = 1e-6  # as a share of a row's length; solvers leave up to 1e-7 where w is zero


class MarginClassifier(BinaryFamily):
    """One margin: `primal(self, samples)` states f(x) = w'x + b, and `samples.y` is +1 or -1.

    Name the variables "w" and "b", or "z". A sample goes by the sign of f, positive for
    `classes_[1]`. More than two classes go one-versus-one.
    """

    def side_blocks(self, plan: Plan, near: Any, far: Any) -> tuple[Samples, ...]:
        samples = plan.samples.of_classes(as_group(far, near))
        negative = len(plan.training.rows_of(far))
        return (samples.changed(y=np.where(np.arange(len(samples)) < negative, -1.0, 1.0)),)

    def add_pair(self, plan: Plan, negative: Any, positive: Any) -> Rule:
        return self.own_rule(Sign([(self.add_side(plan, positive, negative), 1.0)]), 2)

    def read_surface(self, *solutions: Solution) -> HalfSpace:
        return HalfSpace(self.read_functions(solutions[0]), margin_of(solutions[0]))


class NoveltyDetector(OutlierMixin, Family):
    """One class: `primal(self, samples)` has variables "w" and "rho"; w'x >= rho is normal.

    If the optimal w is zero, as for centred rows under a linear kernel, `fit` raises.

    Attributes
    ----------
    offset_ : float
        rho.
    """

    outputs: ClassVar[tuple[str, ...]] = ("w", "rho")

    def cut(self, samples: Samples) -> list[Subproblem]:
        return [self.subproblem(samples.changed(y=np.ones(len(samples))), name="the one class")]

    def read_surface(self, *solutions: Solution) -> Surface:
        (solution,) = solutions
        function = solution.function("w", bias=-solution["rho"])
        length = _typical_length(solution.blocks[0])
        if function.norm <= _ZERO_W * length:
            raise ValueError(
                f"{type(self).__name__} found w = 0, and would give every sample the same label. "
                "The rows must lie to one side of the feature space's origin, and these surround "
                'the origin, as centred rows do under a linear kernel. Use kernel="rbf", or '
                "features that are not centred."
            )
        # Support vectors lie on the boundary, where rounding must not decide their label.
        allowance = 1e-7 * length**2
        return HalfSpace([replace(function, intercept=function.intercept + allowance)])

    @property
    def offset_(self) -> float:
        return -self.intercept_[0]

    def decide(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """A score that is negative for a novelty."""
        return values[:, 0]

    def decision_function(self, X: Any) -> np.ndarray:
        """w'x - rho: negative for a novelty."""
        return super().predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """w'x."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for a normal sample and -1 for a novelty."""
        return np.where(self.decision_function(X) >= 0, 1, -1)


def _typical_length(samples: Samples) -> float:
    """The median length of the feature vectors that have one. Novelties may be far longer."""
    squared, weights = samples.space.squared_norms()[samples.rows], samples.weights
    if not (weights := weights * (squared > 0)).any():
        return 1.0
    return float(np.quantile(squared, 0.5, method="inverted_cdf", weights=weights)) ** 0.5
