"""Which variables of a dual are the multipliers of which places of its primal."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

from twinopt.checking import quantities
from twinopt.checking.quantities import Quantity
from twinopt.checking.tilts import Compiled
from twinopt.kernels.functions import dense
from twinopt.numerics.caching import cached

_KINDS = ("constraint", "cone", "loss", "square", "bound")  # from the likeliest to be priced
_MOST_ASSIGNED = 2000  # entries


class Evidence(IntEnum):
    """Why a link is proposed, from the best reason to the worst."""

    CONFIRMED = 0  # the two optimal solutions agree, and hardly by chance
    NAME = 1
    VALUE = 2  # they agree, in a way that might be chance
    SIZE = 3
    GUESS = 4


class Link(NamedTuple):
    """The claim that `multiplier = scale * variable + offset`, entry by entry."""

    multiplier: Quantity
    variable: Quantity
    scale: np.ndarray
    evidence: Evidence
    offset: Any = 0.0

    @property
    def is_named(self) -> bool:
        return bool(self.variable.name) and self.multiplier.name == self.variable.name

    @property
    def is_exact(self) -> bool:
        """A fitted number is known only as well as the solutions that it came from."""
        return bool((np.abs(self.scale) == 1).all() and not np.any(self.offset))

    @property
    def is_obscure(self) -> bool:
        return self.multiplier.parts[0].kind in ("square", "bound") and not self.is_named

    def overlaps(self, other: "Link") -> bool:
        return self.multiplier.overlaps(other.multiplier) or self.variable.overlaps(other.variable)


def compatible(links: list[Link]) -> list[Link]:
    """Each link that clashes with none before it."""
    kept: list[Link] = []
    for link in links:
        if not any(map(link.overlaps, kept)):
            kept.append(link)
    return kept


def _rank(link: Link) -> tuple:
    doubtful = link.evidence > Evidence.VALUE or (link.evidence and link.multiplier.size == 1)
    return (
        bool(link.is_obscure and link.evidence) or link.evidence == Evidence.GUESS,
        bool(doubtful) and not link.is_named,
        np.any(link.offset),
        link.evidence,
        not link.is_named,
        _KINDS.index(link.multiplier.parts[0].kind),
        not link.is_exact,
        bool(link.variable.gain and not link.multiplier.gain),
        -link.multiplier.size,
        not link.multiplier.name,
    )


class Matching:
    """Proposes links, likeliest first. Optimal solutions that differ in value are no guide."""

    def __init__(self, primal: Compiled, dual: Compiled, by_value: bool = True) -> None:
        self.primal, self.dual, self.by_value = primal, dual, by_value
        self.units, wholes = quantities.multipliers(primal)
        self.multipliers = self.units + wholes
        self.variables = quantities.variables(dual) if dual.columns else []
        self.sizes = [unit.size for unit in self.units if unit.size > 1]

    @cached
    def point(self) -> np.ndarray:
        return self.dual.entries(self.dual.columns) @ self.dual.optimum.x

    @cached
    def arrays(self) -> list[np.ndarray]:
        """The data by which a variable may be scaled or shifted, such as weights and labels."""
        sizes, found = {multiplier.size for multiplier in self.multipliers}, {}
        for side in (self.primal, self.dual):
            for constant in side.problem.constants():
                if not hasattr(constant, "features") and constant.size > 1:
                    value = dense(constant.value) + 0.0
                    for array in (value, value.T, value.diagonal()) if value.ndim == 2 else [value]:
                        if array.size in sizes and np.isfinite(array).all() and np.ptp(array):
                            found[array.tobytes()] = array.ravel()
        return list(found.values())

    @cached
    def plain(self) -> list[Link]:
        """Between one place and one variable, or a part of it."""
        return self._links(self.multipliers, self.variables)

    @cached
    def substituted(self) -> list[Link]:
        """With a net of two on either side, or with the entries in another order."""
        nets = quantities.net_multipliers(self.primal, self.multipliers)
        differences = quantities.net_variables(self.variables, {-1.0, *(n.gain for n in nets)})
        losses = [m for m in self.multipliers if m.parts[0].kind != "bound"]
        links = self._links(nets, self.variables + differences) + self._links(losses, differences)
        links += [link for pair in product(losses, self.variables) for link in self._sorted(*pair)]
        return sorted(links, key=_rank)

    def netted(self, links: list[Link]) -> list[Link]:
        """The same links, with those of rows that pull in opposite directions taken together."""
        for first, second in combinations(links, 2):
            pair = [first.multiplier, second.multiplier]
            for net in quantities.net_multipliers(self.primal, pair):
                if (
                    len(net.parts) == len(pair[0].parts + pair[1].parts)
                    and net.size == pair[0].size
                ):
                    sides = [
                        link.variable.scaled(link.scale / first.scale) for link in (first, second)
                    ]
                    merged = first._replace(
                        multiplier=net,
                        variable=quantities.net(sides[0], sides[1], net.gain),
                        offset=first.offset + net.gain * second.offset,
                        evidence=max(first.evidence, second.evidence),
                    )
                    rest = [link for link in links if link is not first and link is not second]
                    return [merged, *self.netted(rest)]
        return links

    def _links(self, multipliers: list[Quantity], variables: list[Quantity]) -> list[Link]:
        links: list[Link] = []
        for multiplier, whole in product(multipliers, variables):
            for variable in quantities.slots(whole, multiplier, self.sizes):
                is_square = variable.is_matrix and variable.shape == multiplier.shape[::-1]
                is_square = is_square and variable.shape == multiplier.shape
                if not (is_square and variable.is_symmetric):
                    links += self._between(multiplier, variable, variable.size == whole.size)
                if is_square:  # a cone of matrices sees only their symmetric parts
                    links += self._between(multiplier.symmetrised(), variable.symmetrised(), True)
        return sorted(links, key=_rank)

    def _between(self, multiplier: Quantity, variable: Quantity, is_whole: bool) -> list[Link]:
        ones = np.ones(multiplier.size)
        plain = Link(multiplier, variable, ones, Evidence.SIZE if is_whole else Evidence.GUESS)
        plain = plain._replace(evidence=Evidence.NAME) if plain.is_named else plain
        if not self.by_value:
            return [plain]
        true, found = multiplier.matrix @ self.primal.optimum.z, variable.matrix @ self.point
        idle = (
            np.abs(true).max() <= 1e-7 * np.abs(self.primal.optimum.z).max() + 1e-9,
            np.abs(found).max() <= 1e-7 * np.abs(self.point).max() + 1e-11,
        )
        arrays = [array for array in self.arrays if len(array) == len(true)]
        links = [] if any(idle) else list(_fitted(plain, true, found, arrays))
        if any(link.evidence == Evidence.CONFIRMED for link in links):
            return links
        if idle[0] != idle[1] and not plain.is_named:
            return [plain._replace(evidence=Evidence.GUESS)] if is_whole else []
        # Where the multipliers are not unique, or are all zero, the solutions need not agree.
        scales = [
            ones,
            -ones,
            *(sign * a for a in arrays if (abs(a) == 1).all() for sign in (1, -1)),
        ]
        if not any(idle):
            ratio = np.abs(true).sum() / np.abs(found).sum()
            scales += [ratio * scale for scale in scales if abs(ratio - 1) > 0.02]
            scales = [s for s in scales if plain.is_named or _misfit(s * found, true) < 1]
        for scale in scales if is_whole or not any(idle) else scales[:1]:
            if not any(np.allclose(scale, link.scale, 1e-3) for link in links):
                guess = plain._replace(scale=scale, evidence=Evidence.GUESS)
                links.append(plain if scale is ones else guess)
        return links

    def _sorted(self, multiplier: Quantity, variable: Quantity) -> Iterator[Link]:
        """Pair the entries by their optimal values, and equal ones by their reduced costs.

        The slope of the dual in a multiplier is the value of the constraint that it prices.
        """
        if not 1 < multiplier.size <= variable.size <= _MOST_ASSIGNED:
            return
        true, found = multiplier.matrix @ self.primal.optimum.z, variable.matrix @ self.point
        misses, slopes = multiplier.matrix @ self._misses, variable.matrix @ self._slopes
        if not (true.any() and found.any()):
            return
        ratio = np.abs(true).max() / np.abs(found).max()
        for scale in (1.0, -1.0) if abs(ratio - 1) < 3e-3 else (1.0, ratio, -ratio):
            apart = np.abs(true[:, None] - scale * found) / np.abs(true).max()
            others = np.abs(misses[:, None] - slopes / scale) / (np.abs(misses).max() + 1e-300)
            rows, order = linear_sum_assignment(apart + 0.1 * np.minimum(others, 10) ** 2)
            if apart[rows, order].max() < 1e-3 and (order != rows).any():
                scales = np.full(len(true), scale)
                yield Link(multiplier, variable.taken(order), scales, Evidence.VALUE)

    @cached
    def _misses(self) -> np.ndarray:
        """Each row's slack, without the help of variables that are its alone."""
        form = self.primal.form
        entries = sp.csr_array(form.A != 0)
        general = entries[entries.sum(axis=1) > 1]
        stated = np.isin(np.arange(len(form.c)), np.concatenate([*self.primal.columns.values()]))
        return form.b - form.A @ (self.primal.optimum.x * (stated & (general.sum(axis=0) != 1)))

    @cached
    def _slopes(self) -> np.ndarray:
        """The slope of the dual's Lagrangian in each entry, without the entry's own bounds."""
        form, optimum = self.dual.form, self.dual.optimum
        general = sp.csr_array(form.A != 0).sum(axis=1) > 1
        slopes = form.P @ optimum.x + form.c + form.A.T @ (general * optimum.z)
        return self.dual.entries(self.dual.columns) @ slopes


