"""From a failing case to a small one.

Hypothesis shrinks the choices behind a case, which takes hundreds of tries, each a few solves.
Deleting rows and columns from the case itself takes a few dozen.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from sklearn.utils import _safe_indexing

from twinopt.checking.report import DualReport
from twinopt.data.inputs import Extra
from twinopt.verification.checks import Outcome, outcomes
from twinopt.verification.subject import Case, Subject

_MOST_TRIES = 90
_FEW_ROWS = 24


def smallest(subject: Subject, case: Case, failure: Outcome) -> tuple[Case, DualReport]:
    """A small case with the same fault, and its diagnosis."""
    found, thorough = {id(case): failure}, bool(failure.comparison and failure.comparison.thorough)

    def failing(smaller: Case) -> Case | None:
        moved = subject.groups(smaller).max() < subject.groups(case).max()
        for position in dict.fromkeys([smaller.position, *range(2 * moved)]):
            if isinstance(posed := subject.posed(replace(smaller, position=position)), str):
                return None
            results = outcomes(posed[1], failure.check.startswith("derived"), thorough)
            outcome = next((result for result in results if result.check == failure.check), None)
            if outcome and _alike(outcome, failure):
                found[id(posed[0])] = outcome
                return posed[0]
        return None

    path = _shrunk(subject, case, failing)
    # The very smallest case may be too cramped to tell one fault from another.
    first = failure.diagnosed()
    for step in sorted({(len(path) - 1) * part // 4 for part in range(5)}, reverse=True):
        report = found[id(path[step])].diagnosed() if step else first
        if _is_as_telling(report, first):
            break
    return path[step], report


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


def _shrunk(subject: Subject, case: Case, failing: Callable[[Case], Case | None]) -> list[Case]:
    """Ever smaller failing cases. `failing` may move the case to another of its sub-problems."""
    path, tries = [case], 0
    for moves in (_other_classes, _rows, _columns, _settings, _rows, _rounded):
        start, options = 0, list(moves(subject, path[-1]))
        while tries < _MOST_TRIES and start < len(options):
            tries += 1
            if smaller := failing(options[start]):
                path.append(smaller)
                options = list(moves(subject, smaller))
            else:
                start += 1
    return path


def _other_classes(subject: Subject, case: Case) -> Iterator[Case]:
    if (last := (groups := subject.groups(case)).max()) > 1:
        yield from (subject.taken(case, np.flatnonzero(groups != k)) for k in range(last, -1, -1))


def _rows(subject: Subject, case: Case) -> Iterator[Case]:
    """One at a time, or from a large case every second, fourth or eighth."""
    rows = np.arange(len(case))
    for step in (2, 4, 8) if len(case) > _FEW_ROWS else [len(case)] * (len(case) > 1):
        yield from (subject.taken(case, rows[rows % step != first]) for first in range(step))


def _columns(subject: Subject, case: Case) -> Iterator[Case]:
    X = case.data["X"]
    if not subject.width and X.ndim == 2 and X.shape[1] > 1 and "X" not in subject.pairwise(case):
        for half in np.array_split(np.arange(X.shape[1]), 2):
            extra = {
                name: Extra(_safe_indexing(case.data[name].rows, half, axis=1))
                for name in case.data.keys() & subject.family.extra_rows
            }
            yield case.with_data(X=_safe_indexing(X, half, axis=1), **extra)


def _settings(subject: Subject, case: Case) -> Iterator[Case]:
    if "sample_weight" in case.data:
        yield case.with_data(sample_weight=None)
    if case.parameters.get("kernel", "linear") != "linear":
        forms = {"kernel_form", "degree", "coef0", "n_components"}
        others = {name: value for name, value in case.parameters.items() if name not in forms}
        yield replace(case, parameters=others | {"kernel": "linear"})
    for name, value in case.parameters.items():
        if name in subject.hints() and value != (default := getattr(subject.family, name)):
            yield case.with_parameters(**{name: default})


def _rounded(subject: Subject, case: Case) -> Iterator[Case]:
    """Tables of features only: a value per row may have a range that rounding would leave."""
    for name in sorted({view.source for view in subject.views(case)} - subject.pairwise(case)):
        table = case.data.get(name)
        if isinstance(table, np.ndarray) and table.dtype == float and (table % 1 > 0).any():
            yield case.with_data(**{name: np.round(table) + 0.0})
