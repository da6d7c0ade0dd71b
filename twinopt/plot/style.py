"""What the pictures of models share: colours, markers and a legend beside the data."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

# Okabe and Ito's palette, which all common kinds of colour vision can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvP<X>"  # their number is coprime to the colours', so 63 classes look distinct
_LEGEND_ROWS = 18
NEUTRAL = "0.2"

Legend = list[tuple[Artist, Any]]


def colour(code: int) -> str:
    return _COLOURS[code % len(_COLOURS)]


def tint(code: int, strength: float = 0.16) -> tuple[float, ...]:
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(colour(code)))


def class_style(code: int) -> dict[str, Any]:
    """For `scatter`."""
    marker = _MARKERS[code % len(_MARKERS)]
    return {"color": colour(code), "marker": marker, "s": 20, "linewidths": 0, "zorder": 3}


def axes_or_new(ax: Axes | None, width: float = 7.0, height: float = 4.6) -> Axes:
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def literal_legend(ax: Axes, entries: Legend, **placing: Any) -> None:
    """Names as they are: matplotlib reads $ as maths, and may drop one that starts with _."""
    handles, labels = zip(*entries, strict=True)
    legend = ax.legend(handles, [""] * len(labels), frameon=False, **placing)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False)


def legend_beside(ax: Axes, entries: Legend) -> None:
    columns = -(-len(entries) // _LEGEND_ROWS)
    literal_legend(
        ax, entries, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, ncols=columns
    )
