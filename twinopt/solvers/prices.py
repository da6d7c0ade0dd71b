"""What a solved primal's multipliers say, in one form whichever route found them.

The same multipliers hold at every optimum, so settling a tie does not change them.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from twinopt.blocks import Features, Program
from twinopt.blocks.affine import Added, Map, equals, filled, is_scalar
from twinopt.blocks.columns import whole_columns
from twinopt.blocks.expressions import ExpressionReader
from twinopt.blocks.features import FeatureConstant, value_at
from twinopt.errors import NotBlockForm
from twinopt.kernels.spaces import Space
from twinopt.solvers.probes import Probe, with_probes
from twinopt.solvers.route import ConicResult, DenseResult, Result, attempt, dense_program
from twinopt.solvers.settings import Settings

_SAME_VECTOR = 1e-3  # room for a conic solver's residuals, which a small ridge magnifies


class Weights(NamedTuple):
    """A variable that multiplies features, in terms of the rows of their space.

    Attributes
    ----------
    space : Space
    augmented : bool
        Whether the variable's last entry is a bias.
    coefficients : ndarray, (rows,) or (rows, columns), or None
        The weights, without any bias, are this combination of the rows' features. None unless
        they meet nothing but features and a uniform ridge.
    active : ndarray of bool, (rows,)
        The rows with a nonzero multiplier, other than in a plain square, a linear term or an
        equality.
    """

    space: Space
    augmented: bool
    coefficients: np.ndarray | None
    active: np.ndarray


class Prices(NamedTuple):
    """The multipliers by label, and the `Weights` by variable name."""

    multipliers: dict[str, Any]
    weights: dict[str, Weights]


class _Pull(NamedTuple):
    """Some rows of features in front of one column of a variable, and their multipliers."""

    rows: Map
    multipliers: np.ndarray
    passive: bool


def prices(result: Result) -> Prices:
    """Of a certified result."""
    return _of_dense(result) if isinstance(result, DenseResult) else _of_conic(result)


def prices_from_dual(
    primal: cp.Problem, values: dict[str, Any], named: dict[str, Any], settings: Settings
) -> Prices:
    """Of a primal whose `values` were recovered from a dual, whose own values are `named`.

    A hand-written dual need not have a variable for each constraint, so the primal is asked unless
    that is slow and the names tell all. If no route certifies it, only the weights are known.
    """
    found = None
    if dense_program(primal, Settings()) or not (found := _by_name(primal, values, named)):
        result = attempt(primal, Settings(tol=settings.tol))
        if result.certificate.ok:
            return prices(result)
    multipliers, pulls = found or ({}, [])
    weights = {
        name: Weights(w.space, w.map.augmented, w.coefficients, w.coefficients != 0)
        for name, w in values.items()
        if isinstance(w, Features) and w.ndim == 1
    }
    for variable, space in {v.id: (v, pull.rows.space) for v, pull in pulls}.values():
        _, active = _summed([pull for own, pull in pulls if own is variable], space)
        known = weights.get(name := variable.name())
        weights[name] = _weights(variable, space, [(known and known.coefficients, active)])
    return Prices(multipliers, weights)


def _by_name(
    primal: cp.Problem, values: dict[str, Any], named: dict[str, Any]
) -> tuple[dict[str, Any], list[tuple[cp.Variable, Any]]] | None:
    """Each constraint's multiplier, as the dual's variable that is named after it."""
    losses, multipliers, pulls = list[Probe](), {}, []
    with_probes(primal.objective.args[0], True, losses)
    if not (all(loss.passive for loss in losses) and primal.var_dict.keys() <= values.keys()):
        return None
    point = {variable.id: values[name] for name, variable in primal.var_dict.items()}
    for constraint in primal.constraints:
        if (price := named.get(constraint.label)) is None or price.shape != constraint.shape:
            return None
        if isinstance(constraint, cp.constraints.Inequality):
            low, high = (value_at(side, point) for side in constraint.args)
            price = np.where((high - low) * np.abs(price).max() > np.abs(price), 0.0, price)
        multipliers[constraint.label], terms = price, list[Probe]()
        with_probes(constraint, True, terms)
        for term, _, passive in terms:
            rows, w = term.args[0], term.args[-1]
            if term.shape != price.shape or not (isinstance(w, cp.Variable) and w.ndim == 1):
                return None
            if rows.features.space.of_samples:
                pulls.append((w, _Pull(rows.features.map, np.ravel(price), passive)))
    return multipliers, pulls


def _singly(rows: Map, multipliers: np.ndarray) -> np.ndarray:
    """The pull on the rows that stand for themselves, and not just within a mean."""
    if isinstance(rows.left, Added):
        parts = [p.scaled(float(not isinstance(p.left, np.ndarray))) for p in rows.left.parts]
        rows = rows._replace(left=Added(parts))
    return rows.adjoint(multipliers * (not isinstance(rows.left, np.ndarray)))


def _summed(pulls: list[_Pull], space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The gradient, as a combination of the space's rows; and the active rows."""
    gradient, sizes, active = np.zeros(space.size), np.zeros(space.size), np.zeros(space.size, bool)
    for rows, multipliers, passive in pulls:
        gradient += (part := rows.adjoint(multipliers))
        sizes += np.abs(part)
        if not passive:
            active |= (part if rows.left is None else _singly(rows, multipliers)) != 0
    # Pulls may cancel, as a maximum's does that of a linear term.
    felt = np.abs(gradient) > 1e-8 * sizes
    return gradient * felt, active & felt


