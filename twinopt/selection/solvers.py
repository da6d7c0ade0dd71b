"""One model, fitted by each solver on its primal and on its dual."""

import time
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import Pipeline

from twinopt.errors import FormulationError, NotSolvedError, TooLargeError
from twinopt.fitting.family import Family
from twinopt.selection.candidates import final_step
from twinopt.solvers.settings import Settings, installed_solvers

_FORMS = ("primal", "dual")
_REFERENCE = "CLARABEL"
_COLUMNS = [
    *("solver", "form", "ok", "route", "seconds", "objective", "gap"),
    *("objective_error", "decision_error", "agreement", "reference", "reason"),
]


def compare_solvers(
    model: BaseEstimator,
    X: Any,
    y: Any = None,
    *,
    solvers: Iterable[str] | None = None,
    forms: Iterable[str] = _FORMS,
    repeats: int = 1,
    **fit_params: Any,
) -> pd.DataFrame:
    """Fit a model with each solver and form, and measure time, gap and agreement.

    The reference is Clarabel's first certified row, or without one the first certified row. A
    solver that cannot take the problem, or misses `tol`, gets a row with its reason.

    Parameters
    ----------
    model : estimator
        A formulation, alone or in a strategy, an invariance wrapper or a pipeline. Its `tol` and
        `max_iter` hold for every solver, and its `solver_options` for its own solver only.
    X, y
        As for the model's `fit`. Agreement is measured on these rows.
    solvers : list of str, optional
        By default "auto" and every installed cvxpy solver.
    forms : list of str
        "primal", "dual", or "auto" for the model's own choice.
    repeats : int
        A row's time is the least of this many fits. They follow one that is not timed, which
        pays for imports and compilation.
    **fit_params
        Arguments of the model's `fit`, such as `sample_weight` and `X_star`.

    Returns
    -------
    DataFrame
        A row for each `solver` and `form`, with `ok`, `route`, `seconds`, `objective`, `gap`,
        `objective_error`, `decision_error`, `agreement`, `reference` and `reason`.
    """
    solvers = _names("solvers", ["auto", *installed_solvers()] if solvers is None else solvers)
    solvers = [name if name == "auto" else Settings(name).solver.upper() for name in solvers]
    forms = _names("forms", forms)
    if unknown := [form for form in forms if form not in (*_FORMS, "auto")]:
        raise ValueError(f'forms must hold "primal", "dual" or "auto", not {unknown}.')
    if not (isinstance(repeats, Integral) and repeats > 0):
        raise ValueError(f"repeats must be a positive integer, not {repeats!r}.")
    # Faulty data or parameters raise here, so that a later ValueError is a solver's refusal.
    with suppress(NotSolvedError, TooLargeError):
        _using(model, "auto", "auto").fit(X, y, **fit_params)

    rows = [
        {"solver": solver, "form": form, "reference": False}
        | _measured(_using(model, solver, form), X, y, fit_params, repeats)
        for solver in solvers
        for form in forms
    ]
    if solved := [row for row in rows if row["ok"]]:
        reference = next((row for row in solved if row["solver"] == _REFERENCE), solved[0])
        reference["reference"] = True
        for row in solved:
            row["objective_error"] = _relative_error(row["objective"], reference["objective"])
            row["decision_error"] = _relative_error(row["decisions"], reference["decisions"])
            if not is_regressor(model):
                row["agreement"] = np.mean(row["predictions"] == reference["predictions"])
    return pd.DataFrame(rows, columns=_COLUMNS)


def _names(argument: str, given: Iterable[str]) -> list[str]:
    if isinstance(given, str) or not (names := list(given)):
        raise ValueError(f"{argument} must be a list of one name or more, not {given!r}.")
    return names


def _using(model: BaseEstimator, solver: str, form: str) -> Any:
    """An unfitted copy, whose formulation has this solver and form."""
    model = clone(model)
    core = last = final_step(model)[1]
    while not isinstance(core, Family):
        if (core := getattr(core, "model", None)) is None:
            raise TypeError(
                "model must be a twinopt formulation, alone or in a strategy, an invariance "
                f"wrapper or a pipeline, not {last!r}."
            )
    options = core.solver_options if str(core.solver).upper() == solver.upper() else None
    core.set_params(solver=solver, form=form, solver_options=options)
    return model


def _measured(
    model: Any, X: Any, y: Any, fit_params: dict[str, Any], repeats: int
) -> dict[str, Any]:
    seconds = []
    for _ in range(1 + repeats):
        fitted, start = clone(model), time.perf_counter()  # a clone, so that no start is warm
        try:
            fitted.fit(X, y, **fit_params)
        except FormulationError:  # the model's fault, whoever solves it
            raise
        except (NotSolvedError, TooLargeError, ValueError) as error:
            gap = getattr(getattr(error, "certificate", None), "gap", np.nan)
            return {"ok": False, "route": "", "gap": gap, "reason": " ".join(str(error).split())}
        seconds.append(time.perf_counter() - start)
    certificate = final_step(fitted)[1].certificate_
    return {
        "ok": True,
        "route": certificate.solver,
        "seconds": min(seconds[1:]),
        "objective": certificate.primal,
        "gap": certificate.gap,
        "reason": "",
        "decisions": _decisions(fitted, X),
        "predictions": fitted.predict(X),
    }


def _decisions(fitted: Any, X: Any) -> np.ndarray:
    if hasattr(fitted, "decision_function"):
        return fitted.decision_function(X)
    while isinstance(fitted, Pipeline):
        X, fitted = fitted[:-1].transform(X) if len(fitted) > 1 else X, fitted[-1]
    return fitted.plane_values(X)


def _relative_error(values: Any, reference: Any) -> float:
    """The largest difference, over the reference's largest magnitude unless that is zero."""
    return float(np.abs(values - reference).max() / (np.abs(reference).max() or 1))
