"""A program's Lagrangian in cvxpy: a named multiplier for each block, and its affine maps."""

from collections.abc import Collection, Iterable
from itertools import count
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.affine import Affine, Coefficient, Map, Sided, equals, filled, is_scalar
from twinopt.blocks.expressions import decline
from twinopt.blocks.losses import Curve, Loss
from twinopt.blocks.program import Bound, Program
from twinopt.duality.atoms import SYMMETRIC, atom_name
from twinopt.duality.cone_reader import (
    Argument,
    ConeProgram,
    Nested,
    Semidefinite,
    is_matrix,
    shaped,
)
from twinopt.duality.curvature import Inverse

Block = Loss | Curve

_LETTERS = {
    "box": ("alpha", "beta", "kappa"),
    "inequality": ("lambda", "mu"),
    "equality": ("nu", "eta"),
    "smooth": ("theta", "omega"),
    "matrix": ("Theta", "Psi"),
    "semidefinite": ("Lambda", "Omega"),
}


def flat(expr: cp.Expression) -> cp.Expression:
    return expr if expr.ndim == 1 else cp.vec(expr, order="C")


def total(terms: Iterable[cp.Expression], shape: tuple[int, ...] = ()) -> cp.Expression:
    first, *rest = list(terms) or [cp.Constant(np.zeros(shape))]
    return sum(rest, first)


def unused(name: str, taken: set[str], numbered: bool = False) -> str:
    """The name, or the first free one of name_1, name_2, ...; it is then taken."""
    if numbered or name in taken:
        name = next(f"{name}_{i}" for i in count(1) if f"{name}_{i}" not in taken)
    taken.add(name)
    return name


def names_in(problem: cp.Problem) -> set[str]:
    """What an invented name must avoid."""
    leaves = [*problem.variables(), *problem.parameters()]
    # An unnamed array's name is its printed value, which is dear to make.
    leaves += [constant for constant in problem.constants() if constant.size == 1]
    return {leaf.name() for leaf in leaves} | {c.label for c in problem.constraints if c.label}


def _role(block: Block) -> str:
    if isinstance(block, Argument) and is_matrix(block.shape):
        return "matrix"
    if isinstance(block, Curve):
        return "semidefinite" if isinstance(block, Semidefinite) else "smooth"
    if block.is_unbounded:
        return "smooth" if block.is_square else "equality"
    return "inequality" if equals(block.upper, np.inf) else "box"


def _same_map(known: list[Map], term: Map) -> bool:
    unscaled = len(known) == 1 and isinstance(known[0].scale, float) and known[0].scale == 1
    return unscaled and known[0].height == term.height and known[0].merged(term) is not None


class Numbers:
    """Writes a program's coefficients and maps as cvxpy constants."""

    reserved: Collection[str] = ()  # names that no multiplier may be given
    is_solved = True  # whether what is written must suit a solver, rather than a reader

    def frozen(self, constant: cp.Expression) -> cp.Expression:
        """A constant of the primal, with its parameters at their present values."""
        return cp.Constant(constant.value)

    def setting(self, atom: cp.Expression, name: str) -> cp.Expression:
        return self.frozen(cp.Expression.cast_to_const(getattr(atom, name)))

    def conjugate(self, nested: Nested, w: cp.Expression, at: list[Any]) -> cp.Expression:
        """That of an atom with no rule, times its weight."""
        decline(nested.atom)

    def symmetric_part(self, matrix: cp.Expression) -> cp.Expression:
        return (matrix + matrix.T) / 2

    def constant(self, coefficient: Coefficient, size: int | None = None) -> cp.Constant:
        """The coefficient as it is, or spread over `size` rows."""
        value = np.array(coefficient, float)
        return cp.Constant(value if size is None else filled(value, size))

    def matrix(self, term: Map, transposed: bool = False) -> cp.Constant:
        matrix = term._replace(scale=np.asarray(term.scale)).matrix()
        matrix = matrix.T if transposed else matrix
        return cp.Constant(sp.csc_array(matrix) if sp.issparse(matrix) else np.array(matrix))

    def inverse_root(self, curvature: Any, inverse: Inverse) -> cp.Constant:
        """A W with W'W the pseudo-inverse of a `Curvature`."""
        return cp.Constant(inverse.whitening)

    def null_space(self, curvature: Any, inverse: Inverse) -> cp.Constant:
        return cp.Constant(inverse.null.T)


