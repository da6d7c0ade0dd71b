"""The family that gives each class axes, along which it is compact and the others are not."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from twinopt.data.parameters import Count
from twinopt.families.binary import BinaryFamily, Plan
from twinopt.families.surfaces import NEGLIGIBLE, Axes
from twinopt.fitting.functions import length_of
from twinopt.fitting.solution import Solution
from twinopt.fitting.subproblem import Subproblem


class ProjectionClassifier(BinaryFamily):
    """The family of projections: `primal(self, own, other, axes)` states the next axis "w".

    `axes` holds the unit axes found so far, to which w must be orthogonal. Under a ridge that is
    the same as deflating every sample along them. A sample goes to the class whose mean is
    nearest along that class's axes. More than two classes go one-versus-one.

    Parameters
    ----------
    n_axes : int
        Axes per class. The search ends early once w is zero.
    """

    n_axes: Count = 1

    # Not a parameter: distances along unit axes would not favour a heavier class.
    class_weight: ClassVar[None] = None  # type: ignore[misc]

    def add_side(self, plan: Plan, near: Any, far: Any, second: bool = False) -> int:
        index = super().add_side(plan, near, far, second)
        plan[index].given = ((),)  # the first axis has none before it
        return index

    def later_stages(self, problem: Subproblem) -> Iterator[Subproblem]:
        stages = [problem]
        while len(stages) < self.n_axes:
            solutions = [stage.solution for stage in stages]
            lengths = _lengths(solutions)
            if len(lengths) < len(stages) or len(stages) == solutions[0].blocks[0].space.dimension:
                return
            axes = tuple(s["w"] / length for s, length in zip(solutions, lengths, strict=True))
            stages.append(problem.followed(f"{problem.name}, axis {len(axes) + 1}", axes))
            yield stages[-1]

    def read_surface(self, *solutions: Solution) -> Axes:
        own = solutions[0].blocks[0]
        axes = [
            solution.function("w", bias=-(own.mean @ solution["w"])).scaled(1 / length)
            for solution, length in zip(solutions, _lengths(solutions), strict=False)
        ]
        # As with a plane whose w is zero, a class with no axis is far from everything.
        space = own.space
        return Axes(axes or [space.expansion(np.zeros(space.size), space.radius / NEGLIGIBLE, 0.0)])


def _lengths(solutions: Sequence[Solution]) -> list[float]:
    """Of each stage's w, unless it is zero to the solver's accuracy."""
    lengths = [length_of(solution["w"]) for solution in solutions]
    floor = max(1e-5 * lengths[0], NEGLIGIBLE / solutions[0].blocks[0].space.radius)
    return [length for length in lengths if length > floor]
