"""Is one cvxpy problem the dual of another?"""

import math
import re
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from twinopt.checking.diagnosis import diagnose
from twinopt.checking.diagnosis_terms import convex_but_for_rounding, wrongly_curved
from twinopt.checking.links import (
    Link,
    by_name,
    by_position,
    by_value,
    compatible,
    other_readings,
    places,
)
from twinopt.checking.report import DualReport, Finding, named
from twinopt.checking.tilts import (
    INEQUALITIES,
    Compiled,
    PulledDual,
    RelaxedPrimal,
    Solved,
    Tilts,
    agree,
    netting,
    size_of,
)
from twinopt.errors import FormulationError
from twinopt.numerics.threads import single_threaded_blas
from twinopt.solvers.checks import check_convex

_PAIRS_OF_TILTS = 3
_NO_OPTIMUM = {"infeasible": math.inf, "unbounded": -math.inf}


def check_dual(primal: cp.Problem, dual: cp.Problem) -> DualReport:
    """Check a hand-derived dual against its primal, and say where it is wrong.

    The optima must be equal. As that leaves inactive bounds untested, the dual is also compared
    with the primal's Lagrangian dual function away from the optimum, in those variables that are
    recognised as multipliers. Neither problem's values are changed.

    Parameters
    ----------
    primal, dual : cvxpy.Problem
        The dual may be written as the minimisation of its negative. The diagnosis is sharpest if
        each variable is named after the label of the constraint that it prices.

    Returns
    -------
    DualReport
        `.ok` is true only for the verdict "verified". If the solver cannot certify the optima,
        the verdict is "undecided".
    """
    for role, problem in (("primal", primal), ("dual", dual)):
        if not isinstance(problem, cp.Problem):
            raise TypeError(f"The {role} must be a cvxpy Problem, not {type(problem).__name__}.")
        if not problem.variables():
            raise FormulationError(f"The {role} has no variables.")
    check_convex(primal)
    with single_threaded_blas:
        comparison = Comparison(Compiled(primal), dual)
        if not comparison.may_be_reordered():
            return comparison.diagnosed()
    summary = (
        "the optima are equal, but elsewhere the two differ, unless the dual lists its multipliers "
        "in another order than the primal its constraints. Ties among the optimal multipliers hide "
        "which it is: try other data."
    )
    return replace(comparison.report, verdict="undecided", summary=summary)


