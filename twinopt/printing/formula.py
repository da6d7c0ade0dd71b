"""Sums of products of symbols: enough algebra to cancel factors and collect terms.

A term is a number, times powers of scalars, times a chain of matrices. A vector v is the chain
diag(v) 1, so that entrywise products, inner products and transposes are all operations on chains.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal, NamedTuple


@dataclass(frozen=True, order=True)
class Symbol:
    """A scalar, or an array's entries. Symbols are printed in the order in which they sort."""

    varies: bool  # whether it holds a variable
    kind: Literal["name", "parenthesis", "printed"]  # a parenthesis needs them, as a factor
    tex: str
    is_matrix: bool = False
    inside: "Formula | None" = field(default=None, compare=False)


Powers = tuple[tuple[Symbol, float], ...]


class Matrix(NamedTuple):
    """A factor. Most forms act on a flattened matrix X.

    They give F X ("left"), X F ("right"), X' ("turned") and X's diagonal; or, for a vector f, X f
    ("along") and X'f ("across").
    """

    tex: str
    varies: bool = False
    symmetric: bool = False
    flipped: bool = False
    power: float = 1
    form: Literal["plain", "singular", "left", "right", "along", "across", "turned", "diagonal"] = (
        "plain"
    )


class Diagonal(NamedTuple):
    powers: Powers


ONES, SUM = Matrix(r"\mathbf{1}"), Matrix(r"\mathbf{1}", flipped=True)
Chain = tuple[Matrix | Diagonal, ...]


class Term(NamedTuple):
    scalars: Powers = ()
    chain: Chain = ()

    @property
    def varies(self) -> bool:
        return any(symbol.varies for symbol, _ in self.scalars) or any(
            factor.varies if isinstance(factor, Matrix) else any(s.varies for s, _ in factor.powers)
            for factor in self.chain
        )


def _multiplied(*products: Powers, exponent: float = 1) -> Powers:
    powers: dict[Symbol, float] = {}
    for symbol, power in (pair for product in products for pair in product):
        powers[symbol] = powers.get(symbol, 0) + power * exponent
    return tuple(sorted(pair for pair in powers.items() if pair[1]))


def _joined(left: Chain, right: Chain) -> Chain:
    if left and right:
        first, second = left[-1], right[0]
        if isinstance(first, Diagonal) and isinstance(second, Diagonal):
            powers = _multiplied(first.powers, second.powers)
            return (*left[:-1], *[Diagonal(powers)] * bool(powers), *right[1:])
        if isinstance(first, Matrix) and isinstance(second, Matrix) and first.symmetric:
            halves = first.power % 1 and second.power % 1
            if halves and first._replace(power=1) == second._replace(power=1):
                return (*left[:-1], first._replace(power=first.power + second.power), *right[1:])
    return left + right


def _transposed(factor: Matrix | Diagonal) -> Matrix | Diagonal:
    if isinstance(factor, Diagonal) or factor.symmetric:
        return factor
    return factor._replace(flipped=not factor.flipped)


class Formula:
    """A sum of terms, each with its number. `@` multiplies out."""

    def __init__(self, terms: Iterable[tuple[Term, float]] = ()) -> None:
        self.terms: dict[Term, float] = {}
        for term, number in terms:
            before = self.terms.get(term, 0.0)
            self.terms[term] = before + number
            if math.isclose(before, -number, rel_tol=1e-12):
                del self.terms[term]

    @classmethod
    def number(cls, value: float) -> "Formula":
        return cls([(Term(), float(value))])

    @classmethod
    def scalar(cls, symbol: Symbol) -> "Formula":
        return cls([(Term(((symbol, 1),)), 1.0)])

    @classmethod
    def vector(cls, symbol: Symbol) -> "Formula":
        return cls.product(Diagonal(((symbol, 1),)), ONES)

    @classmethod
    def product(cls, *chain: Matrix | Diagonal) -> "Formula":
        return cls([(Term((), chain), 1.0)])

    def __add__(self, other: "Formula") -> "Formula":
        return Formula([*self.terms.items(), *other.terms.items()])

    def __neg__(self) -> "Formula":
        return Formula((term, -number) for term, number in self.terms.items())

    def __sub__(self, other: "Formula") -> "Formula":
        return self + -other

    def __matmul__(self, other: "Formula") -> "Formula":
        return Formula(
            (Term(_multiplied(a.scalars, b.scalars), _joined(a.chain, b.chain)), m * n)
            for a, m in self.terms.items()
            for b, n in other.terms.items()
        )

    @property
    def T(self) -> "Formula":
        return Formula(
            (Term(term.scalars, tuple(map(_transposed, reversed(term.chain)))), number)
            for term, number in self.terms.items()
        )

    @property
    def varies(self) -> bool:
        return any(term.varies for term in self.terms)

    @property
    def is_scalar(self) -> bool:
        return not any(term.chain for term in self.terms)

    @property
    def sign(self) -> "Formula":
        """-1 if the formula would read better negated, and otherwise 1."""
        varying = [number for term, number in self.terms.items() if term.varies]
        numbers = varying if len(varying) > 1 else self.terms.values()
        return Formula.number(-1 if max(numbers, default=1) < 0 else 1)

    def factored(self) -> tuple["Formula", "Formula"]:
        """A number, and the rest: 2 and (1 - nu) for 2 - 2 nu."""
        sizes = set(map(abs, self.terms.values()))
        common = self.sign @ Formula.number(sizes.pop() if len(sizes) == 1 else 1)
        return common, common.raised(-1) @ self

    def split(self) -> tuple["Formula", Chain]:
        """A single term's scalar part, and its chain."""
        ((term, number),) = self.terms.items()
        return Formula([(Term(term.scalars), number)]), term.chain

    def raised(self, exponent: float) -> "Formula":
        """A power of a single term, whose chain is at most a diagonal."""
        ((term, number),) = self.terms.items()
        chain = [Diagonal(_multiplied(d.powers, exponent=exponent)) for d in term.chain]  # type: ignore[union-attr]
        scalars = _multiplied(term.scalars, exponent=exponent)
        return Formula([(Term(scalars, tuple(chain)), number**exponent)])

    def reopened(self) -> "Formula":
        """With the scalar parentheses that a division left in a numerator multiplied out."""
        total = Formula()
        for term, number in self.terms.items():
            sums = {s: s.inside for s, power in term.scalars if s.inside and power == 1}
            rest = Term(tuple(pair for pair in term.scalars if pair[0] not in sums), term.chain)
            total += reduce(Formula.__matmul__, [*sums.values(), Formula([(rest, number)])])
        return total


ONE, ONES_VECTOR = Formula.number(1), Formula.product(ONES)
IDENTITY = Formula.product(Matrix("I", symmetric=True))


def added(formulas: Iterable[Formula]) -> Formula:
    return sum(formulas, Formula())
