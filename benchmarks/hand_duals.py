"""Hand duals written part by part, so that one part can be spoilt or the whole respelled."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

import twinopt
from twinopt import Family, Inverse
from twinopt.formulations import LSTSVM, SVM, TBSVM, SVMPlus, TwinKSVC

FACTORS = {"sign": -1, "double": 2, "half": 0.5, "1% more": 1.01, "1% less": 0.99}
SPELLINGS = (
    *("plain", "negated", "unfolded", "renamed", "scaled", "weighted", "flipped"),
    *("reversed", "attributes", "stacked", "epigraph"),
)


class Relation(NamedTuple):
    left: cp.Expression
    sign: str
    right: Any

    def constraint(self) -> cp.Constraint:
        left, sign, right = self
        return left <= right if sign == "<=" else left >= right if sign == ">=" else left == right

    def spoilt(self, slip: str) -> "Relation":
        left, sign, right = self
        if slip == "pooled":
            return Relation(cp.sum(left), sign, np.broadcast_to(right, left.shape).sum())
        if slip == "inequality":
            return Relation(left, "<=", right)
        if slip == "shifted":
            return Relation(left, sign, right + 0.01)
        if slip == "one entry":
            return Relation(left, sign, right * first_raised(left.size))
        return Relation(left, sign, right * FACTORS[slip])


def first_raised(size: int) -> np.ndarray:
    return np.append(1.01, np.ones(size - 1))


class InParts(Family):
    """`parts` names the dual's terms and relations. `slip` is a part and what befalls it."""

    slip: Any = (None, None)
    spelling: Any = "plain"

    has_dual, has_recovery = True, False

    def multipliers(self, **weights: np.ndarray) -> list[cp.Expression]:
        """One expression for each name, as long as its rows' weights."""
        if self.spelling == "stacked":
            ends = np.cumsum([len(w) for w in weights.values()])
            stack = cp.Variable(ends[-1], name="stack")
            return [stack[e - len(w) : e] for e, w in zip(ends, weights.values(), strict=True)]
        return [self._multiplier(name, w) for name, w in weights.items()]

    def _multiplier(self, name: str, weights: np.ndarray) -> cp.Expression:
        variable = cp.Variable(
            len(weights),
            name=f"{name}_hat" if self.spelling == "renamed" else name,
            nonneg=self.spelling == "attributes" and not isinstance(self, LSTSVM),
        )
        respelled = {
            "scaled": 3 * variable,
            "weighted": cp.multiply(self.C * weights, variable),
            "flipped": -variable,
            "reversed": variable[::-1],
        }
        return respelled.get(self.spelling, variable)

    def total(self, name: str, values: cp.Expression) -> cp.Expression:
        spoilt = self.slip == (name, "one entry")
        return first_raised(values.size) @ values if spoilt else cp.sum(values)

    def curvature(self, own: Any, push: cp.Expression) -> dict[str, Any]:
        ridge = self.reg * {"no ridge": 0, "1% in the ridge": 1.01}.get(self.slip[1], 1)
        inverse = Inverse((own.augmented, own.weights), ridge=ridge)
        null = {"null": Relation(inverse.null @ push, "==", 0)} if len(inverse.null) else {}
        return {"quadratic": -inverse.quad_form(push) / 2} | null

    def written(self, *arguments: Any) -> dict[str, Any]:
        """The parts, with the slip made."""
        parts, (name, slip) = self.parts(*arguments), self.slip
        if slip == "dropped":
            parts.pop(name, None)
        elif isinstance(parts.get(name), Relation):
            parts[name] = parts[name].spoilt(slip)
        elif name in parts and slip in FACTORS:
            parts[name] = FACTORS[slip] * parts[name]
        return parts

    def dual(self, *arguments: Any) -> cp.Problem:
        value, constraints = cp.Constant(0), []
        for name, part in self.written(*arguments).items():
            if not isinstance(part, Relation):
                if self.spelling == "epigraph" and not part.is_affine():
                    constraints.append((height := cp.Variable(name=f"t_{name}")) <= part)
                    part = height
                value += part
            elif self.spelling == "unfolded" and part.sign == "<=":
                spare = cp.Variable(part.left.shape, name=f"mu_{name}")
                constraints += [part.left + spare == part.right, spare >= 0]
            elif not (self.spelling == "attributes" and part.sign == ">="):
                constraints.append(part.constraint().set_label(name))
        goal = cp.Minimize(-value) if self.spelling == "negated" else cp.Maximize(value)
        return cp.Problem(goal, constraints)


