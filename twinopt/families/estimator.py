"""The scikit-learn contract, written once for formulations and for strategies over them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from twinopt.families.columns import in_fitted_order
from twinopt.families.inputs import check_inputs, check_samples, check_weights, training_set
from twinopt.families.labels import check_comparable, check_labels, scored_rows
from twinopt.families.parameters import check_parameters
from twinopt.families.plan import Plan, over_points
from twinopt.families.privileged import as_privileged_array
from twinopt.families.rules import Rule
from twinopt.families.samples import TrainingSet
from twinopt.families.subproblem import Subproblem
from twinopt.families.workspace import Workspace
from twinopt.kernels.basis import Basis, Points
from twinopt.numerics.threads import single_threaded_blas

if TYPE_CHECKING:
    from twinopt.families.formulation import Formulation


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """A fit that fails or is interrupted leaves the earlier one usable."""
    before = vars(estimator).copy()
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any, semi_supervised: bool) -> float:
    """The weighted share of the labelled rows that a fitted classifier gets right."""
    predicted = np.asarray(estimator.predict(X))
    y = check_labels(estimator, y, len(predicted), warn=False)
    weights = check_weights(sample_weight, len(y))
    rows = scored_rows(y, estimator.classes_, semi_supervised)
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


class Estimator(BaseEstimator):
    """Plans a fit's sub-problems, solves them, and keeps their shapes."""

    _basis: Basis

    @property
    def _formulation(self) -> "Formulation":
        raise NotImplementedError

    def _plan(self, plan: Plan) -> Any:
        """Add the tasks, and return the rule that will read their shapes."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_parameters(self._formulation)

    def _training_set(self, X: Any, y: Any, sample_weight: Any, X_star: Any) -> TrainingSet:
        self._check_parameters()
        inputs = check_inputs(self, X, y, sample_weight, X_star, isinstance(self, Classifier))
        self._star_layout = (
            None if inputs.X_star is None else (inputs.X_star.shape[1], inputs.star_names)
        )
        return training_set(self._formulation, inputs)

    def _fit(self, X: Any, y: Any, sample_weight: Any, X_star: Any) -> Self:
        with all_or_nothing(self), single_threaded_blas:
            workspace = None
            if self._formulation.warm_start:
                workspace = Workspace(starts=getattr(self, "_starts", {}))
                self._starts = workspace.starts
            self._fit_to(self._training_set(X, y, sample_weight, X_star), workspace)
            functions = [function for shape in self._shapes for function in shape.functions]
            self._basis = self._basis.pruned(functions)
        return self

    def _fit_to(self, data: TrainingSet, workspace: Workspace | None) -> None:
        plan = Plan(data, workspace)
        self._rule = self._plan(plan)
        self._shapes, self.certificate_ = plan.run()
        self._sides = [(task.near, task.far) for task in plan.tasks]
        self._basis = data.space.basis
        self._privileged = {space.number: space.kept for space in data.privileged}
        self.n_iter_ = max(self.certificate_.iterations, 1)

    def problems(
        self, X: Any, y: Any = None, sample_weight: Any = None, X_star: Any = None
    ) -> list[Subproblem]:
        """The cvxpy primals and duals that a fit to this data would solve, unsolved.

        Where one problem is stated from another's solution, that other is solved to state it.
        """
        scratch = clone(self)
        plan = Plan(scratch._training_set(X, y, sample_weight, X_star))
        scratch._plan(plan)
        return [problem for index in range(len(plan.tasks)) for problem in plan.problems(index)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_shapes")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _evaluate(self, X: Any, function: Callable[[Points], np.ndarray]) -> np.ndarray:
        """One row per sample."""
        self._require_fit()
        return over_points(self._basis, check_samples(self, X, reset=False), function).T

    def _correcting_values(self, X_star: Any) -> np.ndarray:
        self._require_fit()
        width, names = self._star_layout or (0, None)
        X_star = as_privileged_array(in_fitted_order(X_star, names))
        if X_star.shape[1] != width:
            raise ValueError(f"X_star has {X_star.shape[1]} columns, and had {width} in fit.")
        spaces = len(self._formulation._space_columns(names, width))
        values = np.full((len(X_star), len(self._shapes), spaces), np.nan)
        for number, kept in self._privileged.items():
            present, features = kept.select(X_star, number)
            having = [i for i, shape in enumerate(self._shapes) if number in shape.corrections]
            functions = [self._shapes[i].corrections[number] for i in having]
            if len(present) and functions:
                values[present[:, None], having, number - 1] = over_points(
                    kept.basis,
                    features,
                    lambda at, fs=functions: np.array([at.values(f) for f in fs]),  # type: ignore[misc]
                ).T
        return values[:, 0] if len(self._shapes) == 1 else values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self._formulation.kernel == "precomputed"
        return tags


class Classifier(ClassifierMixin, Estimator):
    _rule: Rule

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the sub-problems. If one cannot be certified, raise and keep the earlier fit.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 is a repeated row, and 0 a dropped one.
        """
        return self._fit(X, y, sample_weight, None)

    def _fit_to(self, data: TrainingSet, workspace: Workspace | None) -> None:
        super()._fit_to(data, workspace)
        self.classes_, self._order = data.classes, data.order

    def _scores(self, points: Points) -> np.ndarray:
        """One row per class. An exact tie goes to the first class in the data's own order."""
        scores = self._rule.scores(self._shapes, points)
        winners = (self._order[scores[self._order].argmax(axis=0)], np.arange(len(points)))
        scores[winners] = np.nextafter(scores[winners], np.inf)
        return scores

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, positive for `classes_[1]`. For more, one score per class."""
        scores = self._evaluate(X, self._scores)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class that `decision_function` favours for each row, as the labels were given."""
        if getattr(self.decision_function, "__func__", None) is not Classifier.decision_function:
            return decided(self, X)
        codes = self._evaluate(X, lambda points: self._scores(points).argmax(axis=0))
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A semi-supervised model leaves unlabelled rows out of it."""
        return accuracy(self, X, y, sample_weight, self._formulation.semi_supervised)

    def is_support(self, X: Any, y: Any) -> np.ndarray:
        """Which labelled rows are support vectors: on a margin, or on its wrong side."""
        self._require_fit()
        X = check_samples(self, X, reset=False)
        members = check_labels(self, y, X.shape[0]) == self.classes_[:, None]

        def pressing(points: Points) -> np.ndarray:
            """For each class, whether a sample there would press on some shape."""
            pressed = np.zeros((len(self.classes_), len(points)), bool)
            for shape, (near, far) in zip(self._shapes, self._sides, strict=True):
                pressed[near] |= shape.supported_by(points, near=True)
                pressed[far] |= shape.supported_by(points, near=False)
            return pressed

        return (over_points(self._basis, X, pressing) & members).any(axis=0)
