"""Look through a model: its steps, the models it wraps, its kernels and its own grid."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from twinopt.fitting.family import Family

#: The parameters in which a search keeps its candidates.
GRIDS = ("param_grid", "param_distributions")


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def estimators_in(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every estimator in `value` at any depth, after the names that lead to it."""
    if is_estimator(value):
        yield path, value
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        for name, entry in value.items():
            yield from estimators_in(entry, f"{path}__{name}")
    elif isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == "O"):
        for entry in value:
            yield from estimators_in(entry, path)


def declared_in(value: Any, kind: str) -> set[str]:
    """The names that any family in `value` lists as its "per_row" or "extra_rows"."""
    families = [part for _, part in estimators_in(value) if isinstance(part, Family)]
    return {name for family in families for name in getattr(family, kind)}


def predictors_in(model: Any) -> list[Any]:
    """The estimators within `model` that predict, itself included; pipelines only pass rows on."""
    parts = [part for _, part in estimators_in(model)]
    leading = [part.steps[:-1] for part in parts if isinstance(part, Pipeline)]
    transformers = {id(part) for _, part in estimators_in(leading)}
    return [
        part
        for part in parts
        if id(part) not in transformers and hasattr(part, "fit") and not isinstance(part, Pipeline)
    ]
