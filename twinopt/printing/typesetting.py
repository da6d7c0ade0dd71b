"""Formulas and names as LaTeX that pdflatex, MathJax and KaTeX all take."""

import math
import re
import unicodedata
from fractions import Fraction
from itertools import groupby

from twinopt.printing.formula import ONES, SUM, Chain, Diagonal, Formula, Powers, Symbol, Term
from twinopt.text import latex_text

_GREEK = re.compile(
    "alpha|beta|[gG]amma|[dD]elta|epsilon|zeta|eta|[tT]heta|iota|kappa|[lL]ambda|mu|nu|[xX]i|[pP]i"
    "|rho|[sS]igma|tau|[uU]psilon|[pP]hi|chi|[pP]si|[oO]mega"
)
_SHORT = {"lam": "lambda", "lambd": "lambda", "lamda": "lambda", "lambda_": "lambda"}
_SHORT |= {"eps": "epsilon", "Lamda": "Lambda"}
# MathJax or KaTeX lacks these in text mode.
_NOT_IN_TEXT = {"\\": r"{\backslash}", "~": r"{\sim}", "^": r"\hat{\ }", "`": r"\grave{\ }"}
_NOT_IN_TEXT |= {character: f"{{{character}}}" for character in "<>|"}


def _letter(word: str) -> str | None:
    if greek := re.fullmatch(r"GREEK (\w+) LETTER (\w+)", unicodedata.name(word[0], "")):
        spelled = greek[2].capitalize() if greek[1] == "CAPITAL" else greek[2].lower()
        word = spelled + word[1:]
    word = _SHORT.get(word, word)
    if _GREEK.fullmatch(word):
        return r"\varepsilon" if word == "epsilon" else "\\" + word
    return word if re.fullmatch("[A-Za-z]", word) else None


def name_tex(name: str) -> str:
    r"""A letter, Greek or Latin, with any star and subscript as maths; any other name as text.

    Examples
    --------
    >>> print(name_tex("beta_1"), name_tex("w_star_2"), name_tex("top_5%"))
    \beta_{1} w^{*}_{2} \text{top\_5\%}
    """
    pattern = r"(lambda_$|[^\W\d_]+)(_star)?(?:_([A-Za-z0-9]+(?:_[0-9]+)*)|([0-9]+))?"
    if parts := re.fullmatch(pattern, name):
        word, star, index = parts[1], "^{*}" * bool(parts[2]), parts[3] or parts[4]
        if letter := _letter(word):
            if index:
                places = [part if part.isdigit() else name_tex(part) for part in index.split("_")]
                star += f"_{{{','.join(places)}}}"
            return letter + star
        if star and not index:
            return name_tex(word) + star
    runs = ["".join(run) for _, run in groupby(name, _NOT_IN_TEXT.get)]
    return "".join(
        _NOT_IN_TEXT[run[0]] * len(run)
        if run[0] in _NOT_IN_TEXT
        else rf"\text{{{latex_text(run)}}}"
        for run in runs
    )


def as_fraction(number: float, largest: int = 1000) -> Fraction | None:
    """The fraction that the number is, if it is one with a denominator no larger than that."""
    fraction = Fraction(number).limit_denominator(largest) if math.isfinite(number) else None
    return fraction if fraction and math.isclose(fraction, number, rel_tol=1e-14) else None


def _over_and_under(number: float) -> tuple[str, str]:
    """A positive number's numerator and denominator, with "" for 1."""
    if math.isinf(number):
        return r"\infty", ""
    decimal, fraction = f"{number:.6g}", as_fraction(number)
    is_rounded = not math.isclose(float(decimal), number, rel_tol=1e-12)
    if fraction and (is_rounded or (fraction.numerator < 4 and fraction.denominator < 5)):
        over, under = (str(part) * (part != 1) for part in fraction.as_integer_ratio())
        return over, under
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", decimal).removeprefix(r"1 \cdot "), ""


def bracketed(tex: str) -> str:
    return rf"\left({tex}\right)" if re.search(r"\\frac|\\begin|\\left", tex) else f"({tex})"


def superscript(tex: str, script: str) -> str:
    has_one = re.search(r"\^(\{[^{}]*\}|\\top)(_\{.*\})?$", tex)
    return f"{{{tex}}}^{{{script}}}" if has_one else f"{tex}^{{{script}}}"


