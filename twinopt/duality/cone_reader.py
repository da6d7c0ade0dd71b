"""The block form, widened to any convex atom and to cones that have no dense solver.

An atom outside the block form is read as a stand-in, which losses then use like a variable. What
the stand-in costs in the Lagrangian is the atom's weight, so each atom is dualised by itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.elementwise.elementwise import Elementwise

from twinopt.blocks.affine import Affine, Coefficient, Map, Root, selection_matrix
from twinopt.blocks.attributes import attributes_of
from twinopt.blocks.expressions import decline, norm_kind
from twinopt.blocks.losses import Curve, Loss
from twinopt.blocks.program import Program
from twinopt.blocks.reader import Reader
from twinopt.duality.atoms import atom_name
from twinopt.kernels.functions import dense
from twinopt.numerics.linalg import semidefinite_factor

DIAGONAL = object()  # the step of a `Map.path` that takes a matrix's diagonal
_WIDEST_PROBED = 2000  # entries; the matrix of a linear atom is found column by column


class MatrixOf(NamedTuple):
    """A step of a `Map.path` that applies the linear atom of this name."""

    name: str


@dataclass(eq=False)
class Semidefinite(Curve):
    """The constraint that `-affine`, as a square matrix, is positive semidefinite."""

    name: str | None = None

    @property
    def shape(self) -> tuple[int, int]:
        side = round(self.affine.size**0.5)
        return side, side


@dataclass(eq=False)
class Nested:
    """An atom, and the id of its stand-in.

    Attributes
    ----------
    arguments : list
        For each of the atom's, that constant itself, or a block for each part stacked in it.
    """

    atom: Any
    stand_in: int
    arguments: list[Any] = field(default_factory=list)

    @property
    def parts(self) -> list["Argument"]:
        return [part for parts in self.arguments if isinstance(parts, list) for part in parts]

    def filled(self, vector_of: Callable[["Argument"], cp.Expression]) -> list[cp.Expression]:
        """The atom's arguments, with some flat vector in the place of each block."""

        def joined(original: cp.Expression, parts: list[Argument]) -> cp.Expression:
            pieces = [shaped(vector_of(part), part.shape) for part in parts]
            return original.copy(pieces) if pieces[1:] else pieces[0]

        return [
            joined(original, parts) if isinstance(parts, list) else parts
            for original, parts in zip(self.atom.args, self.arguments, strict=True)
        ]

    def at(self, vector_of: Callable[["Argument"], cp.Expression]) -> cp.Expression:
        atom = self.atom.copy(self.filled(vector_of))
        atom.original = self.atom  # by which a printer knows its settings
        return atom


@dataclass(eq=False, kw_only=True)
class Argument(Curve):
    """What an atom is applied to, or one part of that. The last speaks for the whole atom."""

    shape: tuple[int, ...]
    of: Nested


@dataclass(eq=False)
class ConeProgram(Program):
    shapes: dict[Loss | Curve, tuple[int, ...]] = field(default_factory=dict)  # of matrix terms


def shaped(expr: cp.Expression, shape: tuple[int, ...]) -> cp.Expression:
    return expr if expr.shape == shape else cp.reshape(expr, shape, order="C")


