"""A model's dual in kernel matrices, with its decision function.

Weights w in a feature space, under a ridge r, are -v / r at the optimum, where v is a sum of terms
F'c over blocks of features F. So the dual and the decision function need only the products F G'.
"""

import re
from itertools import combinations_with_replacement
from typing import Any

import cvxpy as cp

from twinopt.blocks.affine import Map, Sided, is_scalar
from twinopt.blocks.features import Features
from twinopt.blocks.losses import Loss
from twinopt.duality.derive import LagrangeDual
from twinopt.duality.elimination import Curvature, Elimination
from twinopt.duality.lagrangian import Block
from twinopt.printing.algebra import closed, contracted, diagonal, grouped, printed, product, raised
from twinopt.printing.formula import IDENTITY, SUM, Diagonal, Formula, Matrix, Term, added
from twinopt.printing.generic import GenericNotation
from twinopt.printing.layout import Line, Relation, headed, problem_lines
from twinopt.printing.steps import recovery_lines
from twinopt.printing.symbols import Symbols
from twinopt.printing.typesetting import bracketed, name_tex, tex

#: The sum over blocks of features F of F'c, as each c by its F.
Combination = dict[Matrix, Formula]

_FORMS = ("plain", "left")  # in which features multiply a vector of weights, or a matrix
_ONES = r"\mathbf{1}"
_WEIGHTS = re.compile(r"([zZwW])((?:_star)?(?:_\d+)?)")  # as the families name them


class _NeedsCoordinates(Exception):
    """Some weights enter the problem other than through features and a ridge."""


def _split(notation: GenericNotation, term: Map) -> Combination:
    """The map as a sum of products L F, as each L by its F."""
    last = term.path[-1] if term.path else None
    on_left = isinstance(last, Sided) and last.on_left
    if not (on_left or isinstance(last, cp.Expression | Features | str)):
        raise _NeedsCoordinates
    parts: Combination = {}
    for (scalars, chain), number in notation.map(term).terms.items():
        whole = Formula([(Term(scalars, chain), number)])
        if chain and isinstance(chain[-1], Diagonal) and chain[-2:-1] == (SUM,):
            mean = notation.means.get(tex(Formula.product(*chain[-2:]).T))
            whole = Formula([(Term(scalars, chain[:-2]), number)]) @ (mean or IDENTITY)
        scalar, (*left, head) = whole.split()
        if (
            not isinstance(head, Matrix)
            or head.flipped
            or head.symmetric
            or head.form not in _FORMS
        ):
            raise _NeedsCoordinates
        if head.tex.startswith(("(", r"\left", r"\begin")):  # a sum that cannot be opened
            raise _NeedsCoordinates
        parts[head] = parts.get(head, Formula()) + scalar @ Formula.product(*left)
    return parts


