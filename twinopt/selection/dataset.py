"""A data set as a comparison takes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.multiclass import check_classification_targets


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples and labels, with whatever else is known of each row.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
        The samples, or a square kernel matrix for models with a precomputed kernel.
    y : array of shape (n_samples,)
        The labels.
    X_star : array or DataFrame of shape (n_samples, n_privileged), optional
        Privileged features, for the models whose ``uses_privileged`` is true.
    sample_weight : array of shape (n_samples,), optional
        Training weights, for each part of a model that takes them. Scores are not weighted.
    groups : array of shape (n_samples,), optional
        Group labels. No fold, outer or inner, trains and tests on rows of one group.
    """

    X: Any
    y: Any
    X_star: Any = None
    sample_weight: Any = None
    groups: Any = None

    def __post_init__(self) -> None:
        check_classification_targets(self.y)
        for name, column in vars(self).items():
            if column is None:
                continue
            # scikit-learn hands an argument of another length to every fold unsliced.
            rows = column.shape[0] if issparse(column) else len(column)
            if rows != len(self.y):
                raise ValueError(f"{name} has {rows} rows, but y has {len(self.y)}.")
        if self.groups is not None and pd.isna(np.asarray(self.groups, dtype=object)).any():
            raise ValueError("groups has a missing value. Give such a row a group of its own.")

    def splits(self, splitter: Any, rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Split `rows` with a scikit-learn splitter, giving indices into the whole data set."""
        groups = None if self.groups is None else np.asarray(self.groups)[rows]
        folds = splitter.split(rows[:, None], np.asarray(self.y)[rows], groups)
        return [(rows[train], rows[test]) for train, test in folds]
