"""Which term of a dual's objective is wrong, from its values at points where the truth is known."""

from itertools import combinations
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from twinopt.checking.report import Finding


class Term(NamedTuple):
    """A summand of an objective, and its values at the points, signed as the true ones are."""

    expression: cp.Expression
    values: np.ndarray
    text: str


def wrong_terms(truth: np.ndarray, written: list[Term], derived: list[Term]) -> list[Finding]:
    """Explain the difference between the true dual function and the sum of the written terms."""
    error = truth - _total(written)
    sizes = np.abs(truth) + sum(np.abs(term.values) for term in written)
    sizes = sizes + 1e-3 * np.median(sizes) + 1e-300

    def negligible(values: np.ndarray) -> bool:
        return bool(np.abs(values / sizes).max() <= max(2e-6, 1e-3 * np.abs(error / sizes).max()))

    def rescaled(among: list[Term], count: int) -> list[Finding]:
        for terms in combinations(among, count):
            columns = np.transpose([term.values for term in terms])
            changes = np.linalg.lstsq(columns / sizes[:, None], error / sizes)[0]
            if terms and len(error) > count + 1 and negligible(error - columns @ changes):
                return [_factor(term, 1 + c) for term, c in zip(terms, changes, strict=True)]
        return []

    def unmatched(first: list[Term], second: list[Term]) -> list[Term]:
        return [a for a in first if not any(negligible(a.values - b.values) for b in second)]

    if np.abs(error / sizes).max() <= 1e-5:
        return []
    # The affine terms, and the others, are each cleared if they add up to the derived dual's.
    groups = [
        (ours, theirs)
        for ours, theirs in zip(_by_curvature(written), _by_curvature(derived), strict=True)
        if not negligible(_total(ours) - _total(theirs) + 0 * error)
    ]
    doubted = [term for ours, _ in groups for term in ours]
    # On small data, terms can be proportional, so those that the derived dual shares come last.
    if findings := rescaled(unmatched(doubted, derived), 1):
        return findings
    if negligible(error - (offset := error[sizes.argmin()])):
        return [
            Finding("constant", None, f"The objective is off by a constant, {abs(offset):.6g}.")
        ]
    for term in derived:
        if negligible(error - term.values):
            return [_lacking(term)]
    if findings := rescaled(doubted, 1) or rescaled(doubted, 2) or rescaled(doubted, len(doubted)):
        return findings
    for ours, theirs in groups:
        suspects, absent = unmatched(ours, derived), unmatched(theirs, written)
        instead = " and ".join(f"`{term.text}`" for term in absent)
        findings += [
            Finding(
                "term",
                term.expression,
                f"The term `{term.text}` is wrong, by more than a factor."
                + f" The derived dual has {instead}." * bool(absent),
            )
            for term in suspects
        ] or list(map(_lacking, absent))
    return findings


def _by_curvature(terms: list[Term]) -> list[list[Term]]:
    return [[t for t in terms if t.expression.is_affine() == affine] for affine in (True, False)]


def _total(terms: list[Term]) -> np.ndarray:
    return np.sum([term.values for term in terms], axis=0)


def _factor(term: Term, factor: float) -> Finding:
    fault = f"should be multiplied by {factor:.4g}"
    if abs(factor + 1) < 1e-4:
        fault = "has the wrong sign"
    elif abs(factor) < 1e-4:
        fault = "should not be there"
    message = f"The term `{term.text}` {fault}."
    return Finding("factor", term.expression, message, float(factor))


def _lacking(term: Term) -> Finding:
    message = f"The objective lacks the derived dual's term `{term.text}`."
    return Finding("missing term", term.expression, message)
