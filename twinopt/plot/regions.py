"""A fitted model over two features."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from twinopt.data.samples import as_group
from twinopt.families.rules import ThreeWayVoting
from twinopt.families.shapes import HalfSpace, Plane, Shape, Sphere
from twinopt.fitting.estimator import Estimator
from twinopt.kernels.basis import Points
from twinopt.multiclass import BinaryTree
from twinopt.plot.canvas import Canvas
from twinopt.plot.style import NEUTRAL, colour

# More lines than these hide the data.
_MOST_SURFACES, _MOST_MARGINS = 6, 3


def decision_regions(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    pair: Sequence[Any] | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's regions, surfaces, margins and support vectors over two features.

    A surface has the colour of the one class that it belongs to, and is grey otherwise. Surfaces
    are drawn if there are at most six, and their margins if there are at most three.

    Parameters
    ----------
    model : fitted estimator
        A model or strategy, alone or inside a pipeline, search or invariance wrapper. Any other
        classifier gets its regions only.
    X : array-like of shape (n_samples, 2)
    y : array-like of shape (n_samples,), optional
        Without it, samples are marked as predicted and no support vector is shown.
    pair : two classes, optional
        Draw only the surfaces that set these apart.
    legend : bool, default=True
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    canvas = Canvas(model, X, y)
    core = canvas.fitted.core
    chosen = _surfaces(core, _codes(canvas, pair)) if isinstance(core, Estimator) else []
    canvas.open(ax)
    for index in chosen if pair is not None or len(chosen) <= _MOST_SURFACES else ():
        _draw(canvas, index, margins=len(chosen) <= _MOST_MARGINS)
    if y is not None and chosen and hasattr(core, "is_support"):
        part = copy(core)
        part._shapes, part._sides = ([of[i] for i in chosen] for of in (core._shapes, core._sides))
        support = part.is_support(canvas.fitted.inputs(X), y)
        if support.any() and not support.all():  # a ring on every sample says nothing
            canvas.ring(support, "support vector")
    return canvas.close(legend)


def abstention_zone(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    pair: Sequence[Any] | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Hatch where a pair of Twin-KSVC's planes gives no vote, over the model's regions.

    Parameters
    ----------
    model : fitted estimator
        Of the pair-and-rest family, with three classes or more.
    X, y, legend, ax
        As in `decision_regions`.
    pair : two classes, optional
        Whose planes and thresholds to draw. By default the zone is where every pair abstains, and
        the summed distances decide.

    Returns
    -------
    Axes
    """
    canvas = Canvas(model, X, y)
    core, codes = canvas.fitted.core, _codes(canvas, pair)
    voting = getattr(core, "_rule", None)
    if not isinstance(voting, ThreeWayVoting):
        raise canvas.fitted.refusal("abstention zone, as TwinKSVC on three classes or more has,")
    rules: list[Any] = [voting.pairs[min(codes), max(codes)]] if codes else [*voting.pairs.values()]

    def votes(points: Points) -> np.ndarray:
        return np.sum([voting.ballots(rule, core._shapes, points)[0] for rule in rules], (0, 1))

    canvas.open(ax)
    zone = canvas.fill(canvas.field(votes) == 0, "abstention", colors="none", hatches=["///"])
    zone.set(edgecolor="0.55", linewidth=0)
    name = "the pair abstains" if codes else "every pair abstains"
    canvas.keys[name] = Patch(facecolor="none", edgecolor="0.55", hatch="///")
    for code, index in zip(sorted(codes), rules[0].shapes, strict=False):
        values = canvas.field(core._shapes[index].values)
        canvas.line(values, 0, "plane", colour(code), "solid")
        canvas.line(values, voting.epsilon - 1, "vote threshold", colour(code), "dashed")
    return canvas.close(legend)


def _codes(canvas: Canvas, pair: Sequence[Any] | None) -> list[int]:
    if pair is None:
        return []
    classes = canvas.classes.tolist()
    if np.shape(pair) != (2,) or pair[0] == pair[1] or any(one not in classes for one in pair):
        raise ValueError(f"pair must be two of the classes {classes}, not {pair!r}.")
    return [classes.index(label) for label in pair]


def _surfaces(core: Estimator, codes: list[int]) -> list[int]:
    """The shapes that have one of these classes on each side; all, if none is given."""
    return [
        index
        for index, sides in enumerate(core._sides)
        if not codes or all(set(codes) & set(as_group(side)) for side in sides)
    ]


def _draw(canvas: Canvas, index: int, margins: bool) -> None:
    core = canvas.fitted.core
    shape, (near, far) = core._shapes[index], map(as_group, core._sides[index])
    values = canvas.field(shape.distance if isinstance(shape, Sphere) else shape.values)
    if isinstance(core, BinaryTree):  # a node's surface means nothing where no sample meets it
        node = [{*c.left, *c.right} for c in core._graph.contests].index({*near, *far})
        met = canvas.field(lambda points: core._graph.visits(core._shapes, points)[node])
        values = np.ma.masked_array(values, ~met)

    # In a tree, the class that a plane keeps away has a plane of its own.
    twinned = isinstance(core, BinaryTree) and not isinstance(shape, HalfSpace)
    alone = [group[0] for group in ([near] if twinned else [near, far]) if len(group) == 1]
    shared = isinstance(shape, HalfSpace) and len(alone) == 2
    ink = colour(alone[0]) if alone and not shared else NEUTRAL
    name, level, margin_levels = _levels(shape)
    canvas.line(values, level, name, ink, "solid")
    for level in margin_levels if margins and far else ():
        canvas.line(values, level, "margin", ink, "dashed")


def _levels(shape: Shape) -> tuple[str, float, list[float]]:
    """What a surface is called, its level, and the levels of its margins."""
    if isinstance(shape, Plane):
        return "plane", 0, [shape.far_side * shape.margin]
    if isinstance(shape, Sphere):
        return "sphere", 1, []
    if isinstance(shape, HalfSpace):
        return "boundary", 0, [-shape.margin, shape.margin]
    return "class mean", 0, [1]
