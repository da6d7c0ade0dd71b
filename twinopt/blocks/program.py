"""The block form of a problem.

    minimise  constant + sum_v ridge_v / 2 * ||x_v||^2 + sum_losses sum_i loss_i(u_i(x))

Each u is affine. `twinopt.blocks.losses` has the losses.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from twinopt.blocks.affine import Affine, Coefficient, Map, equals, filled, is_scalar
from twinopt.blocks.features import Features, row_values
from twinopt.blocks.lazy import Columns
from twinopt.blocks.losses import Curve, Loss, Rows
from twinopt.kernels.spaces import Space
from twinopt.numerics.caching import cached

Point = dict[int, Any]  # variable id -> flat array, or a `Features` vector


class Multiplier(NamedTuple):
    """A constraint's multiplier: `shift` plus each `gain * a[rows]`, for a loss's multiplier a."""

    parts: tuple[tuple[Loss, Coefficient, np.ndarray | None], ...]
    shift: Coefficient = 0.0


@dataclass(eq=False)
class Bound:
    """A constraint as it was read, `affine <= 0` or `== 0`, and where its multiplier now is."""

    constraint: cp.Constraint | None
    name: str | None
    affine: Affine
    multiplier: Multiplier
    loss: Loss  # what it was read as; folding may since have changed that, or removed it


class Slack(NamedTuple):
    """A variable that was folded into a loss: at the optimum, the largest of some affine maps."""

    variable: int
    pieces: list[Affine]


class Layout(NamedTuple):
    """The ids of the variables that a split one is read as: its columns, and its row of biases."""

    heads: list[int]
    tail: int | None

    def places(self, size: int) -> dict[int, np.ndarray]:
        """Each one's entries in the flattened whole."""
        entries = np.arange(size).reshape(-1, len(self.heads))
        if self.tail is None:
            return dict(zip(self.heads, entries.T, strict=True))
        return dict(zip(self.heads, entries[:-1].T, strict=True)) | {self.tail: entries[-1]}

    def joined(self, point: Point, flat: bool) -> Any:
        heads = [point[head] for head in self.heads]
        whole = Columns(heads, None if self.tail is None else point[self.tail], flat)
        return whole if any(isinstance(head, Features) for head in heads) else np.ravel(whole)


