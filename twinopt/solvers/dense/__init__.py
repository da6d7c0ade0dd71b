"""The dense route: any problem in block form, solved as a box-constrained dual."""

from twinopt.solvers.dense.elimination import gram_variables
from twinopt.solvers.dense.route import solve_dense, suits
from twinopt.solvers.dense.start import Start

__all__ = ["Start", "gram_variables", "solve_dense", "suits"]
