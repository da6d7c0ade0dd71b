"""From `X_star` to privileged feature spaces, and their correcting functions on new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from twinopt.kernels.basis import Basis
from twinopt.kernels.functions import KernelSettings, dense
from twinopt.kernels.spaces import Space, make_space
from twinopt.numerics.threads import warning_filters


@dataclass
class PrivilegedColumns:
    """What a fitted model keeps of one privileged space."""

    columns: np.ndarray
    scaler: StandardScaler | None
    basis: Basis

    def select(self, X_star: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that lie in this space, and their scaled features."""
        present = present_rows(X_star, self.columns, number)
        values = X_star[np.ix_(present, self.columns)]
        with warning_filters:
            return present, self.scaler.transform(values) if self.scaler and len(values) else values


@dataclass
class PrivilegedSpace:
    number: int
    place: np.ndarray  # each training row's row in `space`, or -1
    space: Space
    kept: PrivilegedColumns


def of_space(setting: Any, number: int) -> Any:
    """One space's value of a parameter that takes one value, or one per space."""
    return setting[number - 1] if isinstance(setting, list | tuple | np.ndarray) else setting


def as_privileged_array(X_star: Any, rows: int | None = None) -> np.ndarray:
    if isinstance(X_star, dict) or (
        isinstance(X_star, list | tuple) and any(np.ndim(entry) > 1 for entry in X_star)
    ):
        raise ValueError(
            "X_star must be one array with a row per sample, not a list of matrices, which "
            "cross-validation cannot slice. Put the spaces side by side, fill the rows that lack "
            "one with NaN, and list each space's columns in `spaces`."
        )
    with warning_filters:
        array = check_array(
            X_star,
            accept_sparse=True,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_2d=False,
            input_name="X_star",
        )
    array = dense(array).reshape(array.shape[0], -1)
    if rows is not None and len(array) != rows:
        raise ValueError(f"X_star has {len(array)} rows and X has {rows}.")
    return array


def present_rows(X_star: np.ndarray, columns: np.ndarray, number: int) -> np.ndarray:
    missing = np.isnan(X_star[:, columns]).sum(axis=1)
    if len(partial := np.flatnonzero((missing > 0) & (missing < len(columns)))):
        raise ValueError(
            f"Row {partial[0]} of X_star fills only part of privileged space {number} (columns "
            f"{columns.tolist()}). A row has all of a space's values or none."
        )
    return np.flatnonzero(missing == 0)


def privileged_space(
    X_star: np.ndarray,
    columns: np.ndarray,
    number: int,
    weights: np.ndarray,
    settings: KernelSettings,
    n_components: int | None,
    scale: bool,
) -> PrivilegedSpace | None:
    """None if no row lies in the space."""
    kept = PrivilegedColumns(columns, None, Basis())
    present, values = kept.select(X_star, number)
    if not len(present):
        return None
    if scale:
        with warning_filters:
            kept.scaler = StandardScaler().fit(values, sample_weight=weights[present])
            values = kept.scaler.transform(values)
    space = make_space(values, settings.resolve(values, weights[present]), "auto", n_components)
    kept.basis = space.basis
    place = np.full(len(X_star), -1)
    place[present] = np.arange(len(present))
    return PrivilegedSpace(number, place, space, kept)
