"""Whether a problem depends on a block's weights, found by stating it under other weights."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.expressions.leaf import Leaf

from twinopt.blocks.features import FeatureConstant
from twinopt.data.samples import Samples
from twinopt.kernels.spaces import Space


def depends_on_weights(
    problem: cp.Problem, block: Samples, restate: Callable[[Any], cp.Problem]
) -> bool:
    """`restate` states the problem with its blocks changed."""

    def stated(change: Callable[[Samples], Samples]) -> cp.Problem:
        return restate(lambda entry: change(entry) if entry.tag == block.tag else entry)

    def doubled(entry: Samples) -> Samples:
        return entry.repeated(np.full(len(entry), 2))

    prices = (c for c in problem.constants() if type(c) is cp.Constant and c.shape == (len(block),))
    if any(np.isinf(price.value).all() for price in prices):
        return True  # no weight changes an infinite price
    if any(getattr(constant, "of_block", -1) == block.tag for constant in problem.constants()):
        return True  # one of its weighted sums is there to be seen
    if not same_statement(problem, stated(Samples.reweighted)):
        return True
    if len(block) > 1 or block.row_weights[0] % 1 == 0:
        return False
    # A lone row's share is one whatever it weighs, so the question is put with two.
    try:
        return not same_statement(
            stated(doubled), stated(lambda entry: doubled(entry).reweighted())
        )
    except ValueError:  # an array that was prepared for one row
        return False


def same_statement(first: Any, second: Any) -> bool:
    """Whether two problems, or parts of them, are written alike on the same numbers."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(same_statement, first, second))
    if sp.issparse(first):
        return first.shape == second.shape and not (first != second).nnz
    if (parts := _parts(first)) is not None:
        return same_statement(parts, _parts(second))
    return np.array_equal(first, second)


def _parts(node: Any) -> list[Any] | None:
    """What a node is made of, apart from its id and its name."""
    if isinstance(node, FeatureConstant):
        return [node.shape, node.features.map._replace(path=None)]
    if isinstance(node, cp.Variable):
        return [node.shape, list(node.attributes.values())]
    if isinstance(node, Leaf):
        return [node.value]
    if isinstance(node, cp.Problem):
        return [node.objective, node.constraints]
    if isinstance(node, cp.Constraint):
        return [node.args, node.get_data()[:-1]]
    if isinstance(node, cp.Expression | cp.Minimize | cp.Maximize):
        return [node.args, node.get_data()]
    return [node.X] if isinstance(node, Space) else None
