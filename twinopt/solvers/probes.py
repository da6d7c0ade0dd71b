"""Multipliers on the conic route, for terms that are not constraints and so have none in cvxpy.

A probe is a variable added to a term, such as `H @ w`. Its columns are taken out of the conic form
before it is solved, so the solver sees the problem as it was. The Lagrangian's gradient in the
probe is then the term's multiplier.
"""

import operator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import Equality, Zero
from cvxpy.reductions.solution import Solution

from twinopt.blocks.attributes import with_explicit_bounds
from twinopt.blocks.features import FeatureConstant
from twinopt.solvers.cones import ConicForm
from twinopt.solvers.conic_certificate import Candidate

_FELT = 1e-3  # a multiplier with this share of the pull on some variable is no noise


class Probe(NamedTuple):
    term: cp.Expression  # `Features @ expression`, or a labelled hinge
    variable: cp.Variable
    passive: bool  # whether the term stands in just a plain square, a linear term or an equality


def _is_smooth_square(node: Any) -> bool:
    squares = isinstance(node, cp.quad_over_lin | QuadForm)
    return squares or (isinstance(node, Power) and node.p.value == 2)


def _is_labelled_hinge(node: Any) -> bool:
    if type(node) is not cp.maximum or not node.label:
        return False
    first, *others = node.args
    return first.is_affine() and first.shape == node.shape and all(o.is_constant() for o in others)


def with_probes(node: Any, passive: bool, probes: list[Probe]) -> Any:
    """An expression or a constraint with its probes, which are added to the list."""

    def probe(term: cp.Expression, passive: bool) -> cp.Variable:
        probes.append(Probe(term, cp.Variable(term.shape), passive))
        return probes[-1].variable

    first = node.args[0] if node.args else None
    if type(node) is MulExpression and isinstance(first, FeatureConstant):
        return node if node.is_constant() else node + probe(node, passive)
    within = passive and (isinstance(node, AffAtom | Equality | Zero) or _is_smooth_square(node))
    if _is_smooth_square(node) and isinstance(first, cp.Pnorm | cp.abs):  # a square all the same
        args = [first.copy([with_probes(first.args[0], within, probes)]), *node.args[1:]]
    else:
        args = [with_probes(arg, within, probes) for arg in node.args]
    if _is_labelled_hinge(node):
        args[0] = args[0] + probe(node, False)
    if all(map(operator.is_, args, node.args)):
        return node
    return node.copy(args).set_label(node.label)


class ProbedForm(ConicForm):
    """A conic form that remembers its solution, and reads multipliers from it."""

    def __init__(self, problem: cp.Problem) -> None:
        self.probes: list[Probe] = []
        objective = problem.objective.copy(
            [with_probes(problem.objective.args[0], True, self.probes)]
        )
        constraints = [with_probes(c, True, self.probes) for c in problem.constraints]
        probed = cp.Problem(objective, constraints) if self.probes else problem
        self.whole = form = ConicForm(with_explicit_bounds(probed))
        self.solved = np.ones(len(form.c), bool)
        for probe in self.probes:
            self.solved[self._columns(probe)] = False
        if self.probes:
            kept = np.flatnonzero(self.solved)
            P = sp.csc_array(form.P)[kept][:, kept]
            form = form.changed(A=form.A[:, kept], P=P, c=form.c[kept])
        vars(self).update(vars(form))
        self.point: tuple[np.ndarray, np.ndarray] | None = None

    def _columns(self, probe: Probe) -> slice:
        start = self.whole.data[cp.settings.PARAM_PROB].var_id_to_col[probe.variable.id]
        return slice(start, start + probe.variable.size)

    def _widened(self, x: np.ndarray) -> np.ndarray:
        wide = np.zeros(len(self.solved))
        wide[self.solved] = x
        return wide

    def unpack(self, status: str, x: np.ndarray | None = None, z: np.ndarray | None = None) -> Any:
        self.point = None if x is None or z is None else (x, z)
        return self.whole.unpack(status, None if x is None else self._widened(x), z)

    def exact(self) -> tuple[Solution, list[np.ndarray]]:
        """The solution and each probe's multiplier, with exact zeros for inactive constraints."""
        assert self.point is not None
        with np.errstate(all="ignore"):
            z = _without_noise(Candidate(self, *self.point))
        whole, x = self.whole, self._widened(self.point[0])
        gradient = whole.P @ x + whole.c + whole.A.T @ z
        pulls = [gradient[self._columns(p)].reshape(p.term.shape, order="F") for p in self.probes]
        return whole.unpack("Solved", x, z), pulls


def _without_noise(at: Candidate) -> np.ndarray:
    """A solver leaves a cone's slack and multiplier both positive. The lesser of them is zero.

    The slack is taken beside its row's terms, and the multiplier beside the other pulls on its
    variables, so that no rescaling changes the verdict.
    """
    form, scales, sizes = at.form, at.scales, np.abs(at.x)
    reach = np.maximum(sizes, np.where(at.spans > 0, at.spans, scales.coarsest))
    pulls = at.pulls + abs(form.P) @ sizes + np.sqrt(at.scale * form.P.diagonal())
    pulls += np.where(form.c == 0, at.scale / reach, 0.0)
    shares = abs(form.A) @ sp.diags_array(1 / (pulls + 1e-300))
    shares = np.abs(at.z) * shares.max(axis=1).toarray().ravel() if form.A.nnz else 0 * at.z
    room = at.margins / (scales.terms + scales.of_rows(sizes) + 1e-300)
    slacks, faces, z = np.full(len(at.z), np.inf), at.tangents.tocoo(), at.z.copy()
    np.minimum.at(slacks, faces.col, room[faces.row])
    for kind, rows, _ in form.cones():
        if kind in ("nonneg", "soc", "psd"):
            z[rows[shares[rows].max(axis=1) < np.minimum(slacks[rows].min(axis=1), _FELT)]] = 0
    return z
