"""The search for a case on which a model's maths fails."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from twinopt.checking.report import DualReport
from twinopt.numerics.threads import single_threaded_blas
from twinopt.verification.cases import MadeUp
from twinopt.verification.checks import Outcome, outcomes
from twinopt.verification.drawing import choices
from twinopt.verification.listing import listing
from twinopt.verification.quiet import quiet
from twinopt.verification.report import Counterexample, Verification
from twinopt.verification.shrinking import shrink
from twinopt.verification.subject import Case, Subject

_CASES = 42
_STEERED = 8


def verify(model: Any, effort: float = 1.0, random_state: int = 0) -> Verification:
    """Search for data and parameters on which a model's dual, recovery or fast solution is wrong.

    Each case checks the hand dual and the derived one as `check_dual` does; that they recover the
    primal's solution; and that the dense route agrees with Clarabel. A failure is shrunk, diagnosed
    and printed as code.

    Parameters
    ----------
    model : class or instance
        A formulation, or a multiclass strategy or invariant model around one. Parameters that an
        instance sets are kept; the others are drawn from the ranges in their annotations.
    effort : float
        Multiplies the number of cases, which is 42.
    random_state : int
        The same seed gives the same search.

    Returns
    -------
    Verification
        `.ok` is true if nothing failed and the solver could judge at least half of the cases.
    """
    if not (isinstance(effort, Real) and 0 < effort < math.inf):
        raise ValueError(f"effort must be a positive number, not {effort!r}.")
    if not (isinstance(random_state, Integral) and random_state >= 0):
        raise ValueError(f"random_state must be an integer, 0 or more, not {random_state!r}.")
    subject = Subject(model)
    subject.estimator.check_parameters()
    with single_threaded_blas, quiet():  # warnings would be about data that the user never chose
        return _Search(subject).run(MadeUp(subject, random_state).small(math.ceil(_CASES * effort)))


class _Search:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        name = type(subject.family).__name__
        if subject.prefix:
            name = f"{type(subject.estimator).__name__}({name})"
        self.result = Verification(name, "hand" if subject.family.has_dual else "derived")
        self.idle: dict[str, Case] = {}  # each bound, with a case in which it was not active
        self.accusations: list[tuple[Case, Outcome]] = []
        self.misled = 0

    def run(self, cases: list[Case]) -> Verification:
        result = self.result
        failure = self._first_failure(iter(cases))
        failure = failure or self._first_failure(islice(self._steered(), _STEERED))
        # Variables that pass for the multipliers only now and then do so by chance.
        if not failure and len(self.accusations) > 2 * self.misled:
            failure = self.accusations[0]
        if failure:
            result.verdict, result.counterexample = "wrong", self._counterexample(*failure)
        elif 2 * result.passed[f"{result.dual} dual"] >= result.cases:
            result.verdict = "verified"
        return result

    def _steered(self) -> Iterator[Case]:
        """Each parameter at its extremes, where a bound has been idle or is suspect."""
        suspect = [case for case, _ in self.accusations[:1]]
        for case in suspect or [self.idle[bound] for bound in self.result.unexercised[:1]]:
            for name, hint in self.subject.hints().items():
                values = choices(hint, getattr(self.subject.family, name))
                numbers = [value for value in values if isinstance(value, float)]
                for extreme in (min, max) if numbers else ():
                    if suspect or self.result.unexercised:
                        yield case.with_parameters(**{name: extreme(numbers)})

    def _first_failure(self, cases: Iterator[Case]) -> tuple[Case, Outcome] | None:
        for case in cases:
            self.result.cases += 1
            if isinstance(posed := self.subject.posed(case), str):
                self.result.undecided[posed] += 1
                continue
            case, problem = posed
            for outcome in outcomes(problem):
                if outcome.report.verdict != "wrong":
                    self._record(case, outcome)
                elif outcome.comparison and outcome.comparison.accused:
                    self.accusations.append((case, outcome))  # unequal optima convince more
                else:
                    return case, outcome
        return None

    def _record(self, case: Case, outcome: Outcome) -> None:
        result, report = self.result, outcome.report
        result.tried[outcome.check] += 1
        if report.ok:
            result.passed[outcome.check] += 1
        if outcome.check != f"{result.dual} dual":
            return
        if not report.ok:
            result.undecided[report.summary] += 1
            return
        self.misled += bool(outcome.comparison and outcome.comparison.misled)
        result.tilts += report.tilts
        result.optimum_only += not report.tilts
        result.gap = max(result.gap, report.gap)
        result.slackness = float(np.fmax(result.slackness, report.slackness))
        for bound, active in report.bounds.items():
            result.bounds[bound] = active or result.bounds.get(bound, False)
            self.idle.setdefault(bound, case)

    def _counterexample(self, case: Case, failure: Outcome) -> Counterexample:
        found = {id(case): failure}

        def failing(smaller: Case) -> Case | None:
            moved = self.subject.groups(smaller).max() < self.subject.groups(case).max()
            for position in dict.fromkeys([smaller.position, *range(2 * moved)]):
                if isinstance(
                    posed := self.subject.posed(replace(smaller, position=position)), str
                ):
                    return None
                same = (o for o in outcomes(posed[1]) if o.check == failure.check)
                if (outcome := next(same, None)) and _alike(outcome, failure):
                    smaller = posed[0]
                    found[id(smaller)] = outcome
                    return smaller
            return None

        path = shrink(self.subject, case, failing)
        # The very smallest case may be too cramped to tell one fault from another.
        first = failure.diagnosed()
        for step in sorted({(len(path) - 1) * part // 4 for part in range(5)}, reverse=True):
            report = found[id(path[step])].diagnosed() if step else first
            if _is_as_telling(report, first):
                break
        return Counterexample(failure.check, report, path[step], listing(self.subject, path[step]))


def _alike(outcome: Outcome, failure: Outcome) -> bool:
    """Shrinking must not trade a wrong value for an exception, nor a gap for a suspicion."""
    if outcome.report.verdict != "wrong":
        return False
    if outcome.comparison and failure.comparison:
        return outcome.comparison.accused <= failure.comparison.accused
    return outcome.report.summary.split()[:4] == failure.report.summary.split()[:4]


def _is_as_telling(small: DualReport, large: DualReport) -> bool:
    """Whether the small case shows some of the same faults, and no others."""
    faults = [
        {(found.kind, round(found.factor or 0, 2)) for found in report.findings}
        for report in (small, large)
    ]
    return not faults[1] or (bool(faults[0]) and faults[0] <= faults[1])
