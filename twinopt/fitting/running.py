"""Solve the independent sub-problems of a fit, in parallel where that pays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import joblib

from twinopt.data.samples import blocks_in
from twinopt.fitting.record import Record, expand, record_of
from twinopt.fitting.reuse import Reuse
from twinopt.fitting.subproblem import Subproblem
from twinopt.fitting.surface import Surface
from twinopt.fitting.tracing import ByReads
from twinopt.numerics.threads import map_threads, single_threaded_blas
from twinopt.solvers import Certificate

_WORTH_THREADS = 250_000  # matrix entries in a problem; below this the GIL is most of the time


class Outcome(NamedTuple):
    surface: Surface
    certificates: list[Certificate]  # one for each stage
    records: list[Record]


@dataclass
class _Batch:
    problems: Sequence[Subproblem]
    recorded: bool

    def __sizeof__(self) -> int:  # tells Dask to send the batch once, not with every task
        return next(blocks_in(self.problems[0].blocks)).training.__sizeof__()

    def run(self, index: int) -> Outcome:
        with single_threaded_blas:
            problem = self.problems[index]
            surface, solutions = problem.surface, [stage.solution for stage in problem.stages]
            records = [record_of(solution, index) for solution in solutions if self.recorded]
            for place, function in enumerate(surface.functions if self.recorded else ()):
                expand(function, solutions[min(place, len(solutions) - 1)])
            problem.release()
            return Outcome(surface, [solution.certificate for solution in solutions], records)


def solve_all(
    problems: Sequence[Subproblem], reuse: Reuse | None = None, recorded: bool = False
) -> list[Outcome]:
    """Each problem's surface and certificates; and if `recorded`, its records."""
    sizes = [tuple(map(len, blocks_in(problem.blocks))) for problem in problems]
    reuse = reuse or Reuse()
    if reuse.statements is None and len(set(sizes)) < len(sizes):
        reuse = replace(reuse, statements=ByReads())
    for problem in problems:
        problem.reuse = reuse
    # Problems near the same classes run in a row, as they may share a factorisation.
    batch, indices = (
        _Batch(problems, recorded),
        sorted(range(len(sizes)), key=lambda i: problems[i].near),
    )
    rows = sum(map(sum, sizes)) / len(sizes)
    entries = rows * min(rows, next(blocks_in(problems[0].blocks)).space.dimension)
    if entries < _WORTH_THREADS * (4 if reuse.starts else 1):  # a warm start does most of the work
        outcomes = list(map(batch.run, indices))
    elif joblib.effective_n_jobs(None) > 1:  # the user has configured a backend
        outcomes = joblib.Parallel()(joblib.delayed(_Batch.run)(batch, i) for i in indices)
    else:
        outcomes = map_threads(batch.run, indices)
    by_index = dict(zip(indices, outcomes, strict=True))
    return [by_index[index] for index in range(len(problems))]
