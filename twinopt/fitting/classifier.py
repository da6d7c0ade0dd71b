"""Estimators that score each class, and the rule that a model's own `decide` makes."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from twinopt.data.inputs import Inputs, check_weights
from twinopt.data.labels import check_comparable, check_labels, scored_rows
from twinopt.data.training import TrainingSet
from twinopt.errors import FormulationError
from twinopt.fitting.estimator import Estimator
from twinopt.fitting.surface import Surface, gathered
from twinopt.kernels.basis import Points


class Rule(Protocol):
    @property
    def signed(self) -> list[tuple[int, float]]:
        """The surfaces that it reads, each with the sign in which it is shown."""

    def scores(self, surfaces: list[Surface], points: Points) -> np.ndarray:
        """One row per option; the highest wins. With two options, each is minus a distance."""


@dataclass
class Decided:
    """A choice among some options, by a model's `decide`."""

    model: Any
    signed: list[tuple[int, float]]
    options: int

    def scores(self, surfaces: list[Surface], points: Points) -> np.ndarray:
        scores = np.asarray(self.model.decide(*gathered(surfaces, self.signed, points)), float)
        if self.options == 2 and scores.shape in ((len(points),), (len(points), 1)):
            scores = scores.reshape(-1, 1) * [0, 1]
        if scores.shape != (len(points), self.options):
            raise FormulationError(
                f"{type(self.model).__name__}.decide gave the shape {scores.shape} for "
                f"{len(points)} samples. It must give a score for each of {self.options} classes."
            )
        if self.options > 2:
            return scores.T.copy()
        lead = scores[:, 1] - scores[:, 0]
        return -np.logaddexp(0, [lead, -lead])  # distances that differ by exactly the lead


def accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """The weighted share of the labelled rows that a fitted classifier gets right."""
    predicted = np.asarray(estimator.predict(X))
    y = check_labels(estimator, y, len(predicted), warn=False)
    weights = check_weights(sample_weight, len(y))
    rows = scored_rows(y, estimator.classes_, estimator.family.semi_supervised)
    if not weights[rows].any():
        raise ValueError("There is nothing to score: every row is unlabelled or has no weight.")
    check_comparable(y[rows], estimator.classes_)
    return float(np.average(predicted[rows] == y[rows], weights=weights[rows]))


def decided(estimator: Any, X: Any) -> np.ndarray:
    """The classes that a classifier's own `decision_function` favours."""
    scores, classes = np.asarray(estimator.decision_function(X)), estimator.classes_
    if len(classes) == 2 and scores.shape[1:] in ((), (1,)):
        return classes[(scores.ravel() > 0).astype(int)]
    if scores.shape[1:] != (len(classes),):
        raise ValueError(
            f"{type(estimator).__name__}.decision_function gave the shape {scores.shape}, and "
            f"predict needs a score for each of the {len(classes)} classes. Override predict too."
        )
    return classes[scores.argmax(axis=1)]


class Classifier(ClassifierMixin, Estimator):
    """List this before `Family` for a family of classifiers. Its `decide` scores the classes.

    With `target_type = "matrix"` it takes several labels a row, and predicts those that score
    above zero. Given one label a row, `cut` sees a column for each class, and the highest wins.

    Attributes
    ----------
    classes_ : ndarray
    rule_ : Rule, optional
        `cut` may set it, to choose among the classes by another rule than `decide`.
    """

    rule_: Rule | None = None
    target_type: Any = "classes"
    indicator_type_: Any = None  # that of y's entries, if y was a matrix of labels

    def training_set(self, inputs: Inputs) -> TrainingSet:
        if self.target_type == "matrix":
            y = np.asarray(inputs.y)
            self.indicator_type_ = y.dtype if y.ndim == 2 else None
            self.classes_ = np.arange(y.shape[-1])  # one label a row will replace them
        return super().training_set(inputs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.target_type == "matrix"
        tags.target_tags.multi_output = False
        return tags

    def signed_surfaces(self) -> list[tuple[int, float]]:
        every = super().signed_surfaces()
        return self.rule_.signed if self.rule_ else every

    def scores_at(self, points: Points) -> np.ndarray:
        """One row per class. An exact tie goes to the first class in the data's own order."""
        rule = self.rule_ or Decided(self, self.signed_surfaces(), len(self.classes_))
        scores, order = rule.scores(self.surfaces_, points), self.class_order_
        winners = (order[scores[order].argmax(axis=0)], np.arange(len(points)))
        scores[winners] = np.nextafter(scores[winners], np.inf)
        return scores

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, positive for `classes_[1]`. For more, one score per class."""
        if self.indicator_type_ is not None:
            return self.decisions(X)
        scores = self.evaluate(X, self.scores_at)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class that `decision_function` favours for each row, as the labels were given."""
        if self.indicator_type_ is not None:
            return (self.decision_function(X) > 0).astype(self.indicator_type_)
        if getattr(self.decision_function, "__func__", None) is not Classifier.decision_function:
            return decided(self, X)
        codes = self.evaluate(X, lambda points: self.scores_at(points).argmax(axis=0))
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A semi-supervised model leaves unlabelled rows out of it."""
        if self.indicator_type_ is not None:
            return super().score(X, y, sample_weight)
        return accuracy(self, X, y, sample_weight)

    def is_support(self, X: Any, y: Any) -> np.ndarray:
        """Which of any labelled rows lie on a margin, or on its wrong side.

        The fit's own support vectors are in `solutions_`, as each record's `active`.
        """

        def pressing(points: Points) -> np.ndarray:
            """For each class, whether a sample there would press on some surface."""
            pressed = np.zeros((len(self.classes_), len(points)), bool)
            for surface in self.surfaces_:
                pressed[surface.near] |= surface.supported_by(points, near=True)
                pressed[surface.far] |= surface.supported_by(points, near=False)
            return pressed

        pressed = self.evaluate(X, pressing)
        return (pressed & (check_labels(self, y, len(pressed))[:, None] == self.classes_)).any(
            axis=1
        )
