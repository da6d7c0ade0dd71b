"""The search for a case on which a model's maths fails."""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from twinopt.fitting.statement import Restart
from twinopt.numerics.threads import single_threaded_blas
from twinopt.verification.cases import Cases, MadeUp
from twinopt.verification.checks import Outcome, holds, outcomes
from twinopt.verification.drawing import choices
from twinopt.verification.exercise import Exercise
from twinopt.verification.listing import listing
from twinopt.verification.own_data import OwnData
from twinopt.verification.quiet import quiet
from twinopt.verification.report import Counterexample, Verification
from twinopt.verification.rows import RowCheck, compared
from twinopt.verification.shrinking import smallest
from twinopt.verification.subject import Case, Subject

_SMALL, _LARGE, _REARRANGED = 14, 3, 2  # cases for each unit of effort
_STEERED = 8
_DERIVED_EVERY = 4  # beside a hand dual; prime to the number of kernel forms, so it meets them all

Failure = tuple[Case, Outcome]


def verify(
    model: Any,
    effort: float = 1.0,
    random_state: int = 0,
    *,
    data: Any = None,
    skip: Collection[RowCheck] = (),
) -> Verification:
    """Search for data and parameters on which a model's dual, recovery or fast solution is wrong.

    It checks the hand dual and the derived one as `check_dual` does; that they recover the primal's
    solution; that the dense route agrees with Clarabel; that weights act as repeated rows; and that
    the order of the rows does not matter. A failure is shrunk, diagnosed and printed as code.

    Parameters
    ----------
    model : class or instance
        A model of any family, or a multiclass strategy or invariant model around one. Parameters
        that an instance sets are kept; the others are drawn from the ranges in their annotations.
    effort : float
        Multiplies the number of cases, which is about 18.
    random_state : int
        The same seed gives the same search.
    data : (X, y), dict or Dataset, optional
        Cut the cases from this data, and not from made-up data. A dict has the keywords of `fit`.
    skip : list of "weights" and "row order"
        The checks that the model is not meant to pass.

    Returns
    -------
    Verification
        `.ok` is true if nothing failed, the dual was verified on at least half of the cases, and
        those exercised every term.
    """
    if not (isinstance(effort, Real) and 0 < effort < math.inf):
        raise ValueError(f"effort must be a positive number, not {effort!r}.")
    if not (isinstance(random_state, Integral) and random_state >= 0):
        raise ValueError(f"random_state must be an integer, 0 or more, not {random_state!r}.")
    if not (skipped := {skip} if isinstance(skip, str) else set(skip)) <= {*get_args(RowCheck)}:
        raise ValueError(f'skip may list "weights" and "row order", not {skip!r}.')
    subject = Subject(model)
    subject.estimator.check_parameters()
    with single_threaded_blas, quiet():  # warnings would be about data that the user never chose
        made_up = MadeUp(subject, random_state)
        cases = made_up if data is None else OwnData(subject, random_state, data)
        search = _Search(subject, effort)
        failure = search.of_duals(cases)
        # Real data has ties, as among a row's neighbours, which any model may break by position.
        untied = made_up if data is None or made_up.suits else cases
        for check in get_args(RowCheck):
            if not (failure or check in skipped):
                failure = search.of_rows(untied, check)
        return search.concluded(failure)


