"""A primal that slices z = (w, b) apart, restated in w and b.

Left in z, a ridge on w alone is a singular curvature, whose dual hides in a null space.
"""

from collections.abc import Mapping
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
    def __init__(self, halves: dict[int, Halves], features: Mapping[int, cp.Constant]) -> None:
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

    def restated(self, node: Any) -> Any:
        if not node.args:
            return node
        halves = self.halves(node.args[-1 if type(node) is MulExpression else 0])
        if halves and type(node) is index and (place := _place(node))[0] in ("weights", "bias"):
            self.was_sliced = True
            return _column(halves, place[1])[place[0] == "bias"]
        if halves and type(node) is MulExpression and id(node.args[0]) in self.features:
            return self.features[id(node.args[0])] @ halves[0] + halves[1]
        if halves and type(node) is cp.quad_over_lin and node.size == 1:
            return total(cp.quad_over_lin(half, node.args[1]) for half in halves)
        args = list(map(self.restated, node.args))
        if all(new is old for new, old in zip(args, node.args, strict=True)):
            return node
        copied = node.copy(args)
        return copied.set_label(node.label) if getattr(node, "label", None) else copied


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


def with_bias_apart(primal: cp.Problem, features: Mapping[int, cp.Constant]) -> cp.Problem:
    """`features` has, by the `id` of each augmented matrix, that matrix without its ones."""
    halves, names = {}, primal.var_dict
    for name, z in names.items():
        weights, bias = {"z": "w", "Z": "W"}.get(name[0], name) + name[1:], "b" + name[1:]
        if name.split("_")[0] in "zZ" and z.ndim and not ({weights, bias} & names.keys()):
            w = cp.Variable((z.shape[0] - 1, *z.shape[1:]), weights)
            halves[z.id] = w, cp.Variable(z.shape[1:], bias)
    if any(attributes_of(z) for z in names.values() if z.id in halves):
        return primal
    splitter = _Splitter(halves, features)
    objective, *constraints = map(splitter.restated, [primal.objective, *primal.constraints])
    restated = cp.Problem(objective, constraints)
    is_whole = not halves.keys() & {variable.id for variable in restated.variables()}
    return restated if splitter.was_sliced and is_whole else primal
