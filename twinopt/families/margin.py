"""The families with one margin: between two classes, or around one."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from twinopt.families.binary import BinaryFormulation
from twinopt.families.formulation import Formulation
from twinopt.families.plan import Plan, Task
from twinopt.families.rules import Rule, Sign
from twinopt.families.samples import Samples, Scope, as_group
from twinopt.families.shapes import HalfSpace, Shape, affine_function, function_of, margin_of
from twinopt.families.subproblem import Subproblem

_ZERO_W = 1e-6  # as a share of a row's length; solvers leave up to 1e-7 where w is zero


class MarginClassifier(BinaryFormulation):
    """One margin: `primal(self, samples)` states f(x) = w'x + b, and `samples.y` is +1 or -1.

    Name the variables "w" and "b", or "z". A sample goes by the sign of f, positive for
    `classes_[1]`. More than two classes go one-versus-one.
    """

    def _side(self, plan: Plan, near: Any, far: Any, second: bool = False) -> int:
        data = plan.data
        rows = data.rows_of(as_group(far, near))
        signs = np.where(np.isin(data.codes[rows], near), 1.0, -1.0)
        name = f"{data.name_of(near)} against {data.name_of(far)}"
        return plan.add(
            Task(self, (Samples(plan.scope(near, far), rows, y=signs),), name, near, far)
        )

    def _pair(self, plan: Plan, negative: Any, positive: Any) -> Rule:
        return Sign(self._side(plan, positive, negative))

    def _shape(self, stages: list[Subproblem]) -> Shape:
        space, solution = stages[-1].arguments[0].scope.space, stages[-1].solution
        return HalfSpace([affine_function(space, solution)], margin=margin_of(solution))


class NoveltyDetector(OutlierMixin, Formulation):
    """One class: `primal(self, samples)` has variables "w" and "rho"; w'x >= rho is normal.

    If the optimal w is zero, as for centred rows under a linear kernel, `fit` raises.

    Attributes
    ----------
    offset_ : float
        rho.
    """

    outputs: ClassVar[tuple[str, ...]] = ("w", "rho")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to normal samples; y is ignored."""
        return self._fit(X, y, sample_weight, None)

    def _plan(self, plan: Plan) -> None:
        plan.add(Task(self, (Samples(plan.scope(0), plan.data.rows_of(0)),), "the one class"))

    def _shape(self, stages: list[Subproblem]) -> Shape:
        scope, solution = stages[-1].arguments[0].scope, stages[-1].solution
        function = function_of(scope.space, solution["w"], -solution["rho"], "w")
        length = _typical_length(scope)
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
        return -self._shapes[0].functions[0].intercept

    def decision_function(self, X: Any) -> np.ndarray:
        """w'x - rho: negative for a novelty."""
        return self._evaluate(X, lambda points: self._shapes[0].values(points))

    def score_samples(self, X: Any) -> np.ndarray:
        """w'x."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for a normal sample and -1 for a novelty."""
        return np.where(self.decision_function(X) >= 0, 1, -1)


def _typical_length(scope: Scope) -> float:
    """The median length of the feature vectors that have one. Novelties may be far longer."""
    squared, weights = scope.space.squared_norms()[scope.rows], scope.data.weights[scope.rows]
    if not (weights := weights * (squared > 0)).any():
        return 1.0
    return float(np.quantile(squared, 0.5, method="inverted_cdf", weights=weights)) ** 0.5
