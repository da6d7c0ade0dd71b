"""Whether a problem depends on the coordinates of a kernel's feature space, which has none.

Features are one factor of the kernel matrix, and any rotation of it would serve as well. Most
problems plainly cannot tell. Any other is stated again in rotated coordinates, where it must
have the same values at the rotated point.
"""

from collections.abc import Callable, Collection, Iterator
from copy import copy
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.index import index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos

from twinopt.blocks.attributes import attributes_of, with_explicit_bounds
from twinopt.blocks.columns import stem
from twinopt.blocks.expressions import describe
from twinopt.blocks.features import FeatureConstant, value_at
from twinopt.data.samples import Samples
from twinopt.data.training import Scope
from twinopt.fitting.solution import Solution, by_name
from twinopt.kernels.functions import dense
from twinopt.kernels.spaces import Space

_ROUNDING = 1e-6  # room for an inverse or a decomposition that a formulation computes
_ELEMENTWISE = (Inequality, NonNeg, NonPos)


def plainly_invariant(problem: cp.Problem, weights: Collection[str]) -> bool:
    """Whether weights, the variables so named among them, meet only whole rows and 2-norms."""
    spaces: dict[int, Space] = {}
    split: list[cp.Variable] = []  # those whose last row is used apart from the others
    otherwise_used: list[cp.Variable] = []
    sums: list[list[cp.Variable]] = []  # variables that are added, and so must rotate together

    def columns(node: Any) -> list[cp.Variable]:
        """The variables, if the node is a combination of their columns, with or without biases."""
        kind, args = type(node), node.args
        if kind is cp.Variable:
            return [node] if node.ndim in (1, 2) and not attributes_of(node) else []
        if kind is index and node.ndim:
            return columns(args[0]) if _rows_are(node, slice(None)) else part(node, slice(-1))
        if kind is NegExpression or (kind is DivExpression and _is_number(args[1])):
            return columns(args[0])
        if kind is cp.multiply and any(map(_is_number, args)):
            return columns(args[_is_number(args[0])])
        alike = kind is AddExpression and all(arg.shape == node.shape for arg in args)
        if alike and all(found := list(map(columns, args))):
            sums.append([variable for some in found for variable in some])
            return sums[-1]
        return []

    def part(node: Any, rows: slice) -> list[cp.Variable]:
        """The variables, if the node is those rows of a combination of their whole columns."""
        found = columns(node.args[0]) if _rows_are(node, rows) else []
        if any(variable.shape[0] != node.args[0].shape[0] for variable in found):
            return []
        split.extend(found)
        return found

    stack = [problem.objective, *problem.constraints]
    while stack:
        node = stack.pop()
        kind, args = type(node), node.args
        if kind is FeatureConstant and not node.features.space.has_coordinates:
            return False
        if kind is cp.Variable:
            otherwise_used.append(node)
        elif (
            kind is MulExpression
            and type(args[0]) is FeatureConstant
            and not args[0].features.flipped
            and (found := columns(args[1]))
        ):
            space = args[0].features.space
            for variable in () if space.has_coordinates else found:
                if spaces.setdefault(variable.id, space) is not space:
                    return False
        elif kind is index and part(node, slice(-1, None)):
            continue
        elif (measured := _measured(node)) is not None and columns(measured):
            stack += args[1:]
        else:
            stack += args
    for added in sums:
        if len({spaces.get(variable.id) for variable in added}) > 1:
            return False
    otherwise_used += [
        v for v in split if v.id not in spaces or v.shape[0] == spaces[v.id].dimension
    ]
    return not any(v.id in spaces or stem(v.name()) in weights for v in otherwise_used)


def _rows_are(node: Any, rows: slice) -> bool:
    """Whether an index takes those rows."""
    if not (shape := node.args[0].shape) or len(node.key) > len(shape):
        return False
    return range(shape[0])[node.key[0]] == range(shape[0])[rows]


def _is_number(node: Any) -> bool:
    return node.is_constant() and (node.size == 1 or type(node) is Promote)


def _measured(node: Any) -> Any:
    """What the node takes the 2-norm or the sum of squares of, whole or column by column."""
    if getattr(node, "axis", None) not in (None, 0):
        return None
    if type(node) is Sum and isinstance(inner := node.args[0], Power) and inner.p.value == 2:
        return inner.args[0]
    if type(node) is cp.quad_over_lin or (isinstance(node, Pnorm) and node.p == 2):
        inner = node.args[0]
        return inner.args[0] if type(inner) is cp.reshape and inner.ndim == 1 else inner
    return None


class Rotation:
    """A space's coordinates, with a few more of them, shuffled and then reflected.

    By the extra ones, a variable shows which of its axes run over coordinates.
    """

    def __init__(self, space: Space, extra: int, rng: np.random.Generator) -> None:
        self.before = space.dimension
        after = space.dimension + extra
        self.places, normal = rng.permutation(after)[: self.before], rng.normal(size=after)
        self.normal = normal / np.linalg.norm(normal)

    def of(self, space: Space) -> Space:
        rotated: Any = copy(space)  # inner products are the same, so it keeps its matrices
        rotated.dimension = len(self.normal)
        rotated.features = lambda rows: self.forth(dense(space.features(rows)))
        rotated.combine = lambda coefficients: self.forth(space.combine(coefficients))
        rotated.dot = lambda weights: space.dot(self._reflected(weights)[self.places])
        return rotated

    def _reflected(self, rows: np.ndarray) -> np.ndarray:
        return rows - 2 * (rows @ self.normal)[..., None] * self.normal

    def forth(self, rows: np.ndarray) -> np.ndarray:
        """Along the last axis. Entries beyond the coordinates, such as a bias, stay last."""
        spread = np.zeros((*rows.shape[:-1], len(self.normal)))
        spread[..., self.places] = rows[..., : self.before]
        return np.concatenate([self._reflected(spread), rows[..., self.before :]], axis=-1)