def _factor(symbol: Symbol, power: float = 1) -> str:
    grouped = symbol.kind == "parenthesis" or (symbol.kind == "printed" and power != 1)
    tex = bracketed(symbol.tex) if grouped else symbol.tex
    return tex if power == 1 else superscript(tex, str(as_fraction(power) or power))


def _side_by_side(parts: list[str]) -> str:
    parts = [part for part in parts if part]
    spaced = [p + r"\," * (p.startswith(r"\text") and p.endswith("}")) for p in parts[:-1]]
    return " ".join([*spaced, *parts[-1:]])


def _entrywise(powers: Powers, tight: bool = False) -> str:
    """An entrywise product; if `tight`, in a form that a matrix or a transpose can be put to."""
    if len(powers) == 1 and powers[0][1] == 1 and not tight:
        return powers[0][0].tex
    tex = r" \odot ".join(_factor(*pair) for pair in powers)
    return bracketed(tex) if tight and (len(powers) > 1 or powers[0][0].kind == "printed") else tex


def _inner_product(powers: Powers) -> str:
    *others, (last, power) = powers
    if power == 2:
        if not others:
            return rf"\lVert {last.tex} \rVert{'_F' * last.is_matrix}^{{2}}"
        if not last.is_matrix:
            side = Diagonal(((last, 1),))
            weights = rf"\operatorname{{diag}}({_entrywise(tuple(others))})"
            return " ".join([chain_tex((SUM, side)), weights, chain_tex((side, ONES), True)])
    left = tuple(others)
    if any(symbol.is_matrix for symbol, _ in powers):
        first, second = _entrywise(left), _entrywise(((last, power),))
        if not left:
            return f"{chain_tex((SUM,))} {_factor(last, power)} {ONES.tex}"
        if first == "I":
            return rf"\operatorname{{tr}}{bracketed(second)}"
        return rf"\langle {first}, {second} \rangle"
    return f"{chain_tex((SUM, Diagonal(left)) if left else (SUM,))} {_factor(last, power)}"


def holds_matrix(chain: Chain) -> bool:
    """Whether the chain's value is a flattened matrix."""
    first = chain[0] if chain else ONES
    if isinstance(first, Diagonal):
        return any(symbol.is_matrix for symbol, _ in first.powers)
    return first.form in ("left", "right", "turned") or (
        first.form in ("diagonal", "along", "across") and first.flipped
    )


def chain_tex(chain: Chain, tight: bool = False) -> str:
    """`tight` if something stands to its left."""
    if not chain:
        return ""
    first, rest = chain[0], chain[1:]
    if isinstance(first, Diagonal):
        if rest == (ONES,):
            alone = len(first.powers) == 1
            return _factor(*first.powers[0]) if tight and alone else _entrywise(first.powers, tight)
        if rest[:1] == (ONES,):  # a column times a row
            return f"{chain_tex(chain[:2], True)} {chain_tex(rest[1:], True)}"
        if holds_matrix(chain) and rest:
            return bracketed(rf"{_entrywise(first.powers, True)} \odot {chain_tex(rest, True)}")
        return rf"\operatorname{{diag}}({_entrywise(first.powers)}) {chain_tex(rest, True)}".strip()
    if first == SUM and rest and isinstance(second := rest[0], Diagonal):
        if rest[1:] == (ONES,):
            return _inner_product(second.powers)
        if holds_matrix(rest) and rest[1:]:
            return rf"\langle {_entrywise(second.powers)}, {chain_tex(rest[1:])} \rangle"
        row = superscript(_entrywise(second.powers, True), r"\top")
        return _side_by_side([row, chain_tex(rest[1:], True)])
    if first == SUM and rest and rest[0].form == "diagonal" and not rest[0].flipped:  # type: ignore[union-attr]
        return rf"\operatorname{{tr}}{bracketed(chain_tex(rest[1:]))}"
    if first.form == "diagonal":
        if first.flipped and rest == (ONES,):
            return "I"
        return (
            rf"\operatorname{{{'Diag' if first.flipped else 'diag'}}}{bracketed(chain_tex(rest))}"
        )
    if first.form in ("across", "turned"):
        inside = chain_tex(rest, True)
        if rest == (ONES,) and not first.flipped:  # which stands for a matrix here
            inside = chain_tex((ONES, SUM))
        turned = superscript(
            inside
            if len(rest) < 3 and isinstance(next(iter(rest), None), Diagonal)
            else bracketed(inside),
            r"\top",
        )
        return _side_by_side([first.tex, turned] if first.flipped else [turned, first.tex])
    script = r"\top" if first.flipped else str(as_fraction(first.power)) * (first.power != 1)
    script = "+" if first.form == "singular" and first.power == -1 else script
    tex, after = superscript(first.tex, script) if script else first.tex, chain_tex(rest, True)
    if first.form in ("right", "along"):
        return _side_by_side([after, tex])
    if first.form != "left" and holds_matrix(rest):
        after = rf"\operatorname{{vec}}{bracketed(chain_tex(rest))}"
    elif first.flipped and tex.startswith("e_{") and re.fullmatch(r"\\?[A-Za-z]+", after):
        return after + first.tex[1:]  # an entry
    return _side_by_side([tex, after])


