"""A problem compiled once, then solved under many tilts.

Let g be the Lagrangian dual function of some constraints c(x) <= 0. For any centre p,

    max_a  g(a) - |a - p|^2 / (2 step)  =  min_{x, u}  f(x) + p'u + step/2 |u|^2   s.t.  c(x) <= u

and two closed concave functions for which the left side agrees at every p are the same, domains
included. So a dual can be compared with its primal anywhere, and not only at the optimum.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.attributes import attributes_of, with_explicit_bounds
from twinopt.checking.opening import opened
from twinopt.numerics.caching import cached
from twinopt.solvers import Certificate
from twinopt.solvers.cones import ConicForm
from twinopt.solvers.conic import solve_conic
from twinopt.solvers.route import ConicResult
from twinopt.solvers.settings import Settings

PRECISE = Settings("CLARABEL", tol=1e-7)
_USABLE = 1e-5  # a solution this good still counts, with a wider allowance
_FIRM_RADII = (1.0, 0.03, 0.1, 1.0, 10.0, 0.003, 0.3)  # in units of the reach


class Solved(NamedTuple):
    """A solution in conic coordinates. `value` is that of the minimisation."""

    certificate: Certificate
    value: float
    x: np.ndarray
    z: np.ndarray
    typical: float  # below a small part of this, a value is rounding


class Variant(ConicForm):
    """A conic form with some of its numbers changed. Its solution stays in conic coordinates."""

    def __init__(self, form: ConicForm, **changes: Any) -> None:
        vars(self).update(vars(form.changed(sense=1.0, **changes)))

    def unpack(self, status: str, x: Any = None, z: Any = None) -> Any:
        return x, z

    def solve(self) -> Solved:
        certificate, (x, z) = solve_conic(self, PRECISE)
        vanishes = not self.c.any() and certificate.primal - self.offset < 1e-10
        if vanishes and certificate.primal_residual <= PRECISE.tol:
            # No relative gap is small at a value of zero, but no sum of squares is lower.
            certificate = replace(certificate, gap=0.0, dual_residual=0.0)
        if certificate.error <= _USABLE:
            certificate = replace(certificate, status="optimal")
        typical = np.abs(self.c).max(initial=0) * np.abs(self.b).max(initial=0) + abs(self.offset)
        return Solved(certificate, certificate.primal, x, z, typical)

    def solve_beside(self, size: float) -> Solved:
        """No relative gap is small beside an optimum of zero, so a new variable gains `size`."""
        solved = Variant(
            self,
            A=sp.hstack([self.A, sp.csc_array((len(self.b), 1))], format="csc"),
            P=sp.block_diag([self.P, [[2 * size]]], format="csc"),
            c=np.append(self.c, -2 * size),
        ).solve()
        if not solved.certificate.ok:
            return solved
        return solved._replace(value=solved.value + size, x=solved.x[:-1], typical=1e4 * size)


class Compiled:
    """A problem in conic form, with the place there of each variable and constraint.

    Nothing is written to the problem's own variables and constraints.

    Attributes
    ----------
    problem : cvxpy.Problem
        As it was given, but for its variables' bounds, which are constraints.
    places : list of Place
        What a dual may price. A problem that is compiled `as_dual` has none.
    """

    def __init__(self, problem: cp.Problem, as_dual: bool = False) -> None:
        self.problem = with_explicit_bounds(cp.Problem(problem.objective, problem.constraints))
        stated, places = (self.problem, []) if as_dual else opened(self.problem)
        self.form = form = _without_rounding(ConicForm(stated))
        # Unpacking ones and then positions shows where each entry lies, and with what gain.
        ones, numbered = (
            form.unpack("Solved", fill(len(form.c)) + 0.0, fill(len(form.b)) + 0.0)
            for fill in (np.ones, np.arange)
        )
        self.columns = {
            variable: _positions(ones.primal_vars[variable.id], numbered.primal_vars[variable.id])
            for variable in sorted(self.problem.variables(), key=lambda variable: variable.id)
            if attributes_of(variable) <= {"symmetric", "PSD", "NSD"} and variable.size
        }
        self.rows = {
            constraint: _positions(ones.dual_vars[constraint.id], numbered.dual_vars[constraint.id])
            for constraint in stated.constraints
            if constraint.size and np.isrealobj(ones.dual_vars.get(constraint.id, 1j))
        }
        self.places = [place for place in places if place.constraint in self.rows]
        self.tilted: dict[bytes, Solved] = {}  # kept, as several duals meet one primal

    @cached
    def optimum(self) -> Solved:
        solved = Variant(self.form).solve()
        if solved.certificate.status in ("inaccurate", "failed") and solved.typical:
            lowered = Variant(self.form).solve_beside(1e-2 * solved.typical)
            return lowered if lowered.certificate.ok else solved
        return solved

    def entries(self, variables: Iterable[cp.Variable]) -> sp.csr_array:
        """The map from the conic variable to these variables' entries, one after another."""
        columns = {variable.id: columns for variable, columns in self.columns.items()}
        return picking(np.concatenate([columns[v.id] for v in variables]), len(self.form.c))

    def result(self, solved: Solved) -> ConicResult:
        """A solution in terms of the problem's variables and constraints."""
        found = self.form.unpack("Solved", solved.x[: len(self.form.c)], solved.z)
        return ConicResult(solved.certificate, self.problem, found)

    def slacks(self, solved: Solved) -> np.ndarray:
        return self.form.b - self.form.A @ solved.x

    def has_a_faint_term(self) -> bool:
        """Whether some square, such as a tiny ridge, is lost beside the rest of the objective."""
        weights = self.form.P.diagonal()
        largest = np.abs(np.append(weights, self.form.c)).max()
        return bool(((weights > 0) & (weights < 1e-5 * largest)).any())

    def is_ill_conditioned(self, flatness: float = 1e-6) -> bool:
        """Whether some direction is so nearly flat that a solver may stop short and not know."""
        form = self.form
        if form.A.shape[0] * form.A.shape[1] > 2_000_000:
            return False
        values, axes = np.linalg.eigh(form.P.toarray())
        curved = values > 1e-13 * values.max()
        matrix = np.vstack([form.A.toarray(), np.sqrt(values[curved, None]) * axes.T[curved]])
        sizes = np.linalg.svd(matrix, compute_uv=False)
        return bool(((sizes > 1e-14 * sizes[0]) & (sizes < flatness * sizes[0])).any())


