"""Read a matrix that multiplies features as one variable per column.

Each column then has a Gram matrix, so no kernel is factored. Biases that the problem treats
apart from the weights, as `Z[:-1]` does, become one more variable.
"""

import re
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.affine import Affine, Coefficient, Map, at, equals, filled, is_scalar
from twinopt.blocks.losses import Loss
from twinopt.blocks.program import Layout, Program


class Column(NamedTuple):
    """`scale` times a column of a variable, from its top, stands in column `place` of a matrix."""

    variable: int
    column: int
    place: int
    scale: Coefficient


def stem(name: str) -> str:
    """What a variable is one or several of: "z" for "z", "Z" and "z_0"."""
    return re.sub(r"(_\d+)+$", "", name).lower()


def _count(variable: cp.Variable) -> int:
    return variable.shape[1] if variable.ndim == 2 else 1


def whole_columns(
    inner: Affine, count: int, variables: dict[int, cp.Variable]
) -> list[Column] | None:
    """A matrix of `count` columns as a sum of the variables' columns, if it is one."""
    height, found = inner.size // count, []
    for id_, term in inner.terms:
        if id_ not in variables or not term.is_selection or variables[id_].ndim not in (1, 2):
            return None
        stride, picks = _count(variables[id_]), term.picks.reshape(height, count)
        scales = filled(term.scale, inner.size).reshape(height, count)
        for place in np.flatnonzero(scales.any(axis=0)):
            column, scale = int(picks[0, place] % stride), float(scales[0, place])
            in_order = np.array_equal(picks[:, place], column + stride * np.arange(height))
            if not (in_order and equals(scales[:, place], scale)):
                return None
            found.append(Column(id_, column, int(place), scale))
    return found


def _fresh_id() -> int:
    """Positive, as a user's variable has: the reader's slacks have the negative ones."""
    return cp.Variable().id


class Splitter:
    """Gives the columns their terms while a problem is read, and rewrites the rest afterwards."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.heads: dict[int, list[int]] = {}  # for each variable, its columns' ids
        self.dimensions: dict[int, int] = {}

    def product(self, rows: Map, inner: Affine, count: int) -> Affine | None:
        """Features times a matrix of `count` columns, or None if it is not of whole columns."""
        assert rows.space is not None
        variables, dimension = self.program.variables, rows.space.dimension
        columns = whole_columns(inner, count, variables) if equals(inner.offset, 0) else None
        if not columns or any(
            variables[id_].shape[0] > dimension + 1
            or self.dimensions.get(id_, dimension) != dimension
            for id_, *_ in columns
        ):
            return None
        height, total = rows.height, Affine(rows.height * count, [])
        if count > 1:
            rows = rows.take(np.arange(height).repeat(count))
        for id_, column, place, scale in columns:
            variable = variables[id_]
            if variable.shape != (inner.size,) or count > 1:
                if id_ not in self.heads:
                    self.heads[id_] = [_fresh_id() for _ in range(_count(variable))]
                self.dimensions[id_], id_ = dimension, self.heads[id_][column]
            gain = scale * np.tile(np.arange(count) == place, height) if count > 1 else scale
            total += Affine(total.size, [(id_, rows.scaled(gain))])
        return total

    def finish(self) -> None:
        for id_ in self.heads:
            self._split(id_)
        if self.heads:
            heads = {head for columns in self.heads.values() for head in columns}
            bounded = {bound.loss for bound in self.program.bounds}
            self.program.losses = [
                part
                for loss in self.program.losses
                for part in ([loss] if loss in bounded else _by_column(loss, heads))
            ]

    def _split(self, id_: int) -> None:
        program, heads, dimension = self.program, self.heads[id_], self.dimensions[id_]
        blocks: list = [*program.losses, *program.curves, *program.bounds]
        ridge = filled(program.ridge.pop(id_, 0.0), program.sizes.pop(id_))
        entries = np.arange(len(ridge)).reshape(-1, len(heads))
        terms = [t for block in blocks for own, t in block.affine.terms if own in (id_, *heads)]
        together = all(t.augmented for t in terms) and equals(ridge[entries], ridge[entries[0]])
        tail = None if together or len(entries) == dimension else _fresh_id()
        layout = program.layouts[id_] = Layout(heads, tail)
        places = layout.places(len(ridge))
        for piece, place in places.items():
            program.sizes[piece], own = len(place), ridge[place]
            if own.any():
                program.ridge[piece] = own if np.ptp(own) else float(own[0])

        def rewritten(owner: int, term: Map) -> list[tuple[int, Map]]:
            if owner == id_ and term.space is None:
                parts = [(piece, _on_entries(term, place)) for piece, place in places.items()]
                return [(piece, part) for piece, part in parts if part is not None]
            owner = heads[0] if owner == id_ else owner
            if owner not in heads or tail is None or not term.augmented:
                return [(owner, term)]
            column = np.full(term.height, heads.index(owner))
            bias = Map(len(heads), source=column, scale=term.apply(np.ones(term.width)), path=None)
            return [(owner, term._replace(augmented=False)), (tail, bias)]

        for block in blocks:
            size, total = block.affine.size, Affine(block.affine.size, [], block.affine.offset)
            parts = (Affine(size, rewritten(*term)) for term in block.affine.terms)
            block.affine = sum(parts, total)


def _on_entries(term: Map, entries: np.ndarray) -> Map | None:
    """A map of a whole variable as one of some of its entries, or None if it ignores them."""
    if not term.is_selection:
        left = sp.csr_array(term.matrix())[:, entries]
        return Map(len(entries), left=left, path=None) if left.count_nonzero() else None
    place = np.full(term.width, -1)
    place[entries] = np.arange(len(entries))
    source = place[term.picks]
    scale = term.scale * (source >= 0)
    return Map(len(entries), source=source.clip(0), scale=scale, path=None) if scale.any() else None


def _by_column(loss: Loss, heads: set[int]) -> list[Loss]:
    """Squares whose rows each hold one column, as a loss per column."""
    scales = [term.scale for id_, term in loss.affine.terms if id_ in heads]
    if not loss.is_square or len(scales) < 2 or any(map(is_scalar, scales)):
        return [loss]
    held = np.array(scales) != 0
    if not equals(held.sum(axis=0), 1):
        return [loss]
    return [
        Loss(loss.affine.take(rows), loss.lower, loss.upper, at(loss.softness, rows))
        for rows in map(np.flatnonzero, held)
    ]
