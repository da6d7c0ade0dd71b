"""What DAGs and trees share: an order of the classes, and nodes that can be inspected."""

from typing import Any, NamedTuple

import numpy as np

from twinopt.data.training import TrainingSet
from twinopt.families.binary import BinaryFamily, Plan
from twinopt.fitting.classifier import Rule
from twinopt.multiclass import geometry
from twinopt.multiclass.paths import Contest, Elimination
from twinopt.multiclass.strategy import Strategy
from twinopt.numerics import memory

_RANKINGS = {
    "gap": geometry.mean_gaps,
    "radius": lambda data: geometry.enclosing_balls(data)[1],
    "volume": geometry.log_volumes,
}


class Node(NamedTuple):
    """The two groups of classes that a node chooses between."""

    left: tuple
    right: tuple


def check_order(order: Any, names: tuple[str, ...]) -> None:
    named = isinstance(order, str) and order in names
    if not (order is None or named or np.ndim(order) == 1):
        allowed = ", ".join(map(repr, names))
        raise ValueError(f"order must be None, {allowed} or a list of classes, not {order!r}.")


def class_list(order: Any, data: TrainingSet) -> list[int]:
    """Class codes in the order asked for. The data's own order settles what that leaves open."""
    if order is None:
        return data.order.tolist()
    if isinstance(order, str):
        merit = geometry.settled(_RANKINGS[order](data), 6)  # a ball is only as exact as its solver
        return data.order[np.argsort(-merit[data.order], kind="stable")].tolist()
    code_of = {label: code for code, label in enumerate(data.classes.tolist())}
    codes = [code_of[label] for label in order if label in code_of]  # a fold may lack a class
    if sorted(codes) != list(code_of.values()):
        raise ValueError(f"order must name each of the classes {list(code_of)} once: {order!r}.")
    return codes


def contest(model: BinaryFamily, plan: Plan, one: list[int], other: list[int]) -> Contest:
    """Plan a node. As in a binary fit, the side with the earlier label is the negative one."""
    left, right = sorted([sorted(one), sorted(other)])
    rank = np.argsort(plan.training.order)
    left_leads = bool(rank[left].min() < rank[right].min())
    return Contest(left, right, model.add_pair(plan, left, right), left_leads)


class Hierarchy(Strategy):
    def _eliminations(self, plan: Plan) -> Elimination:
        raise NotImplementedError

    def arrange(self, plan: Plan) -> Rule:
        self.graph_ = self._eliminations(plan)
        contests = self.graph_.contests
        return contests[0].rule if len(contests) == 1 else self.graph_

    @property
    def nodes_(self) -> list[Node]:
        """Each node's `left` and `right` classes. A node comes after all that lead to it."""
        self.require_fit()
        return [Node(self._labels(c.left), self._labels(c.right)) for c in self.graph_.contests]

    def decision_path(self, X: Any) -> np.ndarray:
        """Which of `nodes_` each sample visits, as booleans of shape (n_samples, n_nodes)."""
        self.require_fit()
        samples, nodes = (X.shape[0] if hasattr(X, "shape") else len(X)), len(self.graph_.contests)
        memory.require(samples * nodes / 4, "The table of paths", "Pass fewer rows at a time.")
        return self.evaluate(X, lambda points: self.graph_.visits(self.surfaces_, points))
