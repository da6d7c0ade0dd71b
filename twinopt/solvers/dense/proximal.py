"""One solver for every box-constrained dual.

Coordinate ascent gives a start. The finish is the proximal method of multipliers: damping the
multipliers, and the variables that have no ridge, smooths the primal so that Newton's method
minimises it from anywhere. Singular Hessians, equalities and linear programs need no special case.
"""

import numpy as np

from twinopt.numerics.linalg import FLOPS_PER_STEP
from twinopt.numerics.threads import checkpoint
from twinopt.solvers.certificate import objective_scale
from twinopt.solvers.dense.ascent import Ascent
from twinopt.solvers.dense.box_dual import BoxDual, Iterate
from twinopt.solvers.dense.losses import measure
from twinopt.solvers.dense.newton import newton_steps

_STEPS_PER_SMOOTHING = 50


def _ascent_budget(dual: BoxDual) -> float:
    """About the cost of the Newton steps that the warm-up saves: none, on a tall thin matrix."""
    size, width = dual.matrix.shape
    gram_sizes = sum(len(term.gram) for term in dual.hessian.terms)
    if not gram_sizes and size > 50 + 8 * width + width**2 / 4:
        return 0.0
    return 3 * (size * (3 * gram_sizes + width) + min(size, width) * width**2 / 4) + 3e5


def _error(
    dual: BoxDual, norms: np.ndarray, state: np.ndarray, a: np.ndarray, x: np.ndarray
) -> float:
    """The relative gap or residual of these multipliers, whichever is worse."""
    rank, (y, pull, u) = dual.rank, state
    primal, imbalance = dual.constant, 0.0
    if dual.hessian.terms:
        lag_pull = dual.hessian.times(a - y)
        u, primal = u - lag_pull, primal + a @ (pull + lag_pull) / 2
    loss, signed, gap, violation = measure(u, a, dual.rows)
    if len(x):
        residual = dual.linear + a @ dual.matrix
        residual[:rank] += x[:rank]
        primal += dual.linear @ x + x[:rank] @ x[:rank] / 2
        gap += residual[:rank] @ residual[:rank] / 2
        if rank < len(x):
            gap += np.abs(residual[rank:] * x[rank:]).sum()
            sizes = np.sqrt(norms * (a @ a)) + np.abs(dual.linear) + 1e-300
            imbalance = (np.abs(residual) / sizes)[rank:].max()
    scale = objective_scale(primal + loss, primal + loss - signed)
    return max(gap / scale, violation / dual.unit, imbalance)


def maximise(
    dual: BoxDual, start: Iterate | None, aim: float, tol: float, limit: int
) -> tuple[Iterate, int]:
    """An iterate with an error below `aim`, or the best once rounding stops progress."""
    hessian, matrix, rank, linear, rows, _, unit = dual
    size, width = matrix.shape
    if size == 0:
        return (np.zeros(0), -linear * (np.arange(width) < rank)), 0
    ascent = Ascent(dual, start)
    ascent.run(limit // 4, _ascent_budget(dual))
    a, x, iterations = ascent.a, ascent.x, ascent.sweeps

    state = np.empty((3, size))
    state[0], state[1] = a, hessian.times(a)
    state[2] = rows.offset - state[1] + matrix @ x if width else rows.offset - state[1]
    softening = min(max(ascent.violation / unit, 1e-7), 100.0 if iterations or not start else 0.1)
    reach = min(unit / (ascent.typical or 1.0), float((rows.upper - rows.lower).max())) or 1.0
    stiffness, anchor = np.ones(width), np.zeros(width)
    best, best_error, stalls = (a, x.copy()), np.inf, 0
    while iterations < limit and stalls < (2 if best_error < tol / 10 else 8):
        reach = np.abs(a).max() or reach  # the scale of the multipliers
        damping = max(softening * unit / reach, 1e-13 * ascent.typical)
        if rank < width:
            anchor[rank:] = x[rank:]
            stiffness[rank:] = softening * reach / unit * ascent.norms[rank:] / size
        centre, steps, done = a, 0, False
        allowed = min(limit - iterations, _STEPS_PER_SMOOTHING)
        while steps < allowed and not done:
            checkpoint()
            a, made, done = newton_steps(
                hessian.packed, matrix, rank, linear, rows, centre, anchor, damping, stiffness,
                state, x, allowed - steps, FLOPS_PER_STEP,
            )  # fmt: skip
            steps += made
        iterations += steps
        error = _error(dual, ascent.norms, state, a, x)
        stalls = 0 if error < best_error / 2 else stalls + (softening < 1e-6)
        if error < best_error:
            best, best_error = (a, x.copy()), error
        if not error > aim:
            break
        # Less damping converges faster, but only while each smoothed problem stays easy.
        softening = max(softening * min(0.02 * steps, 2), 1e-11)
    return best, iterations
