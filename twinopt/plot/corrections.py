"""What the correcting functions of SVM+ have learnt."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from twinopt.data.columns import in_fitted_order
from twinopt.data.labels import check_labels
from twinopt.data.views import as_table, present_rows
from twinopt.families.surfaces import HalfSpace, Plane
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
    if problem not in range(len(core.surfaces_)):
        raise ValueError(f"problem must be from 0 to {len(core.surfaces_) - 1}, not {problem!r}.")
    if not isinstance(surface := core.surfaces_[problem], Plane | HalfSpace):
        raise fitted.refusal("hinge losses")
    if space not in surface.corrections:
        raise ValueError(f"space must be one of {sorted(surface.corrections)}, not {space!r}.")
    function, groups = surface.corrections[space], _losses(fitted, X, y, surface)

    width, names = core.layouts_["X_star"]
    table = as_table(in_fitted_order(X_star, names), "X_star")
    in_hinge = np.ravel(~np.isnan([loss for _, _, loss in groups]).all(axis=0))
    if len(table) != len(in_hinge):
        raise ValueError(f"X_star has {len(table)} rows and X has {len(in_hinge)}.")
    if table.shape[1] != width:
        raise ValueError(f"X_star has {table.shape[1]} columns, and had {width} in fit.")
    table, lens = np.where(in_hinge[:, None], table, np.nan), function.basis.lens
    if not len(present := present_rows(table, lens, f"privileged space {space}")):
        raise ValueError(f"No row of this sub-problem's hinge lies in privileged space {space}.")
    phi, columns = np.full(len(table), np.nan), np.asarray(lens.columns)
    phi[present] = function(table[present])
    across = table[:, columns[0]] if len(columns) == 1 else phi

    ax = axes_or_new(ax)
    entries: Legend = [
        (ax.scatter(across, loss, **class_style(code)), name) for code, name, loss in groups
    ]
    steps = np.linspace(np.nanmin(across), np.nanmax(across), 200)
    if len(columns) == 1:
        rows = np.full((len(steps), width), np.nan)
        rows[:, columns[0]] = steps
        curve, key = function(rows), "correcting function"
        label = names[columns[0]] if names else "privileged feature"
    else:
        curve, key, label = steps, "loss = correction", f"correcting function of space {space}"
    entries.append((ax.plot(steps, curve, color=NEUTRAL, lw=1.8, zorder=4)[0], key))
    ax.set_xlabel(label, parse_math=False)
    ax.set_ylabel("hinge loss")
    if legend:
        legend_beside(ax, entries)
    return ax


def _losses(
    fitted: Fitted, X: Any, y: Any, surface: Plane | HalfSpace
) -> list[tuple[int, Any, np.ndarray]]:
    """Each class in the problem's hinge: its code, its name, and losses that are NaN elsewhere."""
    core, values = fitted.core, fitted.evaluate(X, surface.values)
    if not hasattr(core, "classes_"):
        return [(0, "sample", np.maximum(-values, 0))]
    y, margin = check_labels(core, y, len(values)), surface.margin
    if isinstance(surface, Plane):
        signs = dict.fromkeys(surface.far, surface.far_side)
    else:
        signs = dict.fromkeys(surface.far, -1) | dict.fromkeys(surface.near, 1)
    return [
        (code, label, np.where(y == label, np.maximum(margin - signs[code] * values, 0), np.nan))
        for code, label in enumerate(core.classes_)
        if code in signs
    ]
