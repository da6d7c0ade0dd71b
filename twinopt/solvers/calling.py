"""One call into a cvxpy solver, which leaves the process as it found it."""

import threading
from collections.abc import Callable
from copy import copy
from typing import Any

import cvxpy as cp

from twinopt.numerics.threads import checkpoint
from twinopt.numerics.traps import untrapped

#: How the result of a solver that traps SIGINT shows that it did.
_WAS_TRAPPED: dict[str, Callable[[Any], bool]] = {
    "OSQP": lambda raw: raw.info.status == "interrupted",
    "SCS": lambda raw: raw["info"]["status_val"] == -5,
    "ECOS": lambda raw: raw["info"]["exitFlag"] == -4,
}
_OSQP_BAD_SETTINGS = 2
_cvxopt_options = threading.Lock()


def call_solver(solver: str, data: Any, chain: Any, options: dict[str, Any]) -> Any:
    """The solver's raw result on data that `get_problem_data` compiled for it.

    A bad option is a `ValueError`, and a failure on the problem may be cvxpy's `SolverError`.
    """

    def solve(interface: Any = chain.solver) -> Any:
        try:
            # A warm start would carry over the last solve's options and scaling.
            return interface.solve_via_data(data, False, False, dict(options))
        except Exception as error:
            if _is_refusal(solver, error):
                reason = f"{error}. The options were {options}"
                raise ValueError(f"{solver} refused its options or data: {reason}") from error
            raise

    checkpoint()
    if solver in _WAS_TRAPPED:
        return untrapped(solve, _WAS_TRAPPED[solver])
    if solver == "CVXOPT":
        return _cvxopt(solve, chain.solver, options.get("max_iters"))
    raw = solve()
    if solver == "PIQP" and raw.info.status.name == "PIQP_INVALID_SETTINGS":
        raise ValueError(f"PIQP refused its options: one of {options} is out of range.")
    return raw


def _is_refusal(solver: str, error: BaseException | None) -> bool:
    """Whether the error is about what the solver was given. cvxpy wraps some of those."""
    if isinstance(error, cp.SolverError):
        if solver == "CVXOPT":  # it raises ValueError for a singular system too
            return "options[" in str(error) or "kktsolver" in str(error)
        error = error.__context__
        if solver != "OSQP" or error is None:
            return False
        if error.args == (_OSQP_BAD_SETTINGS,):
            return True
    if solver == "CLARABEL" and str(error).startswith("Bad settings"):
        return True
    return isinstance(error, TypeError | ValueError | AttributeError | OverflowError)


def _cvxopt(solve: Callable[[Any], Any], interface: Any, limit: int | None) -> Any:
    """cvxpy passes CVXOPT's options in a global, and drops the point of a run that stops early."""
    from cvxopt.solvers import options as shared

    interface = copy(interface)
    interface.STATUS_MAP = interface.STATUS_MAP | {"unknown": cp.OPTIMAL_INACCURATE}
    with _cvxopt_options:
        before = dict(shared)
        try:
            shared.clear()
            raw = solve(interface)
        finally:
            shared.clear()
            shared.update(before)
    if raw["status"] == cp.OPTIMAL_INACCURATE and limit and raw.get("num_iters") == limit:
        raw["status"] = cp.USER_LIMIT
    return raw
