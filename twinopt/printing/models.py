"""A model's sub-problems, stated on made-up data with traced symbols in place of its numbers."""

import inspect
import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from itertools import chain, count
from numbers import Real
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from sklearn.base import clone

from twinopt.blocks.features import value_at
from twinopt.families.parameters import (
    Range,
    alternatives,
    annotations,
    kind_of,
    range_of,
    second_sides,
)
from twinopt.printing.generic import OTHER_DATA, GenericNotation, same_form
from twinopt.printing.members import Naming
from twinopt.printing.typesetting import tex

# No class, no sum of classes and no width is as long as another, here or in the second set.
_SIZES, _OTHER_SIZES = ((23, 29, 37), 6), ((31, 41, 26), 8)
_PLAIN = {"kernel": "linear", "kernel_form": "auto", "n_components": None, "form": "auto"}
_PLAIN |= {"class_weight": None, "kernel_star": "linear"}


class Statement(NamedTuple):
    """A sub-problem's primal, and the notation that it is to be printed in."""

    notation: GenericNotation
    primal: cp.Problem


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
    y = np.repeat(range(len(counts)), counts)
    if model.semi_supervised:
        y = np.append(y, [-1] * width)
    X, X_star = rng.normal(size=(len(y), width)), None
    if model.uses_privileged:
        many = 1 if model.spaces is None else len(model.spaces)
        spaces = np.arange(many * (width - 2)).reshape(many, width - 2).tolist()
        model = clone(model).set_params(spaces=spaces)
        X_star = rng.normal(size=(len(y), many * (width - 2))) if many else None
    return model.problems(X, y, X_star=X_star)


def _float_range(model: Any, name: str) -> Range | None:
    options = alternatives(annotations(type(model)).get(name))
    return next((range_of(option) for option in options if kind_of(option) is float), None)


def _plain(model: Any) -> Any:
    """The model with explicit features, and a number for each parameter that was left open.

    None or "auto" stays if it gives a problem of another form than a number does.
    """
    settings = model.get_params(deep=False)
    model = clone(model).set_params(**{n: v for n, v in _PLAIN.items() if n in settings})
    primal = _problems(model, _SIZES)[0].primal
    for name, value in settings.items():
        is_open = isinstance(value, str | None) and name not in second_sides(type(model))
        if is_open and not name.startswith("gamma") and (allowed := _float_range(model, name)):
            low = max(allowed.low, 0.0)
            given = clone(model).set_params(**{name: min(low + 2, (low + allowed.high) / 2)})
            with suppress(ValueError):
                model = given if same_form(primal, _problems(given, _SIZES)[0].primal) else model
    return model


def _numbers(model: Any, side: Any) -> dict[str, tuple[str, int | None]]:
    """For each symbol, its parameter and any place in that. Zero and infinity drop their terms."""
    found: dict[str, tuple[str, int | None]] = {}
    for name, own in model.get_params(deep=False).items():
        value, is_float = getattr(side, name, None), _float_range(model, name) is not None
        is_list = isinstance(value, list | tuple)
        for place, entry in enumerate(value) if is_list else [(None, value)]:  # type: ignore[arg-type]
            if isinstance(entry, Real if is_float else float) and entry and math.isfinite(entry):
                second = f"{name}2" in second_sides(type(model)) and value != own
                symbol = f"{name}_{place + 1}" if place is not None else name + "2" * second
                found[symbol] = (name, place)
    return found


def _stated(model: Any, problem: Any, naming: Naming, moved: str = "", traced: bool = True) -> Any:
    """The primal of a sub-problem, with one symbol's value `moved` a little."""
    side = copy(problem.model)
    for symbol, (name, place) in _numbers(model, side).items():
        own = getattr(side, name)
        values = [own] if place is None else list(own)
        stand_in = naming.symbol(symbol, float(values[place or 0]) * (1 - 0.01 * (symbol == moved)))
        values[place or 0] = stand_in if traced else float(stand_in)
        setattr(side, name, values[0] if place is None else values)
    if traced and (root := getattr(problem.model, "laplacian_root", None)):
        side.laplacian_root = lambda block: naming.laplacian_root(root(block))
    arguments = []
    names = chain(inspect.signature(side.primal).parameters, map("p_{}".format, count(1)))
    for name, value in zip(names, problem.arguments, strict=False):
        if name in vars(side) and value is getattr(problem.model, name):  # a parameter, handed on
            arguments.append(getattr(side, name))
        else:
            value = 0.99 * value + 0.01 if moved == f"prepared {name}" else value
            stand_in = naming.argument(name, value)
            arguments.append(stand_in if traced else value)
    if not traced:
        naming.notation.symbols |= naming.members
    return side.primal(*arguments)


def _agree(first: cp.Problem, second: cp.Problem) -> bool:
    """Whether the two have the same objective and constraints at an arbitrary point."""
    values = []
    for problem in (first, second):
        rng = np.random.default_rng(0)
        point = {v.id: rng.uniform(1, 2, v.shape) for v in problem.variables()}
        parts = [problem.objective.expr, *(arg for c in problem.constraints for arg in c.args)]
        values.append(np.sort(np.concatenate([np.ravel(value_at(p, point)) for p in parts])))
    return len(values[0]) == len(values[1]) and np.allclose(values[0], values[1], equal_nan=True)


def _statement(model: Any, problem: Any, other: Any, is_surface: bool, traced: bool) -> Statement:
    """`other` is the same sub-problem on other data."""
    notation = GenericNotation(model.outputs, is_surface)
    notation.taken |= {variable.name() for variable in problem.primal.variables()}
    notation.taken |= {constraint.label for constraint in problem.primal.constraints} - {None}
    naming = Naming(notation)
    primal = _stated(model, problem, naming, traced=traced)
    notation.reserve(primal)
    others = {OTHER_DATA: _stated(model, other, Naming(GenericNotation()), traced=traced)}
    for symbol in sorted(naming.trace.pins):
        with suppress(Exception):  # the model need not take the value
            others[symbol] = _stated(model, problem, Naming(GenericNotation()), symbol, traced)
    notation.compare(primal, others)
    notation.prepared = [tex(notation.symbols[symbol]) for symbol in naming.prepared]
    return Statement(notation, primal)


def statements(model: Any) -> Iterator[Statement]:
    """Each sub-problem that a fit to three classes would solve, with every weight one."""
    is_surface = model.surface_only or model.kernel_form == "surface"
    model = _plain(model)
    pairs = zip(_problems(model, _SIZES), _problems(model, _OTHER_SIZES), strict=False)
    for problem, other in pairs:
        statement = None
        # A primal that takes only real numbers and arrays is given those, and compared.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            traced = _statement(model, problem, other, is_surface, traced=True)
            statement = traced if _agree(traced.primal, problem.primal) else None
        yield statement or _statement(model, problem, other, is_surface, traced=False)
