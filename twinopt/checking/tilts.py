"""A problem compiled once, then solved under many tilts.

Let g be the Lagrangian dual function of some constraints c(x) <= 0. For any centre p,

    max_a  g(a) - |a - p|^2 / (2 step)  =  min_{x, u}  f(x) + p'u + step/2 |u|^2   s.t.  c(x) <= u

and two closed concave functions for which the left side agrees at every p are the same, domains
included. So a dual can be compared with its primal anywhere, and not only at the optimum.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.attributes import attributes_of, with_explicit_bounds
from twinopt.solvers import Certificate
from twinopt.solvers.cones import ConicForm
from twinopt.solvers.conic import solve_conic
from twinopt.solvers.route import ConicResult
from twinopt.solvers.settings import Settings

PRECISE = Settings("CLARABEL", tol=1e-7)
_USABLE = 1e-5  # a solution this good still counts, with a wider allowance
INEQUALITIES = (cp.constraints.Inequality, cp.NonNeg, cp.NonPos)
_ELEMENTWISE = (*INEQUALITIES, cp.constraints.Equality, cp.Zero)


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


class Compiled:
    """A problem in conic form, with the place there of each variable and constraint.

    Nothing is written to the problem's own variables and constraints.
    """

    def __init__(self, problem: cp.Problem) -> None:
        self.problem = with_explicit_bounds(cp.Problem(problem.objective, problem.constraints))
        self.form = form = ConicForm(self.problem)
        places = form.unpack("Solved", np.arange(len(form.c)) + 0.0, np.arange(len(form.b)) + 0.0)
        self.columns = {
            variable: np.ravel(places.primal_vars[variable.id]).astype(int)
            for variable in self.problem.variables()
            if not attributes_of(variable)
        }
        self.rows = {
            constraint: np.ravel(places.dual_vars[constraint.id]).astype(int)
            for constraint in self.problem.constraints
            if isinstance(constraint, _ELEMENTWISE) and constraint.id in places.dual_vars
        }
        self.optimum = Variant(form).solve()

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


class RelaxedPrimal:
    """The right side above: the primal, with these rows allowed to give way at a price.

    With a matrix `net`, the tilt acts on `net @ a` in place of a.
    """

    def __init__(self, primal: Compiled, rows: np.ndarray, step: float, net: Any = None) -> None:
        self.form = form = primal.form
        give = _picking(rows, -np.ones(len(rows)), len(form.b), net).T
        self.A = sp.hstack([form.A, give], format="csc")
        self.P = sp.block_diag([form.P, step * sp.eye_array(give.shape[1])], format="csc")

    def solve(self, centre: np.ndarray) -> Solved:
        return Variant(self.form, A=self.A, P=self.P, c=np.append(self.form.c, centre)).solve()


class PulledDual:
    """The left side above, negated. The multipliers are `scale * x[columns]`."""

    def __init__(
        self, dual: ConicForm, columns: np.ndarray, scale: np.ndarray, step: float, net: Any = None
    ) -> None:
        self.form, self.step, self.pick = dual, step, _picking(columns, scale, len(dual.c), net)
        self.P = sp.csc_array(dual.P + self.pick.T @ self.pick / step)

    def solve(self, centre: np.ndarray) -> Solved:
        c = self.form.c - centre @ self.pick / self.step
        offset = self.form.offset + centre @ centre / (2 * self.step)
        return Variant(self.form, P=self.P, c=c, offset=offset).solve()


def _picking(places: np.ndarray, scale: np.ndarray, width: int, net: Any) -> sp.csr_array:
    pick = sp.csr_array((scale, places, np.arange(len(places) + 1)), (len(places), width))
    return pick if net is None else sp.csr_array(net @ pick)


def netting(primal: Compiled, rows: np.ndarray) -> sp.csr_array | None:
    """The map that nets the multipliers of rows which pull in opposite directions, if any do.

    The two sides of a tube or of a pinball loss reach the solution only through their net force.
    So valid duals differ in what they allow the two to be at once: the textbook's dual of support
    vector regression has `alpha <= C, beta <= C` where a shared slack gives `alpha + beta <= C`.
    """
    form = primal.form
    lines = sp.csr_array(form.A)[rows][:, np.flatnonzero(form.c == 0)].toarray()  # slacks aside
    lengths = np.linalg.norm(lines, axis=1)
    units = lines / np.where(lengths, lengths, 1)[:, None]
    cosines = units @ units.T
    opposed = np.flatnonzero(cosines.min(axis=1) < 1e-12 - 1)
    if not len(opposed):
        return None
    leaders, gains = np.arange(len(rows)), np.ones(len(rows))
    leaders[opposed] = (np.abs(cosines[opposed]) > 1 - 1e-12).argmax(axis=1)
    gains[opposed] = (cosines[opposed, leaders[opposed]] * lengths[opposed]) / lengths[
        leaders[opposed]
    ]
    return sp.csr_array((gains, (np.unique(leaders, return_inverse=True)[1], np.arange(len(rows)))))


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

    def __init__(self, primal: Compiled, dual: Compiled, rows: np.ndarray) -> None:
        self.optimal = primal.optimum.z[rows]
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
