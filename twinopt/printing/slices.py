"""A primal that only slices a variable apart, restated in the slices.

Left in z = (w, b), a ridge on w alone is a singular curvature, whose dual hides in a null space.
A matrix that is taken column by column reads best as a vector for each class. A variable that is
also used whole stays as it is.
"""

from collections.abc import Callable, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.index import index
from cvxpy.atoms.affine.unary_operators import NegExpression

from twinopt.blocks.attributes import attributes_of
from twinopt.blocks.expressions import origins
from twinopt.duality.lagrangian import total

Halves = tuple[cp.Expression, cp.Expression]


class _Splitter:
    def __init__(self, halves: dict[int, Halves], features: Mapping[str, cp.Constant]) -> None:
        self.known, self.features, self.was_sliced = halves, features, False

    def halves(self, expr: Any) -> Halves | None:
        """The weights and the bias of z, of a column of Z, or of a sum of those."""
        if isinstance(expr, cp.Variable):
            return self.known.get(expr.id)
        if type(expr) not in (index, AddExpression, NegExpression):
            return None
        inner = [found for arg in expr.args if (found := self.halves(arg))]
        if len(inner) < len(expr.args):
            return None
        if type(expr) is index:
            rows, column = _place(expr)
            return _column(inner[0], column) if rows == "all" else None
        sign = -1 if type(expr) is NegExpression else 1
        return total(sign * w for w, _ in inner), total(sign * b for _, b in inner)

    def sliced(self, node: Any) -> cp.Expression | None:
        halves = self.halves(node.args[-1 if type(node) is MulExpression else 0])
        if halves and type(node) is index and (place := _place(node))[0] in ("weights", "bias"):
            self.was_sliced = True
            return _column(halves, place[1])[place[0] == "bias"]
        symbol = getattr(node.args[0], "symbol", "")
        if halves and type(node) is MulExpression and symbol in self.features:
            return self.features[symbol] @ halves[0] + halves[1]
        return None


def _restated(primal: cp.Problem, replacement: Callable[[Any], Any], gone: Any) -> cp.Problem:
    """With some nodes replaced, if that leaves none of the variables whose ids are `gone`."""

    def restated(node: Any) -> Any:
        if not node.args:
            return node
        if (replaced := replacement(node)) is not None:
            return replaced
        args = list(map(restated, node.args))
        if all(new is old for new, old in zip(args, node.args, strict=True)):
            return node
        copied = node.copy(args)
        return copied.set_label(node.label) if getattr(node, "label", None) else copied

    objective, *constraints = map(restated, [primal.objective, *primal.constraints])
    problem = cp.Problem(objective, constraints)
    return primal if any(variable.id in gone for variable in problem.variables()) else problem


def _place(part: index) -> tuple[str, int | None]:
    """Which rows an index takes, by name, and which one column; None is all of them."""
    shape = (*part.args[0].shape, 1)[:2]
    rows, columns = map(np.unique, np.unravel_index(origins(part)[0], shape))
    is_one = len(columns) == 1 < shape[1] and part.ndim < 2
    names = {"all": range(shape[0]), "weights": range(shape[0] - 1), "bias": [shape[0] - 1]}
    name = next((name for name, taken in names.items() if np.array_equal(rows, taken)), "")
    is_plain = (np.diff(origins(part)[0]) > 0).all() and (is_one or len(columns) == shape[1])
    return name * bool(is_plain), int(columns[0]) if is_one else None


def _column(halves: Halves, column: int | None) -> Halves:
    return halves if column is None else (halves[0][:, column], halves[1][column])


def _bias_apart(primal: cp.Problem, features: Mapping[str, cp.Constant]) -> cp.Problem:
    halves, names = {}, primal.var_dict
    for name, z in names.items():
        weights, bias = ("W" if name == "Z" else "w") + name[1:], "b" + name[1:]
        is_plane = name.split("_")[0] in ("z", "Z") and z.ndim and not attributes_of(z)
        if is_plane and not ({weights, bias} & names.keys()):
            w = cp.Variable((z.shape[0] - 1, *z.shape[1:]), weights)
            halves[z.id] = w, cp.Variable(z.shape[1:], bias)
    splitter = _Splitter(halves, features)
    restated = _restated(primal, splitter.sliced, halves)
    return restated if splitter.was_sliced else primal


def _columns_apart(primal: cp.Problem) -> cp.Problem:
    names = primal.var_dict
    columns = {
        whole.id: [
            cp.Variable(whole.shape[:-1], f"{name.lower()}_{k}") for k in range(whole.shape[-1])
        ]
        for name, whole in names.items()
        if whole.ndim == {"W": 2, "Z": 2, "b": 1}.get(name) and not attributes_of(whole)
    }
    if any(part.name() in names for parts in columns.values() for part in parts):
        return primal

    def column(node: Any) -> cp.Expression | None:
        whole = node.args[0]
        if not isinstance(whole, cp.Variable) or not (parts := columns.get(whole.id)):
            return None
        if type(node) is cp.quad_over_lin and node.size == 1:
            return total(cp.quad_over_lin(part, node.args[1]) for part in parts)
        if type(node) is index and node.shape == whole.shape[:-1]:
            rows, place = ("all", origins(node)[0][0]) if whole.ndim == 1 else _place(node)
            return parts[place] if rows == "all" and place is not None else None
        return None

    return _restated(primal, column, columns)


def in_slices(primal: cp.Problem, features: Mapping[str, cp.Constant]) -> cp.Problem:
    """`features` has, by the symbol of each augmented matrix, that matrix without its ones."""
    return _columns_apart(_bias_apart(primal, features))
