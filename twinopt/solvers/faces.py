"""The set of minimisers of a piecewise linear function, and the steps to chosen points of it."""

from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

from twinopt.blocks.affine import Matrix
from twinopt.kernels.functions import dense
from twinopt.solvers.route import attempt
from twinopt.solvers.settings import Settings

_ROUNDING = 1e-9  # a slope this small, beside those that add up to it, is zero
_CLEAR_RANK = 1e-12  # of a Gram matrix with a unit diagonal; anything less is looked into
_SIMPLEX = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


class Kinks(NamedTuple):
    """The function `sum(max(lower * u, upper * u))` of a step, where `u = values + matrix @ step`.

    An infinite slope is a constraint. A row with two of them is held where it is.
    """

    matrix: Matrix
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def held(self) -> np.ndarray:
        return np.isinf(self.lower) & np.isinf(self.upper)

    def moved(self, step: np.ndarray) -> "Kinks":
        return self._replace(values=self.values + self.matrix @ step).eased()

    def eased(self) -> "Kinks":
        """With each constraint allowed what it is broken by, so that a step of zero is feasible."""
        broken = np.isinf(np.where(self.values > 0, self.upper, self.lower))
        return self._replace(values=np.where(broken, 0.0, self.values))

    def along(self, columns: np.ndarray) -> "Kinks":
        return self._replace(matrix=self.matrix[:, columns])


def loose_columns(kinks: Kinks) -> np.ndarray:
    """The entries of the step that the held rows do not plainly keep at zero."""
    rows = kinks.matrix[np.flatnonzero(kinks.held)]
    present = rows != 0
    alone = present[np.flatnonzero(present.sum(axis=1) == 1)]
    loose = np.flatnonzero(alone.sum(axis=0) == 0)
    if 0 < len(loose) <= rows.shape[0]:
        gram = dense(rows[:, loose].T @ rows[:, loose])
        lengths = np.sqrt(gram.diagonal())
        if lengths.all() and np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0] > _CLEAR_RANK:
            return loose[:0]
    return loose


def interval(kinks: Kinks) -> tuple[float, float]:
    """The least and the greatest minimiser, where the step has one entry."""
    gains = dense(kinks.matrix)[:, 0]
    rows = np.flatnonzero(gains)
    breaks = -kinks.values[rows] / gains[rows]
    left, right = np.sort(gains[rows] * [kinks.lower[rows], kinks.upper[rows]], axis=0)
    floors, ceilings = np.isinf(left), np.isinf(right)
    limits = breaks[floors].max(initial=-np.inf), breaks[ceilings].min(initial=np.inf)
    left = np.where(floors, np.where(ceilings, 0.0, right), left)
    right = np.where(ceilings, left, right)
    order = np.argsort(breaks)
    # At any point, the rows that break before it have their right slope, and the rest their left.
    passed, ahead = np.append(0.0, right[order]), np.append(left[order], 0.0)[::-1]
    slopes = passed.cumsum() + ahead.cumsum()[::-1]
    zero = _ROUNDING * (np.abs(passed).cumsum() + np.abs(ahead).cumsum()[::-1])
    edges = np.concatenate([[-np.inf], breaks[order], [np.inf]])
    low, high = np.clip(edges[[np.sum(slopes < -zero), np.sum(slopes <= zero)]], *limits)
    return low, high


