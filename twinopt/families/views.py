"""Several views of each sample, and several tasks, for a model of any family with planes."""

from typing import Any, Literal

import numpy as np

from twinopt.data.columns import column_groups
from twinopt.data.inputs import Inputs
from twinopt.data.parameters import NonNegative
from twinopt.data.samples import one_of
from twinopt.data.views import MAIN, Tasks, View
from twinopt.fitting.family import Family
from twinopt.fitting.solution import Solution
from twinopt.fitting.surface import Surface
from twinopt.kernels.basis import Function
from twinopt.kernels.functions import Rows, dense

Gamma = NonNegative | Literal["scale", "auto"]


def check_one_each(model: Family, names: list[str], count: int, kind: str) -> None:
    for name in names:
        value = getattr(model, name)
        if isinstance(value, list | tuple | np.ndarray) and len(value) != count:
            raise ValueError(f"{name} has {len(value)} values for {count} {kind}.")


class _InParts(Family):
    """A model with planes for each task, and within a task for each view."""

    def feature_columns(self, inputs: Inputs) -> np.ndarray:
        """The columns of X that a kernel may see."""
        if inputs.X.ndim != 2:
            raise ValueError(f"{type(self).__name__} needs an X with columns.")
        return np.arange(inputs.X.shape[1])

    def read_functions(self, solution: Solution) -> list[Function]:
        first = solution.blocks[0]
        count = len(first.training.tasks.known) if first.training.tasks else 0
        tasks = [["", f"_{task}"] for task in range(count)] or [[""]]
        views = {f"_{k}": view for k, view in enumerate(first.views)} or {"": first}
        return [
            plane
            for ends in tasks
            for view, block in views.items()
            for plane in self.read_planes(solution, *(view + end for end in ends), block=block)
        ]


class WithViews(_InParts):
    """List this before a family, and `block.views[k]` is the block in view k, with its own kernel.

    Name the plane of view k "z_k", or "w_k" and "b_k", from 0. A twin model takes the mean of the
    views' distances, and the other families the mean of their values. A joint model names "Z_k".

    Parameters
    ----------
    views : list of lists, optional
        Each view's columns of X, as positions or names. By default, X's two halves.
    view_kernels, view_gammas : optional
        One value, or one for each view. They default to `kernel` and `gamma`.
    """

    views: Any = None
    view_kernels: Any = None
    view_gammas: Gamma | list[Gamma] | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        count = 2 if self.views is None else len(self.views)
        check_one_each(self, ["view_kernels", "view_gammas"], count, "views")

    def declared_views(self, inputs: Inputs) -> dict[str, View]:
        views, features = super().declared_views(inputs), self.feature_columns(inputs)
        if self.views is None:
            groups = [half if len(half) else features for half in np.array_split(features, 2)]
        else:
            groups = column_groups(self.views, inputs.columns, inputs.X.shape[1], "views", "X")
        for k, columns in enumerate(groups):
            kernel, gamma = one_of(self.view_kernels, k), one_of(self.view_gammas, k)
            kernel, gamma = kernel or self.kernel, self.gamma if gamma is None else gamma
            views[f"view {k}"] = self.view_with(kernel, gamma, columns=columns)
        return views


class WithTasks(_InParts):
    """List this before a family, and `block.tasks[t]` holds the rows of task t, which may be none.

    The task is a column of X, which the kernel does not see. The plane of task t is the sum of the
    shared "z" and its own "z_t", from 0, either of which may be absent; or of "w" and "b" likewise.
    With views too, those names are "z_k" and "z_k_t" in view k.

    Parameters
    ----------
    task_column : int or str
        The column that holds each row's task as a number, by position or name.
    """

    task_column: Any = -1

    def _column(self, inputs: Inputs) -> int:
        width = len(super().feature_columns(inputs))
        if width < 2:
            raise ValueError(f"X needs a feature beside the task, and has n_features = {width}.")
        (found,) = column_groups([[self.task_column]], inputs.columns, width, "task_column", "X")
        return found[0] % width

    def feature_columns(self, inputs: Inputs) -> np.ndarray:
        return np.delete(super().feature_columns(inputs), self._column(inputs))

    def declared_views(self, inputs: Inputs) -> dict[str, View]:
        main = self.view_with(self.kernel, self.gamma, columns=self.feature_columns(inputs))
        return super().declared_views(inputs) | {MAIN: main}

    def declared_tasks(self, inputs: Inputs, X: Rows) -> Tasks:
        column = self._column(inputs)
        return Tasks(column, np.unique(dense(X[:, [column]])))

    def read_surface(self, *solutions: Solution) -> Surface:
        surface = super().read_surface(*solutions)
        surface.tasks = solutions[0].blocks[0].training.tasks
        return surface

    def example(self, data: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        if isinstance(self.task_column, str):
            raise ValueError("X is made up here, so give `task_column` as a position.")
        X = data["X"].copy()
        ((column,),) = column_groups([[self.task_column]], None, X.shape[1], "task_column", "X")
        X[:, column] = np.arange(len(X)) % 2
        return super().example(data | {"X": X}, rng)
