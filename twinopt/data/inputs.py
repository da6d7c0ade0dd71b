"""The arguments of `fit`, from data as users hold it."""

from collections.abc import Collection
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import _safe_indexing, check_array, column_or_1d
from sklearn.utils.validation import validate_data

from twinopt.data.columns import check_names, names_of
from twinopt.data.labels import check_labels
from twinopt.data.views import NEEDS_FUNCTION
from twinopt.kernels.functions import Rows, dense, holds_objects
from twinopt.numerics.threads import warning_filters

_AS_ROWS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


class Extra:
    """A set of extra rows, wrapped so that cross-validation does not slice it with X.

    Parameters
    ----------
    rows : array-like of shape (n_rows, n_features)
    """

    def __init__(self, rows: Any) -> None:
        self.rows = rows


class Inputs(NamedTuple):
    """Validated arguments of `fit`. Values per row stay as given, with their column names."""

    X: Rows
    y: np.ndarray | None
    weights: np.ndarray
    per_row: dict[str, Any]
    extra: dict[str, Rows]
    columns: list[Any] | None = None  # the names of X's

    def taken(self, rows: np.ndarray) -> "Inputs":
        """With these of its rows, which may repeat."""
        per_row = {name: _safe_indexing(values, rows) for name, values in self.per_row.items()}
        y = None if self.y is None else self.y[rows]
        return self._replace(X=self.X[rows], y=y, weights=self.weights[rows], per_row=per_row)


def are_objects(X: Any) -> bool:
    """Whether X is other than a table of numbers: texts, say, or sequences of unequal lengths."""
    if sp.issparse(X) or hasattr(X, "columns"):
        return hasattr(X, "columns") and X.select_dtypes(["number", "bool"]).shape != X.shape
    try:
        table = np.asarray(X)
    except ValueError:  # ragged
        return True
    boxed = table.dtype == object and all(isinstance(entry, Number) for entry in table.flat)
    return table.ndim > 2 or not (boxed or table.dtype.kind in "biufc")


def as_rows(X: Any, objects: bool = False, name: str = "X", least: int = 1) -> Rows:
    if not objects:
        with warning_filters:
            return _tidy(check_array(X, input_name=name, ensure_min_samples=least, **_AS_ROWS))
    rows = X.to_numpy(object) if hasattr(X, "to_numpy") else X
    if not isinstance(rows, np.ndarray):
        rows = np.fromiter(rows, object)
    if len(rows) < least:
        raise ValueError(f"{name} holds no sample.")
    return rows.astype(object) if rows.dtype.kind in "UST" else rows


def _tidy(X: Rows) -> Rows:
    if sp.issparse(X):
        X = sp.csr_array(X, copy=not X.has_canonical_format)
        X.sum_duplicates()
    values = X.data if sp.issparse(X) else X
    if not np.isfinite(np.vdot(values, values)):
        raise ValueError("Input X holds values too large to square. Scale the features.")
    return X


def check_samples(estimator: BaseEstimator, X: Any, reset: bool, objects: bool = False) -> Rows:
    """With `objects`, the rows of a fit may be anything that its kernel function takes."""
    if reset:
        estimator.columns_in_, estimator.objects_in_ = names_of(X), objects and are_objects(X)
    elif estimator.objects_in_ or not hasattr(estimator, "feature_names_in_"):
        check_names(estimator.columns_in_, names_of(X))
    if estimator.objects_in_:
        return as_rows(X, objects=True)
    # scikit-learn's conversions cost as much as a small fit, so clean arrays skip them.
    clean = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64 and X.size > 0
    clean = clean and X.flags.c_contiguous and not hasattr(estimator, "feature_names_in_")
    if clean and (reset or X.shape[1] == estimator.n_features_in_) and np.isfinite(np.vdot(X, X)):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        return X
    with warning_filters:
        return _tidy(validate_data(estimator, X, reset=reset, **_AS_ROWS))


def check_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    with warning_filters:
        weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, and X has {rows} rows.")
    if not weights.min() >= 0:
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("sample_weight must contain at least one non-zero weight.")
    return weights


def _several_labels(model: Any, y: Any, rows: int) -> np.ndarray:
    """A column of 0 and 1 for each label; or, as every classifier takes, one label a row."""
    table = np.asarray(dense(y))
    if table.ndim != 2 or table.shape[1] == 1:
        return check_labels(model, y, rows)
    if len(table) != rows or not np.isin(table, (0, 1)).all():
        raise ValueError(f"A matrix y must hold only 0 and 1, in a row for each of X's {rows}.")
    return table


