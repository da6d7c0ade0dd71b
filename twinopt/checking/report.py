"""What a check of a dual found, for a terminal or a notebook."""

import html
import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["verified", "wrong", "undecided"]
_COLOURS = {"verified": "#2e7d32", "wrong": "#c62828", "undecided": "#b26a00"}


@dataclass(frozen=True)
class Finding:
    """One fault.

    Attributes
    ----------
    kind : str
        "violated": a constraint of the dual excludes true multipliers. "loose": it admits false
        ones. "missing": the dual lacks a constraint. "factor": a term of the objective needs
        multiplying by `factor`. "term": a term is wrong in another way. "missing term".
        "constant": the objective is off by a constant. "curvature": a part is not convex.
    part : cvxpy constraint or expression, or None
        The faulty part of the dual, or the part that it lacks.
    message : str
    factor : float or None
    correction : cvxpy constraint or expression, or None
        What should stand there, if the dual passes the check with it.
    """

    kind: str
    part: Any = field(repr=False, compare=False)
    message: str
    factor: float | None = None
    correction: Any = field(default=None, repr=False, compare=False)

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
        return [*map(str, self.findings), *self.notes]

    def _content(self) -> tuple[str, list[str], str]:
        return self.summary, self.remarks, ""
