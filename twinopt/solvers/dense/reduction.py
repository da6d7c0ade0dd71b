"""From the block form to a box-constrained dual, and back.

With multipliers a, the rows' values are `u = offset - K a + A x`. K comes from the eliminated
variables, and the others are stacked in x. Linear rows have known multipliers; squared rows have
free ones, which one Cholesky factor eliminates. Last, x is whitened. The boxed rows are left.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from twinopt.blocks.affine import Affine, Map, equals, is_scalar
from twinopt.blocks.losses import Loss, Rows
from twinopt.blocks.program import Evaluator, Point, Program
from twinopt.kernels.spaces import LOW_RANK_REMEDY
from twinopt.numerics import memory
from twinopt.numerics.caching import cached
from twinopt.numerics.linalg import cholesky, row_products, whiten
from twinopt.numerics.store import Store
from twinopt.numerics.threads import checkpoint, chunks
from twinopt.solvers.dense.box_dual import BoxDual
from twinopt.solvers.dense.elimination import gram_term
from twinopt.solvers.dense.hessian import GramTerm, Hessian
from twinopt.solvers.dense.keys import factor_key, whitening_key
from twinopt.solvers.dense.whitening import Whitening


class Reduction:
    """The matrices of the dual. They do not depend on offsets or on the multipliers' bounds."""

    def __init__(self, program: Program, eliminated: list[int], store: Store | None = None) -> None:
        self.eliminated = [variable in eliminated for variable in program.sizes]
        self.grams = Hessian(
            [gram_term(program, variable) for variable in eliminated], program.size
        )
        squares = [loss for loss in program.losses if loss.is_square]
        boxed = [loss for loss in program.losses if not (loss.is_square or loss.is_linear)]
        self.square_rows, self.box_rows = program.row_numbers(squares), program.row_numbers(boxed)
        columns = self.columns(program)
        self.width = sum(place.stop - place.start for place in columns.values())
        if len(squares) > 1 and eliminated and not self.width:  # an order that planes share
            picks = self.grams.terms[0].picks[self.square_rows]
            self.square_rows = self.square_rows[np.argsort(picks, kind="stable")]
        self.blocks = self._blocks() if squares and eliminated else {}
        job = f"A problem with {program.size:,} rows and {self.width:,} explicit variables"
        memory.require(self.floats, job, LOW_RANK_REMEDY)

        # Only the latest factor is kept there: the reductions that use one count its size.
        latest = store.get("factors", Store) if store else Store()

        def shared(key: Hashable, compute: Callable[[], Any], side: int) -> Any:
            return compute() if key is None else latest.get(key, compute, side**2)

        self.factors, self.rank = [], 0
        for t, place in self.blocks.items():
            rows, key = self.square_rows[place], None
            if t is not None:
                key = factor_key(program, eliminated[t], self.grams.terms[t], rows)
            self.factors.append(shared(key, partial(self._factor, program, rows), len(rows)))
        self.matrix = self._stacked(boxed, columns)
        if self.width:
            whitened = partial(self._whitening, program, squares, columns)
            key = whitening_key(program, columns) if store and not self.factors else None
            self.whitening: Whitening = shared(key, whitened, self.width)
            self.whitening.overwrite(self.matrix, self._band_height)
            self.rank = self.whitening.rank

    def _blocks(self) -> dict[int | None, Any]:
        """The squared rows of each Gram term, if no row has two; or else all, under None."""
        if len(self.grams.terms) == 1:
            return {0: slice(None)}
        held = np.array([term.scale[self.square_rows] != 0 for term in self.grams.terms])
        if not equals(held.sum(axis=0), 1):
            return {None: slice(None)}
        return {t: np.flatnonzero(own) for t, own in enumerate(held) if own.any()}

    def _factor(self, program: Program, rows: np.ndarray) -> np.ndarray:
        square = self.grams.block(rows, rows)
        square.reshape(-1)[:: len(square) + 1] += program.rows.softness[rows]
        return cholesky(square)

    def _whiten(self, lines: np.ndarray, back: bool = False) -> np.ndarray:
        """`whiten`, by the squared rows' factor."""
        for place, factor in zip(self.blocks.values(), self.factors, strict=True):
            if isinstance(place, slice):
                return whiten(factor, lines, back)
            lines[..., place] = whiten(factor, lines.take(place, axis=-1), back)
        return lines

    def columns(self, program: Program) -> dict[int, slice]:
        """Each kept variable's place in x."""
        pairs = zip(program.sizes.items(), self.eliminated, strict=True)
        return _side_by_side(dict(entry for entry, gone in pairs if not gone))

    @cached
    def floats(self) -> int:
        """About the most memory that the matrices take."""
        squares, boxed, width = len(self.square_rows), len(self.box_rows), self.width
        factors = sum(len(self.square_rows[place]) ** 2 for place in self.blocks.values())
        schur = factors + squares * (boxed + width) + boxed**2 if factors else 0
        return boxed * (width + 20) + 3 * width**2 + schur

    @property
    def _band_height(self) -> float:
        """Rows at a time: few enough to stay in cache, enough for BLAS to run at full speed."""
        return max(2**16 / self.width, 2048)

    def _bands(
        self, loss: Loss, columns: dict[int, slice], out: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """A loss's rows of A, a band at a time."""
        terms = [(columns[v], _bandable(term)) for v, term in loss.affine.terms if v in columns]
        width = max(place.stop for place in columns.values())
        for part in chunks(loss.affine.size, self._band_height):
            checkpoint()
            band = np.zeros((part.stop - part.start, width)) if out is None else out[part]
            written = set()
            for place, term in terms:
                term.band(part).write_to(band[:, place], add=place.start in written)
                written.add(place.start)
            yield part, band

    def _stacked(self, losses: list[Loss], columns: dict[int, slice]) -> np.ndarray:
        matrix, start = np.zeros((sum(loss.affine.size for loss in losses), self.width)), 0
        for loss in losses if self.width else ():
            for _, band in self._bands(loss, columns, matrix[start:]):
                start += len(band)
        return matrix

    def _whitening(
        self, program: Program, squares: list[Loss], columns: dict[int, slice]
    ) -> Whitening:
        """Of the Hessian in x. Eliminating rows also changes A."""
        ridge = np.zeros(self.width)
        for variable, place in columns.items():
            ridge[place] = program.ridge.get(variable, 0.0)
        if not squares:
            return Whitening(ridge)
        curvature = np.diag(ridge)
        if self.factors:
            own = self._whiten(np.ascontiguousarray(self._stacked(squares, columns).T))
            curvature += row_products(own)
            solved = self._whiten(own, back=True)
            self.matrix -= self.grams.block(self.box_rows, self.square_rows) @ solved.T
            return Whitening(curvature)
        for loss in squares:
            local, where = columns, (slice(None), slice(None))
            if len(columns) > 2 and (held := [v for v in columns if loss.affine.maps(v)]):
                local = _side_by_side({variable: program.sizes[variable] for variable in held})
                entries = np.r_[tuple(columns[variable] for variable in held)]
                where = np.ix_(entries, entries)  # type: ignore[assignment]
            for part, band in self._bands(loss, local):
                if is_scalar(loss.softness):
                    curvature[where] += band.T @ band / loss.softness
                else:
                    band *= loss.softness[part, None] ** -0.5
                    curvature[where] += band.T @ band
        return Whitening(curvature)

    def _hessian_on(self, rows: np.ndarray) -> Hessian:
        if not self.factors or not len(rows):
            return Hessian(
                [term.compact(rows) for term in self.grams.terms if len(rows)], len(rows)
            )
        cross = self._whiten(self.grams.block(rows, self.square_rows))
        schur = self.grams.block(rows, rows, minus=row_products(cross))
        return Hessian([GramTerm.whole(schur)], len(rows))

    @cached
    def hessian(self) -> Hessian:
        return self._hessian_on(self.box_rows)

    def _square_multipliers(self, program: Program, values: np.ndarray) -> np.ndarray:
        """The squared rows' multipliers, given the rows' values were those multipliers zero."""
        values = values[self.square_rows]
        if not self.factors:
            return values / program.rows.softness[self.square_rows]
        return self._whiten(self._whiten(values), back=True)

    def dual(
        self, program: Program, working: np.ndarray | None = None, held: np.ndarray | None = None
    ) -> BoxDual:
        """The dual over all boxed rows, or over the working ones with the rest held as given."""
        rows, known = program.rows, program.linear_multipliers()
        chosen, matrix = self.box_rows, self.matrix
        if working is not None:
            known[chosen] = held
            chosen, matrix = chosen[working], matrix[working]
            known[chosen] = 0
        values, linear, constant = rows.offset, np.zeros(self.width), float(program.constant)
        if known.any() or values[self.square_rows].any():
            pull = self.grams.times(known)
            if len(self.square_rows):
                known[self.square_rows] = self._square_multipliers(program, values - pull)
                pull = self.grams.times(known)
            values = values - pull
            constant += float(known @ (rows.offset + values - rows.softness * known)) / 2
            if self.width:
                for variable, place in self.columns(program).items():
                    linear[place] = program.pulled_back(variable, known)
                linear = self.whitening.forward(linear[None])[0]
        table = Rows(values, rows.lower, rows.upper, rows.softness).take(chosen)
        hessian = self.hessian if working is None else self._hessian_on(chosen)
        unit = program.unit or float(np.abs(values).max(initial=0.0)) or 1.0
        return BoxDual(hessian, matrix, self.rank, linear, table, constant, unit)

    def solution(
        self, program: Program, boxed: np.ndarray, whitened: np.ndarray
    ) -> tuple[Point, np.ndarray]:
        """The variables, and the multipliers of all rows."""
        x = self.whitening.back(whitened) if self.width else whitened
        point: Point = {variable: x[place] for variable, place in self.columns(program).items()}
        multipliers = program.linear_multipliers()
        multipliers[self.box_rows] = boxed
        if len(self.square_rows):
            values, evaluate = program.rows.offset - self.grams.times(multipliers), Evaluator(point)
            for loss, place in program.slices.items() if point else ():
                if loss.is_square:
                    kept = [term for term in loss.affine.terms if term[0] in point]
                    values[place] += evaluate(Affine(loss.affine.size, kept))
            multipliers[self.square_rows] = self._square_multipliers(program, values)
        for variable in program.sizes.keys() - point.keys():
            point[variable] = program.pulled_back(variable, multipliers / -program.ridge[variable])
        return point, multipliers

    def newton_step(self, program: Program, point: Point, multipliers: np.ndarray) -> np.ndarray:
        """The change in whitened x that would make it stationary for the boxed multipliers."""
        residual = np.zeros(self.width)
        for variable, place in self.columns(program).items():
            gradient = np.asarray(program.pulled_back(variable, multipliers))
            residual[place] = program.ridge.get(variable, 0.0) * point[variable] + gradient
        return -self.whitening.forward(residual[None])[0] * (np.arange(self.width) < self.rank)


def _side_by_side(sizes: dict[int, int]) -> dict[int, slice]:
    start = 0
    return {variable: slice(start, start := start + size) for variable, size in sizes.items()}


def _bandable(term: Map) -> Map:
    """The same map, in a form whose rows can be taken without repeating a product."""
    if term.left is None:
        return term
    product = term._replace(rows=None, scale=1.0).matrix()
    return Map(product.shape[1], left=product, rows=term.rows, scale=term.scale)
