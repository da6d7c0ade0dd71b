"""Learning curves."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from twinopt.plot.style import literal_legend


def learning_curves(
    sizes: ArrayLike,
    scores: Mapping[str, ArrayLike],
    *,
    error: Literal["std", "sem"] = "std",
    ylabel: str = "accuracy",
    ax: Axes | None = None,
) -> Axes:
    """Draw each model's mean score against the number of training samples, with error bars.

    Parameters
    ----------
    sizes : array of shape (n_sizes,)
        The numbers of training samples.
    scores : mapping of str to array of shape (n_sizes, n_repeats)
        Each model's scores, shaped as scikit-learn's ``learning_curve`` returns them.
    error : {"std", "sem"}, default="std"
        Whether a bar spans one standard deviation each way, or one standard error of the mean.
    ylabel : str, default="accuracy"
        What the scores measure.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    if error not in ("std", "sem"):
        raise ValueError(f"error must be 'std' or 'sem', not {error!r}.")
    sizes = np.asarray(sizes)
    tables = {name: np.asarray(table, dtype=float) for name, table in scores.items()}
    for name, table in tables.items():
        if table.ndim != 2 or len(table) != len(sizes) or table.shape[1] < 2:
            raise ValueError(
                f"The scores of {name!r} have shape {table.shape}; they need a row for each of "
                f"the {len(sizes)} sizes and at least two repeats."
            )

    ax = ax or plt.subplots(layout="constrained")[1]
    curves: list[Any] = []
    for (name, table), marker in zip(tables.items(), cycle("os^Dv<>"), strict=False):
        bars = table.std(axis=1, ddof=1) / (np.sqrt(table.shape[1]) if error == "sem" else 1)
        means = table.mean(axis=1)
        curves.append(ax.errorbar(sizes, means, bars, marker=marker, capsize=3, label=name))
    literal_legend(ax, list(zip(curves, tables, strict=True)))
    ax.set(xlabel="training samples", ylabel=ylabel)
    return ax
