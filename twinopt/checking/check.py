"""Is one cvxpy problem the dual of another?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cvxpy as cp

from twinopt.checking.comparison import Judgement
from twinopt.checking.diagnosis import diagnose
from twinopt.checking.repair import Repair
from twinopt.checking.report import DualReport
from twinopt.checking.spelling import respelled
from twinopt.checking.tilts import Compiled
from twinopt.checking.wording import Wording
from twinopt.errors import FormulationError
from twinopt.numerics.threads import single_threaded_blas
from twinopt.solvers.checks import check_convex


def check_dual(
    primal: cp.Problem, dual: cp.Problem, names: Mapping[str, Any] | None = None
) -> DualReport:
    """Check a hand-derived dual against its primal, and say how to correct it.

    The optima must be equal. As that leaves inactive bounds untested, the dual is also compared
    with the primal's Lagrangian dual function away from the optimum, until every part of both has
    come into play. Neither problem's values are changed.

    Parameters
    ----------
    primal, dual : cvxpy.Problem
        The dual may be written as the minimisation of its negative. Its variables are recognised
        most surely if each is named after the label of the constraint that it prices.
    names : mapping, optional
        Your arrays by name, such as `locals()`, for the report to call them by.

    Returns
    -------
    DualReport
        `.ok` is true only for the verdict "verified". If some part could not be tested, the verdict
        is "undecided", and the report says why.
    """
    for role, problem in (("primal", primal), ("dual", dual)):
        if not isinstance(problem, cp.Problem):
            raise TypeError(f"The {role} must be a cvxpy Problem, not {type(problem).__name__}.")
        if not problem.variables():
            raise FormulationError(f"The {role} has no variables.")
    if not isinstance(names, Mapping | None):
        raise TypeError(f"names must map names to arrays, not be a {type(names).__name__}.")
    check_convex(primal := respelled(primal))
    wording = Wording(
        names, [variable.name() for variable in primal.variables() + dual.variables()]
    )
    with single_threaded_blas:
        comparison = Comparison(Compiled(primal), dual, thorough=True, wording=wording)
        if comparison.may_be_reordered():
            comparison.report = _reordered(comparison.report)
        report = comparison.diagnosed()
    if names is None and wording.legend(" ".join(report.remarks)):
        advice = "To see your own names for arrays, pass `names=locals()`."
        return replace(report, notes=[*report.notes[:-1], f"{report.notes[-1]} {advice}"])
    return report


def _reordered(report: DualReport) -> DualReport:
    summary = (
        "the optima are equal, but elsewhere the two differ, unless the dual lists its multipliers "
        "in another order than the primal its constraints. Ties among the optimal multipliers hide "
        "which it is: try other data."
    )
    return replace(report, verdict="undecided", summary=summary)


class Comparison(Judgement):
    """A judgement that can go on to name the fault."""

    def diagnosed(self) -> DualReport:
        """The report, with the faulty part named. A doubt that a repair removes is a fault too."""
        report = self.report
        is_suspect = report.verdict == "wrong" or bool(self.reading and self.reading.witness)
        if is_suspect and self.primal.optimum.certificate.ok:
            if finding := Repair(self).finding():
                summary = report.summary if report.verdict == "wrong" else self.refutation()
                report = replace(report, verdict="wrong", summary=summary, notes=[])
                report.findings = [finding]
            elif report.verdict == "wrong" and self.is_convex:
                findings, notes = diagnose(self)
                report = replace(report, findings=findings, notes=notes)
        return replace(report, notes=report.notes + self.wording.legend(" ".join(report.remarks)))