class Frame:
    """Other coordinates for each of a scope's spaces that has none of its own."""

    def __init__(self, scope: Scope, seed: int) -> None:
        self.rotations: dict[int, Rotation] = {}
        rng = np.random.default_rng(seed)

        def rotated(space: Space) -> Space:
            if space.has_coordinates:
                return space
            extra = 2 + 3 * len(self.rotations)
            return self.rotations.setdefault(extra, Rotation(space, extra, rng)).of(space)

        self.scope = scope.with_spaces(rotated)

    def block(self, block: Samples) -> Samples:
        return block.changed(scope=self.scope)

    def solution(self, old: Solution, statement: Any) -> Solution:
        """An earlier pass's solution here, where this is its statement."""
        variables = by_name(v for v in statement.stated().variables() if v.name() in old)
        moved = Solution(
            old.certificate,
            variables,
            lambda v: self.value(old[v.name()], v.shape),
            lambda: old.prices,
        )
        return moved.of(old.name, statement.blocks, old.history[:-1])

    def value(self, value: Any, shape: tuple[int, ...]) -> np.ndarray:
        """A variable's value here, where it has that shape."""
        value = np.asarray(value)
        for axis, (old, new) in enumerate(zip(value.shape, shape, strict=True)):
            if old != new:
                if new - old not in self.rotations:
                    raise ValueError(f"A variable has shape {value.shape} or {shape}.")
                value = self.rotations[new - old].forth(value.swapaxes(axis, -1)).swapaxes(axis, -1)
        return value

    def vectors(self, given: Any) -> Any:
        """Arguments that follow the blocks, in which a tuple of vectors holds earlier axes."""
        last = given[-1] if given else None
        if type(last) is not tuple or not all(np.ndim(entry) == 1 for entry in last):
            return given
        return (*given[:-1], tuple(self.value(w, (self.scope.space.dimension,)) for w in last))


def dependence_on_coordinates(
    problem: cp.Problem, scope: Scope, restate: Callable[[Frame], cp.Problem]
) -> str | None:
    """The term or constraint that changes with the coordinates, if any does."""
    problem, rng = with_explicit_bounds(problem), np.random.default_rng(0)
    start = [rng.uniform(0.1, 1, variable.shape) for variable in problem.variables()]

    def seen_in(frame: Frame) -> tuple[cp.Problem, dict[int, Any]]:
        other = with_explicit_bounds(restate(frame))
        pairs = zip(other.variables(), start, strict=True)
        return other, {variable.id: frame.value(value, variable.shape) for variable, value in pairs}

    point = {variable.id: value for variable, value in zip(problem.variables(), start, strict=True)}
    try:
        with np.errstate(all="ignore"):
            rotated = seen_in(Frame(scope, 1))
            if _difference(problem, (problem, point), rotated) is None:
                return None
            # The number of coordinates may enter a formula, so compare two frames of equal size.
            return _difference(problem, seen_in(Frame(scope, 2)), rotated)
    except (ValueError, IndexError) as error:
        return f"the shapes of its terms ({error})"


def _difference(problem: cp.Problem, *sides: tuple[cp.Problem, dict[int, Any]]) -> str | None:
    """The part of the problem on which two statements of it, each at its point, disagree."""
    terms = list(_summands(problem.objective.args[0]))
    first, second = (
        np.array([np.sum(value_at(term, point)) for term in _summands(stated.objective.args[0])])
        for stated, point in sides
    )
    changed = np.flatnonzero(~np.isclose(first, second, _ROUNDING, 0, equal_nan=True))
    if not _agree(first[changed].sum(), second[changed].sum(), np.abs(first[changed]).sum()):
        return describe(terms[changed[0]])

    stated, points = zip(*sides, strict=True)
    for constraint, *pair in zip(*(each.constraints for each in (problem, *stated)), strict=True):
        if type(constraint) in _ELEMENTWISE and pair[-1].shape != constraint.shape:
            return describe(constraint)
        readings = [_readings(*side) for side in zip(pair, points, strict=True)]
        for one, other, original in zip(*readings, _parts(constraint), strict=True):
            if type(constraint) is Equality or other.shape != original.shape:
                one, other = np.linalg.norm(one), np.linalg.norm(other)  # it may rotate too
            if not _agree(one, other, np.abs(one[np.isfinite(one)]).max(initial=0)):
                return describe(constraint)
    return None


def _parts(constraint: cp.Constraint) -> list[cp.Expression]:
    return [constraint.expr] if type(constraint) in (Equality, Inequality) else constraint.args


def _readings(constraint: cp.Constraint, point: dict[int, Any]) -> list[np.ndarray]:
    return [np.asarray(dense(value_at(part, point))) for part in _parts(constraint)]


def _agree(first: Any, second: Any, size: float) -> bool:
    # Features have about unit size or more, so less than 1e-12 is the rounding of an exact zero.
    return np.allclose(first, second, 0, _ROUNDING * size + 1e-12, equal_nan=True)


def _summands(expr: cp.Expression) -> Iterator[cp.Expression]:
    """The terms of a sum, so that a large one cannot hide a change in a small one."""
    kind, args = type(expr), expr.args
    if kind is AddExpression:
        for arg in args:
            yield from _summands(arg)
    elif kind in (NegExpression, DivExpression, cp.multiply) and expr.size == 1:
        place = int(args[0].is_constant() and kind is cp.multiply)
        for term in _summands(args[place]):
            yield expr.copy([*args[:place], term, *args[place + 1 :]])
    else:
        yield expr
