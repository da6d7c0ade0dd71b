"""The blocks of samples that a formulation is given."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.affine import selection_matrix
from twinopt.blocks.features import Features
from twinopt.families.class_order import class_order
from twinopt.families.privileged import PrivilegedSpace, of_space
from twinopt.kernels.functions import Rows
from twinopt.kernels.spaces import LowRankSpace, Space, kernel_matrix
from twinopt.numerics.caching import cached
from twinopt.numerics.store import Store

UNLABELLED = -1
_NO_ROWS = np.arange(0)


def as_group(*groups: Any) -> list[int]:
    """Class codes, given singly or in lists, as one list."""
    return [
        int(code) for group in groups for code in (group if hasattr(group, "__len__") else [group])
    ]


@dataclass
class TrainingSet:
    """Validated training rows in their feature space. Rows of weight zero are gone."""

    X: Rows
    codes: np.ndarray  # positions in `classes`, or UNLABELLED
    classes: np.ndarray
    weights: np.ndarray
    space: Space
    origin: np.ndarray  # each row's position in the data given to `fit`
    privileged: list[PrivilegedSpace]

    def rows_of(self, codes: Any) -> np.ndarray:
        return np.concatenate([_NO_ROWS, *(self._members[code] for code in as_group(codes))])

    @cached
    def _members(self) -> list[np.ndarray]:
        """Each class's rows; and last, where UNLABELLED indexes, the unlabelled ones."""
        return [
            np.flatnonzero(self.codes == code) for code in (*range(len(self.classes)), UNLABELLED)
        ]

    def name_of(self, codes: Any) -> str:
        return "+".join(str(self.classes[code]) for code in as_group(codes))

    @cached
    def order(self) -> np.ndarray:
        """The classes, heaviest first, in an order that their names and the rows' cannot change."""
        return class_order(self.X, self.codes, self.weights, self.space, self.origin)


class Scope:
    """The rows that some sub-problems have in common, and the feature space they need."""

    def __init__(self, data: TrainingSet, rows: np.ndarray) -> None:
        self.data = data
        self.rows = np.concatenate([rows, data.rows_of(UNLABELLED)])
        self.space = data.space.restricted(self.rows)
        self.shared = Store()

    def privileged_space(self, source: PrivilegedSpace) -> Space:
        """The part of a privileged space that these rows need."""
        places = source.place[self.rows]
        return self.shared.get(
            f"privileged {source.number}", lambda: source.space.restricted(places[places >= 0])
        )

    def with_spaces(self, change: Callable[[Space], Space]) -> "Scope":
        """The same rows, with the main space and each privileged one changed."""
        scope = copy(self)
        scope.space, scope.shared = change(self.space), Store()
        for source in self.data.privileged:
            changed = partial(change, self.privileged_space(source))
            scope.shared.get(f"privileged {source.number}", changed)
        return scope


