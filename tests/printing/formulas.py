"""Evaluate printed LaTeX with NumPy, knowing nothing of how it was made.

Every value is a matrix. Ones take their length from their neighbours in a product, and are
otherwise one number, which NumPy spreads.
"""

import re
from fractions import Fraction
from functools import cache

import numpy as np

SCRIPT = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
NAME = rf"(?:\\text{SCRIPT}|\\?[A-Za-z]+)(?:\^\{{\*\}})?(?:_{SCRIPT})?"
TOKEN = re.compile(
    rf"\\mathbf\{{1\}}|\\operatorname\{{diag\}}|\^{SCRIPT}|{NAME}|_\{{\+\}}|[\d.]+|\S"
)
CLOSERS = ("+", "-", ")", "}", ",", r"\rvert", None)
FUNCTIONS = {r"\sqrt": np.sqrt, r"\exp": np.exp, r"\log": lambda u: np.log(np.maximum(u, 1e-300))}
ONES, SUM = "ones", "sum"


class Identity(float):
    """That multiple of an identity matrix."""


def times(factors):
    result = np.ones((1, 1))
    for place, factor in enumerate(factors):
        if factor is ONES:
            factor = np.ones((result.shape[1], 1))
        elif factor is SUM:
            following = factors[place + 1 :]
            factor = np.ones((1, len(following[0]) if following else 1))
        elif isinstance(factor, Identity):
            return Identity(result.item())
        result = result * factor if 1 in (result.size, factor.size) else result @ factor
    return result


def power(value, script):
    if script == r"\top":
        return SUM if value is ONES else value.T
    exponent = float(Fraction(script))
    if value.shape[1] == 1:
        return value**exponent
    values, axes = np.linalg.eigh(value)
    return axes * np.maximum(values, 0) ** exponent @ axes.T


@cache
def backwards(tex):
    spacing = r"\\left|\\right|\\,|\\cdot|\{\}|\{(?=-\})|(?<=\{-)\}"
    return TOKEN.findall(re.sub(spacing, " ", tex))[::-1]


def evaluate(tex, symbols):
    """`symbols` has a matrix for each name, and a function for each kernel."""
    tokens = [None, *backwards(tex)]

    def enclosed(opening=True):
        if opening:
            tokens.pop()
        value = total()
        return value, tokens.pop()

    def atom():
        token = tokens.pop()
        if token in ("(", "{"):
            return enclosed(False)[0]
        if token == r"\frac":
            return enclosed()[0] / enclosed()[0]
        if token in FUNCTIONS:
            return FUNCTIONS[token](enclosed()[0])
        if token == r"\lvert":
            return np.abs(enclosed(False)[0])
        if token == r"\operatorname{diag}":
            return np.diagflat(enclosed()[0])
        if token == r"\lVert":
            value, closer = enclosed(False)
            return np.abs(value) if "infty" in closer else np.full((1, 1), np.linalg.norm(value))
        if token[0].isdigit():
            return np.full((1, 1), float(token))
        if callable(value := {r"\mathbf{1}": ONES, "I": Identity(1), **symbols}[token]):
            return value(enclosed()[0], enclosed(False)[0])
        return value

    def factor():
        value = atom()
        if tokens[-1] == "_{+}":
            value, _ = np.maximum(value, 0), tokens.pop()
        while tokens[-1] and tokens[-1][0] == "^":
            value = power(value, tokens.pop()[2:-1])
        if tokens[-1] == r"\odot":
            tokens.pop()
            return value * factor()
        return value

    def total():
        value = np.zeros((1, 1))
        while True:
            sign = -1 if tokens[-1] in ("+", "-") and tokens.pop() == "-" else 1
            factors = []
            while tokens[-1] not in CLOSERS and not tokens[-1].startswith(r"\rVert"):
                factors.append(factor())
            term = times(factors)
            value = value + sign * (term * np.eye(len(value)) if type(term) is Identity else term)
            if tokens[-1] not in ("+", "-"):
                return value

    value = total()
    assert tokens == [None], tex
    return value


def sections(aligned):
    """The lines of an `aligned` environment, under the headings that they follow."""
    found, lines = {}, []
    for row in aligned.split("\n")[1:-1]:
        heading, text = row.removesuffix(r" \\").split("&", 1)
        if heading:
            lines = found[heading.removesuffix(r" \quad ")] = []
        if text.startswith(r" \qquad {}"):
            lines[-1] += text.removeprefix(r" \qquad {}")
        else:
            lines.append(text)
    return found
