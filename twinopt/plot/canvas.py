"""The plane of two features, on which regions, level lines and samples are drawn."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.lines import Line2D
from sklearn.base import is_outlier_detector
from sklearn.utils import check_array

from twinopt.data.labels import check_labels
from twinopt.kernels.basis import Points
from twinopt.kernels.functions import dense
from twinopt.plot.fitted import Fitted
from twinopt.plot.style import NEUTRAL, Legend, axes_or_new, class_style, legend_beside, tint

_STEPS = 300
_BORDER = 0.08


class Canvas:
    def __init__(self, model: Any, X: Any, y: Any) -> None:
        self.model, self.fitted, self.X = model, Fitted(model), X
        if not (hasattr(model, "classes_") or is_outlier_detector(self.fitted.estimator)):
            raise self.fitted.refusal("classes, and so no regions,")
        self.xy = dense(check_array(X, accept_sparse=True, dtype=float))
        if self.xy.shape[1] != 2:
            raise ValueError(f"X must have two features to be drawn, not {self.xy.shape[1]}.")
        self.classes = np.asarray(getattr(model, "classes_", [1, -1]))
        self.names = getattr(model, "classes_", ["normal", "novel"])
        self.y = model.predict(X) if y is None else check_labels(model, y, len(self.xy))
        self.columns = getattr(X, "columns", None)

        low, high = self.xy.min(axis=0), self.xy.max(axis=0)
        border = _BORDER * np.where(high > low, high - low, 1)
        self.ticks = np.linspace(low - border, high + border, _STEPS).T
        grid = np.stack(np.meshgrid(*self.ticks), axis=-1).reshape(-1, 2)
        self.grid = grid if self.columns is None else pd.DataFrame(grid, columns=self.columns)
        self.keys: dict[str, Any] = {}

    def field(self, function: Callable[[Points], np.ndarray]) -> np.ndarray:
        """A function's values over the grid, in its last two axes."""
        values = self.fitted.evaluate(self.grid, function).T
        return values.reshape(*values.shape[:-1], _STEPS, _STEPS)

    def open(self, ax: Axes | None) -> Axes:
        """Start with the regions in which each class is predicted."""
        predicted = self.model.predict(self.grid).reshape(_STEPS, _STEPS)
        self.ax = axes_or_new(ax)
        for code, label in enumerate(self.classes):
            region = self.fill(predicted == label, f"region {code}", colors=[tint(code)])
            region.set(edgecolor="white", linewidth=1.2)  # pale neighbours are hard to tell apart
        labels = ["feature 1", "feature 2"] if self.columns is None else list(self.columns)
        self.ax.set_xlabel(labels[0], parse_math=False)
        self.ax.set_ylabel(labels[1], parse_math=False)
        self.ax.set(xlim=self.ticks[0, [0, -1]], ylim=self.ticks[1, [0, -1]])
        return self.ax

    def fill(self, inside: np.ndarray, gid: str, **style: Any) -> Collection:
        area = self.ax.contourf(*self.ticks, inside.astype(float), [0.5, 1.5], **style)
        area.set_gid(gid)
        return area

    def line(self, values: np.ndarray, level: float, name: str, colour: str, style: str) -> None:
        if values.min() < level < values.max():
            look = {"linestyle": style, "linewidth": 1.8 if style == "solid" else 1.1}
            line = self.ax.contour(*self.ticks, values, [level], colors=[colour], zorder=2)
            line.set(gid=name, **look)
            self.keys[name] = Line2D([], [], color=NEUTRAL, **look)  # type: ignore[arg-type]

    def ring(self, rows: np.ndarray, name: str) -> None:
        look: dict[str, Any] = {"facecolors": "none", "edgecolors": NEUTRAL, "linewidths": 0.7}
        self.keys[name] = self.dots(rows, s=75, zorder=4, gid=name, **look)

    def dots(self, rows: np.ndarray, **style: Any) -> Collection:
        return self.ax.scatter(self.xy[rows, 0], self.xy[rows, 1], **style)

    def close(self, legend: bool) -> Axes:
        """End with the samples and the legend."""
        entries: Legend = [
            (self.dots(self.y == label, **class_style(code)), self.names[code])
            for code, label in enumerate(self.classes)
        ]
        if (unknown := (self.classes[:, None] != self.y).all(axis=0)).any():
            dots = self.dots(unknown, s=7, color="0.45", linewidths=0)
            entries.append((dots, "unlabelled"))
        if legend:
            legend_beside(self.ax, entries + [(key, name) for name, key in self.keys.items()])
        return self.ax
