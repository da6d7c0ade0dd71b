"""A data set as a comparison takes it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from twinopt.kernels.functions import dense
from twinopt.selection.folds import length

_OWN_NAMES = {"X", "y", "sample_weight", "groups"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples and targets, with whatever else the models may be given.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
        The samples; a square kernel matrix for models with a precomputed kernel; or a list of
        texts or other objects for models with a kernel function.
    y : array of shape (n_samples,) or (n_samples, n_targets), optional
        Class labels or real targets.
    X_star : array or DataFrame of shape (n_samples, n_privileged), optional
        Privileged features, for the models whose ``uses_privileged`` is true.
    sample_weight : array of shape (n_samples,), optional
        Training weights, for each part of a model that takes them. Scores are not weighted.
    groups : array of shape (n_samples,), optional
        Group labels. No fold, outer or inner, trains and tests on rows of one group.
    per_row : dict, optional
        Arrays with an entry for each row, for the models that name them in their `per_row`. They
        are sliced by folds, and never scaled.
    extra_rows : dict, optional
        Sets of further rows like X's, for the models that name them in their `extra_rows`. Every
        fold gets them whole, scaled as its X is.
    """

    X: Any
    y: Any = None
    X_star: Any = None
    sample_weight: Any = None
    groups: Any = None
    _: KW_ONLY
    per_row: Mapping[str, Any] = field(default_factory=dict)
    extra_rows: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        taken = _OWN_NAMES | ({"X_star"} if self.X_star is not None else set())
        for argument, named in (("per_row", self.per_row), ("extra_rows", self.extra_rows)):
            if not (isinstance(named, Mapping) and all(isinstance(name, str) for name in named)):
                raise TypeError(f"{argument} must be a dict whose keys are names.")
            if twice := taken & named.keys():
                raise ValueError(f"{argument} cannot use the name {min(twice)!r}, which is taken.")
            taken |= named.keys()
        first = "X" if self.y is None else "y"
        size = length(getattr(self, first))
        columns = {name: getattr(self, name) for name in ("X", "X_star", "sample_weight", "groups")}
        for name, column in {**columns, **self.per_row}.items():
            # scikit-learn hands an argument of another length to every fold unsliced.
            if column is not None and (rows := length(column)) != size:
                raise ValueError(f"{name} has {rows or 'no'} rows, but {first} has {size}.")
        if self.groups is not None and pd.isna(np.asarray(self.groups, dtype=object)).any():
            raise ValueError("groups has a missing value. Give such a row a group of its own.")

    def splits(self, splitter: Any, rows: Any = slice(None)) -> list[tuple[np.ndarray, np.ndarray]]:
        """Split `rows` with a scikit-learn splitter, giving indices into the whole data set."""
        rows = np.arange(length(self.X) or 0)[rows]
        y, groups = (
            None if column is None else np.asarray(dense(column))[rows]
            for column in (self.y, self.groups)
        )
        return [
            (rows[train], rows[test]) for train, test in splitter.split(rows[:, None], y, groups)
        ]
