"""One cell of a comparison: tune a model on some splits, then score it on others."""

import time
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from numbers import Real
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ParameterGrid, cross_validate
from sklearn.pipeline import Pipeline

from twinopt.fitting.tracing import exact_key
from twinopt.kernels.functions import dense
from twinopt.runs.failures import described
from twinopt.selection.candidates import Parameters, configured, final_step
from twinopt.selection.delivery import Delivery, deliver, kept_whole
from twinopt.selection.grouping import GroupsApart, are_classes
from twinopt.selection.parts import is_estimator, predictors_in
from twinopt.selection.scaling import with_scaling
from twinopt.selection.search import GridSearch

Splits = list[tuple[np.ndarray, np.ndarray]]
Grid = list[dict[str, Any]]

_PREFIX = "model__"
_NO_SCORE = (
    "No candidate has a score on every tuning fold, so none can be chosen. A fit failed, or the "
    "scorer is undefined on a fold, as ROC AUC is on one class; fewer folds may help."
)


def evaluate(
    model: BaseEstimator,
    grid: Grid,
    X: Any,
    y: Any,
    *,
    tuning_splits: Splits,
    scoring_splits: Splits,
    scale: bool | BaseEstimator,
    scoring: Any,
    X_star: Any,
    sample_weight: Any,
    groups: Any,
    random_state: int,
    per_row: Mapping[str, Any] = MappingProxyType({}),
    extra_rows: Mapping[str, Any] = MappingProxyType({}),
) -> list[dict[str, Any]]:
    """Choose the best of `grid` on the tuning splits; return a record for each scoring split."""
    given = {"sample_weight": sample_weight, "X_star": X_star, **per_row}
    extra = {name: kept_whole(rows)[0] for name, rows in extra_rows.items() if rows is not None}
    if not issparse(X):  # a scaler that centres X refuses sparse rows
        extra = {name: dense(rows) for name, rows in extra.items()}
    stratified = is_classifier(model) and are_classes(y)
    folds = partial(GroupsApart, random_state=random_state, stratified=stratified)

    def prepared(parameters: Parameters) -> tuple[Pipeline, Delivery]:
        pipeline = with_scaling(configured(model, parameters), scale, X)
        with config_context(enable_metadata_routing=True):  # which requests need
            return pipeline, deliver(pipeline, given, extra, groups, folds)

    if scoring == "accuracy" and any(
        getattr(p, "semi_supervised", 0) for p in predictors_in(model)
    ):
        scoring = None  # the model's own accuracy, which leaves unlabelled rows out
    best, tune_seconds = {}, 0.0
    if grid:
        start = time.perf_counter()
        best = _tuned(prepared, list(ParameterGrid(grid)), X, y, cv=tuning_splits, scoring=scoring)
        tune_seconds = time.perf_counter() - start
    pipeline, delivery = prepared(best)
    with config_context(enable_metadata_routing=delivery.routed):
        result = cross_validate(
            pipeline,
            X,
            y,
            cv=scoring_splits,
            scoring=scoring,
            params=delivery.arguments,
            return_estimator=True,
            error_score="raise",
        )
    for fitted in _fitted_within(result["estimator"], set()):
        if np.isnan(getattr(fitted, "best_score_", None) or 0.0).all():
            raise ValueError(f"In the model's own {type(fitted).__name__}: {_NO_SCORE}")
    if np.isnan(result["test_score"]).any():
        raise ValueError("The scorer is undefined on a test fold, as ROC AUC is on one class.")
    params = {name: _printable(value) for name, value in best.items()}
    return [
        {
            "score": score,
            "fit_seconds": seconds,
            "tune_seconds": tune_seconds / len(scoring_splits),
            **_certificate(fitted),
            "params": params,
        }
        for score, seconds, fitted in zip(
            result["test_score"], result["fit_time"], result["estimator"], strict=True
        )
    ]


def _tuned(
    prepared: Callable[[Parameters], tuple[Pipeline, Delivery]],
    candidates: list[Parameters],
    X: Any,
    y: Any,
    **options: Any,
) -> Parameters:
    """The first of the best candidates. Each gets the scaling and arguments that it would alone."""
    means, errors = np.full(len(candidates), np.nan), []
    for structure, indices in by_structure(candidates):
        pipeline, delivery = prepared(structure)
        points = [
            {_PREFIX + name: [v] for name, v in candidates[i].items() if name not in structure}
            for i in indices
        ]
        search = GridSearch(pipeline, points, refit=False, **options)
        try:
            with config_context(enable_metadata_routing=delivery.routed):
                search.fit(X, y, **delivery.arguments)
            means[indices] = search.cv_results_["mean_test_score"]
        except ValueError as error:  # All its fits failed, which leaves the other candidates.
            errors.append(described(error))
    if np.isnan(means).all():
        raise ValueError("\n".join([_NO_SCORE, *errors]))
    if errors:
        warnings.warn("\n".join(["Some candidates failed.", *errors]), FitFailedWarning, 2)
    return candidates[np.nanargmax(means)]


def by_structure(candidates: list[Parameters]) -> list[tuple[Parameters, list[int]]]:
    """Gather the candidates that differ only in numbers, which decide nothing about scaling."""
    kinds: dict[Hashable, tuple[Parameters, list[int]]] = {}
    for index, candidate in enumerate(candidates):
        structure = {
            name: value
            for name, value in candidate.items()
            if not isinstance(value, Real) or name.split("__")[-1] == "cv"
        }
        kinds.setdefault(exact_key(structure), (structure, []))[1].append(index)
    return list(kinds.values())


def _fitted_within(value: Any, seen: set[int]) -> Iterator[Any]:
    """Every estimator that `value` holds, the copies that a meta-estimator fitted included."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if is_estimator(value):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for entry in value:
            yield from _fitted_within(entry, seen)


def _certificate(fitted: Pipeline) -> dict[str, Any]:
    model = final_step(fitted)[1]
    while hasattr(model, "best_estimator_"):
        model = final_step(model.best_estimator_)[1]
    certificate = getattr(model, "certificate_", None)
    if certificate is None:
        return {"gap": None, "certified": None}
    return {"gap": certificate.gap, "certified": certificate.ok}


def _printable(value: Any) -> Any:
    plain = value is None or isinstance(value, int | float | str | np.number | np.bool_)
    return value if plain else repr(value)
