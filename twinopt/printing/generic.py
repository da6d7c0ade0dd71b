"""The notation of a model's problem, in which nothing of the made-up data may show.

A traced constant is written as it was computed. Any other is compared with its counterparts in
other statements of the problem: it is a number only if it is the same in all of them.
"""

import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from twinopt.blocks.features import FeatureConstant
from twinopt.blocks.tracing import Traced
from twinopt.duality.lagrangian import unused
from twinopt.kernels.functions import dense
from twinopt.printing.algebra import closed, diagonal, product, stacked
from twinopt.printing.formula import Formula
from twinopt.printing.notation import DATA_LETTERS, Written, is_row, named, own_name, rank
from twinopt.printing.transcription import Transcriber
from twinopt.printing.typesetting import name_tex, tex

OTHER_DATA = ""  # among the names of the symbols that were changed for a statement
_LARGEST_SHOWN = 16  # entries

_IN_CVXPY: dict[Any, Callable[..., cp.Expression]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: cp.multiply,
    np.divide: operator.truediv,
    np.matmul: operator.matmul,
    np.negative: operator.neg,
    np.transpose: cp.transpose,
    np.sum: cp.sum,
    np.mean: lambda array: cp.sum(array) / cp.sum(np.ones(array.shape)),
    np.max: cp.max,
    np.min: cp.min,
    np.maximum: cp.maximum,
    np.minimum: cp.minimum,
    np.absolute: cp.abs,
    np.sqrt: cp.sqrt,
    np.square: cp.square,
    np.exp: cp.exp,
    np.log: cp.log,
}


def _parts(node: Any) -> list[Any]:
    """Everything under a node that may hold a constant."""
    if isinstance(node, cp.Problem):
        return [node.objective, *node.constraints]
    if isinstance(node, Traced):
        return list(node.operands)
    settings = node.attributes["bounds"] if isinstance(node, cp.Variable) else node.get_data()
    return [*node.args, *(s for s in settings or () if isinstance(s, cp.Expression))]


def _descendants(node: Any) -> list[Any]:
    return [node, *(inner for part in _parts(node) for inner in _descendants(part))]


def form_of(problem: cp.Problem) -> list[type]:
    """Equal for problems that differ at most in their constants."""
    return [type(node) for node in _descendants(problem) if node.variables()]


def has_traced_exponent(problem: cp.Problem) -> bool:
    """A power's conjugate is worked out from the number."""
    return any(isinstance(getattr(node, "p", None), Traced) for node in _descendants(problem))


def _content(constant: Any) -> Hashable:
    """Equal for constants that are written alike, as ones and identities of any size are."""
    if not isinstance(constant, cp.Constant):
        return None
    value = np.asarray(dense(constant.value))
    if len(entries := np.unique(value)) == 1:
        return "uniform", entries.item()
    is_identity = value.ndim == 2 and np.array_equal(value, np.eye(len(value)))
    return "identity" if is_identity else (value.shape, value.tobytes())


class Rows(NamedTuple):
    """What a matrix of features is, in LaTeX: whose rows it holds, and under which kernel."""

    plain: str
    kernel: str
    is_augmented: bool = False


