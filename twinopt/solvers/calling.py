"""One call into a cvxpy solver."""

from typing import Any


def call_solver(solver: str, data: Any, chain: Any, options: dict[str, Any]) -> Any:
    """The solver's raw result on data that `get_problem_data` compiled for it."""
    try:
        # A warm start would carry over the last solve's options and scaling.
        return chain.solver.solve_via_data(data, False, False, options)
    except (TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{solver} refused its options or data: {error}") from error