def _without_rounding(form: ConicForm) -> ConicForm:
    """What is left where a product such as `null @ G.T` cancels is no constraint."""
    A = sp.csc_array(form.A, copy=True)
    sizes, is_equality = np.abs(A.data), A.indices < form.dims.zero
    A.data[is_equality & (sizes < 4e-15 * min(sizes.max(initial=0), 1.0))] = 0
    A.eliminate_zeros()
    return form.changed(A=A)


def _positions(ones: Any, numbered: Any) -> np.ndarray:
    gains, scaled = (
        np.concatenate([np.ravel(part) for part in (value if isinstance(value, list) else [value])])
        for value in (ones, numbered)
    )
    return np.rint(scaled / np.where(gains, gains, 1)).astype(int)


def picking(positions: np.ndarray, width: int) -> sp.csr_array:
    starts = np.arange(len(positions) + 1)
    return sp.csr_array((np.ones(len(positions)), positions, starts), (len(positions), width))


class Tilt(NamedTuple):
    centre: np.ndarray
    step: float


def relaxed(primal: Compiled, priced: sp.csr_array, tilt: Tilt) -> Solved:
    """The right side above. The multipliers are `priced @ z`, and their rows may give way."""
    key = b"".join(
        np.asarray(part).tobytes() for part in (priced.data, priced.indices, priced.indptr, *tilt)
    )
    if key not in primal.tilted:
        form = primal.form
        A = sp.hstack([form.A, -priced.T], format="csc")
        P = sp.block_diag([form.P, tilt.step * sp.eye_array(len(tilt.centre))], format="csc")
        primal.tilted[key] = Variant(form, A=A, P=P, c=np.append(form.c, tilt.centre)).solve()
    return primal.tilted[key]


