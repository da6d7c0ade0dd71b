"""Infinity in a problem, as the limit that it stands for.

An infinite bound is no bound. An infinite weight on a loss, as with C = inf, makes it a constraint.
"""

from collections.abc import Collection, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.index import special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import Inequality

from twinopt.blocks.expressions import describe
from twinopt.blocks.features import FeatureConstant
from twinopt.errors import FormulationError
from twinopt.kernels.functions import dense
from twinopt.numerics.linalg import semidefinite_factor

#: Zero only where their argument is.
_DEFINITE = (
    *(cp.abs, cp.norm1, cp.norm_inf, Pnorm, cp.normNuc, cp.sigma_max, cp.quad_over_lin),
    type(cp.huber(0.0)),
)
_LARGEST = (cp.max, cp.sum_largest)


def _holds_infinity(node: Any) -> bool:
    if node.args:
        return any(map(_holds_infinity, node.args))
    if isinstance(node, cp.Variable | FeatureConstant):
        return False
    return isinstance(node.value, np.ndarray | float) and bool(np.isinf(node.value).any())


def _weighted(expr: cp.Expression) -> tuple[cp.Expression, cp.Expression] | None:
    """The constant and the varying factor of an elementwise or an inner product."""
    if type(expr) in (cp.multiply, MulExpression):
        constant, varying = expr.args if expr.args[0].is_constant() else expr.args[::-1]
        inner = expr.size == 1 and constant.size == varying.size
        if constant.is_constant() and (type(expr) is cp.multiply or inner):
            return constant, varying
    return None


class _Limit:
    def __init__(self, problem: cp.Problem) -> None:
        self.problem, self.added = problem, list[cp.Constraint]()
        self.zeros: list[cp.Variable] = []

    def cost(self, expr: cp.Expression, sign: float) -> cp.Expression:
        """The finite part of a term that is minimised if `sign` is positive."""
        if not _holds_infinity(expr):
            return expr
        if type(expr) in (AddExpression, Sum, Promote, NegExpression):
            sign = -sign if type(expr) is NegExpression else sign
            return expr.copy([self.cost(arg, sign) for arg in expr.args])
        if type(expr) is DivExpression and np.all(expr.args[1].value > 0):
            return self.cost(expr.args[0], sign) * (1 / expr.args[1].value)
        if not (factors := _weighted(expr)) or expr.is_constant():
            return expr
        weight, loss = np.asarray(factors[0].value), factors[1]
        if np.isfinite(weight).all() and (signs := np.unique(np.sign(weight))).size == 1:
            finite = self.cost(loss, sign * signs[0])
            return expr.copy([finite if arg is loss else arg for arg in expr.args])
        if not (hard := sign * weight == np.inf).any():
            return expr
        self.vanish(loss if hard.all() else loss[hard], loss)
        if hard.all():
            return cp.Constant(np.zeros(expr.shape))
        rest = cp.Constant(np.where(hard, 0.0, weight))
        return expr.copy([loss if arg is loss else rest for arg in expr.args])

    def _is_slack(self, expr: cp.Expression) -> bool:
        """Whether it cannot be negative."""
        return expr.is_nonneg() or any(
            type(c) is Inequality and c.args[1] is expr and c.args[0].is_nonneg()
            for c in self.problem.constraints
        )

    def vanish(self, loss: cp.Expression, whole: cp.Expression | None = None) -> None:
        """Require a loss that cannot be negative to be zero. It may be part of `whole`."""
        kind, args, factors = type(loss), loss.args, _weighted(loss)
        if loss.is_zero():
            return
        if (
            kind is AddExpression
            and loss.is_affine()
            and not loss.is_nonneg()
            and self._is_slack(loss)
        ):
            self.pin(loss)
        elif kind in (Sum, AddExpression, Promote) or (kind in _LARGEST and args[0].is_nonneg()):
            for arg in args:
                self.vanish(arg)
        elif kind is NegExpression and type(args[0]) is NegExpression:
            self.vanish(args[0].args[0])
        elif kind is DivExpression and np.all(args[1].value > 0):
            self.vanish(args[0])
        elif factors and np.all(factors[0].value >= 0):
            paid = np.asarray(factors[0].value) > 0
            self.vanish(factors[1] if paid.all() else factors[1][paid], factors[1])
        elif loss.is_convex() and (isinstance(loss, _DEFINITE) or _is_power(loss)):
            (self.pin if args[0].is_affine() else self.vanish)(args[0])
        elif kind is QuadForm and (root := semidefinite_factor(dense(args[1].value))) is not None:
            self.added += [root.T @ args[0] == 0] if root.size else []
        elif not self._is_slack(loss if whole is None else whole):
            raise FormulationError(
                f"{describe(loss)} has an infinite weight. That has a meaning only for a loss that "
                "cannot be negative, which it turns into a constraint."
            )
        elif kind is cp.maximum:
            self.added += [arg <= 0 for arg in args if not arg.is_zero()]
        elif kind is special_index and isinstance(args[0], Elementwise):
            self.vanish(args[0].copy([a if a.size == 1 else a[loss.key] for a in args[0].args]))
        elif loss.is_affine():
            self.pin(loss)
        else:
            self.added.append(loss <= 0)

    def pin(self, expr: cp.Expression) -> None:
        if isinstance(expr, cp.Variable):
            self.zeros.append(expr)
        else:
            self.added.append(expr == 0)


