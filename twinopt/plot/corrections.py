"""What the correcting functions of SVM+ have learnt."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from twinopt.data.columns import in_fitted_order
from twinopt.data.labels import check_labels
from twinopt.data.samples import as_group
from twinopt.families.plan import over_points
from twinopt.families.privileged import as_privileged_array
from twinopt.families.shapes import Plane
from twinopt.plot.fitted import Fitted
from twinopt.plot.style import NEUTRAL, Legend, axes_or_new, class_style, legend_beside


def correcting_function(
    model: Any,
    X: Any,
    y: Any,
    X_star: Any,
    *,
    space: int = 1,
    problem: int = 0,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a correcting function beside the hinge losses that it should explain.

    In a space of one feature, both are drawn against that feature. Otherwise each sample's loss is
    drawn against its correction, and the part above the diagonal is left to the plain slack.

    Parameters
    ----------
    model : fitted estimator
        A model with privileged information, or a strategy over one.
    X, y, X_star
        As in `fit`. A novelty detector takes `y=None`.
    space : int, default=1
        Which privileged space, counted from 1.
    problem : int, default=0
        Which sub-problem, in the order of `problems`.
    legend : bool, default=True
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    fitted = Fitted(model)
    core = fitted.core
    if not getattr(core, "uses_privileged", False):
        raise fitted.refusal("correcting function")
    if problem not in range(len(core._shapes)):
        raise ValueError(f"problem must be from 0 to {len(core._shapes) - 1}, not {problem!r}.")
    if space not in (known := core._shapes[problem].corrections):
        raise ValueError(f"space must be one of {sorted(known)}, not {space!r}.")

    kept = core._privileged[space]

    def correction(rows: np.ndarray) -> np.ndarray:
        values = np.full(len(rows), np.nan)
        present, features = kept.select(rows, space)
        if not len(present):
            raise ValueError(
                f"No row of this sub-problem's hinge lies in privileged space {space}."
            )
        values[present] = over_points(kept.basis, features, lambda at: at.values(known[space]))
        return values

    groups = _losses(fitted, X, y, problem)
    width, names = core._star_layout
    table = as_privileged_array(in_fitted_order(X_star, names), len(groups[0][2]))
    if table.shape[1] != width:
        raise ValueError(f"X_star has {table.shape[1]} columns, and had {width} in fit.")
    outside_hinge = np.isnan([loss for _, _, loss in groups]).all(axis=0).reshape(-1, 1)
    table, columns = np.where(outside_hinge, np.nan, table), kept.columns
    phi = correction(table)
    across = table[:, columns[0]] if len(columns) == 1 else phi

    ax = axes_or_new(ax)
    entries: Legend = [
        (ax.scatter(across, loss, **class_style(code)), name) for code, name, loss in groups
    ]
    steps = np.linspace(np.nanmin(across), np.nanmax(across), 200)
    if len(columns) == 1:
        rows = np.full((len(steps), width), np.nan)
        rows[:, columns[0]] = steps
        curve, key = correction(rows), "correcting function"
        label = names[columns[0]] if names else "privileged feature"
    else:
        curve, key, label = steps, "loss = correction", f"correcting function of space {space}"
    entries.append((ax.plot(steps, curve, color=NEUTRAL, lw=1.8, zorder=4)[0], key))
    ax.set_xlabel(label, parse_math=False)
    ax.set_ylabel("hinge loss")
    if legend:
        legend_beside(ax, entries)
    return ax


def _losses(fitted: Fitted, X: Any, y: Any, problem: int) -> list[tuple[int, Any, np.ndarray]]:
    """Each class in the problem's hinge: its code, its name, and losses that are NaN elsewhere."""
    core = fitted.core
    shape, (near, far) = core._shapes[problem], map(as_group, core._sides[problem])
    values = fitted.evaluate(X, shape.values)
    if not hasattr(core, "classes_"):
        return [(0, "sample", np.maximum(-values, 0))]
    y = check_labels(core, y, len(values))
    if isinstance(shape, Plane):
        signs = dict.fromkeys(far, shape.far_side)
    else:
        signs = dict.fromkeys(far, -1) | dict.fromkeys(near, 1)
    return [
        (code, label, np.where(y == label, np.maximum(1 - signs[code] * values, 0), np.nan))
        for code, label in enumerate(core.classes_)
        if code in signs
    ]
