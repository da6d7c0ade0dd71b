"""What the solver asks of the losses, row by row."""

import numpy as np

from twinopt.blocks.losses import Rows
from twinopt.numerics.compiler import compiled_sums, inner


@inner
def respond(
    u: np.ndarray,
    centre: np.ndarray,
    rows: Rows,
    damping: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best multiplier for the value u, damped towards `centre`; and the free rows."""
    lower, upper, softness = rows.lower, rows.upper, rows.softness
    a, free, count = np.empty(len(u)), np.empty(len(u), np.int64), 0
    for i in range(len(u)):
        wanted = (u[i] + damping * centre[i]) / (softness[i] + damping)
        a[i] = min(max(wanted, lower[i]), upper[i])
        if lower[i] < upper[i] and a[i] == wanted:
            free[count] = i
            count += 1
    return a, free[:count]


@inner
def line_search(
    u: np.ndarray,
    change: np.ndarray,
    a: np.ndarray,
    centre: np.ndarray,
    rows: Rows,
    damping: float,
    slope: float,
    curvature: float,
) -> float:
    """The step in (0, 1] that minimises a piecewise quadratic, by Newton's method in a bracket.

    `slope` is the derivative at zero, where the multipliers are `a`. `curvature` is the smooth
    part's.
    """
    lower, upper, softness = rows.lower, rows.upper, rows.softness
    low, high, step = 0.0, 1.0, 1.0
    for _ in range(40):
        first, second = slope + step * curvature, curvature
        for i in range(len(u)):
            inverse = 1 / (softness[i] + damping)
            wanted = (u[i] + step * change[i] + damping * centre[i]) * inverse
            held = min(max(wanted, lower[i]), upper[i])
            first += (held - a[i]) * change[i]
            second += change[i] * change[i] * inverse if held == wanted else 0.0
        if abs(first) <= -1e-2 * slope or (first < 0 and step == 1):
            break
        low, high = (step, high) if first < 0 else (low, step)
        step -= first / second
        if not low < step < high:
            step = (low + high) / 2 if low > 0 else high / 8
    return step


@compiled_sums
def measure(u: np.ndarray, a: np.ndarray, rows: Rows) -> tuple[float, float, float, float]:
    """The total loss; the Fenchel gap, signed and in magnitude; and the worst broken constraint.

    A broken constraint adds nothing to the loss.
    """
    lower, upper, softness = rows.lower, rows.upper, rows.softness
    total = signed = absolute = violation = 0.0
    for i in range(len(u)):
        if softness[i] > 0:
            best = min(max(u[i] / softness[i], lower[i]), upper[i])
        else:
            best = upper[i] if u[i] > 0 else lower[i]
            if abs(best) == np.inf:
                violation, best = max(violation, abs(u[i])), 0.0
        total += best * (u[i] - softness[i] / 2 * best)
        gap = (best - a[i]) * (u[i] - softness[i] / 2 * (best + a[i]))
        signed += gap
        absolute += abs(gap)
    return total, signed, absolute, violation
