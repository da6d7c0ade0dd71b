"""A model's sub-problems, on two sets of made-up data."""

import math
from collections.abc import Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from twinopt.data.examples import data_around, tied_width
from twinopt.data.inputs import Extra
from twinopt.data.parameters import (
    Range,
    alternatives,
    annotations,
    kind_of,
    range_of,
    second_sides,
)
from twinopt.printing.generic import form_of
from twinopt.printing.statement import Parameters, Statement, statement

# No class, no sum of classes and no width is as long as another, here or in the second set.
_SIZES, _OTHER_SIZES = ((23, 29, 37), 6), ((31, 41, 26), 8)
_FEW, _ON_FEW = (2, 2, 2), r"\text{two rows a class, as the primal takes them one by one}"
_LOOP = 15  # nodes, which is more than a branch on the data is likely to add
_NOT_IN_A_PRIMAL = ("gamma", "gamma_star", "view_gammas", "coef0", "tol")
_PLAIN: dict[str, Any] = {
    "kernel": "linear",
    "kernel_form": "auto",
    "n_components": None,
    "form": "auto",
}
_PLAIN |= {"class_weight": None, "kernel_star": "linear", "view_kernels": None, "task_column": -1}


def wrapped(estimator: Any) -> list[Any]:
    """The estimator, what it wraps, and so on down to a formulation. Empty if there is none."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        return []
    if hasattr(estimator, "primal"):
        return [estimator]
    parameters = estimator.get_params(deep=False)
    last_step = parameters["steps"][-1][1] if "steps" in parameters else None
    inner = wrapped(parameters.get("model", parameters.get("estimator", last_step)))
    return inner and [estimator, *inner]


def _problems(model: Any, sizes: tuple[tuple[int, ...], int]) -> list[Any]:
    rng, (counts, width) = np.random.default_rng(0), sizes
    # Classes that overlap leave a model the most to do: a clustering step finds many clusters.
    X, clusters = rng.normal(size=(sum(counts), tied_width(model) or width)), np.arange(len(counts))
    data = data_around(model, rng, X, np.repeat(clusters, counts))
    for number, name in enumerate(model.extra_rows):  # which must vary in number too
        if name in data:
            data[name] = Extra(rng.normal(size=(counts[0] + 20 + number, data["X"].shape[1])))
    return model.problems(**data)


def _float_range(model: Any, name: str) -> Range | None:
    options = alternatives(annotations(type(model)).get(name))
    return next((range_of(option) for option in options if kind_of(option) is float), None)


def _plain(model: Any) -> Any:
    """The model with explicit features, and a number for each parameter that was left open.

    None or "auto" stays if it gives a problem of another form than a number does.
    """
    settings = model.get_params(deep=False)
    model = clone(model).set_params(**{n: v for n, v in _PLAIN.items() if n in settings})
    for name in ("spaces", "views"):  # only their number matters
        if settings.get(name) is not None:
            model.set_params(**{name: [[k % 4, 4, 5] for k in range(len(settings[name]))]})
    form = form_of(_problems(model, _SIZES)[0].primal)
    for name, value in settings.items():
        is_open = isinstance(value, str | None) and name not in second_sides(type(model))
        if is_open and name not in _NOT_IN_A_PRIMAL and (allowed := _float_range(model, name)):
            low = max(allowed.low, 0.0)
            given = clone(model).set_params(**{name: min(low + 2, (low + allowed.high) / 2)})
            with suppress(ValueError):
                model = given if form == form_of(_problems(given, _SIZES)[0].primal) else model
    return model


def _numbers(model: Any, side: Any) -> Parameters:
    """For each symbol, its parameter and any place in that. Zero and infinity drop their terms."""
    found: Parameters = {}
    for name, own in model.get_params(deep=False).items():
        if name in _NOT_IN_A_PRIMAL:
            continue
        value, is_float = getattr(side, name, None), _float_range(model, name) is not None
        is_list = isinstance(value, list | tuple)
        for place, entry in enumerate(value) if is_list else [(None, value)]:  # type: ignore[arg-type]
            if isinstance(entry, Real if is_float else float) and entry and math.isfinite(entry):
                second = f"{name}2" in second_sides(type(model)) and value != own
                symbol = f"{name}_{place + 1}" if place is not None else name + "2" * second
                found[symbol] = (name, place)
    return found


def statements(model: Any) -> Iterator[Statement]:
    """Each sub-problem that a fit to three classes would solve, with every weight one."""
    is_surface = model.surface_only or model.kernel_form == "surface"
    model = _plain(model)
    problems, others = _problems(model, _SIZES), _problems(model, _OTHER_SIZES)
    # A loop over rows makes the form grow with the data, and is shown on as few as will do.
    if loops := len(form_of(others[0].primal)) > len(form_of(problems[0].primal)) + _LOOP:
        problems, others = (_problems(model, (_FEW, width)) for _, width in (_SIZES, _OTHER_SIZES))
    for problem, other in zip(problems, others, strict=False):
        found = statement(problem, other, _numbers(model, problem.model))
        found.notation.outputs, found.notation.is_surface = model.outputs, is_surface
        if loops:
            found.notation.given[_ON_FEW] = _ON_FEW
        yield found
