"""Read cvxpy expressions as affine maps. Everything is flattened in row-major order."""

from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.constraints import Equality, Inequality

from twinopt.blocks.affine import Affine, Coefficient, Map, Sided, as_picks, at, equals, is_scalar
from twinopt.blocks.attributes import attributes_of, bound_constraints, only_bounded
from twinopt.blocks.columns import Splitter
from twinopt.blocks.features import FeatureConstant
from twinopt.blocks.losses import Loss
from twinopt.blocks.program import Bound, Multiplier, Program
from twinopt.errors import FormulationError, NotBlockForm
from twinopt.kernels.functions import dense

REARRANGEMENTS = {
    *(index, special_index, Promote, Hstack, Vstack, Concatenate),
    *(cp.reshape, cp.transpose, cp.broadcast_to, cp.conj),
}


def nodes(problem: cp.Problem) -> Iterator[cp.Expression]:
    """Every atom of the problem, parents first."""
    stack = [*problem.objective.args]
    for constraint in problem.constraints:
        stack += (
            [constraint.expr] if type(constraint) in (Inequality, Equality) else constraint.args
        )
    while stack:
        if (node := stack.pop()).args:
            yield node
            stack += node.args


def describe(term: Any) -> str:
    """A term as text, with unnamed data shown by shape."""

    def abridged(node: Any) -> Any:
        if isinstance(node, cp.Constant) and node.size > 1:
            named = node.features.name if isinstance(node, FeatureConstant) else node.name()
            shape = "x".join(map(str, node.shape))
            return cp.Parameter(node.shape, name=named if named.isidentifier() else f"<{shape}>")
        return node.copy([abridged(arg) for arg in node.args]) if node.args else node

    if isinstance(term, cp.Constraint):
        return str(abridged(term))
    # Atoms such as quad_form and huber validate their constants, which a stand-in would fail.
    if isinstance(term, cp.atoms.atom.Atom) and not isinstance(
        term, cp.atoms.affine.affine_atom.AffAtom
    ):
        name = type(term).__name__.removesuffix("Approx").removesuffix("Atom")
        return f"{name}({', '.join(map(describe, term.args))})"
    return str(abridged(term))


def decline(term: Any, reason: str = "is not a term of the block form") -> NoReturn:
    raise NotBlockForm(f"{describe(term)} {reason}.")


def norm_kind(expr: cp.Expression) -> str | None:
    if expr.size == 1 and isinstance(expr, Pnorm) and expr.p == 2:
        return "norm2"
    return type(expr).__name__ if expr.size == 1 and type(expr) in (cp.norm1, cp.norm_inf) else None


def origins(expr: cp.Expression) -> list[np.ndarray]:
    """For each argument of a rearrangement, the entry that each output entry copies, or -1."""
    starts = np.cumsum([0, *(arg.size for arg in expr.args)])
    labels = [
        np.arange(a.size).reshape(a.shape) + s for a, s in zip(expr.args, starts, strict=False)
    ]
    copied = np.ravel(expr.numeric(labels)).astype(np.intp)
    return [
        np.where((start <= copied) & (copied < stop), copied - start, -1)
        for start, stop in pairwise(starts)
    ]


def spread(small: tuple[int, ...], large: tuple[int, ...]) -> np.ndarray:
    """The entry of the small shape that broadcasts to each entry of the large."""
    return np.broadcast_to(np.arange(np.prod(small, dtype=int)).reshape(small), large).ravel()


def summed_into(expr: Any) -> np.ndarray:
    """The entry of a sum that each entry of its argument goes to."""
    shape = expr.args[0].shape
    return spread(np.empty(shape, bool).any(axis=expr.axis, keepdims=True).shape, shape)