def _term_tex(term: Term, number: float) -> str:
    """Without its sign."""
    over, under = _over_and_under(abs(number))
    lower = [(symbol, -power) for symbol, power in term.scalars if power < 0]
    upper = [pair for pair in term.scalars if pair[1] > 0]
    fixed = [_factor(*pair) for pair in upper if pair[0].kind != "printed" and not pair[0].varies]
    later = [_factor(*pair) for pair in upper if pair[0].kind == "printed" or pair[0].varies]
    if term.chain:  # or an inner product would run into what it multiplies
        later = [bracketed(f) if r"\top" in f and f[0] != "(" else f for f in later]
    coefficient = _side_by_side([over, *fixed])
    if under or lower:
        alone = not under and len(lower) == 1 and lower[0][1] == 1
        below = lower[0][0].tex if alone else _side_by_side([under, *(_factor(*p) for p in lower)])
        coefficient = rf"\frac{{{coefficient or 1}}}{{{below}}}"
    body = chain_tex(term.chain, tight=bool(coefficient or later))
    joint = r"\cdot" * bool(
        over
        and not fixed
        and not (under or lower)
        and re.match(r"\d|\\mathbf", "".join([*later, body]))
    )
    return _side_by_side([coefficient, joint, *later, body]) or "1"


def signed_terms(formula: Formula) -> list[str]:
    """Each term with its sign. Terms that differ only in constant scalars are collected."""
    groups: dict[Term, list[tuple[Term, float]]] = {}
    for term, number in formula.terms.items():
        fixed = tuple(p for p in term.scalars if not p[0].varies and p[0].kind != "printed")
        rest = Term(tuple(pair for pair in term.scalars if pair not in fixed), term.chain)
        groups.setdefault(rest, []).append((Term(fixed), number))
    terms = []
    for rest, parts in groups.items():
        coefficient = Formula(parts)
        if len(parts) > 1 and rest != Term():
            common, inside = coefficient.factored()
            coefficient = common @ Formula.scalar(Symbol(False, "parenthesis", tex(inside)))
        for term, number in (coefficient @ Formula([(rest, 1.0)])).terms.items():
            terms.append(("- " if number < 0 else "+ ") + _term_tex(term, number))
    leader = next((term for term in terms if term[0] == "+"), None)
    if leader:  # a sum reads best from a positive term
        terms.remove(leader)
        terms.insert(0, leader[2:])
    elif terms:
        terms[0] = "-" + terms[0][2:]
    return terms or ["0"]


def tex(formula: Formula) -> str:
    return " ".join(signed_terms(formula))


def width(tex: str) -> int:
    """Roughly how many letters wide it prints."""
    tex = re.sub(r"\\begin\{bmatrix\}(.*?)\\end\{bmatrix\}", _widest_row, tex)
    tex = re.sub(r"\\(left|right|mathbf|text|texttt|operatorname|frac|,)(?![a-z])|[{}^_]", "", tex)
    spaced = len(re.findall(r"[-+=]|\\(le|ge|quad|odot)\b", tex))
    return len(re.sub(r"\\[A-Za-z]+", "x", tex).replace(" ", "")) + spaced


def _widest_row(matrix: re.Match[str]) -> str:
    return max(matrix[1].split(r"\\"), key=len)
