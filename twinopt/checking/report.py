"""What a check of a dual found, for a terminal or a notebook."""

import html
import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

import cvxpy as cp

from twinopt.blocks.expressions import describe

Verdict = Literal["verified", "wrong", "undecided"]
_COLOURS = {"verified": "#2e7d32", "wrong": "#c62828", "undecided": "#b26a00"}


def named(part: Any) -> str:
    """A constraint or a term as text, with its label if it has one."""
    text = describe(part)
    text = re.sub(r"Promote\(([^(),]+), \([\d, ]*\)\)", r"\1", text)
    text = re.sub(r", None, False\)", ")", text).replace("Sum(", "sum(")
    text = re.sub(r"np\.float64\((.*?)\)", r"\1", " ".join(text.split()))
    text = re.sub(r"Power(Approx)?\(", "power(", text)
    text = re.sub(r"quad_over_lin\((.*?), 1(\.0)?\)", r"sum_squares(\1)", text)
    text = re.sub(r"(?<![\w.])\d+\.\d+(e[-+]\d+)?", lambda number: f"{float(number[0]):.6g}", text)
    label = part.label if isinstance(part, cp.Constraint) else None
    return f"{label}: {text.removeprefix(f'{label}: ')}" if label else text


@dataclass(frozen=True)
class Finding:
    """One fault.

    Attributes
    ----------
    kind : str
        "violated": true multipliers break a constraint of the dual. "missing": the dual lacks a
        constraint. "loose": a constraint of the dual is a weaker form of a missing one. "factor":
        a term of the objective needs multiplying by `factor`. "term": a term is wrong in another
        way. "missing term". "constant": the objective is off by a constant. "curvature": a part
        of the dual is not convex.
    part : cvxpy constraint or expression, or None
        The dual's, or for what is missing, the derived dual's.
    message : str
    factor : float or None
    """

    kind: str
    part: Any = field(repr=False, compare=False)
    message: str
    factor: float | None = None

    def __str__(self) -> str:
        return self.message


class Displayed:
    """A verdict, a headline and a list of remarks, as text and as HTML."""

    verdict: Verdict

    @property
    def ok(self) -> bool:
        return self.verdict == "verified"

    def __bool__(self) -> bool:
        return self.ok

    def _content(self) -> tuple[str, list[str], str]:
        """The headline, the remarks, and code."""
        raise NotImplementedError

    def __repr__(self) -> str:
        headline, remarks, code = self._content()
        lines = [f"{self.verdict.capitalize()}: {headline}", *(f"- {line}" for line in remarks)]
        return "\n".join(lines + ["", code] * bool(code))

    def _repr_html_(self) -> str:
        headline, remarks, code = self._content()
        verdict = f'<b style="color:{_COLOURS[self.verdict]}">{self.verdict.capitalize()}</b>'
        items = "".join(f"<li>{_marked(line)}</li>" for line in remarks)
        listing = f"<pre>{html.escape(code)}</pre>" * bool(code)
        body = f"<p>{verdict}: {_marked(headline)}</p><ul>{items}</ul>{listing}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _marked(text: str) -> str:
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", html.escape(text))


@dataclass(repr=False)
class DualReport(Displayed):
    """The outcome of `check_dual`.

    Attributes
    ----------
    ok : bool
    verdict : "verified", "wrong" or "undecided"
    summary : str
    primal, dual : float
        The optimal values. A dual written as the minimisation of its negative is negated back.
    gap : float
        Their relative difference.
    slackness : float
        The relative breach of complementary slackness between the primal's solution and the
        dual's; NaN if no variable of the dual was recognised as a multiplier.
    tilts : int
        At how many points away from the optimum the two were compared.
    findings : list of Finding
    bounds : dict
        For each inequality of the dual, whether it was active at any of these points.
    """

    verdict: Verdict
    summary: str
    primal: float = math.nan
    dual: float = math.nan
    gap: float = math.nan
    slackness: float = math.nan
    tilts: int = 0
    findings: list[Finding] = field(default_factory=list)
    bounds: dict[str, bool] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        idle = [bound for bound, active in self.bounds.items() if self.ok and not active]
        untested = [f"`{bound}` was never active, so it is not tested." for bound in idle]
        return [*map(str, self.findings), *self.notes, *untested]

    def _content(self) -> tuple[str, list[str], str]:
        return self.summary, self.remarks, ""
