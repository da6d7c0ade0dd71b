"""Convex expressions that papers write in ways which cvxpy's rules do not accept."""

from functools import reduce
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.quad_form import QuadForm

from twinopt.blocks.features import value_at
from twinopt.checking.trees import factored, rewritten, summands, times, total, with_args
from twinopt.checking.wording import Form
from twinopt.kernels.functions import dense
from twinopt.numerics.linalg import semidefinite_factor


def respelled(problem: cp.Problem) -> cp.Problem:
    """The same problem in spellings that cvxpy knows to be convex, with the same ids and labels.

    Products such as `a.T @ Q @ a`, `trace(A.T @ K @ A)` and double sums become quadratic forms,
    `sqrt(quad_form(a, Q))` becomes a norm, and `a @ log(a)` an entropy. A problem that needs none
    of this is returned as it is.
    """
    if any(parameter.value is None for parameter in problem.parameters()):
        return problem
    parts = [problem.objective, *problem.constraints]
    changed = [_part(part) if _is_doubtful(part) else part for part in parts]
    if all(new is old for new, old in zip(changed, parts, strict=True)):
        return problem
    return cp.Problem(changed[0], changed[1:])


def _is_doubtful(node: Any) -> bool:
    """Asked of the tree's form, since cvxpy's test of a matrix is dear and can fail."""
    return _is_product(node) or _power(node) == 0.5 or any(map(_is_doubtful, node.args))


def _is_product(node: Any) -> bool:
    return isinstance(node, MulExpression) and all(arg.variables() for arg in node.args)


def _power(node: Any) -> float | None:
    return float(getattr(node.p, "value", node.p)) if isinstance(node, Power) else None


def _part(part: Any) -> Any:
    part = rewritten(part, _known)
    return with_args(part, [_multiplied_out(side) for side in part.args])


def _known(node: Any) -> Any:
    """One node's spelling, where its letters can be kept."""
    if _power(node) == 0.5 and node.size == 1:
        factor, inner = factored(node.args[0])
        if isinstance(inner, cp.quad_over_lin) and inner.args[1].is_constant() and factor > 0:
            length = cp.norm(cp.vec(inner.args[0], "F"))
            return times(np.sqrt(factor / inner.args[1].value), length)
        if isinstance(inner, QuadForm) and inner.args[1].is_constant():
            root = semidefinite_factor(factor * dense(inner.args[1].value))
            if root is not None and root.size:
                return cp.norm(root.T @ cp.vec(inner.args[0], "F"))
    if not _is_product(node):
        return node
    (first, left), (second, right) = map(factored, node.args)
    elementwise, new = isinstance(node, cp.multiply), None
    if elementwise or node.size == 1:
        summed = (lambda terms: terms) if elementwise else cp.sum
        for one, other in ((left, right), (right, left)):
            if isinstance(other, cp.log) and _same(one, other.args[0]):
                new = -summed(cp.entr(other.args[0]))
        if _same(left, right):
            new = cp.square(right) if elementwise else cp.sum_squares(right)
    if node.size == 1 and not elementwise:
        if type(left) is MulExpression and left.args[1].is_constant():
            inner, vector = factored(left.args[0])
            if _same(vector, right):
                new = times(inner, _form(right, left.args[1]))
        elif type(right) is MulExpression and right.args[0].is_constant():
            matrix, vector = right.args
            if _same(left, vector):
                new = _form(vector, matrix)
    if new is None:
        return node
    new = new if new.shape == node.shape else cp.reshape(new, node.shape, "F")
    return times(first * second, new)


def _same(first: cp.Expression, second: cp.Expression) -> bool:
    """Whether two affine expressions have the same entries."""
    if not (first.size == second.size and first.is_affine() and second.is_affine()):
        return False
    variables = list({v.id: v for v in first.variables() + second.variables()}.values())
    one, other = (np.column_stack(_affine_map(side, variables)) for side in (first, second))
    return np.array_equal(one, other)


def _form(vector: cp.Expression, matrix: cp.Expression) -> cp.Expression:
    value = dense(matrix.value)
    if not np.array_equal(value, value.T):
        matrix = cp.Constant((value + value.T) / 2)
    return QuadForm(vector if vector.ndim == 1 else cp.vec(vector, "F"), matrix)


