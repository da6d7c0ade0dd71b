"""The duality gap and the residuals of a point and its multipliers, from the conic form alone."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from twinopt.numerics.caching import cached
from twinopt.numerics.linalg import squared_norms
from twinopt.solvers.certificate import Certificate, gap_floor, objective_scale
from twinopt.solvers.cones import ConicForm
from twinopt.solvers.scales import BINDING, ROUNDING, Entries, Scales

_ZEROING_ROUNDS = 3  # each zeroes the variables that the last one left in violation
_EPSILON = np.finfo(float).eps


class Candidate:
    """A point x with multipliers z. Each cone is judged by its tangent at x, as one more row."""

    def __init__(self, form: ConicForm, x: np.ndarray, z: np.ndarray) -> None:
        self.form, self.x, self.z = form, x, z
        self.slack, self.curved = form.b - form.A @ x, form.P @ x
        self.tangents = form.tangents(self.slack)
        self.margins = self.tangents @ self.slack
        matrix = sp.coo_array(self.tangents @ form.A)
        matrix.eliminate_zeros()
        entries = Entries(matrix.row, matrix.col, np.abs(matrix.data), matrix.shape)
        constants, terms = np.abs(self.tangents @ form.b), entries.times(np.abs(x))
        self.binding = self.margins <= BINDING * (constants + terms)
        self.pulls, ridge = np.abs(form.c) + abs(form.A).T @ np.abs(z), form.P.diagonal()
        seeds = np.where(ridge > 0, self.pulls / ridge, 0.0) * form.c.any()
        self.scales = Scales(entries, constants, terms, self.binding, seeds)
        self.spans = self.scales.spans()
        self.primal = x @ self.curved / 2 + form.c @ x
        self.dual = -x @ self.curved / 2 - form.b @ z

    @cached
    def scale(self) -> float:
        form, sizes = self.form, np.abs(self.x)
        linear, squares = np.abs(form.c) * self.spans, form.P.diagonal() * self.spans**2 / 2
        floor = gap_floor(linear, squares, self.scales.anchored)
        # An optimum whose terms cancel is no more exact than their rounding.
        if form.c.any():
            cancelled = min(self.x @ self.curved, -form.c @ self.x)
            rounding = max(1e-9 * np.abs(form.c) @ sizes, 1e-7 * cancelled)
        else:
            rounding = 1e-8 * sizes @ (abs(form.P) @ sizes)
        values = (self.primal + form.offset, self.dual + form.offset)
        return objective_scale(*values, form.offset, max(floor, rounding))

    @cached
    def reach(self) -> np.ndarray:
        """How far each variable may go before it costs as much as the whole objective."""
        form = self.form
        return np.minimum(self.scale / np.abs(form.c), np.sqrt(self.scale / form.P.diagonal()))

    def _primal_residual(self) -> float:
        # Within a cone, terms may cancel so far that its margin is lost in their rounding.
        sizes = abs(self.tangents) @ (np.abs(self.form.b) + abs(self.form.A) @ np.abs(self.x))
        violations = _EPSILON * sizes - self.margins
        otherwise = np.maximum(np.abs(self.x), np.where(self.reach < np.inf, self.reach, 0.0))
        # A loss such as pos(u)^3 has no scale where it vanishes, so it takes that of the others.
        # Its violation breaks no constraint of the problem, and what it saves counts in the gap.
        losses = abs(self.tangents) @ self.form.of_objective > 0
        if losses.any():
            own = self.scales.of_rows(otherwise)[losses]
            violations[losses] *= own / (own.max() + 1e-300)
        return self.scales.residual(violations, otherwise)

    def _dual_residual(self, stationarity: np.ndarray) -> float:
        """Each variable's pull is judged by its terms, or by what it could gain if they vanish."""
        form, sizes = self.form, np.abs(self.x)
        terms = self.pulls + abs(form.P) @ sizes
        distances = np.maximum(sizes, self.spans)
        # A variable with a cost of its own may gain from however far away.
        gains = np.where(distances > 0, self.scale / distances, 0.0) * np.where(form.c, 1e-8, 1.0)
        floor = gains + np.sqrt(self.scale * form.P.diagonal())
        return float(np.max(stationarity / (terms + floor + 1e-300), initial=0.0))

    def _blur(self) -> float:
        """What the rounding of a Gram matrix leaves open, be it P or factored into A."""
        form, ridge = self.form, self.form.P.diagonal()
        blur = ridge @ self.x**2
        if form.holds_kernel_factor:
            plain = (ridge > 0) & (form.c == 0)  # a cost may cancel the multipliers row by row
            blur += (self.z**2 @ form.A.power(2))[plain] @ (1 / ridge[plain])
        return _EPSILON * blur

    def certificate(self, solver: str, tol: float, unit: float = 1.0) -> Certificate:
        """`unit` is that of the form's objective."""
        form = self.form
        stationarity = np.abs(self.curved + form.c + form.A.T @ self.z)
        # A residual moves the optimum by about its product with the opposite variable.
        prices = np.abs(self.tangents @ self.z) / squared_norms(self.tangents)
        broken = np.maximum(-self.margins, 0) @ prices
        gap = max(abs(self.primal - self.dual), broken, stationarity @ np.abs(self.x))
        errors = (
            (gap + self._blur()) / self.scale,
            self._primal_residual(),
            self._dual_residual(stationarity),
        )
        values = unit * form.sense * (np.array([self.primal, self.dual]) + form.offset)
        return Certificate.judged(solver, (*values, unit * self.scale), errors, tol)


