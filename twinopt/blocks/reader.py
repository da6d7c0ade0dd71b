"""Read a cvxpy problem's objective and constraints into block form."""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import SOC, Equality, Inequality, NonNeg, Zero

from twinopt.blocks.affine import Affine, Coefficient, Root, at, equals, filled, is_scalar
from twinopt.blocks.expressions import (
    REARRANGEMENTS,
    ExpressionReader,
    decline,
    norm_kind,
    origins,
    summed_into,
)
from twinopt.blocks.features import FeatureConstant
from twinopt.blocks.losses import Curve, Loss
from twinopt.blocks.program import Program
from twinopt.blocks.slacks import fold_slacks
from twinopt.blocks.smooth import SMOOTH
from twinopt.errors import NotBlockForm
from twinopt.kernels.functions import dense
from twinopt.numerics.linalg import semidefinite_factor

_HUBER = type(cp.huber(0.0))  # the name of its class varies with cvxpy's version


def _nonnegative(weight: Coefficient) -> bool:
    return bool(weight >= 0 if is_scalar(weight) else (weight >= 0).all())


class Reader(ExpressionReader):
    def read(self, problem: cp.Problem, keep_slacks: bool = False) -> Program:
        """`keep_slacks` leaves the problem's own variables and constraints as they are."""
        program = self.program
        program.sense = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
        self.cost(problem.objective.args[0], program.sense)
        for constraint in dict.fromkeys(problem.constraints):
            self.constraint(constraint)
        for stand_in, (norm, _) in self.norms.items():
            blocks: list[Loss | Curve] = [*program.losses, *program.curves]
            if stand_in in program.ridge or any(stand_in in dict(b.affine.terms) for b in blocks):
                decline(norm, "is a norm inside another term")
        if self.relaxed and not problem.is_dcp():
            raise NotBlockForm("The problem is not DCP.")
        if self.splitter:
            self.splitter.finish()
        fold_slacks(program, program.variables if keep_slacks else ())
        return program

    def constraint(self, constraint: cp.Constraint) -> None:
        kind, args = type(constraint), constraint.args
        if kind in (Inequality, Equality, Zero):
            excess = self.affine(constraint.expr)
        elif kind is NonNeg:
            excess = self.affine(args[0]).scaled(-1.0)
        elif kind is SOC and args[0].size == 1 < args[1].size:
            excess = self.affine(cp.norm(cp.vec(args[1], order="C")) - args[0])
        else:
            decline(constraint, "is a cone outside the block form")
        loss = self.bound(excess, kind in (Equality, Zero), constraint, constraint.label)
        for variable, term in excess.terms:
            if variable in self.norms and excess.size == term.width == 1 and term.is_selection:
                norm, inner = self.norms[variable]
                weight = term.scale if is_scalar(term.scale) else term.scale[0]
                self.program.curves.append(Curve(str(norm_kind(norm)), inner, weight, loss))
                loss.affine = loss.affine.without(variable)

    def cost(self, expr: cp.Expression, weight: Coefficient) -> None:
        """Add `sum(weight * expr)` to what is minimised."""
        kind, args = type(expr), expr.args
        if kind is AddExpression and all(arg.size == expr.size for arg in args):
            for arg in args:
                self.cost(arg, weight)
        elif expr.is_constant() or not args:
            self.linear(self.affine(expr), weight)
        elif kind is NegExpression:
            self.cost(args[0], -weight)
        elif kind is Sum:
            self.cost(args[0], weight if is_scalar(weight) else weight[summed_into(expr)])
        elif (scaling := self.scaling(expr)) and scaling[0].size == expr.size:
            self.cost(scaling[0], weight * scaling[1])
        elif kind is MulExpression and (inner_product := self.inner_product(expr)):
            self.cost(inner_product[0], weight * inner_product[1])
        elif kind in REARRANGEMENTS and not expr.is_affine():
            for arg, origin in zip(args, origins(expr), strict=True):
                pulled = np.bincount(origin + 1, filled(weight, expr.size), arg.size + 1)[1:]
                self.cost(arg, pulled if arg.size > 1 else float(pulled[0]))
        elif not self.convex_atom(expr, weight):
            self.linear(self.affine(expr), weight)

    def inner_product(self, expr: MulExpression) -> tuple[cp.Expression, Coefficient] | None:
        for constant, varying in (expr.args, expr.args[::-1]):
            vectors = expr.size == 1 and constant.size == varying.size
            if vectors and constant.is_constant() and not isinstance(constant, FeatureConstant):
                return varying, self.coefficient(constant)
        return None

    def convex_atom(self, expr: cp.Expression, weight: Coefficient) -> bool:
        """Add the term if it is one of the losses, with a weight that keeps it convex."""
        kind, inner = type(expr), expr.args[0]
        if kind is QuadForm:
            return self.quad_form(expr, weight)
        smooth = SMOOTH.get(kind.__name__)
        sign = smooth.sign if smooth else -1.0 if kind is cp.minimum else 1.0
        weight = weight if sign > 0 else -weight
        if not _nonnegative(weight):
            return False
        if kind is cp.quad_over_lin and expr.args[1].is_constant():
            if not (divisor := self.coefficient(expr.args[1])) > 0:
                decline(expr, "divides by a number that is not positive")
            weight = weight if is_scalar(weight) else weight[summed_into(expr)]
            self.squares(self.affine(inner), 2.0 * weight / divisor)
        elif isinstance(expr, Power) and expr.p.value == 2:
            inner = inner.args[0] if norm_kind(inner) == "norm2" or type(inner) is cp.abs else inner
            self.squares(self.affine(inner), 2.0 * weight)
        elif kind is _HUBER and len(expr.args) == 1:
            reach = 2.0 * weight * self.coefficient(expr.M)
            self.soft_loss(self.affine(inner), -reach, reach, 2.0 * weight)
        elif kind is cp.norm1 and expr.size == 1:
            self.cost(cp.abs(inner), weight)
        elif kind in (cp.maximum, cp.minimum) or (kind is cp.abs and inner.is_affine()):
            self.linear(self.epigraph(self.pieces(expr, sign), expr.size, expr.label), weight)
        elif norm_kind(expr) or (smooth and (smooth.elementwise or expr.size == 1)):
            if not np.all(weight > 0):
                decline(expr, "has a zero weight")
            name = norm_kind(expr) or kind.__name__
            self.program.curves.append(Curve(name, self.affine(inner), weight))
        else:
            return False
        return True

    def linear(self, affine: Affine, weight: Coefficient) -> None:
        if affine.terms:
            self.program.losses.append(Loss(affine, weight, weight))
        else:
            self.program.add_constant(weight * affine.offset, affine.size)

    def squares(self, affine: Affine, curvature: Coefficient) -> None:
        """Add `sum(curvature / 2 * affine^2)`."""
        if len(affine.terms) == 1 and equals(affine.offset, 0):
            variable, term = affine.terms[0]
            if term.is_selection:
                ridge = curvature * term.scale * term.scale
                if term.source is not None:
                    ridge = self.gathered(ridge, term.source, term.width)
                self.program.ridge[variable] = self.program.ridge.get(variable, 0.0) + ridge
                return
        self.soft_loss(affine, -np.inf, np.inf, curvature)

    def gathered(self, weights: Coefficient, rows: np.ndarray, size: int) -> Coefficient:
        """The total weight on each of `size` entries, where `rows` says whose each weight is."""
        return np.bincount(rows, filled(weights, len(rows)), size)

    def soft_loss(
        self, affine: Affine, lower: Coefficient, upper: Coefficient, curvature: Coefficient
    ) -> None:
        if equals(curvature, 0) or affine.size == 0:
            return
        if not is_scalar(curvature) and not (curvature > 0).all():
            kept = np.flatnonzero(curvature > 0)
            affine, curvature = affine.take(kept), curvature[kept]
            lower, upper = at(lower, kept), at(upper, kept)
        self.program.losses.append(Loss(affine, lower, upper, 1.0 / curvature))

    def quad_form(self, expr: QuadForm, weight: Coefficient) -> bool:
        vector, matrix = expr.args
        if not matrix.is_constant() or not vector.is_affine():
            return False
        inner, sign = self.affine(vector), 1.0 if _nonnegative(weight) else -1.0
        square = sign * np.atleast_2d(dense(self.numbers(matrix)))
        diagonal = square.diagonal()
        if np.count_nonzero(square) == np.count_nonzero(diagonal) and _nonnegative(diagonal):
            entries = float(diagonal[0]) if equals(diagonal, diagonal[0]) else diagonal
            self.squares(inner, 2.0 * sign * weight * entries)
        elif (factor := semidefinite_factor(square)) is None:
            decline(expr, "is not convex")
        elif not equals(weight, 0):
            root = Root(matrix if sign > 0 else -matrix)
            self.soft_loss(inner.after(factor.T, root), -np.inf, np.inf, 2.0 * sign * weight)
        return True


def read(problem: cp.Problem) -> Program:
    """The problem in block form, or `NotBlockForm` naming the term that has no place in it."""
    return Reader(by_columns=True).read(problem)
