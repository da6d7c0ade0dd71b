"""The binary tree of contests between groups of classes."""

from dataclasses import KW_ONLY, dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np

from twinopt.families.binary import Plan
from twinopt.families.margin import MarginClassifier
from twinopt.families.projection import ProjectionClassifier
from twinopt.families.twin import TwinClassifier
from twinopt.fitting.running import solve_all
from twinopt.fitting.subproblem import Subproblem
from twinopt.kernels.basis import over_points
from twinopt.multiclass import geometry, splits
from twinopt.multiclass.hierarchy import Hierarchy, check_order, class_list, contest
from twinopt.multiclass.paths import Contest, Elimination

#: The most classes whose splits are all tried: 32,767 distances, or 15 binary fits.
_EXHAUSTIVE = {"distance": 16, "error": 5}


@dataclass(repr=False, eq=False)
class BinaryTree(Hierarchy):
    """K - 1 nodes, each a binary model between two groups of classes; a sample descends one path.

    Source: Ding, Zhang, Zhang and An (2018). The variants are reconstructed from its prose:
    "kmeans" after Nie et al., "partial" with `balance_penalties` after Xie et al., "radius" and
    "volume" after Li Qiulin et al., and "distance" and "error" after Shao et al.

    Parameters
    ----------
    model : formulation
        It is never fitted or changed. Search its parameters as `model__C` and so on.
    split : "kmeans", "balanced", "partial", "distance" or "error"
        "kmeans" runs 2-means on the class means. "balanced" halves the list of classes, and
        "partial" takes off its first. "distance" tries every split for the farthest group means,
        and "error" for the least training error; nodes of over 16 and 5 classes use 2-means.
    order : list of classes, "radius" or "volume", optional
        The list: by default heaviest first, or else by the largest enclosing ball in feature
        space or bounding box in input space. The other splits use it only to break ties.
    balance_penalties : bool
        Scale each hinge's weight by n / (2 n_pushed), where a node's samples weigh n and those in
        the hinge n_pushed. It needs twin planes or axes with a parameter `C`, or one margin.

    Attributes
    ----------
    classes_, certificate_, sides_, nodes_
    order_ : ndarray
        The list of classes.
    """

    _: KW_ONLY
    split: Literal["kmeans", "balanced", "partial", "distance", "error"] = "kmeans"
    order: Any = None
    balance_penalties: bool = False

    def check_parameters(self) -> None:
        super().check_parameters()
        check_order(self.order, ("radius", "volume"))
        pushes = isinstance(self.model, TwinClassifier | ProjectionClassifier)
        has_penalty = pushes and hasattr(self.model, "C")
        if self.balance_penalties and not (has_penalty or isinstance(self.model, MarginClassifier)):
            raise TypeError(
                "balance_penalties needs one margin, or planes or axes whose penalty is named C; "
                f"{type(self.model).__name__} has neither."
            )

    def _eliminations(self, plan: Plan) -> Elimination:
        codes = class_list(self.order, plan.training)
        self.order_ = plan.training.classes[codes]
        contests, groups = [], [codes]
        for group in groups:  # which grows, so that a deep tree needs no recursion
            if len(group) > 1:
                halves = _halves(group, self._split(plan, group))
                contests.append(self._contest(plan, *halves))
                groups += halves
        return Elimination(len(codes), contests)

    def _contest(self, plan: Plan, one: list[int], other: list[int]) -> Contest:
        start = len(plan)
        node = contest(self.model, plan, one, other)
        if self.balance_penalties:
            for problem in plan[start:]:
                _balance(problem, plan)
        return node

    def _split(self, plan: Plan, group: list[int]) -> np.ndarray:
        size = len(group)
        if self.split == "partial" or size == 2:
            return splits.leading(size, 1)
        if self.split == "balanced":
            return splits.leading(size, (size + 1) // 2)
        between = geometry.moments(plan.training)[0][np.ix_(group, group)]
        if size > _EXHAUSTIVE.get(self.split, 0):
            return splits.two_means(between)
        candidates = splits.by_distance(between, geometry.class_totals(plan.training)[group])
        if self.split == "distance":
            return candidates[0]
        return self._least_error(plan, group, candidates)

    def _least_error(self, plan: Plan, group: list[int], candidates: np.ndarray) -> np.ndarray:
        rows, errors = plan.training.rows_of(group), []
        for candidate in candidates:
            trial = Plan(plan.samples)
            node = self._contest(trial, *_halves(group, candidate))
            errors.append(_training_error(trial, node, rows))
            if errors[-1] == 0:  # ties go to the earlier candidate
                break
        return candidates[geometry.settled(errors).argmin()]


def _halves(group: list[int], split: np.ndarray) -> list[list[int]]:
    return [list(compress(group, split)), list(compress(group, ~split))]


def _training_error(trial: Plan, node: Contest, rows: np.ndarray) -> float:
    data, surfaces = trial.training, [outcome.surface for outcome in solve_all(trial)]
    functions = [function for surface in surfaces for function in surface.functions]
    left = over_points(functions, data.X[rows], lambda at: node.outcome(surfaces, at)[0][0])
    return np.average(left != np.isin(data.codes[rows], node.left), weights=data.weights[rows])


def _balance(problem: Subproblem, plan: Plan) -> None:
    near, far = (plan.samples.of_classes(g).weights.sum() for g in (problem.near, problem.far))
    model = problem.model
    if isinstance(model, MarginClassifier):  # whose one hinge holds both groups
        (block,) = problem.blocks
        weights = block.weights * (near + far) / (2 * np.where(block.y > 0, near, far))
        problem.blocks = (block.changed(row_weights=weights),)
    else:
        problem.model = model.with_parameters(C=model.C * (near + far) / (2 * far))
