"""Affine maps kept in factored form, so that features need never be numbers.

A coefficient is a scalar or has one entry per row. Little but plain arithmetic is done with it,
so one that also remembers its formula passes through (see `twinopt.printing.symbols`).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from twinopt.kernels.functions import dense
from twinopt.kernels.spaces import Space

Coefficient = Any
Matrix = Any  # dense or sparse


def is_scalar(coefficient: Coefficient) -> bool:
    return getattr(coefficient, "ndim", 0) == 0


def equals(coefficient: Coefficient, number: float) -> bool:
    """Whether every entry is that number."""
    return bool(coefficient == number if is_scalar(coefficient) else (coefficient == number).all())


def at(coefficient: Coefficient, rows: np.ndarray) -> Coefficient:
    return coefficient if is_scalar(coefficient) else coefficient[rows]


def filled(coefficient: Coefficient, size: int) -> np.ndarray:
    return np.full(size, coefficient, dtype=float)


def _same(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    return first is second or (
        first is not None and second is not None and np.array_equal(first, second)
    )


def _same_matrix(first: Matrix, second: Matrix) -> bool:
    """cvxpy copies an array each time it is used, so equal ones need not be one object."""
    if first is second or type(first) is not type(second) or first.shape != second.shape:
        return first is second
    if isinstance(first, Added):
        return False
    if sp.issparse(first):
        return first.nnz == second.nnz and not (first != second).nnz
    return np.array_equal(first[:1], second[:1]) and np.array_equal(first, second)


def _times_rows(scale: Coefficient, matrix: Matrix) -> Matrix:
    if is_scalar(scale):
        return matrix if scale == 1 else float(scale) * matrix
    if sp.issparse(matrix):
        return sp.diags_array(np.asarray(scale)) @ matrix
    return np.asarray(scale).reshape(-1, *[1] * (matrix.ndim - 1)) * matrix


class Map(NamedTuple):
    """The matrix `diag(scale) @ (left @ B[source])[rows]`, where None skips a step.

    B has `width` rows. It is the identity, or a space's features, with a last column of ones if
    `augmented`. `path` lists the factors after `scale` as the user wrote them, for printing.
    """

    width: int
    space: Space | None = None
    augmented: bool = False
    source: np.ndarray | None = None
    left: Matrix = None
    rows: np.ndarray | None = None
    scale: Coefficient = 1.0
    path: tuple[Any, ...] | None = ()

    @property
    def is_selection(self) -> bool:
        """Whether each row is a multiple of one entry of the variable."""
        return self.space is None and self.left is None

    @property
    def is_masked(self) -> bool:
        """Whether it picks rows of features, and leaves some of its own rows zero."""
        plain = self.space is not None and self.left is None
        return plain and type(self.scale) is np.ndarray and not self.scale.all()

    @property
    def picks(self) -> np.ndarray:
        return np.arange(self.width) if self.source is None else self.source

    @property
    def height(self) -> int:
        if self.left is None:
            return self.width if self.source is None else len(self.source)
        return self.left.shape[0] if self.rows is None else len(self.rows)

    def _with(self, source: Any, left: Matrix, rows: Any, scale: Coefficient, path: Any) -> "Map":
        """Other steps on the same B. This is on every fit's path, where `_replace` is too slow."""
        return Map(self.width, self.space, self.augmented, source, left, rows, scale, path)

    def scaled(self, factor: Coefficient) -> "Map":
        return self._with(self.source, self.left, self.rows, self.scale * factor, self.path)

    def take(self, rows: np.ndarray) -> "Map":
        scale = at(self.scale, rows)
        path = None if self.path is None else (Selection(rows, self.height), *self.path)
        if self.left is None:
            source = rows if self.source is None else self.source[rows]
            return self._with(source, None, None, scale, path)
        rows = rows if self.rows is None else self.rows[rows]
        return self._with(self.source, self.left, rows, scale, path)

    def after(self, matrix: Matrix, written: Any = None) -> "Map":
        """`matrix @ self`; `written` is the matrix as the user named it."""
        scale = self.scale
        if self.is_masked and sp.issparse(matrix):  # it may leave one row of features in each row
            mixed = sp.csr_array(matrix @ self.finish(selection_matrix(self.picks, self.width)))
            mixed.eliminate_zeros()
            if (picked := as_picks(mixed)) is not None:
                source = np.where(picked[1] != 0, picked[0], self.picks[0])
                return self._replace(source=source, scale=picked[1], path=None)
        steps: tuple[Any, ...] = (matrix if written is None else written,)
        if not is_scalar(scale):
            matrix, scale, steps = _times_rows(scale, matrix.T).T, 1.0, (*steps, Diagonal(scale))
        if self.rows is not None:
            matrix = matrix @ selection_matrix(self.rows, self.left.shape[0])
        left = matrix if self.left is None else matrix @ self.left
        path = None if self.path is None else (*steps, *self.path)
        return self._with(self.source, left, None, scale, path)

    def merged(self, other: "Map") -> "Map | None":
        """The sum of the two as one map, if it is one."""
        if self.space is not other.space or self.augmented != other.augmented:
            return None
        if _same_matrix(self.left, other.left) and _same(self.source, other.source):
            same_rows = _same(self.rows, other.rows)
            return self._replace(scale=self.scale + other.scale) if same_rows else None
        if self.left is not None or other.left is not None:
            return None
        apart = self.scale * other.scale == 0
        if equals(apart | (self.picks == other.picks) if self.space else apart, True):
            source = np.where(np.asarray(self.scale) != 0, self.picks, other.picks)
            return self._replace(source=source, scale=self.scale + other.scale, path=None)
        return None

    def finish(self, picked: Matrix) -> Matrix:
        """The steps that follow `B[source]`."""
        if self.left is not None:
            picked = self.left @ picked
        return _times_rows(self.scale, picked if self.rows is None else picked[self.rows])

    def apply(self, values: np.ndarray) -> np.ndarray:
        """The map with `values` in the place of B."""
        return self.finish(values if self.source is None else values[self.source])

    def adjoint(self, weights: np.ndarray) -> np.ndarray:
        """The combination of B's rows that `weights` makes of this map's."""
        weights = _times_rows(self.scale, weights)
        if self.rows is not None:
            weights = np.bincount(self.rows, weights, self.left.shape[0])
        if self.left is not None:
            weights = weights @ self.left
        return weights if self.source is None else np.bincount(self.source, weights, self.width)

    def magnitudes(self) -> "Map":
        """With the absolute values of the factors that follow B."""
        left = None if self.left is None else abs(self.left)
        return self._replace(left=left, scale=np.abs(self.scale))

    def priced(self, weights: Coefficient) -> Coefficient:
        """What each of B's rows costs, if this map's rows cost `weights`."""
        if self.is_selection and self.source is None:
            return weights * self.scale
        if isinstance(weights, float | np.ndarray):
            return self.adjoint(filled(weights, self.height))
        return weights.through(self)

    def matrix(self) -> Matrix:
        """The map as numbers, sparse where its factors are."""
        if self.space is None:
            if self.source is None and self.left is not None:
                return self._replace(left=None).finish(self.left)
            return self.finish(selection_matrix(self.picks, self.width))
        features = self.space.features(self.picks)
        if self.augmented:
            stack = sp.hstack if sp.issparse(features) else np.hstack
            features = stack([features, np.ones((features.shape[0], 1))])
        return self.finish(features.tocsr() if sp.issparse(features) else features)

    def array(self) -> np.ndarray:
        return dense(self.matrix())

    def band(self, part: slice) -> "Map":
        """`take` for consecutive rows."""
        scale = self.scale if is_scalar(self.scale) else self.scale[part]
        if self.left is None:
            return self._with(self.picks[part], None, None, scale, None)
        if self.rows is None:
            return self._with(self.source, self.left[part], None, scale, None)
        return self._with(self.source, self.left, self.rows[part], scale, None)

    def write_to(self, out: np.ndarray, add: bool) -> None:
        """Put the map in a block of zeros, or add it to a block."""
        if self.is_selection:
            out[np.arange(len(out)), self.picks] += self.scale
        elif add:
            out += self.array()
        elif self.augmented and self.left is None:  # spares a copy of the features
            out[:, :-1], out[:, -1] = self._replace(augmented=False).array(), self.scale
        else:
            out[:] = self.array()


