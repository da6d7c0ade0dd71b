"""Feature matrices that behave as NumPy arrays, yet stay symbolic in front of a variable."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression

from twinopt.blocks.affine import Added, Map, is_scalar
from twinopt.blocks.lazy import ALL, WEIGHTS, Columns, Lazy, expose, is_key
from twinopt.kernels.spaces import Space
from twinopt.numerics.caching import cached


class Features(Lazy):
    """Rows of a feature space, or one vector in it.

    Use it as an array. These forms never factor a kernel: `H @ z` for a cvxpy expression,
    `H @ G.T`, `weights @ H`, `H[rows]`, `-H`, `2 * H`, `column * H`, and `H + G` or `H - G` for
    rows or vectors of one space. Nor do `z[:-1]` and `z[-1]`, where the last entry is a bias.
    """

    def __init__(self, rows: Map, length: int | None, name: str = "", flipped: bool = False):
        assert rows.space is not None
        self.map, self.space, self.name, self.flipped = rows, rows.space, name, flipped
        self.length = length  # None for a vector
        columns = self.space.dimension + rows.augmented
        self.shape = (columns,) if length is None else (length, columns)[:: -1 if flipped else 1]
        self.ndim = len(self.shape)

    @classmethod
    def of(
        cls, space: Space, rows: np.ndarray, augmented: bool = False, name: str = ""
    ) -> "Features":
        path = (name,) if name else None
        return cls(Map(space.size, space, augmented, rows, path=path), len(rows), name)

    @classmethod
    def combination(cls, space: Space, coefficients: np.ndarray, augmented: bool) -> "Features":
        """The vector `coefficients @ features`, over all the space's rows."""
        vector = cls(Map(space.size, space, augmented, None, coefficients[None], path=None), None)
        vars(vector)["coefficients"] = coefficients
        return vector

    @cached
    def coefficients(self) -> np.ndarray:
        """A vector's weight on each of the space's rows."""
        return self.map.adjoint(np.ones(1))

    @cached
    def on_rows(self) -> np.ndarray:
        """A vector's inner product with each of the space's rows."""
        return self.space.gram_dot(self.coefficients) + self.map.augmented * self.coefficients.sum()

    @cached
    def array(self) -> np.ndarray:
        if self.length is None:
            weights = self.space.combine(self.coefficients)
            return np.append(weights, self.coefficients.sum()) if self.map.augmented else weights
        return self.map.array().T if self.flipped else self.map.array()

    @property
    def numbers(self) -> np.ndarray:
        """`array`, for code that may do anything with it."""
        expose(self.space)
        return self.array

    @property
    def T(self) -> "Features":
        return Features(self.map, self.length, self.name, not self.flipped)

    def __repr__(self) -> str:
        return f"Features({self.name or '...'}, shape={self.shape})"

    def __getitem__(self, key: Any) -> Any:
        if self.ndim == 1 and is_key(key, ALL):
            return self
        if self.ndim == 1 and self.map.augmented and is_key(key, WEIGHTS):
            return Features(self.map._replace(augmented=False, path=None), None)
        if self.ndim == 1 and self.map.augmented and is_key(key, -1):
            return self.coefficients.sum()
        if self.ndim == 1 or self.flipped or isinstance(key, tuple | int | np.integer):
            return self.numbers[key]
        rows = np.arange(len(self))[key]
        return Features(self.map.take(rows), len(rows)) if rows.ndim == 1 else self.numbers[key]

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, cp.Expression):
            if self.flipped and self.ndim == 2:
                return FeatureConstant(self.T).T @ other
            return FeatureConstant(self) @ other
        if self.flipped and self.ndim == 2:
            return other @ self.T if np.ndim(other) == 1 else self.numbers @ np.asarray(other)
        if isinstance(other, Columns) and other.ndim == 2:
            return np.stack([self @ other.column(k) for k in range(other.shape[1])], axis=-1)
        if isinstance(other, Features) and self._pairs_with(other):
            if other.ndim == 2:
                products = self._gram(other)
                return products if self.ndim == 2 else products[0]
            values = row_values(self.space, self.map.augmented, other)
        elif isinstance(other, Columns):
            values = row_values(self.space, self.map.augmented, other)
        elif np.ndim(other) == 1:
            expose(self.space)
            values = row_values(self.space, self.map.augmented, np.asarray(other))
        else:
            return self.numbers @ np.asarray(other)
        return self.map.apply(values) if self.ndim == 2 else self.map.apply(values)[0]

    def gram_form(self, weights: cp.Expression) -> cp.Expression:
        """||F' weights||^2, through the Gram matrix if there are no cheap features."""
        if self.space.prefers_gram:
            gram = self @ self.T
            return cp.quad_form(weights, cp.Constant((gram + gram.T) / 2, "K"), assume_PSD=True)
        return cp.sum_squares(self.T @ weights)

    def _pairs_with(self, other: "Features") -> bool:
        same = other.space is self.space and other.map.augmented == self.map.augmented
        return same and (other.ndim == 1 or other.flipped)

    def _gram(self, other: "Features") -> np.ndarray:
        if not self.space.implicit:
            return self.map.array() @ other.map.array().T
        block = self.space.gram[np.ix_(other.map.picks, self.map.picks)] + self.map.augmented
        return self.map.finish(other.map.finish(block).T)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and not self.flipped:
            if ufunc is np.negative:
                return Features(self.map.scaled(-1.0), self.length)
            other = inputs[0] if inputs[-1] is self else inputs[-1]
            if ufunc in (np.add, np.subtract) and (total := _sum(ufunc, *inputs)) is not None:
                return total
            if isinstance(other, np.ndarray | float | int | np.number):
                if ufunc is np.multiply and is_scalar(other):
                    return Features(self.map.scaled(float(other)), self.length)
                if ufunc is np.true_divide and inputs[0] is self and is_scalar(other):
                    return Features(self.map.scaled(1 / float(other)), self.length)
                if ufunc is np.multiply and np.shape(other) == (self.length, 1):
                    return Features(self.map.scaled(np.ravel(other)), self.length)
                if ufunc is np.matmul and inputs[1] is self and np.shape(other) == (self.length,):
                    return Features(self.map.after(np.asarray(other, float)[None]), None)
        return super().__array_ufunc__(ufunc, method, *inputs, **options)


