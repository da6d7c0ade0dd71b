"""Keys to a `Store`: all that a reduction or a factor depends on, or None if it is not shared.

Candidates of a search that differ only in C have the same reduction. The planes of one class have
the same squares, in another order, and under a least-squares loss so may all planes.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from twinopt.blocks.affine import filled
from twinopt.blocks.program import Program
from twinopt.numerics.caching import Identity
from twinopt.solvers.dense.hessian import GramTerm

_WORTH_ASKING = 200  # the side of a matrix


def reduction_key(program: Program) -> tuple[Hashable, Hashable]:
    """In two parts: which rows stand where, and the numbers that parameters may change."""
    layout: list[object] = [(s.affine.size, s.is_linear, s.is_square) for s in program.losses]
    numbers: list[object] = [program.rows.softness.tobytes()]
    for variable, uses in program.uses.items():
        layout.append(program.sizes[variable])
        numbers.append(np.asarray(program.ridge.get(variable, 0.0)).tobytes())
        for loss, term in uses:
            layout += [program.slices[loss].start, term.space, term.augmented, term.picks.tobytes()]
            numbers.append(np.asarray(term.scale).tobytes())
            if term.left is not None:
                numbers += [Identity(term.left), term.rows is None or term.rows.tobytes()]
    return tuple(layout), tuple(numbers)


def factor_key(program: Program, variable: int, term: GramTerm, rows: np.ndarray) -> Hashable:
    """For the factor of one eliminated variable's Gram term on these rows, plus their softness."""
    space = program.uses[variable][0][1].space
    if len(rows) <= _WORTH_ASKING or space is None or term.gram is not space.gram:
        return None
    entries = (term.picks[rows], term.scale[rows], program.rows.softness[rows])
    return Identity(term.gram), term.shift, *(entry.tobytes() for entry in entries)


def whitening_key(program: Program, columns: dict[int, slice]) -> Hashable:
    """For the explicit variables' whitening, if each square is of one of them on a space's rows."""
    squares = [loss for loss in program.losses if loss.is_square]
    if not squares or max(place.stop for place in columns.values()) <= _WORTH_ASKING:
        return None
    weights: dict[Hashable, Any] = {}
    for loss in squares:
        if len(loss.affine.terms) != 1:
            return None
        variable, term = loss.affine.terms[0]
        if term.space is None or term.left is not None:
            return None
        curvature = filled(term.scale**2 / loss.softness, loss.affine.size)
        base = (columns[variable].start, term.space.factored, term.augmented)
        weights[base] = weights.get(base, 0) + np.bincount(term.picks, curvature, term.width)
    ridges = [filled(program.ridge.get(v, 0.0), program.sizes[v]).tobytes() for v in columns]
    return *ridges, *((base, weight.tobytes()) for base, weight in weights.items())
