"""The report on a dual that cvxpy does not find convex."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.quad_form import QuadForm

from twinopt.blocks.expressions import nodes
from twinopt.checking.report import DualReport, Finding
from twinopt.checking.trees import summands
from twinopt.checking.wording import Wording
from twinopt.kernels.functions import dense
from twinopt.numerics.linalg import semidefinite_factor
from twinopt.solvers.quadratic_forms import with_safe_forms


def not_convex(dual: cp.Problem, error: Exception, say: Wording) -> DualReport:
    if dual.is_mixed_integer() or any(p.value is None for p in dual.parameters()):
        raise error
    summary = "a dual is convex, and this is not."
    for form in nodes(dual):
        if isinstance(form, QuadForm) and form.args[1].is_constant():
            matrix = dense(form.args[1].value)
            if semidefinite_factor(matrix) is None and semidefinite_factor(-matrix) is None:
                values = np.linalg.eigvalsh((matrix + matrix.T) / 2)
                if max(-values[0], np.abs(matrix - matrix.T).max()) < 1e-6 * values[-1]:
                    summary = "a matrix of the dual is semidefinite only up to rounding."
                    advice = "Write the form as `cp.sum_squares(F @ x)`."
                    return DualReport("undecided", summary, notes=[advice])
                message = f"The matrix in `{say(form)}` is indefinite or asymmetric."
                return DualReport("wrong", summary, findings=[Finding("curvature", form, message)])
    sense = type(dual.objective)
    findings, unknown = [], []
    for part in [*summands(dual.objective.args[0]), *dual.constraints]:
        safe = _alone(part, sense)
        if safe.is_dcp():
            continue
        if not all(side.is_dcp() for side in safe.args):
            unknown.append(part)
        elif isinstance(part, cp.Constraint):
            message = f"The constraint `{say(part)}` is not convex."
            findings.append(Finding("curvature", part, message))
        else:
            message = (
                f"The term `{say(part)}` is {safe.args[0].curvature.lower()}, in an objective to "
                f"{sense.NAME}. Check its sign."
            )
            findings.append(Finding("curvature", part, message))
    if findings:
        return DualReport("wrong", summary, findings=findings)
    notes = [f"Write `{say(part)}` with atoms whose curvature cvxpy knows." for part in unknown]
    return DualReport("undecided", "cvxpy cannot tell whether the dual is convex.", notes=notes)


def _alone(part: Any, sense: Any) -> Any:
    """The constraint, or an objective of the one term, with singular matrices made safe."""
    if isinstance(part, cp.Constraint):
        return with_safe_forms(cp.Problem(sense(0), [part])).constraints[0]
    return with_safe_forms(cp.Problem(sense(part))).objective
