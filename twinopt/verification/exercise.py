"""The terms that no case has exercised. A slip in one of them would have passed."""

import ast
import inspect
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from numbers import Real
from types import CodeType
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import MulExpression

from twinopt.blocks.lazy import Lazy
from twinopt.checking.wording import named
from twinopt.data.parameters import annotations
from twinopt.data.samples import Samples
from twinopt.fitting.family import Family
from twinopt.fitting.statement import Statement
from twinopt.verification.drawing import choices
from twinopt.verification.subject import Subject

_NEUTRAL = {"empty", "zero", "one"}


class Exercise:
    """Watches the statements whose dual was verified, for three ways in which a term lies idle.

    An argument from `prepare` is always zero, one or empty; a coefficient is always zero; or a
    branch of the code never runs.
    """

    def __init__(self, subject: Subject) -> None:
        family = subject.family
        self.methods = ["primal", "dual"][: 1 + family.has_dual]
        set_by_user = [v for n, v in family.get_params(deep=False).items() if n not in subject.open]
        self.switched_off = any(isinstance(value, Real) and value == 0 for value in set_by_user)
        self.options = _fixed_options(subject)
        self.states: dict[str, set[str]] = defaultdict(set)
        self.vanished: dict[Any, str | None] = {}  # None once it was there
        codes = [
            getattr(inspect.unwrap(getattr(family, m)), "__code__", None) for m in self.methods
        ]
        self.files = {code.co_filename for code in codes if code}
        self.unrun: dict[CodeType, dict[range, str]] = {}
        self.last: Statement | None = None

    def note(self, statement: Statement) -> None:
        def noted(name: str, value: Any) -> Any:
            self.states[name].add(_state(value))
            return value

        _each_argument(statement, noted)
        for method in self.methods if not self.switched_off else ():
            for variables, term in _zero_terms(getattr(statement, method)).items():
                if self.vanished.get((method, variables), "unseen"):
                    self.vanished[method, variables] = term
        if statement.read & self.options:  # an idle branch may serve another of their values
            self.files, self.unrun = set(), {}
        elif not self.last or any(self.unrun.values()):
            self._trace(statement)
        self.last = statement

    @property
    def _idle_arguments(self) -> dict[str, str]:
        return {n: min(s) for n, s in self.states.items() if len(s) == 1 and s <= _NEUTRAL}

    def stirred(self) -> Statement | None:
        """A statement with other numbers in the idle arguments, if there are any."""
        idle, random = self._idle_arguments, np.random.default_rng(0)

        def changed(name: str, value: Any) -> Any:
            if name not in idle or isinstance(value, Samples):
                return value
            array = np.asarray(value.toarray() if sp.issparse(value) else value)
            if array.dtype.kind == "f":
                return random.uniform(0.25, 0.75, array.shape)[()]
            flip = np.arange(array.size).reshape(array.shape) % 2 == 0
            return (array ^ flip if array.dtype == bool else array + flip)[()]

        if idle and self.last:
            return Statement(self.last.model, _each_argument(self.last, changed))
        return None

    def idle(self) -> list[str]:
        """A phrase for each."""
        arguments = [f"the argument `{n}` was always {s}" for n, s in self._idle_arguments.items()]
        terms = [
            f"the {m}'s term `{t}` was always zero" for (m, _), t in self.vanished.items() if t
        ]
        branches = [
            f"line {lines[0]}, `{text}` in `{code.co_name}`, never ran"
            for code, unrun in self.unrun.items()
            for lines, text in unrun.items()
        ]
        return arguments or terms + branches  # an idle argument is the likely cause of the rest

    def _trace(self, statement: Statement) -> None:
        """State it again, and strike off the branches that run in the model's own file."""

        def on_call(frame: Any, *_: Any) -> Any:
            if (code := frame.f_code).co_filename not in self.files:
                return None
            if code not in self.unrun:
                self.unrun[code] = _branches(code)
            return on_line

        def on_line(frame: Any, *_: Any) -> Any:
            unrun = self.unrun[frame.f_code]
            for lines in [lines for lines in unrun if frame.f_lineno in lines]:
                del unrun[lines]
            return on_line

        before = sys.gettrace()
        sys.settrace(on_call)
        try:
            for method in self.methods:
                statement.stated(method)
        finally:
            sys.settrace(before)


