"""What a solved sub-problem leaves: a shape, from which samples have a distance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from twinopt.blocks import Features
from twinopt.errors import FormulationError
from twinopt.kernels.basis import Function, Points
from twinopt.kernels.spaces import Space

_ON_MARGIN = 1 + 1e-4
_NORM_ACCURACY = 1e-4
_VISIBLE = 1e-4  # a plane that moves by less is not worth factoring a kernel for
_ROUNDING = 1e-14  # beside a margin of one
NEGLIGIBLE = 1e-9  # a w that moves f by less than this over the data is zero


def length_of(weights: Any) -> float:
    """||w||, without the bias of a vector of `augmented`."""
    if not isinstance(weights, Features):
        return float(np.linalg.norm(weights))
    space, coefficients = weights.space, weights.coefficients
    values = (weights.on_rows - weights.map.augmented * coefficients.sum())[space.span]
    squared = coefficients[space.span] @ values
    # Under a huge kernel, c'Kc can be lost in rounding though Kc is not. The features then tell.
    rounding = np.finfo(float).eps * (coefficients @ coefficients) * space.radius**2
    if rounding > _NORM_ACCURACY * squared and np.abs(values).max() > _VISIBLE:
        return float(np.linalg.norm(space.combine(coefficients)))
    return math.sqrt(max(squared, 0))


def function_of(
    space: Space, weights: Any, intercept: Any, name: str, augmented: bool = False
) -> Function:
    """The function with these weights, which end in the intercept if `augmented`."""
    size = space.dimension + augmented
    if math.prod(weights.shape) != size or np.size(intercept) != 1:
        matrix = "augmented" if augmented else "features"
        raise FormulationError(
            f"The variable {name} has shape {np.shape(weights)}. It needs {size} entries, one per "
            f"column of `{matrix}`, and a bias must be a scalar."
        )
    intercept = float(np.asarray(intercept).item())
    if isinstance(weights, Features) and weights.map.augmented == augmented:
        coefficients = weights.coefficients
        bias = augmented * coefficients.sum()
        return space.expansion(coefficients, intercept + bias, length_of(weights))
    weights = np.ravel(weights)
    return space.function(weights[: space.dimension], intercept + augmented * weights[-1])


def affine_function(space: Space, solution: Mapping[str, Any]) -> Function:
    """f(x) = w'x + b, from a variable `z` = (w, b), or from `w` and, if there is one, `b`."""
    if "z" in solution:
        function = function_of(space, solution["z"], 0.0, "z", augmented=True)
    elif "w" in solution:
        function = function_of(space, solution["w"], solution.get("b", 0.0), "w")
    else:
        raise FormulationError(
            'The primal needs a variable with name="z", holding (w, b), or variables with '
            f'name="w" and name="b". It has {sorted(solution)}.'
        )
    if abs(function.intercept) > _ROUNDING or function.norm * space.radius > _ROUNDING:
        return function
    # With w = 0, the middle of a bias's interval is often zero, and its sign must not vote.
    return replace(function, coefficients=0 * function.coefficients, intercept=0.0, norm=0.0)


def margin_of(solution: Mapping[str, Any]) -> float:
    """1, unless the primal has a scalar named "rho" for it, as in a nu-SVM."""
    rho = solution.get("rho", 1.0)
    return abs(float(np.asarray(rho).item())) if np.size(rho) == 1 else 1.0


@dataclass
class Shape:
    functions: list[Function]
    #: The correcting function in each privileged space, by the space's number.
    corrections: dict[int, Function] = field(default_factory=dict, kw_only=True)
    margin: float = field(default=1.0, kw_only=True)  # the |f| at which a plane's losses end

    def values(self, points: Points) -> np.ndarray:
        return points.values(self.functions[0])

    def distance(self, points: Points) -> np.ndarray:
        raise NotImplementedError

    def supported_by(self, points: Points, near: bool) -> np.ndarray:
        """Which samples, of the classes it should be near or far from, press on the shape."""
        return np.ones(len(points), bool)


@dataclass
class Plane(Shape):
    unit: float  # what |f| is divided by
    far_side: float  # the sign of f on the classes that are pushed away

    def distance(self, points: Points) -> np.ndarray:
        return np.abs(self.values(points)) / self.unit

    def supported_by(self, points: Points, near: bool) -> np.ndarray:
        return (self.far_side * self.values(points) <= _ON_MARGIN * self.margin) & (not near)


@dataclass
class BandedPlane(Plane):
    """A sample within the band of distances counts as farther than any outside such a band."""

    low: float
    high: float

    def distance(self, points: Points) -> np.ndarray:
        distance = super().distance(points)
        within = (self.low <= distance * _ON_MARGIN) & (distance <= self.high * _ON_MARGIN)
        return within + distance / (1 + distance)


@dataclass
class HalfSpace(Shape):
    """Where f > 0. The distances to it and to its complement differ by exactly f."""

    def distance(self, points: Points) -> np.ndarray:
        return np.logaddexp(0, -self.values(points))

    def supported_by(self, points: Points, near: bool) -> np.ndarray:
        return (1 if near else -1) * self.values(points) <= _ON_MARGIN * self.margin


@dataclass
class Sphere(Shape):
    """Its function is the inner product with the centre."""

    squared_radius: float

    def distance(self, points: Points) -> np.ndarray:
        squared = points.squared_norms - 2 * self.values(points) + self.functions[0].norm ** 2
        return np.maximum(squared, 0) / self.squared_radius


@dataclass
class Axes(Shape):
    """Its functions are coordinates about a class's mean.

    The distance is their root mean square, so a class gains nothing from having fewer axes.
    """

    def distance(self, points: Points) -> np.ndarray:
        return np.sqrt(np.mean([points.values(axis) ** 2 for axis in self.functions], axis=0))
