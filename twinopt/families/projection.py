"""The family that gives each class axes, along which it is compact and the others are not."""

from typing import Any, ClassVar

import numpy as np

from twinopt.families.parameters import Count
from twinopt.families.samples import Samples
from twinopt.families.shapes import NEGLIGIBLE, Axes, Shape, function_of, length_of
from twinopt.families.subproblem import Subproblem
from twinopt.families.twin import TwinFormulation
from twinopt.families.workspace import Workspace


class ProjectionClassifier(TwinFormulation):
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

    def _stages(
        self, blocks: tuple[Samples, ...], name: str, workspace: Workspace | None
    ) -> list[Subproblem]:
        arguments = self.prepare(*blocks)
        stages = [Subproblem(self, arguments, name, workspace, axes=())]
        while len(stages) < min(self.n_axes, blocks[0].scope.space.dimension):
            if len(axes := _unit_axes(stages)) < len(stages):
                break
            title = f"{name}, axis {len(axes) + 1}"
            stages.append(Subproblem(self, arguments, title, workspace, axes))
        return stages

    def _shape(self, stages: list[Subproblem]) -> Shape:
        own = stages[0].arguments[0]
        space = own.scope.space
        axes = [function_of(space, w, -(own.mean @ w), "w") for w in _unit_axes(stages)]
        # As with a plane whose w is zero, a class with no axis is far from everything.
        nowhere = space.radius / NEGLIGIBLE
        return Axes(axes or [space.expansion(np.zeros(space.size), nowhere, 0.0)])


def _unit_axes(stages: list[Subproblem]) -> tuple[Any, ...]:
    """Each stage's w at length one, unless it is zero to the solver's accuracy."""
    axes = [stage.solution["w"] for stage in stages]
    lengths = [length_of(w) for w in axes]
    floor = max(1e-5 * lengths[0], NEGLIGIBLE / stages[0].arguments[0].scope.space.radius)
    return tuple(w / length for w, length in zip(axes, lengths, strict=True) if length > floor)