class Comparison:
    """A dual against a compiled primal. `report` holds the verdict, which is quick to reach.

    Attributes
    ----------
    accused : bool
        The optima are equal, and the dual is wrong elsewhere.
    misled : bool
        The optima are equal, but the variables are not the multipliers that they are named for.
    """

    def __init__(self, primal: Compiled, dual: cp.Problem) -> None:
        self.primal, self.links = primal, list[Link]()
        self.accused = self.misled = False
        try:
            check_convex(dual)
        except FormulationError as error:
            self.report = _not_convex(dual, error)
            return
        self.dual = Compiled(dual)
        self.report = self._at_optimum()
        if self.report.ok:
            self.report = self._elsewhere(self.report)
        if self.report.verdict == "wrong" and self._is_doubtful():
            self.accused = False
            summary = "the values differ, but the problems are too ill-conditioned to trust them."
            self.report = replace(self.report, verdict="undecided", summary=summary)

    def diagnosed(self) -> DualReport:
        """The report, with the faulty parts named."""
        report, primal = self.report, self.primal
        if report.verdict != "wrong" or report.findings or not primal.optimum.certificate.ok:
            return report
        links = self.links or by_position(primal, self.dual)
        if not links:
            advice = (
                "No variable of the dual matches a constraint of the primal. For a diagnosis, "
                "label the primal's constraints and give the dual's variables the same names."
            )
            return replace(report, notes=[advice])
        guesses = [
            f"This takes `{link.variable.name()}` for the multiplier of `{named(link.constraint)}`."
            for link in links
            if not (link.is_named or link.confirmed)
        ]
        return replace(report, findings=diagnose(primal, self.dual, links), notes=guesses)

    def may_be_reordered(self) -> bool:
        """Whether the only evidence is from tilts that tell equal optimal multipliers apart."""
        return self.accused and self._tilted(self.links, keep_ties=True) is not None

    def _is_doubtful(self) -> bool:
        return self.primal.is_ill_conditioned() or self.dual.is_ill_conditioned()

    def _at_optimum(self) -> DualReport:
        first, second, sense = self.primal.optimum, self.dual.optimum, self.primal.form.sense
        statuses = first.certificate.status, second.certificate.status
        upper = _NO_OPTIMUM.get(statuses[0], first.value)
        lower = -_NO_OPTIMUM.get(statuses[1], second.value)
        gap = abs(upper - lower) / size_of(first, second)
        report = DualReport("undecided", "", sense * upper, sense * lower, gap)
        for role, status in zip(("primal", "dual"), statuses, strict=True):
            if status not in ("optimal", *_NO_OPTIMUM):
                return replace(report, summary=f"the solver could not certify the {role}.")
        if "optimal" not in statuses:
            summary = "the primal is {} and the dual {}, so there are no optima to compare."
            return replace(report, summary=summary.format(*statuses))
        if agree(first, second):
            return replace(report, verdict="verified", bounds=self._active([second]))
        values = [
            f"{value:.7g}" if status == "optimal" else status
            for value, status in zip((report.primal, report.dual), statuses, strict=True)
        ]
        summary = (
            "weak duality is broken: the dual passes the primal"
            if lower > upper
            else "strong duality fails: the dual stops short of the primal"
        )
        summary += f" (primal {values[0]}, dual {values[1]})."
        return replace(report, verdict="wrong", summary=summary)

    def _elsewhere(self, report: DualReport) -> DualReport:
        """Agreement under any reading of the variables acquits; only a confirmed one convicts."""
        candidates = by_value(self.primal, self.dual)
        confirmed = compatible([link for link in candidates if link.confirmed])
        candidates = by_name(self.primal, self.dual) + candidates
        likely = compatible(confirmed + candidates)
        equal = f"the optima are equal ({report.primal:.7g})"
        readings = [likely, *other_readings(likely, candidates)] if likely else []
        if 0 < len(confirmed) < len(likely):
            readings += [confirmed, *other_readings(confirmed, candidates)]
        for links in readings:
            rows = places(links, self.primal, self.dual)[0]
            solutions = self._tilted(links)
            if solutions is None and (net := netting(self.primal, rows)) is not None:
                solutions = self._tilted(links, net)
            if solutions:
                return replace(
                    report,
                    summary=f"{equal}, and the dual is right at {len(solutions)} other points.",
                    slackness=self._slackness(links),
                    tilts=len(solutions),
                    bounds=self._active([self.dual.optimum, *solutions]),
                )
            if solutions is not None:
                break
        else:
            self.accused, self.misled = bool(confirmed), bool(likely and not confirmed)
        if self.accused:
            self.links = confirmed
            summary = f"{equal}, but away from them this is not the primal's dual."
            return replace(report, verdict="wrong", summary=summary)
        reason = (
            "no variable of the dual was recognised as a constraint's multiplier, row for row"
            if self.misled or not likely
            else "the solver certified no other point"
        )
        return replace(report, summary=f"{equal}. Nothing else was compared, as {reason}.")

    def _tilted(
        self, links: list[Link], net: Any = None, keep_ties: bool = False
    ) -> list[Solved] | None:
        """The dual's certified solutions under tilts; None if one differs from the primal's."""
        rows, columns, scale = places(links, self.primal, self.dual)
        tilts = Tilts(self.primal, self.dual, rows)
        relaxed = RelaxedPrimal(self.primal, rows, tilts.step, net)
        pulled = PulledDual(self.dual.form, columns, scale, tilts.step, net)
        # A fitted scale is known only as well as the solutions that it came from.
        leeway = 1 if (scale == 1).all() else 200
        solutions = []
        for centre in tilts.centres(_PAIRS_OF_TILTS, keep_ties):
            centre = centre if net is None else net @ centre
            solved = pulled.solve(centre)
            same = agree(relaxed.solve(centre), solved, leeway)
            if same is False:
                return None
            if same:
                solutions.append(solved)
        return solutions

    def _slackness(self, links: list[Link]) -> float:
        rows, columns, scale = places(links, self.primal, self.dual)
        first, second = self.primal.optimum, self.dual.optimum
        products = self.primal.slacks(first)[rows] * scale * second.x[columns]
        return float(np.abs(products).sum() / size_of(first, second))

    def _active(self, solutions: list[Solved]) -> dict[str, bool]:
        """At an interior-point solution, a row that holds it back has a multiplier >> its slack."""
        pressed = np.any([s.z > 1e3 * np.abs(self.dual.slacks(s)) for s in solutions], axis=0)
        bounds: dict[str, bool] = {}
        for constraint, rows in self.dual.rows.items():
            if isinstance(constraint, INEQUALITIES):
                name = _without_numbers(named(constraint))
                while name in bounds:
                    name += "'"
                bounds[name] = bool(pressed[rows].any())
        return bounds


def _without_numbers(text: str) -> str:
    """A constraint's name, the same on any data."""
    text = re.sub(r"\[+[^][]*\]+", "[...]", text)
    text = re.sub(r"(?<![\w)\]])\[\.\.\.\]", "...", text)
    return re.sub(r"<[\dx]+>|(?<![\w.])(?!0\b(?!\.))\d[\d.]*(e[-+]\d+)?", "...", text)


def _not_convex(dual: cp.Problem, error: FormulationError) -> DualReport:
    if dual.is_mixed_integer() or any(p.value is None for p in dual.parameters()):
        raise error
    if convex_but_for_rounding(dual):
        summary = "a matrix of the dual is semidefinite only up to rounding."
        return DualReport(
            "undecided", summary, notes=["Write the form as `cp.sum_squares(F @ x)`."]
        )
    findings = wrongly_curved(dual) or [Finding("curvature", None, str(error))]
    return DualReport("wrong", "a dual is convex, and this is not.", findings=findings)
