"""What the projection twin SVMs share: all but the loss."""

from typing import Any

import cvxpy as cp
import numpy as np

from twinopt import Inverse, Positive, ProjectionClassifier, Samples


class CentredAxis(ProjectionClassifier):
    """An axis w along which a class A is compact about its mean mu, and B lies beyond 1.

        min 1/2 ||(A - mu)w||^2 + reg/2 ||w||^2 + loss(1 - (B - mu)w)    s.t.  W'w = 0

    W holds the earlier axes. With alpha pricing the miss and eta the constraint, w = P^-1 v, where
    P = (A - mu)'(A - mu) + reg I and v = (B - mu)'alpha - W eta.

    Parameters
    ----------
    C : float
        The weight of the loss.
    reg : float
        The ridge.
    C2, reg2 : float, optional
        The same for the axes of `classes_[0]`.
    """

    C: Positive = 1.0
    reg: Positive = 1.0
    C2: Positive | None = None
    reg2: Positive | None = None

    def next_axis(self, own: Samples, other: Samples, axes: tuple) -> tuple[Any, Any, list[Any]]:
        """The cost without the loss, the miss that the loss applies to, and W'w = 0."""
        A, B, mu = own.features, other.features, own.mean
        w = cp.Variable(A.shape[1], name="w")
        cost = own.sum_squares(A @ w - mu @ w) / 2 + self.reg / 2 * cp.sum_squares(w)
        orthogonal = [(axis @ w == 0).set_label(f"eta_{j}") for j, axis in enumerate(axes, 1)]
        return cost, 1 - (B @ w - mu @ w), orthogonal

    def gain(self, alpha: cp.Variable, own: Samples, other: Samples, axes: tuple) -> cp.Expression:
        """The dual objective without the loss's conjugate: sum alpha - 1/2 v'P^-1 v."""
        eta = [cp.Variable(name=f"eta_{j}") for j in range(1, len(axes) + 1)]
        v = self.pull(alpha, eta, own, other, axes)
        return cp.sum(alpha) - self.inverse(own).quad_form(v) / 2

    def axis(self, own: Samples, other: Samples, axes: tuple, dual: Any) -> Any:
        """w, from the dual's solution."""
        eta = [getattr(dual, f"eta_{j}") for j in range(1, len(axes) + 1)]
        return self.inverse(own).solve(self.pull(dual.alpha, eta, own, other, axes))

    def pull(self, alpha: Any, eta: list[Any], own: Samples, other: Samples, axes: tuple) -> Any:
        held = sum(price * np.asarray(axis) for price, axis in zip(eta, axes, strict=True))
        return (other.features - own.mean).T @ alpha - held

    def inverse(self, own: Samples) -> Inverse:
        return Inverse((own.features - own.mean, own.weights), ridge=self.reg)