class ExpressionReader:
    """Reads expressions into a program. A piecewise linear atom becomes a slack variable."""

    def __init__(self, by_columns: bool = False) -> None:
        """`by_columns` reads a matrix that multiplies features as one variable per column."""
        self.program = Program()
        self.splitter = Splitter(self.program) if by_columns else None
        self.fresh_ids = count(-1, -1)
        self.norms: dict[int, tuple[cp.Expression, Affine]] = {}  # stand-ins awaiting a constraint
        self.relaxed = False  # whether the reading is exact only if the problem is DCP

    def numbers(self, expr: cp.Expression) -> Any:
        if (value := expr.value) is None:
            raise FormulationError(f"A parameter in {describe(expr)} has no value.")
        if expr.is_complex():
            decline(expr, "is complex")
        return value

    def coefficient(self, expr: cp.Expression) -> Coefficient:
        """A constant expression as a scalar or a flat array."""
        if type(expr) is Promote:
            return self.coefficient(expr.args[0])
        value = dense(self.numbers(expr))
        return float(np.asarray(value).item()) if expr.size == 1 else np.ravel(value).astype(float)

    def bound(
        self,
        affine: Affine,
        equality: bool = False,
        constraint: cp.Constraint | None = None,
        name: str | None = None,
    ) -> Loss:
        """Require `affine <= 0`, or `affine == 0`."""
        loss = Loss(affine, -np.inf if equality else 0.0, np.inf)
        self.program.losses.append(loss)
        self.program.bounds.append(
            Bound(constraint, name, affine, Multiplier(((loss, 1.0, None),)), loss)
        )
        return loss

    def epigraph(
        self,
        pieces: list[Affine],
        size: int,
        name: str | None = None,
        entries: np.ndarray | None = None,
    ) -> Affine:
        """A new variable that is at least each piece. `entries` has its entry for each row."""
        variable = next(self.fresh_ids)
        self.program.sizes[variable] = size
        slack = Affine(size, [(variable, Map(size))])
        for position, piece in enumerate(sorted(pieces, key=lambda piece: not piece.terms)):
            above = slack if entries is None else slack.take(entries)
            self.bound(piece + above.scaled(-1.0), name=None if position else name)
        return slack

    def pieces(self, expr: cp.Expression, sign: float) -> list[Affine]:
        """Affine maps whose largest is `sign * expr`."""
        kind = type(expr)
        if not expr.is_affine():
            if kind is (cp.maximum if sign > 0 else cp.minimum):
                return [
                    self.broadcast(piece, arg, expr)
                    for arg in expr.args
                    for piece in self.pieces(arg, sign)
                ]
            if kind is cp.abs and sign > 0 and expr.args[0].is_affine():
                inner = self.affine(expr.args[0])
                return [inner, inner.scaled(-1.0)]
            if kind is NegExpression:
                return self.pieces(expr.args[0], -sign)
            if kind is AddExpression:
                curved = [arg for arg in expr.args if not arg.is_affine()]
                if len(curved) == 1 and all(arg.size == expr.size for arg in expr.args):
                    flat = [self.affine(arg).scaled(sign) for arg in expr.args if arg.is_affine()]
                    return [sum(flat, piece) for piece in self.pieces(curved[0], sign)]
        return [self.affine(expr).scaled(sign)]

    def broadcast(self, affine: Affine, arg: cp.Expression, expr: cp.Expression) -> Affine:
        return affine if arg.size == expr.size else affine.take(spread(arg.shape, expr.shape))

    def affine(self, expr: cp.Expression) -> Affine:
        kind, args = type(expr), expr.args
        if isinstance(expr, cp.Variable):
            return self.variable(expr)
        if expr.is_constant():
            return Affine(expr.size, [], self.coefficient(expr))
        if kind is AddExpression:
            first, *rest = (self.broadcast(self.affine(arg), arg, expr) for arg in args)
            return sum(rest, first)
        if kind is NegExpression:
            return self.affine(args[0]).scaled(-1.0)
        if kind is MulExpression:
            return self.product(expr)
        if scaling := self.scaling(expr):
            inner, factor = scaling
            return self.broadcast(self.affine(inner), inner, expr).scaled(factor)
        if kind in REARRANGEMENTS:
            first, *rest = map(self.placed, map(self.affine, args), origins(expr))
            return sum(rest, first)
        if kind is Sum:
            size = args[0].size
            adder = sp.csr_array(
                (np.ones(size), (summed_into(expr), np.arange(size))), (expr.size, size)
            )
            return self.affine(args[0]).after(adder.toarray() if expr.size == 1 else adder)
        if isinstance(expr, Wrap):
            return self.affine(args[0])
        return self.relaxation(expr)

    def relaxation(self, expr: cp.Expression) -> Affine:
        """A variable that stands for a convex or concave atom."""
        self.relaxed = True
        kind, args = type(expr), expr.args
        if kind is cp.abs and not args[0].is_affine():
            return self.affine(args[0]).scaled(1.0 if args[0].is_nonneg() else -1.0)
        if kind in (cp.maximum, cp.abs, cp.minimum):
            sign = -1.0 if kind is cp.minimum else 1.0
            return self.epigraph(self.pieces(expr, sign), expr.size, expr.label).scaled(sign)
        if kind in (cp.max, cp.min) and (expr.size == 1 or self.splitter):
            sign, entries = 1.0 if kind is cp.max else -1.0, summed_into(expr)
            pieces = self.pieces(args[0], sign)
            return self.epigraph(pieces, expr.size, expr.label, entries).scaled(sign)
        if norm_kind(expr) and args[0].size == 1:
            return self.affine(cp.abs(args[0]))
        if norm_kind(expr):
            stand_in = next(self.fresh_ids)
            self.norms[stand_in] = (expr, self.affine(args[0]))
            return Affine(1, [(stand_in, Map(1))])
        decline(expr)

    def scaling(self, expr: cp.Expression) -> tuple[cp.Expression, Coefficient] | None:
        """The varying factor and the constant one, if this is an elementwise product."""
        if type(expr) not in (cp.multiply, DivExpression):
            return None
        inner, constant = expr.args
        if type(expr) is cp.multiply and inner.is_constant():
            inner, constant = constant, inner
        if not constant.is_constant():
            decline(expr)
        factor = self.coefficient(constant)
        if constant.size not in (1, expr.size):
            factor = at(factor, spread(constant.shape, expr.shape))
        return inner, factor if type(expr) is cp.multiply else 1.0 / factor

    def placed(self, affine: Affine, origin: np.ndarray) -> Affine:
        """Rows `origin` of a map, with zero for -1."""
        if origin.min(initial=0) >= 0:
            return affine.take(origin)
        if affine.size == 0:
            return Affine(len(origin), [])
        return affine.take(np.maximum(origin, 0)).scaled((origin >= 0).astype(float))

    def product(self, expr: MulExpression) -> Affine:
        first, second = expr.args
        on_left = first.is_constant()
        constant, varying = (first, second) if on_left else (second, first)
        if not constant.is_constant() or max(first.ndim, second.ndim) > 2:
            decline(expr)
        inner = self.affine(varying)
        lazy = isinstance(constant, FeatureConstant) and not constant.features.flipped
        if lazy and on_left:
            rows = constant.features.map._replace(path=(constant.features,))
            if varying.ndim == 1 and equals(inner.offset, 0) and inner.terms:
                whole = (
                    t.is_selection and t.source is None and is_scalar(t.scale)
                    for _, t in inner.terms
                )
                if all(whole):
                    return Affine(
                        expr.size, [(id_, rows.scaled(t.scale)) for id_, t in inner.terms]
                    )
            count = varying.shape[1] if varying.ndim == 2 else 1
            if self.splitter and (split := self.splitter.product(rows, inner, count)):
                return split

        matrix, written = self.numbers(constant), constant
        if constant.ndim == 1:
            matrix = dense(matrix)[None]
        elif not on_left:
            matrix, written = matrix.T, constant.T
        if varying.ndim == 2 and (copies := varying.shape[1 if on_left else 0]) > 1:
            factors = (matrix, sp.eye_array(copies))
            matrix = sp.kron(*factors[:: 1 if on_left else -1], format="csr")
            written = Sided(constant, on_left)
        if sp.issparse(matrix):
            matrix = sp.csr_array(matrix)
            if matrix.nnz and (picks := as_picks(matrix)):  # picks or scatters rows
                picked = inner.take(picks[0])
                return picked if equals(picks[1], 1) else picked.scaled(picks[1])
        return inner.after(matrix, written)

    def variable(self, variable: cp.Variable) -> Affine:
        if variable.id not in self.program.variables:
            self.program.variables[variable.id] = variable
            self.program.sizes[variable.id] = variable.size
            if any(variable.attributes.values()):
                if not only_bounded(variable):
                    decline(variable, f"has the attributes {sorted(attributes_of(variable))}")
                for constraint in bound_constraints(variable, variable):
                    self.bound(self.affine(constraint.expr), False, constraint, constraint.label)
        return Affine(variable.size, [(variable.id, Map(variable.size))])
