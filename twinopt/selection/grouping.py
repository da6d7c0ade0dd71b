"""Folds that never put rows of one group on both sides."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils.multiclass import type_of_target


def are_classes(y: Any) -> bool:
    """Whether folds can be stratified by it."""
    return y is not None and type_of_target(y) in ("binary", "multiclass")


class GroupsApart(BaseCrossValidator):
    """A number of folds of whole groups; or a splitter, refused if it divides one."""

    __metadata_request__split = {"groups": True}  # noqa: RUF012 - scikit-learn's protocol

    def __init__(self, cv: Any, random_state: int, stratified: bool) -> None:
        self.cv, self.random_state, self.stratified = cv, random_state, stratified

    def _splitter(self, groups: Any) -> Any:
        if not isinstance(self.cv, Integral):
            return check_cv(self.cv)
        if (count := len(set(_codes(groups)))) < 2:
            raise ValueError("Folds that keep groups apart need two groups or more to divide.")
        kind = StratifiedGroupKFold if self.stratified else GroupKFold
        return kind(min(int(self.cv), count), shuffle=True, random_state=self.random_state)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if groups is None and isinstance(self.cv, Integral):
            return int(self.cv)
        return self._splitter(groups).get_n_splits(X, y, groups)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        codes = _codes(groups)
        folds = list(self._splitter(groups).split(X, y, groups))
        if isinstance(self.cv, Integral) and not all(len(test) for _, test in folds):
            # Stratifying a few groups can leave a fold empty.
            folds = list(GroupKFold(len(folds)).split(X, y, codes))
        for train, test in folds:
            if np.isin(codes[test], codes[train]).any():
                raise ValueError(
                    f"The splitter {self.cv} puts rows of one group in both the training and the "
                    "test part. Give a number of folds, or a splitter such as GroupKFold."
                )
            yield train, test


def _codes(groups: Any) -> np.ndarray:
    if groups is None:
        raise ValueError("The groups did not reach a cross-validation inside the model.")
    return pd.factorize(np.asarray(groups))[0]
