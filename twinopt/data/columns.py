"""Columns of a table, which go by their names whatever type those are."""

from numbers import Integral, Real
from typing import Any

import numpy as np


def names_of(table: Any) -> list[Any] | None:
    return list(table.columns) if hasattr(table, "columns") else None


def check_names(fitted: list[Any] | None, given: list[Any] | None) -> None:
    """As scikit-learn checks names that are strings; it ignores all others."""
    if fitted is None or given is None or fitted == given or len(fitted) != len(given):
        return
    unnamed = list(range(len(given)))  # what pandas calls the columns of a plain array
    if set(given) == set(fitted) or given != unnamed:
        place = next(i for i, name in enumerate(given) if name != fitted[i])
        raise ValueError(
            f"X must have the columns that it had in fit, in the same order. It has "
            f"{given[place]!r} where it had {fitted[place]!r}."
        )


def in_fitted_order(X_star: Any, names: list[Any] | None) -> Any:
    """A table's columns, by the names that they had in the fit."""
    given = names_of(X_star)
    if names is None or given is None or given == names:
        return X_star
    for name in names:
        if given.count(name) != 1 or names.count(name) != 1:
            raise ValueError(f"X_star needs exactly one column named {name!r}, as in fit.")
    return X_star[names]


def column_groups(
    spaces: Any, names: list[Any] | None, width: int, parameter: str, table: str
) -> list[np.ndarray]:
    """Each group's columns as positions. An integer is a name if the table has such names."""
    known = names or []
    numbered = known != list(range(width)) and any(isinstance(name, Real) for name in known)

    def position(column: Any) -> int:
        if isinstance(column, bool | np.bool_):
            raise ValueError(f"{parameter} takes names or positions of columns, not a mask.")
        if known.count(column) > 1:
            raise ValueError(
                f"{parameter} names the column {column!r}, which {table} has several of."
            )
        if column in known:
            return known.index(column)
        if isinstance(column, Integral) and not numbered and -width <= int(column) < width:
            return int(column)
        hint = " Its columns have numbers for names, so use those, or a slice." * numbered
        raise ValueError(
            f"{parameter} names the column {column!r}, which {table} does not have.{hint}"
        )

    def positions(space: Any) -> np.ndarray:
        if isinstance(space, slice):
            found = list(range(width)[space])
        else:
            # A list is never a name, where a tuple may be one.
            flat = np.iterable(space) and not isinstance(space, str | bytes | set | dict)
            flat = flat and not any(isinstance(column, list | np.ndarray) for column in space)
            found = [position(column) for column in space] if flat else []
        if not found:
            raise ValueError(f"{parameter} must hold a list of columns for each, not {spaces!r}.")
        return np.array(found)

    return [np.arange(width)] if spaces is None else [positions(space) for space in spaces]
