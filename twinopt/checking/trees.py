"""Taking cvxpy expressions apart, and putting them together again."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.unary_operators import NegExpression

from twinopt.checking.wording import uniform


def with_args(node: Any, args: list[Any]) -> Any:
    """The node itself if nothing changes. A constraint keeps its id and label."""
    if all(map(operator.is_, args, node.args)):
        return node
    copy = node.copy(args)
    return copy.set_label(node.label) if isinstance(node, cp.Constraint) else copy


def rewritten(node: Any, rule: Callable[[Any], Any]) -> Any:
    """With the rule applied to each node, children first. What is shared stays shared."""
    done: dict[int, Any] = {}

    def visit(part: Any) -> Any:
        if id(part) not in done:
            done[id(part)] = rule(with_args(part, list(map(visit, part.args))))
        return done[id(part)]

    return visit(node)


def factored(node: cp.Expression) -> tuple[float, cp.Expression]:
    """The numbers that multiply an expression, and the rest."""
    if isinstance(node, NegExpression):
        factor, rest = factored(node.args[0])
        return -factor, rest
    if isinstance(node, DivExpression | MulExpression):
        divides = isinstance(node, DivExpression)
        for constant, other in [node.args[::-1], node.args][: 2 - divides]:
            scales = type(node) is not MulExpression or constant.size == 1
            if scales and other.size == node.size and (number := uniform(constant)):
                factor, rest = factored(other)
                return factor / number if divides else factor * number, rest
    return 1.0, node


def times(factor: float, node: cp.Expression) -> cp.Expression:
    """The product, with its numbers gathered in front."""
    own, rest = factored(node)
    factor *= own
    if (number := uniform(rest)) is not None:
        return cp.Constant(factor * number * (rest.value * 0 + 1))
    if abs(abs(factor) - 1) < 1e-12:
        return rest if factor > 0 else -rest
    return factor * rest


def summands(expression: cp.Expression, factor: float = 1.0) -> Iterator[cp.Expression]:
    """The terms of a scalar sum, with brackets multiplied out."""
    own, rest = factored(expression)
    if isinstance(rest, AddExpression):
        for arg in rest.args:
            yield from summands(arg, factor * own)
    elif not expression.is_zero():
        yield expression if factor == 1 else times(factor, expression)


def total(terms: list[cp.Expression]) -> cp.Expression:
    return sum(terms[1:], terms[0]) if terms else cp.Constant(0)
