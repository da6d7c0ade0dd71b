"""The 1-norm twin SVM, all-versus-one."""

from typing import Any, ClassVar, Literal

import cvxpy as cp

from twinopt import AllVsOneClassifier, Count, Positive, Samples


class L1MBSVM(AllVsOneClassifier):
    """`MBSVM` in the 1-norm: a linear programme, whose planes use few features.

        min  sum eta + reg ||z||_1 + C sum xi
        s.t. eta >= Gz,  eta >= -Gz,  xi >= 1 - Hz,  xi >= 0

    A 1-norm needs coordinates, so a nonlinear kernel is always taken in the surface form.
    Of several optimal planes, a fit takes the one of least 2-norm.

    Source: reference 58 of Ding, Zhang, Zhang and An (2018). Provenance: reconstructed.

    Parameters
    ----------
    C : float or "auto"
        The weight of the hinge loss. With a linear kernel, "auto" is the rest's total weight over
        the class's, for each plane. The two losses then balance, and w = 0 is optimal only if the
        class and the rest have nearly the same mean. With other kernels it is 10.
    reg : float
        The weight of the 1-norm, which covers the bias too.
    n_components : int, optional
        How many rows the surface may draw on. None allows all, which makes the programme square
        and dense, and slow beyond several hundred rows.
    """

    C: Positive | Literal["auto"] = "auto"
    reg: Positive = 0.1
    n_components: Count | None = 200

    surface_only: ClassVar[bool] = True

    def penalty(self, own: Samples, rest: Samples) -> float:
        """C, for this plane."""
        if not isinstance(self.C, str):
            return self.C
        if self.kernel != "linear":
            return 10.0
        if isinstance(self.class_weight, dict):
            raise ValueError(
                'With a linear kernel, C="auto" balances each class against the rest, which would '
                "cancel class_weight. Give C a number, such as 1."
            )
        return rest.weights.sum() / own.weights.sum()

    def primal(self, own: Samples, rest: Samples) -> cp.Problem:
        H, G, C = own.augmented, rest.augmented, self.penalty(own, rest)
        z = cp.Variable(H.shape[1], name="z")
        xi, eta = cp.Variable(len(H), name="xi"), cp.Variable(len(G), name="eta")
        cost = rest.sum(eta) + self.reg * cp.norm1(z) + C * own.sum(xi)
        near = [(eta >= G @ z).set_label("beta"), (eta >= -(G @ z)).set_label("gamma")]
        return cp.Problem(cp.Minimize(cost), [(xi >= 1 - H @ z).set_label("alpha"), xi >= 0, *near])

    def dual(self, own: Samples, rest: Samples) -> cp.Problem:
        beta, gamma = cp.Variable(len(rest), name="beta"), cp.Variable(len(rest), name="gamma")
        alpha = cp.Variable(len(own), name="alpha")
        pull = own.augmented.T @ alpha - rest.augmented.T @ (beta - gamma)
        constraints = [
            *(alpha >= 0, alpha <= self.penalty(own, rest) * own.weights),
            *(beta >= 0, gamma >= 0, beta + gamma == rest.weights),
            (pull <= self.reg).set_label("z_plus"),
            (-pull <= self.reg).set_label("z_minus"),
        ]
        return cp.Problem(cp.Maximize(cp.sum(alpha)), constraints)

    def recover(self, own: Samples, rest: Samples, dual: Any) -> dict[str, Any]:
        return {"z": dual.z_plus - dual.z_minus}