def _sum(ufunc: np.ufunc, first: Any, second: Any) -> Features | None:
    """The sum or the difference, if it lies in one space. A vector is added to every row."""
    if isinstance(first, int) and first == 0:  # as Python's `sum` begins
        return second if ufunc is np.add else -second
    if not all(isinstance(side, Features) and not side.flipped for side in (first, second)):
        return None
    lengths = {first.length, second.length} - {None}
    if (
        first.space is not second.space
        or first.map.augmented != second.map.augmented
        or len(lengths) > 1
    ):
        return None
    length, maps = (
        next(iter(lengths), None),
        [first.map, second.map.scaled(1.0 if ufunc is np.add else -1.0)],
    )
    for position, side in enumerate((first, second)):
        if side.length != length:
            maps[position] = maps[position].take(np.zeros(length or 1, np.intp))
    return Features(Added.of(maps), length)


def row_values(space: Space, augmented: bool, weights: Any) -> np.ndarray:
    """The linear function with these weights, on each of the space's rows."""
    if isinstance(weights, Columns):
        if not augmented:
            return space.dot(np.asarray(weights))
        return row_values(space, False, weights[:-1]) + weights[-1]
    if isinstance(weights, Features):
        if weights.space is space and weights.map.augmented == augmented:
            return weights.on_rows
        weights = weights.array
    return space.dot(weights[:-1]) + weights[-1] if augmented else space.dot(weights)


class FeatureConstant(cp.Constant):
    """A cvxpy constant whose value is computed only if something other than the reader asks."""

    features: Features = None  # type: ignore[assignment]  # while cvxpy's constructor runs

    def __init__(self, features: Features) -> None:
        super().__init__(0.0, name=features.name or None)
        self.features = features

    @property
    def value(self) -> np.ndarray:
        return np.zeros(()) if self.features is None else self.features.array

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.features is None else self.features.shape

    def _unknown(self) -> bool:
        return False

    is_nonneg = is_nonpos = is_pos = is_imag = is_complex = _unknown


def value_at(expr: cp.Expression, point: dict[int, Any]) -> Any:
    """An expression's value with its variables, by id, at the point. They are left untouched."""
    if isinstance(expr, cp.Variable):
        return np.asarray(point[expr.id]).reshape(expr.shape)
    if not expr.args:
        return expr.value
    first, last = expr.args[0], expr.args[-1]
    if type(expr) is MulExpression and isinstance(first, FeatureConstant) and last.ndim == 1:
        return first.features @ value_at(last, point)
    return expr.numeric([value_at(arg, point) for arg in expr.args])
