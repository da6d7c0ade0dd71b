"""One sub-problem's primal, stated again with traced symbols in place of its numbers."""

import inspect
import warnings
from collections.abc import Collection
from contextlib import suppress
from copy import copy
from itertools import chain, count
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from twinopt.blocks.features import value_at
from twinopt.blocks.limits import with_limits_taken
from twinopt.printing.formula import Formula
from twinopt.printing.generic import OTHER_DATA, GenericNotation, has_traced_exponent
from twinopt.printing.members import Naming
from twinopt.printing.slices import in_slices
from twinopt.printing.typesetting import tex

#: For each symbol, the parameter that it stands for and its place in that, if that is a list.
Parameters = dict[str, tuple[str, int | None]]

_ARGUMENTS = "the arguments"  # among the symbols that are left untraced
_NUDGE = 0.01


class Statement(NamedTuple):
    """A sub-problem's primal, and the notation that it is to be printed in."""

    notation: GenericNotation
    primal: cp.Problem


def _mixed(value: Any) -> Any:
    """A mask that picks every row, or none, would hide what it is for."""
    is_mask = isinstance(value, np.ndarray) and value.dtype == bool and value.ndim == 1
    return np.arange(len(value)) % 2 == 0 if is_mask and len(set(value)) == 1 else value


def _stated(
    problem: Any, parameters: Parameters, naming: Naming, plain: Collection[str], moved: str = ""
) -> cp.Problem:
    """The primal, with the `plain` symbols as mere numbers, and one symbol `moved` a little."""
    model = copy(problem.model)
    for symbol, (name, place) in parameters.items():
        values = [getattr(model, name)] if place is None else list(getattr(model, name))
        number = float(values[place or 0]) * (1 - _NUDGE * (symbol == moved))
        stand_in = naming.symbol(symbol, number)
        values[place or 0] = float(stand_in) if symbol in plain else stand_in
        setattr(model, name, values[0] if place is None else values)
        if symbol in plain:
            shown = naming.tex(stand_in)
            naming.notation.given[shown] = f"{shown} = {tex(Formula.number(number))}"
    arguments = []
    names = chain(inspect.signature(model.primal).parameters, map("p_{}".format, count(1)))
    for name, value in zip(names, map(_mixed, problem.arguments), strict=False):
        if name in vars(model) and value is getattr(problem.model, name):  # a parameter, handed on
            arguments.append(getattr(model, name))
            continue
        if moved == f"prepared {name}":
            value = (
                np.roll(value, 1)
                if np.asarray(value).dtype.kind != "f"
                else value + _NUDGE * (1 + value)
            )
        stand_in = naming.argument(name, value)
        arguments.append(value if _ARGUMENTS in plain else stand_in)
    if _ARGUMENTS in plain:
        naming.notation.symbols |= naming.members
    elif root := getattr(problem.model, "laplacian_root", None):
        model.laplacian_root = lambda block: naming.laplacian_root(root(block))
    return with_limits_taken(model.primal(*arguments), model.outputs)


def _agree(first: cp.Problem, second: cp.Problem) -> bool:
    """Whether the two have the same objective and constraints at an arbitrary point."""
    values = []
    for problem in (first, second):
        rng = np.random.default_rng(0)
        point = {v.id: rng.uniform(1, 2, v.shape) for v in problem.variables()}
        parts = [problem.objective.expr, *(arg for c in problem.constraints for arg in c.args)]
        values.append(np.sort(np.concatenate([np.ravel(value_at(p, point)) for p in parts])))
    return len(values[0]) == len(values[1]) and np.allclose(values[0], values[1], equal_nan=True)


def _compared(
    problem: Any, other: Any, parameters: Parameters, plain: Collection[str]
) -> Statement | None:
    """None if the symbols have changed the problem, as a test of their type would."""

    def restated(problem: Any, moved: str = "") -> cp.Problem:
        naming = Naming(GenericNotation())
        return in_slices(_stated(problem, parameters, naming, plain, moved), naming.features)

    true = _stated(problem, parameters, Naming(GenericNotation()), {_ARGUMENTS, *parameters})
    naming = Naming(notation := GenericNotation())
    notation.taken |= {*true.var_dict, *(c.label for c in true.constraints if c.label)}
    primal = _stated(problem, parameters, naming, plain)
    if len(plain) <= len(parameters) and (has_traced_exponent(primal) or not _agree(primal, true)):
        return None
    notation.reserve(primal := in_slices(primal, naming.features))
    others = {OTHER_DATA: restated(other)}
    for symbol in sorted(naming.trace.pins):
        if symbol in parameters:
            notation.given.setdefault(shown := tex(notation.symbols[symbol]), shown)
        if symbol in parameters or symbol.startswith("prepared"):
            with suppress(Exception):  # the model need not take the value
                others[symbol] = restated(problem, symbol)
    notation.compare(primal, others)
    return Statement(notation, primal)


def statement(problem: Any, other: Any, parameters: Parameters) -> Statement:
    """`other` is the same sub-problem on other data.

    A primal may need some parameter as a true number, or its arguments as true arrays. It is given
    those, and what it makes of them is found by comparison alone.
    """
    for plain in [(), *([symbol] for symbol in (*parameters, _ARGUMENTS)), list(parameters)]:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            if found := _compared(problem, other, parameters, plain):
                return found
    found = _compared(problem, other, parameters, [_ARGUMENTS, *parameters])
    assert found is not None
    return found
