"""The least-squares twin K-class support vector classifier."""

from typing import Any

import cvxpy as cp

from twinopt import Inverse, NonNegative, PairRestClassifier, Positive, Samples


class LSTKSVC(PairRestClassifier):
    """`TwinKSVC` with squared losses, so each plane is one linear system.

        min  1/2 ||Hz||^2 + reg/2 ||z||^2 + C/2 ||xi||^2 + C_rest/2 ||eta||^2
        s.t. 1 + Gz = xi,  1 - epsilon + Mz = eta

    The original has `reg=0`. With two classes this is `LSTSVM`.

    Source: Nasiri, Charkari and Jalili (2015). Provenance: recalled.

    Parameters
    ----------
    C, C_rest, reg, C2, C_rest2, reg2
        As in `TwinKSVC`.
    """

    C: Positive = 1.0
    C2: Positive | None = None
    C_rest: Positive | None = None
    C_rest2: Positive | None = None
    reg: NonNegative = 1.0
    reg2: NonNegative | None = None

    def squares(self, own: Samples, z: cp.Variable) -> cp.Expression:
        """z'Pz, where P = H'H + reg I."""
        return own.sum_squares(own.augmented @ z) + self.reg * cp.sum_squares(z)

    def inverse(self, own: Samples) -> Inverse:
        """Of P."""
        return Inverse((own.augmented, own.weights), ridge=self.reg)

    def targets(self, other: Samples, rest: Samples) -> list[tuple[Samples, Any, Any, str, str]]:
        """Each block that is held off: its level, its weight, its slack and its multiplier."""
        C_rest = self.C if self.C_rest is None else self.C_rest
        blocks = [
            (other, 1, self.C, "xi", "alpha"),
            (rest, 1 - self.epsilon, C_rest, "eta", "beta"),
        ]
        return blocks if len(rest) else blocks[:1]

    def primal(self, own: Samples, other: Samples, rest: Samples) -> cp.Problem:
        z = cp.Variable(own.augmented.shape[1], name="z")
        cost, constraints = self.squares(own, z), []
        for block, level, C, slack, multiplier in self.targets(other, rest):
            miss = cp.Variable(len(block), name=slack)
            cost += C * block.sum_squares(miss)
            constraints.append((level + block.augmented @ z == miss).set_label(multiplier))
        return cp.Problem(cp.Minimize(cost / 2), constraints)

    def dual(self, own: Samples, other: Samples, rest: Samples) -> cp.Problem:
        gain, push, inverse = 0, 0, self.inverse(own)
        for block, level, C, _, multiplier in self.targets(other, rest):
            price = cp.Variable(len(block), name=multiplier)
            gain += level * cp.sum(price) - (1 / block.weights) @ cp.square(price) / (2 * C)
            push += block.augmented.T @ price
        return cp.Problem(cp.Maximize(gain - inverse.quad_form(push) / 2), inverse.solvable(push))

    def recover(self, own: Samples, other: Samples, rest: Samples, dual: Any) -> dict[str, Any]:
        targets = self.targets(other, rest)
        push = sum(getattr(dual, name) @ block.augmented for block, *_, name in targets)
        return {"z": -self.inverse(own).solve(push, dual)}
