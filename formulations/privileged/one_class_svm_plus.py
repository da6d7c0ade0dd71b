"""The one-class SVM with privileged information."""

from typing import Annotated, Any

import cvxpy as cp
import numpy as np

from twinopt import NoveltyDetector, Positive, Range, Samples, WithPrivileged, placed


class OneClassSVMPlus(WithPrivileged, NoveltyDetector):
    """A one-class SVM on l rows, whose slack is a correcting function phi = Z w* + b*.

        min  nu l/2 ||w||^2 + reg_star/2 ||w*||^2 - nu l rho + sum (phi + zeta)
        s.t. Xw >= rho - phi,  phi + zeta >= 0,  zeta >= 0

    Each privileged space has its own phi and zeta, and a row in none has a plain slack xi >= 0.
    With `spaces=[]` this is scikit-learn's `OneClassSVM`, with values divided by nu l.

    Source: Burnaev and Smolyakov (2016). Provenance: recalled.

    Parameters
    ----------
    nu : float in (0, 1)
        The share of outliers, if there are no privileged features. With them it is not.
    reg_star : float
        The ridge of the correcting functions, the paper's gamma.
    """

    nu: Annotated[float, Range(0, 1)] = 0.5
    reg_star: Positive = 1.0

    def primal(self, samples: Samples) -> cp.Problem:
        X, mass = samples.features, self.nu * samples.weights.sum()
        w, rho = cp.Variable(X.shape[1], name="w"), cp.Variable(name="rho")
        cost, slack, constraints = mass * (cp.sum_squares(w) / 2 - rho), 0, []
        for space in samples.privileged:
            w_star, phi = space.correcting_function()
            zeta = cp.Variable(len(space), name=f"zeta_{space.number}")
            cost += self.reg_star / 2 * cp.sum_squares(w_star) + space.sum(phi + zeta)
            slack += space.placed(phi)
            constraints += [(phi + zeta >= 0).set_label(f"beta_{space.number}"), zeta >= 0]
        if len(plain := _plain_rows(samples)):
            xi = cp.Variable(len(plain), name="xi")
            cost += cp.Constant(samples.weights[plain], "s") @ xi
            slack += placed(xi, plain, len(X))
            constraints.append(xi >= 0)
        normal = (X @ w >= rho - slack).set_label("alpha")
        return cp.Problem(cp.Minimize(cost), [normal, *constraints])

    def dual(self, samples: Samples) -> cp.Problem:
        mass = self.nu * samples.weights.sum()
        alpha = cp.Variable(len(samples), name="alpha")
        cost = samples.features.gram_form(alpha) / mass
        constraints = [(mass - cp.sum(alpha) == 0).set_label("rho"), alpha >= 0]
        for space in samples.privileged:
            beta = cp.Variable(len(space), name=f"beta_{space.number}")
            q = space.taken(alpha) + beta - space.weights
            cost += space.features.gram_form(q) / self.reg_star
            constraints += [beta >= 0, beta <= space.weights, space.balanced(q)]
        if len(plain := _plain_rows(samples)):
            constraints.append(alpha[plain] <= samples.weights[plain])
        return cp.Problem(cp.Maximize(-cost / 2), constraints)

    def recover(self, samples: Samples, dual: Any) -> dict[str, Any]:
        mass = self.nu * samples.weights.sum()
        values = {"w": (dual.alpha / mass) @ samples.features, "rho": dual.rho}
        for space in samples.privileged:
            q = space.taken(dual.alpha) + getattr(dual, f"beta_{space.number}") - space.weights
            values |= space.recovered(q / self.reg_star, dual)
        return values


def _plain_rows(samples: Samples) -> np.ndarray:
    plain = np.ones(len(samples), bool)
    for space in samples.privileged:
        plain[space.positions] = False
    return np.flatnonzero(plain)