class Samples:
    """A block of training rows. Each matrix is computed only if its numbers are needed.

    Attributes
    ----------
    features : array-like, (rows, dimension)
        The rows in feature space: X itself, a factor of the Gram matrix, or k(X, D).
    augmented : array-like, (rows, dimension + 1)
        `features` with a column of ones, for z = (w, b).
    weights : ndarray, (rows,)
        Sample weights times class weights. If a problem does not depend on them, rows are repeated.
    shares : ndarray, (rows,)
        `weights`, scaled to sum to one.
    y : ndarray, (rows,)
        +1 or -1, in the margin family.
    mean : array-like, (dimension,)
        The weighted mean of `features`.
    squared_norms : ndarray, (rows,)
        k(x, x); in the surface form, the squared length of k(x, D).
    privileged : list of Privileged
        The privileged spaces in which some of these rows lie.
    """

    preparation: Any = None  # the record of the `prepare` that is running on this block
    _other_weights: np.ndarray | None = None

    def __init__(
        self, scope: Scope, rows: np.ndarray, letters: str = "XH", y: np.ndarray | None = None
    ) -> None:
        self.scope, self.rows, self.letters = scope, rows, letters
        self.y = np.ones(len(rows)) if y is None else y
        self.row_weights = scope.data.weights[rows]
        self.weight_constants: list[cp.Constant] = []  # those that its sums have handed out

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def features(self) -> Features:
        return Features.of(self.scope.space, self.rows, False, self.letters[0])

    @property
    def augmented(self) -> Features:
        return Features.of(self.scope.space, self.rows, True, self.letters[1])

    @property
    def weights(self) -> np.ndarray:
        return self.row_weights if self._other_weights is None else self._other_weights

    def sum(self, values: cp.Expression) -> cp.Expression:
        """The sum of one value per row, weighted."""
        return cp.sum(values) if self._unweighted else self._named_weights @ values

    def sum_squares(self, values: cp.Expression) -> cp.Expression:
        """The sum of the squares of one value per row, weighted."""
        return (
            cp.sum_squares(values) if self._unweighted else self._named_weights @ cp.square(values)
        )

    def average(self, values: cp.Expression) -> cp.Expression:
        """The mean of one value per row, weighted."""
        return self.sum(values) / self.weights.sum()

    @property
    def shares(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    @property
    def _unweighted(self) -> bool:
        return bool((self.weights == 1).all())

    @property
    def _named_weights(self) -> cp.Constant:
        self.weight_constants.append(constant := cp.Constant(self.weights, f"s_{self.letters[0]}"))
        return constant

    @property
    def mean(self) -> Features:
        return self.mean_of(self.features)

    def mean_of(self, rows: Features) -> Features:
        """The weighted mean of `features` or `augmented`."""
        mean = (self.row_weights / self.row_weights.sum()) @ rows
        mean.name = f"mu_{rows.name}"
        return mean

    @property
    def squared_norms(self) -> np.ndarray:
        space = self.scope.space
        if isinstance(space, LowRankSpace):  # new samples will have their whole length too
            return space.shared.get("diagonal", lambda: space.kernel.diagonal(space.X))[self.rows]
        return space.squared_norms()[self.rows]

    def gram(self, other: "Samples | None" = None) -> np.ndarray:
        """The kernel between these rows and the other's, or their own."""
        other, space = self if other is None else other, self.scope.space
        if space.implicit or (kernel := space.basis.kernel) is None:
            return self.features @ other.features.T
        # The inner products of surface or low-rank features are not the kernel.
        return space.shared.get(
            ("kernel", self.rows.tobytes(), other.rows.tobytes()),
            lambda: kernel_matrix(kernel, space.X[self.rows], kernel.basis(space.X, other.rows)),
        ).copy()

    @property
    def privileged(self) -> list["Privileged"]:
        blocks = [Privileged(self, space) for space in self.scope.data.privileged]
        return [block for block in blocks if len(block)]

    def repeated(self, counts: np.ndarray | None = None) -> "Samples":
        """The same block with each row there as often as its weight says, or `counts`."""
        counts = self.row_weights.astype(int) if counts is None else counts
        block = copy(self)
        block.rows, block.y = np.repeat(self.rows, counts), np.repeat(self.y, counts)
        block.row_weights = np.ones(len(block.rows))
        return block

    def reweighted(self) -> "Samples":
        """The same block with other `weights`. Its mean stays, as repeating rows would keep it."""
        block = copy(self)
        block._other_weights = self.weights * (2 + np.arange(len(self)) % 3)
        return block


class Privileged:
    """The rows of a block that lie in one privileged space.

    Attributes
    ----------
    number : int
        The space's place in `spaces`, from 1. Name its variables `w_star_1` and `b_star_1` and
        so on, and the fitted model can evaluate the correcting function.
    features : array-like, (rows, dimension)
    positions : ndarray, (rows,)
        Where the rows are in the block.
    """

    def __init__(self, block: Samples, source: PrivilegedSpace) -> None:
        self.block, self.number = block, source.number
        places = source.place[block.rows]
        self.positions = np.flatnonzero(places >= 0)
        self.space = block.scope.privileged_space(source)
        self.features = Features.of(self.space, places[self.positions], name=f"Z_{self.number}")

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def weights(self) -> np.ndarray:
        return self.block.weights[self.positions]

    def sum(self, values: cp.Expression) -> cp.Expression:
        """The sum of one value per row of this space, weighted."""
        return cp.sum(values) if (self.weights == 1).all() else self.weights @ values

    def correcting_function(self) -> tuple[cp.Variable, cp.Expression]:
        """New weights w*, and the values Z w* + b*, under the names that the model will read."""
        w = cp.Variable(self.features.shape[1], name=f"w_star_{self.number}")
        return w, self.features @ w + cp.Variable(name=f"b_star_{self.number}")

    def balanced(self, q: cp.Expression) -> cp.Constraint:
        """The dual's constraint from the free b*, where -q prices the function's values."""
        return (cp.sum(q) == 0).set_label(f"b_star_{self.number}")

    def recovered(self, coefficients: np.ndarray, dual: Any) -> dict[str, Any]:
        """w* as this combination of the rows, and b* as the multiplier of `balanced`."""
        bias = f"b_star_{self.number}"
        return {f"w_star_{self.number}": coefficients @ self.features, bias: getattr(dual, bias)}

    def own(self, setting: Any) -> Any:
        """This space's value of a parameter that takes one value, or one per space."""
        return of_space(setting, self.number)

    def taken(self, values: Any) -> Any:
        """This space's entries of a vector over the block."""
        return values if len(self) == len(self.block) else values[self.positions]

    def placed(self, values: Any) -> Any:
        """A vector over the block, with these values on this space's rows and zero elsewhere."""
        return placed(values, self.positions, len(self.block))


def placed(values: Any, positions: np.ndarray, size: int) -> Any:
    """A vector of that size with `values` at `positions` and zero elsewhere."""
    if len(positions) == size:
        return values
    return sp.csr_array(selection_matrix(positions, size).T) @ values
