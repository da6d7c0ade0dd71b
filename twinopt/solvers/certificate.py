"""What is known about a solution, recomputed from the problem and not taken from the solver."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Status = Literal["optimal", "inaccurate", "iteration_limit", "infeasible", "unbounded", "failed"]


@dataclass(frozen=True)
class Certificate:
    """The quality of a solution, or of all the sub-problems of a fit.

    Attributes
    ----------
    status : str
        "optimal" exactly when the gap and both residuals are within `tol`. Otherwise
        "inaccurate", "iteration_limit", "infeasible", "unbounded" or "failed".
    solver : str
        "dense", a cvxpy solver's name, or several joined by "+".
    primal, dual : float
        The two objective values, summed over sub-problems.
    gap : float
        The relative duality gap; the worst, over sub-problems.
    primal_residual, dual_residual : float
        The relative violation of the constraints and of stationarity; again the worst.
    iterations : int
        The most that a sub-problem took.
    parts : tuple of Certificate
        One per sub-problem of a fit.
    multipliers : dict
        From `twinopt.solve`, the multiplier of each labelled constraint. Bounds given as
        attributes of a variable `x` appear as "x_lower" and "x_upper".
    scale : float
        What the gap of a single problem is relative to.
    """

    status: Status
    solver: str
    primal: float = math.nan
    dual: float = math.nan
    gap: float = math.inf
    primal_residual: float = math.inf
    dual_residual: float = math.inf
    iterations: int = 0
    parts: tuple["Certificate", ...] = ()
    multipliers: dict[str, Any] = field(default_factory=dict, compare=False)
    scale: float = field(default=math.nan, compare=False)

    @property
    def ok(self) -> bool:
        return self.status == "optimal"

    @property
    def error(self) -> float:
        """The worst of the gap and the residuals."""
        errors = (self.gap, self.primal_residual, self.dual_residual)
        return math.inf if math.isnan(sum(errors)) else max(errors)

    @classmethod
    def judged(
        cls, solver: str, values: Sequence[Any], errors: Sequence[Any], tol: float, steps: int = 0
    ) -> "Certificate":
        """From the primal and dual values and their scale, and the gap and two residuals."""
        primal, dual, scale, gap, violation, residual = map(float, (*values, *errors))
        status: Status = "optimal" if all(error <= tol for error in errors) else "inaccurate"
        return cls(status, solver, primal, dual, gap, violation, residual, steps, scale=scale)

    @classmethod
    def combine(cls, certificates: Sequence["Certificate"]) -> "Certificate":
        parts = tuple(part for whole in certificates for part in whole.parts or (whole,))
        return cls(
            status=next((part.status for part in parts if not part.ok), "optimal"),
            solver="+".join(sorted({part.solver for part in parts})),
            primal=sum(part.primal for part in parts),
            dual=sum(part.dual for part in parts),
            gap=max(part.gap for part in parts),
            primal_residual=max(part.primal_residual for part in parts),
            dual_residual=max(part.dual_residual for part in parts),
            iterations=max(part.iterations for part in parts),
            parts=parts,
        )

    def _fields(self) -> dict[str, str]:
        return {
            "status": self.status,
            "solver": self.solver,
            "primal": f"{self.primal:.9g}",
            "dual": f"{self.dual:.9g}",
            "gap": f"{self.gap:.1e}",
            "primal_residual": f"{self.primal_residual:.1e}",
            "dual_residual": f"{self.dual_residual:.1e}",
        } | ({"problems": str(len(self.parts))} if self.parts else {})

    def __repr__(self) -> str:
        return f"Certificate({', '.join(f'{key}={text}' for key, text in self._fields().items())})"

    def _repr_html_(self) -> str:
        head = "".join(f"<th>{key.replace('_', ' ')}</th>" for key in self._fields())
        body = "".join(f"<td>{html.escape(text)}</td>" for text in self._fields().values())
        return f"<table><tr>{head}</tr><tr>{body}</tr></table>"


def objective_scale(primal: float, dual: float, constant: float = 0.0, floor: float = 0.0) -> float:
    """What a gap is relative to: the optimum, of which an added constant is no part."""
    size = min(max(abs(primal), abs(dual)), max(abs(primal - constant), abs(dual - constant)))
    # Where the constant cancels the rest, the optimum is no more exact than their rounding.
    return max(size, 1e-8 * min(abs(constant), abs(primal - constant)), floor, 1e-300)


def gap_floor(linear: np.ndarray, squares: np.ndarray, residuals: np.ndarray) -> float:
    """The scale of an optimum near zero, from what each term would cost at its own scale.

    It goes by the cheapest term, since a dearer one, as under a huge C, would hide a gap in the
    others. `residuals` marks the squares in which data cancels. A tiny share of the data's square
    may be the whole optimum, so those lower it as far as the linear terms' rounding allows.
    """
    slope, square, residual = (
        float(costs.min(initial=np.inf, where=costs > 0))
        for costs in (linear, squares, squares[residuals])
    )
    finest = max(1e-12 * residual, 1e-6 * slope if slope < np.inf else 0.0)
    floor = min(1e-4 * slope, 1e-4 * square, finest)
    return floor if floor < np.inf else 0.0
