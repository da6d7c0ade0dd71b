"""The dual of a program: minimise its Lagrangian over each primal variable in turn.

A variable x meets the multipliers in a term v'x, and leaves in one of three ways:

- With curvature x'Px/2 it leaves -v'P^-1 v/2, and the constraint that v is in P's range.
- If an unlabelled block acts on x alone, v = 0 gives that block's multiplier, which is substituted.
- Otherwise it leaves v = 0, whose multiplier is x.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import DisjointSet

from twinopt.blocks.affine import Coefficient, equals, filled, is_scalar
from twinopt.blocks.expressions import decline
from twinopt.blocks.losses import Curve, Loss
from twinopt.blocks.program import Evaluator, Program
from twinopt.duality.cone_reader import Argument, Semidefinite, is_matrix, is_symmetric, shaped
from twinopt.duality.conjugates import INVERTIBLE, conjugate
from twinopt.duality.curvature import Inverse
from twinopt.duality.lagrangian import Block, Lagrangian, Numbers, flat, total
from twinopt.numerics import memory

_WIDEST_SPARSE_INVERSE = 1000  # a wider square keeps a variable, so the dual stays sparse


@dataclass
class Curvature:
    """The Hessian P of the ridges and squares that tie some variables together."""

    sizes: dict[int, int]
    ridges: list[Coefficient]
    squares: list[Loss]

    def inverse(self) -> Inverse:
        width = sum(self.sizes.values())
        height = width + sum(loss.affine.size for loss in self.squares)
        memory.require(
            5 * height * width,
            f"Inverting the curvature of {width:,} variables",
            'Solve the primal (form="primal"), or set a smaller n_components.',
        )
        squares = [(self._rows(loss), 1 / np.asarray(loss.softness)) for loss in self.squares]
        ridge = np.concatenate(list(map(filled, self.ridges, self.sizes.values())))
        return Inverse(*squares or [(np.zeros((1, width)), 1.0)], ridge=ridge)

    def _rows(self, loss: Loss) -> np.ndarray:
        parts = {id_: np.zeros((loss.affine.size, size)) for id_, size in self.sizes.items()}
        for id_, term in loss.affine.terms:
            parts[id_] += term._replace(scale=np.asarray(term.scale)).array()
        return np.hstack(list(parts.values()))


class Elimination:
    """The parts of a program's dual, as a maximisation.

    Attributes
    ----------
    gains : list of cvxpy expressions
        The objective's terms.
    constraints : list of cvxpy constraints
    recovery : list of (ids, cvxpy expression)
        Some primal variables, flat and end to end, from the dual's variables and `prices`.
    prices : dict
        A parameter for each dual constraint whose own multiplier the recovery needs.
    """

    def __init__(
        self, program: Program, primal: cp.Problem, numbers: Numbers, like: Lagrangian | None = None
    ) -> None:
        """`like` is an earlier Lagrangian of the program, whose names are kept."""
        self.program, self.numbers = program, numbers
        self.gains: list[cp.Expression] = []
        self.constraints: list[cp.Constraint] = []
        self.recovery: list[tuple[list[int], cp.Expression]] = []
        self.prices: dict[cp.Constraint, cp.Parameter] = {}

        self.lagrangian = lagrangian = Lagrangian(program, primal, numbers)
        names = {block: a.name() for block, a in like.variable.items()} if like else {}
        lagrangian.unknowns |= like.unknowns if like else {}
        unknown = [block for block in lagrangian.blocks if block not in lagrangian.multiplier]
        self.absorbed = [block for block in unknown if self._is_curvature(block)]
        if len(self.absorbed) == len(unknown):  # a dual needs a variable
            self.absorbed = []
        curvatures = self._curvatures()
        curved = {id_ for curvature in curvatures for id_ in curvature.sizes}
        straight = [id_ for id_ in program.sizes if id_ not in curved]
        direct = {id_: block for id_ in straight if (block := self._direct(id_, unknown))}
        if len(direct) + len(self.absorbed) == len(unknown):
            direct = {}
        for id_, variable in program.variables.items():
            if is_symmetric(variable) and not is_scalar(program.ridge.get(id_, 0.0)):
                decline(variable, "is symmetric, with a ridge on some of its entries")
        self.direct = direct

        gone = (*self.absorbed, *direct.values())
        lagrangian.introduce([block for block in unknown if block not in gone], names)
        for id_, block in direct.items():
            scale = block.affine.terms[0][1].scale
            lagrangian.multiplier[block] = lagrangian.times(
                -1.0 / scale, lagrangian.gradient(id_, [block])
            )
        for id_ in straight:
            if id_ not in direct:
                self._free(id_)
        for block in lagrangian.blocks:
            if block not in self.absorbed:
                self._add(block, block in direct.values())
        for curvature in curvatures:
            self._curved(curvature)
        if not equals(program.constant, 0):
            self.gains.append(numbers.constant(program.constant))

    def _is_curvature(self, block: Block) -> bool:
        """A square with an offset is a residual, and one from a constraint has a multiplier."""
        if not isinstance(block, Loss) or not block.is_square or block in self.lagrangian.owner:
            return False
        unknowns = self.lagrangian.unknowns
        if any(
            id_ not in unknowns or is_matrix(unknowns[id_].shape) for id_, _ in block.affine.terms
        ):
            return False  # an atom's stand-in, or a matrix, whose curvature has no short form
        fills_in = any(
            term.width > _WIDEST_SPARSE_INVERSE and (term.is_selection or sp.issparse(term.left))
            for _, term in block.affine.terms
            if term.space is None
        )
        return bool(block.affine.terms) and equals(block.affine.offset, 0) and not fills_in

    def _curvatures(self) -> list[Curvature]:
        sizes, ridge = self.program.sizes, self.program.ridge
        tied = DisjointSet(id_ for id_ in sizes if not equals(ridge.get(id_, 0.0), 0))
        for loss in self.absorbed:
            for id_, _ in loss.affine.terms:
                tied.add(id_)
                tied.merge(id_, loss.affine.terms[0][0])
        return [
            Curvature(
                {id_: size for id_, size in sizes.items() if id_ in group},
                [ridge.get(id_, 0.0) for id_ in sizes if id_ in group],
                [b for b in self.absorbed if isinstance(b, Loss) and b.affine.terms[0][0] in group],
            )
            for group in tied.subsets()
        ]

    def _direct(self, id_: int, blocks: list[Block]) -> Block | None:
        """A block on this variable alone, entry by entry, whose multiplier need not be kept."""
        symmetric = is_symmetric(self.lagrangian.unknowns[id_])
        for block in blocks:
            if [owner for owner, _ in block.affine.terms] != [id_]:
                continue
            term = block.affine.terms[0][1]
            if not (term.is_selection and term.source is None and equals(term.scale != 0, True)):
                continue
            if symmetric or isinstance(block, Semidefinite):
                plain = equals(block.affine.offset, 0) and np.ndim(term.scale) == 0
                usable = symmetric and isinstance(block, Semidefinite) and plain
            elif isinstance(block, Curve):
                is_alone = not isinstance(block, Argument) or len(block.of.parts) == 1
                usable = block.kind in INVERTIBLE and is_alone
            else:
                usable = not self.lagrangian.label(block)
            if usable:
                return block
        return None

    def _price(self, constraint: cp.Constraint) -> cp.Expression:
        size = constraint.args[1].size if type(constraint) is cp.SOC else constraint.size
        return self.prices.setdefault(constraint, cp.Parameter(size))

    def _free(self, id_: int) -> None:
        gradient = self._within(id_, self.lagrangian.gradient(id_))
        if not gradient.variables() and not np.any(gradient.value):  # any value will do
            self.recovery.append(([id_], self.numbers.constant(0.0, self.program.sizes[id_])))
            return
        balance = (-gradient == 0).set_label(self.lagrangian.unknowns[id_].name())
        self.constraints.append(balance)
        self.recovery.append(([id_], flat(self._within(id_, self._price(balance), Numbers()))))

    def _within(
        self, id_: int, direction: cp.Expression, numbers: Numbers | None = None
    ) -> cp.Expression:
        """The part of a flat direction along which the variable can move."""
        if not is_symmetric(variable := self.lagrangian.unknowns[id_]):
            return direction
        return (numbers or self.numbers).symmetric_part(shaped(direction, variable.shape))

    def _add(self, block: Block, is_direct: bool) -> None:
        lagrangian, affine = self.lagrangian, block.affine
        parts = conjugate(lagrangian, block)
        if not equals(affine.offset, 0):
            self.gains.append(lagrangian.weighted_sum(affine.offset, lagrangian.multiplier[block]))
        self.gains += parts.gains
        self.constraints += parts.domain
        if is_direct:
            assert parts.argument is not None
            ((id_, term),) = affine.terms
            value = lagrangian.times(1.0 / term.scale, parts.argument(self._price))
            if not equals(affine.offset, 0):
                value = self.numbers.constant(-affine.offset / term.scale, affine.size) + value
            self.recovery.append(([id_], value))

    def _curved(self, curvature: Curvature) -> None:
        lagrangian, ids = self.lagrangian, list(curvature.sizes)
        parts = [flat(self._within(id_, lagrangian.gradient(id_, self.absorbed))) for id_ in ids]
        push = parts[0] if len(ids) == 1 else cp.hstack(parts)
        if not curvature.squares and equals((ridge := curvature.ridges[0]) > 0, True):
            self.gains.append(lagrangian.weighted_squares(-0.5 / ridge, push))
            self.recovery.append((ids, lagrangian.times(-1.0 / ridge, push)))
            return
        inverse, terms = curvature.inverse(), []
        if len(inverse.whitening):
            root = self.numbers.inverse_root(curvature, inverse)
            self.gains.append(-cp.sum_squares(root @ push) / 2)
            terms.append(-(root.T @ (root @ push)))
        if len(inverse.null):
            null = self.numbers.null_space(curvature, inverse)
            in_range = (-inverse.without_rounding(null.T @ push, push) == 0).set_label("null")
            self.constraints.append(in_range)
            terms.append(null @ self._price(in_range))
        self.recovery.append((ids, total(terms)))

    def multipliers(self) -> dict[str, cp.Expression]:
        lagrangian = self.lagrangian
        labelled = {
            bound.name: lagrangian.of_constraint(bound)
            for bound in self.program.bounds
            if bound.name and bound.constraint is not None and bound.affine.size
        }
        for cone in self.program.curves:
            if isinstance(cone, Semidefinite) and cone.name:
                matrix = cp.reshape(lagrangian.multiplier[cone], cone.shape, order="C")
                labelled[cone.name] = (matrix + matrix.T) / 2
        return labelled

    def recover(self) -> dict[cp.Variable, np.ndarray]:
        for constraint, price in self.prices.items():
            value = constraint.dual_value
            price.value = np.ravel(value[1] if type(constraint) is cp.SOC else value)
        point: dict[int, Any] = {}
        for ids, expr in self.recovery:
            ends = np.cumsum([self.program.sizes[id_] for id_ in ids])
            point.update(zip(ids, np.split(np.ravel(expr.value), ends[:-1]), strict=True))
        for id_, nested in self.lagrangian.nested.items():  # inner atoms come first
            atom = nested.at(lambda part: cp.Constant(Evaluator(point)(part.affine)))
            with np.errstate(all="ignore"):
                point[id_] = np.ravel(atom.value)
        point = self.program.completed(point)
        return {v: point[id_].reshape(v.shape) for id_, v in self.program.variables.items()}
