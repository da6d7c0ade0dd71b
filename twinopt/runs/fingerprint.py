"""Digests of data and code that are equal across processes and change when either does.

A pickle will not serve: it records an importable class by name alone, and a notebook's class with
the number of the cell that defined it. So objects are walked here. Installed code is known by its
name, version and source; any other code by its bytecode and everything it can reach.
"""

import copyreg
import dis
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from io import IOBase
from itertools import pairwise
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import pandas as pd
from scipy.sparse import issparse

from twinopt.runs.sources import PACKAGE, file_digest, release, source_digest, user_modules

# Python adds these to a class as it is used or moved; none affects what the class computes.
_BOOKKEEPING = {"__annotations__", "__doc__", "__firstlineno__", "__module__", "__slotnames__"}
# What Python and IPython keep in a namespace for themselves.
_HISTORY = re.compile(r"__\w*__|_+|_i*\d*|_[iod]h|_exit_code|In|Out|exit|quit|get_ipython")
# Code that uses one of these can reach a global, or a module, that it does not name.
_ANY_GLOBAL = {"globals", "eval", "exec", "__globals__", "f_globals", "__main__"}
_ANY_MODULE = {"import_module", "__import__", "modules", "getmodule"}
_LIBRARIES = ("twinopt", "cvxpy", "clarabel", "numpy", "pandas", "scikit-learn", "scipy")

_SOURCE_AT_IMPORT = source_digest(PACKAGE)


def fingerprint(value: Any) -> str:
    """Return a hexadecimal digest of `value`, and of the code and data that it refers to."""
    return _Walk().digest(value).hex()


def environment_fingerprint() -> str:
    """Return a digest of twinopt's version and source, and of the numerical libraries' versions."""
    versions = [version(name) for name in _LIBRARIES]
    # An editable install may be edited after import, and then either source may be running.
    return fingerprint([versions, _SOURCE_AT_IMPORT, source_digest(PACKAGE)])


class _Walk:
    """One traversal of a graph of objects, which may have cycles."""

    def __init__(self) -> None:
        # Each object is held beside its digest, so that its id is not given to another.
        self._seen: dict[int, tuple[Any, bytes]] = {}

    def digest(self, value: Any) -> bytes:
        if type(value) is bytes:
            return hashlib.sha256(b"bytes:" + value).digest()
        if value is None or type(value) in (bool, int, float, complex, str):
            return hashlib.sha256(repr(value).encode()).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self.digest(f"cycle to {len(self._seen)}")
            parts = [type(value).__name__, *self._parts(value)]
            self._seen[id(value)] = value, self.digest(b"".join(map(self.digest, parts)))
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if type(value) in (set, frozenset):
            return sorted(map(self.digest, value))
        if isinstance(value, pd.DataFrame):
            return [value.index, value.columns, *(_column(part) for _, part in value.items())]
        if isinstance(value, pd.Series):
            return [value.index, value.name, _column(value)]
        if isinstance(value, pd.Index):
            return [list(value.names), _column(value)]
        if issparse(value):
            entries = value.tocoo()
            return [entries.shape, entries.coords, entries.data]
        return _code_parts(value) or _state_parts(value)


def _column(column: pd.Series | pd.Index) -> list[Any]:
    return [repr(column.dtype), getattr(column.dtype, "categories", None), column.to_numpy()]


def _code_parts(value: Any) -> list[Any]:
    """Return what determines a piece of code's behaviour; nothing if `value` is not code."""
    match value:
        case ModuleType():
            return release(value) or [_namespace(vars(value))]
        case type():
            return _class_parts(value)
        case FunctionType():
            return _function_parts(value)
        case CodeType():
            signature = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            body = value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
            return [signature, body]
        case property():
            return [value.fget, value.fset]
        case cached_property():
            return [value.func]
        case staticmethod() | classmethod():
            return [value.__func__]
    if callable(value) and hasattr(value, "__wrapped__") and release(_home(type(value))):
        return [type(value), value.__wrapped__]  # A cache or a JIT, whose state changes with use.
    return []


def _state_parts(value: Any) -> list[Any]:
    """Return an object's state as pickle sees it."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        state = reducer(value) if reducer else value.__reduce_ex__(4)
    except (TypeError, pickle.PicklingError):  # Locks, open files and the like cannot be pickled.
        if isinstance(value, IOBase) and isinstance(name := getattr(value, "name", None), str):
            return [type(value), name, value.closed or not value.readable() or file_digest(name)]
        return [type(value), getattr(value, "__dict__", None)]
    if isinstance(state, str):
        return [state, getattr(value, "__module__", None)]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in state)]


def _class_parts(cls: type) -> list[Any]:
    origin = release(_home(cls))
    if origin and "<locals>" not in cls.__qualname__:
        return [cls.__qualname__, origin]
    members = {name: vars(cls)[name] for name in sorted(vars(cls).keys() - _BOOKKEEPING)}
    return [cls.__name__, cls.__bases__, members]


def _function_parts(function: FunctionType) -> list[Any]:
    code = function.__code__
    enclosed = [_contents(cell) for cell in function.__closure__ or ()]
    # Its globals say where a function is from; a decorator may have copied another's __module__.
    if origin := release(sys.modules.get(function.__globals__.get("__name__", ""))):
        return [code.co_qualname, code, origin, enclosed]

    instructions = list(_instructions(code))
    defaults = function.__defaults__, function.__kwdefaults__
    named = [enclosed, _globals(function, instructions), [*_imports(function, instructions)]]
    return [code, defaults, vars(function), named, _unnamed(function, instructions)]


def _globals(function: FunctionType, instructions: list[dis.Instruction]) -> list[Any]:
    """The globals that a function loads. A module counts whole, unless only a member is taken."""
    used = []
    for step, following in pairwise(instructions):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
            value = function.__globals__[step.argval]
            is_own_module = isinstance(value, ModuleType) and not release(value)
            if is_own_module and following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                value = vars(value).get(following.argval, value)
            used.append(value)
    return used


def _unnamed(function: FunctionType, instructions: list[dis.Instruction]) -> list[Any]:
    """All that a function could look up by a name that it computes, and the process's settings."""
    steps = [step for step in instructions if step.opcode in (*dis.hasname, *dis.hasconst)]
    words = {step.argval for step in steps if isinstance(step.argval, str)}
    reached: list[Any] = []
    any_module = words & _ANY_MODULE
    if words & _ANY_GLOBAL or (any_module and words & {"__name__", "__module__"}):
        reached.append(_namespace(function.__globals__))
    if any_module:
        reached += user_modules()
    if "argv" in words:
        reached.append(sys.argv[1:])
    if words & {"environ", "getenv"}:
        reached.append({name: os.environ[name] for name in sorted(words & os.environ.keys())})
    return reached


def _namespace(members: dict[str, Any]) -> dict[str, Any]:
    names = [name for name in members if name == "__getattr__" or not _HISTORY.fullmatch(name)]
    return {name: members[name] for name in sorted(names)}


def _contents(cell: CellType) -> Any:
    with suppress(ValueError):  # The enclosing function has not yet bound this variable.
        return cell.cell_contents


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imports(function: FunctionType, instructions: list[dis.Instruction]) -> Iterator[ModuleType]:
    """Yield the modules that import statements in a function's body give it."""
    for level, names, step in zip(instructions, instructions[1:], instructions[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(ImportError):
                yield __import__(step.argval, function.__globals__, {}, names.argval, level.argval)


def _home(cls: type) -> ModuleType | None:
    return sys.modules.get(cls.__module__)