def _fixed_options(subject: Subject) -> set[str]:
    """The model's own parameters that are not numbers, and have one value on every case."""
    values, hints = subject.family.get_params(deep=False), subject.hints()
    drawn = {n for n in hints if any(c is not values[n] for c in choices(hints[n], values[n]))}
    own = values.keys() - annotations(Family).keys() - drawn
    return {n for n in own if isinstance(values[n], bool) or not isinstance(values[n], Real)}


def _each_argument(statement: Statement, change: Callable[[str, Any], Any]) -> tuple:
    """The arguments, with each block, array and number among them changed."""

    def changed(name: str, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(changed(name, entry) for entry in value)
        if type(value) is dict:
            return {key: changed(f"{name}[{key!r}]", entry) for key, entry in value.items()}
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            entries = zip(value._fields, value, strict=True)
            return type(value)(*(changed(f"{name}.{key}", entry) for key, entry in entries))
        numeric = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
        known = numeric or isinstance(value, Real | Samples | Lazy) or sp.issparse(value)
        return change(name, value) if known else value

    names = list(inspect.signature(statement.model.primal).parameters)
    return tuple(
        changed(names[min(place, len(names) - 1)], value)
        for place, value in enumerate(statement.arguments)
    )


def _state(value: Any) -> str:
    if isinstance(value, Samples):
        return "used" if len(value) else "empty"
    array = np.asarray(value.toarray() if sp.issparse(value) else value)
    if not array.any():
        return "zero" if array.size else "empty"
    return "one" if (array == 1).all() else "used"


def _atoms(node: Any) -> Iterator[cp.Expression]:
    for argument in node.args:
        if argument.args and argument.variables():
            yield argument
            yield from _atoms(argument)


def _zero_terms(problem: cp.Problem) -> dict[frozenset[str], str | None]:
    """For each set of variables, a term in them whose coefficient or offset is zero, or None.

    The variables' names, less their numbers, are all that is the same from case to case.
    """
    found: dict[frozenset[str], str | None] = {}
    for part in (problem.objective, *problem.constraints):
        for atom in _atoms(part):
            if isinstance(atom, MulExpression):
                constants = [side for side in atom.args if not side.variables()]
            elif isinstance(atom, AddExpression):
                constants = [side for side in atom.args if type(side) is cp.Constant and side.ndim]
            else:
                continue
            variables = frozenset(re.sub(r"\d+", "", v.name()) for v in atom.variables())
            is_zero = any(_state(constant.value) in ("zero", "empty") for constant in constants)
            found[variables] = found.get(variables) or (named(atom) if is_zero else None)
    return found


def _branches(code: CodeType) -> dict[range, str]:
    """The lines of each branch that computes something, and its first statement.

    A branch that tests nothing but `self` belongs to the model as it was set, not to the data.
    """
    try:
        source, first = inspect.getsourcelines(code)
        (function,) = ast.parse(textwrap.dedent("".join(source))).body
    except (OSError, SyntaxError, ValueError):  # typed at a prompt, or part of an expression
        return {}
    if not (isinstance(function, ast.FunctionDef) and function.name == code.co_name):
        return {}
    local, found = {*code.co_varnames, *code.co_cellvars} - {"self"}, {}

    def visit(body: list[ast.stmt]) -> None:
        for node in body:
            if not isinstance(node, ast.If | ast.For | ast.While):
                continue
            test = node.iter if isinstance(node, ast.For) else node.test
            if any(isinstance(name, ast.Name) and name.id in local for name in ast.walk(test)):
                for branch in (node.body, node.orelse):
                    if step := next(filter(_computes, branch), None):
                        lines = range(first + step.lineno - 1, first + (step.end_lineno or 0))
                        found[lines] = ast.unparse(step)
                    visit(branch)

    visit(function.body)
    return found


def _computes(step: ast.stmt) -> bool:
    """Unlike a guard, which raises, warns, skips or returns what it has."""
    if isinstance(step, ast.Expr):
        return bool(re.match(r"[\w.]+\.(append|extend|insert|update)\(", ast.unparse(step)))
    if isinstance(step, ast.Return):
        return any(isinstance(node, ast.Call | ast.BinOp) for node in ast.walk(step))
    return isinstance(step, ast.Assign | ast.AugAssign | ast.AnnAssign)
