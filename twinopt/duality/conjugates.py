"""Each block as the maximum over a of `a @ u + gain(a)`: the gain is minus its conjugate."""

import cvxpy as cp
import numpy as np

from twinopt.blocks.affine import Coefficient, at, equals, is_scalar, selection_matrix
from twinopt.blocks.losses import Curve, Loss
from twinopt.blocks.smooth import SMOOTH
from twinopt.duality.atoms import SETTINGS, Conjugate, Price, Rules, atom_name, has_rule
from twinopt.duality.cone_reader import Argument, Nested, Semidefinite, shaped
from twinopt.duality.lagrangian import Block, Lagrangian, flat, total, unused

# The curves whose argument can be had from their multiplier; see `Conjugate.argument`.
INVERTIBLE = ("norm2", "psd", *(kind for kind, loss in SMOOTH.items() if loss.invertible))


def conjugate(lagrangian: Lagrangian, block: Block) -> Conjugate:
    if isinstance(block, Loss):
        return _of_loss(lagrangian, block)
    if isinstance(block, Semidefinite):
        cone = cp.PSD(shaped(lagrangian.multiplier[block], block.shape))
        return Conjugate([], [cone], lambda price: -price(cone))
    if isinstance(block, Argument):
        return _of_atom(lagrangian, block.of) if block is block.of.parts[-1] else Conjugate()
    return _of_smooth(lagrangian, block)


def _of_loss(lagrangian: Lagrangian, loss: Loss) -> Conjugate:
    if loss.is_linear:
        return Conjugate()
    a, size = lagrangian.multiplier[loss], loss.affine.size
    bounded, lower = a, loss.lower
    if lagrangian.is_shifted(loss):
        bounded, lower = flat(lagrangian.variable[loss]), 0.0
    sides = []
    for sign, limit in ((-1.0, lower), (1.0, loss.upper)):
        rows = np.flatnonzero(np.isfinite(np.broadcast_to(np.asarray(limit), size)))
        if len(rows):
            sides.append((sign, rows, _limited(lagrangian, bounded, rows, limit, sign)))
    is_soft = not equals(loss.softness, 0)

    def argument(price: Price) -> cp.Expression:
        terms = [lagrangian.times(loss.softness, a)] * is_soft
        for sign, rows, constraint in reversed(sides):
            pressure = price(constraint)
            if len(rows) < size:
                pressure = selection_matrix(rows, size).T @ pressure
            terms.append(lagrangian.times(sign, pressure))
        return total(terms, (size,))

    gains = [lagrangian.weighted_squares(-loss.softness / 2, a)] if is_soft else []
    return Conjugate(gains, [constraint for *_, constraint in sides], argument)


def _limited(
    lagrangian: Lagrangian, a: cp.Expression, rows: np.ndarray, limit: Coefficient, sign: float
) -> cp.Constraint:
    if len(rows) < a.size:
        a, limit = a[rows], at(limit, rows)
    edge = lagrangian.numbers.constant(limit, None if is_scalar(limit) else a.size)
    return a <= edge if sign > 0 else a >= edge


def _of_atom(lagrangian: Lagrangian, nested: Nested) -> Conjugate:
    atom, numbers, w = nested.atom, lagrangian.numbers, lagrangian.weight(nested)
    w = w if atom.is_atom_convex() else -w
    multipliers = [
        numbers.frozen(a) if parts is a else a
        for a, parts in zip(
            nested.filled(lagrangian.multiplier.__getitem__), nested.arguments, strict=True
        )
    ]
    if not has_rule(atom, w):
        return Conjugate([-numbers.conjugate(nested, w, multipliers)])
    if setting := SETTINGS.get(name := atom_name(atom)):
        multipliers.append(numbers.setting(atom, setting))

    def bound(shape: tuple[int, ...]) -> cp.Variable:
        return cp.Variable(shape, unused("s", lagrangian.taken))

    users = [block for block in lagrangian.blocks if block.affine.maps(nested.stand_in)]
    is_signed = all(isinstance(b, Loss) and (b.is_linear or equals(b.lower, 0)) for b in users)
    rules = Rules(atom, w, bound if lagrangian.is_solved else None, [w >= 0] * (not is_signed))
    return getattr(rules, name)(*multipliers)


def _of_smooth(lagrangian: Lagrangian, curve: Curve) -> Conjugate:
    a, weight = lagrangian.multiplier[curve], curve.weight
    smooth, share = SMOOTH[curve.kind], lagrangian.times(1 / weight, a)
    gains = [
        cp.sum(a) if gain is share else lagrangian.weighted_sum(weight, gain)
        for gain in smooth.gains(share)
    ]
    argument = (lambda _: smooth.argument(share)) if smooth.invertible else None
    return Conjugate(gains, smooth.domain(a, lagrangian.numbers.constant(weight)), argument)
