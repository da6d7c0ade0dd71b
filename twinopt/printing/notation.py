"""The symbols of one derivation: the user's names, and letters for whatever has none."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.affine import Diagonal, Map, Root, Selection, Sided
from twinopt.blocks.features import FeatureConstant, Features
from twinopt.duality.cone_reader import DIAGONAL, MatrixOf
from twinopt.duality.lagrangian import unused
from twinopt.printing.algebra import TRACE_STEP, contracted, diagonal, grouped, product, raised
from twinopt.printing.formula import IDENTITY, ONE, ONES, ONES_VECTOR, SUM, Formula, Matrix, Symbol
from twinopt.printing.typesetting import bracketed, chain_tex, name_tex, tex
from twinopt.text import latex_text

DATA_LETTERS = ("khg", "cdpqra", "ABDEFM")  # for scalars, vectors and matrices
_ALONG, _ACROSS = Matrix("", form="along"), Matrix("", form="across")
_VARIABLE_LETTERS = ("tsr", "xyzuv", "XYZUV")


class Written(cp.Constant):
    """A constant that has a formula."""

    def __init__(self, value: Any, formula: Formula) -> None:
        super().__init__(value)
        self.formula = formula

    def is_zero(self) -> bool:
        """cvxpy drops a zero from a sum."""
        return not self.formula.terms


def rank(shape: tuple[int, ...]) -> int:
    """0 for a scalar, 1 for a vector or a single row or column, and 2 for a matrix."""
    return min(sum(length != 1 for length in shape), 2)


def is_row(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and shape[0] == 1 and shape[1] != 1


def own_name(leaf: cp.Expression) -> str | None:
    """The name that the user gave to a variable, a parameter or a constant."""
    if leaf.label:
        return leaf.label
    if isinstance(leaf, FeatureConstant):
        return leaf.features.name or None
    if isinstance(leaf, cp.Constant):
        return None if leaf.name() == cp.Constant(leaf.value).name() else leaf.name()
    return None if re.fullmatch(r"(var|param)\d+", leaf.name()) else leaf.name()


def _comparable(value: Any) -> Any:
    """A row or a column as a flat array."""
    if rank(value.shape) == 2:
        return value if sp.issparse(value) else np.asarray(value)
    return np.squeeze(value.toarray() if sp.issparse(value) else np.asarray(value))


def _equal(first: Any, second: Any) -> bool:
    if first.shape != second.shape:
        return False
    if sp.issparse(first) or sp.issparse(second):
        return not (sp.csr_array(first) != sp.csr_array(second)).nnz
    return np.array_equal(first, second)


def named(
    name: str, shape: tuple[int, ...], varies: bool = False, symmetric: bool = False
) -> Formula:
    tex = name_tex(name)
    if rank(shape) == 2 or is_row(shape):
        return Formula.product(Matrix(tex, varies, symmetric))
    return (Formula.vector if rank(shape) else Formula.scalar)(Symbol(varies, "name", tex))


class Notation:
    """Gives each leaf and each array one formula, the same wherever it appears.

    Attributes
    ----------
    known : dict
        Formulas for particular nodes of a problem, by their `id`.
    meanings : dict
        What some symbols stand for, by their LaTeX, to be listed if they are used.
    is_generic : bool
        Whether the data is made up, so that no size or computed number may be shown.
    """

    is_generic = False

    def __init__(self, names: Mapping[str, Any] | None = None) -> None:
        self.known: dict[Any, Formula] = {}
        self.kept: dict[int, Any] = {}  # so that no id in `known` is used again
        self.meanings: dict[str, str] = {}
        self.taken: set[str] = set()
        self.leaves: dict[Any, Formula] = {}
        self.namesakes: dict[str, list[tuple[str, Any]]] = {}  # constants given one name
        self.arrays: list[tuple[Any, Formula]] = []
        for name, value in (names or {}).items():
            is_array = sp.issparse(value) or isinstance(value, np.ndarray | Features)
            if is_array and 1 <= value.ndim <= 2 and rank(value.shape):
                self.name(name, value)

    def name(self, name: str, value: Any, meaning: str | None = None) -> Formula:
        """Write any array with these entries by this name."""
        self.taken.add(name)
        formula = named(name, value.shape)
        self.arrays.append((_comparable(value), formula.T if is_row(value.shape) else formula))
        if meaning:
            self.meanings[name_tex(name)] = meaning
        return formula

    def write(self, node: Any, formula: Formula) -> Any:
        """Show this node as the formula from now on."""
        self.known[id(node)], self.kept[id(node)] = formula, node
        return node

    def reserve(self, problem: cp.Problem) -> None:
        """Keep the problem's names from being given to anything else."""
        leaves = [*problem.variables(), *problem.parameters(), *problem.constants()]
        labels = [constraint.label for constraint in problem.constraints]
        self.taken.update(filter(None, [*map(own_name, leaves), *labels]))

    def letter(self, letters: Iterable[str]) -> str:
        letters, shown = list(letters), set(map(name_tex, self.taken))
        return unused(
            next((c for c in letters if name_tex(c) not in shown), letters[0]), self.taken
        )

    def leaf(self, leaf: cp.Expression) -> Formula:
        if isinstance(leaf, Written):
            return leaf.formula
        if id(leaf) in self.known:
            return self.known[id(leaf)]
        if isinstance(leaf, FeatureConstant):
            return self.features(leaf.features)
        name, varies = own_name(leaf), isinstance(leaf, cp.Variable)
        if isinstance(leaf, cp.Constant):
            return self.array(leaf.value) if name is None else self._constant(name, leaf.value)
        if leaf.id not in self.leaves:
            name = name or self.letter(
                (_VARIABLE_LETTERS if varies else DATA_LETTERS)[rank(leaf.shape)]
            )
            self.leaves[leaf.id] = named(
                name, leaf.shape, varies, leaf.ndim == 2 and leaf.is_symmetric()
            )
        return self.leaves[leaf.id]

    def _constant(self, name: str, value: Any) -> Formula:
        namesakes = self.namesakes.setdefault(name, [])
        shown = next((shown for shown, known in namesakes if _equal(known, value)), None)
        if shown is None:
            shown = unused(name, self.taken) if namesakes else name
            namesakes.append((shown, value))
        return named(shown, value.shape)

    def count(self, size: int) -> Formula:
        """A number of entries."""
        return Formula.number(size)

    def is_fixed(self, length: int) -> bool:
        """Whether places along an axis of this length may be shown by number."""
        return True

    def array(self, value: Any) -> Formula:
        """Numbers, dense or sparse."""
        if hasattr(value, "formula"):
            return value.formula
        value = value if sp.issparse(value) else np.asarray(value)
        if is_row(value.shape):
            return self.array(value.T).T
        value, ndim = _comparable(value), rank(value.shape)
        for known, formula in self.arrays:
            if _equal(known, value) or _equal(known.T, value):
                return formula if _equal(known, value) else formula.T
        if ndim == 2 and _equal(value, sp.eye_array(value.shape[0], format="csr")):
            return IDENTITY
        if not sp.issparse(value) and np.isrealobj(value) and len(entries := np.unique(value)) == 1:
            ones = [ONE, ONES_VECTOR, ONES_VECTOR @ ONES_VECTOR.T][ndim]
            return Formula.number(entries[0]) @ ones
        return self.name(self.letter(DATA_LETTERS[ndim]), value, self.description(value))

    def description(self, value: Any) -> str:
        field = r"\mathbb{C}" if np.iscomplexobj(value) else r"\mathbb{R}"
        size = r" \times ".join(map(str, value.shape))
        return rf"\in {field}^{{{size}}}"

    def matrix_named(self, name: str) -> Formula:
        return Formula.product(Matrix(name_tex(name)))

    def features(self, features: Features) -> Formula:
        if features.name:
            matrix = features.ndim == 2
            rows = self.matrix_named(features.name) if matrix else named(features.name, (2,)).T
        elif features.map.path is not None:
            rows = self.map(features.map)
        else:
            return self.array(features.array)
        return rows.T if features.flipped or features.ndim == 1 else rows

    def selection(self, rows: np.ndarray, height: int) -> Formula:
        """The matrix that picks these rows."""
        if height == 1:
            return ONES_VECTOR if len(rows) > 1 else ONE
        if len(rows) == 1 and self.is_fixed(height):
            return Formula.product(Matrix(f"e_{{{rows[0] + 1}}}", flipped=True))
        if np.array_equal(rows, np.arange(height)):
            return ONE
        if (key := (height, *rows.tolist())) not in self.leaves:
            letter = name_tex(self.letter(["S"]))
            self.leaves[key] = Formula.product(Matrix(letter))
            self.meanings[letter] = rf"\text{{ picks {self._picked(rows, height)}}}"
        return self.leaves[key]

    def name_selection(self, source: tuple, result: tuple, rows: np.ndarray) -> None:
        """Picking from or into a flattened matrix is often a product, which reads better."""
        size, products = math.prod(source), list[tuple[np.ndarray, Matrix]]()
        if rank(source) == len(source) == 2:
            places = np.arange(size).reshape(source)
            products = [(places.T, Matrix("", form="turned"))]
            for lines, factor in ((places.T, _ALONG), (places, _ACROSS)):
                for number, line in enumerate(lines, 1):
                    if self.is_fixed(len(lines)) or number == len(lines):
                        place = tex(self.count(number)) if number == len(lines) else number
                        products.append((line, factor._replace(tex=f"e_{{{place}}}")))
        elif rank(result) == len(result) == 2 and size > 1:
            down, along = np.indices(result)
            products = [(along, SUM._replace(form="across")), (down, SUM._replace(form="along"))]
        for picked, factor in products:
            if np.array_equal(picked.ravel(), rows):
                self.leaves[size, *rows.tolist()] = Formula.product(factor)

    def _picked(self, rows: np.ndarray, height: int) -> str:
        if np.array_equal(rows, np.arange(height - 1)):
            return "all rows but the last"
        if np.array_equal(rows, [height - 1]):
            return "the last row"
        if not (len(rows) and self.is_fixed(height)):
            return "some rows"
        if (np.diff(rows) == 1).all():
            return f"rows {rows[0] + 1} to {rows[-1] + 1}"
        return (
            "rows " + ", ".join(str(row + 1) for row in rows[:8]) + ", and so on" * (len(rows) > 8)
        )

    def map(self, term: Map) -> Formula:
        if term.path is None:
            return self.array(term._replace(scale=np.asarray(term.scale)).matrix())
        formula = diagonal(self.array(term.scale))
        for step in term.path:
            if isinstance(step, Selection):  # which may spread a scalar under a sum
                formula = contracted(formula, self.selection(*step), self.count(len(step.rows)))
            else:
                formula = product(formula, self._step(step))
        return formula

    def _step(self, step: Any) -> Formula:
        if step is DIAGONAL:
            return Formula.product(TRACE_STEP)
        if isinstance(step, MatrixOf) and step.name == "diag_vec":
            return Formula.product(TRACE_STEP).T
        if isinstance(step, MatrixOf):
            return (
                self.known.get(id(step))
                or self.known[id(self.write(step, self.matrix_of(step.name)))]
            )
        if isinstance(step, str):
            return self.matrix_named(step)
        if isinstance(step, Diagonal):
            return diagonal(self.array(step.scale))
        if isinstance(step, Root):
            return self.power(self.expression(step.square), 0.5)
        if isinstance(step, Sided):
            scalar, factor = self._one_factor(self.expression(step.constant))
            forms: Any = ("along", "across") if step.constant.ndim == 1 else ("right", "left")
            return scalar @ Formula.product(factor._replace(form=forms[step.on_left]))
        if isinstance(step, Features):  # without its scale, which the map has taken over
            rows = self.features(step) if step.ndim == 2 else self.features(step).T
            return diagonal(raised(self.array(step.map.scale), -1)) @ rows
        formula = self.expression(step) if isinstance(step, cp.Expression) else self.array(step)
        return formula.T if step.ndim == 1 else formula

    def matrix_of(self, name: str) -> Formula:
        """A new letter for the matrix of a linear atom."""
        letter = name_tex(self.letter("LT"))
        self.meanings[letter] = rf"\text{{ is the matrix of }} \operatorname{{{latex_text(name)}}}"
        return Formula.product(Matrix(letter))

    def _one_factor(self, matrix: Formula) -> tuple[Formula, Matrix]:
        scalar, chain = grouped(matrix).split()
        if len(chain) == 1 and isinstance(chain[0], Matrix):
            return scalar, chain[0]
        is_vector = len(chain) == 2 and chain[1] == ONES and not isinstance(chain[0], Matrix)
        return scalar, Matrix(chain_tex(chain, True) if is_vector else bracketed(chain_tex(chain)))

    def power(self, matrix: Formula, exponent: float, singular: bool = False) -> Formula:
        """A power of a semidefinite matrix."""
        if matrix.is_scalar:
            return raised(matrix, exponent)
        scalar, factor = self._one_factor(matrix)
        if min(scalar.terms.values()) < 0:
            scalar, factor = -scalar, Matrix(f"(-{factor.tex})")
        form = "singular" if singular else "plain"
        root = Matrix(factor.tex, symmetric=True, power=exponent, form=form)  # type: ignore[arg-type]
        return scalar.raised(exponent) @ Formula.product(root)

    def expression(self, expr: cp.Expression) -> Formula:
        raise NotImplementedError
