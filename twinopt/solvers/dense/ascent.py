"""Coordinate ascent on the dual: cheap, and enough to find the active set of an easy problem."""

import numpy as np

from twinopt.blocks.losses import Rows
from twinopt.numerics.compiler import compiled
from twinopt.numerics.lapack import add_multiple, dot
from twinopt.numerics.linalg import squared_norms
from twinopt.numerics.threads import checkpoint
from twinopt.solvers.dense.box_dual import BoxDual, Iterate
from twinopt.solvers.dense.hessian import Terms, gram_at

_TARGET = 1e-4  # Newton's method does the rest faster
_EQUALITY_WEIGHT = 0.1  # an equality's share of a row's curvature; more slows every coordinate
_WORK_PER_CALL = 3e9  # a second or two


class Ascent:
    """The warm-up, and the scales that it works out on the way."""

    def __init__(self, dual: BoxDual, start: Iterate | None) -> None:
        self.dual, rows, (size, width) = dual, dual.rows, dual.matrix.shape
        a, x = start or (np.zeros(size), np.zeros(width))
        self.a, self.x = rows.clipped(a), x.copy()
        self.diagonal, self.norms = dual.hessian.diagonal + rows.softness, np.ones(width)
        if dual.rank:
            self.diagonal += squared_norms(dual.matrix[:, : dual.rank])
        if dual.rank < width:  # the squared norm of each equality's coefficients
            self.norms[dual.rank :] = squared_norms(dual.matrix[:, dual.rank :].T)
            self.norms[self.norms == 0] = 1.0
        self.typical = float(self.diagonal.sum()) / size
        self.violation, self.sweeps = dual.unit, 0

    def run(self, sweeps: int, work: float) -> None:
        """Equalities are penalised, and recentred after each sweep."""
        if not (self.typical > 0 and work > 0 and sweeps):  # a linear program has no curvature
            return
        hessian, matrix, rank, linear, rows, _, unit = self.dual
        size, width = matrix.shape
        compliance, centre, curvature = np.ones(width), np.zeros(width), self.diagonal
        if rank < width:
            weight = _EQUALITY_WEIGHT * self.typical * size / (width - rank)
            compliance[rank:], centre[rank:] = weight / self.norms[rank:], self.x[rank:]
            curvature = curvature + matrix[:, rank:] ** 2 @ compliance[rank:]
        self.x = centre - compliance * linear
        inverse, applied, order = (
            1 / (curvature + 1e-12 * self.typical),
            np.zeros(size),
            np.arange(size),
        )
        longest = max((len(term.gram) for term in hessian.terms), default=0)
        sums = np.zeros((len(hessian.terms), longest + 1))
        while self.violation > _TARGET * unit and self.sweeps < sweeps and work > 0:
            checkpoint()
            self.violation, made = _sweep(
                hessian.packed, matrix, rank, rows, inverse, compliance, order, sums, applied,
                self.a, self.x, centre, _TARGET * unit, sweeps - self.sweeps,
                min(work, _WORK_PER_CALL),
            )  # fmt: skip
            self.sweeps, work = self.sweeps + made, work - _WORK_PER_CALL
        self.x[rank:] = centre[rank:]


@compiled
def _sweep(
    terms: Terms,
    matrix: np.ndarray,
    rank: int,
    rows: Rows,
    inverse: np.ndarray,
    compliance: np.ndarray,
    order: np.ndarray,
    sums: np.ndarray,
    applied: np.ndarray,
    a: np.ndarray,
    x: np.ndarray,
    centre: np.ndarray,
    target: float,
    sweeps: int,
    work: float,
) -> tuple[float, int]:
    """Improve `a` in place, and return the worst violation and the sweeps made.

    `x`, and in `sums` each Gram matrix's product and then its shift's, follow the `applied`
    multipliers; sweep 0 only brings them up to date. Rows go in shuffled order, and those held
    firmly at a bound are left out until the end.
    """
    places, shifts, index, scale = terms
    size, width = matrix.shape
    live, firm, worst, seed, sweep = size, np.inf, np.inf, size, -1
    while sweep < sweeps and (work > 0 or sweep < 1):
        sweep += 1
        worst, whole, position = 0.0, live == size, 0
        while position < live:
            seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
            other = position + (seed * (live - position) >> 31)
            i = order[other]
            order[other], order[position] = order[position], i
            if sweep:
                slope = (
                    rows.offset[i] - rows.softness[i] * a[i] + (dot(matrix[i], x) if width else 0.0)
                )
                for t in range(len(shifts)):
                    slope -= scale[t, i] * (sums[t, index[t, i]] + sums[t, -1])
                work -= width + 100
                if (a[i] <= rows.lower[i] and slope <= 0) or (a[i] >= rows.upper[i] and slope >= 0):
                    if abs(slope) > firm:
                        live -= 1
                        order[position], order[live] = order[live], i
                        continue
                elif abs(slope) > 0.1 * max(target, worst):  # small steps are not worth a row
                    worst = max(worst, abs(slope))
                    a[i] = min(max(a[i] + slope * inverse[i], rows.lower[i]), rows.upper[i])
            position += 1
            step, applied[i] = a[i] - applied[i], a[i]
            if step != 0:
                for t in range(len(shifts)):
                    gain = step * scale[t, i]
                    if gain != 0:
                        add_multiple(sums[t], gain, gram_at(places, t)[index[t, i]])
                        sums[t, -1] += gain * shifts[t]
                        work -= places[t, 1]
                for j in range(width):
                    x[j] -= step * compliance[j] * matrix[i, j]
        if sweep:
            for j in range(rank, width):
                x[j], centre[j] = 2 * x[j] - centre[j], x[j]
            if worst <= target and whole:
                break
            live, firm = (size, np.inf) if worst <= target else (live, worst)
    return worst, sweep