def box(name: str, values: cp.Expression, cap: Any) -> dict[str, Relation]:
    return {f"{name}_floor": Relation(values, ">=", 0), f"{name}_cap": Relation(values, "<=", cap)}


class PartsSVM(InParts, SVM):
    def parts(self, samples):
        (alpha,), y = self.multipliers(alpha=samples.weights), samples.y
        return {
            "linear": self.total("linear", alpha),
            "quadratic": -samples.features.gram_form(cp.multiply(y, alpha)) / 2,
            "balance": Relation(y @ alpha, "==", 0),
        } | box("alpha", alpha, self.C * samples.weights)


class PartsTBSVM(InParts, TBSVM):
    def parts(self, own, other):
        (alpha,) = self.multipliers(alpha=other.weights)
        return (
            {"linear": self.total("linear", alpha)}
            | self.curvature(own, other.augmented.T @ alpha)
            | box("alpha", alpha, self.C * other.weights)
        )


class PartsLSTSVM(InParts, LSTSVM):
    def parts(self, own, other):
        (alpha,) = self.multipliers(alpha=other.weights)
        return {
            "linear": self.total("linear", alpha),
            "slack": -(1 / (self.C * other.weights)) @ cp.square(alpha) / 2,
        } | self.curvature(own, other.augmented.T @ alpha)


class PartsTwinKSVC(InParts, TwinKSVC):
    def parts(self, own, other, rest):
        if not len(rest):
            return PartsTBSVM.parts(self, own, other)
        alpha, beta = self.multipliers(alpha=other.weights, beta=rest.weights)
        return (
            {"linear": self.total("linear", alpha)}
            | {"linear_rest": (1 - self.epsilon) * self.total("linear_rest", beta)}
            | self.curvature(own, other.augmented.T @ alpha + rest.augmented.T @ beta)
            | box("alpha", alpha, self.C * other.weights)
            | box("beta", beta, (self.C_rest or self.C) * rest.weights)
        )


class PartsPinball(InParts, twinopt.TwinClassifier):
    C: float = 1.0
    tau: float = 0.5
    reg: float = 1.0

    def primal(self, own, other):
        H, G = own.augmented, other.augmented
        z, xi = cp.Variable(H.shape[1], name="z"), cp.Variable(len(G), name="xi")
        miss = 1 + G @ z
        cost = (own.sum_squares(H @ z) + self.reg * cp.sum_squares(z)) / 2 + self.C * other.sum(xi)
        sides = [(xi >= miss).set_label("alpha"), (xi >= -self.tau * miss).set_label("beta")]
        return cp.Problem(cp.Minimize(cost), sides)

    def parts(self, own, other):
        alpha, beta = self.multipliers(alpha=other.weights, beta=other.weights)
        return {
            "linear": self.total("linear", alpha - self.tau * beta),
            "alpha_floor": Relation(alpha, ">=", 0),
            "beta_floor": Relation(beta, ">=", 0),
            "share": Relation(alpha + beta, "==", self.C * other.weights),
        } | self.curvature(own, other.augmented.T @ (alpha - self.tau * beta))


class PartsSVMPlus(InParts, SVMPlus):
    def parts(self, samples, theta):
        spaces, cap = self.prices(samples, theta)
        names = {f"beta_{space.number}": space.weights for space, _ in spaces}
        alpha, *betas = self.multipliers(alpha=samples.weights, **names)
        parts = {
            "linear": self.total("linear", alpha),
            "quadratic": -samples.features.gram_form(cp.multiply(samples.y, alpha)) / 2,
            "balance": Relation(samples.y @ alpha, "==", 0),
            "alpha_floor": Relation(alpha, ">=", 0),
        }
        if (soft := np.isfinite(cap)).any():
            parts["alpha_cap"] = Relation(alpha[soft], "<=", cap[soft])
        for (space, price), beta in zip(spaces, betas, strict=True):
            j, pull, prices = space.number, space.taken(alpha) + beta, price * space.weights
            parts[f"correction_{j}"] = -space.features.gram_form(pull - prices) / 2 / self.reg_star
            parts[f"beta_{j}_floor"] = Relation(beta, ">=", 0)
            parts[f"balance_{j}"] = Relation(cp.sum(pull), "==", prices.sum())
        return parts


MODELS = (PartsSVM, PartsTBSVM, PartsLSTSVM, PartsTwinKSVC, PartsPinball, PartsSVMPlus)
