"""Virtual support vectors as images."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from twinopt.invariance import VirtualSV
from twinopt.kernels.functions import dense
from twinopt.plot.fitted import Fitted
from twinopt.plot.style import axes_or_new


def virtual_support_vectors(
    model: Any, *, shape: tuple[int, ...] | None = None, count: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw support vectors as images, each above its transformed copies.

    Parameters
    ----------
    model : fitted VirtualSV
    shape : (height, width) or (height, width, 3), optional
        By default the group's, or else a square.
    count : int, default=10
        How many to show, evenly spaced among `support_`.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    fitted = Fitted(model)
    if not isinstance(virtual := fitted.estimator, VirtualSV):
        raise fitted.refusal("virtual support vectors")
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count!r}.")
    total, features = virtual.support_vectors_.shape
    if shape is None:
        shape = getattr(virtual.group, "shape", (math.isqrt(features),) * 2)
    height, width, channels = (*shape, 1)[:3] if len(shape) > 1 else (0, 0, 0)
    if height * width * channels != features or channels not in (1, 3):
        raise ValueError(
            f"Give the shape of a grey or colour image of {features} values, not {shape!r}."
        )

    chosen = np.linspace(0, total - 1, min(count, total)).round().astype(int)
    copies = virtual.virtual_vectors_
    tiles = np.array([dense(copies[first + chosen]) for first in range(0, copies.shape[0], total)])
    tiles = (tiles - tiles.min()) / (np.ptp(tiles) or 1)
    tiles = tiles.reshape(*tiles.shape[:2], height, width, channels)
    tiles = np.repeat(1 - tiles, 3, axis=-1) if channels == 1 else tiles  # ink on paper
    # Without a border, strokes that reach an edge run into the next image.
    tiles = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=1)

    ax = axes_or_new(ax, 1.6 + 0.55 * len(chosen), 0.9 + min(0.55 * len(tiles), 12))
    sheet = np.block([[[tile] for tile in row] for row in tiles])
    extent = (-0.5, len(chosen) - 0.5, len(tiles) - 0.5, -0.5)
    ax.imshow(sheet, extent=extent, aspect=(height + 2) / (width + 2), interpolation="nearest")
    ax.vlines(np.arange(0.5, len(chosen) - 1), *extent[2:], color="0.7", lw=0.8)
    ax.hlines(np.arange(0.5, len(tiles) - 1), *extent[:2], color="0.7", lw=0.8)
    ax.set_xticks(range(len(chosen)), map(str, virtual.support_[chosen]))
    ax.set_yticks(range(len(tiles)), ["identity", *map(str, range(1, len(tiles)))])
    ax.set(xlabel="support vector (row of X)", ylabel="group element")
    ax.tick_params(length=0)
    return ax