class _Search:
    def __init__(self, subject: Subject, effort: float) -> None:
        self.subject, self.effort, self.exercise = subject, effort, Exercise(subject)
        name = type(subject.family).__name__
        if subject.prefix:
            name = f"{type(subject.estimator).__name__}({name})"
        self.result = Verification(name, "hand" if subject.family.has_dual else "derived")
        self.own = f"{self.result.dual} dual"
        self.open_bounds: dict[str, Case] = {}  # never active, nor known to follow from the others
        self.accusations: list[Failure] = []
        self.doubts: list[Failure] = []
        self.misled = 0

    def _count(self, cases: int) -> int:
        return math.ceil(cases * self.effort)

    def of_duals(self, cases: Cases) -> Failure | None:
        failure = (
            self._first_failure(cases.small(self._count(_SMALL)))
            or self._first_failure(cases.large(self._count(_LARGE)), derived=False)
            or self._first_failure(islice(self._steered(), _STEERED), derived=False, thorough=True)
        )
        # Variables that pass for the multipliers only now and then do so by chance.
        if not failure and len(self.accusations) > 2 * self.misled:
            failure = self.accusations[0]
        repaired = (doubt for doubt in self.doubts[:2] if doubt[1].diagnosed().verdict == "wrong")
        return failure or next(repaired, None)

    def of_rows(self, cases: Cases, check: RowCheck) -> Failure | None:
        """One difference may be a tie that rounding broke, so a second case must confirm it."""
        count, failures = max(self._count(_REARRANGED), 2), list[Failure]()
        for number, case in enumerate(cases.without_ties(count + 3)):
            if number >= count and not failures:
                break
            if check == "weights":
                case = case.with_data(sample_weight=1 + np.arange(len(case)) ** 2 % 5 % 3 * 2)
            report = compared(self.subject, case, check)
            self._tally(check, report.ok)
            if report.verdict == "undecided":
                self.result.unchecked[check] = report.summary
            elif not report.ok:
                failures.append((case, Outcome(check, report)))
            if len(failures) == 2:
                return failures[0]
        return None

    def concluded(self, failure: Failure | None) -> Verification:
        result = self.result
        if failure:
            case, outcome = failure
            if outcome.check in get_args(RowCheck):
                report = outcome.report
            else:
                case, report = smallest(self.subject, case, outcome)
            code = listing(self.subject, case, outcome.check)
            result.counterexample = Counterexample(outcome.check, report, case, code)
            result.verdict = "wrong"
            return result
        with suppress(Exception, Restart):  # the model need not take numbers that it never makes
            if (stirred := self.exercise.stirred()) and holds(stirred):
                self.exercise.note(stirred)
        result.idle = self.exercise.idle()
        result.idle += [f"the dual's `{bound}` was never active" for bound in self.open_bounds]
        if 2 * result.passed[self.own] >= result.cases and not result.idle:
            result.verdict = "verified"
        return result

    def _steered(self) -> Iterator[Case]:
        """A case whose bound is idle or suspect, as it is and with parameters at their extremes."""
        suspect = [case for case, _ in self.accusations[:1]]
        for bound, case in list(self.open_bounds.items())[: _STEERED // 2]:
            if bound in self.open_bounds:
                yield case
        for case in suspect or list(self.open_bounds.values())[:1]:
            for name, hint in self.subject.hints().items():
                values = choices(hint, getattr(self.subject.family, name))
                numbers = [value for value in values if isinstance(value, float)]
                for extreme in (min, max) if numbers else ():
                    if suspect or self.open_bounds:
                        yield case.with_parameters(**{name: extreme(numbers)})

    def _first_failure(
        self, cases: Iterable[Case], derived: bool = True, thorough: bool = False
    ) -> Failure | None:
        for number, case in enumerate(cases):
            self.result.cases += 1
            if isinstance(posed := self.subject.posed(case), str):
                self.result.undecided[posed] += 1
                continue
            case, problem = posed
            for outcome in outcomes(problem, derived and not number % _DERIVED_EVERY, thorough):
                if outcome.report.verdict == "wrong":
                    if not (outcome.comparison and outcome.comparison.accused):
                        return case, outcome
                    self.accusations.append((case, outcome))  # unequal optima convince more
                self._tally(outcome.check, outcome.report.ok)
                if outcome.check == self.own and outcome.report.ok:
                    self._record(case, outcome, thorough)
                    self.exercise.note(problem.statement)
                elif outcome.check == self.own:
                    self._record_doubt(case, outcome)
        return None

    def _tally(self, check: str, passed: bool) -> None:
        self.result.tried[check] += 1
        self.result.passed.update([check] * passed)

    def _record_doubt(self, case: Case, outcome: Outcome) -> None:
        report, comparison = outcome.report, outcome.comparison
        self.result.undecided[" ".join([report.summary, *report.notes[:1]])] += 1
        self.misled += bool(comparison and comparison.misled)
        witnessed = comparison and comparison.reading and comparison.reading.witness
        if witnessed and report.verdict == "undecided":
            self.doubts.append((case, outcome))

    def _record(self, case: Case, outcome: Outcome, thorough: bool) -> None:
        result, report = self.result, outcome.report
        result.tilts += report.tilts
        result.most_rows = max(result.most_rows, len(case))
        result.gap = max(result.gap, report.gap)
        result.slackness = float(np.fmax(result.slackness, report.slackness))
        for bound, active in report.bounds.items():
            if active or thorough:
                self.open_bounds.pop(bound, None)
            elif bound not in result.bounds:
                self.open_bounds[bound] = case
            result.bounds[bound] = active or result.bounds.get(bound, False)
