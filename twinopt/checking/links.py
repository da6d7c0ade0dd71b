"""Which variables of a dual are the multipliers of which constraints of its primal."""

from collections.abc import Iterator
from itertools import accumulate, islice, product
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from twinopt.checking.tilts import Compiled

_MOST_READINGS = 12


class Link(NamedTuple):
    """The multiplier of `constraint` is `scale` times `variable`'s entries from `start` on."""

    constraint: cp.Constraint
    variable: cp.Variable
    start: int
    scale: np.ndarray
    confirmed: bool = False  # by the two optimal solutions, and hardly by chance

    @property
    def entries(self) -> slice:
        return slice(self.start, self.start + len(self.scale))

    @property
    def is_named(self) -> bool:
        return self.constraint.label == self.variable.name()


def places(
    links: list[Link], primal: Compiled, dual: Compiled
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The linked rows of the primal, columns of the dual, and scales."""
    parts = [
        (primal.rows[link.constraint], dual.columns[link.variable][link.entries], link.scale)
        for link in links
    ]
    rows, columns, scale = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, scale


def _overlap(first: Link, second: Link) -> bool:
    apart = first.entries.stop <= second.start or second.entries.stop <= first.start
    return first.constraint is second.constraint or (
        first.variable is second.variable and not apart
    )


def compatible(links: list[Link]) -> list[Link]:
    """Each link that clashes with none before it."""
    kept: list[Link] = []
    for link in links:
        if not any(_overlap(link, earlier) for earlier in kept):
            kept.append(link)
    return kept


def _obscurity(constraint: cp.Constraint) -> tuple[bool, bool]:
    """A dual seldom keeps the multiplier of a plain bound, or of a constraint with no label."""
    is_bound = all(arg.is_constant() or isinstance(arg, cp.Variable) for arg in constraint.args)
    return is_bound, not constraint.label


def by_name(primal: Compiled, dual: Compiled) -> list[Link]:
    return compatible(
        [
            Link(constraint, variable, 0, np.ones(variable.size))
            for constraint, variable in product(primal.rows, dual.columns)
            if constraint.label == variable.name() and constraint.size == variable.size
        ]
    )


def by_position(primal: Compiled, dual: Compiled) -> list[Link]:
    """A guess for a dual whose optimum is no guide: by name, then by size, then stacked."""
    constraints = sorted(primal.rows, key=_obscurity)
    likeliest = [c for c in constraints if _obscurity(c) == _obscurity(constraints[0])]
    guesses = [
        Link(constraint, variable, 0, np.ones(variable.size))
        for constraint, variable in product(likeliest, dual.columns)
        if constraint.size == variable.size
    ]
    ends = list(accumulate(constraint.size for constraint in constraints))
    guesses += [
        Link(constraint, variable, end - constraint.size, np.ones(constraint.size))
        for variable in dual.columns
        if variable.size in ends[1:]
        for constraint, end in zip(constraints, ends, strict=True)
        if end <= variable.size
    ]
    return compatible(by_name(primal, dual) + guesses)


def by_value(primal: Compiled, dual: Compiled) -> list[Link]:
    """Every link that the two optimal solutions bear out, likeliest first."""
    constants = [c for side in (primal, dual) for c in side.problem.constants() if c.ndim == 1]
    vectors = [np.asarray(c.value) for c in constants if not hasattr(c, "features")]
    largest = np.abs(primal.optimum.z).max(initial=0)
    links = []
    for constraint, rows in primal.rows.items():
        true = primal.optimum.z[rows]
        if np.abs(true).max() <= 1e-7 * largest + 1e-9:
            continue
        levels = np.unique(np.round(true / np.abs(true).max(), 2))
        for variable, start in _slots(len(rows), primal, dual):
            found = dual.optimum.x[dual.columns[variable][start : start + len(rows)]]
            if np.abs(found).max() <= 1e-7 * np.abs(dual.optimum.x).max():
                continue
            for scale in _scales(true, found, vectors):
                link = Link(constraint, variable, start, scale)
                as_labelled = link.is_named and variable.size == len(rows) and (scale == 1).all()
                striking = np.count_nonzero(levels) > 2 and _misfit(scale * found, true) < 2e-5
                links.append(link._replace(confirmed=bool(as_labelled or striking)))
    return sorted(links, key=lambda link: (not link.is_named, _obscurity(link.constraint)))


def _slots(size: int, primal: Compiled, dual: Compiled) -> Iterator[tuple[cp.Variable, int]]:
    """Where a multiplier of this size may lie: a whole variable, or a part of a stacked one."""
    sizes = [len(rows) for rows in primal.rows.values() if len(rows) > 1][:8]
    starts = {0}
    for other in sizes:
        starts |= {start + other for start in starts}
    for variable in dual.columns:
        for start in sorted(starts | {variable.size - size}):
            if 0 <= start <= variable.size - size:
                yield variable, start


def _misfit(found: np.ndarray, true: np.ndarray) -> float:
    return np.abs(found - true).max() / np.abs(true).max()


def _scales(true: np.ndarray, found: np.ndarray, vectors: list[np.ndarray]) -> list[np.ndarray]:
    """Variables are rescaled by a number, and by data such as the weights or the labels."""
    profiles = [np.ones(len(true))]
    for vector in vectors:
        if len(vector) == len(true) and vector.all() and np.isfinite(vector).all():
            profiles += [vector, 1 / vector]
    scales: list[np.ndarray] = []
    for profile in profiles:
        shaped = profile * found
        scale = profile * (shaped @ true) / (shaped @ shaped)
        if np.abs(scale - 1).max() < 3e-3:
            scale = np.ones(len(true))
        is_new = not any(np.allclose(scale, known) for known in scales)
        if is_new and _misfit(scale * found, true) <= 1e-3:
            scales.append(scale)
    return scales


def _differ(first: Link, second: Link) -> bool:
    same_places = first.constraint is second.constraint and first.variable is second.variable
    return not (same_places and first.start == second.start and (first.scale == second.scale).all())


def other_readings(links: list[Link], candidates: list[Link]) -> Iterator[list[Link]]:
    """Other ways to read the same entries of the dual as multipliers."""
    choices = [
        [link, *(other for other in candidates if _overlap(link, other) and _differ(link, other))]
        for link in links
    ]
    readings = (list(choice) for choice in islice(product(*choices), 1, 1000))
    whole = (reading for reading in readings if len(compatible(reading)) == len(reading))
    return islice(whole, _MOST_READINGS)
