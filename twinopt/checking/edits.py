"""The single changes that would undo the slips people make in a dual."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, permutations, product
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import Equality, Inequality

from twinopt.blocks.attributes import with_explicit_bounds
from twinopt.checking.opening import stem
from twinopt.checking.trees import factored, summands, times, total, with_args
from twinopt.checking.wording import uniform
from twinopt.kernels.functions import dense
from twinopt.printing.derived import derive_dual

_FEW = 4  # like parts, up to which each may have a slip of its own
_MOST_RENAMINGS = 4

Path = tuple[int, ...]


class Edit(NamedTuple):
    """`old` parts give way to `new` ones. Parts written in a loop share their slip."""

    old: list[Any]
    new: list[Any]
    factor: float | None = None  # if the edit multiplies whole terms


Dial = Callable[[float], Edit]  # an edit with a number still to be found


class Editor:
    """A dual as its terms and constraints, and the edits that are worth a try."""

    def __init__(self, primal: cp.Problem, dual: cp.Problem) -> None:
        self.primal, self.dual = primal, with_explicit_bounds(dual)
        self.terms = list(summands(self.dual.objective.args[0]))
        self.groups = _groups(self.terms) + _groups(self.dual.constraints)
        self.variables = sorted(self.dual.variables(), key=lambda variable: variable.id)
        shapes = {variable.shape for variable in self.variables}
        found: dict[bytes, np.ndarray] = {}
        for constant in primal.constants() + dual.constants():
            if (
                type(constant) is cp.Constant
                and constant.size > 1
                and (constant.size == max(constant.shape) or constant.shape in shapes)
            ):
                value = np.ravel(dense(constant.value))
                if np.isfinite(value).all() and np.ptp(value):
                    is_mask = np.isin(value, (0, 1)).all()
                    found |= {v.tobytes(): v for v in [value, 1.0 - value][: 1 + is_mask]}
        sizes = {part.size for part in self.variables + self.dual.constraints}
        fitting = [value for value in found.values() if len(value) in sizes]
        self.vectors = sorted(fitting, key=len, reverse=True)[:8]

    def applied(self, edit: Edit) -> cp.Problem:
        gone = set(map(id, edit.old))
        parts = [part for part in self.terms + self.dual.constraints if id(part) not in gone]
        parts += edit.new
        value = total([part for part in parts if not isinstance(part, cp.Constraint)])
        constraints = [part for part in parts if isinstance(part, cp.Constraint)]
        return cp.Problem(type(self.dual.objective)(value), constraints)

    def _sites(self) -> Iterator[tuple[list[Any], Path, Any, Any]]:
        """Each node of each group, with its path and its parent, the outermost first."""
        sites = [(group, *site) for group in self.groups for site in _walk(group[0])]
        return iter(sorted(sites, key=lambda site: (len(site[1]), bool(site[2].variables()))))

    def _scalings(self) -> Iterator[tuple[Any, Dial]]:
        for group, path, node, parent in self._sites():
            if isinstance(node, cp.Constraint) or uniform(node) == 0:
                continue
            is_side = isinstance(parent, cp.Constraint)
            if is_side and isinstance(parent, Inequality | Equality) and node.variables():
                has_factor = [factored(side)[0] != 1 for side in parent.args]
                is_side = all(side.variables() for side in parent.args)
                is_side = is_side and path[-1] == int(has_factor != [True, False])
            is_argument = isinstance(parent, cp.log_sum_exp | cp.exp | cp.logistic | cp.maximum)
            if parent is None or is_side or is_argument or isinstance(parent, AddExpression):
                yield node, partial(_scaled, group, path)

    def common(self) -> Iterator[Edit]:
        """A sign, a half, or a part too many."""
        for factor in (-1.0, 0.5, 2.0):
            yield from (dial(factor) for _, dial in self._scalings())
        for group in self.groups:
            yield Edit(group, [], None if isinstance(group[0], cp.Constraint) else 0.0)
        yield from (dial(0.0) for _, dial in self._scalings() if dial.args[1])  # type: ignore[attr-defined]

    def structural(self) -> Iterator[Edit]:
        """Another relation, norm or axis; labels or weights lost, or added."""
        for group, path, node, parent in self._sites():
            for change in self._changes(node, parent):
                try:
                    new = [_replaced(part, path, change) for part in group]
                except ValueError:  # it does not fit the shapes
                    continue
                yield Edit(group, new)

    def _changes(self, node: Any, parent: Any) -> Iterator[Callable[[Any], Any]]:
        if isinstance(node, Inequality | Equality):
            relations = [(Equality, 1), (Inequality, 1), (Inequality, -1)]
            for relation in relations:
                if relation != (type(node), 1):
                    yield partial(_related, *relation)
            if any(isinstance(side, Sum) for side in node.args):
                yield partial(_unpooled, True)
                yield partial(_unpooled, False)
        if isinstance(node, Sum) and node.axis is None and node.args[0].ndim == 2:
            for along in (0, 1) if isinstance(parent, Inequality | Equality) else ():
                if all(side.size == 1 for side in parent.args):
                    yield lambda old, along=along: cp.sum(old.args[0], along)  # type: ignore[misc]
        if isinstance(node, cp.Constraint):
            return
        axis = getattr(node, "axis", None)
        if isinstance(node, Pnorm | cp.norm1 | cp.norm_inf):
            conjugate = [node.p / (node.p - 1)] if getattr(node, "p", 2) != 2 and node.p > 1 else []
            for order in (2, "inf", 1, *conjugate):
                yield partial(_norm, order)
            if node.size == 1:
                yield lambda old: cp.sum_squares(old.args[0])
        if isinstance(node, cp.quad_over_lin) and node.size == 1:
            yield partial(_norm, 2)
        if isinstance(node, cp.normNuc | cp.sigma_max):
            yield partial(_norm, 2)
        if isinstance(node, Pnorm | cp.normNuc | cp.sigma_max) and _matrix_in(node).ndim == 2:
            yield lambda old: cp.sigma_max(_matrix_in(old))
            yield lambda old: cp.normNuc(_matrix_in(old))
        if axis in (0, 1) and isinstance(parent, Inequality | Equality) and node.args[0].ndim == 2:
            yield lambda old: old.copy([old.args[0].T])
        if isinstance(node, cp.multiply | cp.abs | cp.maximum):
            for side, arg in enumerate(node.args):
                if arg.variables() and arg.shape == node.shape:
                    yield lambda old, side=side: old.args[side]  # type: ignore[misc]
        if node.ndim == 2 and node.shape[0] == node.shape[1] > 1 and not node.args:
            yield lambda old: old.T
        is_limit = isinstance(parent, cp.Constraint) and node.is_constant() and uniform(node) != 0
        if isinstance(node, cp.Variable) or is_limit:
            shape = parent.shape if is_limit else node.shape
            for vector in self.vectors:
                if len(vector) == np.prod(shape):
                    yield partial(_weighted, vector.reshape(shape))
                    if is_limit and vector.all():
                        yield partial(_instead, vector.reshape(shape))

    def dials(self) -> Iterator[Dial]:
        """Any other factor, and a number where there is a zero."""
        yield from (dial for _, dial in self._scalings())
        for group, path, node, parent in self._sites():
            if isinstance(parent, Inequality | Equality) and uniform(node) == 0:
                yield from (partial(_number, group, path, sign) for sign in (1, -1))
            if isinstance(node, QuadForm) and len(group) == 1 and node.args[1].is_constant():
                yield partial(_ridged, group, path)

    def additions(self) -> Iterator[Edit]:
        """The constraints and terms that most duals have."""
        for variable in self.variables[:_FEW]:
            entries = variable if variable.ndim == 1 else cp.vec(variable, "C")
            vectors = [vector for vector in self.vectors if len(vector) == variable.size]
            parts = [variable >= 0, variable <= 0, cp.sum(variable) == 0, cp.sum(variable) == 1]
            parts += [vector @ entries == 0 for vector in vectors]
            if variable.ndim == 2 and min(variable.shape) > 1:
                parts += [cp.sum(variable, axis) == n for axis in (0, 1) for n in (0, 1)]
                parts += [variable >> 0] if variable.shape[0] == variable.shape[1] else []
            gains = [cp.sum(variable), *(vector @ entries for vector in vectors)]
            parts += [term for gain in gains for term in (gain, -gain)]
            yield from (Edit([], [part]) for part in parts)
        # A free bias makes the coefficients of the features add up to zero.
        for _, _, node, parent in self._sites():
            is_coefficient = type(parent) is MulExpression and parent.args[0].is_constant()
            if is_coefficient and node.variables() and node.args:
                yield Edit([], [cp.sum(node, 0 if node.ndim == 2 else None) == 0])

    def added_dials(self) -> Iterator[Dial]:
        sign = -1 if isinstance(self.dual.objective, cp.Maximize) else 1
        for variable in self.variables[:_FEW]:
            for part in (
                lambda t, v: v <= t,
                lambda t, v: v >= -t,
                lambda t, v: cp.abs(v) <= t,
                lambda t, v: cp.sum(v) == t,
                lambda t, v: sign * t * cp.sum_squares(v),
                lambda t, v: -sign * t * cp.sum(cp.entr(1 - v)),
                lambda t, v: sign * t * cp.sum(v),
                lambda t, v: -sign * t * cp.sum(v),
            ):
                yield lambda t, part=part, v=variable: Edit([], [part(t, v)])  # type: ignore[misc]

    def derived(self) -> Iterator[Edit]:
        """A part of the derived dual, in the user's variables: for one of theirs, or added."""
        derived = derive_dual(self.primal)
        sign = 1 if type(derived.objective) is type(self.dual.objective) else -1
        parts = [*summands(derived.objective.args[0], sign), *derived.constraints]
        for swaps in islice(_renamings(derived.variables(), self.variables), _MOST_RENAMINGS):
            usable = [
                part.tree_copy(swaps)
                for part in parts
                if part.variables() and all(id(variable) in swaps for variable in part.variables())
            ][: 3 * _FEW]
            for group, part in product(self.groups, usable):
                if _is_comparable(group[0], part):
                    yield Edit(group, [part])
            yield from (Edit([], [part]) for part in usable)


