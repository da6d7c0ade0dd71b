"""The scale of each constraint, by which its violation is judged.

A constraint's own terms will not do: those of `x >= 0` vanish where it binds, and those of
`x - y >= 1` may be huge and cancel. So each variable gets a unit from the constants of the
constraints that bind it, and a constraint's scale is its constant plus its terms at those units.
Rescaling a constraint or a variable changes no verdict, and a far bound lends nothing its size.
"""

from typing import NamedTuple

import numpy as np

ROUNDING = 2e-15  # of a sum, relative to its terms
BINDING = 1e-3  # the most slack of a row that binds, relative to its terms
_LONGEST_CHAIN = 8  # of constraints without a constant, through which a unit is handed on


class Entries(NamedTuple):
    """The magnitudes of a matrix's nonzero entries, and their places."""

    rows: np.ndarray
    columns: np.ndarray
    sizes: np.ndarray
    shape: tuple[int, int]

    def times(self, vector: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows, self.sizes * vector[self.columns], self.shape[0])

    def transposed(self) -> "Entries":
        return Entries(self.columns, self.rows, self.sizes, self.shape[::-1])

    def _ratios(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counted = levels[self.rows] > 0
        return self.columns[counted], levels[self.rows[counted]] / self.sizes[counted]

    def least(self, levels: np.ndarray) -> np.ndarray:
        """The least value at which each variable's term reaches some row's positive level."""
        least = np.full(self.shape[1], np.inf)
        np.minimum.at(least, *self._ratios(levels))
        return least

    def median(self, levels: np.ndarray) -> np.ndarray:
        """The lower median of those values, which no stray large or small number can move."""
        columns, ratios = self._ratios(levels)
        counts = np.bincount(columns, minlength=self.shape[1])
        middles = (np.cumsum(counts) - counts + (counts - 1) // 2)[counts > 0]
        median = np.full(self.shape[1], np.inf)
        median[counts > 0] = ratios[np.lexsort((ratios, columns))[middles]]
        return median


class Scales:
    """The scales of some affine rows at a point.

    Parameters
    ----------
    entries : Entries
        The rows' coefficients.
    constants, terms : ndarray
        The magnitude of each row's constant, and the summed magnitudes of its other terms.
    binding : ndarray of bool
        The rows that are not slack.
    seeds : ndarray
        Units, or zero, for the variables that no constant reaches.

    Attributes
    ----------
    units : ndarray
        Each variable's unit, or zero if nothing gives it one.
    reached : ndarray of bool
        The variables whose unit comes from a constant.
    """

    def __init__(
        self,
        entries: Entries,
        constants: np.ndarray,
        terms: np.ndarray,
        binding: np.ndarray,
        seeds: np.ndarray,
    ) -> None:
        self.entries, self.constants, self.terms = entries, constants, terms
        constants = np.where(constants > 5 * ROUNDING * terms, constants, 0.0)
        self.anchors = constants * binding
        # No variable is coarser than a constraint that would notice it.
        self.coarsest = entries.least(np.where(constants, constants + terms, 0.0))
        self.units = np.zeros(entries.shape[1])
        self._spread()
        if not self.units.all():  # slack rows will do, if their constants are not far
            felt = constants * (terms > BINDING * constants) * (entries.times(self.units) == 0)
            self.anchors = np.maximum(self.anchors, felt)
            self._spread()
        self.reached = self.units > 0
        if (seeded := ~self.reached & (seeds > 0)).any():
            self.units[seeded] = np.minimum(seeds, self.coarsest)[seeded]
            self._spread()

    def _spread(self) -> None:
        entries = self.entries
        for _ in range(_LONGEST_CHAIN):
            if self.units.all():
                return
            levels = self.anchors + entries.times(self.units)
            noticed = entries.least((levels + self.terms) * (levels > 0))
            if not (new := (self.units == 0) & (noticed < np.inf)).any():
                return
            self.units[new] = np.min([entries.median(levels), noticed, self.coarsest], axis=0)[new]

    @property
    def anchored(self) -> np.ndarray:
        """The variables that stand beside a constant in a binding row."""
        return self.entries.least(self.anchors) < np.inf

    @property
    def swamped(self) -> np.ndarray:
        """The rows whose terms are so large that rounding might hide a contradiction."""
        return (self.constants > 0) & (self.terms > 1e9 * self.constants)

    def spans(self) -> np.ndarray:
        """How far each variable may go before it matters as much as the rest of a binding row."""
        levels = (self.anchors + self.entries.times(self.units)) * (self.anchors > 0)
        spans = self.entries.least(levels)
        return np.where(spans < np.inf, spans, self.units)

    def of_rows(self, otherwise: np.ndarray) -> np.ndarray:
        """`otherwise` has a size for each variable that lacks a unit."""
        units = np.where(self.units > 0, self.units, np.minimum(otherwise, self.coarsest))
        return self.constants + self.entries.times(units)

    def residual(self, violations: np.ndarray, otherwise: np.ndarray) -> float:
        """The worst violation, beyond what rounding explains, relative to its row's scale."""
        excess = np.maximum(violations - ROUNDING * self.terms, 0.0)
        return float(np.max(excess / (self.of_rows(otherwise) + 1e-300), initial=0.0))
