"""The general invariant problem, with a latent group element for each sample."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from twinopt.data.inputs import Inputs
from twinopt.data.parameters import Count, check_parameters
from twinopt.data.training import TrainingSet
from twinopt.data.views import MAIN, Mapped
from twinopt.families.twin import TwinClassifier
from twinopt.fitting.reuse import Reuse
from twinopt.fitting.subproblem import Subproblem
from twinopt.fitting.tracing import ByReads
from twinopt.invariance.elements import each_by_its_own
from twinopt.invariance.losses import class_losses, refuse
from twinopt.invariance.wrapper import GroupWrapper
from twinopt.kernels.basis import Points
from twinopt.kernels.functions import Rows

_TIE = 1e-9  # losses are of the order of the margin, 1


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

    def _fit_planes(self, data: TrainingSet, reuse: Reuse, forms: ByReads) -> None:
        model = self.model_.fit_training_set(data, reuse)
        # The solutions were kept, so these problems are stated but not solved again.
        problems = model.problems_of(data, reuse)
        if len(problems) > len(model.surfaces_):
            refuse(problems[0], "is solved in several stages")
        self._losses = [
            class_losses(problem, plane.functions[0].intercept, forms)
            for problem, plane in zip(problems, model.surfaces_, strict=True)
        ]

    def _class_losses(self, points: Points) -> np.ndarray:
        """What each sample would pay in each class."""
        totals = np.zeros((len(self.model_.classes_), len(points)))
        for plane, losses in zip(self.model_.surfaces_, self._losses, strict=True):
            values = plane.values(points)
            for loss in losses:
                totals[loss.code] += loss(values)
        return totals

    def _losses_under(self, index: int, X: Rows) -> np.ndarray:
        return self.model_.evaluate(self._elements[index](X), self._class_losses).T

    def _alternate(self, inputs: Inputs) -> TrainingSet:
        """Returns the training set of the last fit."""
        check_parameters(self)
        if not isinstance(self.model, TwinClassifier):
            raise ValueError(
                f"model of LatentGroup must be a model of twin planes, such as TBSVM(), not "
                f"{self.model!r}. Use VirtualSV or an invariant kernel, which take any model."
            )
        if inputs.extra or self.model.resamples:
            raise ValueError(
                "LatentGroup gives each of X's rows an element, so its model may have no other "
                "rows. Use VirtualSV or an invariant kernel, which take any model."
            )
        self.model_ = clone(self.model)
        data = self.model_.training_set(inputs)
        X, space, rows = data.X, data.space, np.arange(len(data.codes))
        chosen, objectives = np.zeros_like(rows), []
        reuse, forms = Reuse(ByReads(), ByReads()), ByReads()
        while True:
            self._fit_planes(data, reuse, forms)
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
            view = Mapped(space.holding(space.basis.lens(moved), rows))
            data = replace(data, X=moved, views={MAIN: view})
            reuse = Reuse(reuse.statements, ByReads(), starts=reuse.starts)
        self.objectives_, self.n_iter_ = np.array(objectives), len(objectives)
        self.elements_ = np.zeros(inputs.X.shape[0], int)
        self.elements_[data.origin] = chosen
        return data

    def _fit(self, inputs: Inputs) -> None:
        self._alternate(inputs)

    def _problems(self, inputs: Inputs) -> list[Subproblem]:
        data = self._alternate(inputs)
        return self.model_.problems_of(data)

    def _scores(self, X: Any) -> np.ndarray:
        """Minus each class's least loss. A tie goes to the first class in the data's own order."""
        X, order = self._samples(X), self.model_.class_order_
        scores = -self._losses_under(0, X)
        for index in range(1, len(self._elements)):
            np.maximum(scores, -self._losses_under(index, X), out=scores)
        winners = (order[scores[order].argmax(axis=0)], np.arange(X.shape[0]))
        scores[winners] = np.nextafter(scores[winners], np.inf)
        return scores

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
