"""The loss that models with privileged information share."""

from typing import Annotated, Any, Literal

import cvxpy as cp
import numpy as np

from twinopt import Positive, Range, Samples, WithPrivileged, placed

Theta = Annotated[float, Range(0, np.inf, "(]")]


class CorrectedHinge(WithPrivileged):
    """A hinge loss whose slack is explained by a correcting function in each privileged space.

    With phi_j = Z_j w_j + b_j on the rows I_j of space j, the loss of a miss u is

        min  reg_star/2 sum_j ||w_j||^2 + sum_j C_j sum phi_j + sum_i cap_i xi_i
        s.t. u <= sum_j phi_j + xi,  phi_j >= 0,  xi >= 0

    where cap is C on a row with no privileged features, and otherwise the least theta_j C_j of
    its spaces. A row with an infinite cap has no xi.

    Parameters
    ----------
    C : float
        The weight of the slack on rows with no privileged features.
    C_star : float or list, optional
        C_j, the weight of the correcting functions. It defaults to `C`.
    reg_star : float
        Their ridge, the papers' gamma.
    theta : float, list or "auto"
        The price of slack that they leave unexplained, relative to `C_star`. At 1 or below they
        are not used. `np.inf` is standard SVM+, whose w collapses to zero on useless privileged
        features once theta exceeds 1 / h, h being the least mean hinge loss. "auto" takes h from
        a first fit without them and uses 1 / sqrt(h), at most 4: between the two failures.
    """

    C: Positive = 1.0
    C_star: Positive | list[Positive] | None = None
    reg_star: Positive = 1.0
    theta: Theta | list[Theta] | Literal["auto"] = "auto"

    def chosen_theta(self, samples: Samples, losses: Any) -> Any:
        """`losses` gives what h is the mean of, and is called only if theta is left to the data."""
        if not isinstance(self.theta, str) or not samples.privileged:
            return self.theta
        return float(np.clip(samples.shares @ losses(), 1 / 16, 1 / 1.001) ** -0.5)

    def default_C_star(self, theta: Any) -> Any:
        return self.C

    def prices(self, samples: Samples, theta: Any) -> tuple[list[Any], np.ndarray]:
        """Each space with its C_j, and each row's cap. A theta of None leaves the spaces out."""
        spaces = []
        if theta is not None and (present := samples.privileged):
            C_star = self.default_C_star(theta) if self.C_star is None else self.C_star
            spaces = [(space, space.own(C_star)) for space in present]
        cap = np.full(len(samples), np.nan)
        for space, price in spaces:
            cap[space.positions] = np.fmin(cap[space.positions], space.own(theta) * float(price))
        return spaces, np.where(np.isnan(cap), float(self.C), cap) * samples.weights

    def loss(self, miss: cp.Expression, samples: Samples, theta: Any) -> tuple[Any, list[Any]]:
        """The cost and the constraints of the problem above."""
        spaces, cap = self.prices(samples, theta)
        cost, slack, constraints = 0, 0, []
        for space, price in spaces:
            w, phi = space.correcting_function()
            cost += self.reg_star / 2 * cp.sum_squares(w) + price * space.sum(phi)
            slack += space.placed(phi)
            constraints.append((phi >= 0).set_label(f"beta_{space.number}"))
        if len(soft := np.flatnonzero(np.isfinite(cap))):
            xi = cp.Variable(len(soft), name="xi")
            cost += cp.Constant(cap[soft], "cap") @ xi
            slack += placed(xi, soft, len(samples))
            constraints.append(xi >= 0)
        return cost, [(miss <= slack).set_label("alpha"), *constraints]

    def conjugate(self, alpha: cp.Variable, samples: Samples, theta: Any) -> tuple[Any, list[Any]]:
        """What the loss takes from the dual objective, and its constraints on alpha."""
        spaces, cap = self.prices(samples, theta)
        soft = np.isfinite(cap)
        cost, constraints = 0, [alpha >= 0]
        if soft.any():
            constraints.append(alpha <= cap if soft.all() else alpha[soft] <= cap[soft])
        for space, price in spaces:
            beta = cp.Variable(len(space), name=f"beta_{space.number}")
            q = space.taken(alpha) + beta - price * space.weights
            cost += space.features.gram_form(q) / (2 * self.reg_star)
            constraints += [beta >= 0, space.balanced(q)]
        return cost, constraints

    def corrections(self, samples: Samples, theta: Any, dual: Any) -> dict[str, Any]:
        """The correcting functions, from the dual's solution."""
        values: dict[str, Any] = {}
        for space, price in self.prices(samples, theta)[0]:
            beta = getattr(dual, f"beta_{space.number}")
            q = space.taken(dual.alpha) + beta - price * space.weights
            values |= space.recovered(q / self.reg_star, dual)
        return values
