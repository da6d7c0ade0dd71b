"""Checks that the same data, given in another way, has the same optimum."""

import random
import sys
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from sklearn.utils import get_tags

from twinopt.checking.report import DualReport
from twinopt.data.samples import blocks_in
from twinopt.errors import NotSolvedError
from twinopt.fitting.subproblem import Subproblem
from twinopt.numerics.threads import single_threaded_blas
from twinopt.verification.subject import Case, Subject

RowCheck = Literal["weights", "row order"]

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_WAYS = {
    "weights": ("with the weights", "with each row repeated as often as its weight says"),
    "row order": ("on the rows as given", "on the same rows in another order"),
}
_ADVICE = {
    "weights": "Weight every sum, mean and count over rows, in `prepare` too. Use `block.sum`, "
    "`block.mean`, and `block.weights.sum()` in the place of `len(block)`.",
    "row order": "Look for values that are sorted, sliced or numbered by position. A model that is "
    "random should say so, with a `random_state` parameter.",
}


def check_rows(model: Any, check: RowCheck, position: int = 0, **data: Any) -> DualReport:
    """Check that weights act as repeated rows, or that the order of the rows does not matter.

    Parameters
    ----------
    model : estimator
    check : "weights" or "row order"
    position : int
        Which of the model's `problems` is compared.
    **data
        The keywords of `fit`, as arrays. For "weights", `sample_weight` holds whole numbers.
    """
    if check not in _WAYS:
        raise ValueError(f'check must be "weights" or "row order", not {check!r}.')
    with single_threaded_blas:
        return compared(Subject(model), Case({}, data, position), check)


def compared(subject: Subject, case: Case, check: RowCheck) -> DualReport:
    """Optimal values are compared, as a problem with ties may have many solutions."""
    if check == "weights":
        rows = np.repeat(np.arange(len(case)), np.asarray(case.data["sample_weight"], int))
        other = subject.taken(case, rows).with_data(sample_weight=None)
    else:
        rows = np.random.default_rng(len(case)).permutation(len(case))
        other = subject.taken(case, rows)

    def solved(way: Case) -> Subproblem:
        problems = subject.problems(way)
        problem = problems[way.position % len(problems)]
        problem.solution  # noqa: B018 - which solves it
        return problem

    try:
        first, second = solved(case), solved(other)
    except (ValueError, NotSolvedError) as error:
        return DualReport("undecided", f"the model could not be fitted. {error}")
    if _same_optimum(first, second):
        return DualReport("verified", f"the optimum is the same {' and '.join(_WAYS[check])}.")
    if subject.family.resamples or _members(first, np.arange(len(case))) != _members(second, rows):
        return DualReport("undecided", "its `resample` or `cut` may have chosen other rows.")
    if _is_random(subject) or _draws_numbers(subject, lambda: solved(case)):
        return DualReport("undecided", "the optimum changed, but the model is random.")
    if not _same_optimum(first, solved(case)):
        return DualReport("undecided", "the optimum changes from one fit to the next.")
    values = [problem.solution.certificate.primal for problem in (first, second)]
    summary = "the optimum is {:.7g} {}, and {:.7g} {}."
    summary = summary.format(values[0], _WAYS[check][0], values[1], _WAYS[check][1])
    notes = [_ADVICE[check], f"If that is meant, pass `skip=[{check!r}]` to `verify`."]
    return DualReport("wrong", summary, notes=notes)


def _same_optimum(first: Subproblem, second: Subproblem) -> bool:
    """Or the same functions, which an objective that is merely scaled leaves as they were."""
    values = [problem.solution.certificate.primal for problem in (first, second)]
    if np.isclose(values[0], values[1], rtol=max(1e-5, 10 * first.model.tol), atol=1e-9):
        return True
    try:
        one, two = ([(f.norm, f.intercept) for f in p.surface.functions] for p in (first, second))
    except (ValueError, NotSolvedError):
        return False
    return len(one) == len(two) and np.allclose(one, two, rtol=0, atol=1e-5 * np.abs(one).max())


def _members(problem: Subproblem, origin: np.ndarray) -> list[set[int]]:
    """The rows that each block has of the case."""
    indices = [block.index for block in blocks_in(problem.blocks)]
    return [set(origin[index[(index >= 0) & (index < len(origin))]]) for index in indices]


def _is_random(subject: Subject) -> bool:
    seeded = any(name.endswith("random_state") for name in subject.estimator.get_params())
    return seeded or get_tags(subject.estimator).non_deterministic


def _draws_numbers(subject: Subject, job: Callable[[], Any]) -> bool:
    """Whether the model's code, or what it calls, holds a generator, as `KMeans` does."""
    modules, held = {cls.__module__ for cls in type(subject.family).__mro__}, []

    def is_the_models(frame: Any) -> bool:
        while frame and not (name := frame.f_globals.get("__name__", "")).startswith("twinopt."):
            if name in modules:
                return True
            frame = frame.f_back
        return False

    def watch(frame: Any, event: str, _: Any) -> None:
        values = frame.f_locals.values() if event == "return" else ()
        if any(issubclass(type(value), _GENERATORS) for value in values):
            held.append(is_the_models(frame))

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        job()
    finally:
        sys.setprofile(before)
    return any(held)