class GenericNotation(Transcriber):
    """Symbols for a problem that stands for all those of its model.

    Attributes
    ----------
    symbols : dict
        The formula of each traced symbol.
    totals : dict
        The formulas of some symbols' sums.
    lengths : dict
        The formula of each length of an axis.
    rows : dict
        For each block's features, by their LaTeX, their `Rows`.
    means : dict
        For each mean row, by its LaTeX, that row as a product.
    given : dict
        By their LaTeX, the symbols that must be mentioned even if no formula shows them, and how.
    outputs : tuple of str
        The variables that the model's family reads.
    is_surface : bool
        Whether the model takes a kernel's values as features.
    """

    is_generic = True

    def __init__(self) -> None:
        super().__init__()
        self.outputs: tuple[str, ...] = ()
        self.is_surface = False
        self.given: dict[str, str] = {}
        self.rows: dict[str, Rows] = {}
        self.means: dict[str, Formula] = {}
        self.symbols: dict[str, Formula] = {}
        self.totals: dict[str, Formula] = {}
        self.fixed: set[int] = set()  # the lengths that the data does not change
        self.lengths: dict[int, Formula] = {1: Formula.number(1)}

    def declare(self, name: str, shape: tuple[int, ...], meaning: str = "") -> Formula:
        """A new symbol, by this name unless that is taken."""
        shown = unused(name, self.taken)
        if meaning:
            self.meanings[name_tex(shown)] = meaning
        return named(shown, shape)

    def compare(self, problem: cp.Problem, others: Mapping[str, cp.Problem]) -> None:
        """Learn which constants vary. Each other statement goes by the symbol that was changed."""
        elsewhere = {cause: set(map(_content, _descendants(p))) for cause, p in others.items()}
        self._compare(problem, others, elsewhere)
        for variable in problem.variables():
            if variable.ndim == 1 and variable.size not in self.lengths:
                meaning = rf"\text{{ is the number of entries of }} {tex(self.leaf(variable))}"
                self.lengths[variable.size] = self.declare(f"n_{variable.name()}", (), meaning)

    def _compare(self, node: Any, twins: Mapping[str, Any], elsewhere: Mapping[str, set]) -> None:
        twin, parts = twins.get(OTHER_DATA), _parts(node)
        if isinstance(node, cp.Expression) and twin is not None:
            for length, other in zip(
                (*node.shape, node.size), (*twin.shape, twin.size), strict=False
            ):
                if length == other:
                    self.fixed.add(length)
                    self.lengths.setdefault(length, Formula.number(length))
        if (
            isinstance(node, cp.Expression)
            and node.ndim == 2
            and self.lengths.keys() >= {*node.shape}
        ):
            self.lengths.setdefault(
                node.size, self.count(node.shape[0]) @ self.count(node.shape[1])
            )
        if hasattr(node, "k") and any(node.k != other.k for other in twins.values()):
            self.known[id(node), "k"] = self._computed((), (node.k,), [])
        if type(node) is cp.Constant:
            content = _content(node)
            causes = [
                cause
                for cause, contents in elsewhere.items()
                if (
                    content != _content(twins[cause]) if cause in twins else content not in contents
                )
            ]
            self._explain(node, (content, *map(_content, twins.values())), causes)
        alike = {
            cause: theirs
            for cause, twin in twins.items()
            if len(theirs := _parts(twin)) == len(parts)
        }
        for place, part in enumerate(parts):
            inner = {c: theirs[place] for c, theirs in alike.items()}
            self._compare(
                part, {c: t for c, t in inner.items() if type(t) is type(part)}, elsewhere
            )

    def _explain(self, constant: cp.Constant, key: Hashable, causes: list[str]) -> None:
        name, shape = own_name(constant), constant.shape
        if name:
            self.meanings.setdefault(tex(self.leaf(constant)), self._origin(shape, causes))
        elif causes:
            self.known[id(constant)] = self._computed(shape, key, causes)
        elif 1 < constant.size <= _LARGEST_SHOWN and np.ptp(entries := dense(constant.value)):
            rows = [list(map(Formula.number, row)) for row in entries.reshape(len(entries), -1)]
            if rank(shape) == 1 and entries.sum() == 1 == np.count_nonzero(entries):
                unit = named(f"e_{entries.argmax() + 1}", (2,))
                self.known[id(constant)] = unit.T if is_row(shape) else unit
            elif _content(constant) != "identity":
                self.known[id(constant)] = letter = self._computed(shape, key, [])
                self.meanings[tex(letter)] = f"= {tex(stacked(rows, 2))}"

    def _origin(self, shape: tuple[int, ...], causes: list[str]) -> str:
        kind = ("number", "vector", "matrix")[rank(shape)]
        sources = ", ".join(tex(self.symbols[cause]) for cause in causes if cause in self.symbols)
        ending = rf" from }} {sources}" if sources else "}"
        return rf"\text{{ is a {kind} that the model computes{ending}"

    def _computed(self, shape: tuple[int, ...], key: Hashable, causes: list[str]) -> Formula:
        if (shape, key) not in self.leaves:
            letter = self.letter(DATA_LETTERS[rank(shape)])
            self.meanings[name_tex(letter)] = self._origin(shape, causes)
            self.leaves[shape, key] = named(letter, shape)
        return self.leaves[shape, key]

    def leaf(self, leaf: cp.Expression) -> Formula:
        if not isinstance(leaf, Traced):
            return super().leaf(leaf)
        if leaf.symbol:
            return self.symbols[leaf.symbol]
        first = leaf.operands[0]
        if leaf.operation is np.sum and getattr(first, "symbol", None) in self.totals:
            return self.totals[first.symbol]
        operands = [Written(operand.value, self.leaf(operand)) for operand in leaf.operands]
        if leaf.operation is np.diag and first.ndim == 1:
            return diagonal(operands[0].formula)
        if leaf.operation is np.multiply and rank(leaf.shape) == 2:
            column, matrix = sorted(operands, key=lambda operand: operand.size)
            if column.shape == (len(leaf), 1) and matrix.shape == leaf.shape:
                return product(diagonal(column.formula), matrix.formula)
        if leaf.operation in _IN_CVXPY:
            return self.expression(_IN_CVXPY[leaf.operation](*operands))
        if leaf.operation is np.power and set(operands[1].formula.terms) == set(
            self.count(1).terms
        ):
            return self.expression(operands[0] ** float(operands[1].value))
        if (rows := _rows_taken(leaf)) is not None:
            taken = product(self.selection(rows, first.shape[0]), operands[0].formula)
            is_turned = is_row(leaf.shape) if first.ndim == 1 else leaf.ndim < first.ndim
            return closed(taken) if leaf.size == 1 else taken.T if is_turned else taken
        causes = sorted(leaf.symbols())
        return self._computed(leaf.shape, (*causes, _content(leaf)), causes)

    def reserve(self, problem: cp.Problem) -> None:
        """Features that a helper of the model's has named may bear the letter of a block."""
        for constant in problem.constants():
            name, shape = own_name(constant), constant.shape
            if isinstance(constant, FeatureConstant) and name and name not in self.symbols:
                self.symbols[name] = self.declare(name, shape, self._origin(shape, []))
        super().reserve(problem)

    def matrix_named(self, name: str) -> Formula:
        return self.symbols.get(name) or super().matrix_named(name)

    def count(self, size: int) -> Formula:
        if size not in self.lengths:
            self.lengths[size] = self.declare("n", (), r"\text{ is a number of entries}")
        return self.lengths[size]

    def is_fixed(self, length: int) -> bool:
        return length in self.fixed

    def description(self, value: Any) -> str:
        return self._origin(value.shape, [])


def _rows_taken(traced: Traced) -> np.ndarray | None:
    """The rows of its array that an index takes whole, or that a vector keeps when reshaped."""
    (array, *_), operation = traced.operands, traced.operation
    if not isinstance(operation, operator.itemgetter | operator.methodcaller) or not traced.size:
        return None
    if not array.ndim or is_row(array.shape):
        return None
    places = np.arange(array.size).reshape(array.shape[0], -1)
    taken = np.ravel(operation(places.reshape(array.shape)))
    rows = taken[:: places.shape[1]] // places.shape[1]
    keeps_rows = traced.shape[-1:] == array.shape[1:] or rank(traced.shape) < 2 > array.ndim
    return rows if keeps_rows and np.array_equal(places[rows].ravel(), taken) else None
