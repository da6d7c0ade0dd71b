"""Annotations that are text, as under `from __future__ import annotations`."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any, ClassVar, get_origin, get_type_hints


class _AnyType(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, arguments: Any) -> Any:
        return cls


class Unknown(metaclass=_AnyType):
    """Stands for a name that only a type checker imports. Any value passes as one."""


def _evaluated(hint: Any, names: Mapping[str, Any]) -> Any:
    holder = type("Holder", (), {"__annotations__": {"hint": hint}})
    return get_type_hints(holder, dict(names), dict(names), include_extras=True)["hint"]


def _leniently(hint: Any, names: Mapping[str, Any], spare: Mapping[str, Any]) -> Any:
    try:
        return _evaluated(hint, names)
    except NameError as error:
        if not error.name or error.name in names:
            raise
        return _leniently(hint, {**names, error.name: spare.get(error.name, Unknown)}, spare)


def resolve_in_place(cls: type) -> None:
    """Evaluate a new class's annotations where it is being defined.

    Later, a function's names are gone, and a worker never had those of a script.
    """
    hints = inspect.get_annotations(cls)
    if not any(isinstance(hint, str) for hint in hints.values()):
        return
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name in ("__init_subclass__", "__new__"):
        frame = frame.f_back
    names = {**vars(cls), **frame.f_globals, **frame.f_locals}
    for name, hint in hints.items():
        try:
            hints[name] = _evaluated(hint, names)
        except NameError:  # the module may define it further down, so it stays text
            if get_origin(_leniently(hint, names, {"ClassVar": ClassVar})) is ClassVar:
                hints[name] = ClassVar[Any]
    cls.__annotations__ = hints


def hint_of(cls: type, name: str, spare: Mapping[str, Any]) -> Any:
    """A field's annotation. `spare` has meanings for names that its module lacks."""
    owner = next(base for base in cls.__mro__ if name in inspect.get_annotations(base))
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    return _leniently(inspect.get_annotations(owner)[name], {**vars(owner), **module}, spare)