def _is_comparable(old: Any, new: Any) -> bool:
    if isinstance(old, cp.Constraint) != isinstance(new, cp.Constraint):
        return False
    return isinstance(old, cp.Constraint) or old.is_affine() == new.is_affine()


def _renamings(theirs: list[cp.Variable], ours: list[cp.Variable]) -> Iterator[dict[int, Any]]:
    """Variables are paired by name, and the rest in each way that their sizes allow."""
    if len(ours) > 2 * _FEW or len(theirs) > 2 * _FEW:
        return
    choices = []
    for order in permutations([*theirs, *[None] * (len(ours) - len(theirs))], len(ours)):
        pairs = [(a, b) for a, b in zip(order, ours, strict=True) if a and a.size == b.size]
        choices.append((-len(pairs), -sum(a.name() == b.name() for a, b in pairs), pairs))
    choices.sort(key=lambda choice: choice[:2])
    best = {
        tuple((a.id, b.id) for a, b in pairs): pairs
        for count, _, pairs in choices
        if count == choices[0][0]
    }
    for pairs in best.values():
        yield {id(a): b if a.shape == b.shape else cp.reshape(b, a.shape, "C") for a, b in pairs}


def _groups(parts: list[Any]) -> list[list[Any]]:
    """Each part or long run of like parts, and then those alike but for their variables."""

    def outline(node: Any, lettered: bool) -> tuple:
        if not node.variables():
            return ()
        if isinstance(node, cp.Variable):
            return (stem(node.name()) * lettered,)
        return type(node), *(outline(arg, lettered) for arg in node.args)

    runs = defaultdict(list)
    for lettered, part in product((True, False), parts):
        runs[lettered, outline(part, lettered)].append(part)
    short = [run for (lettered, _), run in runs.items() if lettered and len(run) <= 2 * _FEW]
    groups = [[part] for run in short for part in run] + list(runs.values())
    return list({tuple(map(id, group)): group for group in groups}.values())


