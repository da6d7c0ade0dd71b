"""Who writes a pair: with or without labels, and with at most one slip."""

from typing import Any

import cvxpy as cp
import numpy as np


class Author:
    def __init__(self, labelled: bool, slip: str | None = None, seed: int = 0) -> None:
        self.labelled, self.slip, self.random = labelled, slip, np.random.default_rng(seed)
        self.slips: dict[str, None] = {}  # all that the pair offers

    def __call__(self, slip: str, right: Any, wrong: Any) -> Any:
        self.slips[slip] = None
        return wrong if slip == self.slip else right

    def unless(self, slip: str, *constraints: cp.Constraint) -> list[cp.Constraint]:
        return self(slip, list(constraints), [])

    def label(self, name: str, constraint: cp.Constraint) -> cp.Constraint:
        return constraint.set_label(name) if self.labelled else constraint

    def variable(self, name: str, shape: Any = (), **attributes: Any) -> cp.Variable:
        return cp.Variable(shape, name=name if self.labelled else None, **attributes)

    def classes(self, rows: int = 16, columns: int = 3, apart: float = 0.5) -> tuple[Any, Any]:
        y = self.random.permutation(np.arange(rows) % 2 * 2.0 - 1)
        return self.random.normal(size=(rows, columns)) + apart * y[:, None], y

    def targets(self, rows: int = 14, columns: int = 3) -> tuple[Any, Any]:
        X = self.random.normal(size=(rows, columns))
        return X, X @ self.random.normal(size=columns) + 0.5 * self.random.normal(size=rows)


def gaussian(X: np.ndarray, gamma: float = 0.5) -> np.ndarray:
    return np.exp(-gamma * np.sum((X[:, None] - X) ** 2, axis=2))


def minimise(cost: cp.Expression, *constraints: cp.Constraint) -> cp.Problem:
    return cp.Problem(cp.Minimize(cost), list(constraints))


def maximise(gain: cp.Expression, *constraints: cp.Constraint) -> cp.Problem:
    return cp.Problem(cp.Maximize(gain), list(constraints))
