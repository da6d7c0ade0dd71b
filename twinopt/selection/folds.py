"""Slice, fit and score as scikit-learn's searches do."""

from collections.abc import Sized
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, get_tags, indexable  # public, in spite of its name

from twinopt.runs.failures import described
from twinopt.selection.candidates import Parameters

#: Rows, their labels if there are any, and the arguments that go with them to the scorer.
Part = tuple[Any, Any, Parameters]


class Scoring:
    """One scorer or several."""

    def __init__(self, estimator: BaseEstimator, scoring: Any, on_train: bool) -> None:
        self.scorer, self.on_train = check_scoring(estimator, scoring), on_train
        several = isinstance(scoring, list | tuple | dict)
        self.names = list(scoring) if several else []
        self.lenient = check_scoring(estimator, scoring, raise_exc=False) if several else None
        self.is_accuracy = scoring is None or scoring == "accuracy"
        given = scoring.values() if isinstance(scoring, dict) else self.names or [scoring]
        self.runs_user_code = any(map(callable, given))

    def strictly(self, fitted: Any, part: Part) -> Any:
        return _called(self.scorer, part, fitted)

    def __call__(self, fitted: Any, part: Part) -> Any:
        """A number, or one for each metric. Where a scorer raised, its error stands as text."""
        try:
            scores = self.strictly(fitted, part)
        except Exception as error:
            message = described(error)  # first, since the lenient scorer would hide an interrupt
            if not self.lenient:
                return message
            scores = _called(self.lenient, part, fitted)
            return {name: s if isinstance(s, str) else _number(s) for name, s in scores.items()}
        if isinstance(scores, dict):
            return {name: _number(score) for name, score in scores.items()}
        return _number(scores)


def _number(score: Any) -> float | None:
    """None for anything else."""
    if getattr(score, "size", None) == 1 and hasattr(score, "item"):
        score = score.item()
    return float(score) if isinstance(score, Number) else None  # type: ignore[arg-type]


def _called(function: Any, part: Part, *first: Any) -> Any:
    X, y, arguments = part
    return function(*first, X, **arguments) if y is None else function(*first, X, y, **arguments)


def fitted_to(estimator: Any, part: Part) -> Any:
    _called(estimator.fit, part)
    return estimator


def length(data: Any) -> int | None:
    """How many rows scikit-learn would find in it, if any."""
    if hasattr(data, "shape"):
        return (data.shape or (None,))[0]
    if isinstance(data, Sized):
        return len(data)
    return length(np.asarray(data)) if hasattr(data, "__array__") else None


def _rows(data: Any, rows: np.ndarray, size: int | None) -> Any:
    """Those rows of an argument that has one entry per sample; any other as it is."""
    if length(data) != size:
        return data
    if type(data) is np.ndarray:  # scikit-learn's checks cost more than the slice
        return data[rows]
    return _safe_indexing(indexable(data)[0], rows)


class Fold:
    """The training and test parts of a search's data. They are copies, which a fit may change."""

    def __init__(
        self,
        estimator: BaseEstimator,
        split: Any,
        X: Any,
        y: Any,
        fit_params: Parameters,
        score_params: Parameters,
    ) -> None:
        size, pairwise = length(X), get_tags(estimator).input_tags.pairwise
        if pairwise and getattr(X, "shape", None) != (size, size):
            raise ValueError("A precomputed kernel must be a square array.")
        self.rows, test = map(np.asarray, split)
        self.parts: dict[str, Part] = {}
        for name, rows in (("test", test), ("train", self.rows)):
            part = _rows(X, rows, size)
            if pairwise:
                part = (part if sp.issparse(part) else np.asarray(part))[:, self.rows]
            extra = {key: _rows(value, rows, size) for key, value in score_params.items()}
            self.parts[name] = (part, _rows(y, rows, size), extra)
        self.fit_params = {key: _rows(value, self.rows, size) for key, value in fit_params.items()}

    def fit(self, estimator: Any) -> Any:
        return fitted_to(estimator, (*self.parts["train"][:2], self.fit_params))

    def scored(self, scoring: Scoring) -> dict[str, Part]:
        return {name: self.parts[name] for name in ("test", "train")[: 1 + scoring.on_train]}
