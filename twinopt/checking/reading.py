"""A dual under one reading of its variables, compared with its primal away from the optimum."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.checking.beyond import beyond_curved, beyond_linear
from twinopt.checking.links import Link
from twinopt.checking.opening import ELEMENTWISE, INEQUALITIES
from twinopt.checking.quantities import Quantity
from twinopt.checking.tilts import (
    Compiled,
    Solved,
    Tilt,
    Tilts,
    agree,
    pulled,
    relaxed,
    size_of,
)
from twinopt.checking.wording import named

_FITTED_LEEWAY = 200
_FIRM_TILTS = 4  # that a thorough check always makes
_MOST_FIRM_TILTS = 32


class Reading:
    """The links say that `priced @ z` in the primal is `pick @ x + offset` in the dual.

    Attributes
    ----------
    points : list of (Solved, Solved)
        The primal's and the dual's solution under each tilt at which they agree.
    witness : Tilt or None
        One at which they differ.
    """

    def __init__(self, primal: Compiled, dual: Compiled, links: list[Link]) -> None:
        self.primal, self.dual, self.links = primal, dual, links
        self.priced = sp.vstack([link.multiplier.matrix for link in links], format="csr")
        self.of_entries = sp.vstack(
            [sp.diags_array(link.scale) @ link.variable.matrix for link in links], format="csr"
        )
        self.pick = self.of_entries @ dual.entries(dual.columns)
        self.offset = np.concatenate([link.offset + 0 * link.scale for link in links])
        self.is_exact = all(link.is_exact for link in links)
        self.tilts = Tilts(primal, dual, self.priced)
        self.points: list[tuple[Solved, Solved]] = []
        self.witness: Tilt | None = None
        self.implied: set[cp.Constraint] = set()

    def shifted(self, tilt: Tilt) -> Tilt:
        """The tilt as it acts on `pick @ x`."""
        return Tilt(tilt.centre - self.offset, tilt.step)

    def holds(self, tilts: Iterable[Tilt]) -> bool:
        for tilt in tilts:
            first = relaxed(self.primal, self.priced, tilt)
            second = pulled(self.dual.form, self.pick, self.shifted(tilt)).solve()
            same = agree(first, second, 1 if self.is_exact else _FITTED_LEEWAY)
            if same is False:
                self.witness = tilt
                return False
            self.points += [(first, second)] * bool(same)
        return True

    def holds_at_the_edges(self, units: list[Quantity], thorough: bool) -> bool:
        """Press on until each place of the primal, and if `thorough` each bound, has had a part."""
        firm = islice(self.tilts.firm(), _MOST_FIRM_TILTS if thorough else _FIRM_TILTS)
        if thorough and not self.holds(islice(firm, _FIRM_TILTS)):
            return False
        for constraint in self.idle_bounds() if thorough else ():
            if not (self._is_pressed(constraint) or self.holds(self._against(constraint))):
                return False
        while self.idle_places(units) or (thorough and self.idle_bounds()):
            if not (tilt := next(firm, None)):
                break
            if not self.holds([tilt]):
                return False
        return True

    def _against(self, constraint: cp.Constraint) -> Iterator[Tilt]:
        """Tilts beyond an inequality, until one drives it active."""
        if not isinstance(constraint, INEQUALITIES):
            return
        found: Iterable[np.ndarray | bool | None]
        if constraint.expr.is_affine():
            found = [beyond_linear(self.dual, constraint, self.tilts.unit)]
        else:
            starts = [second.x for _, second in self.points[-_FIRM_TILTS:]]
            found = (beyond_curved(self.dual, constraint, x) for x in starts)
        for point in found:
            if point is True:
                self.implied.add(constraint)
            elif isinstance(point, np.ndarray):
                yield self.tilts.firmly(self.pick @ point + self.offset)
                if self._is_pressed(constraint):
                    return

    def _is_pressed(self, constraint: cp.Constraint) -> bool:
        """At an interior-point solution, a row that holds it back has a multiplier >> its slack."""
        rows = self.dual.rows[constraint]
        for solved in [self.dual.optimum, *(second for _, second in self.points)]:
            if isinstance(constraint, INEQUALITIES):
                if (solved.z[rows] > 1e3 * np.abs(self.dual.slacks(solved)[rows])).any():
                    return True
            elif np.abs(solved.z[rows]).max() > 1e-4 * np.abs(solved.z).max():
                return True
        return False

    def _bounds(self) -> list[cp.Constraint]:
        return [
            constraint
            for constraint in self.dual.rows
            if isinstance(constraint, INEQUALITIES) or not isinstance(constraint, ELEMENTWISE)
        ]

    def idle_bounds(self) -> list[cp.Constraint]:
        """The dual's inequalities and cones that were never active, though they might be."""
        return [c for c in self._bounds() if c not in self.implied and not self._is_pressed(c)]

    def bounds(self) -> dict[str, bool]:
        """Whether each was ever active, under a name that is the same on any data."""
        bounds: dict[str, bool] = {}
        for constraint in self._bounds():
            name = re.sub(r"\[+[^][]*\]+", "[...]", named(constraint))
            name = re.sub(r"(?<![\w)\]])\[\.\.\.\]", "...", name)
            name = re.sub(r"(?<![\w.])(?!0\b(?!\.))\d[\d.]*(e[-+]\d+)?", "...", name)
            while name in bounds:
                name += "'"
            bounds[name] = self._is_pressed(constraint)
        return bounds

    def idle_places(self, units: list[Quantity]) -> list[Quantity]:
        """The primal's places that were not tilted and had no effect: a dual could ignore them."""
        solutions = [self.primal.optimum, *(first for first, _ in self.points)]
        tilted = [link.multiplier for link in self.links]
        written = {id(place.written) for multiplier in tilted for place in multiplier.parts}
        return [
            unit
            for unit in units
            if id(unit.parts[0].written) not in written and not self._acts(unit, solutions)
        ]

    def _acts(self, unit: Quantity, solutions: list[Solved]) -> bool:
        place, rows, form = unit.parts[0], unit.matrix.indices, self.primal.form
        if place.kind in ("loss", "cone"):
            forces = np.array([solved.z[rows] for solved in solutions])
            varies = np.ptp(forces, axis=0).max() > 1e-4 * max(abs(forces).max(), self.tilts.unit)
            return bool(
                varies or (place.kind == "cone" and abs(forces).max() > 1e-4 * self.tilts.unit)
            )
        if not isinstance(place.constraint, INEQUALITIES):
            return True
        for solved in solutions:
            x = solved.x[: len(form.c)]
            slacks, limits = (form.b - form.A @ x)[rows], np.abs(form.b[rows])
            near = 1e-3 * np.where(limits, limits, np.abs(x).max())
            binds = (solved.z[rows] > 1e3 * np.abs(slacks)) | (slacks <= near)
            # Under a far tilt the value is so large that a row may bind and not be noticed.
            is_near = abs(solved.value) <= 1e3 * size_of(solutions[0], solutions[0])
            if (binds & (is_near | (solved.z[rows] * near > 1e-6 * abs(solved.value)))).any():
                return True
        return False

    def slackness(self) -> float:
        """Of the primal's solution and the dual's, in the rows that are linked one to one."""
        first, second = self.primal.optimum, self.dual.optimum
        single = np.diff(self.priced.indptr) == 1
        products = (self.priced @ self.primal.slacks(first)) * (self.pick @ second.x + self.offset)
        return float(np.abs(products[single]).sum() / size_of(first, second))
