"""The smooth losses. One class here is all that the reader, the dual and the printer need."""

from typing import Any, ClassVar

import cvxpy as cp
import numpy as np


class Smooth:
    """A convex f that is `sign` times cvxpy's `atom`, and `f(u) = max over s of s'u + gain(s)`."""

    atom: ClassVar[type]
    sign: ClassVar[float] = 1.0
    elementwise: ClassVar[bool] = True
    invertible: ClassVar[bool] = False  # whether it has `argument`

    def value(self, u: np.ndarray, weight: Any = 1.0) -> np.ndarray:
        return weight * self.sign * self.atom(u).value

    def slope(self, u: cp.Expression) -> cp.Expression:
        """The gradient, which is the best s."""
        raise NotImplementedError

    def gains(self, s: cp.Expression) -> list[cp.Expression]:
        """The terms of minus the conjugate, entry by entry."""
        raise NotImplementedError

    def domain(self, a: cp.Expression, weight: cp.Expression) -> list[cp.Constraint]:
        """The conjugate's, for the multiplier `a = weight * s`."""
        return []

    def argument(self, s: cp.Expression) -> cp.Expression:
        """The u that has this slope, if every s in the domain has one."""
        raise NotImplementedError

    def printed(self, u: cp.Expression) -> cp.Expression | None:
        """The atom in the functions that a paper would use, if it is not one itself."""
        return None


class Logistic(Smooth):
    atom = cp.logistic

    def slope(self, u: cp.Expression) -> cp.Expression:
        return 1 / (1 + cp.exp(-u))

    def gains(self, s: cp.Expression) -> list[cp.Expression]:
        return [cp.entr(s), cp.entr(1 - s)]

    def domain(self, a: cp.Expression, weight: cp.Expression) -> list[cp.Constraint]:
        return [a >= 0, a <= weight]

    def printed(self, u: cp.Expression) -> cp.Expression:
        return cp.log(1 + cp.exp(u))


class Exponential(Smooth):
    atom = cp.exp

    def value(self, u: np.ndarray, weight: Any = 1.0) -> np.ndarray:
        return weight * np.exp(np.minimum(u, 700))  # stays finite

    def slope(self, u: cp.Expression) -> cp.Expression:
        return cp.exp(u)

    def gains(self, s: cp.Expression) -> list[cp.Expression]:
        return [cp.entr(s), s]

    def domain(self, a: cp.Expression, weight: cp.Expression) -> list[cp.Constraint]:
        return [a >= 0]


class LogSumExp(Smooth):
    atom, elementwise = cp.log_sum_exp, False

    def slope(self, u: cp.Expression) -> cp.Expression:
        return cp.exp(u) / cp.sum(cp.exp(u))

    def gains(self, s: cp.Expression) -> list[cp.Expression]:
        return [cp.entr(s)]

    def domain(self, a: cp.Expression, weight: cp.Expression) -> list[cp.Constraint]:
        return [a >= 0, cp.sum(a) == weight]

    def printed(self, u: cp.Expression) -> cp.Expression:
        return cp.log(cp.sum(cp.exp(u)))


class NegativeEntropy(Smooth):
    atom, sign, invertible = cp.entr, -1.0, True

    def slope(self, u: cp.Expression) -> cp.Expression:
        return 1 + cp.log(u)

    def gains(self, s: cp.Expression) -> list[cp.Expression]:
        return [-cp.exp(s - 1)]

    def argument(self, s: cp.Expression) -> cp.Expression:
        return cp.exp(s - 1)


class NegativeLog(Smooth):
    atom, sign, invertible = cp.log, -1.0, True

    def slope(self, u: cp.Expression) -> cp.Expression:
        return -1 / u

    def gains(self, s: cp.Expression) -> list[cp.Expression]:
        return [1 + cp.log(-s)]

    def argument(self, s: cp.Expression) -> cp.Expression:
        return cp.inv_pos(-s)


#: By the name of the atom, which is a `Curve`'s kind.
SMOOTH = {loss.atom.__name__: loss() for loss in Smooth.__subclasses__()}