def check_targets(model: Any, y: Any, rows: int) -> np.ndarray | None:
    """Class labels, real numbers, a matrix or nothing, as the model's `target_type` says."""
    if model.target_type is None:
        return None
    if model.target_type == "classes" or y is None:
        return check_labels(model, y, rows)
    if model.target_type == "matrix" and isinstance(model, ClassifierMixin):
        return _several_labels(model, y, rows)
    with warning_filters:
        y = check_array(y, accept_sparse=True, ensure_2d=False, dtype=float, input_name="y")
        y = column_or_1d(y, warn=True) if model.target_type == "real" else dense(y)
    if len(y) != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(y)}.")
    return y.reshape(rows, -1) if model.target_type == "matrix" else y


def as_values(values: Any) -> np.ndarray:
    """An argument with an entry per row, as an array; of floats if it holds only numbers."""
    if (
        hasattr(values, "to_numpy")
        and (values := values.to_numpy(object, copy=True, na_value=np.nan)).size
    ):
        values = np.array(values.tolist()) if not are_objects(values) else values
    return np.asarray(dense(values))


def _per_row(name: str, values: Any, rows: int) -> Any:
    listed = isinstance(values, list | tuple)
    if isinstance(values, dict) or (listed and any(np.ndim(entry) > 1 for entry in values)):
        raise ValueError(
            f"{name} must be one array with a row per sample, not a list of matrices, which "
            "cross-validation cannot slice. Put the matrices side by side; for privileged spaces, "
            "fill the rows that lack one with NaN, and list each one's columns in `spaces`."
        )
    values = values.tocsr() if sp.issparse(values) else values
    values = values if hasattr(values, "shape") else np.asarray(values)
    if values.shape[:1] != (rows,):
        raise ValueError(f"{name} has {(*values.shape, 'no')[0]} rows and X has {rows}.")
    return values


def _extra_rows(name: str, given: Any, X: Rows, columns: Any, sliceable: bool) -> Rows:
    # A pipeline's `transform_input` transforms the entries of a tuple, and folds leave it whole.
    wrapped = isinstance(given, Extra) or (isinstance(given, tuple) and len(given) == 1)
    rows = given.rows if isinstance(given, Extra) else given[0] if wrapped else given
    check_names(columns, names_of(rows))
    rows = as_rows(rows, holds_objects(X), name, least=0)
    if sliceable and not wrapped and rows.shape[0] == X.shape[0]:
        raise ValueError(
            f"{name} has as many rows as X, so cross-validation would slice it as it does X, or "
            f"has done so. Pass {name}=twinopt.Extra(rows), or (rows,) if a pipeline transforms it."
        )
    if rows.shape[1:] != X.shape[1:]:
        raise ValueError(f"{name} has rows of shape {rows.shape[1:]}, and X of {X.shape[1:]}.")
    return rows


def check_inputs(
    model: Any, X: Rows, y: Any, data: dict[str, Any], columns: Any = None, sliceable: bool = True
) -> Inputs:
    """X is valid already. `data` has the weights, and the arguments that the model declares."""
    rows, known = X.shape[0], ("sample_weight", *model.per_row, *model.extra_rows)
    given = {name: value for name, value in data.items() if value is not None}
    _refuse_strangers(model, given, known)
    if given.keys() & model.extra_rows and model.kernel == "precomputed":
        raise ValueError(NEEDS_FUNCTION.format("Extra rows"))
    return Inputs(
        X,
        check_targets(model, y, rows),
        check_weights(given.get("sample_weight"), rows),
        {name: _per_row(name, given[name], rows) for name in model.per_row if name in given},
        {
            name: _extra_rows(name, given[name], X, columns, sliceable)
            for name in model.extra_rows
            if name in given
        },
        columns,
    )


def _refuse_strangers(model: Any, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name == "X_star" and name not in known:
            raise ValueError(f"{type(model).__name__} takes no privileged features (X_star).")
        if name not in known:
            raise TypeError(
                f"{type(model).__name__}.fit takes no argument {name!r}. To give it one, name it "
                "in the class's `per_row` or `extra_rows`."
            )