def _walk(node: Any, path: Path = (), parent: Any = None) -> Iterator[tuple[Path, Any, Any]]:
    yield path, node, parent
    if node.variables() and len(node.args) <= 2 * _FEW:
        for side, arg in enumerate(node.args):
            yield from _walk(arg, (*path, side), node)


def _replaced(node: Any, path: Path, change: Callable[[Any], Any]) -> Any:
    if not path:
        return change(node)
    args = list(node.args)
    args[path[0]] = _replaced(args[path[0]], path[1:], change)
    return with_args(node, args)


def _scaled(group: list[Any], path: Path, factor: float) -> Edit:
    new = [_replaced(part, path, partial(times, factor)) for part in group]
    return Edit(group, new, None if path else factor)


def _number(group: list[Any], path: Path, sign: int, size: float) -> Edit:
    return Edit(group, [_replaced(part, path, partial(_instead, sign * size)) for part in group])


def _related(relation: Any, order: int, old: cp.Constraint) -> cp.Constraint:
    return relation(*old.args[::order])


def _unpooled(shared: bool, old: cp.Constraint) -> cp.Constraint:
    count = max(side.args[0].size for side in old.args if isinstance(side, Sum))
    sides = [
        side.args[0] if isinstance(side, Sum) else times(1 / count if shared else 1, side)
        for side in old.args
    ]
    return type(old)(*sides)


def _norm(order: Any, old: cp.Expression) -> cp.Expression:
    (inner, *_), axis = old.args, getattr(old, "axis", None)
    return cp.norm(cp.vec(inner, "C") if axis is None and inner.ndim > 1 else inner, order, axis)


def _matrix_in(norm: cp.Expression) -> cp.Expression:
    """cvxpy flattens the matrix in a Frobenius norm."""
    inner = norm.args[0]
    return inner.args[0] if isinstance(inner, cp.reshape) else inner


def _ridged(group: list[Any], path: Path, size: float) -> Edit:
    """The form's matrix with its least eigenvalue moved, to `size` times its mean one."""

    def change(form: cp.Expression) -> cp.Expression:
        vector, matrix = form.args
        values = np.linalg.eigvalsh(dense(matrix.value))
        identity = cp.Constant(np.eye(len(values)), "I")
        return QuadForm(vector, matrix + (size * values.mean() - values[0]) * identity)

    return Edit(group, [_replaced(part, path, change) for part in group])


def _instead(value: Any, old: cp.Expression) -> cp.Expression:
    return cp.Constant(value)


def _weighted(weights: np.ndarray, old: cp.Expression) -> cp.Expression:
    factor, rest = factored(old)
    if (number := uniform(rest)) is not None:
        return times(factor * number, cp.Constant(weights))
    return cp.multiply(weights, old)
