"""Problems and constraints as lines of an `aligned` environment."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import cvxpy as cp
from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

from twinopt.blocks.attributes import SIGN_ATTRIBUTES, attributes_of, bound_constraints
from twinopt.printing.formula import ONES, Formula, Term
from twinopt.printing.transcription import Transcriber, norm
from twinopt.printing.typesetting import name_tex, signed_terms, tex, width
from twinopt.text import latex_text

_LINE = 72  # letters
_MIRRORED = {r"\le": r"\ge", r"\ge": r"\le", r"\succeq": r"\preceq", "=": "="}
_DOMAINS = {"PSD": r"\succeq 0", "NSD": r"\preceq 0"}

Line = tuple[str, list[str]]  # a heading, and the pieces between which the line may break


class Relation(NamedTuple):
    """`sign` is -1 if the sides were negated or swapped, which negates an equality's multiplier."""

    left: Formula
    operator: str
    right: Formula
    sign: int = 1

    def negated(self) -> "Relation":
        return Relation(-self.left, _MIRRORED[self.operator], -self.right, -self.sign)

    def swapped(self) -> "Relation":
        return Relation(self.right, _MIRRORED[self.operator], self.left, -self.sign)

    def readable(self) -> "Relation":
        """With the variables, or the longer side, on the left, and few minus signs."""
        left, right = self.left, self.right
        if (left.varies, width(tex(left))) < (right.varies, width(tex(right))):
            return self.swapped().readable()
        backwards = left.terms and max(left.terms.values()) < 0 and not right.varies
        return self.negated() if backwards else self

    def balanced(self) -> "Relation":
        """An equation that we wrote: `a'x = 1` in place of `1 - a'x = 0`."""
        if self.right.terms or not self.left.varies:
            return self
        terms = self.left.terms.items()
        varying = Formula(pair for pair in terms if pair[0].varies)
        is_single = len(varying.terms) == 1
        stated = self._replace(left=varying, right=varying - self.left) if is_single else self
        return stated.negated() if max(varying.terms.values()) < 0 else stated

    def pieces(self) -> list[str]:
        first, *rest = signed_terms(self.right)
        return [*signed_terms(self.left), f"{self.operator} {first}", *rest]


def relation(
    notation: Transcriber, constraint: cp.Constraint, derived: bool = False
) -> Relation | None:
    """None for a cone with no such form. A user's equality keeps its sides, which fix a sign."""
    kind, args = type(constraint), constraint.args
    if kind in (Inequality, Equality):
        left, right = (notation.broadcast(arg, constraint.shape) for arg in args)
        if kind is Inequality:
            return Relation(left, r"\le", right).readable()
        return Relation(left, "=", right).balanced() if derived else Relation(left, "=", right)
    if kind is cp.SOC and args[0].size == 1:
        return Relation(norm(notation.entries(args[1]), "2"), r"\le", notation.expression(args[0]))
    if operator := {Zero: "=", NonNeg: r"\ge", cp.PSD: r"\succeq"}.get(kind):
        stated = Relation(notation.expression(args[0]), operator, Formula())
        return stated if kind is Zero else stated.readable()
    return None


def _cone(notation: Transcriber, constraint: cp.Constraint) -> list[str]:
    parts = ", ".join(tex(notation.expression(arg)) for arg in constraint.args)
    name = latex_text(type(constraint).__name__)
    powers = getattr(constraint, "alpha", None)
    setting = "" if powers is None else f"({tex(notation.expression(powers))})"
    return [rf"\left({parts}\right) \in \mathcal{{K}}_{{\text{{{name}}}}}{setting}"]


def _between(first: Relation, second: Relation) -> list[str] | None:
    """The two as one interval, if they bound the same thing from both sides."""
    low, high = (first, second) if first.operator == r"\ge" else (second, first)
    if (low.operator, high.operator) != (r"\ge", r"\le") or low.left.terms != high.left.terms:
        return None
    if low.right.varies or high.right.varies:
        return None
    is_uniform = all(term.chain == (ONES,) for term in high.right.terms)
    is_image = any(len(term.chain) > 2 for term in low.left.terms)
    if is_uniform and is_image and not (low.right + high.right).terms:
        reach = Formula((Term(term.scalars), n) for term, n in high.right.terms.items())
        return Relation(norm(low.left, r"\infty"), r"\le", reach).pieces()
    return [rf"{tex(low.right)} \le", *high.pieces()]