def pulled(dual: ConicForm, pick: sp.csr_array, tilt: Tilt) -> Variant:
    """The left side above, negated. The multipliers are `pick @ x`."""
    centre, step = tilt
    return Variant(
        dual,
        P=sp.csc_array(dual.P + pick.T @ pick / step),
        c=dual.c - centre @ pick / step,
        offset=dual.offset + centre @ centre / (2 * step),
    )


def size_of(primal: Solved, dual: Solved) -> float:
    """What a difference of the two values is relative to."""
    size = float(np.nanmax([abs(primal.value), abs(dual.value), 1e-4 * primal.typical]))
    return size if size > 1e-10 else 1e-4  # an optimum of zero has no size of its own


def agree(primal: Solved, dual: Solved, leeway: float = 1) -> bool | None:
    """Whether the optima are equal; None if either is not certified."""
    if not (primal.certificate.ok and dual.certificate.ok):
        return None
    error = primal.certificate.error + dual.certificate.error
    allowance = (2e-6 + 20 * error) * size_of(primal, dual) + 1e-10 * dual.typical + 1e-10
    return bool(abs(primal.value + dual.value) <= leeway * allowance)


class Tilts:
    """Centres on all sides of the true multipliers: near, and beyond every bound."""

    def __init__(self, primal: Compiled, dual: Compiled, priced: sp.csr_array) -> None:
        self.optimal = priced @ primal.optimum.z
        size = size_of(primal.optimum, primal.optimum)
        limits = np.abs(np.concatenate([primal.form.c, dual.form.b, [0]])).max()
        self.unit = np.abs(self.optimal).max()
        if self.unit < 1e-8 * (limits or 1):
            self.unit = limits or 1.0
            size = max(size, self.unit)
        self.reach = max(10 * self.unit, 3 * min(limits, 1e6 * self.unit))
        self.step = self.unit**2 / size / 4  # short enough for a solution to follow its centre

    def centres(self, pairs: int, keep_ties: bool = False) -> list[np.ndarray]:
        """With `keep_ties`, multipliers that are equal at the optimum move together."""
        order = np.argsort(self.optimal)
        apart = np.diff(self.optimal[order], prepend=-np.inf) > 2e-3 * self.unit
        leaders = order[apart][np.cumsum(apart) - 1][np.argsort(order)] if keep_ties else ...
        random = np.random.default_rng(len(self.optimal))
        centres = []
        for radius in np.geomspace(self.unit / 2, self.reach, pairs):
            signs = random.choice([-1, 1], len(self.optimal))
            shift = radius * signs * random.uniform(0.4, 1.6, len(signs))
            centres += [(self.optimal + shift)[leaders], (self.optimal - shift)[leaders]]
        return centres

    def usual(self, keep_ties: bool = False) -> list[Tilt]:
        """Three pairs. The farthest come first, as most faults show there."""
        return [Tilt(centre, self.step) for centre in self.centres(3, keep_ties)[::-1]]

    def firm(self) -> Iterator[Tilt]:
        """Pairs with so short a step that the solution goes as far as its domain allows."""
        random, size = np.random.default_rng(0), len(self.optimal)
        for number in count():
            # Every other pair moves a few entries only, which reaches other faces of the domain.
            moved = random.permutation(size) < (size if number % 2 == 0 else max(size // 8, 1))
            shift = self.reach * moved * random.choice([-1, 1], size) * random.uniform(1, 2, size)
            shift *= _FIRM_RADII[number % len(_FIRM_RADII)]
            yield from (self.firmly(self.optimal + sign * shift) for sign in (1, -1))

    def firmly(self, centre: np.ndarray) -> Tilt:
        return Tilt(centre, self.step / 300)
