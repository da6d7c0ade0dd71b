"""Privileged information, for a formulation of any family."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.preprocessing import StandardScaler

from twinopt.data.columns import column_groups, in_fitted_order, names_of
from twinopt.data.inputs import Inputs
from twinopt.data.parameters import annotations
from twinopt.data.samples import one_of
from twinopt.data.views import View, as_table, present_rows
from twinopt.families.views import Gamma, check_one_each
from twinopt.fitting.family import Family
from twinopt.fitting.solution import Solution
from twinopt.fitting.surface import Surface
from twinopt.kernels.functions import KernelSettings
from twinopt.numerics.threads import warning_filters


def _standardiser(rows: np.ndarray, weights: np.ndarray) -> Any:
    with warning_filters:
        scaler = StandardScaler().fit(rows, sample_weight=weights)
    return _Standardised(scaler.mean_, scaler.scale_)


class _Standardised:
    def __init__(self, mean: np.ndarray, scale: np.ndarray) -> None:
        self.mean, self.scale = mean, scale

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) / self.scale


class WithPrivileged(Family):
    """List this before a family, and `fit` takes `X_star`, which blocks offer as `.privileged`.

    Parameters
    ----------
    spaces : list of lists, optional
        Each space's columns of `X_star`, as positions or names. An integer is a name if a
        DataFrame's columns are named by numbers. By default all columns are one space. With `[]`
        there is none, and no `X_star` is needed.
    kernel_star, gamma_star
        The privileged kernel and its gamma: one value, or one per space. The kernel defaults to
        `kernel` where that is "linear", and otherwise to "rbf". With "precomputed", the space's
        columns hold its kernel matrix.
    scale_star : bool, optional
        Standardise each space on the training rows, so that nothing leaks across folds. If it is
        not set, the spaces are scaled only by a `compare` that scales X.
    """

    spaces: Any = None
    kernel_star: Any = None
    gamma_star: Gamma | list[Gamma] = "scale"
    scale_star: bool | None = None

    per_row: ClassVar[tuple[str, ...]] = ("X_star",)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, X_star: Any = None, **data: Any
    ) -> Self:
        """Fit, with privileged features that prediction will not need.

        Parameters
        ----------
        X, y, sample_weight
            As for any model.
        X_star : array-like or DataFrame of shape (n_samples, n_privileged)
            NaN throughout a space's columns marks a row that lacks that space.
        """
        return super().fit(X, y, sample_weight, X_star=X_star, **data)

    def correcting_values(self, X_star: Any) -> np.ndarray:
        """Each space's correcting function, NaN where a row lacks the space.

        The shape is (n_samples, n_spaces), or (n_samples, n_problems, n_spaces) if the fit had
        several sub-problems, in the order of `problems`.
        """
        return correcting_values(self, X_star)

    @property
    def _space_count(self) -> int:
        return 1 if self.spaces is None else len(self.spaces)

    def check_parameters(self) -> None:
        super().check_parameters()
        hints = annotations(type(self))
        listed = [
            n for n, hint in hints.items() if "list[" in str(hint) and not n.startswith("view")
        ]
        if self._space_count:
            check_one_each(self, ["kernel_star", *listed], self._space_count, "spaces")

    def declared_views(self, inputs: Inputs) -> dict[str, View]:
        views = super().declared_views(inputs)
        if not self._space_count:
            return views
        if (X_star := inputs.per_row.get("X_star")) is None:
            raise ValueError(
                f"{type(self).__name__} needs its privileged features: fit(X, y, X_star=...). "
                "To fit without any, set spaces=[]."
            )
        width = (*X_star.shape, 1)[1]
        for k, columns in enumerate(
            column_groups(self.spaces, names_of(X_star), width, "spaces", "X_star")
        ):
            kernel = one_of(self.kernel_star, k) or ("linear" if self.kernel == "linear" else "rbf")
            settings = KernelSettings(kernel, one_of(self.gamma_star, k), self.degree, self.coef0)
            learn = _standardiser if self.scale_star and not settings.is_precomputed else None
            columns = _kernel_columns(X_star, columns) if settings.is_precomputed else columns
            view = View(settings, "auto", self.n_components, "X_star", columns, learn)
            views[f"privileged space {k + 1}"] = view
        return views

    def read_surface(self, *solutions: Solution) -> Surface:
        surface, solution = super().read_surface(*solutions), solutions[-1]
        surface.corrections = {
            part.number: solution.function(
                name, bias=solution.get(f"b_star_{part.number}", 0.0), block=part
            )
            for block in solution.blocks
            for part in block.privileged
            if (name := f"w_star_{part.number}") in solution
        }
        return surface

    def example(self, data: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        spaces = [[0, 1]] if self.spaces is None else self.spaces
        columns = [column for space in spaces for column in np.ravel(space).tolist()]
        if not all(isinstance(column, int) and column >= 0 for column in columns):
            raise ValueError("X_star is made up here, so give `spaces` as lists of positions.")
        X_star = (
            np.round(3 * rng.normal(size=(len(data["X"]), 1 + max(columns, default=0)))) / 2 + 0.0
        )
        if any(one_of(self.kernel_star, k) == "precomputed" for k in range(len(spaces))):
            X_star = X_star @ X_star.T
        return super().example(data | {"X_star": X_star}, rng)


def _kernel_columns(X_star: Any, columns: np.ndarray) -> np.ndarray:
    """Those of a precomputed kernel that belong to its rows, some of which a fold may have cut."""
    if len(columns) == X_star.shape[0]:
        return columns
    if hasattr(X_star, "columns") and X_star.columns[columns].is_unique:
        places = X_star.columns[columns].get_indexer(X_star.index)
        if (places >= 0).all():
            return columns[places]
    raise ValueError(
        f"A precomputed privileged kernel needs a column for each of its {X_star.shape[0]} rows, "
        f"and has {len(columns)}. Cross-validation cuts only its rows, so there give X_star as a "
        "DataFrame whose columns have the same labels as its index."
    )


def correcting_values(estimator: Any, X_star: Any) -> np.ndarray:
    """Those of a fitted model with privileged features, or of a strategy over one."""
    estimator.require_fit()
    (width, names), surfaces = estimator.layouts_.get("X_star", (0, None)), estimator.surfaces_
    table = as_table(in_fitted_order(X_star, names), "X_star")
    if table.shape[1] != width:
        raise ValueError(f"X_star has {table.shape[1]} columns, and had {width} in fit.")
    values = np.full((len(table), len(surfaces), estimator.family._space_count), np.nan)
    for index, surface in enumerate(surfaces):
        for number, function in surface.corrections.items():
            name = f"privileged space {number}"
            if len(present := present_rows(table, function.basis.lens, name)):
                values[present, index, number - 1] = function(table[present])
    return values[:, 0] if len(surfaces) == 1 else values
