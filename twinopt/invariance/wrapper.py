"""What the estimators that wrap a model and a group have in common."""

from typing import Any, Self

from sklearn.base import ClassifierMixin, clone

from twinopt.data.inputs import Inputs, check_samples
from twinopt.fitting.classifier import Classifier, accuracy, decided
from twinopt.fitting.estimator import Declared, all_or_nothing
from twinopt.fitting.subproblem import Subproblem
from twinopt.invariance.groups import as_group
from twinopt.invariance.kernels import refuse_precomputed
from twinopt.kernels.functions import Rows, holds_objects
from twinopt.numerics.threads import single_threaded_blas

#: What a wrapper shows of its last fit. Positions in them are those of that fit's rows.
_OF_THE_MODEL = ("certificate_", "solutions_", "coef_", "intercept_")


class GroupWrapper(ClassifierMixin, Declared):
    """It has the `certificate_`, `solutions_`, `coef_` and `intercept_` of its `model_`."""

    model: Any
    group: Any
    model_: Any

    __metadata_request__fit = {"X_star": True}  # noqa: RUF012 - scikit-learn's protocol

    def _fit(self, inputs: Inputs) -> None:
        """Set `model_`."""
        raise NotImplementedError

    def _problems(self, inputs: Inputs) -> list[Subproblem]:
        raise NotImplementedError

    @property
    def family(self) -> Any:
        if not isinstance(self.model, Classifier):
            raise ValueError(
                f"model of {type(self).__name__} must be a twinopt classifier, such as TBSVM(), "
                f"not {self.model!r}."
            )
        return self.model.family

    def check_inputs(self, X: Any, y: Any, **data: Any) -> Inputs:
        refuse_precomputed(self.family.kernel)
        self.model.check_parameters()
        inputs = super().check_inputs(X, y, **data)
        if holds_objects(inputs.X):
            raise ValueError("A group transforms rows of numbers, and X holds other objects.")
        self._elements = as_group(self.group)._elements_for(inputs.X)
        return inputs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, X_star: Any = None, **data: Any
    ) -> Self:
        """Fit. If that fails, raise and keep the earlier fit.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 is a repeated row, and 0 a dropped one.
        X_star : array-like or DataFrame of shape (n_samples, n_privileged), optional
            For a model that takes privileged features. The group leaves them as they are.
        **data
            The other arrays that the model declares. The group leaves those as they are too.
        """
        with all_or_nothing(self), single_threaded_blas:
            self._fit(self.check_inputs(X, y, sample_weight=sample_weight, X_star=X_star, **data))
            self.classes_ = self.model_.classes_
        return self

    def problems(
        self, X: Any, y: Any, sample_weight: Any = None, X_star: Any = None, **data: Any
    ) -> list[Subproblem]:
        """The cvxpy primals and duals of the last fit, unsolved. Earlier fits run to state them."""
        scratch = clone(self)
        with single_threaded_blas:
            inputs = scratch.check_inputs(X, y, sample_weight=sample_weight, X_star=X_star, **data)
            return scratch._problems(inputs)

    def predict(self, X: Any) -> Any:
        """The class that `decision_function` favours for each row, as the labels were given."""
        return decided(self, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A semi-supervised model leaves unlabelled rows out of it."""
        return accuracy(self, X, y, sample_weight)

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_THE_MODEL:
            return object.__getattribute__(self, name)
        self.require_fit()
        return getattr(self.model_, name)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def _samples(self, X: Any) -> Rows:
        self.require_fit()
        return check_samples(self, X, reset=False)
