"""Formulations that set one group of classes against another, and the plain ways to use them."""

from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from twinopt.families.estimator import Classifier
from twinopt.families.formulation import Formulation
from twinopt.families.plan import Plan
from twinopt.families.rules import Farthest, Nearest, Rule, Voting


class BinaryFormulation(Classifier, Formulation):
    """Groups of classes go by their codes: one, or a list."""

    #: Whether its loss ends at |f| = 1, which puts the raw values of all its planes on one scale.
    has_margin: ClassVar[bool] = True

    def _side(self, plan: Plan, near: Any, far: Any, second: bool = False) -> int:
        """Plan one shape that is near one group and far from the other."""
        raise NotImplementedError

    def _pair(self, plan: Plan, negative: Any, positive: Any) -> Rule:
        """Plan a choice between two groups."""
        first = self._side(plan, positive, negative)
        return Nearest([self._side(plan, negative, positive, second=True), first])

    def _plan(self, plan: Plan) -> Rule:
        return one_vs_one(self, plan)


def others(plan: Plan, *codes: int) -> np.ndarray:
    return np.delete(np.arange(len(plan.data.classes)), codes)


def all_pairs(model: BinaryFormulation, plan: Plan) -> dict[tuple[int, int], Rule]:
    pairs = combinations(range(len(plan.data.classes)), 2)
    return {pair: model._pair(plan, *pair) for pair in pairs}


def one_vs_one(model: BinaryFormulation, plan: Plan) -> Rule:
    pairs = all_pairs(model, plan)
    return pairs[0, 1] if len(pairs) == 1 else Voting(len(plan.data.classes), pairs)


def _with_raw_distances(model: BinaryFormulation, plan: Plan) -> Any:
    """The model as it serves where three or more planes are compared at once.

    Divided by ||w||, the plane of a class that could not be split off is far from every sample.
    """
    if len(plan.data.classes) > 2 and getattr(model, "distance", None) == "auto":
        return model._with(distance="raw")
    return model


def one_vs_all(model: BinaryFormulation, plan: Plan) -> Rule:
    codes = range(len(plan.data.classes))
    if model.has_margin:
        model = _with_raw_distances(model, plan)
    return Nearest([model._side(plan, code, others(plan, code)) for code in codes])


def all_vs_one(model: BinaryFormulation, plan: Plan) -> Rule:
    model, codes = _with_raw_distances(model, plan), range(len(plan.data.classes))
    return Farthest([model._side(plan, others(plan, code), code) for code in codes])