class Added:
    """A sum of maps as a `Map.left`. Rows less their mean would fill a square matrix."""

    __array_ufunc__ = None  # so that `array @ self` comes here

    def __init__(self, parts: list[Map]) -> None:
        self.parts, self.shape = parts, (parts[0].height, parts[0].width)

    @classmethod
    def of(cls, maps: list[Map]) -> Map:
        """The sum of maps of one height, in one space."""
        source = np.concatenate([term.picks for term in maps])
        places = np.split(np.arange(len(source)), np.cumsum([len(term.picks) for term in maps]))
        parts = [
            term._replace(width=len(source), space=None, augmented=False, source=place)
            for term, place in zip(maps, places, strict=False)
        ]
        return maps[0]._replace(source=source, left=cls(parts), rows=None, scale=1.0, path=None)

    def __matmul__(self, values: Matrix) -> np.ndarray:
        return np.sum([dense(part.apply(values)) for part in self.parts], axis=0)

    def __rmatmul__(self, weights: Matrix) -> np.ndarray:
        if weights.ndim == 1:
            return np.sum([part.adjoint(weights) for part in self.parts], axis=0)
        return np.sum([part.after(weights).array() for part in self.parts], axis=0)

    def __abs__(self) -> "Added":
        return Added([part.magnitudes() for part in self.parts])


