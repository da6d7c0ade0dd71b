"""One cell of a grid search: a group of candidates, fitted and scored on some folds."""

import time
from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from twinopt.data.inputs import check_samples, check_weights
from twinopt.data.labels import check_labels
from twinopt.data.training import EXTRA, TrainingSet
from twinopt.fitting.classifier import Classifier
from twinopt.fitting.estimator import Estimator
from twinopt.fitting.reuse import Reuse
from twinopt.fitting.tracing import ByReads, exact_key, with_state
from twinopt.kernels.basis import Points
from twinopt.kernels.functions import Gaussian, Polynomial
from twinopt.kernels.spaces import KernelSpace, kernel_matrix
from twinopt.numerics import memory
from twinopt.numerics.caching import cached
from twinopt.numerics.store import Store
from twinopt.numerics.threads import single_threaded_blas
from twinopt.runs.failures import described
from twinopt.selection.candidates import (
    Group,
    Parameters,
    configured,
    final_step,
    is_built_in,
    shares_work,
)
from twinopt.selection.folds import Fold, Scoring

_KEPT_FLOATS = 2**26  # of factorisations, or of kernel values on test rows
_WORTH_SLICING = 48  # with fewer features, a kernel value is computed faster than it is fetched
#: The methods that scoring calls on a fitted model, and that a model which shares work may define.
_ON_FITTED = ("decide", "signed_surfaces", "score", "decision_function", "predict_proba")


class _Receiver(BaseEstimator):
    """Takes a model's place in a pipeline, to see what would reach it."""

    def __init__(self, model: Estimator) -> None:
        self.model = model

    def get_metadata_routing(self) -> Any:
        return self.model.get_metadata_routing()

    def fit(self, X: Any, y: Any = None, **data: Any) -> "_Receiver":
        self.training_ = self.model.training_set(self.model.check_inputs(X, y, **data))
        return self

    def predict(self, X: Any) -> Points:
        return Points(check_samples(self.model, X, reset=False))


def _ending_in(estimator: Any, model: Any) -> Any:
    """The same fitted pipeline with another last step."""
    if not isinstance(estimator, Pipeline):
        return model
    pipeline, (*head, (name, last)) = copy(estimator), estimator.steps
    pipeline.steps = [*head, (name, _ending_in(last, model))]
    return pipeline