def _weights(
    variable: cp.Variable, space: Space, columns: list[tuple[np.ndarray | None, np.ndarray]]
) -> Weights:
    """From each column's coefficients and active rows."""
    augmented = variable.shape[:1] == (space.dimension + 1,)
    if variable.ndim < 2:
        return Weights(space, augmented, *columns[0])
    found = [coefficients for coefficients, _ in columns if coefficients is not None]
    whole = np.column_stack(found) if len(found) == variable.shape[1] else None
    return Weights(space, augmented, whole, np.any([active for _, active in columns], axis=0))


def _of_dense(result: DenseResult) -> Prices:
    program, row_multipliers = result.program, result.row_multipliers
    multipliers = {}
    for bound in program.bounds:
        if bound.name:
            found, constraint = program.multiplier(bound, row_multipliers), bound.constraint
            multipliers[bound.name] = (
                found if constraint is None else found.reshape(constraint.shape)[()]
            )
    weights = {}
    for id_, variable in program.variables.items():
        heads = program.layouts[id_].heads if id_ in program.layouts else [id_]
        terms = [term for head in heads for _, term in program.uses.get(head, ())]
        if spaces := [term.space for term in terms if term.space and term.space.of_samples]:
            columns = [_dense_column(program, head, spaces[0], row_multipliers) for head in heads]
            weights[variable.name()] = _weights(variable, spaces[0], columns)
    return Prices(multipliers, weights)


def _dense_column(
    program: Program, id_: int, space: Space, multipliers: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray]:
    pulls, ridge = [], program.ridge.get(id_, 0.0)
    if not is_scalar(ridge):
        ridge = ridge[0] if equals(ridge[: space.dimension], ridge[0]) else 0.0
    for loss, term in program.uses[id_]:
        if term.space is space:
            passive = loss.is_linear or loss.is_unbounded
            pulls.append(_Pull(term, multipliers[program.slices[loss]], passive))
        elif not term.is_selection or (
            filled(term.scale, term.height)[term.picks < space.dimension].any()
        ):
            ridge = 0.0  # something else pulls on the weights
    gradient, active = _summed(pulls, space)
    return 0.0 - gradient / ridge if ridge else None, active


def _of_conic(result: ConicResult) -> Prices:
    solution, found = result.exact
    multipliers = {
        constraint.label: solution.dual_vars[constraint.id]
        for constraint in result.problem.constraints
        if constraint.label and constraint.id in solution.dual_vars
    }
    reader, pulls = ExpressionReader(), dict[int, list[tuple[int, _Pull]]]()
    for (term, _, passive), multiplier in found:
        if not isinstance(constant := term.args[0], FeatureConstant):
            multipliers[term.label] = multiplier.ravel()
            continue
        if not constant.features.space.of_samples:
            continue
        try:
            inner = reader.affine(term.args[1])
        except NotBlockForm:
            continue
        table = multiplier.reshape(constant.features.map.height, -1)
        for part in whole_columns(inner, table.shape[1], reader.program.variables) or ():
            pull = _Pull(constant.features.map, part.scale * table[:, part.place], passive)
            pulls.setdefault(part.variable, []).append((part.column, pull))
    weights = {}
    for id_, own in pulls.items():
        variable, space = reader.program.variables[id_], own[0][1].rows.space
        assert space is not None
        table = result.value(variable).reshape(*variable.shape[:1], -1)[: space.dimension]
        columns = []
        for k, value in enumerate(table.T):
            mine = [pull for column, pull in own if column == k and pull.rows.space is space]
            gradient, active = _summed(mine, space)
            columns.append((_expansion(space, gradient, value), active))
        weights[variable.name()] = _weights(variable, space, columns)
    return Prices(multipliers, weights)


def _expansion(space: Space, gradient: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Under a uniform ridge the weights oppose the gradient, and their ratio is the ridge."""
    direction = space.combine(gradient)
    if np.linalg.norm(direction) <= 1e-7 * space.radius * np.abs(gradient).sum():
        return None
    ratio = weights @ direction / (direction @ direction)
    missed = np.linalg.norm(weights - ratio * direction)
    opposed = ratio < 0 and missed < _SAME_VECTOR * np.linalg.norm(weights)
    return ratio * gradient + 0.0 if opposed else None
