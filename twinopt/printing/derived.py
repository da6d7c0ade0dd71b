"""The derived dual as users get it: one that displays itself."""

import cvxpy as cp

from twinopt.duality.derive import LagrangeDual, dual_parts


class DerivedDual(LagrangeDual):
    """A dual made by `derive_dual`. It is a cvxpy problem, and displays as LaTeX in a notebook."""

    def _repr_latex_(self) -> str:
        from twinopt.printing.derivation import latex  # a fit never needs the printer

        return f"$${latex(self)}$$"


def derive_dual(primal: cp.Problem) -> DerivedDual:
    """The Lagrange dual of a convex problem, with the opposite sense and the same optimal value.

    It has one variable per constraint or loss, named by the constraint's label. Slacks become
    bounds, and the primal's variables are eliminated. A problem with terms outside the block form
    is dualised through its conic form. Parameters are frozen at their current values.

    Parameters
    ----------
    primal : cvxpy.Problem

    Returns
    -------
    DerivedDual
        A cvxpy problem. Once it is solved, `recover()` gives the primal's variables.

    Raises
    ------
    FormulationError
        If the problem is not convex, or a parameter has no value.
    """
    return DerivedDual(primal, dual_parts(primal))
