"""The dual of any convex cvxpy problem, and the way back from its solution."""

import cvxpy as cp
import numpy as np

from twinopt.duality.cone_reader import ConeReader
from twinopt.duality.conic import ConicDual
from twinopt.duality.elimination import Elimination
from twinopt.duality.lagrangian import Numbers, total
from twinopt.errors import FormulationError, NotBlockForm, NotSolvedError


class LagrangeDual(cp.Problem):
    """The dual of a cvxpy problem, which is itself a cvxpy problem.

    Attributes
    ----------
    primal : cvxpy.Problem
    multipliers : dict
        For each label in the primal, that constraint's multiplier as an expression in the dual's
        variables, signed as cvxpy's `dual_value` is. A bound given as an attribute of `x` has the
        label `x_lower` or `x_upper`. That of a cone with several arguments is flat, cone by cone.
    """

    def __init__(self, primal: cp.Problem, parts: Elimination | ConicDual) -> None:
        value, constraints = total(parts.gains), list(parts.constraints)
        if not any(term.variables() for term in (value, *constraints)):
            constraints.append(cp.Variable(name="unused") == 0)  # solvers want a variable
        maximises = isinstance(primal.objective, cp.Maximize)
        super().__init__(cp.Minimize(-value) if maximises else cp.Maximize(value), constraints)
        self.primal, self.parts, self.multipliers = primal, parts, parts.multipliers()

    def recover(self) -> dict[cp.Variable, np.ndarray]:
        """The primal's solution, from this problem's. No variable's `value` is changed."""
        if self.status not in cp.settings.SOLUTION_PRESENT:
            state = f"is {self.status}" if self.status else "has not been solved"
            raise NotSolvedError(f"There is no primal solution to recover: the dual {state}.")
        return self.parts.recover()


def dual_parts(primal: cp.Problem) -> Elimination | ConicDual:
    """Through the block form if there is one, and otherwise through the conic form."""
    if not isinstance(primal, cp.Problem):
        raise TypeError(f"derive_dual takes a cvxpy Problem, not {type(primal).__name__}.")
    if not primal.variables():
        raise FormulationError("The problem has no variables.")
    try:
        return Elimination(ConeReader().read(primal), primal, Numbers())
    except NotBlockForm:
        pass  # outside the handler, so that a fault in the problem is reported alone
    return ConicDual(primal)
