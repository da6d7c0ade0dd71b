"""The dual of any convex problem, through its conic form.

minimise x'Px/2 + c'x  with b - Ax in K        maximise -u'Pu/2 - b'z  with z in K*,
                                                        Pu + c + A'z = 0
"""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.affine import selection_matrix
from twinopt.blocks.attributes import with_explicit_bounds
from twinopt.duality.cone_reader import shaped
from twinopt.duality.lagrangian import flat, names_in, total, unused
from twinopt.solvers.checks import check_convex
from twinopt.solvers.cones import ConicForm, membership

_LETTERS = {"zero": "nu", "nonneg": "lambda", "psd": "Lambda"}


class ConicDual:
    """Has the `gains`, `constraints`, `multipliers` and `recover` of an `Elimination`."""

    def __init__(self, primal: cp.Problem) -> None:
        check_convex(primal)
        self.primal, explicit = primal, with_explicit_bounds(primal)
        # A copy, as solving the primal would change the compilation that cvxpy caches on it.
        self.form = form = ConicForm(cp.Problem(explicit.objective, explicit.constraints))
        self.constraints: list[cp.Constraint] = []
        self.taken, height = names_in(primal), len(form.b)
        self.places = dict(self._places(explicit))
        self.named: dict[str, cp.Variable] = {}
        self.z = total(
            (selection_matrix(rows, height).T @ part for rows, part in self._parts()), (height,)
        )
        self.gains = [cp.Constant(form.offset)]
        gradient = cp.Constant(form.c)
        if height:
            self.gains.append(-form.b @ self.z)
            gradient += form.A.T @ self.z
        if len(curved := np.flatnonzero(form.P.diagonal())):
            u, columns = (
                cp.Variable(len(curved), unused("u", self.taken)),
                sp.csc_array(form.P)[:, curved],
            )
            self.gains.append(-cp.quad_form(u, columns[curved], assume_PSD=True) / 2)
            gradient += columns @ u
        self.balance = -gradient == 0
        self.constraints.append(self.balance)

    def _places(self, explicit: cp.Problem) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
        """For each label, the `rows` and `gains` with which its multiplier is `gains * z[rows]`."""
        x, height = np.zeros(len(self.form.c)), len(self.form.b)
        gains, numbered = (
            self.form.unpack("Solved", x, z).dual_vars
            for z in (np.ones(height), np.arange(height, dtype=float))
        )
        for constraint in explicit.constraints:
            if constraint.label and constraint.id in gains and np.isrealobj(gains[constraint.id]):
                gain = np.asarray(gains[constraint.id])
                rows = np.rint(numbered[constraint.id] / np.where(gain, gain, 1)).astype(int)
                if type(constraint) is cp.PSD or len(constraint.dual_variables) == 1:
                    order: Any = "F" if gain.ndim < 2 else "C"
                    gain, rows = (np.reshape(a, constraint.shape, order) for a in (gain, rows))
                yield constraint.label, (np.asarray(rows), gain)

    def _parts(self) -> Iterator[tuple[np.ndarray, cp.Expression]]:
        """The rows of z, group by group, and the variables that fill them."""
        for kind, rows, parameter in self.form.cones():
            if kind in ("zero", "nonneg"):
                for label, (own, gains) in self.places.items():
                    if own.size and np.isin(own, rows).all() and np.abs(gains).min() == 1:
                        self.named[label] = cp.Variable(own.shape, label)
                        part = cp.multiply(gains.ravel(), flat(self.named[label]))
                        self.constraints += [part >= 0] * (kind == "nonneg")
                        rows = np.setdiff1d(rows, own)[:, None]
                        yield own.ravel(), part
            if rows.size:
                z = cp.Variable(rows.size, unused(_LETTERS.get(kind, "zeta"), self.taken))
                self.constraints += membership(kind, shaped(z, rows.shape), parameter, dual=True)
                yield rows.ravel(), z

    def multipliers(self) -> dict[str, cp.Expression]:
        return {
            label: shaped(cp.multiply(gains.ravel(), self.z[rows.ravel()]), rows.shape)
            for label, (rows, gains) in self.places.items()
            if rows.size
        } | self.named

    def recover(self) -> dict[cp.Variable, np.ndarray]:
        x, z = np.ravel(self.balance.dual_value), np.ravel(self.z.value)
        values = self.form.unpack("Solved", x, z).primal_vars
        return {variable: np.asarray(values[variable.id]) for variable in self.primal.variables()}
