"""Everything that `verify` asks of one sub-problem."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from twinopt.blocks import Program
from twinopt.checking.check import Comparison
from twinopt.checking.report import DualReport
from twinopt.checking.tilts import PRECISE, Compiled, size_of
from twinopt.fitting.solving import check_plane, recovered
from twinopt.fitting.statement import Statement
from twinopt.fitting.subproblem import Subproblem
from twinopt.numerics.threads import single_threaded_blas
from twinopt.printing.derived import DerivedDual, derive_dual
from twinopt.solvers.checks import check_convex
from twinopt.solvers.evaluation import objective_at
from twinopt.solvers.route import ConicResult, dense_program, try_dense
from twinopt.solvers.settings import Settings


@dataclass
class Outcome:
    """The result of one check: of the "hand dual", the "recovery" and so on."""

    check: str
    report: DualReport
    comparison: Comparison | None = None

    def diagnosed(self) -> DualReport:
        return self.comparison.diagnosed() if self.comparison else self.report


def check_problem(problem: Subproblem) -> DualReport:
    """Run the checks of `verify` on one of the sub-problems that `model.problems` gives.

    Returns
    -------
    DualReport
        That of the first check to fail, or else of the model's dual.
    """
    with single_threaded_blas:
        results = list(outcomes(problem, thorough=True))
        failed = [result for result in results if result.report.verdict == "wrong"]
        return (failed or results)[0].diagnosed()


def holds(statement: Statement) -> bool:
    """Whether the model's own dual is verified."""
    return Comparison(Compiled(statement.primal), statement.dual).report.ok


def outcomes(
    problem: Subproblem, derived: bool = True, thorough: bool = False
) -> Iterator[Outcome]:
    """The model's own dual comes first. An exception is a failure of the check that raised it.

    With `derived`, that dual is checked even beside a hand dual. With `thorough`, every bound of
    the model's own dual is driven active.
    """
    check = "primal"
    try:
        check_convex(problem.primal)
        if (model := problem.model).has_dual:
            check = "hand dual"
            problem.dual  # noqa: B018 - rows that it embeds enlarge the primal's space too
        check, statement = "primal", problem.statement
        check_plane(statement)
        primal = Compiled(statement.primal)
        if model.has_dual:
            check = "hand dual"
            hand = Comparison(primal, statement.dual, thorough)
            yield Outcome(check, hand.report, hand)
            if (hand.report.ok or hand.agrees) and model.has_recovery:
                check = "recovery"
                recover = partial(recovered, statement, settings=PRECISE)
                yield Outcome(check, _recovers(problem, primal, hand.dual, recover))
        if derived or not model.has_dual:
            check = "derived dual"
            dual = derive_dual(statement.primal)
            comparison = Comparison(primal, dual, thorough and not model.has_dual)
            yield Outcome(check, comparison.report, comparison)
            if comparison.report.ok or comparison.agrees:
                check = "derived recovery"
                recover = partial(_recovered, dual)
                yield Outcome(check, _recovers(problem, primal, comparison.dual, recover))
        check = "dense route"
        if primal.optimum.certificate.ok and (program := dense_program(problem.primal, Settings())):
            yield Outcome(check, _dense_route(program, primal))
    except Exception as error:
        summary = f"the {check} raised {type(error).__name__}: {error}"
        yield Outcome(check, DualReport("wrong", summary))


def _recovered(derived: DerivedDual, result: ConicResult) -> dict[str, Any]:
    derived.unpack(result.found)
    return {variable.name(): value for variable, value in derived.recover().items()}


def _recovers(
    problem: Subproblem,
    primal: Compiled,
    dual: Compiled,
    recover: Callable[[ConicResult], dict[str, Any]],
) -> DualReport:
    """The recovered function is the primal's, or as the primal may have several, as good."""
    values, found = recover(dual.result(dual.optimum)), primal.result(primal.optimum)
    true = {variable.name(): found.value(variable) for variable in primal.problem.variables()}
    if absent := [name for name in problem.model.outputs if name in true and name not in values]:
        return DualReport("wrong", f"the recovery gives no `{absent[0]}`, which a fit needs.")
    names = [name for name in values if name in true and np.size(true[name])]
    size = max([np.abs(true[name]).max() for name in names] + [1e-3])
    apart = [name for name in names if not _distance(values[name], true[name]) <= 2e-4 * size]
    passed = DualReport("verified", "the recovered point is a solution of the primal.")
    if not apart:
        return passed
    value, violation, _ = objective_at(problem.primal, values)
    optimum = primal.form.sense * primal.optimum.value
    gap = abs(value - optimum) / size_of(primal.optimum, primal.optimum)
    if gap <= 1e-5 and violation <= 1e-5:
        return passed
    fault = f"has the objective {value:.7g}, and the optimum is {optimum:.7g}"
    report = DualReport(
        "wrong",
        f"the point recovered from the dual {fault if violation <= 1e-5 else 'is infeasible'}.",
        notes=[f"The recovered `{name}` is not the primal's." for name in apart],
    )
    # A recovery can magnify the solver's error, as by the inverse of a tiny ridge.
    doubtful = max(gap, violation) <= 1e-4 or dual.is_ill_conditioned(1e-3)
    doubtful = doubtful or primal.has_a_faint_term() or primal.is_ill_conditioned()
    return replace(report, verdict="undecided") if doubtful else report


def _distance(first: Any, second: Any) -> float:
    first, second = np.ravel(first), np.ravel(second)
    return np.abs(first - second).max() if first.shape == second.shape else np.inf


def _dense_route(program: Program, primal: Compiled) -> DualReport:
    """Its certified optimum is Clarabel's. Where it certifies none, a fit moves on to Clarabel."""
    certificate = try_dense(program, Settings()).certificate
    if not certificate.ok:
        return DualReport("undecided", "the dense route certified no optimum.")
    optimum = primal.form.sense * primal.optimum.value
    summary = f"the dense route gives {certificate.primal:.9g}, and Clarabel {optimum:.9g}."
    if abs(certificate.primal - optimum) <= 1e-5 * size_of(primal.optimum, primal.optimum) + 1e-9:
        return DualReport("verified", summary)
    return DualReport("undecided" if primal.is_ill_conditioned() else "wrong", summary)