class _SharedFold:
    """One candidate's training set, for all that agree with it on the parameters that were read."""

    def __init__(self, estimator: Any, fold: Fold, scoring: Scoring, statements: ByReads) -> None:
        self.fold, self.scoring, self.model = fold, scoring, final_step(estimator)[1]
        self.pipeline = fold.fit(_ending_in(estimator, _Receiver(self.model)))
        self.training: TrainingSet = final_step(self.pipeline)[1].training_
        self.reuse = Reuse.for_search(statements, min(_KEPT_FLOATS, memory.available_bytes() / 32))
        self.bases = {view.space.basis.token for view in self.training.views.values()}
        # A user's code may read anything that a plain fit leaves.
        methods = filter(None, (getattr(type(self.model), name, None) for name in _ON_FITTED))
        self.recorded = scoring.runs_user_code or not all(map(is_built_in, methods))

    def serves(self, inner: Parameters) -> bool:
        read, family = inner.keys() & self.training.parameters_read, self.model.family
        return all(exact_key(inner[name]) == exact_key(getattr(family, name)) for name in read)

    def fit(self, inner: Parameters) -> Any:
        family = self.model.family
        changes = inner if family is self.model else {"model": family.with_parameters(**inner)}
        model = with_state(self.model, vars(self.model) | changes)
        model.check_parameters()
        model.fit_training_set(self.training, self.reuse, self.recorded)
        return _ending_in(self.pipeline, model)

    @cached
    def test_set(self) -> tuple[Points, np.ndarray, Any] | None:
        """The test rows' kernel values, classes and weights; None if they need a scorer's care."""
        kind, scoring = type(self.model), self.scoring
        usual = all(getattr(kind, n, None) is getattr(Classifier, n) for n in ("predict", "score"))
        if not (usual and scoring.is_accuracy) or scoring.on_train:
            return None
        X, y, extra = deepcopy(self.fold.parts["test"])
        routed = extra and get_config()["enable_metadata_routing"]
        width = sum(view.space.basis.width for view in self.training.views.values())
        if routed or len(y) * width >= _KEPT_FLOATS:
            return None
        try:
            points = self.pipeline.predict(X)
            members = check_labels(self.model, y, len(points)) == self.training.classes[:, None]
            weights = extra.get("sample_weight")
            weights = None if weights is None else check_weights(weights, len(points))
        except Exception as error:
            described(error)
            return None
        return (points, members, weights) if members.any(axis=0).all() else None

    def score(self, fitted: Any) -> Parameters:
        """Accuracy is worked out here, as a scorer's checks cost more than a small fit."""
        model = final_step(fitted)[1]
        bases = {f.basis.token for surface in model.surfaces_ for f in surface.functions}
        if bases <= self.bases and self.test_set:  # which would keep any other's kernel values too
            points, members, weights = self.test_set
            try:
                hits = members[model.scores_at(points).argmax(axis=0), points.chosen]
                return {"test": np.average(hits, weights=weights)}
            except Exception as error:
                return {"test": described(error)}
        # A transformer may work in place, and a user's scorer may change the model.
        fitted = deepcopy(fitted) if self.scoring.runs_user_code else fitted
        parts = deepcopy(self.fold.scored(self.scoring))
        return {name: self.scoring(fitted, part) for name, part in parts.items()}

    def slice_gram(self, X: Any, grams: Store) -> None:
        """Take the Gram matrix from that of all rows, if the kernel sees them as they are in X."""
        space: Any = self.training.space
        if type(space) is not KernelSpace or type(space.kernel) not in (Gaussian, Polynomial):
            return
        untouched = space.X is self.training.X and not self.model.family.resamples
        if not untouched or space.X.shape[1] < _WORTH_SLICING:
            return
        X = check_samples(self.model, X, reset=False)
        if 32 * X.shape[0] ** 2 < memory.available_bytes() and EXTRA not in self.training.codes:
            compute = partial(kernel_matrix, space.kernel, X, X, symmetric=True)
            gram = grams.get(repr(space.kernel), compute, floats=X.shape[0] ** 2)
            rows = np.arange(len(gram))[self.fold.rows][self.training.origin]
            space.shared.get("gram", lambda: gram[np.ix_(rows, rows)])


def sweep(
    estimator: BaseEstimator,
    group: Group,
    splits: list[Any],
    scoring: Scoring,
    statements: ByReads,
    X: Any,
    *data: Any,
) -> list[list[Parameters]]:
    """A record for each split and candidate. All of a search's cells share the `statements`."""

    def fresh(inner: Parameters) -> Any:
        # Not a clone of the template, which would pass the parameters through `__init__` again.
        model = configured(estimator, group.outer)
        if inner:
            final_step(model)[1].family.set_params(**inner)
        return model

    template, grams = fresh({}), Store()
    folds = [partial(Fold, template, split, X, *data) for split in splits]
    if not shares_work(template):
        return [[_alone(fresh(inner), fold(), scoring) for inner in group.inner] for fold in folds]
    family = final_step(template)[1].family
    defaults = {name: getattr(family, name) for inner in group.inner for name in inner}
    # With "scale", each fold has another kernel.
    sliced = len(folds) > 2 and not isinstance(template, Pipeline) and family.gamma != "scale"

    def led_by(
        leader: int, pending: dict[int, Parameters], fold: Callable[[], Fold]
    ) -> Iterator[tuple[int, Parameters]]:
        """The records of all the pending candidates that the leader's training set serves."""
        try:
            shared = _SharedFold(fresh(pending[leader]), fold(), scoring, statements)
            if sliced:
                shared.slice_gram(X, grams)
        except Exception as error:
            described(error)
            yield leader, _alone(fresh(pending[leader]), fold(), scoring)
            return
        for index, inner in pending.items():
            if index == leader or shared.serves(inner):
                yield index, _record(partial(shared.fit, inner), shared.score)

    def on_fold(fold: Callable[[], Fold]) -> list[Parameters]:
        pending = {index: defaults | inner for index, inner in enumerate(group.inner)}
        records: dict[int, Parameters] = {}
        while pending:
            records.update(led_by(min(pending), pending, fold))
            pending = {index: inner for index, inner in pending.items() if index not in records}
        return [records[index] for index in sorted(records)]

    with single_threaded_blas:
        return list(map(on_fold, folds))


def _alone(model: Any, fold: Fold, scoring: Scoring) -> Parameters:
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
