"""Ranges of parameters: `fit` checks them, and `verify` draws from them."""

import dataclasses
import math
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np

from twinopt.data.postponed import hint_of


@dataclass(frozen=True)
class Range:
    """An interval, for `Annotated[float, Range(0, 1, "[)")]`; `ends` says which ends are in it."""

    low: float
    high: float = math.inf
    ends: Literal["()", "[)", "(]", "[]"] = "()"

    def __contains__(self, value: Any) -> bool:
        above = self.low < value or (self.ends[0] == "[" and self.low == value)
        return above and (value < self.high or (self.ends[1] == "]" and value == self.high))

    def __str__(self) -> str:
        return f"{self.ends[0]}{self.low:g}, {self.high:g}{self.ends[1]}"


Positive = Annotated[float, Range(0, ends="(]")]  # an infinite C is the hard margin
NonNegative = Annotated[float, Range(0, ends="[)")]
Count = Annotated[int, Range(1, ends="[)")]

#: What these names mean in a module that imports them only under `TYPE_CHECKING`.
_SPARE = vars(typing) | {
    "Positive": Positive,
    "NonNegative": NonNegative,
    "Count": Count,
    "Range": Range,
}


def _annotations(model: Any) -> dict[str, Any]:
    """Each constructor parameter's annotation."""
    return {field.name: hint_of(model, field.name, _SPARE) for field in dataclasses.fields(model)}


annotations: Callable[[type], dict[str, Any]] = cache(_annotations)


def alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, type(int | str)) else (hint,)


def _second_sides(model: type) -> list[str]:
    """The optional parameters, such as `C2`, that replace another on a pair's second side."""
    hints = annotations(model)
    twins = [name for name in hints if name[-1] == "2" and name[:-1] in hints]
    return [name for name in twins if type(None) in alternatives(hints[name])]


second_sides: Callable[[type], list[str]] = cache(_second_sides)


def range_of(hint: Any) -> Range:
    ranges = [extra for extra in getattr(hint, "__metadata__", ()) if isinstance(extra, Range)]
    return ranges[0] if ranges else Range(-math.inf)


def kind_of(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


def _admits(hint: Any, value: Any) -> bool:
    kind = kind_of(hint)
    if kind in (int, float):
        return isinstance(value, Real if kind is float else Integral) and value in range_of(hint)
    if kind is bool:
        return isinstance(value, bool | np.bool_)
    if kind is type(None):
        return value is None
    if get_origin(kind) is Literal:
        return isinstance(value, str) and value in get_args(kind)
    if get_origin(kind) is list:
        entries = alternatives(get_args(kind)[0])
        return isinstance(value, list | tuple | np.ndarray) and all(
            any(_admits(entry, item) for entry in entries) for item in value
        )
    return True


def _describe(hint: Any) -> str:
    kind = kind_of(hint)
    if kind in (int, float):
        return f"{'a number' if kind is float else 'an integer'} in {range_of(hint)}"
    if get_origin(kind) is Literal:
        return " or ".join(map(repr, get_args(kind)))
    if get_origin(kind) is list:
        return "a list of those"
    return "True or False" if kind is bool else "None"


def check_parameters(model: Any) -> None:
    for name, hint in annotations(type(model)).items():
        value = getattr(model, name)
        if value is getattr(type(model), name, dataclasses.MISSING):
            continue
        if not any(_admits(option, value) for option in alternatives(hint)):
            allowed = " or ".join(map(_describe, alternatives(hint)))
            raise ValueError(f"{name} of {type(model).__name__} must be {allowed}, not {value!r}.")
