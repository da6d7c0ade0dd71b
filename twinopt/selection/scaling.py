"""A comparison's scaling, which leaves alone whatever the model relies on."""

from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from twinopt.invariance import AveragedKernel, JitteredKernel
from twinopt.invariance.elements import LinearMap, identity
from twinopt.invariance.groups import Group, as_group
from twinopt.invariance.wrapper import GroupWrapper
from twinopt.selection.parts import GRIDS, estimators_in

_CONSTANT = 1e-12  # relative differences below this are rounding


def with_scaling(model: Any, scale: bool | BaseEstimator, X: Any) -> Pipeline:
    """Put scaling inside the model, so that it is fitted on each fold's training rows alone."""
    if scale is False:
        return Pipeline([("model", model)])
    if not _groups(model, privileged=True):
        for _, part in estimators_in(model):
            if part.get_params(deep=False).get("scale_star", False) is None:
                part.set_params(scale_star=True)
    scaler = None
    if not get_tags(model).input_tags.pairwise:
        scaler = _default_scaler(model, X) if scale is True else clone(scale)
    if scaler is None:
        return Pipeline([("model", model)])
    if isinstance(X, pd.DataFrame) and isinstance(scaler, OneToOneFeatureMixin):
        scaler.set_output(transform="pandas")  # type: ignore[attr-defined]
    return Pipeline([("scale", scaler), ("model", model)])


def _groups(model: Any, privileged: bool) -> list[Group]:
    """The groups that act on X_star, or those that act on X."""
    return [
        part if isinstance(part, Group) else as_group(part.group)
        for path, part in estimators_in(model)
        if isinstance(part, Group | GroupWrapper | JitteredKernel | AveragedKernel)
        and ("kernel_star" in path.split("__")) == privileged
    ] + _groups_in_grids(model, privileged)


def _groups_in_grids(model: Any, privileged: bool) -> list[Group]:
    """A search's grid may give a group as a plain list of functions."""
    grids = [getattr(part, name, []) for _, part in estimators_in(model) for name in GRIDS]
    return [
        as_group(group)
        for given in grids
        for grid in (given if isinstance(given, list | tuple) else [given])
        for name, values in grid.items()
        if name.split("__")[-1] == "group" and ("kernel_star" in name.split("__")) == privileged
        for group in values
    ]


def _default_scaler(model: Any, X: Any) -> BaseEstimator | None:
    parts = [part for _, part in estimators_in(model)]
    if groups := _groups(model, privileged=False):
        # An earlier step hides which of X's columns a group moves, and a function how it does.
        direct = not any(isinstance(part, Pipeline) and len(part) > 1 for part in parts)
        maps = [move for group in groups for move in group.elements() if move is not identity]
        linear = [move.matrix for move in maps if isinstance(move, LinearMap)]
        return SymmetricScaler(linear) if direct and len(linear) == len(maps) else None
    if sp.issparse(X):
        return StandardScaler(with_mean=False)
    if isinstance(X, pd.DataFrame):
        by_type = any(
            callable(columns)
            for part in parts
            if isinstance(part, ColumnTransformer)
            for _, _, columns in part.transformers
        )
        return ColumnScaler("f" if by_type else "fiub")  # a scaled integer becomes a float
    rows = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
    if rows.ndim != 2:  # texts, say
        return None
    return StandardScaler() if rows.dtype.kind in "fiub" else ColumnScaler("fiub")


class ColumnScaler(TransformerMixin, BaseEstimator):
    """Standardise a table's columns of these NumPy kinds, and keep the rest, with all names."""

    def __init__(self, kinds: str) -> None:
        self.kinds = kinds

    def fit(self, X: Any, y: Any = None) -> Self:
        table = _table(X)
        types = table.infer_objects().dtypes
        self.columns_ = [k for k, dtype in enumerate(types) if dtype.kind in self.kinds]
        self.scaler_ = StandardScaler().set_output(transform="default")
        if self.columns_:
            self.scaler_.fit(self._numbers(table))
        return self

    def _numbers(self, table: pd.DataFrame) -> np.ndarray:
        return table.iloc[:, self.columns_].to_numpy(float, na_value=np.nan)

    def transform(self, X: Any) -> Any:
        if not self.columns_:
            return X
        table = _table(X)
        scaled = iter(self.scaler_.transform(self._numbers(table)).T)
        chosen = set(self.columns_)
        columns = {
            k: next(scaled) if k in chosen else table.iloc[:, k].array
            for k in range(table.shape[1])
        }
        result = pd.DataFrame(columns, index=table.index).set_axis(table.columns, axis=1)
        return result if isinstance(X, pd.DataFrame) else result.to_numpy()


def _table(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X, dtype=object))


class SymmetricScaler(TransformerMixin, BaseEstimator):
    """Standardise in a way that commutes with these matrices.

    Features that any of them mixes share one mean and one scale. They are centred only if every
    matrix keeps a constant on them, which a shift that fills with zeros does not.
    """

    def __init__(self, matrices: list[sp.csr_array]) -> None:
        self.matrices = matrices

    def fit(self, X: Any, y: Any = None) -> Self:
        X = _floats(X)
        width = X.shape[1]
        if wrong := {matrix.shape[1] for matrix in self.matrices} - {width}:
            raise ValueError(f"A group acts on rows of {min(wrong)} features, and X has {width}.")
        links = sum(map(abs, self.matrices), sp.eye_array(width, format="csr"))
        _, pool = connected_components(links, directed=False)

        def pooled(values: np.ndarray) -> np.ndarray:
            return (np.bincount(pool, values) / np.bincount(pool))[pool]

        apart = StandardScaler(with_mean=False).fit(X)
        mean = pooled(apart.mean_)
        spread = np.sqrt(pooled(apart.var_ + (apart.mean_ - mean) ** 2))
        self.scale_ = np.where(spread > _CONSTANT * np.abs(mean), spread, 1.0)
        loss = sum((np.abs(matrix.sum(axis=1) - 1) for matrix in self.matrices), np.zeros(width))
        self.mean_ = np.where(pooled(loss) < _CONSTANT, mean, 0.0)
        return self

    def transform(self, X: Any) -> Any:
        if sp.issparse(X):
            return _floats(X) @ sp.diags_array(1 / self.scale_)
        scaled = (_floats(X) - self.mean_) / self.scale_
        return pd.DataFrame(scaled, X.index, X.columns) if isinstance(X, pd.DataFrame) else scaled


def _floats(X: Any) -> Any:
    return sp.csr_array(X, dtype=float) if sp.issparse(X) else np.asarray(X, dtype=float)
