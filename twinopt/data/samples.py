"""The blocks of samples that a formulation is given."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.affine import selection_matrix
from twinopt.blocks.features import Features
from twinopt.data.inputs import as_rows
from twinopt.data.training import Scope, TrainingSet
from twinopt.data.views import MAIN
from twinopt.errors import FormulationError
from twinopt.kernels.functions import Precomputed, Rows, dense, holds_objects
from twinopt.kernels.spaces import LowRankSpace, Space, kernel_matrix, row_digests


class Named(dict[str, Any]):
    """What a block has of `fit`'s named arguments."""

    def __missing__(self, name: str) -> Any:
        raise ValueError(
            f"The model needs {name!r}. Name it in the class's `per_row` or `extra_rows`, and pass "
            f"it as in fit(X, y, {name}=...), or return it from `resample`."
        )


class Samples:
    """A block of training rows. Each matrix is computed only if its numbers are needed.

    Attributes
    ----------
    features : array-like, (rows, dimension)
        The rows in feature space: X itself, a factor of the Gram matrix, or k(X, D).
    augmented : array-like, (rows, dimension + 1)
        `features` with a column of ones, for z = (w, b).
    X : matrix, (rows, n_features)
        The rows as the model received them.
    index : ndarray, (rows,)
        Their positions in the X given to `fit`.
    y : ndarray
        The targets: real numbers, a matrix, or in the margin family +1 and -1.
    data : dict
        Each value per row that the model declares, on these rows.
    extra : dict
        Each set of extra rows that the model declares, as a block in the same space.
    views, tasks, privileged : list
        These rows in each view; those of each task; and those in each privileged space.
    weights : ndarray, (rows,)
        Sample weights times class weights. If a problem does not depend on them, rows are repeated.
    shares : ndarray, (rows,)
        `weights`, scaled to sum to one.
    mean : array-like, (dimension,)
        The weighted mean of `features`.
    squared_norms : ndarray, (rows,)
        k(x, x); in the surface form, the squared length of k(x, D).
    """

    view = MAIN
    letters: Any = "XH"  # what `features` and `augmented` are called in print
    tag: int | None = None  # which of a sub-problem's blocks this is, or was made from
    wanted: dict[bytes, Rows] | None = None  # the rows that a statement has asked to embed
    _trial_weights: np.ndarray | None = None

    def __init__(self, scope: Scope, rows: np.ndarray, y: np.ndarray | None = None) -> None:
        self.scope, self.rows, self.row_weights = scope, rows, scope.training.weights[rows]
        self.y = np.ones(len(rows)) if y is None else y

    def __len__(self) -> int:
        return len(self.rows)

    def changed(self, **attributes: Any) -> Self:
        """A copy with other attributes, such as `y`."""
        block = object.__new__(type(self))
        block.__dict__ = vars(self) | attributes
        return block

    def subset(self, key: Any) -> Self:
        """The block of some of these rows, given as a mask, positions or a slice."""
        rows = {
            name: vars(self).get(name) for name in ("rows", "y", "row_weights", "_trial_weights")
        }
        return self.changed(**{name: v[key] for name, v in rows.items() if v is not None})

    def of_classes(self, codes: Any) -> "Samples":
        """The training rows of these classes, by their positions in `classes_`."""
        return Samples(self.scope, self.training.rows_of(codes))

    def _beside(self, rows: np.ndarray, letters: Any) -> "Samples":
        """Other rows of the same sub-problem and view."""
        block = Samples(self.scope, rows)
        block.view, block.letters, block.wanted = self.view, letters, self.wanted
        return block

    @property
    def training(self) -> TrainingSet:
        return self.scope.training

    @property
    def space(self) -> Space:
        return self.scope.spaces[self.view]

    @property
    def _places(self) -> np.ndarray:
        """The rows' numbers in their space."""
        return self.rows

    @property
    def features(self) -> Features:
        return Features.of(self.space, self._places, False, self.letters[0])

    @property
    def augmented(self) -> Features:
        return Features.of(self.space, self._places, True, self.letters[1])

    @property
    def X(self) -> Rows:
        X = self.training.X[self.rows]
        return X if self.view == MAIN else X[:, self.space.basis.lens.columns]

    @property
    def index(self) -> np.ndarray:
        return self.training.origin[self.rows]

    @property
    def data(self) -> Named:
        if (self.training.codes[self.rows] < -1).any():
            raise FormulationError("Extra and embedded rows have no values per row.")
        return Named({name: values[self.rows] for name, values in self.training.per_row.items()})

    @property
    def extra(self) -> Named:
        sets = self.training.extra.items()
        return Named({name: self._beside(rows, (f"U_{name}", f"V_{name}")) for name, rows in sets})

    @property
    def views(self) -> list["Samples"]:
        names = [name for name in self.scope.spaces if name.startswith("view ")]
        return [self._part(number).changed(view=name) for number, name in enumerate(names)]

    @property
    def tasks(self) -> list["Samples"]:
        if (tasks := self.training.tasks) is None:
            raise FormulationError("To use `tasks`, list WithTasks before the model's family.")
        numbers = tasks.numbers(self.training.X[self.rows])
        return [self._part(task).subset(numbers == task) for task in range(len(tasks.known))]

    def _part(self, number: int) -> Self:
        return self.changed(letters=[f"{letter}_{number}" for letter in self.letters])

    @property
    def privileged(self) -> list["Privileged"]:
        names = [name for name in self.training.views if name.startswith("privileged ")]
        return [block for name in names if len(block := Privileged(self, name))]

    def embed(self, rows: Any) -> "Samples":
        """A block of any rows, in the same feature space. The space grows to hold them."""
        space, X = self.space, self.training.X
        if self.wanted is None or space.basis.lens.source != "X":
            raise FormulationError("`embed` is for `prepare` and `primal`, on rows like X's.")
        if isinstance(space.basis.kernel, Precomputed):
            raise ValueError("`embed` needs the kernel as a function, not precomputed.")
        rows = as_rows(rows, holds_objects(X), "The argument of embed", least=0)
        if rows.shape[1:] != (shape := self.subset(slice(0)).X.shape[1:]):
            raise FormulationError(f"embed takes rows of shape {shape}, not {rows.shape[1:]}.")
        if self.view != MAIN:  # the other views never read these rows
            rows = rows @ selection_matrix(np.asarray(space.basis.lens.columns), X.shape[1])
        self.wanted[key := b"".join(row_digests(rows))] = rows
        # Until the space has grown, any rows will do: the problem is then stated again.
        places = self.scope.embedded.get(key, np.resize(self.scope.rows, rows.shape[0]))
        number = list(self.wanted).index(key) + 1
        return self._beside(places, (f"E_{number}", f"F_{number}"))

    @property
    def weights(self) -> np.ndarray:
        return self.row_weights if self._trial_weights is None else self._trial_weights

    @property
    def shares(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    def sum(self, values: cp.Expression) -> cp.Expression:
        """The sum of one value per row, weighted. Of a row of values each, the sum of them all."""
        if (self.weights == 1).all():
            return cp.sum(values)
        weights = cp.Constant(self.weights, f"s_{self.letters[0]}")
        weights.of_block = self.tag
        return weights @ values if values.ndim < 2 else cp.sum(weights @ values)

    def sum_squares(self, values: cp.Expression) -> cp.Expression:
        """The sum of the squares of one value per row, weighted."""
        return cp.sum_squares(values) if (self.weights == 1).all() else self.sum(cp.square(values))

    def average(self, values: cp.Expression) -> cp.Expression:
        """The mean of one value per row, weighted."""
        return self.sum(values) / self.weights.sum()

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
        space = self.space
        if isinstance(space, LowRankSpace):  # new samples will have their whole length too
            diagonal = space.shared.get("diagonal", lambda: space.kernel.diagonal(space.X))
            return diagonal[self._places]
        return space.squared_norms()[self._places]

    def gram(self, other: "Samples | None" = None) -> np.ndarray:
        """The kernel between these rows and the other's, or their own."""
        other, space = self if other is None else other, self.space
        if space.implicit or (kernel := space.basis.kernel) is None:
            return dense(self.features @ other.features.T)
        # The inner products of surface or low-rank features are not the kernel.
        return kernel_matrix(kernel, space.X[self._places], kernel.basis(space.X, other._places))

    def repeated(self, counts: np.ndarray | None = None) -> Self:
        """The same block with each row there as often as its weight says, or `counts`."""
        counts = self.row_weights.astype(int) if counts is None else counts
        block = self.subset(np.repeat(np.arange(len(self)), counts))
        return block.changed(row_weights=np.ones(len(block)))

    def reweighted(self) -> Self:
        """The same block with other `weights`. Its mean stays, as repeating rows would keep it."""
        return self.changed(_trial_weights=self.weights * (2 + np.arange(len(self)) % 3))


class Privileged(Samples):
    """The rows of a block that lie in one privileged space, as a block in that space.

    Attributes
    ----------
    number : int
        The space's place in `spaces`, from 1. Name its variables `w_star_1` and `b_star_1` and
        so on, and the fitted model can evaluate the correcting function.
    positions : ndarray, (rows,)
        Where the rows are in the block.
    """

    def __init__(self, block: Samples, view: str) -> None:
        place: Any = block.training.views[view].place
        self.positions = np.flatnonzero(place[block.rows] >= 0)
        vars(self).update(vars(block.subset(self.positions)))
        self.view, self.number, self._place, self._whole = (
            view,
            int(view.split()[-1]),
            place,
            len(block),
        )
        self.letters = f"Z_{self.number}", f"Y_{self.number}"

    @property
    def _places(self) -> np.ndarray:
        return self._place[self.rows]

    @property
    def X(self) -> Rows:
        return self.space.X[self._places]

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
        return one_of(setting, self.number - 1)

    def taken(self, values: Any) -> Any:
        """This space's entries of a vector over the block."""
        return values if len(self) == self._whole else values[self.positions]

    def placed(self, values: Any) -> Any:
        """A vector over the block, with these values on this space's rows and zero elsewhere."""
        return placed(values, self.positions, self._whole)


def one_of(setting: Any, place: int) -> Any:
    """One view's value of a parameter that takes one value, or one per view."""
    return setting[place] if isinstance(setting, list | tuple | np.ndarray) else setting


def placed(values: Any, positions: np.ndarray, size: int) -> Any:
    """A vector of that size with `values` at `positions` and zero elsewhere."""
    if len(positions) == size:
        return values
    return sp.csr_array(selection_matrix(positions, size).T) @ values


def blocks_in(arguments: Any) -> Iterator[Samples]:
    """The blocks among some arguments, lists of them included."""
    for entry in arguments:
        if isinstance(entry, Samples):
            yield entry
        elif type(entry) in (list, tuple):
            yield from blocks_in(entry)


def each_block(arguments: Any, change: Callable[[Samples], Samples]) -> Any:
    """The same arguments with each block changed."""
    if isinstance(arguments, Samples):
        return change(arguments)
    if type(arguments) in (list, tuple):
        return type(arguments)(each_block(entry, change) for entry in arguments)
    return arguments
