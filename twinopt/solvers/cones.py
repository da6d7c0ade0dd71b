"""Any convex problem in conic form: minimise x'Px/2 + c'x + offset, with b - Ax in a cone."""

from collections.abc import Iterator
from copy import copy
from itertools import groupby
from types import SimpleNamespace
from typing import Any, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.settings import OFFSET, PARAM_PROB
from scipy.sparse.csgraph import connected_components

from twinopt.blocks.features import FeatureConstant
from twinopt.errors import FormulationError
from twinopt.solvers.quadratic_forms import with_safe_forms

_EIGENVECTORS = 10


class ConicForm:
    """A problem as cvxpy compiles it for Clarabel, whichever solver is then used."""

    def __init__(self, problem: cp.Problem) -> None:
        self.problem = problem
        self.data, self.chain, self.inverse = with_safe_forms(problem).get_problem_data(
            cp.CLARABEL, ignore_dpp=True, solver_opts={}
        )
        self.A, self.b, self.c, self.dims = (self.data[key] for key in ("A", "b", "c", "dims"))
        self.P = self.data.get("P", sp.csc_array((len(self.c), len(self.c))))
        self.offset = float(self.inverse[-1][OFFSET])
        self.sense = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
        self.holds_kernel_factor = any(
            isinstance(constant, FeatureConstant) and constant.features.space.implicit
            for constant in problem.constants()
        )
        if (void := self.b == np.inf).any():  # a row that holds everywhere
            vars(self).update(vars(self.without(void)))
        numbers = (self.A.data, self.P.data, self.b, self.c, self.offset)
        if not all(np.isfinite(entries).all() for entries in numbers):
            raise FormulationError(
                "The problem holds NaN, or infinity other than as a bound or a loss's weight."
            )
        self.of_objective = self._rows_of_objective()

    def _rows_of_objective(self) -> np.ndarray:
        """The rows of the curved cones that cvxpy made for atoms of the objective."""
        firsts, curved = np.arange(len(self.b)), np.zeros(len(self.b), bool)
        for kind, rows, _ in self.cones():
            firsts[rows], curved[rows] = rows[:, :1], kind in ("soc", "exp", "power")
        if not curved.any():
            return curved
        added, places = np.ones(len(self.c), bool), self.data[PARAM_PROB].var_id_to_col
        for variable in self.problem.variables():
            if variable.id in places:
                added[places[variable.id] :][: variable.size] = False
        # Cones and cvxpy's own variables form a graph, in which those cones reach a cost.
        entries, height = sp.coo_array(self.A[:, added]), len(self.b)
        edges = (np.ones(entries.nnz), (firsts[entries.row], height + entries.col))
        graph = sp.coo_array(edges, (height + added.sum(),) * 2)
        labels = connected_components(graph, directed=False)[1]
        priced = ((self.c != 0) | (self.P.diagonal() != 0))[added]
        return curved & np.isin(labels[firsts], labels[height:][priced])

    def cones(self) -> Iterator[tuple[str, np.ndarray, Any]]:
        """Each run of like cones: its kind, its rows (one cone a line) and its parameter."""
        dims, start = self.dims, 0
        runs: list[tuple[str, int, int, Any]] = [
            ("zero", dims.zero, 1, None),
            ("nonneg", dims.nonneg, 1, None),
            *(("soc", len(list(run)), size, None) for size, run in groupby(dims.soc)),
            *(("psd", 1, side * (side + 1) // 2, side) for side in dims.psd),
            ("exp", dims.exp, 3, None),
            *(("power", 1, 3, np.array([alpha, 1 - alpha])) for alpha in dims.p3d),
            *(("power", 1, len(alphas) + 1, np.ravel(alphas)) for alphas in dims.pnd),
        ]
        for kind, count, size, parameter in runs:
            if count:
                yield kind, start + np.arange(count * size).reshape(count, size), parameter
                start += count * size

    def changed(self, **numbers: Any) -> Self:
        """A form with the same cones, and other values for some of A, b, c, P and the offset."""
        form = copy(self)
        vars(form).update(numbers)
        form.data = self.data | {"A": form.A, "P": form.P, "b": form.b, "c": form.c}
        return form

    def without(self, bounds: np.ndarray) -> Self:
        """With the marked inequalities made void."""
        A = sp.csc_array(self.A, copy=True)
        A.data[bounds[A.indices]] = 0
        A.eliminate_zeros()
        return self.changed(A=A, b=np.where(bounds, 1.0, self.b))

    def tangents(self, vector: np.ndarray, dual: bool = False) -> sp.csr_array:
        """Rows n with n'v >= 0 all over the cones, or their duals. A vector outside breaks one."""
        blocks = [sp.csr_array((0, len(vector)))]
        for kind, rows, parameter in self.cones():
            if kind != "zero" or not dual:
                normals = _normals(kind, vector[rows], parameter, dual)
                places = np.broadcast_to(rows[:, None], normals.shape).ravel()
                starts = np.arange(0, normals.size + 1, rows.shape[1])
                shape = (len(starts) - 1, len(vector))
                blocks.append(sp.csr_array((normals.ravel(), places, starts), shape))
        return sp.vstack(blocks, format="csr")

    def outside(self, vector: np.ndarray) -> np.ndarray:
        """For each row, about how far its cone's part of the vector is from the cone."""
        tangents = self.tangents(vector)
        return (tangents != 0).T @ np.maximum(-(tangents @ vector), 0.0)

    def unpack(self, status: str, x: np.ndarray | None = None, z: np.ndarray | None = None) -> Any:
        """cvxpy's `Solution` to the original problem, from one of Clarabel's statuses."""
        value = None if x is None else x @ (self.P @ x) / 2 + self.c @ x
        raw = SimpleNamespace(status=status, x=x, z=z, obj_val=value, solve_time=0.0, iterations=0)
        return self.chain.invert(raw, self.inverse)


def triangle_to_square(side: int) -> sp.csr_array:
    """Maps a semidefinite cone's scaled upper triangle, by columns, to the flattened matrix."""
    column, row = np.tril_indices(side)
    position = np.zeros((side, side), int)
    position[row, column] = position[column, row] = np.arange(len(row))
    weights = np.where(np.eye(side), 1.0, np.sqrt(0.5))
    return sp.csr_array((weights.ravel(), (np.arange(side**2), position.ravel())))


def _normals(kind: str, v: np.ndarray, parameter: Any, dual: bool) -> np.ndarray:
    """For each line of v, the inward normals of its cone's faces nearest to it."""
    count, size = v.shape
    if kind == "zero":
        return np.where(v > 0, -1.0, 1.0)[:, None]
    if kind in ("nonneg", "soc"):
        lengths = np.linalg.norm(v[:, 1:], axis=1, keepdims=True)
        return np.hstack([np.ones((count, 1)), -v[:, 1:] / (lengths + 1e-300)])[:, None]
    if kind == "psd":
        square = triangle_to_square(parameter)
        matrix = (square @ v[0]).reshape(parameter, parameter)
        # The least few, as the rounding of a large block may lie below a small one's violation.
        axes = np.linalg.eigh(matrix)[1].T[:_EIGENVECTORS]
        return (np.einsum("ki,kj->kij", axes, axes).reshape(len(axes), -1) @ square)[None]
    if kind == "power":
        weights = parameter if dual else np.ones(size - 1)
        bases = np.maximum(v[0, :-1] / weights, 1e-30 * np.abs(v).max() + 1e-300)
        slopes = parameter * np.prod(bases**parameter) / bases / weights
        normal = np.append(slopes, -np.sign(v[0, -1]))
        return np.vstack([normal / np.abs(normal).max(), np.eye(size)[:-1]])[None]
    # The dual of the exponential cone is its image under this map.
    turn = np.array([[1.0, -1, 0], [-1, 0, 0], [0, 0, 1]]) if dual else np.eye(3)
    x, y, z = (v @ turn.T).T
    y, z = np.maximum(y, 1e-300), np.maximum(z, 1e-300)
    with np.errstate(over="ignore"):
        ratios = np.clip([x / y, np.log(z) - np.log(y)], -300, 300).T
    curved = np.stack([-np.exp(ratios), np.exp(ratios) * (ratios - 1), np.ones_like(ratios)], -1)
    curved /= np.abs(curved).max(axis=-1, keepdims=True)
    return np.hstack([curved, np.broadcast_to(np.eye(3)[1:], (count, 2, 3))]) @ turn


def membership(
    kind: str, v: cp.Expression, parameter: Any, dual: bool = False
) -> list[cp.Constraint]:
    """Constraints that put each line of v in its cone, or in the dual cone."""
    if kind == "zero":
        return [] if dual else [cp.Zero(v[:, 0])]
    if kind == "nonneg" or (kind == "soc" and v.shape[1] == 1):
        return [v[:, 0] >= 0]
    if kind == "soc":
        return [cp.SOC(v[:, 0], v[:, 1:], axis=1)]
    if kind == "psd":
        return [cp.reshape(triangle_to_square(parameter) @ v[0], (parameter, parameter), "C") >> 0]
    if kind == "power":
        bases = v[0, :-1] / parameter if dual else v[0, :-1]
        if len(parameter) == 2:
            return [cp.PowCone3D(bases[0], bases[1], v[0, 2], parameter[0])]
        return [cp.PowConeND(bases, v[0, -1], parameter)]
    x, y, z = (v[:, 0] - v[:, 1], -v[:, 0], v[:, 2]) if dual else (v[:, 0], v[:, 1], v[:, 2])
    return [cp.ExpCone(x, y, z)]
