"""Read a problem with coefficients that remember their formulas, so that its dual has them too."""

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.quad_form import QuadForm
from numpy.lib.mixins import NDArrayOperatorsMixin

from twinopt.blocks.affine import Affine, Coefficient, Map, Root, filled, is_scalar
from twinopt.blocks.expressions import REARRANGEMENTS, origins, spread
from twinopt.blocks.losses import Loss
from twinopt.duality.cone_reader import ConeProgram, ConeReader, Nested
from twinopt.duality.curvature import Inverse
from twinopt.duality.elimination import Curvature
from twinopt.duality.lagrangian import Numbers, total
from twinopt.kernels.functions import dense
from twinopt.printing import algebra
from twinopt.printing.algebra import closed, diagonal, entrywise, product, raised
from twinopt.printing.formula import IDENTITY, ONE, ONES, ONES_VECTOR, Formula, Matrix, added
from twinopt.printing.notation import Notation, Written
from twinopt.printing.transcription import Transcriber, applied
from twinopt.printing.typesetting import name_tex, tex, width

_LONGEST_INVERSE = 16  # letters
_SYMMETRIC = r"\operatorname{sym}"
_NOT_ZERO = 1e-3  # for a formula that vanishes by chance, whose terms the reader would drop


def _spread(formula: Formula, size: int) -> Formula:
    """A scalar's formula, or a vector's, over that many rows."""
    return formula @ ONES_VECTOR if formula.is_scalar and size > 1 else formula


def _has_symbols(formula: Formula) -> bool:
    return any(term.scalars or set(term.chain) - {ONES} for term in formula.terms)


class Symbolic(NDArrayOperatorsMixin):
    """A scalar or a flat array, with its formula. Comparisons see only the value."""

    def __init__(self, value: Any, formula: Formula, notation: Notation) -> None:
        self.value, self.notation = np.asarray(value), notation
        self.formula = closed(formula) if self.value.size == 1 else formula
        self.ndim = self.value.ndim
        if self.value.size == 1 and not self.value.any() and _has_symbols(formula):
            self.value = self.value + _NOT_ZERO

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.value, dtype=dtype, copy=copy)

    def __float__(self) -> float:
        return float(self.value)

    def __getitem__(self, key: Any) -> "Symbolic":
        rows = np.arange(len(self.value))[key]
        picker = self.notation.selection(np.atleast_1d(rows), len(self.value))
        return Symbolic(self.value[key], product(picker, self.formula), self.notation)

    def sum(self) -> "Symbolic":
        size = self.value.size
        formula = (
            algebra.summed(self.formula, self.notation.count(size)) if size > 1 else self.formula
        )
        return Symbolic(self.value.sum(), formula, self.notation)

    def after(self, matrix: Any, written: Any) -> "Symbolic":
        """`matrix @ self`."""
        size = matrix.shape[1]
        formula = self._under(self.notation.map(Map(size).after(matrix, written)), size)
        return Symbolic(matrix @ filled(self.value, size), formula, self.notation)

    def through(self, term: Map) -> "Symbolic":
        """`term.T @ self`."""
        formula = self._under(self.notation.map(term).T, term.height)
        return Symbolic(term.adjoint(filled(self.value, term.height)), formula, self.notation)

    def _under(self, matrix: Formula, width: int) -> Formula:
        return algebra.contracted(matrix, _spread(self.formula, width), self.notation.count(width))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        value = getattr(ufunc, method)(*map(np.asarray, inputs), **options)
        if ufunc is np.negative:
            return Symbolic(value, -self.formula, self.notation)
        if method != "__call__" or ufunc not in (np.add, np.subtract, np.multiply, np.divide):
            return value
        first, second = map(self.notation.array, inputs)
        if ufunc in (np.add, np.subtract):
            second = second if ufunc is np.add else -second
            formula = _spread(first, value.size) + _spread(second, value.size)
        elif ufunc is np.multiply:
            formula = entrywise(first, second)
        else:  # a sum cancels only as a whole
            formula = entrywise(algebra.grouped(first), raised(second, -1)).reopened()
        return Symbolic(value, formula, self.notation)


