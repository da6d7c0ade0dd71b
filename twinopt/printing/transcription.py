"""cvxpy expressions as formulas, and constraints as LaTeX."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm

from twinopt.blocks.expressions import origins
from twinopt.blocks.smooth import SMOOTH
from twinopt.duality.atoms import atom_name
from twinopt.printing import algebra
from twinopt.printing.algebra import closed, entrywise, fenced, flattened, printed, product, raised
from twinopt.printing.formula import ONE, ONES_VECTOR, Formula, added
from twinopt.printing.notation import Notation, is_row, rank
from twinopt.printing.typesetting import bracketed, tex
from twinopt.text import latex_text

_OPERATORS = {
    "exp": r"\exp",
    "log": r"\log",
    "max": r"\max",
    "min": r"\min",
    "maximum": r"\max",
    "minimum": r"\min",
    "geomean": r"\operatorname{geomean}",
    "log_det": r"\log\det",
    "lambda_max": r"\lambda_{\max}",
    "sigma_max": r"\sigma_{\max}",
    "trace": r"\operatorname{tr}",
    "diag_mat": r"\operatorname{diag}",
    "diag_vec": r"\operatorname{Diag}",
}
_NORMS = {"norm1": "1", "norm_inf": r"\infty", "normnuc": "*"}


def norm(vector: Formula, order: str) -> Formula:
    inside = tex(vector.sign @ vector)
    if algebra.is_flattened(vector) and order != "*":  # or it would read as an operator norm
        entries = rf"\operatorname{{vec}}{bracketed(inside)}"
        inside, order = (inside, "F") if order == "2" else (entries, order)
    inside = fenced(inside, r"\lVert", r"\rVert")
    return printed(f"{inside}_{{{order}}}", vector.varies, 0)


def applied(operator: str, arguments: list[Formula], ndim: int) -> Formula:
    varies = any(argument.varies for argument in arguments)
    return printed(operator + bracketed(", ".join(map(tex, arguments))), varies, ndim)


class Transcriber(Notation):
    def expression(self, expr: cp.Expression) -> Formula:
        """A vector is a column, unless its shape makes it a row."""
        if not expr.args or id(expr) in self.known:
            return self.leaf(expr)
        formula = self._affine(expr) or self._curved(expr)
        return closed(formula) if expr.size == 1 else formula

    def entries(self, expr: cp.Expression, shape: tuple[int, ...] | None = None) -> Formula:
        """The expression, broadcast to a shape, as a column of its entries."""
        shape = expr.shape if shape is None else shape
        if type(expr) in (cp.multiply, DivExpression) and shape == expr.shape and expr.size > 1:
            return self._entrywise_product(expr)
        if expr.args and atom_name(expr) in ("entr", "rel_entr") and shape == expr.shape:
            return self._entropy(expr)
        formula = self.broadcast(expr, shape)
        return flattened(formula) if rank(shape) == 2 else formula.T if is_row(shape) else formula

    def _entrywise_product(self, expr: cp.Expression) -> Formula:
        first, second = (self._factor(arg, expr.shape) for arg in expr.args)
        formula = entrywise(first, raised(second, -1) if type(expr) is DivExpression else second)
        return product(formula, ONES_VECTOR) if formula.is_scalar and expr.size > 1 else formula

    def _shaped(self, entries: Formula, shape: tuple[int, ...]) -> Formula:
        if rank(shape) == 2:
            return algebra.unflattened(entries)
        return entries.T if is_row(shape) else entries

    def broadcast(self, expr: cp.Expression, shape: tuple[int, ...]) -> Formula:
        formula = self.expression(expr)
        if rank(shape) == 2 and rank(expr.shape) < 2:
            if expr.ndim == 2 and expr.shape[0] > 1:
                return product(formula, ONES_VECTOR.T)
            row = self.entries(expr).T if expr.size > 1 else formula @ ONES_VECTOR.T
            return product(ONES_VECTOR, row)
        if rank(shape) and expr.size == 1:
            return self._shaped(product(formula, ONES_VECTOR), shape)
        return (
            self._shaped(self.entries(expr), shape)
            if is_row(shape) != is_row(expr.shape)
            else formula
        )

    def _factor(self, expr: cp.Expression, shape: tuple[int, ...]) -> Formula:
        """An operand of an entrywise product, in which a scalar needs no broadcasting."""
        while type(expr) in (Promote, cp.broadcast_to) and expr.args[0].size == 1:
            expr = expr.args[0]
        return self.expression(expr) if expr.size == 1 else self.entries(expr, shape)

    def _affine(self, expr: cp.Expression) -> Formula | None:
        kind, args, shape = type(expr), expr.args, expr.shape
        if kind is AddExpression:
            return added(self.broadcast(arg, shape) for arg in args)
        if kind is NegExpression:
            return -self.expression(args[0])
        if kind in (Promote, cp.broadcast_to, cp.conj) or isinstance(expr, Wrap):
            return self.broadcast(args[0], shape)
        if kind in (cp.multiply, DivExpression):
            return self._shaped(self._entrywise_product(expr), shape)
        if kind is MulExpression:
            first, second = map(self.expression, args)
            count = self.count(args[0].shape[-1] if args[0].ndim else 1)
            formula = algebra.contracted(first.T if args[0].ndim == 1 else first, second, count)
            return formula.T if args[0].ndim == 1 and expr.size > 1 else formula
        if kind is cp.transpose and expr.ndim <= 2:
            return self.expression(args[0]).T if expr.ndim == 2 else self.expression(args[0])
        if kind is Sum and (expr.size == 1 or expr.size == args[0].size):
            entries = self.entries(args[0])
            return (
                algebra.summed(entries, self.count(args[0].size))
                if expr.size < args[0].size
                else self._shaped(entries, shape)
            )
        if kind is Sum and args[0].ndim == 2:
            matrix = self.expression(args[0])
            sums = product(matrix.T if expr.axis in (0, -2) else matrix, ONES_VECTOR)
            return self._shaped(sums, shape)
        if kind in (Hstack, Vstack):
            return self._stack(expr)
        if kind in (index, special_index, cp.reshape) and expr.size:
            return self._picked_from(expr)
        return None

    def _stack(self, expr: cp.Expression) -> Formula:
        parts = [self.expression(arg) for arg in expr.args]
        if type(expr) is Vstack:
            parts = [p.T if arg.ndim == 1 else p for p, arg in zip(parts, expr.args, strict=True)]
        side_by_side = type(expr) is Hstack and expr.ndim == 2
        rows = [parts] if side_by_side else [[part] for part in parts]
        return algebra.stacked(rows, 2 if is_row(expr.shape) else rank(expr.shape))

    def _picked_from(self, expr: cp.Expression) -> Formula:
        (source,), (rows,) = expr.args, origins(expr)
        if rank(source.shape) == 2 and expr.size < source.size and source.ndim == 2:
            ranges = [np.unique(axis) + 1 for axis in np.unravel_index(rows, source.shape)]
            lines = zip(ranges, source.shape, strict=True)
            labels = [self._subscript(*line) for line in lines]
            if all(labels) and (np.diff(rows) > 0).all():
                matrix = self.expression(source)
                base = tex(matrix) if not source.args else bracketed(tex(matrix))
                line = printed(
                    f"{{{base}}}_{{{','.join(labels)}}}", matrix.varies, rank(expr.shape)
                )
                return self._shaped(line, expr.shape)
        picked = product(self.selection(rows, source.size), self.entries(source))
        return self._shaped(picked, expr.shape)

    def _subscript(self, places: np.ndarray, length: int) -> str:
        """One place along an axis, or all of it. Anything else has no subscript."""
        if len(places) > 1:
            return ":" * (len(places) == length)
        is_last = places[0] == length
        return tex(self.count(length)) if is_last else str(places[0])

    def _curved(self, expr: cp.Expression) -> Formula:
        kind, first, ndim = type(expr), expr.args[0], rank(expr.shape)
        name = atom_name(expr)
        whole = expr.size == 1
        if kind is QuadForm:
            vector = algebra.grouped(self.entries(first))
            return product(vector.T, product(self.expression(expr.args[1]), vector))
        if kind is cp.quad_over_lin and whole:
            squares = algebra.squared_norm(self.entries(first))
            return product(squares, raised(self.expression(expr.args[1]), -1))
        if isinstance(expr, Power) and expr.p.value is not None and isinstance(expr.p, cp.Constant):
            if expr.p.value == 2 and isinstance(first, Pnorm) and first.p == 2 and whole:
                return algebra.squared_norm(self.entries(first.args[0]))
            return self._shaped(raised(self.entries(first), float(expr.p.value)), expr.shape)
        if name in ("entr", "rel_entr"):
            return self._shaped(self._entropy(expr), expr.shape)
        if not whole and isinstance(expr, Pnorm) and first.ndim == 2:
            return self._shaped(self._lengths(expr), expr.shape)
        if whole and (name in _NORMS or isinstance(expr, Pnorm)):
            return norm(self.entries(first), _NORMS.get(name) or str(expr.p))
        return (
            self._shaped(self._entrywise(expr, name), expr.shape)
            if ndim < 2
            else self._function(expr, name, 2)
        )

    def _entropy(self, expr: cp.Expression) -> Formula:
        """The entries of -u log(u), or of u log(u / v)."""
        u = ratio = self.entries(expr.args[0], expr.shape)
        for v in expr.args[1:]:
            ratio = entrywise(u, raised(self._factor(v, expr.shape), -1))
        if ratio.terms in (ONE.terms, ONES_VECTOR.terms):
            return Formula()
        logarithm = applied(r"\log", [self._shaped(ratio, expr.shape)], rank(expr.shape))
        logarithm = flattened(logarithm) if rank(expr.shape) == 2 else logarithm
        return Formula.number(1 if expr.args[1:] else -1) @ entrywise(u, logarithm)

    def _lengths(self, norms: Pnorm) -> Formula:
        """Norms along an axis. Those of stacked vectors are an entrywise root."""
        (matrix,), by_columns = norms.args, norms.axis in (0, -2)
        is_stack = type(matrix) is Vstack and all(rank(row.shape) == 1 for row in matrix.args)
        if is_stack and by_columns and norms.p == 2:
            squares = added(raised(self.entries(row), 2) for row in matrix.args)
            return printed(rf"\sqrt{{{tex(squares)}}}", squares.varies, 1)
        side = "columns" if by_columns else "rows"
        lengths = norm(self.expression(matrix), rf"{norms.p}, \text{{ by {side}}}")
        return printed(tex(lengths), lengths.varies, 1)

    def _entrywise(self, expr: cp.Expression, name: str) -> Formula:
        """A function whose value is a scalar or a vector."""
        ndim = rank(expr.shape)
        smooth = SMOOTH.get(name) if getattr(expr, "axis", None) is None else None
        if smooth and (written := smooth.printed(expr.args[0])) is not None:
            return self.entries(written)
        return self._function(expr, name, ndim)

    def _function(self, expr: cp.Expression, name: str, ndim: int) -> Formula:
        parts = [self.expression(arg) for arg in expr.args]
        varies = any(part.varies for part in parts)
        if name == "abs":
            return printed(
                fenced(tex(parts[0].sign @ parts[0]), r"\lvert", r"\rvert"), varies, ndim
            )
        if name == "maximum" and len(parts) == 2 and not all(part.terms for part in parts):
            return printed(bracketed(tex(added(parts))) + "_{+}", varies, ndim)
        operator = _OPERATORS.get(name) or rf"\operatorname{{{latex_text(name)}}}"
        return applied(operator + self._settings(expr), parts, ndim)

    def setting(self, atom: cp.Expression, name: str) -> Formula:
        setting = getattr(atom, name)
        if isinstance(setting, cp.Expression):
            return self.expression(setting)
        known = self.known.get((id(getattr(atom, "original", atom)), name))
        return known or self.array(np.array(setting, float))

    def _settings(self, atom: cp.Expression) -> str:
        """What an atom takes besides its arguments, such as Huber's threshold, as a subscript."""
        shown = []
        is_unweighted = atom_name(atom) == "geomean" and np.ptp(atom.w) == 0
        for name in () if is_unweighted else ("M", "k", "p"):
            setting: Any = getattr(atom, name, None)
            if isinstance(setting, cp.Expression) or np.any(setting):
                shown.append(tex(self.setting(atom, name)))
        if (axis := getattr(atom, "axis", None)) is not None and atom.size > 1:
            shown.append(r"\text{each column}" if axis in (0, -2) else r"\text{each row}")
        return f"_{{{', '.join(shown)}}}" if shown else ""
