"""What a solved sub-problem leaves for prediction."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from twinopt.data.views import Tasks
from twinopt.kernels.basis import Function, Points, over_points
from twinopt.kernels.functions import Rows


@dataclass
class Surface:
    """The functions of one sub-problem. Called on rows of X, it gives a column for each.

    Attributes
    ----------
    functions : list of Function
    near, far : list of int
        The classes that it should be near, and far from.
    corrections : dict
        The correcting function in each privileged space, by the space's number.
    tasks : optional
        If it is set, the functions come task by task, and a sample meets only its own task's.
    """

    functions: list[Function]
    near: list[int] = field(default_factory=list, kw_only=True)
    far: list[int] = field(default_factory=list, kw_only=True)
    corrections: dict[int, Function] = field(default_factory=dict, kw_only=True)
    tasks: Tasks | None = field(default=None, kw_only=True)

    def __call__(self, X: Rows) -> np.ndarray:
        if not X.shape[0]:
            return np.zeros((0, 1 if self.tasks else len(self.functions)))
        return over_points(self.functions, X, self.columns).T

    def met_by(self, points: Points, lines: Any) -> np.ndarray:
        """From a line for each function, those of the functions that the points meet."""
        lines = np.reshape(lines, (len(self.functions), -1))
        if self.tasks is None:
            return lines
        tasks = self.tasks.numbers(points.X)[points.chosen]
        by_task = lines.reshape(len(self.tasks.known), -1, lines.shape[1])
        return np.take_along_axis(by_task, tasks[None, None], axis=0)[0]

    def columns(self, points: Points) -> np.ndarray:
        """The functions' values, a line each."""
        return self.met_by(points, [points.values(function) for function in self.functions])

    def norms(self, points: Points) -> np.ndarray:
        return self.met_by(points, [function.norm for function in self.functions])

    def values(self, points: Points) -> np.ndarray:
        """The mean of the functions that each point meets."""
        if len(self.functions) == 1 and self.tasks is None:
            return points.values(self.functions[0])
        return self.columns(points).mean(axis=0)

    def distance(self, points: Points) -> np.ndarray:
        """What a classifier's rule compares."""
        return np.abs(self.values(points))

    def supported_by(self, points: Points, near: bool) -> np.ndarray:
        """Which samples, of the classes it should be near or far from, would press on it."""
        return np.ones(len(points), bool)


def gathered(
    surfaces: list[Surface], signed: list[tuple[int, float]], points: Points
) -> tuple[np.ndarray, np.ndarray]:
    """The values and norms of the listed surfaces' functions, as `decide` takes them."""
    values = np.vstack([sign * surfaces[index].columns(points) for index, sign in signed])
    norms = [surfaces[index].norms(points) for index, _ in signed]
    if all(lines.shape[1] == 1 for lines in norms):
        return values.T, np.concatenate(norms).ravel()
    return values.T, np.vstack([np.broadcast_to(n, (len(n), len(points))) for n in norms]).T