def _simplex(kinks: Kinks, cost: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A minimiser with `cost @ step` added, and the rows' slopes there. None if there is none.

    The programme solved is the dual: max values'a over the box, with matrix'a + cost = 0.
    """
    box = np.column_stack([kinks.lower, kinks.upper])
    lengths = np.ravel(dense(abs(kinks.matrix).max(axis=0)))
    lengths[lengths == 0] = 1.0
    sizes = np.abs(np.append(box, cost / lengths))
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    price, unit = np.median(sizes) if len(sizes) else 1.0, np.abs(kinks.values).max() or 1.0
    found = linprog(
        -kinks.values / unit,
        A_eq=(kinks.matrix * (1 / lengths)).T,
        b_eq=-cost / lengths / price,
        bounds=box / price,
        method="highs-ds",
        options=_SIMPLEX,
    )
    return (found.eqlin.marginals * unit / lengths, found.x * price) if found.success else None


def optimal_face(kinks: Kinks) -> tuple[np.ndarray, Kinks]:
    """A step to one minimiser, and the constraints on a further step that describe them all.

    By complementary slackness, a row stays on its kink if its slope is inside its range, and
    otherwise on the side that has that slope.
    """
    step = np.zeros(kinks.matrix.shape[1])
    found = None if kinks.held.all() else _simplex(kinks, step)
    if found is None:
        everywhere = np.full(len(kinks.values), np.inf)
        return step, Kinks(kinks.matrix, 0 * kinks.values, -everywhere, everywhere)
    step, slopes = found
    rounding = _ROUNDING * np.abs(slopes).max()
    lower = np.where(slopes > kinks.lower + rounding, -np.inf, 0.0)
    upper = np.where(slopes < kinks.upper - rounding, np.inf, 0.0)
    return step, kinks._replace(lower=lower, upper=upper).moved(step)


def least_norm(face: Kinks, start: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The step within a face that makes the `counted` entries of `start + step` shortest."""
    step, unit = np.zeros(len(start)), np.linalg.norm(start[counted])
    if not unit:
        return step
    parts = [np.flatnonzero(mask) for mask in (counted, ~counted) if mask.any()]
    ends = [cp.Variable(len(part)) for part in parts]
    # Stated in the step, zero is exactly feasible, however dependent the held rows are.
    rounding = 1e-12 * (abs(face.matrix) @ np.full(len(start), unit))
    offset, constraints = np.where(np.abs(face.values) > rounding, face.values / unit, 0.0), []
    touched = (face.matrix != 0).sum(axis=1) > 0
    sides = (face.held, np.isinf(face.upper) & ~face.held, np.isinf(face.lower) & ~face.held)
    for side, sign in zip(sides, (0, 1, -1), strict=True):
        if len(rows := np.flatnonzero(side & touched)):
            terms = [face.matrix[rows][:, p] @ end for p, end in zip(parts, ends, strict=True)]
            values = sum(terms, cp.Constant(offset[rows]))
            constraints.append(sign * values <= 0 if sign else values == 0)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(ends[0] + start[counted] / unit)), constraints)
    result = attempt(problem, Settings())
    if result.certificate.error < np.inf:
        for part, end in zip(parts, ends, strict=True):
            if end.id in {variable.id for variable in problem.variables()}:
                step[part] = unit * result.value(end)
    return _polished(face, step) if isinstance(face.matrix, np.ndarray) else step


def _polished(face: Kinks, step: np.ndarray) -> np.ndarray:
    """The step, with the constraints that it breaks or nearly breaks met to rounding.

    Beside an optimum of zero, even a solver's last residual would be the whole gap.
    """

    def excess(step: np.ndarray) -> np.ndarray:
        values = face.values + face.matrix @ step
        sides = np.where(np.isinf([face.lower, face.upper]), [-values, values], -np.inf)
        return sides.max(axis=0)

    worst = excess(step).max(initial=0.0)
    if not worst:
        return step
    tight = excess(step) > -10 * worst
    rows = face.matrix[tight]
    polished = step - np.linalg.lstsq(rows, face.values[tight] + rows @ step, _ROUNDING)[0]
    return polished if excess(polished).max() < worst else step


def to_middle(face: Kinks, column: int, start: float) -> np.ndarray:
    """A step within a face that takes one entry, now at `start`, to the middle of its range.

    If the range is unbounded, the step is to its point nearest zero.
    """
    cost = np.eye(1, face.matrix.shape[1], column)[0]
    ends = [found[0] for sign in (1, -1) if (found := _simplex(face, sign * cost))]
    if len(ends) == 2:
        return (ends[0] + ends[1]) / 2
    origin = start * cost
    return least_norm(face, origin, cost > 0)