def _affine_map(node: cp.Expression, variables: list[cp.Variable]) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and offset of an affine expression, all flattened row by row."""
    point = {variable.id: np.zeros(variable.size) for variable in variables}
    offset, columns = np.array(dense(value_at(node, point))).ravel(), []  # a copy, not a view
    for entries in point.values():
        for position in range(len(entries)):
            entries[position] = 1
            columns.append(np.ravel(dense(value_at(node, point))) - offset)
            entries[position] = 0
    return np.transpose(columns), offset


def _degree(node: Any) -> float:
    if not node.variables():
        return 0
    if not node.args:
        return 1
    degrees = list(map(_degree, node.args))
    if isinstance(node, MulExpression):
        return sum(degrees)
    plain = isinstance(node, AffAtom) and not (isinstance(node, DivExpression) and degrees[1])
    return max(degrees) if plain and node.is_atom_affine() else np.inf


def _as_product(node: Any) -> Any:
    """A square of an affine expression, undone."""
    if not (node.args and node.args[0].is_affine() and node.args[0].variables()):
        return node
    first, rest = node.args[0], node.args[1:]
    if isinstance(node, QuadForm) and rest[0].is_constant():
        return cp.sum(cp.multiply(cp.vec(first, "F"), rest[0] @ cp.vec(first, "F")))
    if isinstance(node, cp.quad_over_lin) and node.size == 1 and rest[0].is_constant():
        return cp.sum(cp.multiply(first, first)) / rest[0]
    return cp.multiply(first, first) if _power(node) == 2 else node


def _multiplied_out(side: cp.Expression) -> cp.Expression:
    """A scalar whose remaining products become one quadratic form in the variables' entries."""
    if side.size > 1 or not _is_doubtful(side):
        return side
    terms = list(summands(side))
    # A cross term is convex only together with the squares beside it.
    for spelled in (terms, [rewritten(term, _as_product) for term in terms]):
        if not (products := [term for term in spelled if _degree(term) == 2]):
            return side
        variables = total(products).variables()
        matrix = reduce(np.add, (_bordered(term, variables) for term in products))
        matrix = (matrix + matrix.T) / 2
        sign = -1.0 if np.trace(matrix[:-1, :-1]) < 0 else 1.0
        if semidefinite_factor(sign * matrix[:-1, :-1]) is not None:
            break
    rest = [term for term, same in zip(terms, spelled, strict=True) if _degree(same) != 2]
    entries = cp.hstack([cp.vec(variable, "C") for variable in variables])
    if matrix[-1].any():
        rest.append(2 * matrix[-1, :-1] @ entries + matrix[-1, -1])
    factor, written = factored(products[0])
    if len(products) == 1 and sign * factor > 0 and not matrix[-1].any():
        form = Form(matrix[:-1, :-1] / factor, written)
        return total([*rest, times(factor, QuadForm(entries, form))])
    entries = variables[0] if len(variables) == 1 and variables[0].ndim == 1 else entries
    return total([*rest, times(sign, QuadForm(entries, cp.Constant(sign * matrix[:-1, :-1])))])


def _bordered(term: cp.Expression, variables: list[cp.Variable]) -> np.ndarray:
    """The B for which a quadratic term is (x, 1)' B (x, 1)."""
    products: dict[cp.Variable, Any] = {}

    def held(node: Any) -> Any:
        if not _is_product(node):
            return node
        products[stand_in := cp.Variable(node.shape)] = node
        return stand_in

    (weights,), constant = _affine_map(rewritten(term, held), [*products, *variables])
    ends = np.cumsum([stand_in.size for stand_in in products])
    *shares, linear = np.split(weights, ends)
    matrix = np.zeros((len(linear) + 1,) * 2)
    matrix[-1] = np.append(linear, constant)
    for product, share in zip(products.values(), shares, strict=True):
        left, right = (np.column_stack(_affine_map(arg, variables)) for arg in product.args)
        if isinstance(product, cp.multiply):
            matrix += (share[:, None] * left).T @ right
            continue
        inner = product.args[0].shape[-1]
        left, right = left.reshape(-1, inner, len(matrix)), right.reshape(inner, -1, len(matrix))
        share = share.reshape(len(left), -1)
        matrix += np.einsum("ik,ijp,jkq->pq", share, left, right, optimize=True)
    return matrix
