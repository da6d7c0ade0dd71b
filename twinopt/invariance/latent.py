"""The general invariant problem, with a latent group element for each sample."""

import warnings
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from twinopt.families.estimator import decided
from twinopt.families.inputs import Inputs
from twinopt.families.parameters import Count, check_parameters
from twinopt.families.plan import Plan, over_points
from twinopt.families.samples import TrainingSet
from twinopt.families.subproblem import Subproblem
from twinopt.families.twin import TwinClassifier
from twinopt.families.workspace import Workspace
from twinopt.invariance.elements import each_by_its_own
from twinopt.invariance.losses import class_losses, refuse
from twinopt.invariance.wrapper import GroupWrapper, arguments
from twinopt.kernels.basis import Points
from twinopt.kernels.functions import Rows
from twinopt.kernels.spaces import KernelSpace, Space, SurfaceSpace
from twinopt.numerics.store import Store

_TIE = 1e-9  # losses are of the order of the margin, 1


def _holding(space: Space, X: Rows) -> Space:
    """Other rows, among the same functions: the kernel and any finite basis stay as they are."""
    if isinstance(space, KernelSpace):
        return KernelSpace(X, space.kernel)
    moved = copy(space)
    moved.X, moved.shared, moved.factored = X, Store(), Store()
    if isinstance(space, SurfaceSpace):  # its norms come from the rows that are its basis
        vars(moved)["function"] = space.function
    return moved


def _planned(model: TwinClassifier, plan: Plan) -> list[list[Subproblem]]:
    model._plan(plan)
    return [plan.problems(index) for index in range(len(plan.tasks))]


@dataclass(repr=False, eq=False)
class LatentGroup(GroupWrapper):
    """Minimise the summed objectives of all planes over the planes and one element per sample.

    From the identity, it alternates between fitting the planes and giving each sample the element
    with the least loss, until none changes. The objective never rises, and the result is a local
    minimum. A new sample takes the class and the element with the least loss.

    Source: Xu, Zhou and Huang (2024), problem (5). Provenance: printed; solver reconstructed.

    Parameters
    ----------
    model : TwinClassifier
        Each sample's loss is read from its primal, and must depend only on its class and planes.
    group : Group or list of functions
    max_iter : int
        The most fits of the planes.

    Attributes
    ----------
    model_ : TwinClassifier
        The last fit, to the transformed rows.
    elements_ : ndarray of shape (n_samples,)
        Each training row's element, as a position in the group. 0 is the identity.
    objectives_ : ndarray of shape (n_iter_,)
        The summed objective after each fit.
    n_iter_ : int
    certificate_ : Certificate
        That the planes are optimal for `elements_`.
    """

    model: Any
    group: Any
    max_iter: Count = 100

    def _fit_planes(self, data: TrainingSet, workspace: Workspace, statements: Workspace) -> None:
        model = self.model_
        model._fit_to(data, workspace)
        self._losses = []
        # The workspace kept the solutions, so these problems are stated but not solved again.
        planned = _planned(model, Plan(data, workspace))
        for stages, plane in zip(planned, model._shapes, strict=True):
            if len(stages) > 1:
                refuse(stages[0], "is solved in several stages")
            self._losses.append(class_losses(stages[0], plane.functions[0].intercept, statements))

    def _class_losses(self, points: Points) -> np.ndarray:
        """What each sample would pay in each class."""
        totals = np.zeros((len(self.model_.classes_), len(points)))
        for plane, losses in zip(self.model_._shapes, self._losses, strict=True):
            values = plane.values(points)
            for loss in losses:
                totals[loss.code] += loss(values)
        return totals

    def _losses_under(self, index: int, X: Rows) -> np.ndarray:
        return over_points(self.model_._basis, self._elements[index](X), self._class_losses)

    def _alternate(self, inputs: Inputs) -> TrainingSet:
        """Returns the training set of the last fit."""
        check_parameters(self)
        if not isinstance(self.model, TwinClassifier):
            raise ValueError(
                f"model of LatentGroup must be a model of twin planes, such as TBSVM(), not "
                f"{self.model!r}. Use VirtualSV or an invariant kernel, which take any model."
            )
        self.model_ = clone(self.model)
        data = self.model_._training_set(*arguments(inputs))
        X, space, rows = data.X, data.space, np.arange(len(data.codes))
        chosen, objectives = np.zeros_like(rows), []
        workspace, statements = Workspace(), Workspace()
        while True:
            self._fit_planes(data, workspace, statements)
            objectives.append(self.model_.certificate_.primal)
            indices = range(len(self._elements))
            losses = np.array([self._losses_under(i, X)[data.codes, rows] for i in indices])
            improves = losses.min(axis=0) < losses[chosen, rows] - _TIE
            if not improves.any():
                break
            if len(objectives) == self.max_iter:
                message = f"{improves.sum()} samples were still changing their element at max_iter."
                warnings.warn(message, ConvergenceWarning, stacklevel=4)
                break
            chosen = np.where(improves, losses.argmin(axis=0), chosen)
            moved = each_by_its_own(self._elements, chosen, X)
            data = replace(data, X=moved, space=_holding(space, moved))
            workspace = Workspace(programs=workspace.programs, starts=workspace.starts)
        self.objectives_, self.n_iter_ = np.array(objectives), len(objectives)
        self.elements_ = np.zeros(inputs.X.shape[0], int)
        self.elements_[data.origin] = chosen
        return data

    def _fit(self, inputs: Inputs) -> None:
        self._alternate(inputs)

    def _problems(self, inputs: Inputs) -> list[Subproblem]:
        data = self._alternate(inputs)
        return [stages[0] for stages in _planned(self.model_, Plan(data))]

    def _scores(self, X: Any) -> np.ndarray:
        """Minus each class's least loss. A tie goes to the first class in the data's own order."""
        X, order = self._samples(X), self.model_._order
        scores = -self._losses_under(0, X)
        for index in range(1, len(self._elements)):
            np.maximum(scores, -self._losses_under(index, X), out=scores)
        winners = (order[scores[order].argmax(axis=0)], np.arange(X.shape[0]))
        scores[winners] = np.nextafter(scores[winners], np.inf)
        return scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the least loss under any element."""
        return decided(self, X)

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, positive for `classes_[1]`. For more, minus each class's least loss."""
        scores = self._scores(X)
        return scores[1] - scores[0] if len(scores) == 2 else scores.T

    def aligned(self, X: Any) -> Rows:
        """Each row, transformed by the element that its prediction rests on."""
        X = self._samples(X)
        least = [self._losses_under(index, X).min(axis=0) for index in range(len(self._elements))]
        return each_by_its_own(self._elements, np.argmin(least, axis=0), X)

    def plane_values(self, X: Any) -> np.ndarray:
        """The signed f_k at the `aligned` rows."""
        rows = self.aligned(X)
        return self.model_.plane_values(rows)
