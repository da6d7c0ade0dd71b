"""What the estimators that wrap a model and a group have in common."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from twinopt.families.estimator import Classifier, accuracy, all_or_nothing
from twinopt.families.inputs import Inputs, check_inputs, check_samples
from twinopt.families.subproblem import Subproblem
from twinopt.invariance.groups import as_group
from twinopt.invariance.kernels import refuse_precomputed
from twinopt.kernels.functions import Rows
from twinopt.numerics.threads import single_threaded_blas
from twinopt.solvers import Certificate


class GroupWrapper(ClassifierMixin, BaseEstimator):
    model: Any
    group: Any
    model_: Any

    __metadata_request__fit = {"X_star": True}  # noqa: RUF012 - scikit-learn's protocol

    def _fit(self, inputs: Inputs) -> None:
        """Set `model_`."""
        raise NotImplementedError

    def _problems(self, inputs: Inputs) -> list[Subproblem]:
        raise NotImplementedError

    def _inputs(self, X: Any, y: Any, sample_weight: Any, X_star: Any) -> Inputs:
        if not isinstance(self.model, Classifier):
            raise ValueError(
                f"model of {type(self).__name__} must be a twinopt classifier, such as TBSVM(), "
                f"not {self.model!r}."
            )
        refuse_precomputed(self.model._formulation.kernel)
        inputs = check_inputs(self, X, y, sample_weight, X_star)
        self._elements = as_group(self.group)._elements_for(inputs.X)
        return inputs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_star: Any = None) -> Self:
        """Fit. If that fails, raise and keep the earlier fit.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 is a repeated row, and 0 a dropped one.
        X_star : array-like or DataFrame of shape (n_samples, n_privileged), optional
            For a model that takes privileged features. The group leaves them as they are.
        """
        with all_or_nothing(self), single_threaded_blas:
            self._fit(self._inputs(X, y, sample_weight, X_star))
            self.classes_ = self.model_.classes_
        return self

    def problems(
        self, X: Any, y: Any, sample_weight: Any = None, X_star: Any = None
    ) -> list[Subproblem]:
        """The cvxpy primals and duals of the last fit, unsolved. Earlier fits run to state them."""
        scratch = clone(self)
        with single_threaded_blas:
            return scratch._problems(scratch._inputs(X, y, sample_weight, X_star))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A semi-supervised model leaves unlabelled rows out of it."""
        return accuracy(self, X, y, sample_weight, self.model._formulation.semi_supervised)

    @property
    def certificate_(self) -> Certificate:
        """That of the last fit. The earlier ones were certified too, or `fit` would have raised."""
        check_is_fitted(self)
        return self.model_.certificate_

    @property
    def uses_privileged(self) -> bool:
        return self.model._formulation.uses_privileged

    def _samples(self, X: Any) -> Rows:
        check_is_fitted(self)
        return check_samples(self, X, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def arguments(inputs: Inputs) -> tuple[Rows, np.ndarray | None, np.ndarray, Any]:
    """Validated inputs as a model takes them, with the names of the privileged columns."""
    X_star = inputs.X_star
    if inputs.star_names:
        import pandas as pd  # only if the caller has: it is slow to import

        X_star = pd.DataFrame(X_star, columns=inputs.star_names)
    return inputs.X, inputs.y, inputs.weights, X_star