def candidates(form: ConicForm, x: np.ndarray, z: np.ndarray) -> Iterator[Candidate]:
    """A solver's answer, and then with exact zeros for what may be its noise.

    No relative error is small beside an optimum of zero, unless it is exactly zero.
    """
    costless = not (form.c.any() or form.P.count_nonzero())
    given = Candidate(form, _within_bounds(form, x), _into_dual_cones(form, z * (not costless)))
    yield given
    x, z = given.x, given.z
    if not form.c.any():
        yield Candidate(form, x, 0 * z)
        yield Candidate(form, np.where(form.P.diagonal(), 0.0, x), 0 * z)
    pressed = abs(given.tangents).T @ (given.binding | (given.scales.constants == 0)) > 0
    z, latest = _into_dual_cones(form, z * pressed), given
    noise = (form.c != 0) | (form.P.diagonal() != 0)
    for _ in range(_ZEROING_ROUNDS):
        noise |= latest.scales.entries.transposed().times(latest.margins < 0) > 0
        zeroed = np.where(noise & ~given.scales.reached, 0.0, x)
        # Where a variable's pulls do not balance at all, they too are noise.
        pulls = form.P @ zeroed + form.c + form.A.T @ z
        unbalanced = (np.abs(pulls) > 1e-3 * latest.pulls) & (form.c == 0)
        z = _into_dual_cones(form, z * (abs(form.A) @ unbalanced == 0))
        if latest is not given and np.array_equal(zeroed, latest.x) and not unbalanced.any():
            break
        yield (latest := Candidate(form, zeroed, z))


def _within_bounds(form: ConicForm, x: np.ndarray) -> np.ndarray:
    """So that a root or a logarithm of the point has a value."""
    rows = slice(form.dims.zero, form.dims.zero + form.dims.nonneg)
    matrix, x = sp.csr_array(form.A)[rows], x.copy()
    matrix.eliminate_zeros()
    single = np.flatnonzero(np.diff(matrix.indptr) == 1)
    columns, gains = matrix.indices[matrix.indptr[single]], matrix.data[matrix.indptr[single]]
    limits = form.b[rows][single] / gains
    np.minimum.at(x, columns[gains > 0], limits[gains > 0])
    np.maximum.at(x, columns[gains < 0], limits[gains < 0])
    return x


def _into_dual_cones(form: ConicForm, z: np.ndarray) -> np.ndarray:
    """Multipliers outside their cones bound nothing. Those that stay outside become zero."""
    for _ in range(8):
        tangents = form.tangents(z, dual=True)
        excess = -(tangents @ z)
        if not (outside := excess > ROUNDING * (abs(tangents) @ np.abs(z))).any():
            return z
        z = z + tangents.T @ (outside * excess / squared_norms(tangents))
    tangents = form.tangents(z, dual=True)
    outside = -(tangents @ z) > 1e-10 * (abs(tangents) @ np.abs(z))
    touched, z = abs(tangents).T @ outside > 0, z.copy()
    for _, rows, _ in form.cones():
        z[rows[touched[rows].any(axis=1)]] = 0
    return z
