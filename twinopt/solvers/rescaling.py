"""The same conic form in other units, for solvers whose thresholds suit numbers near one."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

from twinopt.numerics.caching import cached
from twinopt.solvers.cones import ConicForm

_ROUNDS = 12  # of reweighting, which turns least squares into a median


class Frame:
    """A conic form in some units, and the way back to the problem's own."""

    def __init__(self, form: ConicForm) -> None:
        self.form, self.unit = form, 1.0  # of the objective
        self.steps: list[tuple[np.ndarray, Any]] = []

    def original(self, x: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for units, rows in reversed(self.steps):
            x, z = units * x, rows(z)
        return x, self.unit * z

    def rescaled(self, units: np.ndarray, cost: float | None = None) -> "Frame":
        """With these units for the variables and the objective, and rows of size one."""
        form, columns = self.form, sp.diags_array(units)
        turn, ties = _symmetries(form)
        A, b = turn @ form.A @ columns, turn @ form.b
        sizes = np.maximum(abs(A).max(axis=1).toarray().ravel(), np.abs(b)) if len(b) else b
        factors = np.exp(-ties @ np.log(np.where(sizes, sizes, 1.0)))
        gains = sp.dia_array((factors[None], [0]), turn.shape)
        P, c = columns @ form.P @ columns, units * form.c
        cost = cost or max(np.abs(c).max(), P.diagonal().max()) or 1.0
        numbers = {"A": sp.csc_array(turn @ (gains @ A)), "b": turn @ (gains @ b), "c": c / cost}
        frame = Frame(form.changed(**numbers, P=sp.csc_array(P / cost), offset=form.offset / cost))
        frame.unit = self.unit * cost
        frame.steps = [*self.steps, (units, lambda z: turn @ (gains @ (turn @ z)))]
        return frame

    @cached
    def far_rows(self) -> np.ndarray:
        """The bounds that are a million times as far as another constant, or as one."""
        form, sizes = self.form, abs(self.form.A) @ np.ones(len(self.form.c))
        distances = form.b / np.where(sizes, sizes, np.inf)
        nearest = np.abs(distances).min(initial=1.0, where=distances != 0)
        bounds = np.arange(len(sizes)) - form.dims.zero
        return (distances > 1e6 * nearest) & (bounds >= 0) & (bounds < form.dims.nonneg)

    @cached
    def balanced(self) -> "Frame":
        return self.rescaled(_balancing_units(self.form))

    def widened(self) -> "Frame | None":
        """In the units of the nearest bound that is too far to be seen in these, if any is."""
        form = self.form
        sizes = abs(form.A) @ np.ones(len(form.c))
        far = (sizes > 0) & (np.abs(form.b) > 1e3 * sizes)
        if not far.any():
            return None
        return self.rescaled(np.full(len(form.c), (np.abs(form.b[far]) / sizes[far]).min()))


def _symmetries(form: ConicForm) -> tuple[sp.csr_array, sp.csr_array]:
    """How rows may be rescaled and keep their cones: `turn` them, scale them, and turn them back.

    The logarithms of the scales must lie in the range of `ties`. cvxpy writes a square's bound
    `v'v <= pq` as a second-order cone on p + q, p - q and 2v; turned, p and q scale apart.
    """
    height = len(form.b)
    turn, data = sp.lil_array(sp.eye_array(height)), sp.hstack([form.A, form.b[:, None]]).tocsr()
    ties: list[tuple[Any, Any, Any]] = [(np.arange(0), np.arange(0), 0.0)]
    for kind, rows, parameter in form.cones():
        if kind == "soc" and rows.shape[1] > 2:
            turned = abs(abs(data[rows[:, 0]]) - abs(data[rows[:, 1]])).sum(axis=1).ravel() == 0
            p, q, v = rows[turned, 0], rows[turned, 1], rows[turned, 2:]
            turn[p, p] = turn[p, q] = turn[q, p] = 0.5**0.5
            turn[q, q] = -(0.5**0.5)
            ties += [(p, p, 1.0), (q, q, 1.0), (v, p[:, None], 0.5), (v, q[:, None], 0.5)]
            rows = rows[~turned]
        if kind == "psd":
            column, row = np.tril_indices(parameter)
            diagonal = rows[0, row == column]
            ties += [(rows[0], diagonal[row], 0.5), (rows[0], diagonal[column], 0.5)]
        elif kind == "power":
            ties += [(rows[0, :-1], rows[0, :-1], 1.0), (rows[0, -1], rows[0, :-1], parameter)]
        elif kind == "exp":
            ties.append((rows[:, :, None], rows[:, None, 1:], 0.5))
        else:
            ties.append((rows, rows[:, :1], 1.0))
    flat = [[np.ravel(part) for part in np.broadcast_arrays(*tie)] for tie in ties]
    followers, leaders, shares = map(np.concatenate, zip(*flat, strict=True))
    return sp.csr_array(turn), sp.csr_array((shares, (followers, leaders)), (height, height))


def _balancing_units(form: ConicForm) -> np.ndarray:
    """Units in which the data's typical entry is one, after Curtis and Reid (1972).

    It is a robust regression of the entries' logarithms on their rows and columns. An inequality's
    constant counts little where it is too large, since it may be a far bound.
    """
    turn, ties = _symmetries(form)
    height, width = form.A.shape
    blocks = [[turn @ form.A, (turn @ form.b)[:, None]], [form.c[None], None]]
    data = sp.coo_array(
        sp.block_array([[sp.coo_array(b) if b is not None else b for b in row] for row in blocks])
    )
    data.eliminate_zeros()
    rows, columns = data.coords
    curved = np.flatnonzero(form.P.diagonal())
    on_rows = sp.block_diag([ties, [[1.0]]], format="csr")
    on_columns = sp.eye_array(width + 1, width, format="csr")  # the constants have no unit
    design = sp.block_array(
        [
            [on_columns[columns], on_rows[rows]],
            [2 * on_columns[curved], on_rows[np.full(len(curved), height)]],
        ],
        format="csr",
    )
    logs = np.log(np.concatenate([np.abs(data.data), form.P.diagonal()[curved]]))
    bounds = np.append((columns == width) & (rows >= form.dims.zero), np.zeros(len(curved), bool))
    costs = np.append(rows == height, np.ones(len(curved), bool))
    trust = np.where(costs, 0.1, 1.0)  # terms of an objective may well differ in size
    weights, shifts = trust * np.where(bounds, 0.1, 1.0), np.zeros(design.shape[1])
    for _ in range(_ROUNDS):
        weighted = sp.diags_array(weights) @ design
        normal = design.T @ weighted + 1e-9 * sp.eye_array(len(shifts))
        jacobi = sp.diags_array(1 / normal.diagonal())
        shifts, _ = cg(normal, -logs @ weighted, shifts, rtol=1e-7, maxiter=200, M=jacobi)
        misses = logs + design @ shifts
        weights = trust * np.where(bounds & (misses > 2), 0.01, 1.0) / np.maximum(np.abs(misses), 1)
    return np.exp(shifts[:width])
