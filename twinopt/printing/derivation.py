"""Problems, their duals, KKT conditions and recovery formulas as LaTeX, in the user's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from twinopt.duality.derive import LagrangeDual
from twinopt.printing.generic import GenericNotation
from twinopt.printing.kernels import kernel_lines
from twinopt.printing.layout import Line, aligned, headed, legend, listed, mentions, problem_lines
from twinopt.printing.models import statements, wrapped
from twinopt.printing.steps import derived_lines
from twinopt.printing.transcription import Transcriber
from twinopt.text import latex_text

_HEADINGS = {
    "primal": "Primal",
    "lagrangian": "Lagrangian",
    "kkt": "Stationarity and the other KKT conditions",
    "dual": "Dual",
    "recovery": "Recovery",
    "kernel": "Kernel form",
}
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
    primal, lagrangian, kkt, dual, recovery : str
        Each an `aligned` environment, for display maths. `kkt` begins with stationarity, variable
        by variable.
    kernel : str
        The same for a model's dual in kernel matrices, with its decision function. It is empty for
        a cvxpy problem.
    title : str
    """

    primal: str
    dual: str
    kkt: str
    recovery: str
    title: str = ""
    lagrangian: str = ""
    kernel: str = ""

    def _parts(self) -> list[tuple[str, str]]:
        return [(head, part) for name, head in _HEADINGS.items() if (part := getattr(self, name))]

    def __str__(self) -> str:
        parts = [rf"\section*{{{latex_text(self.title)}}}"] if self.title else []
        for heading, part in self._parts():
            parts.append(f"\\paragraph{{{heading}}}\n\\[\n{part}\n\\]")
        return "\n\n".join(parts)

    __repr__ = __str__

    def document(self) -> str:
        """A whole file for pdflatex."""
        return f"{_PREAMBLE}\n{self}\n\n\\end{{document}}\n"

    def _repr_latex_(self) -> str:
        rows = [f"& \\textbf{{{heading}}} \\\\\n& \\quad {part}" for heading, part in self._parts()]
        return f"$${_stacked(rows)}$$"


def _with_legend(notation: Transcriber, lines: list[Line], known: set[str]) -> str:
    return aligned(lines + legend(notation, lines, known))


def _derived(notation: Transcriber, primal: cp.Problem, stated: list[Line]) -> dict[str, str]:
    """Each part by name. A symbol is explained where it first appears."""
    parts, dual = derived_lines(notation, primal)
    parts["primal"] = stated
    if isinstance(notation, GenericNotation):
        parts["kernel"] = kernel_lines(notation, primal, dual, parts["dual"])
    known: set[str] = set()
    return {name: _with_legend(notation, parts[name], known) for name in _HEADINGS if name in parts}


def _stated(notation: GenericNotation, primal: cp.Problem) -> list[Line]:
    """With what no formula shows: a prepared array that chooses rows, say, or an exponent."""
    lines = problem_lines(notation, primal)
    text = aligned(lines + legend(notation, lines, set()))
    hidden = [shown for symbol, shown in notation.given.items() if not mentions(text, symbol)]
    return [*lines, *headed(r"\text{given}", [listed(hidden)] * bool(hidden))]


def _of_model(model: Any, title: str) -> Derivation:
    """Sub-problems that read alike are shown once, and others one under another."""
    distinct: dict[str, dict[str, str]] = {}
    for notation, primal in statements(model):
        if (text := aligned(stated := _stated(notation, primal))) not in distinct:
            distinct[text] = _derived(notation, primal, stated)
    parts = {}
    for name in _HEADINGS:
        versions = [shown[name] for shown in distinct.values()]
        rows = [
            f"& \\text{{Problem {number}}} \\\\\n& \\quad {version}"
            for number, version in enumerate(versions, 1)
        ]
        parts[name] = _stacked(rows) if len(set(versions)) > 1 else versions[0]
    return Derivation(**parts, title=title)


def _stacked(rows: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\[1em]\n".join(rows) + "\n\\end{aligned}"


def derivation(primal: Any, names: Mapping[str, Any] | None = None) -> Derivation:
    """The statement, Lagrangian, KKT conditions, dual and recovery of a convex problem or a model.

    Parameters
    ----------
    primal : cvxpy.Problem or model
        A model, or a strategy or wrapper around one, also gets its kernel form. Sub-problems that
        read alike are shown once.
    names : dict, optional
        As in `latex`.

    Returns
    -------
    Derivation
    """
    if isinstance(primal, cp.Problem):
        notation = Transcriber(names)
        notation.reserve(primal)
        return Derivation(**_derived(notation, primal, problem_lines(notation, primal)))
    if not (layers := wrapped(primal)):
        raise TypeError(f"Expected a cvxpy Problem or a twinopt model, not {primal!r}.")
    return _of_model(layers[-1], " of ".join(type(layer).__name__ for layer in layers))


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
        return _with_legend(notation, derived_lines(notation, problem.primal)[0]["dual"], set())
    notation.reserve(problem)
    return _with_legend(notation, problem_lines(notation, problem), set())