def constraint_lines(
    notation: Transcriber, constraints: Iterable[cp.Constraint], derived: bool = False
) -> list[list[str]]:
    """One line each, but for a lower and an upper bound. A label follows in brackets."""
    lines: list[list[str]] = []
    untagged: dict[int, Relation] = {}
    for constraint in constraints:
        stated = relation(notation, constraint, derived)
        pieces = stated.pieces() if stated else _cone(notation, constraint)
        if constraint.label and not (derived and constraint.label == "null"):
            minus = "-" if stated and stated.operator == "=" and stated.sign < 0 else ""
            pieces.append(rf"\qquad [{minus}{name_tex(constraint.label)}]")
        elif stated:
            intervals = {place: _between(other, stated) for place, other in untagged.items()}
            if joined := [(place, line) for place, line in intervals.items() if line]:
                place, lines[place] = joined[0]
                del untagged[place]
                continue
            untagged[len(lines)] = stated
        lines.append(pieces)
    return lines


def problem_lines(notation: Transcriber, problem: cp.Problem, derived: bool = False) -> list[Line]:
    variables = problem.variables()
    symbols = [tex(notation.leaf(variable)) for variable in variables]
    under = r",\, ".join(symbols if len(symbols) < 7 else [*symbols[:5], r"\dots"])
    sense = r"\min" if isinstance(problem.objective, cp.Minimize) else r"\max"
    cost = signed_terms(notation.expression(problem.objective.expr))
    bounds = [c.set_label(None) for v in variables for c in bound_constraints(v, v)]
    lines = constraint_lines(notation, [*problem.constraints, *bounds], derived)
    for symbol, variable in zip(symbols, variables, strict=True):
        others = attributes_of(variable) - {"bounds", *SIGN_ATTRIBUTES}
        if [symbol, r"\succeq 0"] in lines:
            others.discard("symmetric")
        lines += [[symbol, _DOMAINS.get(a, rf"\text{{ {latex_text(a)}}}")] for a in sorted(others)]
    return [(f"{sense}_{{{under}}}", cost), *headed(r"\text{s.t.}", lines)]


def headed(heading: str, lines: list[list[str]]) -> list[Line]:
    return [("" if position else heading, line) for position, line in enumerate(lines)]


def listed(items: list[str]) -> list[str]:
    """Pieces that share a line as far as they fit."""
    return [*(rf"{item}, \quad" for item in items[:-1]), *items[-1:]]


def mentions(text: str, symbol: str) -> bool:
    maths = re.sub(r"\\(text|texttt|mathbb|mathcal|operatorname|begin|end)\{[^{}]*\}", "", text)
    pattern = rf"(?<![\\A-Za-z]){re.escape(symbol)}(?![A-Za-z_])"
    return bool(re.search(pattern, text if "{" in symbol else maths))


def legend(notation: Transcriber, lines: list[Line], known: set[str]) -> list[Line]:
    """The meanings of the symbols that these lines use, other than those already `known`."""
    text, entries = " ".join(piece for _, pieces in lines for piece in pieces), []
    for symbol, meaning in [*notation.meanings.items()] * 2:  # a meaning may use an earlier symbol
        if symbol not in known and mentions(text, symbol):
            known.add(symbol)
            entries.append(f"{symbol} {meaning}")
            text += " " + meaning
    formulas = [entry for entry in entries if " = " in entry or r"\text" not in entry]
    rows = [listed(formulas)] * bool(formulas) + [[e] for e in entries if e not in formulas]
    return headed(r"\text{where}", rows)


def aligned(lines: list[Line]) -> str:
    rows = []
    for heading, pieces in lines:
        gap = "{}" if heading.endswith("=") else r"\quad"
        row, used = (f"{heading} {gap} &" if heading else "&"), 0
        for piece in pieces:
            if used and used + width(piece) > _LINE:
                rows.append(row)
                row, used = r"& \qquad {}", 4
            # Braces keep a leading minus from being spaced as a subtraction.
            row += " " + (piece if used else re.sub("^-", "{-}", piece))
            used += width(piece)
        rows.append(row)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
