"""Where earlier solves of a sub-problem ended, so that the next can begin there."""

from typing import NamedTuple

import numpy as np

from twinopt.blocks.program import Program
from twinopt.solvers.dense.box_dual import Iterate
from twinopt.solvers.dense.reduction import Reduction

_FARTHEST = 11  # steps of the last length: enough for a grid by decades
_MOST_PATHS = 32  # more than one parameter has values in a grid


class Visit(NamedTuple):
    weight: float
    iterate: Iterate


def _weight(program: Program) -> float:
    """The total of the finite bounds on multipliers, which a parameter such as C scales."""
    bounds = np.abs([program.rows.lower, program.rows.upper])
    return float(bounds.sum(where=bounds < np.inf))


class Start(NamedTuple):
    """The last two solutions under each reduction, by its key's hash; the latest come last."""

    paths: dict[int | None, tuple[Visit, ...]]

    def iterate(self, name: int | None, reduction: Reduction, program: Program) -> Iterate | None:
        """The last solution; or with equalities, whose multipliers move together, the next on the
        line through the last two. A solution is piecewise linear in the losses' weight."""
        path = self.paths.get(name) or next(reversed(self.paths.values()), ())[-1:]
        if not path or tuple(map(len, path[-1].iterate)) != reduction.matrix.shape:
            return None
        (first, (a0, _)), (last, (a1, x1)) = path[0], path[-1]
        if last == first or len(a0) != len(a1):
            return a1, x1
        ahead = (_weight(program) - last) / (last - first)
        return (a1 + ahead * (a1 - a0) if 0 < ahead <= _FARTHEST else a1), x1

    def after(
        self, name: int | None, reduction: Reduction, program: Program, iterate: Iterate
    ) -> "Start":
        """With one more solution."""
        on_a_path = name is not None and reduction.rank == 0 < reduction.width
        paths = dict(self.paths)
        earlier = paths.pop(name, ())[-1:]
        paths[name] = (
            (*earlier, Visit(_weight(program), iterate)) if on_a_path else (Visit(0, iterate),)
        )
        if len(paths) > _MOST_PATHS:
            del paths[next(iter(paths))]
        return Start(paths)