def is_matrix(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and min(shape) > 1


def is_symmetric(variable: cp.Variable) -> bool:
    return variable.size > 1 and attributes_of(variable) in ({"symmetric"}, {"PSD"})


class ConeReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self.program: ConeProgram = ConeProgram()
        self.stand_ins: set[int] = set()

    def constraint(self, constraint: cp.Constraint) -> None:
        kind, args = type(constraint), constraint.args
        if kind is cp.PSD and args[0].ndim == 2:
            self.semidefinite(self.affine(args[0]), constraint.label)
        elif kind is cp.SOC and args[0].size > 1 and args[1].ndim == 2 and not constraint.label:
            super().constraint(cp.norm(args[1], axis=constraint.axis) <= args[0])
        elif kind is cp.ExpCone and not constraint.label:
            super().constraint(args[0] + cp.rel_entr(args[1], args[2]) <= 0)
        else:
            super().constraint(constraint)

    def convex_atom(self, expr: cp.Expression, weight: Coefficient) -> bool:
        program, inner = self.program, expr.args[0]
        losses, curves = len(program.losses), len(program.curves)
        is_read = norm_kind(expr) in (None, "norm1") and super().convex_atom(expr, weight)
        added: list[Loss | Curve] = [*program.losses[losses:], *program.curves[curves:]]
        for block in added:
            if is_matrix(inner.shape) and block.affine.size == inner.size:
                program.shapes.setdefault(block, inner.shape)
        return is_read

    def squares(self, affine: Affine, curvature: Coefficient) -> None:
        if self.stand_ins & dict(affine.terms).keys():
            self.soft_loss(affine, -np.inf, np.inf, curvature)
        else:
            super().squares(affine, curvature)

    def semidefinite(self, matrix: Affine, name: str | None = None) -> None:
        self.program.curves.append(Semidefinite("psd", matrix.scaled(-1.0), 1.0, name=name))

    def variable(self, variable: cp.Variable) -> Affine:
        if is_symmetric(variable) and variable.id not in self.program.variables:
            self.program.variables[variable.id] = variable
            self.program.sizes[variable.id] = variable.size
            if variable.attributes["PSD"]:
                self.semidefinite(Affine(variable.size, [(variable.id, Map(variable.size))]))
        return super().variable(variable)

    def affine(self, expr: cp.Expression) -> Affine:
        inner = expr.args[0] if expr.args and not expr.is_constant() else None
        if type(expr) is cp.transpose and isinstance(inner, cp.Variable) and is_symmetric(inner):
            return self.variable(inner)
        if type(expr) is Sum and expr.size == 1 and type(inner) in (Hstack, Vstack):
            first, *rest = (self.affine(cp.sum(a) if a.size > 1 else a) for a in expr.args[0].args)
            return sum(rest, first)
        if (
            type(expr) is Sum
            and inner is not None
            and inner.ndim == 2
            and 1 < expr.size < inner.size
        ):
            rows, columns = map(np.ones, inner.shape)
            return self.affine(rows @ inner if expr.axis in (0, -2) else inner @ columns)
        return super().affine(expr)

    def relaxation(self, expr: cp.Expression) -> Affine:
        name, first = atom_name(expr), expr.args[0]
        if isinstance(expr, AffAtom):
            return self.linear_atom(expr)
        is_piecewise = name in ("maximum", "minimum", "abs")
        if is_piecewise or (name in ("max", "min") and expr.size == 1):
            return super().relaxation(expr)
        if norm_kind(expr) and first.size == 1:
            return self.affine(cp.abs(first))
        self.relaxed = True
        if name == "log1p":
            return self.affine(cp.log(1 + first))
        if name == "power" and expr.p.value in (0, 1):
            return self.affine(first if expr.p.value else cp.Constant(np.ones(expr.shape)))
        if name == "power" and expr.p.value == 2 and expr.size == 1:
            return self.nested(
                cp.sum_squares(first.args[0] if norm_kind(first) == "norm2" else first)
            )
        for constant in (arg for arg in expr.args if arg.is_constant()):
            self.numbers(constant)  # which must be real, and have a value
        if name == "quadform" and expr.args[1].is_constant():
            return self.nested_square(expr)
        if not (expr.is_atom_convex() or expr.is_atom_concave()):
            decline(expr)
        return self.nested(expr)

    def linear_atom(self, expr: cp.Expression) -> Affine:
        name, first = atom_name(expr), expr.args[0]
        if name in ("trace", "diag_mat") and first.ndim == 2 and not getattr(expr, "k", 0):
            side = first.shape[0]
            picks = selection_matrix(np.arange(side) * (side + 1), side**2)
            diagonal = self.affine(first).after(picks, DIAGONAL)
            return diagonal.after(np.ones((1, side))) if name == "trace" else diagonal
        varying, *others = [arg for arg in expr.args if not arg.is_constant()]
        if others or max(varying.size, expr.size) > _WIDEST_PROBED or expr.is_complex():
            decline(expr)
        fixed = [None if arg is varying else dense(self.numbers(arg)) for arg in expr.args]
        columns = [
            np.ravel(dense(expr.numeric([unit if value is None else value for value in fixed])))
            for unit in np.eye(varying.size).reshape(-1, *varying.shape)
        ]
        return self.affine(varying).after(
            np.transpose(columns), MatrixOf(name + "_offset" * bool(getattr(expr, "k", 0)))
        )

    def nested_square(self, form: cp.Expression) -> Affine:
        """x'Px, as the sum of the squares of a root of P times x."""
        (vector, matrix), sign = form.args, 1.0 if form.is_atom_convex() else -1.0
        factor = semidefinite_factor(sign * np.atleast_2d(dense(self.numbers(matrix))))
        if factor is None or not factor.size:
            decline(form, "is not convex")
        rows = self.affine(vector).after(factor.T, Root(matrix if sign > 0 else -matrix))
        return self.nested(cp.sum_squares(cp.Variable(rows.size)), rows).scaled(sign)

    def nested(self, atom: cp.Expression, given: Affine | None = None) -> Affine:
        """A stand-in for the atom. Its first argument may be `given`, as already read."""
        whole = Nested(atom, next(self.fresh_ids))
        kind = norm_kind(atom) or "argument"
        for arg in atom.args:
            if arg.is_constant():
                whole.arguments.append(arg)
                continue
            if norm_kind(atom) and type(arg) is cp.reshape:  # Frobenius's
                return self.nested(atom.copy(arg.args))
            if isinstance(atom, Elementwise) and arg.shape != atom.shape:
                arg = cp.broadcast_to(arg, atom.shape)
            pieces = arg.args if type(arg) in (Hstack, Vstack) and arg.args[1:] else [arg]
            whole.arguments.append(
                [
                    Argument(kind, given or self.affine(piece), 1.0, shape=piece.shape, of=whole)
                    for piece in pieces
                ]
            )
        self.program.curves += whole.parts
        self.stand_ins.add(whole.stand_in)
        return Affine(atom.size, [(whole.stand_in, Map(atom.size))])