def _is_power(expr: cp.Expression) -> bool:
    return isinstance(expr, Power) and expr.p.value > 1


def _finite_bounds(constraints: list[cp.Constraint]) -> Iterator[cp.Constraint]:
    for constraint in constraints:
        for side, void in enumerate((-np.inf, np.inf) if type(constraint) is Inequality else ()):
            limit, bounded = constraint.args[side], constraint.args[1 - side]
            if limit.is_constant() and _holds_infinity(limit):
                values = np.broadcast_to(limit.value, constraint.shape)
                if (values == void).all():
                    break
                # An entry with no bound becomes 0 <= 1, so the multipliers keep their shape.
                finite = np.isfinite(values)
                sides = [np.where(finite, values, np.sign(values)), cp.multiply(finite, bounded)]
                new = Inequality(
                    *map(cp.Expression.cast_to_const, sides[:: 1 - 2 * side]), constraint.id
                )
                yield new.set_label(constraint.label)
                break
        else:
            yield constraint


def at_zero_cost(problem: cp.Problem) -> cp.Problem | None:
    """The search for a point at which every loss vanishes, if the objective is a sum of losses."""
    limit, cost = _Limit(problem), problem.objective.args[0]
    try:
        limit.vanish(-cost if isinstance(problem.objective, cp.Maximize) else cost)
    except FormulationError:
        return None
    constraints = [*problem.constraints, *limit.added, *(zero == 0 for zero in limit.zeros)]
    return cp.Problem(cp.Minimize(0), constraints)


def with_limits_taken(problem: cp.Problem, needed: Collection[str] = ()) -> cp.Problem:
    """The problem itself if it is finite. Slacks vanish; a `needed` variable may not."""
    if not any(map(_holds_infinity, (problem.objective, *problem.constraints))):
        return problem
    limit, sign = _Limit(problem), -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    objective = problem.objective.copy([limit.cost(problem.objective.args[0], sign)])
    constraints = [*_finite_bounds(problem.constraints), *limit.added]
    if lost := {variable.name() for variable in limit.zeros} & set(needed):
        raise FormulationError(f"An infinite weight on {min(lost)} forces it to zero.")
    gone = [variable for variable in limit.zeros if not variable.attributes["bounds"]]
    if len({variable.id for variable in gone}) == len(problem.variables()):
        gone = []
    zeros = {id(variable): cp.Constant(np.zeros(variable.shape)) for variable in gone}
    constraints += [variable == 0 for variable in limit.zeros if id(variable) not in zeros]
    constraints = [old.tree_copy(zeros).set_label(old.label) for old in constraints]
    taken = cp.Problem(
        objective.tree_copy(zeros), [c for c in constraints if c.variables() or not c.value()]
    )
    # A variable that had only infinite bounds may take any value.
    return (
        taken if taken.variables() else cp.Problem(taken.objective, [problem.variables()[0] == 0])
    )
