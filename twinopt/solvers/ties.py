"""One choice among a problem's optimal points, whatever solved it.

The rule: the weights take the least norm, and then each scalar in turn the middle of its interval.

Every strictly convex term has the same argument at all optima. Along the directions that this
leaves, the objective is piecewise linear, and its slopes are exact however inexact the point is.
So a tie is found from the slopes, and never from objective values that are merely close.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.affine import Map, Matrix, equals, filled
from twinopt.blocks.columns import stem
from twinopt.blocks.program import Evaluator, Point, Program
from twinopt.kernels.functions import dense
from twinopt.solvers.certificate import Certificate
from twinopt.solvers.dense.certify import certify
from twinopt.solvers.evaluation import objective_at
from twinopt.solvers.faces import (
    Kinks,
    interval,
    least_norm,
    loose_columns,
    optimal_face,
    to_middle,
)
from twinopt.solvers.points import programs_around, whole_point
from twinopt.solvers.route import DenseResult

_WELL_INSIDE = 1e-4  # a multiplier this far from its bounds, beside the largest, is not on one
_NEAR_EDGE = 1e-6  # a row this near the end of a loss's curved part may be beyond it
_DENSE_ENTRIES = 2**22

#: What an entry of a variable is to the rule. Scalars follow from here, in their turn.
_OTHER, _WEIGHT, _FIRST_SCALAR = range(3)


class Roles(NamedTuple):
    """The names that a model predicts with. Any variable that multiplies features is weights.

    A name such as "z" also stands for "Z", "z_0", "z_1" and so on.
    """

    weights: tuple[str, ...] = ()
    augmented: tuple[str, ...] = ()  # weights, and then a bias
    first: tuple[str, ...] = ()  # scalars that take their turn before the others


def settle_result(result: DenseResult, roles: Roles, tol: float) -> DenseResult:
    """The dense route's result at the chosen optimum, if that is certified too."""
    program, multipliers = result.program, result.row_multipliers
    if (point := chosen_point(program, result.point, roles, multipliers)) is None:
        return result
    judged = certify(program, point, multipliers, tol, 0)
    moved = _at(result.certificate, judged.primal, judged.primal_residual)
    return replace(result, point=point, certificate=moved) if moved.error <= tol else result


def _at(certificate: Certificate, value: float, violation: float) -> Certificate:
    """The certificate of another point, for which the same dual bound holds."""
    gap = max(certificate.gap, abs(value - certificate.dual) / certificate.scale)
    return replace(certificate, primal=value, gap=gap, primal_residual=violation)


def settle_values(
    problem: cp.Problem, values: dict[str, Any], certificate: Certificate, roles: Roles, tol: float
) -> tuple[dict[str, Any], Certificate]:
    """Every variable by name at the chosen optimum, from a certified point that may lack slacks."""
    program, point = whole_point(problem, values)

    def named(point: Point) -> dict[str, Any]:
        return {variable.name(): point[variable.id] for variable in problem.variables()}

    for local, start in [(program, point)] if program else programs_around(problem, point):
        if (chosen := chosen_point(local, start, roles)) is None:
            break
        chosen = local.completed(chosen)
        moved = _at(certificate, *objective_at(problem, named(chosen))[:2])
        if moved.error <= tol:
            return named(chosen), moved
    return named(point), certificate


def chosen_point(
    program: Program, point: Point, roles: Roles, multipliers: np.ndarray | None = None
) -> Point | None:
    """The optimum that the rule chooses, given any; or None if that is plainly the only one."""
    if not (flat := _flat_entries(program)) or not program.size:
        return None
    matrix = _matrix(program, flat)
    pinned = np.zeros(program.size, bool) if multipliers is None else _inside(program, multipliers)
    if matrix.shape[1] == 1 and dense(matrix)[pinned].any():  # a free support vector
        return None
    kinks = _kinks(program, point, matrix, pinned)
    if not len(loose := loose_columns(kinks)):
        return None
    start = np.concatenate([np.asarray(point[id_])[entries] for id_, entries in flat.items()])
    turns, step = _turns(program, flat, roles), np.zeros(len(start))
    step[loose] = _step(kinks.along(loose), start[loose], turns[loose])
    if not step.any():
        return None
    point, ends = dict(point), np.cumsum([len(entries) for entries in flat.values()])
    for (id_, entries), part in zip(flat.items(), np.split(step, ends[:-1]), strict=True):
        point[id_] = np.array(point[id_], float)
        point[id_][entries] += part
    return point


