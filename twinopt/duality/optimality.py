"""The KKT conditions of a program, as cvxpy constraints that hold at a primal-dual optimum."""

from functools import reduce

import cvxpy as cp
import numpy as np

from twinopt.blocks.affine import Affine, equals
from twinopt.blocks.losses import Loss
from twinopt.blocks.program import Program
from twinopt.blocks.smooth import SMOOTH
from twinopt.duality.cone_reader import Argument, Semidefinite, is_symmetric, shaped
from twinopt.duality.conjugates import conjugate
from twinopt.duality.elimination import Elimination
from twinopt.duality.lagrangian import Block, Lagrangian, Numbers, flat, total


def _in_reading_order(lagrangian: Lagrangian) -> list[Block]:
    """The blocks that have multipliers, in an order that folding does not change."""
    program = lagrangian.program
    costs = [loss for loss in program.losses if not loss.is_linear and loss not in lagrangian.owner]
    return [*(bound.loss for bound in program.bounds), *costs, *program.curves]


def _is_whole(block: Block) -> bool:
    """The last of an atom's arguments speaks for them all."""
    return not isinstance(block, Argument) or block is block.of.parts[-1]


class Conditions:
    """The conditions on a program whose own slacks were kept, in its dual's names.

    Attributes
    ----------
    terms : list of cvxpy expressions
        Those of the Lagrangian.
    domain : list of constraints
        The bounds on its multipliers.
    stationarity : dict
        For each primal variable, the constraint that the Lagrangian's gradient is zero.
    blocks : list of lists
        For each constraint or loss: feasibility and complementarity, or its multiplier's formula.
    """

    def __init__(self, program: Program, primal: cp.Problem, dual: Elimination, numbers: Numbers):
        self.lagrangian = lagrangian = Lagrangian(program, primal, numbers)
        lagrangian.is_solved, self.direct = False, dual.direct
        lagrangian.taken |= dual.lagrangian.taken - {
            v.name() for v in dual.lagrangian.unknowns.values()
        }
        pairs = zip(_in_reading_order(lagrangian), _in_reading_order(dual.lagrangian), strict=True)
        names = {
            mine: dual.lagrangian.variable[theirs].name()
            for mine, theirs in pairs
            if theirs in dual.lagrangian.variable and self._same_multiplier(theirs, dual.lagrangian)
        }
        unknown = [block for block in lagrangian.blocks if block not in lagrangian.multiplier]
        inline = [
            b
            for b in unknown
            if b not in names and b not in lagrangian.owner and self._is_smooth(b)
        ]
        named = [block for block in unknown if block not in inline]
        lagrangian.introduce(named, names)
        lagrangian.multiplier.update({block: self._slope(block) for block in inline})
        self.stationarity = {
            lagrangian.unknowns[id_]: self._stationary(id_) for id_ in program.sizes
        }
        self.blocks = [self._conditions(block) for block in named if _is_whole(block)]
        self.domain = [c for block in named for c in conjugate(lagrangian, block).domain]
        self.terms = [
            *(
                lagrangian.weighted_squares(ridge / 2, flat(lagrangian.unknowns[id_]))
                for id_, ridge in program.ridge.items()
            ),
            *(term for block in lagrangian.blocks for term in self._terms(block, block in inline)),
            numbers.constant(program.constant),
        ]

    @staticmethod
    def _same_multiplier(block: Block, dual: Lagrangian) -> bool:
        bound = dual.owner.get(block) if isinstance(block, Loss) else None
        if bound is None or bound.constraint is None:
            return True
        return dual.is_shifted(block) or equals(bound.multiplier.shift, 0)

    @staticmethod
    def _is_smooth(block: Block) -> bool:
        return block.is_square if isinstance(block, Loss) else block.kind in SMOOTH

    def _slope(self, block: Block) -> cp.Expression:
        u = self.lagrangian.argument(block)
        if isinstance(block, Loss):
            return self.lagrangian.times(1 / block.softness, u)
        return self.lagrangian.times(block.weight, SMOOTH[block.kind].slope(u))

    def _priced(self, block: Block) -> cp.Expression:
        """Without the atoms in it, which their own multipliers price."""
        lagrangian = self.lagrangian
        affine = reduce(Affine.without, lagrangian.nested, block.affine)
        return lagrangian.multiplier[block] @ lagrangian.at_unknowns(affine)

    def _terms(self, block: Block, is_inline: bool) -> list[cp.Expression]:
        lagrangian = self.lagrangian
        if not is_inline:
            return [self._priced(block), *conjugate(lagrangian, block).gains]
        if isinstance(block, Loss):
            return [lagrangian.weighted_squares(0.5 / block.softness, lagrangian.argument(block))]
        atom = getattr(cp, block.kind)(lagrangian.argument(block))
        return [lagrangian.weighted_sum(block.weight, atom if atom.is_atom_convex() else -atom)]

    def _stationary(self, id_: int) -> cp.Constraint:
        lagrangian = self.lagrangian
        variable, gradient = lagrangian.unknowns[id_], lagrangian.gradient(id_)
        if not equals(ridge := lagrangian.program.ridge.get(id_, 0.0), 0):
            gradient = lagrangian.times(ridge, flat(variable)) + gradient
        gradient = shaped(gradient, variable.shape)
        if is_symmetric(variable) and id_ not in self.direct:
            gradient = lagrangian.numbers.symmetric_part(gradient)
        return gradient == 0

    def _conditions(self, block: Block) -> list[cp.Constraint]:
        lagrangian = self.lagrangian
        a, u = lagrangian.multiplier[block], lagrangian.argument(block)
        if self._is_smooth(block):
            return [a == self._slope(block)]
        parts = conjugate(lagrangian, block)
        domain = parts.domain
        if isinstance(block, Semidefinite):
            return [*domain, cp.PSD(shaped(-u, block.shape)), a @ -u == 0]
        if isinstance(block, Argument):  # the maximum that defines the conjugate is attained
            nested = block.of
            attained = flat(lagrangian.weight(nested)) @ flat(nested.at(lagrangian.argument))
            priced = [lagrangian.multiplier[p] @ lagrangian.argument(p) for p in nested.parts]
            return [*domain, total([*priced, *parts.gains]) == attained]
        assert isinstance(block, Loss)
        lower, upper = (lagrangian.numbers.constant(e, a.size) for e in (block.lower, block.upper))
        if not equals(block.softness, 0):
            clipped = cp.maximum(self._slope(block), lower)
            return [a == (clipped if equals(block.upper, np.inf) else cp.minimum(clipped, upper))]
        if block.is_unbounded:
            return [u == 0]
        if equals(block.upper, np.inf):
            return [*domain, -u >= 0, a @ -u == 0]
        return [*domain, (a - lower) @ cp.pos(-u) == 0, (upper - a) @ cp.pos(u) == 0]
