"""Semismooth Newton steps on the smoothed primal, each solving only for rows off their bounds.

The rows' values are `u = offset - K y + A x`, and their multipliers are `a = respond(u)`. At the
minimum y equals a. What is minimised is piecewise quadratic:

    y'Ky / 2 + stiffness'(x - anchor)^2 / 2 + gradient'x + smoothed losses of u
"""

import numpy as np

from twinopt.blocks.losses import Rows
from twinopt.numerics import lapack
from twinopt.numerics.compiler import compiled, inner
from twinopt.numerics.lapack import add_combination, add_multiple, add_times, dot
from twinopt.solvers.dense.free_factor import factor, reordered, updated
from twinopt.solvers.dense.hessian import Terms, fill_block, times
from twinopt.solvers.dense.losses import line_search, respond

_GOOD_ENOUGH = 0.03  # Newton's decrement, against the proximal term
_WORTH_UPDATING = 100  # free rows


@inner
def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    result = np.zeros(len(first))
    add_multiple(result, 1.0, first)
    add_multiple(result, -1.0, second)
    return result


@inner
def _direction(
    terms: Terms,
    matrix: np.ndarray,
    rank: int,
    free: np.ndarray,
    soft: np.ndarray,
    stiffness: np.ndarray,
    lag_pull: np.ndarray,
    gradient: np.ndarray,
    square: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve Newton's equations for the free rows' change e and for dx:

        (K + soft) e - A dx = -lag_pull,      A'e + stiffness dx = -gradient

    The whitened part of dx is eliminated first if there are fewer free rows than it has entries.
    `square` is the factor of K + soft, or empty if that is to be computed; it is returned too.
    """
    count, width = len(free), matrix.shape[1]
    folded = rank if count < rank else 0
    kept, dense = width - folded, bool(len(terms[1]) or folded)
    whitened, right = np.empty((count, folded)), np.empty((kept + 1, count))
    for i in range(count):
        row, unit = matrix[free[i]], 1.0 if dense else 1 / np.sqrt(soft[i])
        for j in range(folded):
            whitened[i, j] = row[j]
        for j in range(kept):
            right[j, i] = unit * row[folded + j]
        right[kept, i] = -unit * lag_pull[free[i]]
    add_times(right[kept], -1.0, whitened, gradient)
    if dense and not len(square):
        square = np.zeros((count, count))
        fill_block(terms, free, free, square, 0.0, dense)
        lapack.add_products(whitened, 1.0, square)
        factor(square, soft)
    if dense:
        lapack.solve_rows(square, right, not dense)

    change, dx, outer = right[kept], np.zeros(width), np.zeros((1, kept))
    schur, backwards = np.zeros((kept, kept)), kept >= 0
    lapack.add_products(right[:kept], 1.0, schur)
    factor(schur, stiffness[folded:])
    add_multiple(outer[0], -1.0, gradient[folded:])
    add_times(outer[0], -1.0, right[:kept], change)
    lapack.solve_rows(schur, outer, not backwards)
    lapack.solve_rows(schur, outer, backwards)
    add_multiple(dx[folded:], 1.0, outer[0])
    add_combination(change, 1.0, outer[0], right[:kept])
    if dense:
        lapack.solve_rows(square, right[kept:], backwards)
    else:
        for i in range(count):
            change[i] /= np.sqrt(soft[i])
    add_combination(dx, -1.0, change, whitened)
    add_multiple(dx, -1.0, gradient[:folded])
    return change, dx, square


@compiled
def newton_steps(
    terms: Terms,
    matrix: np.ndarray,
    rank: int,
    linear: np.ndarray,
    rows: Rows,
    centre: np.ndarray,
    anchor: np.ndarray,
    damping: float,
    stiffness: np.ndarray,
    state: np.ndarray,
    x: np.ndarray,
    limit: int,
    work: float,
) -> tuple[np.ndarray, int, bool]:
    """Update x and `state`, whose lines are y, K y and u. Returns a, the steps, and if done."""
    y, pull, u = state[0], state[1], state[2]
    a, free = respond(u, centre, rows, damping)
    steps, done, order, square = 0, False, free, np.empty((0, 0))
    while steps < limit and work > 0 and not done:
        steps += 1
        gradient, soft = np.empty(len(x)), np.empty(len(free))
        for j in range(len(x)):
            gradient[j] = linear[j] + stiffness[j] * (x[j] - anchor[j])
        add_combination(gradient, 1.0, a, matrix)
        before = len(square) if len(square) > _WORTH_UPDATING and not rank else 0
        order, places, kept = reordered(order, free, len(a)) if before else (free, free, 0)
        for i in range(len(order)):
            soft[i] = rows.softness[order[i]] + damping
        few_changes = before and 4 * (before + len(order) - 2 * kept) < kept
        square = (
            updated(terms, square, places, kept, order, soft) if few_changes else np.empty((0, 0))
        )
        lag = _difference(a, y)
        d_pull = times(terms, lag)
        change, dx, square = _direction(
            terms, matrix, rank, order, soft, stiffness, d_pull, gradient, square
        )
        dy, du = np.zeros(len(a)), np.zeros(len(a))
        for i in range(len(free)):
            dy[order[i]] = change[i]
        add_multiple(d_pull, 1.0, times(terms, dy))
        add_multiple(dy, 1.0, lag)
        add_times(du, 1.0, matrix, dx)
        add_multiple(du, -1.0, d_pull)

        slope, curvature = dot(gradient, dx) - dot(lag, d_pull), dot(dy, d_pull)
        for j in range(len(x)):
            curvature += stiffness[j] * dx[j] * dx[j]
        step = line_search(u, du, a, centre, rows, damping, slope, curvature) if slope < 0 else 1.0
        add_multiple(y, step, dy)
        add_multiple(x, step, dx)
        add_multiple(u, step, du)
        add_multiple(pull, step, d_pull)

        previous = free
        a, free = respond(u, centre, rows, damping)
        solved = step == 1 and len(free) == len(previous)
        for i in range(len(free) * solved):
            solved = solved and free[i] == previous[i]
        if solved:  # y comes from the linear solve, whereas a amplifies the rounding in u
            for i in free:
                a[i] = min(max(y[i], rows.lower[i]), rows.upper[i])
        moved = _difference(a, centre)
        done = solved or not -slope > _GOOD_ENOUGH * damping * dot(moved, moved)
        side = float(max(len(free), len(x)))
        work -= side * side * side + 20.0 * len(a) * (len(x) + len(a) * len(terms[1]))
    return a, steps, done
