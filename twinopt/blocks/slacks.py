"""Fold slack variables into the losses they spell out.

A slack s appears only in its own cost and, entry by entry, in constraints `rest - k s <= 0`. At
the optimum it is the largest of the pieces `rest / k`, so it can be replaced by them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from twinopt.blocks.affine import Affine, Coefficient, Map, at, equals, filled, is_scalar
from twinopt.blocks.losses import Loss
from twinopt.blocks.program import Bound, Multiplier, Program, Slack


class Floor(NamedTuple):
    """A constraint `rest - gain * s <= 0` in which entry j of the slack sits on row `rows[j]`."""

    loss: Loss
    rest: Affine
    gain: Coefficient
    rows: np.ndarray | None

    @property
    def piece(self) -> Affine:
        return (self.rest if self.rows is None else self.rest.take(self.rows)).scaled(1 / self.gain)


def _floor(loss: Loss, variable: int, term: Map) -> Floor | None:
    hard = equals(loss.upper, np.inf) and equals(loss.softness, 0)
    if not (hard and term.is_selection):
        return None
    rest, gain, rows = loss.affine.without(variable), -term.scale, None
    if term.source is not None:
        touched = np.flatnonzero(filled(gain, rest.size))
        rows = touched[np.argsort(term.source[touched])]
        if not np.array_equal(term.source[rows], np.arange(term.width)):
            return None
        gain = at(gain, rows)
        gain = gain if is_scalar(gain) or np.ptp(np.asarray(gain)) else float(np.asarray(gain)[0])
    usable = gain != 0 if loss.is_unbounded else gain > 0
    return Floor(loss, rest, gain, rows) if equals(usable, True) else None


def _on_rows(floor: Floor, inside: Coefficient, outside: float) -> Coefficient:
    """Spread one value per slack entry over the floor's rows."""
    if floor.rows is None or (is_scalar(inside) and len(floor.rows) == floor.rest.size):
        return inside
    spread = np.full(floor.rest.size, outside)
    spread[floor.rows] = inside
    return spread


def fold_slacks(program: Program, kept: Iterable[int] = ()) -> None:
    """Fold every slack but those `kept`."""
    pinned = {variable for curve in program.curves for variable, _ in curve.affine.terms}
    pinned.update(kept)
    for curve in program.curves:
        pinned.update(
            variable for variable, _ in (curve.within.affine.terms if curve.within else ())
        )
    bounds = {bound.loss: bound for bound in program.bounds}
    # The reader's own slacks first, so that a user's variable stays if either could go.
    for variable in sorted(program.sizes, key=lambda id_: (id_ > 0, -program.sizes[id_], -id_)):
        if variable not in pinned:
            _fold(program, variable, bounds)
    for loss in [loss for loss in program.losses if loss.is_linear and not loss.affine.terms]:
        program.add_constant(loss.lower * loss.affine.offset, loss.affine.size)
        program.losses.remove(loss)


def _fold(program: Program, variable: int, bounds: dict[Loss, Bound]) -> None:
    floors, priced, price = [], [], 0.0
    for loss in program.losses:
        terms = [term for owner, term in loss.affine.terms if owner == variable]
        if not terms:
            continue
        term = terms[0]
        if len(terms) > 1 or term.space is not None:
            return
        if loss.is_linear:
            price = price + term.priced(loss.lower)
            priced.append(loss)
        elif floor := _floor(loss, variable, term):
            floors.append(floor)
        else:
            return
    # Constraints that hold other variables come first; the last is the one substituted.
    floors.sort(key=lambda floor: not floor.rest.terms)
    if not floors or not floors[0].rest.terms:
        return
    pieces, ridge = [floor.piece for floor in floors], program.ridge.get(variable, 0.0)
    if equals(ridge, 0):
        folded = equals(price >= 0, True) and _fold_hinge(program, floors, pieces, price, bounds)
    else:
        folded = equals(price, 0) and equals(ridge > 0, True)
        folded = folded and _fold_square(program, floors, pieces, ridge, bounds)
    if folded:
        for loss in priced:
            loss.affine = loss.affine.without(variable)
        program.slacks.append(Slack(variable, pieces))
        program.ridge.pop(variable, None)
        del program.sizes[variable]


def _fold_square(
    program: Program,
    floors: list[Floor],
    pieces: list[Affine],
    ridge: Coefficient,
    bounds: dict[Loss, Bound],
) -> bool:
    """ridge / 2 * s^2 softens the constraint. Beside an inequality, `s >= 0` adds nothing."""
    main, *others = floors
    if main.rest.size != pieces[0].size or (others and main.loss.is_unbounded):
        return False
    for other in others:
        if other.rest.terms or other.loss.is_unbounded or not equals(other.rest.offset, 0):
            return False
    for other in others:
        program.losses.remove(other.loss)
        bounds[other.loss].multiplier = Multiplier(())
    if not main.loss.is_unbounded:
        pieces.append(Affine(pieces[0].size, []))
    main.loss.affine = main.rest
    main.loss.softness = _on_rows(main, main.gain * main.gain / ridge, 0.0)
    return True


def _fold_hinge(
    program: Program,
    floors: list[Floor],
    pieces: list[Affine],
    price: Coefficient,
    bounds: dict[Loss, Bound],
) -> bool:
    """price * max(pieces) = price * base + a hinge on each other piece's excess over the base."""
    *mains, base = floors
    if any(floor.loss.is_unbounded for floor in floors) or base.rest.size != pieces[-1].size:
        return False
    if len(mains) == 2:  # two hinges do only if they are never both positive
        total = pieces[0] + pieces[1] + pieces[2].scaled(-2.0)
        if total.terms or not equals(total.offset <= 0, True):
            return False
    elif len(mains) != 1:
        return False

    level, aligned = pieces[-1], all(floor.rows is None for floor in floors)
    at_zero = not level.terms and equals(level.offset, 0)
    if base.rows is not None and not np.array_equal(base.rows, np.arange(level.size)):
        return False
    if not (aligned or at_zero):
        return False
    program.losses.remove(base.loss)
    ratio = level.ratio_to(pieces[0]) if len(mains) == 1 else None
    if ratio is not None and equals(ratio < 1, True):
        # Both pieces are multiples of one map, as in |u| or a pinball: one loss with two slopes.
        (main,) = mains
        top = price / main.gain
        main.loss.affine, main.loss.lower, main.loss.upper = main.rest, top * ratio, top
        gain = 1 / (1 - ratio)
        bounds[main.loss].multiplier = Multiplier(((main.loss, gain, None),), -gain * top * ratio)
        bounds[base.loss].multiplier = Multiplier(
            ((main.loss, -gain * main.gain / base.gain, None),), gain * price / base.gain
        )
        return True

    for main in mains:
        main.loss.affine = main.rest if at_zero else main.rest + level.scaled(-main.gain)
        main.loss.upper = _on_rows(main, price / main.gain, np.inf)
    if not at_zero:
        program.losses.append(Loss(level, price, price))
    parts = tuple((main.loss, -main.gain / base.gain, main.rows) for main in mains)
    bounds[base.loss].multiplier = Multiplier(parts, price / base.gain)
    return True
