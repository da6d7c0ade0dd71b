"""The conjugates of cvxpy's atoms, with a weight that may itself be a multiplier.

For a convex atom f, and for minus a concave one, each rule gives the gain and the domain in

    w'f(u) = max over a in the domain of  a'u + gain(a, w),      w >= 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

#: Gives an expression that will hold a dual constraint's own multiplier, flat.
Price = Callable[[cp.Constraint], cp.Expression]

SETTINGS = {"huber": "M", "sum_largest": "k"}
SYMMETRIC = ("lambda_max", "log_det")  # the atoms whose multiplier is a symmetric matrix


def atom_name(atom: cp.Expression) -> str:
    """The name of its class, less what varies with cvxpy's version."""
    return type(atom).__name__.removesuffix("Approx").removesuffix("Atom").lower()


@dataclass
class Conjugate:
    gains: list[cp.Expression] = field(default_factory=list)
    domain: list[cp.Constraint] = field(default_factory=list)
    #: The block's affine map at the optimum, if its multiplier stands in no other constraint.
    argument: Callable[[Price], cp.Expression] | None = None


@dataclass
class Rules:
    """Each public method is the rule for the atom of its name.

    It takes the multiplier of each argument, or the argument itself where that is constant, and
    then the atom's setting if it is one of `SETTINGS`.

    Attributes
    ----------
    bound : callable or None
        Makes a new variable of a shape, for a perspective that cvxpy can state only as a cone.
        With None, perspectives are written out, for a reader.
    signs : list of constraints
        That w >= 0, unless the other multipliers' bounds say so already.
    """

    atom: Any
    w: cp.Expression
    bound: Callable[[tuple[int, ...]], cp.Variable] | None
    signs: list[cp.Constraint]

    def pnorm(self, a: cp.Expression) -> Conjugate:
        p, axis = self.atom.p, self._axis
        if p < 1:
            return Conjugate([], [cp.pnorm(-a, p / (p - 1)) >= self.w])
        if p == 2 and axis is None:
            cone = cp.SOC(self.w, a if a.ndim == 1 else cp.vec(a, order="C"))
            return Conjugate([], [cone], lambda price: -price(cone))
        return Conjugate([], [cp.pnorm(a, p / (p - 1), axis=axis) <= self.w])

    def norm1(self, a: cp.Expression) -> Conjugate:
        return Conjugate([], [cp.norm_inf(a, axis=self._axis) <= self.w])

    def norm_inf(self, a: cp.Expression) -> Conjugate:
        return Conjugate([], [cp.norm1(a, axis=self._axis) <= self.w])

    def normnuc(self, a: cp.Expression) -> Conjugate:
        return Conjugate([], [cp.sigma_max(a) <= self.w])

    def sigma_max(self, a: cp.Expression) -> Conjugate:
        return Conjugate([], [cp.normNuc(a) <= self.w])

    def lambda_max(self, a: cp.Expression) -> Conjugate:
        return Conjugate([], [cp.PSD(a), cp.trace(a) == self.w])

    def max(self, a: cp.Expression) -> Conjugate:
        return Conjugate([], [a >= 0, cp.sum(a, axis=self._axis) == self.w])

    def min(self, a: cp.Expression) -> Conjugate:
        return self.max(-a)

    def sum_largest(self, a: cp.Expression, k: cp.Expression) -> Conjugate:
        return Conjugate([], [a >= 0, a <= self.w, cp.sum(a) == k * self.w])

    def geomean(self, a: cp.Expression) -> Conjugate:
        return Conjugate([], [cp.geo_mean(-a) * cp.sum(np.ones(a.shape)) >= self.w])

    def log_det(self, a: cp.Expression) -> Conjugate:
        side = cp.sum(np.ones(a.shape[0]))
        return Conjugate([self.w * (side + cp.log_det(-a / self.w))])

    def quad_over_lin(self, a: cp.Expression, b: cp.Expression) -> Conjugate:
        return self._with_last(b, -cp.quad_over_lin(a, self.w) / 4, self.signs)

    def huber(self, a: cp.Expression, M: cp.Expression) -> Conjugate:
        squares, cones = self._power(a, 2.0)
        return Conjugate([-cp.sum(squares) / 4], [cp.abs(a) <= 2 * M * self.w, *cones])

    def power(self, a: cp.Expression) -> Conjugate:
        p = float(self.atom.p_used)
        q, sides = p / (p - 1), []
        if p < 1:
            a, sides = -a, [a <= 0] * (self.bound is None)
        elif not np.log2(p).is_integer():  # cvxpy then requires u >= 0
            a = cp.pos(a)
        elif p != 2:
            a = cp.abs(a)
        powers, cones = self._power(a / abs(p), q)
        return Conjugate([(p - 1 if 0 < p < 1 else 1 - p) * cp.sum(powers)], sides + cones)

    def exp(self, a: cp.Expression) -> Conjugate:
        return Conjugate([cp.sum(a), -cp.sum(cp.rel_entr(a, self.w))], [a >= 0, *self.signs])

    def logistic(self, a: cp.Expression) -> Conjugate:
        gains = [-cp.sum(cp.rel_entr(share, self.w)) for share in (a, self.w - a)]
        return Conjugate(gains, [a >= 0, a <= self.w])

    def log_sum_exp(self, a: cp.Expression) -> Conjugate:
        w = self.w
        if w.is_constant() or (self.bound is None and self._axis is not None):
            return Conjugate([cp.sum(cp.entr(a)), -cp.sum(cp.entr(w))], self.max(a).domain)
        if self._axis is not None:
            down, along = map(np.ones, a.shape)
            w = cp.outer(down, w) if self._axis in (0, -2) else cp.outer(w, along)
        return Conjugate([-cp.sum(cp.rel_entr(a, w))], self.max(a).domain)

    def log(self, a: cp.Expression) -> Conjugate:
        gains = [cp.sum(self.w), -cp.sum(cp.rel_entr(self.w, -a))]
        return Conjugate(gains, [a <= 0, *self.signs])

    def entr(self, a: cp.Expression) -> Conjugate:
        powers, cones = self._exp(a - self.w)
        return Conjugate([-cp.sum(powers)], cones)

    def rel_entr(self, a: cp.Expression, b: cp.Expression) -> Conjugate:
        powers, cones = self._exp(a - self.w)
        return self._with_last(b, -powers, cones)

    def kl_div(self, a: cp.Expression, b: cp.Expression) -> Conjugate:
        powers, cones = self._exp(a)
        return self._with_last(b, self.w - powers, cones)

    @property
    def _axis(self) -> int | None:
        return self.atom.axis if self.atom.size > 1 else None

    def _with_last(self, b: cp.Expression, most: cp.Expression, domain: list) -> Conjugate:
        """The last argument is positive, so a constant one takes the most that b could be."""
        if b.is_constant():
            return Conjugate([cp.sum(cp.multiply(b, most))], domain)
        return Conjugate([], [b <= most, *domain])

    def _power(self, a: cp.Expression, q: float) -> tuple[cp.Expression, list[cp.Constraint]]:
        """a^q w^(1 - q), entry by entry, and what that needs."""
        w = self.w
        if self.bound is None or (w.is_constant() and np.all(w.value > 0)):
            return cp.multiply(cp.power(w, 1 - q), cp.power(a, q, approx=False)), self.signs
        s, size = self.bound(a.shape), self.bound(a.shape) if not a.is_affine() else a
        above = [size >= a] if size is not a else []
        if q > 1:
            return s, [cp.PowCone3D(s, w, size, 1 / q), *above]
        return s, [cp.PowCone3D(a, w, s, q) if q > 0 else cp.PowCone3D(s, a, w, 1 / (1 - q))]

    def _exp(self, a: cp.Expression) -> tuple[cp.Expression, list[cp.Constraint]]:
        """w exp(a / w), entry by entry, and what that needs."""
        w = self.w
        if self.bound is None or (w.is_constant() and np.all(w.value > 0)):
            return cp.multiply(w, cp.exp(a / w)), self.signs
        s = self.bound(a.shape)
        return s, [cp.ExpCone(a, w, s)]


def has_rule(atom: Any, w: cp.Expression) -> bool:
    """Whether `Rules` covers the atom, with these settings and this weight."""
    name, first = atom_name(atom), atom.args[0]
    along_axis = atom.size > 1 and getattr(atom, "axis", None) is not None
    if name.startswith("_") or not callable(getattr(Rules, name, None)) or first.is_constant():
        return False
    if along_axis and (first.ndim != 2 or name in ("sum_largest", "quad_over_lin", "geomean")):
        return False
    return {
        "log_det": lambda: w.is_constant() and w.value > 0,
        "lambda_max": first.is_symmetric,
        "geomean": lambda: len(set(atom.w)) == 1 and len(atom.w) == first.size,
        "power": lambda: atom.p_used is not None,
        "huber": lambda: len(atom.args) == 1,
        "pnorm": lambda: atom.p == 2 or not along_axis,
    }.get(name, lambda: True)()
