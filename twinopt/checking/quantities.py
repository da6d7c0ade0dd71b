"""What a primal's multipliers and a dual's variables may be compared as.

Each quantity is a linear map: of the primal's conic multipliers, or of the entries of the dual's
variables.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from twinopt.blocks.attributes import attributes_of
from twinopt.checking.opening import Place, families, stem
from twinopt.checking.tilts import Compiled, picking

_FEW = 6  # like parts, up to which each also counts alone


class Quantity(NamedTuple):
    matrix: sp.csr_array
    shape: tuple[int, ...]
    name: str
    parts: tuple[Any, ...]  # the places or variables that it is made of
    gain: float = 0.0  # of the second part, in the net of two

    @property
    def size(self) -> int:
        return self.matrix.shape[0]

    def taken(self, order: Any) -> "Quantity":
        matrix = self.matrix[np.ravel(order)]
        return self._replace(matrix=matrix, shape=np.shape(order), name="")

    def scaled(self, factors: np.ndarray) -> "Quantity":
        return self._replace(matrix=sp.csr_array(sp.diags_array(factors) @ self.matrix))

    def overlaps(self, other: "Quantity") -> bool:
        return bool(np.intersect1d(self.matrix.indices, other.matrix.indices).size)

    def transposed(self) -> "Quantity":
        return self.taken(np.arange(self.size).reshape(self.shape).T)._replace(name=self.name)

    def symmetrised(self) -> "Quantity":
        return self._replace(matrix=(self.matrix + self.transposed().matrix) / 2)

    @property
    def is_matrix(self) -> bool:
        return len(self.shape) == 2 and min(self.shape) > 1

    @property
    def is_symmetric(self) -> bool:
        return len(self.parts) == 1 and self.is_matrix and bool(attributes_of(self.parts[0]))


def _joined(members: list[Quantity]) -> Quantity:
    matrix = sp.vstack([member.matrix for member in members], format="csr")
    sizes = {member.size for member in members}
    shape = (len(members), *sizes) if len(sizes) == 1 else (matrix.shape[0],)
    parts = tuple(part for member in members for part in member.parts)
    return Quantity(matrix, shape, stem(members[0].name), parts)


def net(first: Quantity, second: Quantity, gain: float) -> Quantity:
    matrix = sp.csr_array(first.matrix + gain * second.matrix)
    return Quantity(matrix, first.shape, "", first.parts + second.parts, gain)


def _pairs(quantities: list[Quantity]) -> Iterator[tuple[Quantity, Quantity]]:
    """Two quantities of one size, or the two halves of one."""
    for first, second in combinations(quantities, 2):
        if first.size == second.size and not first.overlaps(second):
            yield first, second
    for whole in quantities:
        if whole.size % 2 == 0 and whole.size > 2 and not 1 < len(whole.parts) <= _FEW:
            order = np.arange(whole.size)
            for halves in (order.reshape(2, -1), order.reshape(-1, 2).T):
                yield whole.taken(halves[0]), whole.taken(halves[1])


def _of_place(primal: Compiled, place: Place) -> Quantity:
    matrix = picking(primal.rows[place.constraint], len(primal.form.b))
    return Quantity(matrix, place.constraint.shape, place.label, (place,))


def multipliers(primal: Compiled) -> tuple[list[Quantity], list[Quantity]]:
    """Each place or long family of places, once; and the short families as wholes."""
    units, wholes = [], []
    for family in families(primal.places):
        members = [_of_place(primal, place) for place in family]
        units += members if len(members) <= _FEW else [_joined(members)]
        wholes += [_joined(members)] if 1 < len(members) <= _FEW else []
    return units, wholes


def net_multipliers(primal: Compiled, quantities: list[Quantity]) -> list[Quantity]:
    """The net force of rows that pull in opposite directions, as the two sides of a tube do.

    Only that reaches the solution, so valid duals differ in what they allow the two to be at once:
    the textbook's dual of support vector regression has `alpha <= C, beta <= C` where a shared
    slack gives `alpha + beta <= C`.
    """
    form, nets = primal.form, []
    stated = np.concatenate([np.zeros(0, int), *primal.columns.values()])
    A = sp.csc_array(form.A)[:, stated]
    for first, second in _pairs(quantities):
        one, other = ((side.matrix @ A).toarray() for side in (first, second))
        shared = one.any(axis=0) & other.any(axis=0)
        costless, spread = form.c[stated] == 0, np.count_nonzero(one, axis=0) > 1
        for kept in (shared & costless & spread, shared & costless, shared & spread):  # no slacks
            if kept.any():
                gain = np.vdot(one[:, kept], other[:, kept]) / np.vdot(one[:, kept], one[:, kept])
                if gain < 0 and np.allclose(gain * one[:, kept], other[:, kept], 1e-9, 0):
                    nets.append(net(first, second, float(f"{gain:.14g}")))
                    break
    return nets


def variables(dual: Compiled) -> list[Quantity]:
    """Each variable or long list of like variables, and the short lists as wholes."""
    ends = np.cumsum([variable.size for variable in dual.columns])
    singles, groups = [], defaultdict(list)
    for variable, end in zip(dual.columns, ends, strict=True):
        matrix = picking(np.arange(end - variable.size, end), ends[-1])
        singles.append(Quantity(matrix, variable.shape, variable.name(), (variable,)))
        groups["shape", variable.shape].append(singles[-1])
        groups["name", stem(variable.name())].append(singles[-1])
    lists = {tuple(map(id, group)): group for group in [*groups.values(), singles]}
    many = {id(member) for group in groups.values() if len(group) > 2 * _FEW for member in group}
    alone = [single for single in singles if id(single) not in many or single.size > _FEW]
    return alone + [_joined(group) for group in lists.values() if len(group) > 1]


def net_variables(quantities: list[Quantity], gains: set[float]) -> list[Quantity]:
    return [net(*pair, gain) for pair in _pairs(quantities) for gain in sorted(gains)]


def slots(whole: Quantity, target: Quantity, sizes: list[int]) -> Iterator[Quantity]:
    """Where in a variable a multiplier may lie: in all of it, or in a part of a stacked one."""
    if whole.size == target.size:
        turned = whole.is_matrix and target.is_matrix and whole.shape != target.shape
        yield whole.transposed() if turned else whole
        if whole.is_matrix and not whole.is_symmetric:
            yield whole if turned else whole.transposed()
    elif whole.size > target.size and len(whole.parts) == 1 and not whole.gain:
        starts = {0}
        for size in sizes[:8]:
            starts |= {start + size for start in starts}
        for start in sorted(starts | {whole.size - target.size}):
            if start <= whole.size - target.size:
                yield whole.taken(np.arange(start, start + target.size))
        if whole.is_matrix and whole.shape[0] == target.size:
            yield from map(whole.taken, np.arange(whole.size).reshape(whole.shape).T)
