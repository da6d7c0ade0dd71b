"""SVM+ with several privileged spaces."""

from typing import Any

import cvxpy as cp
import numpy as np

from twinopt import MarginClassifier, Samples
from twinopt.formulations.privileged.corrected_hinge import CorrectedHinge


class SVMPlus(CorrectedHinge, MarginClassifier):
    """The general SVM+: min 1/2 ||w||^2 plus the `CorrectedHinge` of 1 - y (Xw + b).

    The special cases of Vapnik and Vashist (2009) are settings of it: standard SVM+ is
    `theta=np.inf`; mixed slack is a finite theta; partly privileged data has rows of NaN; and two
    spaces are `spaces=[..., ...]` with `C_star=[C1, C2]`. The dual here corrects the printed one,
    which pools constraints that hold per row and per space, and so breaks weak duality.

    Source: Cao, Wang and Lu (2017). Provenance: printed.
    """

    def prepare(self, samples: Samples) -> tuple[Samples, Any]:
        def hinges() -> np.ndarray:
            plain = self.solved(samples, None)
            return np.maximum(1 - samples.y * (samples.features @ plain["w"] + plain["b"]), 0)

        return samples, self.chosen_theta(samples, hinges)

    def primal(self, samples: Samples, theta: Any) -> cp.Problem:
        X = samples.features
        w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
        loss, constraints = self.loss(1 - cp.multiply(samples.y, X @ w + b), samples, theta)
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), constraints)

    def dual(self, samples: Samples, theta: Any) -> cp.Problem:
        X, y = samples.features, samples.y
        alpha = cp.Variable(len(X), name="alpha")
        cost, constraints = self.conjugate(alpha, samples, theta)
        value = cp.sum(alpha) - X.gram_form(cp.multiply(y, alpha)) / 2 - cost
        return cp.Problem(cp.Maximize(value), [(y @ alpha == 0).set_label("b"), *constraints])

    def recover(self, samples: Samples, theta: Any, dual: Any) -> dict[str, Any]:
        w = (samples.y * dual.alpha) @ samples.features
        return {"w": w, "b": dual.b} | self.corrections(samples, theta, dual)
