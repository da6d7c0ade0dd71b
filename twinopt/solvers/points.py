"""A problem at a point: the variables that the point lacks, and a block form around it."""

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
    if not program.sizes.keys() <= point.keys():
        point |= _best_of_the_rest(problem, point)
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


def program_around(problem: cp.Problem, point: Point) -> tuple[Program | None, Point]:
    """The block form of the problem with its curved atoms and cones held as the point has them.

    What is feasible there is feasible in the problem, and costs no more.
    """
    holds: list[cp.Constraint] = []

    def hold(arg: cp.Expression) -> None:
        if arg.is_constant():
            return
        inner, value = flattened(arg), value_at(arg, point)
        if arg.is_affine():
            holds.append(inner == value)
        else:  # by cvxpy's rules, the atom is monotone in such an argument
            holds.append(inner <= value if arg.is_convex() else inner >= value)

    def flattened(node: cp.Expression) -> cp.Expression:
        if node.is_affine():
            return node
        kind = type(node)
        if kind in (cp.norm1, cp.norm_inf) and node.size == 1:
            magnitudes = cp.abs(flattened(node.args[0]))
            return cp.sum(magnitudes) if kind is cp.norm1 else cp.max(magnitudes)
        piecewise = kind in (cp.maximum, cp.minimum, cp.abs)
        extreme = kind in (cp.max, cp.min) and node.size == 1
        if piecewise or extreme or (node.is_atom_convex() and node.is_atom_concave()):
            return node.copy([flattened(arg) for arg in node.args])
        for arg in node.args:
            hold(arg)
        return cp.Constant(value_at(node, point))

    objective = problem.objective.copy([flattened(problem.objective.args[0])])
    for constraint in problem.constraints:
        if type(constraint) in (Inequality, Equality, NonNeg, Zero):
            holds.append(type(constraint)(*map(flattened, constraint.args)))
        else:
            for arg in constraint.args:
                hold(arg)
    try:
        program = read(cp.Problem(objective, holds))
    except NotBlockForm:
        return None, point
    return program, _with_epigraphs(program, point)
