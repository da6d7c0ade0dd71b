"""A problem at a point: the variables that the point lacks, and a block form around it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

from twinopt.blocks import Features, Program, read
from twinopt.blocks.attributes import with_explicit_bounds
from twinopt.blocks.features import value_at
from twinopt.blocks.program import Evaluator, Point
from twinopt.errors import NotBlockForm
from twinopt.solvers.route import attempt
from twinopt.solvers.settings import Settings

_HUBER = type(cp.huber(0.0))
_SLACK = 1e-6  # beside its sides, a constraint with more room than this is not binding


def whole_point(problem: cp.Problem, values: dict[str, Any]) -> tuple[Program | None, Point]:
    """The block form, if it has no curves; and the named values, with all others at their best."""
    point = {
        variable.id: value if isinstance(value, Features) else np.ravel(value).astype(float)
        for variable in problem.variables()
        if (value := values.get(variable.name())) is not None
    }
    program = None
    with suppress(NotBlockForm):
        program = read(problem)
    if program is None or program.curves:
        return None, point | _best_of_the_rest(problem, point)
    if not program.sizes.keys() <= (point := program.with_columns(point)).keys():
        point = program.with_columns(point | _best_of_the_rest(problem, point))
    return program, program.completed(_with_epigraphs(program, point))


def _best_of_the_rest(problem: cp.Problem, point: Point) -> Point:
    if all(variable.id in point for variable in problem.variables()):
        return {}
    problem = with_explicit_bounds(problem)
    fixed = {id(v): cp.Constant(value_at(v, point)) for v in problem.variables() if v.id in point}
    constraints = [constraint.tree_copy(fixed) for constraint in problem.constraints]
    rest = cp.Problem(problem.objective.tree_copy(fixed), [c for c in constraints if c.variables()])
    result = attempt(rest, Settings())
    return {variable.id: np.ravel(result.value(variable)) for variable in rest.variables()}


def _with_epigraphs(program: Program, point: Point) -> Point:
    """The point with the reader's own variables, each the largest of its pieces."""
    if program.sizes.keys() <= point.keys():
        return point
    point = dict(point)
    evaluate = Evaluator(point)
    for bound in program.bounds:  # inner atoms come first
        if bound.constraint is None:
            own, term = min(bound.affine.terms, key=lambda entry: entry[0])
            largest = point.setdefault(own, np.full(term.width, -np.inf))
            np.maximum.at(largest, term.picks, evaluate(bound.affine.without(own)))
    return point


def programs_around(problem: cp.Problem, point: Point) -> Iterator[tuple[Program, Point]]:
    """Block forms of the problem with its curved atoms and cones held as the point has them.

    What is feasible in the last is feasible in the problem, and costs no more. The first holds
    less: it lacks the convex constraints that are not binding, and keeps Huber losses.
    """
    for wide in (True, False):
        holder = _Holder(point, (_HUBER,) * wide)
        objective = problem.objective.copy([holder.flattened(problem.objective.args[0])])
        for constraint in problem.constraints:
            if not (wide and _is_slack(constraint, point)):
                holder.constrain(constraint)
        try:
            program = read(cp.Problem(objective, holder.constraints))
        except NotBlockForm:
            continue
        yield program, _with_epigraphs(program, program.with_columns(holder.point))


def _is_slack(constraint: cp.Constraint, point: Point) -> bool:
    if type(constraint) is not Inequality or constraint.expr.is_pwl():
        return False
    low, high = (value_at(side, point) for side in constraint.args)
    return bool(np.all(high - low > _SLACK * (np.abs(low) + np.abs(high))))


class _Holder:
    """Rewrites expressions as piecewise linear ones, under the constraints that it gathers."""

    def __init__(self, point: Point, kept: tuple[type, ...]) -> None:
        self.point, self.kept = dict(point), (cp.maximum, cp.minimum, cp.abs, *kept)
        self.constraints: list[cp.Constraint] = []

    def constrain(self, constraint: cp.Constraint) -> None:
        if type(constraint) in (Inequality, Equality, NonNeg, Zero):
            self.constraints.append(type(constraint)(*map(self.flattened, constraint.args)))
        else:
            self.hold(constraint.args)

    def hold(self, args: list[cp.Expression]) -> None:
        for arg in (arg for arg in args if not arg.is_constant()):
            inner, value = self.flattened(arg), value_at(arg, self.point)
            if arg.is_affine():
                self.constraints.append(inner == value)
            else:  # by cvxpy's rules, the atom is monotone in such an argument
                self.constraints.append(inner <= value if arg.is_convex() else inner >= value)

    def flattened(self, node: cp.Expression) -> cp.Expression:
        if node.is_affine():
            return node
        kind, first, whole = type(node), node.args[0], node.size == 1
        if kind in (cp.norm1, cp.norm_inf):
            total = cp.sum if kind is cp.norm1 else cp.max
            return self.flattened(total(cp.abs(first), axis=node.axis, keepdims=node.keepdims))
        if kind in (cp.max, cp.min) and not whole and first.ndim == 2:
            lines = first.T if node.axis else first
            pieces = [lines[line] for line in range(lines.shape[0])]
            extreme = (cp.maximum if kind is cp.max else cp.minimum)(pieces[0], *pieces)
            return cp.reshape(self.flattened(extreme), node.shape, order="C")
        if kind is cp.sum_largest and whole:  # the least k t + sum pos(x - t), over t
            entries, level = np.sort(value_at(first, self.point), axis=None), cp.Variable()
            self.point[level.id] = entries[[-min(math.ceil(node.k), len(entries))]]
            excess = cp.pos(self.flattened(first) - level)
            return min(node.k, len(entries)) * level + cp.sum(excess)
        linear = node.is_atom_convex() and node.is_atom_concave()
        if linear or kind in self.kept or (kind in (cp.max, cp.min) and whole):
            return node.copy([self.flattened(arg) for arg in node.args])
        self.hold(node.args)
        return cp.Constant(value_at(node, self.point))
