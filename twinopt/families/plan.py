"""The independent tasks of a fit, run in parallel; and the predictor they make."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import joblib
import numpy as np

from twinopt.families.samples import Samples, Scope, TrainingSet, as_group
from twinopt.families.shapes import Shape
from twinopt.families.subproblem import Subproblem
from twinopt.families.workspace import Workspace
from twinopt.kernels.basis import Basis, Points
from twinopt.kernels.functions import Rows
from twinopt.numerics.threads import chunks, map_threads, single_threaded_blas
from twinopt.solvers import Certificate

if TYPE_CHECKING:
    from twinopt.families.formulation import Formulation

_WORTH_THREADS = 250_000  # matrix entries in a task; below this the GIL is most of the time


class Task(NamedTuple):
    """The fitting of one shape, which should be near some classes and far from others."""

    model: "Formulation"
    blocks: tuple[Samples, ...]
    name: str
    near: Any = ()
    far: Any = ()


class Plan:
    def __init__(self, data: TrainingSet, workspace: Workspace | None = None) -> None:
        self.data, self.workspace = data, workspace
        self.tasks: list[Task] = []
        self.scopes = workspace.scopes if workspace else {}

    def __sizeof__(self) -> int:
        return 8 * self.data.X.size  # tells Dask to send the plan once, not with every task

    def scope(self, *groups: Any) -> Scope:
        """The rows of these classes."""
        codes = frozenset(as_group(*groups))
        if codes not in self.scopes:
            self.scopes[codes] = Scope(self.data, self.data.rows_of(sorted(codes)))
        return self.scopes[codes]

    def add(self, task: Task) -> int:
        """Returns the index that the task's shape will have."""
        self.tasks.append(task)
        return len(self.tasks) - 1

    def problems(self, index: int) -> list[Subproblem]:
        task = self.tasks[index]
        with single_threaded_blas:
            return task.model._stages(task.blocks, task.name, self.workspace)

    def run_task(self, index: int) -> tuple[Shape, list[Certificate]]:
        with single_threaded_blas:
            stages = self.problems(index)
            shape = self.tasks[index].model._shape(stages)
            shape.corrections = self.tasks[index].model._corrections(stages[-1])
            return shape, [stage.solution.certificate for stage in stages]

    def run(self) -> tuple[list[Shape], Certificate]:
        # Tasks near the same classes run in a row, as they may share a factorisation.
        indices = sorted(range(len(self.tasks)), key=lambda i: as_group(self.tasks[i].near))
        rows = sum(len(block) for task in self.tasks for block in task.blocks) / len(self.tasks)
        warm = self.workspace and self.workspace.starts  # most of the work is then done already
        if rows * min(rows, self.data.space.dimension) < _WORTH_THREADS * (4 if warm else 1):
            outcomes = list(map(self.run_task, indices))
        elif joblib.effective_n_jobs(None) > 1:  # the user has configured a backend
            outcomes = joblib.Parallel()(joblib.delayed(Plan.run_task)(self, i) for i in indices)
        else:
            outcomes = map_threads(self.run_task, indices)
        outcomes = [outcome for _, outcome in sorted(zip(indices, outcomes, strict=True))]
        certificates = [certificate for _, stages in outcomes for certificate in stages]
        return [shape for shape, _ in outcomes], Certificate.combine(certificates)


def over_points(basis: Basis, X: Rows, function: Callable[[Points], np.ndarray]) -> np.ndarray:
    """A function's values on all rows, along its last axis, in bounded memory and on all cores."""
    step = max(2**19 / basis.width, 256) if basis.width else 2**15
    parts = map_threads(lambda part: function(Points(basis, X[part])), chunks(X.shape[0], step))
    return np.concatenate(parts, axis=-1)
