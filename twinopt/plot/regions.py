"""A fitted model over two features."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from twinopt.families.rules import ThreeWayVoting
from twinopt.families.surfaces import Axes as ProjectionAxes
from twinopt.families.surfaces import HalfSpace, Plane, Sphere
from twinopt.fitting.surface import Surface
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
    are drawn if there are at most six, and their margins if there are at most three. Among the
    training rows, those with a multiplier are ringed; among others, those on or beyond a margin.

    Parameters
    ----------
    model : fitted estimator
        A classifier or novelty detector, alone or inside a pipeline, search or invariance wrapper.
        One that is not twinopt's gets its regions only.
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
    core, codes = canvas.fitted.core, _codes(canvas, pair)
    surfaces = getattr(core, "surfaces_", [])
    chosen = [index for index, surface in enumerate(surfaces) if _sets_apart(surface, codes)]
    canvas.open(ax)
    for index in chosen if pair is not None or len(chosen) <= _MOST_SURFACES else ():
        _draw(canvas, surfaces[index], margins=len(chosen) <= _MOST_MARGINS)
    if y is not None and chosen and hasattr(core, "is_support"):
        support = _support(canvas, chosen)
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
    voting = getattr(core, "rule_", None)
    if not isinstance(voting, ThreeWayVoting):
        raise canvas.fitted.refusal("abstention zone, as TwinKSVC on three classes or more has,")
    rules: list[Any] = [voting.pairs[min(codes), max(codes)]] if codes else [*voting.pairs.values()]

    def votes(points: Points) -> np.ndarray:
        scores = np.array([rule.scores(core.surfaces_, points) for rule in rules])
        return voting.votes(list(rules), scores, core.surfaces_, points).sum(axis=(0, 1))

    canvas.open(ax)
    zone = canvas.fill(canvas.field(votes) == 0, "abstention", colors="none", hatches=["///"])
    zone.set(edgecolor="0.55", linewidth=0)
    name = "the pair abstains" if codes else "every pair abstains"
    canvas.keys[name] = Patch(facecolor="none", edgecolor="0.55", hatch="///")
    for code, (index, _) in zip(sorted(codes), rules[0].signed, strict=False):
        values = canvas.field(core.surfaces_[index].values)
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


def _sets_apart(surface: Surface, codes: list[int]) -> bool:
    """Whether it has one of these classes on each side. One without two sides serves them all."""
    sides = surface.near, surface.far
    return not (codes and all(sides)) or all(set(codes) & set(side) for side in sides)


def _support(canvas: Canvas, chosen: list[int]) -> np.ndarray:
    """Training rows by their multipliers, and other rows by the margins."""
    core, X = canvas.fitted.core, canvas.fitted.inputs(canvas.X)
    if core.trained_on(X):
        active = [record.active for record in core.solutions_ if record.surface in chosen]
        return np.isin(np.arange(len(canvas.xy)), np.concatenate(active))
    part = copy(core)
    part.surfaces_ = [core.surfaces_[index] for index in chosen]
    return part.is_support(X, canvas.y)


def _draw(canvas: Canvas, surface: Surface, margins: bool) -> None:
    core, near, far = canvas.fitted.core, surface.near, surface.far
    if type(surface) is Surface and len(surface.functions) > 1:
        return  # scores that are compared with each other, whose zeros mean nothing
    values = canvas.field(surface.distance if isinstance(surface, Sphere) else surface.values)
    if isinstance(core, BinaryTree):  # a node's surface means nothing where no sample meets it
        node = [{*c.left, *c.right} for c in core.graph_.contests].index({*near, *far})
        met = canvas.field(lambda points: core.graph_.visits(core.surfaces_, points)[node])
        values = np.ma.masked_array(values, ~met)

    # In a tree, the class that a plane keeps away has a plane of its own.
    twinned = isinstance(core, BinaryTree) and not isinstance(surface, HalfSpace)
    alone = [group[0] for group in ([near] if twinned else [near, far]) if len(group) == 1]
    shared = isinstance(surface, HalfSpace) and len(alone) == 2
    ink = colour(alone[0]) if alone and not shared else NEUTRAL
    name, level, margin_levels = _levels(surface)
    canvas.line(values, level, name, ink, "solid")
    for level in margin_levels if margins and far else ():
        canvas.line(values, level, "margin", ink, "dashed")


def _levels(surface: Surface) -> tuple[str, float, list[float]]:
    """What a surface is called, its level, and the levels of its margins."""
    if isinstance(surface, Plane):
        return "plane", 0, [surface.far_side * surface.margin]
    if isinstance(surface, Sphere):
        return "sphere", 1, []
    if isinstance(surface, HalfSpace):
        return "boundary", 0, [-surface.margin, surface.margin]
    if isinstance(surface, ProjectionAxes):
        return "class mean", 0, [1]
    return "f = 0", 0, []