class Selection(NamedTuple):
    """A step of a `Map.path` that picks rows, out of `height`."""

    rows: np.ndarray
    height: int


class Sided(NamedTuple):
    """A step of a `Map.path` that multiplies a flattened matrix by a constant, on one side."""

    constant: Any
    on_left: bool


class Diagonal(NamedTuple):
    """A step of a `Map.path` that scales rows."""

    scale: Coefficient


class Root(NamedTuple):
    """A step of a `Map.path` that is an F with F'F equal to this matrix."""

    square: Any


def selection_matrix(rows: np.ndarray, width: int) -> sp.csr_array:
    return sp.csr_array((np.ones(len(rows)), rows, np.arange(len(rows) + 1)), (len(rows), width))


def as_picks(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's column and entry, or zeros, if no row has more than one."""
    counts = np.diff(matrix.indptr)
    if counts.max(initial=0) > 1:
        return None
    columns, entries = np.zeros(len(counts), np.intp), np.zeros(len(counts))
    columns[counts == 1], entries[counts == 1] = matrix.indices, matrix.data
    return columns, entries


@dataclass(slots=True)
class Affine:
    """`offset` plus the sum of `map @ variable` over `terms`; variables go by their ids."""

    size: int
    terms: list[tuple[int, Map]]
    offset: Coefficient = 0.0

    def __add__(self, other: "Affine") -> "Affine":
        terms = list(self.terms)
        for variable, added in other.terms:
            for position, (existing, present) in enumerate(terms):
                if existing == variable and (total := present.merged(added)) is not None:
                    if equals(total.scale, 0):
                        del terms[position]
                    else:
                        terms[position] = (variable, total)
                    break
            else:
                terms.append((variable, added))
        return Affine(self.size, terms, self.offset + other.offset)

    def scaled(self, factor: Coefficient) -> "Affine":
        terms = [(variable, term.scaled(factor)) for variable, term in self.terms]
        return Affine(self.size, terms, self.offset * factor if not equals(self.offset, 0) else 0.0)

    def take(self, rows: np.ndarray) -> "Affine":
        if len(rows) == self.size and np.array_equal(rows, np.arange(self.size)):
            return self
        terms = [(variable, term.take(rows)) for variable, term in self.terms]
        terms = [(id_, term) for id_, term in terms if not term.is_masked or term.scale.any()]
        return Affine(len(rows), terms, at(self.offset, rows))

    def after(self, matrix: Matrix, written: Any = None) -> "Affine":
        """`matrix @ self`."""
        terms = [(variable, term.after(matrix, written)) for variable, term in self.terms]
        if equals(self.offset, 0):
            offset = 0.0
        elif isinstance(self.offset, float | np.ndarray):
            offset = matrix @ filled(self.offset, self.size)
        else:
            offset = self.offset.after(matrix, written)
        return Affine(matrix.shape[0], terms, offset)

    def maps(self, variable: int) -> list[Map]:
        return [term for owner, term in self.terms if owner == variable]

    def without(self, variable: int) -> "Affine":
        return Affine(self.size, [term for term in self.terms if term[0] != variable], self.offset)

    def ratio_to(self, other: "Affine") -> Coefficient | None:
        """The r with `self == r * other` row by row, if there is one and `other` varies."""
        if not self.terms or len(self.terms) != len(other.terms):
            return None
        (_, mine), (_, theirs) = self.terms[0], other.terms[0]
        if not np.all(theirs.scale != 0):
            return None
        ratio = mine.scale / theirs.scale
        rest = self + other.scaled(-ratio)
        return ratio if not rest.terms and equals(rest.offset, 0) else None
