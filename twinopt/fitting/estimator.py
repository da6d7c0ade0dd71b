"""The scikit-learn contract, written once for families and for strategies over them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from twinopt.data.columns import names_of
from twinopt.data.inputs import Inputs, check_inputs, check_samples
from twinopt.data.samples import Samples
from twinopt.data.training import EXTRA, Scope, TrainingSet
from twinopt.fitting.coefficients import Coefficients
from twinopt.fitting.reuse import Reuse
from twinopt.fitting.running import solve_all
from twinopt.fitting.subproblem import Subproblem
from twinopt.fitting.surface import Surface, gathered
from twinopt.fitting.training import training_set
from twinopt.kernels.basis import Function, Points, over_points, prune
from twinopt.kernels.functions import Rows, holds_objects
from twinopt.numerics.threads import single_threaded_blas
from twinopt.solvers import Certificate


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


def _checksum(X: Rows, positions: np.ndarray) -> np.ndarray:
    """Numbers that change with any row, and with the rows' order."""
    return np.sqrt(positions + 1.0) @ X


class Declared(BaseEstimator):
    """An estimator that takes the data which some family declares, be that itself or its model."""

    @property
    def family(self) -> Any:
        """The model whose primal is solved."""
        raise NotImplementedError

    @property
    def uses_privileged(self) -> bool:
        """Whether `fit` takes `X_star`."""
        return "X_star" in self.family.per_row

    def check_inputs(self, X: Any, y: Any, **data: Any) -> Inputs:
        """The arguments of `fit`, validated. It notes X's columns, for prediction."""
        self.check_parameters()
        rows = check_samples(self, X, reset=True, objects=self.family.takes_objects)
        return check_inputs(self.family, rows, y, data, names_of(X))

    def check_parameters(self) -> None:
        """Raise if a parameter is out of range."""
        self.family.check_parameters()

    def __sklearn_is_fitted__(self) -> bool:
        return "surfaces_" in vars(self)

    def require_fit(self) -> None:
        """Raise `NotFittedError` unless the model is fitted."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def get_metadata_routing(self) -> Any:
        """Declared data is requested unless the user has said otherwise."""
        request = super().get_metadata_routing()
        for name in (*self.family.per_row, *self.family.extra_rows):
            if name not in request.fit.requests:
                request.fit.add_request(param=name, alias=True)
        return request

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Estimator(Coefficients, Declared):
    """Cuts a fit into sub-problems, solves them, and keeps their surfaces.

    Attributes
    ----------
    solutions_ : list of Record
        One for each sub-problem, in the order of `problems`.
    surfaces_ : list of Surface
    certificate_ : Certificate
    """

    surfaces_: list[Surface]

    def __sklearn_tags__(self) -> Tags:
        tags, family = super().__sklearn_tags__(), self.family
        tags.input_tags.pairwise = family.kernel == "precomputed"
        tags.target_tags.required = family.target_type is not None
        tags.target_tags.multi_output = family.target_type == "matrix"
        return tags

    def cut(self, samples: Samples) -> Sequence[Subproblem]:
        """The sub-problems that make the model, given the block of all training rows.

        It may solve others first, as often as it likes, and may set fitted attributes.
        """
        raise NotImplementedError(f"{type(self).__name__} must define cut, or subclass a family.")

    def row_transform(self) -> Any:
        """Optional: what learns a transform of the rows in front of the kernel, as in `View`."""

    def training_set(self, inputs: Inputs) -> TrainingSet:
        """The rows of a fit in their feature spaces."""
        if "columns_in_" not in vars(self):  # another estimator validated them
            check_samples(self, inputs.X, reset=True, objects=holds_objects(inputs.X))
        self.layouts_ = {n: ((*v.shape, 1)[1], names_of(v)) for n, v in inputs.per_row.items()}
        training, fitted = training_set(self.family, inputs, self.row_transform())
        self.__dict__.update(fitted)
        return training

    def problems_of(self, training: TrainingSet, reuse: Reuse | None = None) -> list[Subproblem]:
        """`problems`, for a training set."""
        problems, reuse = self._cut(training), reuse or Reuse()
        for problem in problems:
            problem.reuse = reuse
        return [stage for problem in problems for stage in problem.stages]

    def _cut(self, training: TrainingSet) -> Sequence[Subproblem]:
        rows, whole = np.flatnonzero(training.codes >= 0), np.arange(len(training.codes))
        targets = (training.codes if training.y is None else training.y)[rows]
        if training.classes is not None:
            self.classes_, self.class_order_ = training.classes, training.order
        problems = self.cut(Samples(Scope(training, whole), rows, targets))
        if not (problems and all(isinstance(problem, Subproblem) for problem in problems)):
            raise TypeError(f"{type(self).__name__}.cut must return a list of sub-problems.")
        return problems

    def fit_training_set(
        self, training: TrainingSet, reuse: Reuse | None = None, recorded: bool = True
    ) -> Self:
        """The last step of `fit`. Without `recorded`, it keeps only what prediction needs."""
        outcomes = solve_all(self._cut(training), reuse, recorded)
        self.surfaces_ = [outcome.surface for outcome in outcomes]
        self.certificate_ = Certificate.combine([c for o in outcomes for c in o.certificates])
        self.n_iter_ = max(self.certificate_.iterations, 1)
        if recorded:
            self.solutions_ = [record for outcome in outcomes for record in outcome.records]
            self.training_rows_ = training.origin, training.codes
            if not holds_objects(training.X):
                given = np.where(training.codes == EXTRA, -1, training.origin)
                self.checksum_ = _checksum(training.X, given)
            corrections = [f for surface in self.surfaces_ for f in surface.corrections.values()]
            weights = [function for record in self.solutions_ for function in record.functions]
            prune([*self._functions, *corrections, *weights])
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **data: Any) -> Self:
        """Solve the sub-problems. If one cannot be certified, raise and keep the earlier fit.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 is a repeated row, and 0 a dropped one.
        **data
            The arrays that the model names in `per_row` and `extra_rows`.
        """
        with all_or_nothing(self), single_threaded_blas:
            reuse = Reuse()
            if self.family.warm_start:
                reuse.starts = self.starts_ = dict(getattr(self, "starts_", {}))
            training = self.training_set(
                self.check_inputs(X, y, sample_weight=sample_weight, **data)
            )
            self.fit_training_set(training, reuse)
            if isinstance(self, ClusterMixin):  # `cut` sees no row of weight zero
                self.labels_ = self.predict(X)
            return self

    def problems(
        self, X: Any, y: Any = None, sample_weight: Any = None, X_star: Any = None, **data: Any
    ) -> list[Subproblem]:
        """The cvxpy primals and duals that a fit to this data would solve, unsolved.

        Where one problem is stated from another's solution, that other is solved to state it.
        """
        scratch = clone(self)
        with single_threaded_blas:
            inputs = scratch.check_inputs(X, y, sample_weight=sample_weight, X_star=X_star, **data)
            return scratch.problems_of(scratch.training_set(inputs))

    def trained_on(self, X: Any) -> bool:
        """Whether the positions in `solutions_` are those of these rows."""
        self.require_fit()
        if not hasattr(self, "checksum_"):
            return False
        (origin, codes), X = self.training_rows_, check_samples(self, X, reset=False)
        if (rows := origin[codes != EXTRA]).max() >= X.shape[0]:
            return False
        miss = np.abs(_checksum(X[rows], rows) - self.checksum_)
        return bool((miss <= 1e-10 * _checksum(abs(X[rows]), rows)).all())

    @property
    def _functions(self) -> list[Function]:
        return [function for surface in self.surfaces_ for function in surface.functions]

    def evaluate(self, X: Any, compute: Callable[[Points], np.ndarray]) -> np.ndarray:
        """What is computed from the surfaces at some `Points`, with a row per sample."""
        self.require_fit()
        return over_points(self._functions, check_samples(self, X, reset=False), compute).T

    def signed_surfaces(self) -> list[tuple[int, float]]:
        """Each surface's index and sign, in the order in which `plane_values` gives them."""
        self.require_fit()
        return [(index, 1.0) for index in range(len(self.surfaces_))]

    def decisions(self, X: Any) -> np.ndarray:
        """What the model's `decide` gives for each row."""
        signed = self.signed_surfaces()
        return self.evaluate(
            X, lambda at: np.asarray(self.family.decide(*gathered(self.surfaces_, signed, at))).T
        )

    def plane_values(self, X: Any) -> np.ndarray:
        """The signed value of each function, of shape (n_samples, n_functions)."""
        signed = self.signed_surfaces()
        return self.evaluate(X, lambda points: gathered(self.surfaces_, signed, points)[0].T)
