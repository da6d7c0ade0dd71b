"""One cell of a grid search: candidates with the same features, fitted and scored on some folds."""

import time
from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from twinopt.data.inputs import check_labels, check_samples, check_weights
from twinopt.data.samples import TrainingSet
from twinopt.families.workspace import Workspace
from twinopt.fitting.estimator import Classifier
from twinopt.kernels.basis import Points
from twinopt.kernels.functions import Gaussian, Polynomial
from twinopt.kernels.spaces import KernelSpace, kernel_matrix
from twinopt.numerics import memory
from twinopt.numerics.caching import cached
from twinopt.numerics.store import Store
from twinopt.numerics.threads import single_threaded_blas
from twinopt.selection.candidates import Group, Parameters, configured, final_step, shares_work
from twinopt.selection.failures import described
from twinopt.selection.folds import Fold, Scoring

_KEPT_FLOATS = 2**26  # of factorisations, or of kernel values on test rows
_WORTH_SLICING = 48  # with fewer features, a kernel value is computed faster than it is fetched


class _Receiver(BaseEstimator):
    """Takes a model's place in a pipeline, to see what would reach it."""

    def __init__(self, model: Classifier) -> None:
        self.model = model

    def get_metadata_routing(self) -> Any:
        return self.model.get_metadata_routing()

    def fit(self, X: Any, y: Any, **params: Any) -> "_Receiver":
        weights, X_star = params.pop("sample_weight", None), params.pop("X_star", None)
        if params:
            raise TypeError(f"{type(self.model).__name__}.fit takes no {sorted(params)}.")
        self.data_ = self.model._training_set(X, y, weights, X_star)
        return self

    def predict(self, X: Any) -> Points:
        return Points(self.data_.space.basis, check_samples(self.model, X, reset=False))


def _ending_in(estimator: Any, model: Any) -> Any:
    """The same fitted pipeline with another last step."""
    if not isinstance(estimator, Pipeline):
        return model
    pipeline, (*head, (name, last)) = copy(estimator), estimator.steps
    pipeline.steps = [*head, (name, _ending_in(last, model))]
    return pipeline


class _SharedFold:
    """A fold whose training set is prepared once, for all of a group's candidates."""

    def __init__(self, fold: Fold, estimator: Any, programs: dict, whole: "_WholeKernel") -> None:
        self.fold, self.model = fold, final_step(estimator)[1]
        self.pipeline = fold.fit(_ending_in(estimator, _Receiver(self.model)))
        self.data: TrainingSet = final_step(self.pipeline)[1].data_
        self.workspace = Workspace(
            programs, Store(min(_KEPT_FLOATS, memory.available_bytes() / 32))
        )
        if estimator is self.model:
            whole.lend_to(self.data, fold.rows)

    def fit(self, inner: Parameters) -> Any:
        model = copy(self.model)
        if model._formulation is model:
            vars(model).update(inner)
        else:
            model.model = model.model._with(**inner)
        model._check_parameters()
        model._fit_to(self.data, self.workspace)
        return _ending_in(self.pipeline, model)

    @cached
    def test_set(self) -> tuple[Points, np.ndarray, Any] | None:
        """The test rows' kernel values, classes and weights; None if they need a scorer's care."""
        X, y, extra = deepcopy(self.fold.parts["test"])
        routed = extra and get_config()["enable_metadata_routing"]
        if routed or len(y) * self.data.space.basis.width >= _KEPT_FLOATS:
            return None
        try:
            points = self.pipeline.predict(X)
            members = check_labels(self.model, y, len(points)) == self.data.classes[:, None]
            weights = extra.get("sample_weight")
            weights = None if weights is None else check_weights(weights, len(points))
        except Exception as error:
            described(error)
            return None
        return (points, members, weights) if members.any(axis=0).all() else None

    def score(self, fitted: Any, scoring: Scoring) -> Parameters:
        """Accuracy is worked out here, as a scorer's checks cost more than a small fit."""
        if scoring.is_accuracy and not scoring.on_train and self.test_set:
            points, members, weights = self.test_set
            hits = members[final_step(fitted)[1]._scores(points).argmax(axis=0), points.chosen]
            return {"test": np.average(hits, weights=weights)}
        # A transformer may work in place, and a user's scorer may change the model.
        fitted = deepcopy(fitted) if scoring.runs_user_code else fitted
        parts = deepcopy(self.fold.scored(scoring))
        return {name: scoring(fitted, part) for name, part in parts.items()}