class _CountingProgram(ConeProgram):
    notation: Notation

    def add_constant(self, entries: Coefficient, size: int) -> None:
        if is_scalar(entries):
            entries, size = entries * Symbolic(size, self.notation.count(size), self.notation), 1
        super().add_constant(entries, size)


class SymbolReader(ConeReader):
    """Wherever the plain reader would turn a coefficient into bare numbers, this one does not."""

    def __init__(self, notation: Transcriber) -> None:
        super().__init__()
        self.program = _CountingProgram()
        self.notation = self.program.notation = notation

    def coefficient(self, expr: cp.Expression) -> Coefficient:
        value = super().coefficient(expr)
        if isinstance(value, Symbolic):  # a promoted scalar
            return value
        formula = self.notation.entries(expr)
        if (
            self.notation.is_generic
            and np.ndim(value)
            and any(t.chain != (ONES,) for t in formula.terms)
        ):
            # Made-up entries may be zero, or all equal, where real ones are not.
            value = np.where(value, value, np.copysign(_NOT_ZERO, value.sum() + 0.0))
            value = value * (1 + _NOT_ZERO * np.cos(np.arange(len(value))))
        return Symbolic(value, formula, self.notation)

    def affine(self, expr: cp.Expression) -> Affine:
        if type(expr) in REARRANGEMENTS and len(expr.args) == 1 and not expr.is_constant():
            self.notation.name_selection(expr.args[0].shape, expr.shape, origins(expr)[0])
        elif type(expr) is MulExpression and expr.ndim == 2 and expr.args[0].shape[-1] == 1:
            for arg in expr.args:  # how cvxpy spreads a row or a column
                self.notation.name_selection(arg.shape, expr.shape, spread(arg.shape, expr.shape))
        return super().affine(expr)

    def cost(self, expr: cp.Expression, weight: Coefficient) -> None:
        if type(expr) not in REARRANGEMENTS or expr.is_affine():
            return super().cost(expr, weight)
        for arg, origin in zip(expr.args, origins(expr), strict=True):
            rows = np.flatnonzero(origin >= 0)
            own = weight if is_scalar(weight) or len(rows) == expr.size else weight[rows]
            if not (is_scalar(own) and np.array_equal(np.sort(origin[rows]), np.arange(arg.size))):
                own = self.gathered(own, origin[rows], arg.size)
            self.cost(arg, own.sum() if arg.size == 1 and not is_scalar(own) else own)

    def quad_form(self, expr: QuadForm, weight: Coefficient) -> bool:
        vector, matrix = expr.args
        diagonal = np.diag(dense(matrix.value)) if matrix.is_constant() else np.zeros(1)
        is_diagonal = diagonal.min() > 0 and np.count_nonzero(dense(matrix.value)) == len(diagonal)
        if not (is_diagonal and vector.is_affine() and weight > 0):
            return super().quad_form(expr, weight)
        if self.notation.expression(matrix).terms == IDENTITY.terms:
            self.squares(self.affine(vector), 2.0 * weight)
        else:
            rows = self.affine(vector).after(np.diag(np.sqrt(diagonal)), Root(matrix))
            self.soft_loss(rows, -np.inf, np.inf, 2.0 * weight)
        return True

    def gathered(self, weights: Coefficient, rows: np.ndarray, size: int) -> Coefficient:
        picker = self.notation.selection(rows, size)
        spread = _spread(self.notation.array(weights), len(rows))
        formula = algebra.contracted(picker.T, spread, self.notation.count(len(rows)))
        return Symbolic(super().gathered(weights, rows, size), formula, self.notation)


