"""Operations on formulas that keep a sum in parentheses, as its author wrote it."""

import itertools

from twinopt.printing.formula import (
    ONE,
    ONES,
    ONES_VECTOR,
    SUM,
    Diagonal,
    Formula,
    Matrix,
    Symbol,
    Term,
    added,
)
from twinopt.printing.typesetting import (
    as_fraction,
    bracketed,
    chain_tex,
    holds_matrix,
    signed_terms,
    tex,
)

TRACE_STEP = Matrix("", form="diagonal")


def printed(text: str, varies: bool, ndim: int) -> Formula:
    """Finished LaTeX as a scalar, a vector or a matrix."""
    if ndim == 2:
        return Formula.product(Matrix(text, varies))
    return (Formula.vector if ndim else Formula.scalar)(Symbol(varies, "printed", text))


def _parenthesis(formula: Formula, is_matrix: bool = False) -> Symbol:
    return Symbol(formula.varies, "parenthesis", tex(formula), is_matrix, formula)


def is_flattened(formula: Formula) -> bool:
    return any(holds_matrix(term.chain) for term in formula.terms)


def grouped(formula: Formula) -> Formula:
    """The formula as at most one term."""
    if len(formula.terms) < 2:
        return formula
    number, formula = formula.factored()
    if formula.is_scalar:
        return number @ Formula.scalar(_parenthesis(formula))
    if any(term.chain[-1:] == (ONES,) for term in formula.terms):
        return number @ Formula.vector(_parenthesis(formula, is_flattened(formula)))
    if all(term.chain[:1] == (SUM,) for term in formula.terms):
        return number @ grouped(formula.T).T
    if all(term.chain and getattr(term.chain[-1], "flipped", False) for term in formula.terms):
        return number @ Formula.product(Matrix(bracketed(tex(formula.T)), formula.varies)).T
    return number @ Formula.product(Matrix(bracketed(tex(formula)), formula.varies))


def _operands(left: Formula, right: Formula) -> tuple[Formula, Formula]:
    """Each as one term; but terms that share a chain stay, to be collected when printed."""
    sides = (left, right)
    if any(side.is_scalar and not side.varies for side in sides):
        return sides
    left, right = (
        grouped(side) if side.is_scalar or len({term.chain for term in side.terms}) > 1 else side
        for side in sides
    )
    return left, right


def product(left: Formula, right: Formula) -> Formula:
    """Only a constant scalar is multiplied out."""
    left, right = _operands(left, right)
    return left @ right


def contracted(left: Formula, right: Formula, count: Formula) -> Formula:
    """A product over `count` entries. Ones have no size, so 1'1 must be worked out at once."""
    (left, right), total = _operands(left, right), Formula()
    for (first, m), (second, n) in itertools.product(left.terms.items(), right.terms.items()):
        factor = ONE
        if first.chain[-1:] == (SUM,) and second.chain[:1] == (ONES,):
            first, second = (
                first._replace(chain=first.chain[:-1]),
                second._replace(chain=second.chain[1:]),
            )
            factor = count
        total += factor @ Formula([(first, m)]) @ Formula([(second, n)])
    return total


def diagonal(vector: Formula) -> Formula:
    """The matrix that multiplies by the vector entrywise. A scalar is its own."""
    if vector.is_scalar or not vector.terms:
        return vector
    if len(chains := {term.chain for term in vector.terms}) > 1:
        return diagonal(grouped(vector))
    (chain,) = chains
    scalars = Formula((Term(term.scalars), number) for term, number in vector.terms.items())
    if chain == (ONES,) or (isinstance(chain[0], Diagonal) and chain[1:] == (ONES,)):
        return scalars @ Formula.product(*chain[:-1])
    return scalars @ Formula.product(Diagonal(((_parenthesis(Formula.product(*chain)), 1),)))


def entrywise(first: Formula, second: Formula) -> Formula:
    """The product of two vectors or scalars."""
    if first.is_scalar or second.is_scalar:
        return product(first, second)
    return product(diagonal(first), second)


def raised(formula: Formula, exponent: float) -> Formula:
    """An entrywise power of a vector or a scalar."""
    if not formula.terms:
        return formula
    single = grouped(diagonal(grouped(formula)))
    (number,) = single.terms.values()
    if exponent % 1 and (len(formula.terms) > 1 or number < 0 or not as_fraction(number**exponent)):
        single = diagonal(
            (Formula.scalar if formula.is_scalar else Formula.vector)(_parenthesis(formula))
        )
    power = single.raised(exponent)
    return power if formula.is_scalar else power @ ONES_VECTOR


def closed(formula: Formula) -> Formula:
    """A formula of size one, as a scalar."""
    return added(
        Formula([(Term(term.scalars), number)])
        @ (printed(chain_tex(term.chain), Term((), term.chain).varies, 0) if term.chain else ONE)
        for term, number in formula.terms.items()
    )


def summed(vector: Formula, count: Formula) -> Formula:
    return closed(contracted(Formula.product(SUM), vector, count))


def squared_norm(formula: Formula) -> Formula:
    """v'Pv if the vector is a root of P times v, and otherwise ||v||^2."""
    if formula.is_scalar:
        return raised(formula, 2)
    scalar, chain = grouped(formula).split()
    body = Formula.product(*chain)
    if isinstance(chain[0], Matrix) and chain[0].power % 1:
        return scalar @ scalar @ closed(body.T @ body)
    text = fenced(tex(body), r"\lVert", r"\rVert") + "_F" * is_flattened(formula) + "^{2}"
    return scalar @ scalar @ printed(text, body.varies, 0)


def fenced(inside: str, opening: str, closing: str) -> str:
    if bracketed(inside).startswith(r"\left"):
        opening, closing = rf"\left{opening}", rf"\right{closing}"
    return f"{opening} {inside} {closing}"


def flattened(matrix: Formula) -> Formula:
    """A matrix as the vector of its entries, row by row."""
    return added(
        Formula([(Term(term.scalars), number)])
        @ Formula.vector(
            Symbol(
                Term((), term.chain).varies,
                "name" if len(term.chain) == 1 else "parenthesis",
                chain_tex(term.chain),
                is_matrix=True,
            )
        )
        for term, number in matrix.terms.items()
    )


def unflattened(vector: Formula) -> Formula:
    total = Formula()
    for term, number in vector.terms.items():
        text, first = chain_tex(term.chain, tight=True), term.chain[0]
        is_matrix = (
            is_flattened(Formula.product(first)) or getattr(first, "form", "plain") != "plain"
        )
        if term.chain == (ONES,):
            text = chain_tex((ONES, SUM))
        elif not is_matrix:
            text = rf"\operatorname{{mat}}{bracketed(chain_tex(term.chain))}"
        total += Formula([(Term(term.scalars), number)]) @ printed(text, term.varies, 2)
    return total


def stacked(rows: list[list[Formula]], ndim: int) -> Formula:
    lines = [" & ".join(" ".join(signed_terms(entry)) for entry in row) for row in rows]
    text = r"\begin{bmatrix} " + r" \\ ".join(lines) + r" \end{bmatrix}"
    varies = any(entry.varies for row in rows for entry in row)
    return printed(text, varies, 2) if ndim == 2 else Formula.vector(Symbol(varies, "name", text))
