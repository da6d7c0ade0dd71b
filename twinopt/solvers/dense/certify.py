"""The duality gap of a point and its multipliers, from the block form alone."""

from typing import Any

import numpy as np

from twinopt.blocks.affine import equals, filled
from twinopt.blocks.features import Features
from twinopt.blocks.program import Evaluator, Point, Program
from twinopt.kernels.spaces import GRAM_ROUNDING
from twinopt.solvers.certificate import Certificate, objective_scale
from twinopt.solvers.dense.losses import measure
from twinopt.solvers.dense.sizes import Sizes


def row_values(program: Program, point: Point) -> tuple[np.ndarray, float]:
    """Every row's value, and the ridge terms."""
    evaluate = Evaluator(point)
    values = np.concatenate([np.zeros(0), *(evaluate(loss.affine) for loss in program.losses)])
    ridge = 0.0
    for variable, weight in program.ridge.items():
        x = point[variable]
        if isinstance(x, Features) and np.ndim(weight) == 0:
            ridge += weight * x.coefficients @ x.on_rows
        else:
            ridge += np.sum(weight * np.asarray(x) ** 2)
    return values, ridge / 2


def _primal_residual(sizes: Sizes, violation: float, tol: float) -> float:
    if not violation:
        return violation
    offsets, lower, upper, softness = sizes.program.rows
    hard = (softness == 0) & (np.where(sizes.values > 0, upper, -lower) == np.inf)
    violations = np.abs(sizes.values) * hard
    # A row's scale is at least its own constant, which is quick to check.
    residual = float((violations / (np.abs(offsets) + 1e-300)).max())
    return residual if residual <= tol else sizes.residual(violations)


def evaluate_primal(program: Program, point: Point) -> tuple[float, float, float]:
    """The objective, the relative violation of the constraints, and the objective's least scale."""
    values, ridge = row_values(program, point)
    loss, _, _, violation = measure(values, values, program.rows)
    sizes = Sizes(program, point, values, program.rows.clipped(0.0))
    sizes.scale = abs(ridge) + abs(loss)
    with np.errstate(all="ignore"):
        residual = _primal_residual(sizes, violation, 0.0)
        floor = sizes.floor(ridge, loss)
    return float(program.sense * (program.constant + ridge + loss)), residual, floor


def _blur(gradient: Any, ridge: float) -> float:
    """What a kernel matrix's rounding leaves open, and so what its factor drops."""
    if not (isinstance(gradient, Features) and gradient.space.implicit and ridge):
        return 0.0
    return GRAM_ROUNDING * (gradient.coefficients**2 @ gradient.space.squared_norms()) / ridge


def certify(
    program: Program, point: Point, multipliers: np.ndarray, tol: float, iterations: int
) -> Certificate:
    """The gap is a sum of terms that are each zero at the optimum, so nothing cancels."""
    rows = program.rows
    multipliers = rows.clipped(multipliers)
    values, ridge = row_values(program, point)
    loss, signed, gap, violation = measure(values, multipliers, rows)
    primal, pulls = program.constant + ridge + loss, {}
    for variable in program.sizes:
        x, weight = point[variable], program.ridge.get(variable, 0.0)
        gradient = program.pulled_back(variable, multipliers)
        if isinstance(x, Features):
            gap += _blur(gradient, weight)
            left_over = x.coefficients + gradient.coefficients / weight
            if np.abs(left_over).max() > 1e-14 * np.abs(x.coefficients).max():
                residual = Features.combination(x.space, left_over, x.map.augmented)
                excess = weight / 2 * abs(residual @ residual)
                signed, gap = signed + excess, gap + excess
            continue
        if not program.sizes[variable]:
            continue
        x, weight = np.asarray(x), filled(weight, program.sizes[variable])
        residual, curved = weight * x + np.asarray(gradient), weight > 0
        excess = np.sum(residual[curved] ** 2 / weight[curved]) / 2
        signed, gap = signed + excess, gap + excess + _blur(gradient, weight[0])
        if not equals(curved, True):
            drift = (x * residual)[~curved]
            signed, gap = signed + drift.sum(), gap + np.abs(drift).sum()
            pulls[variable] = np.abs(residual) * ~curved

    sizes = Sizes(program, point, values, multipliers)
    optima = (primal, primal - signed, program.constant)
    with np.errstate(all="ignore"):
        sizes.scale = objective_scale(*optima)
        if not gap <= tol * sizes.scale:
            sizes.scale = objective_scale(*optima, sizes.floor(ridge, loss))
        errors = (
            gap / sizes.scale,
            _primal_residual(sizes, violation, tol),
            max((sizes.imbalance(*pull, tol) for pull in pulls.items()), default=0.0),
        )
    objectives = (program.sense * primal, program.sense * (primal - signed), sizes.scale)
    return Certificate.judged("dense", objectives, errors, tol, iterations)