class Symbols(Numbers):
    """Writes constants that have formulas."""

    is_solved = False

    def __init__(self, notation: Transcriber) -> None:
        self.notation, self.reserved = notation, frozenset(notation.taken)

    def frozen(self, constant: cp.Expression) -> cp.Expression:
        return Written(constant.value, self.notation.expression(constant))

    def setting(self, atom: cp.Expression, name: str) -> cp.Expression:
        return Written(super().setting(atom, name).value, self.notation.setting(atom, name))

    def conjugate(self, nested: Nested, w: cp.Expression, at: list[Any]) -> cp.Expression:
        """By name, as a paper would leave it."""
        notation, key = self.notation, ("conjugate", id(nested.atom))
        if key not in notation.leaves:
            letter = name_tex(notation.letter("gh"))
            inputs = {
                p: cp.Variable(p.shape, notation.letter("UV" if len(p.shape) > 1 else "uv"))
                for p in nested.parts
            }
            term = cp.sum(cp.multiply(w, nested.at(inputs.__getitem__)))
            function = tex(notation.expression(term if nested.atom.is_atom_convex() else -term))
            arguments = ", ".join(tex(notation.leaf(variable)) for variable in inputs.values())
            meaning = rf"\text{{ is the convex conjugate of }} {letter}({arguments}) = {function}"
            notation.meanings[f"{letter}^{{*}}"] = meaning
            notation.leaves[key] = Formula.product(Matrix(f"{letter}^{{*}}"))
        varying = [a for a in at if not a.is_constant()]
        formula = applied(tex(notation.leaves[key]), list(map(notation.expression, varying)), 0)
        return notation.write(total(map(cp.sum, varying)), formula)

    def symmetric_part(self, matrix: cp.Expression) -> cp.Expression:
        self.notation.meanings[_SYMMETRIC] = r"\text{ takes the symmetric part of a matrix}"
        formula = applied(_SYMMETRIC, [self.notation.expression(matrix)], 2)
        return self.notation.write(super().symmetric_part(matrix), formula)

    def constant(self, coefficient: Coefficient, size: int | None = None) -> cp.Constant:
        formula = _spread(self.notation.array(coefficient), size or 1)
        return Written(super().constant(coefficient, size).value, formula)

    def matrix(self, term: Map, transposed: bool = False) -> cp.Constant:
        formula = self.notation.map(term)
        return Written(super().matrix(term, transposed).value, formula.T if transposed else formula)

    def inverse_root(self, curvature: Curvature, inverse: Inverse) -> cp.Constant:
        root = self.notation.power(self._hessian(curvature), -0.5, len(inverse.null) > 0)
        return Written(inverse.whitening, root)

    def null_space(self, curvature: Curvature, inverse: Inverse) -> cp.Constant:
        basis = name_tex(self.notation.letter(["N"]))
        meaning = rf"\text{{ is a basis of the null space of }} {tex(self._hessian(curvature))}"
        self.notation.meanings[basis] = meaning
        return Written(inverse.null.T, Formula.product(Matrix(basis)))

    def _hessian(self, curvature: Curvature) -> Formula:
        """Written out if it is short, and otherwise given a letter."""
        notation, key = self.notation, tuple(curvature.sizes.items())
        if key not in notation.leaves:
            squares = [self._square(loss, curvature.sizes) for loss in curvature.squares]
            hessian = added([*squares, self._ridge(curvature)])
            hessian = closed(hessian) if sum(curvature.sizes.values()) == 1 else hessian
            if not hessian.is_scalar and (len(key) > 1 or width(tex(hessian)) > _LONGEST_INVERSE):
                letter = name_tex(notation.letter("PQR"))
                notation.meanings[letter] = f"= {tex(hessian)}"
                hessian = Formula.product(Matrix(letter, symmetric=True))
            notation.leaves[key] = hessian
        return notation.leaves[key]

    def _square(self, loss: Loss, ids: Iterable[int]) -> Formula:
        maps = [added(map(self.notation.map, loss.affine.maps(id_))) for id_ in ids]
        rows = algebra.stacked([maps], 2) if maps[1:] else algebra.grouped(maps[0])
        weighted = diagonal(self.notation.array(1 / loss.softness)) @ rows
        return algebra.contracted(rows.T, weighted, self.notation.count(loss.affine.size))

    def _ridge(self, curvature: Curvature) -> Formula:
        ridges = [
            diagonal(self.notation.array(ridge))
            @ (IDENTITY if is_scalar(ridge) and size > 1 else ONE)
            for ridge, size in zip(curvature.ridges, curvature.sizes.values(), strict=True)
        ]
        if len(ridges) == 1 or not any(ridge.terms for ridge in ridges):
            return ridges[0]
        blocks = [[ridge if ridge is own else Formula() for ridge in ridges] for own in ridges]
        return algebra.stacked(blocks, 2)
