"""The families with one hypersphere per class."""

from typing import ClassVar

import numpy as np

from twinopt.families.binary import BinaryFamily
from twinopt.families.surfaces import Sphere
from twinopt.families.twin import AllVsOneFamily
from twinopt.fitting.solution import Solution


class SphereClassifier(BinaryFamily):
    """The family of twin spheres: `primal(self, own, other)` states the sphere around `own`.

    Its variables are the centre "a" and "t" = R^2 - ||a||^2, in which ||x - a||^2 - R^2 is affine:
    `squared_norms - 2 * features @ a - t`. A sample goes to the class with the least
    ||x - a||^2 / R^2. More than two classes go one-versus-one.
    """

    outputs: ClassVar[tuple[str, ...]] = ("a", "t")
    # Not a parameter: losses that are means over a class would cancel it.
    class_weight: ClassVar[None] = None  # type: ignore[misc]

    @property
    def share_inside(self) -> float | None:
        """Optional: the share of `own` that an optimal sphere holds.

        Where the optimal radii fill an interval, this settles on its end, whatever the solver.
        """
        return None

    def read_surface(self, *solutions: Solution) -> Sphere:
        (solution,) = solutions
        own, centre, function = solution.blocks[0], solution["a"], solution.function("a")
        squared_norm = max(float(centre @ centre), 0.0)
        function.norm = squared_norm**0.5
        if self.share_inside is None:
            squared_radius = float(solution["t"]) + squared_norm
        else:
            squared = own.squared_norms - 2 * (own.features @ centre) + squared_norm
            share = self.share_inside * (1 - 1e-9)  # so that rounding cannot pick the other end
            squared_radius = np.quantile(squared, share, method="inverted_cdf", weights=own.weights)
        floor = 1e-12 * own.space.radius**2  # a class may be one point
        return Sphere([function], max(squared_radius, floor))


class AllVsOneSphereClassifier(SphereClassifier, AllVsOneFamily):
    """One sphere per class: `primal(self, own, rest)` states the sphere that shuts `own` out.

    A sample goes to the class with the greatest ||x - a||^2 / R^2.
    """
