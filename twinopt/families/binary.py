"""Families that set one group of classes against another, and the plain ways to use them."""

from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from twinopt.data.parameters import second_sides
from twinopt.data.samples import Samples
from twinopt.families.rules import Farthest, Nearest, Voting
from twinopt.fitting.classifier import Classifier, Decided, Rule
from twinopt.fitting.family import Family
from twinopt.fitting.subproblem import Subproblem


class Plan(list[Subproblem]):
    """The sub-problems of a classifier, as they are gathered. Rules know them by their indices."""

    def __init__(self, samples: Samples) -> None:
        super().__init__()
        self.samples, self.training = samples, samples.training
        self.codes = range(len(self.training.classes))

    def add(self, problem: Subproblem) -> int:
        self.append(problem)
        return len(self) - 1

    def others(self, *codes: int) -> np.ndarray:
        return np.delete(self.codes, codes)


class Planned(Classifier):
    """A classifier whose sub-problems come with the rule that reads them."""

    def arrange(self, plan: Plan) -> Rule:
        """Add the sub-problems to the plan, and return their rule."""
        raise NotImplementedError

    def cut(self, samples: Samples) -> Plan:
        self.rule_ = self.arrange(plan := Plan(samples))
        return plan


def on_side(model: Family, second: bool) -> Any:
    """The model with `p2` in the place of each `p` if this is a pair's second side."""
    twins = second_sides(type(model))
    set_apart = {
        n[:-1]: getattr(model, n) for n in twins if second and getattr(model, n) is not None
    }
    return model.with_parameters(**dict.fromkeys(twins), **set_apart)


class BinaryFamily(Planned, Family):
    """The families that a multiclass strategy takes. Groups of classes go by their codes."""

    #: Whether its loss ends at |f| = 1, which puts the raw values of all its planes on one scale.
    has_margin: ClassVar[bool] = True

    def side_blocks(self, plan: Plan, near: Any, far: Any) -> tuple[Samples, ...]:
        """The blocks of one surface that is near one group and far from the other."""
        return plan.samples.of_classes(near), plan.samples.of_classes(far)

    def add_side(self, plan: Plan, near: Any, far: Any, second: bool = False) -> int:
        """Plan that surface, and return its index."""
        name = f"{plan.training.name_of(near)} against {plan.training.name_of(far)}"
        blocks = self.side_blocks(plan, near, far)
        return plan.add(Subproblem(on_side(self, second), blocks, name, near, far))

    def add_pair(self, plan: Plan, negative: Any, positive: Any) -> Rule:
        """Plan a choice between two groups."""
        first = self.add_side(plan, positive, negative)
        second = self.add_side(plan, negative, positive, second=True)
        return self.own_rule(Nearest([(second, 1.0), (first, 1.0)]), 2)

    def own_rule(self, default: Rule, options: int) -> Rule:
        """The default, unless the model has a `decide`."""
        return Decided(self.with_parameters(), default.signed, options) if self.decides else default

    def arrange(self, plan: Plan) -> Rule:
        return one_vs_one(self, plan)


def all_pairs(model: BinaryFamily, plan: Plan) -> dict[tuple[int, int], Rule]:
    return {pair: model.add_pair(plan, *pair) for pair in combinations(plan.codes, 2)}


def one_vs_one(model: BinaryFamily, plan: Plan) -> Rule:
    pairs = all_pairs(model, plan)
    return pairs[0, 1] if len(pairs) == 1 else Voting(len(plan.codes), pairs)


def _with_raw_distances(model: BinaryFamily, plan: Plan) -> BinaryFamily:
    """The model as it serves where three or more planes are compared at once.

    Divided by ||w||, the plane of a class that could not be split off is far from every sample.
    """
    if len(plan.codes) > 2 and getattr(model, "distance", None) == "auto":
        return model.with_parameters(distance="raw")
    return model


def one_vs_all(model: BinaryFamily, plan: Plan) -> Rule:
    model = _with_raw_distances(model, plan) if model.has_margin else model
    signed = [(model.add_side(plan, code, plan.others(code)), 1.0) for code in plan.codes]
    return model.own_rule(Nearest(signed), len(signed))


def all_vs_one(model: BinaryFamily, plan: Plan) -> Rule:
    model = _with_raw_distances(model, plan)
    signed = [(model.add_side(plan, plan.others(code), code), 1.0) for code in plan.codes]
    return model.own_rule(Farthest(signed), len(signed))
