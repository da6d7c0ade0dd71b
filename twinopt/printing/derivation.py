"""Problems, their duals, KKT conditions and recovery formulas as LaTeX, in the user's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from twinopt.duality.derive import LagrangeDual
from twinopt.printing.layout import Line, aligned, legend, problem_lines
from twinopt.printing.models import statements, wrapped
from twinopt.printing.steps import derived_lines
from twinopt.printing.transcription import Transcriber
from twinopt.text import latex_text

_HEADINGS = {"primal": "Primal", "dual": "Dual", "kkt": "KKT conditions", "recovery": "Recovery"}
_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath, amssymb}
\allowdisplaybreaks
\begin{document}
"""


@dataclass(frozen=True, repr=False)
class Derivation:
    """A problem and what follows from it. `str()` gives LaTeX, and a notebook displays it.

    Attributes
    ----------
    primal, dual, kkt, recovery : str
        Each an `aligned` environment, for display maths.
    title : str
    """

    primal: str
    dual: str
    kkt: str
    recovery: str
    title: str = ""

    def __str__(self) -> str:
        parts = [rf"\section*{{{latex_text(self.title)}}}"] if self.title else []
        for name, heading in _HEADINGS.items():
            parts.append(f"\\paragraph{{{heading}}}\n\\[\n{getattr(self, name)}\n\\]")
        return "\n\n".join(parts)

    __repr__ = __str__

    def document(self) -> str:
        """A whole file for pdflatex."""
        return f"{_PREAMBLE}\n{self}\n\n\\end{{document}}\n"

    def _repr_latex_(self) -> str:
        rows = [
            f"& \\textbf{{{heading}}} \\\\\n& \\quad {getattr(self, name)}"
            for name, heading in _HEADINGS.items()
        ]
        return "$$\\begin{aligned}\n" + " \\\\[1em]\n".join(rows) + "\n\\end{aligned}$$"


def _with_legend(notation: Transcriber, lines: list[Line], known: set[str]) -> str:
    return aligned(lines + legend(notation, lines, known))


def derivation_in(notation: Transcriber, primal: cp.Problem, title: str = "") -> Derivation:
    """`derivation`, in a notation that already knows some symbols."""
    notation.reserve(primal)
    parts = [problem_lines(notation, primal), *derived_lines(notation, primal)]
    known: set[str] = set()
    stated, dual, kkt, recovery = (_with_legend(notation, lines, known) for lines in parts)
    return Derivation(stated, dual, kkt, recovery, title)


def derivation(primal: Any, names: Mapping[str, Any] | None = None) -> Derivation:
    """A convex problem's statement, dual, KKT conditions and recovery formulas.

    Parameters
    ----------
    primal : cvxpy.Problem or model
        A model is shown by one of its sub-problems.
    names : dict, optional
        As in `latex`.

    Returns
    -------
    Derivation
    """
    if isinstance(primal, cp.Problem):
        return derivation_in(Transcriber(names), primal)
    if not (layers := wrapped(primal)):
        raise TypeError(f"Expected a cvxpy Problem or a twinopt model, not {primal!r}.")
    title = " of ".join(type(layer).__name__ for layer in layers)
    statement = next(statements(layers[-1]))
    return derivation_in(statement.notation, statement.primal, title)


def latex(problem: Any, names: Mapping[str, Any] | None = None) -> str:
    """A problem in matrix notation, with names in place of numbers.

    Variables and parameters go by their `name`, data by that of its `cvxpy.Constant`, and
    multipliers by their constraints' labels. Data without a name is given a letter.

    Parameters
    ----------
    problem : cvxpy.Problem or model
        Any problem, a derived dual included. A model gives its whole `derivation`.
    names : dict, optional
        Names for arrays that the problem holds, which are recognised by their entries. Anything
        but an array is ignored, so `locals()` will do.

    Returns
    -------
    str
        For a problem, an `aligned` environment, for display maths.
    """
    if not isinstance(problem, cp.Problem):
        return str(derivation(problem))
    notation = Transcriber(names)
    if isinstance(problem, LagrangeDual):
        notation.reserve(problem.primal)
        problem_lines(notation, problem.primal)  # so that unnamed data gets the primal's letters
        return _with_legend(notation, next(derived_lines(notation, problem.primal)), set())
    notation.reserve(problem)
    return _with_legend(notation, problem_lines(notation, problem), set())
