"""Made-up arguments for any model's fit, from what the model declares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from twinopt.data.inputs import Extra
from twinopt.data.labels import UNLABELLED


def tied_width(value: Any) -> int | None:
    """The number of features that some group inside an estimator insists on."""
    if isinstance(count := getattr(value, "n_features", None), int):
        return count
    inner = value.get_params(deep=False).values() if hasattr(value, "get_params") else ()
    group = [value.group] if hasattr(value, "group") else []
    return next(filter(None, map(tied_width, inner or group)), None)


def example_data(
    model: Any, rng: np.random.Generator, sizes: Sequence[int], width: int = 3
) -> dict[str, Any]:
    """The keywords of a fit to clusters of these sizes."""
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    X = 1.5 * rng.normal(size=(len(sizes), width))[clusters] + rng.normal(
        size=(len(clusters), width)
    )
    return data_around(model, rng, X, clusters)


def data_around(
    model: Any, rng: np.random.Generator, X: np.ndarray, clusters: np.ndarray
) -> dict[str, Any]:
    """The keywords of a fit to these rows. The numbers that it adds are halves and quarters."""
    family, rows = model.family, len(X)
    data: dict[str, Any] = {"X": X, "y": clusters.copy()}
    if family.target_type == "real":
        data["y"] = clusters + np.round(2 * rng.normal(size=rows)) / 2
    elif family.target_type == "matrix":
        data["y"] = np.column_stack([clusters == k for k in range(clusters.max() + 1)]) * 1
        data["y"][np.flatnonzero(np.diff(clusters) == 0)[::3], 0] = 1
    elif family.semi_supervised:
        spare = np.flatnonzero(np.diff(clusters) == 0)  # so that each class keeps a label
        data["y"][spare[rng.random(len(spare)) < 0.35]] = UNLABELLED
    for name in family.per_row:
        data[name] = rng.integers(1, 4, rows) / 4
    for name in family.extra_rows:
        pairs = rng.integers(rows, size=(2, 3))
        data[name] = Extra((X[pairs[0]] + X[pairs[1]]) / 2)
    return family.example(data, rng)
