"""One tolerance and one iteration limit, in each solver's own words."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from twinopt.numerics.threads import spare_cores

TOL = 1e-6
_MOST_ITERATIONS = 2**31 - 2  # solvers count in 32 bits, and some count one past the limit


class Dialect(NamedTuple):
    tolerances: tuple[str, ...]
    limits: tuple[str, ...]
    margins: tuple[float, ...]  # the solver is asked for tol times each in turn, until certified
    defaults: tuple[tuple[str, Any], ...] = ()
    others: tuple[str, ...] | None = None  # listed for solvers that would ignore a misspelt option
    overrides: tuple[tuple[int, str, Any], ...] = ()  # options for one try, by its place in margins


_FIRST_ORDER = (1e-2, 1e-4, 1e-6)
_DIALECTS = {
    "CLARABEL": Dialect(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        ("max_iter",),
        (1e-4, 1e-7, 1e-7, 1e-4),
        overrides=((2, "tol_feas", 1e-7),),  # it quits if rounding lifts a residual above this
    ),
    "OSQP": Dialect(
        ("eps_abs", "eps_rel"),
        ("max_iter",),
        _FIRST_ORDER,
        (("max_iter", 200_000),),
        ("rho", "sigma", "alpha", "scaling", "adaptive_rho", "adaptive_rho_interval",
         "adaptive_rho_tolerance", "adaptive_rho_fraction", "eps_prim_inf", "eps_dual_inf",
         "polishing", "delta", "polish_refine_iter", "scaled_termination", "check_termination",
         "check_dualgap", "time_limit"),
    ),
    "SCS": Dialect(("eps_abs", "eps_rel"), ("max_iters",), _FIRST_ORDER, (("max_iters", 100_000),)),
    "HIGHS": Dialect(
        ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
        ("simplex_iteration_limit", "ipm_iteration_limit", "qp_iteration_limit"),
        (1e-2, 1e-1),
        (("qp_regularization_value", 1e-10), ("qp_iteration_limit", 200_000)),
    ),
    "PIQP": Dialect(
        ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"),
        ("max_iter",),
        (1e-4, 1e-2, 1e-6),
    ),
    "ECOS": Dialect(("abstol", "reltol", "feastol"), ("max_iters",), (1e-3, 1e-1)),
    "DAQP": Dialect(
        ("primal_tol",),
        ("iter_limit",),
        (1e-4,),
        (("eta_prox", 1e-10), ("iter_limit", 100_000)),
        ("dual_tol", "zero_tol", "pivot_tol", "progress_tol", "cycle_tol", "fval_bound",
         "eps_prox", "eta_prox"),  # cvxpy drops DAQP's other options
    ),
    "CVXOPT": Dialect(
        ("abstol", "reltol", "feastol"),
        ("max_iters",),
        (1e-1, 1e-1, 1e1, 1e1),
        others=("refinement", "kktsolver", "kktreg"),
    ),
}  # fmt: skip


@cache
def installed_solvers() -> list[str]:
    return cp.installed_solvers()


@dataclass(frozen=True)
class Settings:
    solver: str = "auto"
    tol: float = TOL
    max_iter: int | None = None
    options: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise ValueError(f"tol must be a number between 0 and 1, not {self.tol!r}.")
        limit = self.max_iter
        if not (limit is None or (isinstance(limit, Integral) and limit > 0)):
            raise ValueError(f"max_iter must be None or a positive integer, not {limit!r}.")
        if self.solver == "auto":
            if self.options:
                raise ValueError(
                    f'The solver options {sorted(self.options)} need a solver: "auto" takes none.'
                )
        elif str(self.solver).upper() not in installed_solvers():
            raise ValueError(
                f'The solver {self.solver!r} is not installed. Choose "auto" or one of '
                f"{installed_solvers()}."
            )

    def attempts(self, solver: str) -> Iterator[dict[str, Any]]:
        """The solver's options, for one try after another."""
        dialect, options = _DIALECTS.get(solver, Dialect((), (), (1.0,))), self.options or {}
        if self.max_iter and not dialect.limits:
            raise ValueError(
                f"Give {solver}'s iteration limit as a solver option, not as max_iter."
            )
        if dialect.others is not None:
            known = {*dialect.tolerances, *dialect.limits, *dialect.others}
            if unknown := sorted(options.keys() - known):
                raise ValueError(f"{solver} has no option {unknown}; it has {sorted(known)}.")
        limits = dict.fromkeys(dialect.limits if self.max_iter else (), self.max_iter)
        chosen = {
            name: _plain(value, name in dialect.limits)
            for name, value in (limits | options).items()
        }
        # Clarabel would take every core, whatever OMP_NUM_THREADS says.
        threads = {"max_threads": spare_cores()} if solver == "CLARABEL" else {}
        floor = 1e-10 if solver == "HIGHS" else 1e-14
        for number, margin in enumerate(dialect.margins):
            tolerances = dict.fromkeys(dialect.tolerances, max(float(self.tol) * margin, floor))
            tolerances |= {name: value for at, name, value in dialect.overrides if at == number}
            yield dict(dialect.defaults) | threads | tolerances | deepcopy(chosen)


def _plain(value: Any, is_limit: bool) -> Any:
    """An option as compiled solvers take it."""
    value = value.item() if isinstance(value, np.generic) else value
    return min(value, _MOST_ITERATIONS) if is_limit and isinstance(value, int) else value