def _step(kinks: Kinks, start: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """From one optimum to the chosen one."""
    step = np.zeros(len(start))
    if (turns == _OTHER).all():
        return step
    if len(start) == 1:
        low, high = interval(kinks)
        middle = turns[0] != _WEIGHT and np.isfinite([low, high]).all()
        return np.array([(low + high) / 2 if middle else np.clip(-start[0], low, high)])
    step, face = optimal_face(kinks)
    loose = loose_columns(face)
    for turn in np.unique(turns[turns != _OTHER]):
        if (mine := turns[loose] == turn).any():
            now, along = (start + step)[loose], face.along(loose)
            further = np.zeros(len(start))
            if turn == _WEIGHT:
                further[loose] = least_norm(along, now, mine)
            else:
                further[loose] = to_middle(along, int(mine.argmax()), now[mine].item())
            step, face, loose = step + further, face.moved(further), loose[~mine]
            loose = loose[loose_columns(face.along(loose))]
    return step


def _flat_entries(program: Program) -> dict[int, np.ndarray]:
    """Each variable's entries that neither a ridge nor an equation of their own holds."""
    flat = {}
    for id_, size in program.sizes.items():
        if equals((ridge := program.ridge.get(id_, 0.0)) > 0, True):
            continue
        free = filled(ridge, size) == 0
        for loss, term in program.uses[id_]:
            if term.is_selection and len(loss.affine.terms) == 1 and loss.is_unbounded:
                free[term.picks[filled(term.scale, loss.affine.size) != 0]] = False
        if free.any():
            flat[id_] = np.flatnonzero(free)
    return flat


def _turns(program: Program, flat: dict[int, np.ndarray], roles: Roles) -> np.ndarray:
    """What each flat entry is to the rule."""
    turns: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # the whole's, and the part's place
    queue: list[tuple[bool, int, np.ndarray]] = []
    for id_, variable in program.variables.items():
        layout, name = program.layouts.get(id_), stem(variable.name())
        places = layout.places(variable.size) if layout else {id_: np.arange(variable.size)}
        if flat.keys().isdisjoint(places):
            continue
        terms = [term for part in places for _, term in program.uses.get(part, ()) if term.space]
        augmented = name in roles.augmented or any(term.augmented for term in terms)
        augmented = augmented or bool(layout and layout.tail)
        weighs = augmented or terms or name in roles.weights
        turn = np.full(variable.shape or 1, _WEIGHT if weighs else _OTHER)
        if augmented or (not weighs and (variable.size == 1 or name in roles.first)):
            # An unnamed variable is called after its id, so it goes by its place in the problem.
            late = name not in (*roles.augmented, *roles.first)
            queue.append((late, len(queue), turn[-1:] if augmented else turn))
        turns |= {part: (turn, place) for part, place in places.items()}
    first = _FIRST_SCALAR
    for *_, scalars in sorted(queue):
        scalars.flat[:] = np.arange(first, first := first + scalars.size)
    return np.concatenate(
        [
            turns[id_][0].flat[turns[id_][1][entries]] if id_ in turns else 0 * entries + _OTHER
            for id_, entries in flat.items()
        ]
    )


def _inside(program: Program, multipliers: np.ndarray) -> np.ndarray:
    """The rows whose multipliers are well inside their range, which no optimum moves."""
    _, lower, upper, _ = program.rows
    room = np.minimum(multipliers - lower, upper - multipliers)
    return room > _WELL_INSIDE * np.abs(multipliers).max()


def _kinks(program: Program, point: Point, matrix: Matrix, pinned: np.ndarray) -> Kinks:
    """The objective about an optimum, where no row may move along a curved part of its loss."""
    evaluate = Evaluator(point)
    values = np.concatenate([evaluate(loss.affine) for loss in program.losses])
    _, lower, upper, softness = program.rows
    if (soft := softness > 0).any():
        low, high = np.where(soft, [lower, upper], 0.0) * softness
        near = np.minimum(_NEAR_EDGE * (program.unit or 1.0), (high - low) / 2)
        below, above = soft & (values < low + near), soft & (values > high - near)
        values = values - np.select([below, above], [low, high], 0.0)
        lower = np.where(soft & ~below, -np.inf, lower)
        upper = np.where(soft & ~above, np.inf, upper)
    lower, upper = np.where(pinned, -np.inf, lower), np.where(pinned, np.inf, upper)
    return Kinks(matrix, values, lower, upper).eased()


def _matrix(program: Program, flat: dict[int, np.ndarray]) -> Matrix:
    """How each row changes with each flat entry."""
    blocks, width = [], 0
    for id_, entries in flat.items():
        for loss, term in program.uses[id_]:
            blocks.append((program.slices[loss], width, _columns(term, entries)))
        width += len(entries)
    shape = (program.size, width)
    if program.size * width <= _DENSE_ENTRIES:
        matrix = np.zeros(shape)
        for rows, first, block in blocks:
            matrix[rows, first : first + block.shape[1]] += dense(block)
        return matrix
    total = sp.csr_array(shape)
    for rows, first, block in blocks:
        part = sp.coo_array(block)
        total += sp.csr_array((part.data, (part.row + rows.start, part.col + first)), shape)
    return total


def _columns(term: Map, entries: np.ndarray) -> Matrix:
    """Some columns of a map. That of a bias needs no features."""
    if term.space is None:
        only_ones = term.width == 1
    else:
        only_ones = term.augmented and entries[0] == term.space.dimension
    if only_ones:
        return term.apply(np.ones(term.width))[:, None]
    matrix = term.matrix()
    return (sp.csr_array(matrix) if sp.issparse(matrix) else matrix)[:, entries]