class _KernelDual(Elimination):
    """A square on such weights keeps its multiplier, unless it is their only one."""

    def __init__(self, notation: GenericNotation, dual: Elimination, primal: cp.Problem) -> None:
        self.notation, self.expansions = notation, dict[int, Combination]()
        program, blocks = dual.program, dual.lagrangian.blocks
        self.weights = _weights(notation, dual)
        for id_ in self.weights:
            if not (is_scalar(ridge := program.ridge.get(id_, 0.0)) and ridge > 0):
                raise _NeedsCoordinates
        self.squares = {
            id_: [b for b in blocks if b in dual.absorbed and b.affine.maps(id_)]
            for id_ in self.weights
        }
        super().__init__(program, primal, Symbols(notation), dual.lagrangian)

    def _is_curvature(self, block: Block) -> bool:
        if not self.weights.keys() & dict(block.affine.terms):
            return super()._is_curvature(block)
        (id_, term), *others = block.affine.terms
        if others or self.squares[id_] != [block]:
            return False
        (head, left), *more = _split(self.notation, term).items()
        return left.is_scalar and head.form == "plain" and not more

    def _curved(self, curvature: Curvature) -> None:
        (id_, *_), notation = curvature.sizes, self.notation
        if id_ not in self.weights:
            return super()._curved(curvature)
        ridge, pull = notation.array(curvature.ridges[0]), self._pull(id_)
        square = added(
            Formula.number(1 if first == second else 2)
            @ closed(product(grouped(pull[first]).T, self._applied(first, {second: pull[second]})))
            for first, second in combinations_with_replacement(pull, 2)
        )
        for loss in curvature.squares:  # one at most, which Woodbury's identity removes
            head, inverse = self._inverse(loss, ridge)
            values = grouped(self._applied(head, pull))
            square -= closed(values.T @ inverse @ values)
            pull[head] = pull.get(head, Formula()) - inverse @ values
        share = -raised(ridge, -1)
        carrier = cp.sum(self.lagrangian.gradient(id_, self.absorbed))  # of the same variables
        self.gains.append(notation.write(carrier, Formula.number(0.5) @ share @ square))
        self.expansions[id_] = {head: share @ grouped(c) for head, c in pull.items()}

    def _pull(self, id_: int) -> Combination:
        """The Lagrangian's gradient in the weights, less their curvature."""
        notation, pull = self.notation, dict[Matrix, Formula]()
        for block in self.lagrangian.blocks:
            for term in block.affine.maps(id_) * (block not in self.absorbed):
                price = notation.entries(self.lagrangian.multiplier[block])
                for head, left in _split(notation, term).items():
                    share = contracted(left.T, price, notation.count(block.affine.size))
                    pull[head] = pull.get(head, Formula()) + share
        return {head: share for head, share in pull.items() if share.terms}

    def _applied(self, head: Matrix, pull: Combination) -> Formula:
        """F times a combination."""
        return added(
            product(_kernel(self.notation, head, other), grouped(share))
            for other, share in pull.items()
        )

    def _inverse(self, loss: Loss, ridge: Formula) -> tuple[Matrix, Formula]:
        ((head, left),) = _split(self.notation, loss.affine.terms[0][1]).items()
        shift = diagonal(self.notation.array(loss.softness)) @ ridge @ raised(left, -2)
        matrix = _kernel(self.notation, head, head) + (
            shift @ IDENTITY if shift.is_scalar else shift
        )
        return head, Formula.product(Matrix(bracketed(tex(matrix)), symmetric=True, power=-1))


def _weights(notation: GenericNotation, dual: Elimination) -> dict[int, cp.Variable]:
    """The variables that lie in a feature space."""

    def meets_features(id_: int) -> bool:
        maps = [term for block in dual.lagrangian.blocks for term in block.affine.maps(id_)]
        steps = [step for term in maps for step in term.path or ()]
        used = [s.constant if isinstance(s, Sided) else s for s in steps]
        last = [notation.expression(s) for s in used if isinstance(s, cp.Expression)]
        ends = [term.chain[-1] for formula in last for term in formula.terms if term.chain]
        return any(isinstance(e, Matrix) and not e.flipped and e.tex in notation.rows for e in ends)

    return {
        id_: variable
        for id_, variable in dual.program.variables.items()
        if id_ in dual.program.sizes and variable.ndim
        if _WEIGHTS.fullmatch(variable.name()) or meets_features(id_)
    }


def _kernel(notation: GenericNotation, first: Matrix | None, second: Matrix) -> Formula:
    """The products of the rows of two blocks. None is a new sample."""
    left, right = notation.rows.get(first.tex) if first else None, notation.rows.get(second.tex)
    letter = "x" if first is None else first.tex
    if right and (left or first is None):
        symbol = f"{right.kernel}({left.plain if left else letter}, {right.plain})"
        if right.is_augmented:
            meaning = rf"= {symbol} + {_ONES * bool(first)} {_ONES}^{{\top}}"
            notation.meanings[symbol := f"K_{{{letter} {second.tex}}}"] = meaning
    else:
        row = first.tex if first else r"\phi(x)^{\top}"
        symbol = f"K_{{{letter} {second.tex}}}"
        notation.meanings[symbol] = rf"= {row} {second.tex}^{{\top}}"
    return Formula.product(Matrix(symbol, form=second.form))


