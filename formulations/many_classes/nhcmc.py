"""The nonparallel hyperplanes classifier for multi-class problems."""

from typing import Annotated, Any

import cvxpy as cp

from twinopt import AllVsOneClassifier, Positive, Range, Samples


class NHCMC(AllVsOneClassifier):
    """For each class A, a plane f = w'x + b with the rest B in a tube around it.

        min  1/2 ||w||^2 + C sum xi + C_rest sum eta
        s.t. xi >= 1 - f(A),  eta >= |f(B)| - epsilon,  xi >= 0,  eta >= 0

    Its dual needs no inverse. Whether the original divides |f| by ||w|| is unconfirmed, and
    `distance` offers both.

    Source: Ju, Tian, Liu and Qi (2015). Provenance: reconstructed.

    Parameters
    ----------
    C : float
        The weight of the class's hinge loss.
    C_rest : float, optional
        The weight of the rest's excess over the tube. It defaults to `C`.
    epsilon : float in [0, 1)
        The tube's half-width.
    """

    C: Positive = 1.0
    C_rest: Positive | None = None
    epsilon: Annotated[float, Range(0, 1, "[)")] = 0.1

    def primal(self, own: Samples, rest: Samples) -> cp.Problem:
        A, B = own.features, rest.features
        w, b = cp.Variable(A.shape[1], name="w"), cp.Variable(name="b")
        xi, eta = cp.Variable(len(A), name="xi"), cp.Variable(len(B), name="eta")
        C_rest = self.C if self.C_rest is None else self.C_rest
        cost = cp.sum_squares(w) / 2 + self.C * own.sum(xi) + C_rest * rest.sum(eta)
        constraints = [
            (xi >= 1 - (A @ w + b)).set_label("alpha"),
            (eta >= (B @ w + b) - self.epsilon).set_label("beta"),
            (eta >= -(B @ w + b) - self.epsilon).set_label("gamma"),
        ]
        return cp.Problem(cp.Minimize(cost), [*constraints, xi >= 0, eta >= 0])

    def dual(self, own: Samples, rest: Samples) -> cp.Problem:
        alpha = cp.Variable(len(own), name="alpha")
        beta, gamma = cp.Variable(len(rest), name="beta"), cp.Variable(len(rest), name="gamma")
        w = own.features.T @ alpha - rest.features.T @ (beta - gamma)
        value = cp.sum(alpha) - self.epsilon * cp.sum(beta + gamma) - cp.sum_squares(w) / 2
        C_rest = self.C if self.C_rest is None else self.C_rest
        balance = (cp.sum(alpha) - cp.sum(beta - gamma) == 0).set_label("b")
        caps = [alpha <= self.C * own.weights, beta + gamma <= C_rest * rest.weights]
        return cp.Problem(cp.Maximize(value), [balance, alpha >= 0, beta >= 0, gamma >= 0, *caps])

    def recover(self, own: Samples, rest: Samples, dual: Any) -> dict[str, Any]:
        w = dual.alpha @ own.features - (dual.beta - dual.gamma) @ rest.features
        return {"w": w, "b": dual.b}
