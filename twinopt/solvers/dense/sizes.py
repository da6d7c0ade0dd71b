"""What the errors of a point in block form are relative to. Most fits need little of it."""

import numpy as np
import scipy.sparse as sp

from twinopt.blocks.affine import Affine, Map, filled
from twinopt.blocks.program import Evaluator, Point, Program
from twinopt.numerics.caching import cached
from twinopt.solvers.certificate import gap_floor
from twinopt.solvers.scales import BINDING, Entries, Scales


def _magnitudes(term: Map) -> Map:
    """The same map with every entry's absolute value."""
    if term.is_selection:
        return term._replace(scale=np.abs(term.scale))
    matrix = term.matrix()
    return Map(matrix.shape[1], left=abs(matrix))


class Sizes:
    """A variable with a ridge that acts only on a space's rows counts as one number, its value."""

    scale: float  # of the objective

    def __init__(
        self, program: Program, point: Point, values: np.ndarray, multipliers: np.ndarray
    ) -> None:
        self.program, self.point, self.values = program, point, values
        self.multipliers = multipliers

    @cached
    def places(self) -> dict[int, slice]:
        """Each variable's columns."""
        places, start = {}, 0
        for variable, size in self.program.sizes.items():
            places[variable] = slice(
                start, start := start + (1 if self._is_whole(variable) else size)
            )
        return places

    def _is_whole(self, variable: int) -> bool:
        uses = self.program.uses[variable]
        on_rows = bool(uses) and all(term.space for _, term in uses)
        return on_rows and bool(np.min(self.program.ridge.get(variable, 0.0)) > 0)

    @cached
    def _table(self) -> tuple[Entries, np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients, each row's terms, and each column's size and ridge."""
        program, evaluate = self.program, Evaluator(self.point)
        width = max(place.stop for place in self.places.values())
        terms, (sizes, ridge) = np.zeros(program.size), np.zeros((2, width))
        parts = [(np.arange(0), np.arange(0), np.zeros(0))]
        for variable, place in self.places.items():
            whole, weight = self._is_whole(variable), program.ridge.get(variable, 0.0)
            if not whole:
                sizes[place], ridge[place] = np.abs(self.point[variable]), weight
            for loss, term in program.uses[variable]:
                span, height = program.slices[loss], loss.affine.size
                rows = np.arange(height)
                if whole:
                    assert term.space is not None
                    columns, entries = 0 * rows, term.magnitudes().apply(np.ones(term.width))
                    ridge[place] = np.min(weight) / (term.space.radius**2 + term.augmented)
                    on_rows = evaluate.on_rows(variable, term.space, term.augmented)
                    sizes[place] = np.abs(on_rows).max()
                    terms[span] += np.abs(evaluate(Affine(height, [(variable, term)])))
                else:
                    if term.is_selection:
                        columns, entries = term.picks, np.abs(filled(term.scale, height))
                    else:
                        matrix = sp.coo_array(term.matrix())
                        (rows, columns), entries = matrix.coords, np.abs(matrix.data)
                    terms[span] += np.bincount(rows, entries * sizes[place][columns], height)
                kept = entries > 0
                parts.append((span.start + rows[kept], place.start + columns[kept], entries[kept]))
        rows, columns, entries = map(np.concatenate, zip(*parts, strict=True))
        return Entries(rows, columns, entries, (program.size, width)), terms, sizes, ridge

    @cached
    def scales(self) -> Scales:
        (entries, terms, _, ridge), (offsets, lower, upper, _) = self._table, self.program.rows
        constants = np.abs(offsets) * (lower < upper)  # a linear row's only adds to the objective
        binding = (self.multipliers != 0) | (np.abs(self.values) <= BINDING * (constants + terms))
        pulls = entries.transposed().times(np.abs(self.multipliers))
        driven = ((lower > 0) | (upper < 0)).any()  # by a linear cost
        seeds = np.where(ridge > 0, pulls / ridge, 0.0) * driven
        return Scales(entries, constants, terms, binding, seeds)

    def residual(self, violations: np.ndarray) -> float:
        _, _, sizes, ridge = self._table
        _, lower, upper, softness = self.program.rows
        if (self.scales.swamped & (softness == 0) & (upper - lower == np.inf)).any():
            return np.inf
        reach = np.where(ridge > 0, np.sqrt(self.scale / ridge), 0.0)
        return self.scales.residual(violations, np.maximum(sizes, reach))

    def floor(self, ridge: float, loss: float) -> float:
        """The least scale of an objective whose two parts have these values, and may cancel."""
        scales, (_, lower, upper, softness) = self.scales, self.program.rows
        levels = scales.anchors + scales.entries.times(scales.units)
        slopes = np.minimum(*(np.where(side, np.abs(side), np.inf) for side in (lower, upper)))
        squares = np.append(levels**2 / softness, self._table[3] * scales.spans() ** 2) / 2
        residuals = np.append(scales.anchors > 0, scales.anchored)
        return max(gap_floor(slopes * levels, squares, residuals), 1e-7 * min(ridge, -loss))

    def imbalance(self, variable: int, pull: np.ndarray, tol: float) -> float:
        """The worst pull on entries without a ridge: against its terms, or what it could gain."""
        program, a = self.program, self.multipliers
        uses = [(program.slices[loss], _magnitudes(term)) for loss, term in program.uses[variable]]
        terms = sum((term.adjoint(np.abs(a[rows])) for rows, term in uses), 1e-300)
        if (worst := float((pull / terms).max())) <= tol:
            return worst
        # A multiplier at a bound other than zero is no noise, and may gain from however far away.
        firm = 1.0 * ((a != 0) & ((a == program.rows.lower) | (a == program.rows.upper)))
        steady = sum(term.adjoint(firm[rows]) for rows, term in uses) > 0
        distances = np.maximum(self._table[2], self.scales.spans())[self.places[variable]]
        gains = np.where(distances > 0, self.scale / distances, 0.0) * np.where(steady, 1e-8, 1.0)
        return float((pull / (terms + gains)).max())
