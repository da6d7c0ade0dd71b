"""A model predicts with the planes that its primal states, however they are split into parts."""

import cvxpy as cp
import numpy as np
import published
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from variant_cases import drawn

import twinopt

X, y, _ = drawn(published.CrammerSinger())
FEATURES, TASKS = X[:, :-1], np.unique(X[:, -1], return_inverse=True)[1]
TARGETS = X[:, 0] ** 2 + X[:, -1]


class TaskRidge(twinopt.WithTasks, twinopt.Regressor):
    """Ridge regression, in which each name in `parts` is one summand of a task's function."""

    parts: tuple = ("w", "b_{}")

    def primal(self, samples):
        width, variables, cost = samples.features.shape[1], {}, 0
        for t, task in enumerate(samples.tasks):
            f = 0
            for name in (part.format(t) for part in self.parts):
                rows = {"w": task.features, "z": task.augmented}.get(name[0])
                shape = () if rows is None else width + (name[0] == "z")
                variable = variables.setdefault(name, cp.Variable(shape, name=name))
                f += variable if rows is None else rows @ variable
            cost += task.sum_squares(f - task.y)
        return cp.Problem(cp.Minimize(cost + sum(map(cp.sum_squares, variables.values()))))


def columns_for(part, tasks):
    ones = np.ones((len(X), 1))
    rows = {"w": FEATURES, "b": ones, "z": np.hstack([FEATURES, ones])}[part[0]]
    return np.hstack([rows * (tasks == t)[:, None] for t in range(3)]) if "_" in part else rows


@pytest.mark.parametrize("tasks", [TASKS, 0 * TASKS], ids=["three tasks", "one task"])
@pytest.mark.parametrize("parts", ["w b_{}", "w_{} b", "w w_{} b_{}", "z b_{}", "z_{}", "z z_{}"])
def test_every_part_of_a_tasks_plane_counts(parts, tasks):
    rows = np.column_stack([FEATURES, tasks])
    fitted = TaskRidge(kernel="linear", parts=tuple(parts.split())).fit(rows, TARGETS)
    design = np.hstack([columns_for(part, tasks) for part in parts.split()])
    expected = Ridge(fit_intercept=False).fit(design, TARGETS).predict(design)
    assert_allclose(fitted.predict(rows), expected, atol=1e-6)
    with pytest.raises(ValueError, match="the task 7, which no training row had"):
        fitted.predict([[0, 0, 0, 7]])


def test_parts_with_and_without_a_bias_are_refused():
    with pytest.raises(twinopt.FormulationError, match="Use one letter for both"):
        TaskRidge(parts=("z", "w_{}")).fit(X, TARGETS)


def one_hot_ridge(blocks, suffix, as_matrix):
    width, count = blocks[0].augmented.shape[1], len(blocks)
    Z = cp.Variable((width, count), name=f"Z{suffix}")
    planes = [
        Z[:, k] if as_matrix else cp.Variable(width, name=f"z{suffix}_{k}") for k in range(count)
    ]
    return sum(
        cp.sum_squares(z)
        + sum(block.sum_squares(block.augmented @ z - (j == k)) for j, block in enumerate(blocks))
        for k, z in enumerate(planes)
    )


class OneHotRidge(twinopt.JointClassifier):
    as_matrix: bool = True

    def primal(self, classes):
        parts = self.parts(classes).items()
        cost = sum(one_hot_ridge(blocks, suffix, self.as_matrix) for suffix, blocks in parts)
        return cp.Problem(cp.Minimize(cost))

    def parts(self, classes):
        return {"": classes}


class InViews(twinopt.WithViews, OneHotRidge):
    def parts(self, classes):
        return {f"_{k}": [block.views[k] for block in classes] for k in range(2)}


class InTasks(twinopt.WithTasks, OneHotRidge):
    def parts(self, classes):
        return {f"_{t}": [block.tasks[t] for block in classes] for t in range(3)}


class InBoth(twinopt.WithViews, twinopt.WithTasks, OneHotRidge):
    def parts(self, classes):
        pairs = [(k, t) for k in range(2) for t in range(3)]
        return {f"_{k}_{t}": [block.views[k].tasks[t] for block in classes] for k, t in pairs}


@pytest.mark.parametrize("as_matrix", [True, False])
@pytest.mark.parametrize(
    ("kind", "views", "tasks"),
    [
        (InViews, [[0, 1], [2, 3]], 0 * TASKS),
        (InTasks, [[0, 1, 2]], TASKS),
        (InBoth, [[0, 1], [2]], TASKS),
    ],
    ids=["views", "tasks", "both"],
)
def test_uncoupled_parts_of_a_joint_model_are_separate_fits(kind, views, tasks, as_matrix):
    scores = kind(gamma=0.4, as_matrix=as_matrix).fit(X, y).decision_function(X)
    for rows in (tasks == task for task in set(tasks)):
        tables = [X[rows][:, columns] for columns in views]
        apart = [OneHotRidge(gamma=0.4).fit(T, y[rows]).decision_function(T) for T in tables]
        assert_allclose(scores[rows], np.mean(apart, axis=0), atol=1e-6)


def test_made_up_data_has_no_named_column():
    model = published.MultiTaskTSVM(task_column="school")
    with pytest.raises(ValueError, match="give `task_column` as a position"):
        model.example({"X": X, "y": y}, np.random.default_rng(0))