def _misfit(found: np.ndarray, true: np.ndarray) -> float:
    return np.abs(found - true).max() / np.abs(true).max()


def _fitted(
    plain: Link, true: np.ndarray, found: np.ndarray, arrays: list[np.ndarray]
) -> Iterator[Link]:
    """Variables are rescaled by a number and by data, or measured from a bound."""
    ones, scales = plain.scale, list[np.ndarray]()
    levels = np.unique(np.round(true / np.abs(true).max(), 2))
    for profile in [ones, *(p for array in arrays if array.all() for p in (array, 1 / array))]:
        shaped = profile * found
        scale = profile * (shaped @ true) / (shaped @ shaped)
        if np.abs(np.abs(scale) - 1).max() < 3e-3:
            scale = np.sign(scale)
        misfit = _misfit(scale * found, true)
        if misfit <= 1e-3 and not any(np.allclose(scale, known) for known in scales):
            scales.append(scale)
            as_labelled = plain.is_named and (scale == 1).all()
            striking = np.count_nonzero(levels) > 2 and misfit < 2e-5
            evidence = Evidence.CONFIRMED if as_labelled or striking else Evidence.VALUE
            link = plain._replace(scale=scale, evidence=evidence)
            yield (
                link
                if link.is_exact or len(true) > 2 or (plain.is_named and profile is ones)
                else link._replace(evidence=Evidence.GUESS)
            )
    for profile in [ones, *arrays] if not scales and len(true) > 2 else ():
        gain, shift = np.linalg.lstsq(np.column_stack([found, profile]), true)[0]
        misfit = _misfit(gain * found + shift * profile, true)
        if misfit < 1e-4 and np.abs(gain * found).max() > 1e-2 * np.abs(true).max():
            evidence = Evidence.CONFIRMED if len(levels) > 4 and misfit < 2e-5 else Evidence.GUESS
            yield plain._replace(scale=gain * ones, offset=shift * profile, evidence=evidence)
