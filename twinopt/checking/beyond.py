"""Points that break one constraint of a dual and no other, which is where that one is tested."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.blocks.features import value_at
from twinopt.checking.tilts import Compiled, Variant

_STEPS = 12


def beyond_linear(dual: Compiled, constraint: cp.Constraint, unit: float) -> np.ndarray | bool:
    """Such a point; or else whether the other constraints were proved to imply this one."""
    form, rows = dual.form, dual.rows[constraint]
    for row in rows:
        b, normal = form.b.copy(), sp.csr_array(form.A)[[row]].toarray()[0]
        room = abs(b[row]) + unit * np.abs(normal).max()
        b[row] += room
        farthest = Variant(form, P=0 * form.P, c=-normal, b=b).solve_beside(room)
        if not farthest.certificate.ok:
            return False
        if normal @ farthest.x > form.b[row] + 1e-5 * room:
            return farthest.x
    return True


def beyond_curved(dual: Compiled, constraint: cp.Constraint, x: np.ndarray) -> np.ndarray | None:
    """Climb the constraint's convex side from x by its tangents: the convex-concave procedure."""
    if not set(constraint.variables()) <= dual.columns.keys():
        return None
    excess = -constraint.expr if isinstance(constraint, cp.NonNeg) else constraint.expr

    def breach(point: np.ndarray) -> float:
        values = {variable.id: point[columns] for variable, columns in dual.columns.items()}
        with np.errstate(all="ignore"):
            return float(np.max(value_at(excess, values)))

    rest = dual.form.without(np.isin(np.arange(len(dual.form.b)), dual.rows[constraint]))
    columns = np.concatenate([dual.columns[variable] for variable in constraint.variables()])
    for _ in range(_STEPS):
        size, here, slope = np.abs(x[columns]).max() or 1.0, breach(x), np.zeros(len(x))
        for column in columns:
            moved = x + 1e-7 * size * (np.arange(len(x)) == column)
            slope[column] = (breach(moved) - here) / (1e-7 * size)
        if not (np.isfinite(slope).all() and slope.any()):
            return None
        if here > 1e-3 * np.abs(slope) @ np.abs(x):
            return x
        # A weak pull towards the last point keeps the step finite.
        pull = np.isin(np.arange(len(x)), columns) * 1e-3 * np.abs(slope).max() / size
        step = Variant(rest, P=sp.diags_array(pull, format="csc"), c=-slope - pull * x).solve()
        if step.x is None:
            return None
        x = step.x
    return None