def _decision_lines(
    notation: GenericNotation, values: dict[str, Formula], primal: cp.Problem, outputs: Any
) -> tuple[list[list[str]], list[int]]:
    """The functions that the weights give, and the ids of the other variables in them."""
    lines, used = [], []
    variables = {variable.name(): variable for variable in primal.variables()}
    for name, value in values.items():
        left, offset, sign = rf"{tex(notation.leaf(variables[name]))}^{{\top}} \phi(x)", "", -1
        if name == "a" and "t" in outputs:
            left, offset = r"\lVert \phi(x) - a \rVert^{2} - \text{radius}^{2}", "t"
            value = printed("K(x, x)", False, 0) + Formula.number(-2) @ value
        elif match := _WEIGHTS.fullmatch(name):
            letter, ending = match.groups()
            left = name_tex(f"f{ending}") + "(x)" + r"^{\top}" * letter.isupper()
            is_novelty = "rho" in outputs and not ending
            offset, sign = ("rho", -1) if is_novelty else (f"b{ending}", 1)
            offset *= letter in "wW"
        if offset in variables:
            value += Formula.number(sign) @ notation.entries(variables[offset]).T
            used.append(variables[offset].id)
        lines.append([left, *Relation(Formula(), "=", value).pieces()[1:]])
    return lines, used


def kernel_lines(
    notation: GenericNotation, primal: cp.Problem, dual: Elimination | None, lines: list[Line]
) -> list[Line]:
    """`lines` state the dual in features, and `dual` is None if that is the conic one."""
    for kernel in dict.fromkeys(["K", *(rows.kernel for rows in notation.rows.values())]):
        space = "the kernel" if kernel == "K" else "its own space's kernel"
        notation.meanings[kernel] = rf"\text{{ gives {space} for each pair of samples}}"
    notation.meanings[r"\phi"] = r"\text{ maps a sample to its features, augmented where they are}"
    try:
        if dual is None or notation.is_surface:
            raise _NeedsCoordinates
        parts = _KernelDual(notation, dual, primal)
    except _NeedsCoordinates:
        return _with_explicit_features(notation, primal, lines)
    values = {
        parts.weights[id_].name(): added(
            product(_kernel(notation, None, head), share) for head, share in expansion.items()
        )
        for id_, expansion in parts.expansions.items()
    }
    functions, offsets = _decision_lines(notation, values, primal, notation.outputs)
    return [
        *problem_lines(notation, LagrangeDual(primal, parts), derived=True),
        *headed(r"\text{then}", functions),
        *recovery_lines(notation, parts, offsets),
    ]


def _with_explicit_features(
    notation: GenericNotation, primal: cp.Problem, lines: list[Line]
) -> list[Line]:
    """The same dual, on features that are made of the kernel's values."""
    basis = tex(notation.declare("D", (2, 2), r"\text{ holds all the training samples}"))

    def features(rows: str, kernel: str = "K") -> str:
        root = f" {kernel}({basis}, {basis})^{{-1/2}}" * (not notation.is_surface)
        return f"{kernel}({rows}, {basis}){root}"

    text = " ".join(piece for _, pieces in problem_lines(notation, primal) for piece in pieces)
    used = {rows.plain: rows.kernel for letter, rows in notation.rows.items() if letter in text}
    blocks = [
        [rf"{plain} \text{{ replaced by }} {features(plain, k)}"] for plain, k in used.items()
    ]
    values = {}
    for variable in primal.variables():
        if variable.ndim and (_WEIGHTS.fullmatch(name := variable.name()) or name == "a"):
            row = features("x")
            row = rf"\begin{{bmatrix}} {row} & 1 \end{{bmatrix}}" if name[0] in "zZ" else row
            values[name] = printed(f"{row} {tex(notation.leaf(variable))}", True, 0)
    functions, _ = _decision_lines(notation, values, primal, notation.outputs)
    return [*lines, *headed(r"\text{with}", blocks), *headed(r"\text{then}", functions)]