class _WholeKernel:
    """The kernel on all rows, from which folds slice theirs if it is the same in each."""

    def __init__(self, model: Any, X: Any, folds: int) -> None:
        self.model, self.X, self.folds = model, X, folds
        self.kernel: Any = None
        self.gram: Any = None

    def lend_to(self, data: TrainingSet, rows: np.ndarray) -> None:
        space = data.space
        if self.folds <= 2 or self.model._formulation.gamma == "scale":
            return
        on_raw_rows = type(space) is KernelSpace and space.X is data.X
        if not on_raw_rows or data.X.shape[1] < _WORTH_SLICING:
            return
        kernel = cast(KernelSpace, space).kernel
        if self.kernel is None and type(kernel) in (Gaussian, Polynomial):
            X = check_samples(clone(self.model), self.X, reset=True)
            if 32 * X.shape[0] ** 2 > memory.available_bytes():
                return
            self.kernel, self.gram = kernel, kernel_matrix(kernel, X, X, symmetric=True)
        if self.kernel is not None and self.kernel == kernel:
            rows = np.arange(len(self.gram))[rows][data.origin]
            space.shared.get("gram", lambda: self.gram[np.ix_(rows, rows)])


def sweep(
    estimator: BaseEstimator,
    group: Group,
    splits: list[Any],
    scoring: Scoring,
    shared: Workspace,
    X: Any,
    *data: Any,
) -> list[list[Parameters]]:
    """A record for each split and candidate. `shared` holds block forms, which all cells reuse."""
    # Not a clone of the template, which would pass the parameters through `__init__` again.
    fresh = partial(configured, estimator, group.outer)
    template = fresh()
    whole, records = _WholeKernel(template, X, len(splits)), []
    for split in splits:
        fold = partial(Fold, template, split, X, *data)
        found = None
        if shares_work(template):
            found = _together(fresh(), group, fold(), scoring, shared, whole)
        records.append(found or [_alone(fresh(), inner, fold(), scoring) for inner in group.inner])
    return records


def _together(
    model: Any,
    group: Group,
    fold: Fold,
    scoring: Scoring,
    shared: Workspace,
    whole: _WholeKernel,
) -> list[Parameters] | None:
    """None if the fold cannot be prepared, which need not mean that every candidate fails."""
    with single_threaded_blas:
        try:
            prepared = _SharedFold(fold, model, shared.programs, whole)
        except Exception as error:
            described(error)
            return None
        score = partial(prepared.score, scoring=scoring)
        return [_record(partial(prepared.fit, inner), score) for inner in group.inner]


def _alone(model: Any, inner: Parameters, fold: Fold, scoring: Scoring) -> Parameters:
    if inner:
        final_step(model)[1]._formulation.set_params(**inner)
    parts = fold.scored(scoring)
    return _record(
        partial(fold.fit, model),
        lambda fitted: {name: scoring(fitted, part) for name, part in parts.items()},
    )


def _record(fit: Callable[[], Any], score: Callable[[Any], Parameters]) -> Parameters:
    start = time.perf_counter()
    try:
        fitted = fit()
        middle = time.perf_counter()
        scores = score(fitted)
    except Exception as error:
        return {"error": described(error), "fit_time": time.perf_counter() - start}
    return scores | {"fit_time": middle - start, "score_time": time.perf_counter() - middle}
