"""What a group does to given rows: which of their copies coincide, and which stands for all.

A user's function is known only by its values, so nothing here speaks for any other rows.
"""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.utils.extmath import row_norms

from twinopt.kernels.functions import Rows

Element = Callable[[Rows], Rows]

_ROUNDING = 1e-12  # relative to the length of a row


def _marks(X: Rows) -> np.ndarray:
    """Each row's coordinate along one fixed direction. Different rows all but never share one."""
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    return X @ (direction / np.linalg.norm(direction))


def _matches(copies: Sequence[Rows], marks: np.ndarray, X: Rows) -> np.ndarray:
    """Which rows of X equal the same row of one of the copies, whose marks spare most trials."""
    slack, found = _ROUNDING * row_norms(X), np.zeros(X.shape[0], bool)
    near = np.abs(marks - _marks(X)) <= slack
    for index in np.flatnonzero(near.any(axis=1)).tolist():
        found |= row_norms(copies[index] - X) <= slack
    return found


def repeats(copies: Sequence[Rows]) -> np.ndarray:
    """For each copy and row, whether an earlier copy of that row is the same."""
    marks = np.array([_marks(copy) for copy in copies])
    return np.array([_matches(copies, marks[:index], copy) for index, copy in enumerate(copies)])


def distinct_on(elements: Sequence[Element], X: Rows) -> list[Element]:
    """The first of each set of elements that turn these rows into the same ones."""
    slack, kept, marks = _ROUNDING * row_norms(X), list[Element](), list[np.ndarray]()
    for element in elements:
        moved = element(X)
        mark = _marks(moved)
        alike = (g for g, m in zip(kept, marks, strict=True) if (np.abs(m - mark) <= slack).all())
        if not any((row_norms(other(X) - moved) <= slack).all() for other in alike):
            kept.append(element)
            marks.append(mark)
    return kept


def is_closed_on(elements: Sequence[Element], X: Rows) -> bool:
    """Whether every copy of a row has the same copies as the row, as under a true group."""
    marks = np.array([_marks(element(X)) for element in elements])
    # Functions may work in single precision, so the slack follows how far the rows are moved.
    slack = 1e-5 * np.ptp(marks) + _ROUNDING * row_norms(X)
    for moved in (element(X) for element in elements[1:]):
        try:
            with np.errstate(all="ignore"):
                again = np.array([_marks(element(moved)) for element in elements])
        except ValueError:  # one function has left another's domain, as no group's would
            return False
        if not (_among(again, marks, slack) and _among(marks, again, slack)):
            return False
    return True


def _among(marks: np.ndarray, others: np.ndarray, slack: np.ndarray) -> bool:
    return all((np.abs(others - mark) <= slack).any(axis=0).all() for mark in marks)


def representatives(elements: Sequence[Element], X: Rows) -> np.ndarray:
    """For each row, an element that takes it where one would take any of its copies."""
    return np.argmax([_marks(element(X)) for element in elements], axis=0)
