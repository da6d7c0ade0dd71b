"""The built-in families' surfaces, from which samples have a distance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinopt.fitting.surface import Surface
from twinopt.kernels.basis import Points

_ON_MARGIN = 1 + 1e-4
NEGLIGIBLE = 1e-9  # a w that moves f by less than this over the data is zero


def margin_of(solution: Mapping[str, Any]) -> float:
    """1, unless the primal has a scalar named "rho" for it, as in a nu-SVM."""
    rho = solution.get("rho", 1.0)
    return abs(float(np.asarray(rho).item())) if np.size(rho) == 1 else 1.0


@dataclass
class Plane(Surface):
    """With a function for each view, its distance is the mean of theirs."""

    units: list[float]  # what each |f| is divided by
    far_side: float  # the sign of f on the classes that are pushed away
    margin: float  # the |f| at which its losses end

    def distance(self, points: Points) -> np.ndarray:
        if len(self.units) == 1:
            return np.abs(points.values(self.functions[0])) / self.units[0]
        return (np.abs(self.columns(points)) / self.met_by(points, self.units)).mean(axis=0)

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
class HalfSpace(Surface):
    """Where f > 0. The distances to it and to its complement differ by exactly f."""

    margin: float = 1.0

    def distance(self, points: Points) -> np.ndarray:
        return np.logaddexp(0, -self.values(points))

    def supported_by(self, points: Points, near: bool) -> np.ndarray:
        return (1 if near else -1) * self.values(points) <= _ON_MARGIN * self.margin


@dataclass
class Sphere(Surface):
    """Its function is the product with the centre a. It shows ||x - a||^2, and R^2 as norm."""

    squared_radius: float

    def columns(self, points: Points) -> np.ndarray:
        (centre,) = self.functions
        squared = points.squared_norms(centre.basis) - 2 * points.values(centre) + centre.norm**2
        return np.maximum(squared, 0)[None]

    def norms(self, points: Points) -> np.ndarray:
        return np.array([[self.squared_radius]])

    def distance(self, points: Points) -> np.ndarray:
        return self.columns(points)[0] / self.squared_radius


@dataclass
class Axes(Surface):
    """Its functions are coordinates about a class's mean.

    The distance is their root mean square, so a class gains nothing from having fewer axes.
    """

    def values(self, points: Points) -> np.ndarray:
        return points.values(self.functions[0])

    def distance(self, points: Points) -> np.ndarray:
        return np.sqrt(np.mean(self.columns(points) ** 2, axis=0))
