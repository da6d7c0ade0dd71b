"""Read a problem with coefficients that remember their formulas, so that its dual has them too."""

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from twinopt.blocks.affine import Coefficient, Map, filled, is_scalar
from twinopt.blocks.program import Loss
from twinopt.duality.cone_reader import ConeReader
from twinopt.duality.curvature import Inverse
from twinopt.duality.elimination import Curvature
from twinopt.duality.lagrangian import Numbers
from twinopt.printing import algebra
from twinopt.printing.algebra import closed, diagonal, entrywise, product, raised
from twinopt.printing.formula import IDENTITY, ONE, ONES_VECTOR, Formula, Matrix, added
from twinopt.printing.notation import Notation, Written
from twinopt.printing.transcription import Transcriber
from twinopt.printing.typesetting import name_tex, tex, width

_LONGEST_INVERSE = 16  # letters


def _spread(formula: Formula, size: int) -> Formula:
    """A scalar's formula, or a vector's, over that many rows."""
    return formula @ ONES_VECTOR if formula.is_scalar and size > 1 else formula


class Symbolic(NDArrayOperatorsMixin):
    """A scalar or a flat array, with its formula. Comparisons see only the value."""

    def __init__(self, value: Any, formula: Formula, notation: Notation) -> None:
        self.value, self.notation = np.asarray(value), notation
        self.formula = closed(formula) if self.value.size == 1 else formula
        self.ndim = self.value.ndim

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
            algebra.summed(self.formula, self.notation.array(size)) if size > 1 else self.formula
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
        return algebra.contracted(matrix, _spread(self.formula, width), self.notation.array(width))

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


class SymbolReader(ConeReader):
    def __init__(self, notation: Transcriber) -> None:
        super().__init__()
        self.notation = notation

    def coefficient(self, expr: cp.Expression) -> Coefficient:
        value = super().coefficient(expr)
        if isinstance(value, Symbolic):  # a promoted scalar
            return value
        return Symbolic(value, self.notation.entries(expr), self.notation)

    def gathered(self, weights: Coefficient, rows: np.ndarray, size: int) -> Coefficient:
        picker = self.notation.selection(rows, size)
        spread = _spread(self.notation.array(weights), len(rows))
        formula = algebra.contracted(picker.T, spread, self.notation.array(len(rows)))
        return Symbolic(super().gathered(weights, rows, size), formula, self.notation)


class Symbols(Numbers):
    """Writes constants that have formulas."""

    def __init__(self, notation: Notation) -> None:
        self.notation, self.reserved = notation, frozenset(notation.taken)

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
        return algebra.contracted(rows.T, weighted, self.notation.array(loss.affine.size))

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