class Lagrangian:
    """The sum over blocks of `multiplier @ affine`, less each block's conjugate.

    Attributes
    ----------
    multiplier : dict
        Each block's multiplier, flat. That of a linear loss is a constant.
    variable : dict
        The cvxpy variable behind it, for the blocks that were given one.
    """

    def __init__(self, program: Program, primal: cp.Problem, numbers: Numbers) -> None:
        self.program, self.numbers, self.taken = program, numbers, names_in(primal)
        self.taken.update(numbers.reserved)
        self.labels = {constraint.label for constraint in primal.constraints}
        self.owner = {bound.loss: bound for bound in program.bounds}
        losses = [loss for loss in program.losses if loss.affine.size]
        self.blocks: list[Block] = [*losses, *program.curves]
        self.is_solved = numbers.is_solved
        self.nested = {c.of.stand_in: c.of for c in program.curves if isinstance(c, Argument)}
        self.variable: dict[Block, cp.Variable] = {}
        self.multiplier: dict[Block, cp.Expression] = {
            loss: numbers.constant(loss.lower, loss.affine.size)
            for loss in losses
            if loss.is_linear
        }
        self.unknowns = dict(program.variables)
        for id_, size in program.sizes.items():
            self.unknown(id_, size)

    def weight(self, nested: Nested) -> cp.Expression:
        """What multiplies an atom: a constant, or a sum of multipliers."""
        atom = nested.atom
        along_axis = getattr(atom, "axis", None) is not None
        shape = () if atom.size == 1 else (atom.size,) if along_axis else atom.shape
        return shaped(self.gradient(nested.stand_in, size=atom.size), shape)

    def argument(self, block: Block) -> cp.Expression:
        return self.at_unknowns(block.affine)

    def _value(self, id_: int, size: int) -> cp.Expression:
        """A variable, or the atom that it stands for."""
        if id_ in self.nested:
            return self.nested[id_].at(self.argument)
        return self.unknown(id_, size)

    def unknown(self, id_: int, size: int) -> cp.Variable:
        """A variable of the primal, or one that the reader added."""
        if id_ not in self.unknowns:
            self.unknowns[id_] = cp.Variable(size, unused("t", self.taken))
        return self.unknowns[id_]

    def label(self, block: Block) -> str | None:
        """The name that the user gave to the block's multiplier."""
        if isinstance(block, Curve):
            return getattr(block, "name", None)
        bound = self.owner.get(block)
        return (
            bound.name
            if bound and (bound.constraint is None or bound.name in self.labels)
            else None
        )

    def is_shifted(self, block: Block) -> bool:
        """Whether the label belongs to one of two constraints that were folded into the block."""
        bound = self.owner.get(block) if isinstance(block, Loss) and self.label(block) else None
        return bool(
            bound and bound.constraint is not None and not equals(bound.multiplier.shift, 0)
        )

    def introduce(self, blocks: Collection[Block], names: dict[Block, str] | None = None) -> None:
        """Give each of these blocks a variable."""
        names = self._names(blocks, names or {})
        for block in blocks:
            size = block.affine.size
            bound = self.owner.get(block) if isinstance(block, Loss) else None
            shape: tuple[int, ...] = (size,) if size > 1 else ()
            if isinstance(block, Semidefinite | Argument):
                shape = block.shape
            elif bound and bound.constraint is not None and type(bound.constraint) is not cp.SOC:
                shape = bound.constraint.shape
            elif isinstance(self.program, ConeProgram):
                shape = self.program.shapes.get(block, shape)
            is_symmetric = isinstance(block, Semidefinite) or (
                isinstance(block, Argument) and atom_name(block.of.atom) in SYMMETRIC
            )
            variable = cp.Variable(shape, names[block], symmetric=is_symmetric)
            self.variable[block], self.multiplier[block] = variable, flat(variable)
            if bound and self.is_shifted(block):
                ((_, gain, _),), shift = bound.multiplier
                self.multiplier[block] = self.times(1 / gain, flat(variable)) + (
                    self.numbers.constant(-shift / gain, size)
                )

    def _names(self, blocks: Collection[Block], given: dict[Block, str]) -> dict[Block, str]:
        names: dict[Block, str] = {}
        for block in blocks:
            if label := given.get(block) or self.label(block):
                names[block] = unused(label, self.taken) if label in names.values() else label
        self.taken.update(names.values())
        for role, letters in _LETTERS.items():
            unnamed = [block for block in blocks if block not in names and _role(block) == role]
            free = [letter for letter in letters if letter not in self.taken]
            for position, block in enumerate(unnamed):
                enough = len(unnamed) <= len(free)
                letter = free[position] if enough else (free or letters)[0]
                names[block] = unused(letter, self.taken, numbered=not enough)
        return names

    def times(self, coefficient: Coefficient, expr: cp.Expression) -> cp.Expression:
        if type(coefficient) is float and coefficient == 1:
            return expr
        return cp.multiply(self.numbers.constant(coefficient), expr)

    def weighted_sum(self, weights: Coefficient, expr: cp.Expression) -> cp.Expression:
        if is_scalar(weights):
            return self.times(weights, cp.sum(expr))
        return self.numbers.constant(weights) @ expr

    def weighted_squares(self, weights: Coefficient, expr: cp.Expression) -> cp.Expression:
        if is_scalar(weights):
            return self.times(weights, cp.sum_squares(expr))
        return self.weighted_sum(weights, cp.square(expr))

    def _matrix(self, terms: list[Map], transposed: bool = False) -> cp.Expression:
        """The sum of the maps."""
        if len(terms) == 1:
            return self.numbers.matrix(terms[0], transposed)
        matrix = total(map(self.numbers.matrix, terms))
        return matrix.T if transposed else matrix

    def at_unknowns(self, affine: Affine) -> cp.Expression:
        """An affine map, of the primal's variables."""
        terms = [
            self._matrix(maps) @ flat(self._value(id_, term.width))
            for id_, term in dict(affine.terms).items()
            for maps in self._summable(id_, affine)
        ]
        if not equals(affine.offset, 0):
            terms.append(self.numbers.constant(affine.offset, affine.size))
        return total(terms, (affine.size,))

    def _summable(self, id_: int, affine: Affine) -> list[list[Map]]:
        """Its maps of a variable, in sums that can be written as such. Those of a matrix cannot."""
        maps = affine.maps(id_)
        is_flat = id_ in self.unknowns and not is_matrix(self.unknowns[id_].shape)
        sided = any(isinstance(step, Sided) for term in maps for step in term.path or ())
        return [maps] if maps and is_flat and not sided else [[term] for term in maps]

    def gradient(self, id_: int, skipped: Collection[Block] = (), size: int = 0) -> cp.Expression:
        """The derivative in one primal variable of the blocks' `multiplier @ affine`."""
        # Blocks that share a matrix are added up before it is applied, as in X'(alpha - beta).
        groups: list[tuple[list[Map], list[cp.Expression]]] = []
        used = [block for block in self.blocks if block not in skipped]
        for block, maps in ((b, maps) for b in used for maps in self._summable(id_, b.affine)):
            weights, shared = self.multiplier[block], None
            if len(maps) == 1 and is_scalar(maps[0].scale):
                weights, maps = self.times(maps[0].scale, weights), [maps[0]._replace(scale=1.0)]
                shared = next((g for known, g in groups if _same_map(known, maps[0])), None)
            if shared is None:
                groups.append((maps, [weights]))
            else:
                shared.append(weights)
        terms = [self._matrix(maps, transposed=True) @ total(weights) for maps, weights in groups]
        return total(terms, (size or self.program.sizes[id_],))

    def of_constraint(self, bound: Bound) -> cp.Expression:
        """A constraint's multiplier as cvxpy would report it."""
        assert bound.constraint is not None
        multiplier = self._of_bound(bound)
        if type(bound.constraint) is not cp.SOC:
            return shaped(multiplier, bound.constraint.shape)
        norms = [self.nested[id_] for id_, _ in bound.affine.terms if id_ in self.nested]
        inside = [-self.multiplier[part] for norm in norms for part in norm.parts]
        return cp.hstack([flat(multiplier), *inside])

    def _of_bound(self, bound: Bound) -> cp.Expression:
        if bound.loss in self.variable and self.label(bound.loss):
            return self.variable[bound.loss]
        parts, shift = bound.multiplier
        terms = [] if equals(shift, 0) else [self.numbers.constant(shift, bound.affine.size)]
        for loss, gain, rows in parts:
            if self.is_shifted(loss):  # this multiplier is zero where the labelled one is greatest
                room = self.numbers.constant(loss.upper, loss.affine.size) - flat(
                    self.variable[loss]
                )
                terms = [self.times(-gain / self.owner[loss].multiplier.parts[0][1], room)]
                break
            own = self.multiplier[loss]
            terms.append(self.times(gain, own if rows is None else own[rows]))
        return total(terms, (bound.affine.size,))
