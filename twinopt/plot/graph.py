"""The nodes of a DAG or a tree."""

import math
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from twinopt.multiclass import DAG, BinaryTree
from twinopt.multiclass.paths import Contest
from twinopt.numerics.threads import chunks
from twinopt.plot.fitted import Fitted
from twinopt.plot.style import NEUTRAL, axes_or_new, colour, tint

_MOST_BOXES = 300
_CHARACTER, _LINE = 0.075, 0.16  # inches, at the font size below
_FONT_SIZE = 9
_WRAP = 30  # characters

State = frozenset[int]  # the classes that remain


class Fork(NamedTuple):
    number: int  # in `nodes_`
    branches: list[State]


def decision_graph(model: Any, *, sample: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a DAG or a binary tree, from its root down to the classes.

    A box names the two sides of a node, and a sample leaves it towards the side that wins.

    Parameters
    ----------
    model : fitted DAG or BinaryTree
    sample : array-like of shape (1, n_features), optional
        Mark this sample's path in bold.
    ax : Axes, optional
        Where to draw. New axes are sized to fit the boxes.

    Returns
    -------
    Axes
    """
    fitted = Fitted(model)
    if not isinstance(core := fitted.core, DAG | BinaryTree):
        raise fitted.refusal("DAG or tree")
    contests, is_tree = core.graph_.contests, isinstance(core, BinaryTree)
    forks, levels = _unfold(contests, core.graph_.classes)
    taken = set() if sample is None else _edges_taken(fitted, sample, forks, levels)
    if is_tree:
        sides = {state: list(_sides(contests[fork.number])) for state, fork in forks.items()}
    else:
        levels, sides = _untangled(levels, forks, contests)
    places = _tree_places(levels, forks) if is_tree else _level_places(levels)

    texts = {state: _caption(core.classes_, sides.get(state, [state])) for state in places}
    lines = {state: text.split("\n") for state, text in texts.items()}
    slots = 1 + np.ptp(list(places.values()), axis=0)
    width = max(
        (0.3 + _CHARACTER * max(map(len, box))) / (len(state) if is_tree else 1)
        for state, box in lines.items()
    )
    height = 0.45 + _LINE * max(map(len, lines.values()))
    ax = axes_or_new(ax, max(3, slots[0] * max(width, 0.6)), slots[1] * height)
    for state, text in texts.items():
        bold = any(state in edge for edge in taken)
        fill = "white" if state in forks else tint(min(state), 0.3)
        edge = NEUTRAL if state in forks else colour(min(state))
        box = {"boxstyle": "round,pad=0.35", "fc": fill, "ec": edge, "lw": 2.2 if bold else 0.8}
        label = ax.text(*places[state], text, ha="center", va="center", size=_FONT_SIZE, bbox=box)
        label.set(parse_math=False, zorder=4)
    for state, fork in forks.items():
        for branch in fork.branches:
            bold = (state, branch) in taken
            ink, weight, gid = ("black", 2.2, "taken") if bold else ("0.5", 0.9, "edge")
            ax.plot(*np.transpose([places[state], places[branch]]), color=ink, lw=weight, gid=gid)
    (left, top), (right, bottom) = np.percentile(list(places.values()), [0, 100], axis=0)
    ax.set(xlim=(left - 0.5, right + 0.5), ylim=(bottom + 0.5, top - 0.5))
    ax.set_axis_off()
    return ax


def _sides(contest: Contest) -> tuple[State, State]:
    return frozenset(contest.left), frozenset(contest.right)


def _unfold(contests: list[Contest], classes: int) -> tuple[dict[State, Fork], list[list[State]]]:
    """Each state's contest, with what remains if its left or right wins; and states by depth."""
    forks, levels = {}, [[frozenset(range(classes))]]
    while open_states := [state for state in levels[-1] if len(state) > 1]:
        for state in open_states:
            number = next(n for n, c in enumerate(contests) if {c.left[0], c.right[0]} <= state)
            forks[state] = Fork(number, [state - side for side in _sides(contests[number])[::-1]])
        levels.append(list(dict.fromkeys(b for s in open_states for b in forks[s].branches)))
        if sum(map(len, levels)) > _MOST_BOXES:
            raise ValueError(f"The graph has over {_MOST_BOXES} boxes. Read `nodes_` instead.")
    return forks, levels


def _untangled(
    levels: list[list[State]], forks: dict[State, Fork], contests: list[Contest]
) -> tuple[list[list[State]], dict[State, list[State]]]:
    """Each level sorted by its parents' mean place; and each node's sides, left to right."""
    levels, sides = [list(level) for level in levels], {}
    for above, level in pairwise(levels):
        parents = {s: [i for i, p in enumerate(above) if s in forks[p].branches] for s in level}
        level.sort(key={s: np.mean(places) for s, places in parents.items()}.__getitem__)
        for state in above:
            first, second = map(level.index, forks[state].branches)
            pair = list(_sides(contests[forks[state].number]))
            sides[state] = pair if first < second else pair[::-1]
    return levels, sides


def _level_places(levels: list[list[State]]) -> dict[State, tuple[float, int]]:
    return {
        state: (place - len(level) / 2, depth)
        for depth, level in enumerate(levels)
        for place, state in enumerate(level)
    }


def _tree_places(
    levels: list[list[State]], forks: dict[State, Fork]
) -> dict[State, tuple[float, int]]:
    """A node is centred over a slot for each of its classes."""
    starts = {levels[0][0]: 0}
    for state, (_, (left, right)) in forks.items():
        starts[left], starts[right] = starts[state], starts[state] + len(left)
    return {
        state: (starts[state] + len(state) / 2, depth)
        for depth, level in enumerate(levels)
        for state in level
    }


def _caption(classes: np.ndarray, sides: list[State]) -> str:
    texts = []
    for side in sides:
        names = list(map(str, classes[sorted(side)]))
        per_line = max(_WRAP // (2 + max(map(len, names))), math.isqrt(len(names)))
        texts.append(",\n".join(", ".join(names[part]) for part in chunks(len(names), per_line)))
    return (" vs " if sum(map(len, texts)) <= 8 else "\nvs\n").join(texts)


def _edges_taken(
    fitted: Fitted, sample: Any, forks: dict[State, Fork], levels: list[list[State]]
) -> set[tuple[State, State]]:
    if np.shape(sample)[:1] != (1,) or np.ndim(sample) != 2:
        raise ValueError(f"sample must be one row, as in X[:1], not of shape {np.shape(sample)}.")
    core, reached = fitted.core, {levels[0][0]}
    edges: set[tuple[State, State]] = set()
    for state, (number, branches) in forks.items():
        if state in reached:
            node = core.graph_.contests[number]
            followed = fitted.evaluate(
                sample, lambda at, node=node: core.graph_.followed(node, core.surfaces_, at)[0]
            )[0]
            reached.update(compress(branches, followed))
            edges.update((state, branch) for branch in compress(branches, followed))
    return edges