@dataclass(eq=False)
class Program:
    """A problem in block form; see the module's docstring. `sense` is -1 for a maximisation."""

    sense: float = 1.0
    constant: Coefficient = 0.0
    variables: dict[int, cp.Variable] = field(default_factory=dict)  # the user's, slacks included
    sizes: dict[int, int] = field(default_factory=dict)  # of the variables left after folding
    ridge: dict[int, Coefficient] = field(default_factory=dict)
    losses: list[Loss] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    bounds: list[Bound] = field(default_factory=list)
    slacks: list[Slack] = field(default_factory=list)
    layouts: dict[int, Layout] = field(default_factory=dict)  # of the variables that were split

    def add_constant(self, entries: Coefficient, size: int) -> None:
        """Add the sum of a coefficient over `size` rows."""
        self.constant = self.constant + (entries * size if is_scalar(entries) else entries.sum())

    @cached
    def slices(self) -> dict[Loss, slice]:
        """Each loss's place in `rows`."""
        slices, start = {}, 0
        for loss in self.losses:
            slices[loss] = slice(start, start + loss.affine.size)
            start += loss.affine.size
        return slices

    @cached
    def rows(self) -> Rows:
        table = Rows(*np.empty((4, sum(loss.affine.size for loss in self.losses))))
        for loss, place in self.slices.items():
            entries = (loss.affine.offset, loss.lower, loss.upper, loss.softness)
            for column, entry in zip(table, entries, strict=True):
                column[place] = entry
        return table

    @property
    def size(self) -> int:
        return len(self.rows.offset)

    @cached
    def unit(self) -> float:
        """The scale of the rows' values."""
        offsets, lower = self.rows.offset, self.rows.lower
        slack = (offsets < 0) & (lower == 0)  # at the origin, and so perhaps a far bound
        if slack.any() and not offsets[~slack].any():
            return -float(np.quantile(offsets[slack], 0.5, method="higher"))
        return float(np.abs(offsets).max(initial=0.0, where=~slack))

    @cached
    def uses(self) -> dict[int, list[tuple[Loss, Map]]]:
        """Where each variable appears."""
        uses: dict[int, list[tuple[Loss, Map]]] = {variable: [] for variable in self.sizes}
        for loss in self.losses:
            for variable, term in loss.affine.terms:
                uses[variable].append((loss, term))
        return uses

    def row_numbers(self, losses: list[Loss]) -> np.ndarray:
        places = [self.slices[loss] for loss in losses]
        return np.concatenate([np.arange(0), *(np.arange(p.start, p.stop) for p in places)])

    def linear_multipliers(self) -> np.ndarray:
        """The multipliers of the linear rows, which are known, and zero for the others."""
        multipliers = np.zeros(self.size)
        for loss, place in self.slices.items():
            if loss.is_linear:
                multipliers[place] = loss.lower
        return multipliers

    def pulled_back(self, variable: int, multipliers: np.ndarray) -> Any:
        """The gradient of `multipliers @ u` in one variable; symbolic if it lies in one space."""
        sums: dict[tuple[Space | None, bool], np.ndarray] = {}
        for loss, term in self.uses[variable]:
            base = (term.space, term.augmented)
            sums[base] = sums.get(base, 0.0) + term.adjoint(multipliers[self.slices[loss]])
        parts = [
            total if space is None else Features.combination(space, total, augmented)
            for (space, augmented), total in sums.items()
        ]
        return parts[0] if len(parts) == 1 else sum(parts, np.zeros(self.sizes[variable]))

    def multiplier(self, bound: Bound, multipliers: np.ndarray) -> np.ndarray:
        """A constraint's multiplier, from those of all rows."""
        total = filled(bound.multiplier.shift, bound.affine.size)
        for loss, gain, rows in bound.multiplier.parts:
            own = multipliers[self.slices[loss]]
            total += gain * (own if rows is None else own[rows])
        if not equals(shift := bound.multiplier.shift, 0):  # which an inactive one's parts cancel
            total[np.abs(total) <= 1e-14 * np.abs(shift)] = 0
        return total

    def moved_to(self, space: Space, rows: np.ndarray | None = None) -> "Program":
        """The same statement about another space, in which its row i is row `rows[i]`."""

        def placed(term: Map) -> Map:
            source = term.source
            if rows is not None:
                source = rows if source is None else rows[source]
            return Map(space.size, space, term.augmented, source, term.left, term.rows, term.scale)

        def moved(affine: Affine) -> Affine:
            terms = [(id_, placed(term) if term.space else term) for id_, term in affine.terms]
            return Affine(affine.size, terms, affine.offset)

        new = {
            old: Loss(moved(old.affine), old.lower, old.upper, old.softness) for old in self.losses
        }
        curves = [
            replace(old, affine=moved(old.affine), within=old.within and new[old.within])
            for old in self.curves
        ]
        bounds = []
        for old in self.bounds:
            parts = tuple([(new[loss], gain, own) for loss, gain, own in old.multiplier.parts])
            multiplier, loss = Multiplier(parts, old.multiplier.shift), new.get(old.loss, old.loss)
            bounds.append(Bound(old.constraint, old.name, moved(old.affine), multiplier, loss))
        slacks = [Slack(variable, list(map(moved, pieces))) for variable, pieces in self.slacks]
        program = Program(
            self.sense, self.constant, self.variables, self.sizes, self.ridge,
            list(new.values()), curves, bounds, slacks, self.layouts,
        )  # fmt: skip
        vars(program)["rows"] = self.rows
        return program

    def completed(self, point: Point) -> Point:
        """The point with each slack at its best value, and each split variable whole."""
        point = dict(point)
        evaluate = Evaluator(point)
        for slack in reversed(self.slacks):
            point[slack.variable] = np.max([evaluate(piece) for piece in slack.pieces], axis=0)
        for id_, layout in self.layouts.items():
            point[id_] = layout.joined(point, self.variables[id_].ndim == 1)
        return point

    def with_columns(self, point: Point) -> Point:
        """The point with the parts of each split variable that it has whole."""
        point = dict(point)
        for id_ in self.layouts.keys() & point.keys():
            whole = np.ravel(point[id_])
            point |= {
                part: whole[own] for part, own in self.layouts[id_].places(len(whole)).items()
            }
        return point


class Evaluator:
    """Evaluates affine maps at a point, passing over each feature space only once."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self.known: dict[tuple[int, Space, bool], np.ndarray] = {}

    def on_rows(self, variable: int, space: Space, augmented: bool) -> np.ndarray:
        key = (variable, space, augmented)
        if key not in self.known:
            self.known[key] = row_values(space, augmented, self.point[variable])
        return self.known[key]

    def __call__(self, affine: Affine) -> np.ndarray:
        total = filled(affine.offset, affine.size)
        for variable, term in affine.terms:
            if term.space is None:
                total += term.apply(np.asarray(self.point[variable]))
            else:
                total += term.apply(self.on_rows(variable, term.space, term.augmented))
        return total
