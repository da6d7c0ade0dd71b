"""The solution of a sub-problem, which reads the same whichever route found it."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import cvxpy as cp
import numpy as np

from twinopt.blocks.lazy import Lazy
from twinopt.data.samples import Samples
from twinopt.errors import FormulationError
from twinopt.fitting.functions import function_of
from twinopt.kernels.basis import Function
from twinopt.solvers import Certificate
from twinopt.solvers.prices import Prices
from twinopt.solvers.ties import Roles

_ROUNDING = 1e-14  # beside a margin of one


class Solution(Mapping[str, Any]):
    """A solved sub-problem. As a mapping, it holds the primal's variables by name.

    Attributes
    ----------
    name : str
    variables, multipliers : mapping
        By the names of the variables, and the labels of the constraints. An inactive constraint's
        multiplier is exactly zero.
    rows : tuple of ndarray
        Each block's positions in X.
    certificate : Certificate
    history : tuple of float
        The objective of each pass that led here, this one last.
    blocks : list of Samples
    """

    name = ""
    blocks: list[Samples]
    history: tuple[float, ...] = ()

    def __init__(
        self,
        certificate: Certificate,
        variables: Mapping[str, cp.Variable] | None = None,
        value: Callable[[cp.Variable], Any] = np.asarray,
        prices: Any = None,
        start: Any = None,
    ) -> None:
        self.certificate, self.start, self._variables = certificate, start, variables or {}
        # Slacks and multipliers are worked out when they are asked for.
        self._value, self._values, self._prices = value, dict[str, Any](), prices and cache(prices)

    def of(self, name: str, blocks: list[Samples], before: tuple[float, ...]) -> "Solution":
        """The same numbers, as the solution of this problem after passes with those objectives."""
        solution = object.__new__(Solution)
        history = (*before, self.certificate.primal)
        solution.__dict__ = vars(self) | {"name": name, "blocks": blocks, "history": history}
        return solution

    def __getitem__(self, name: str) -> Any:
        if name not in self._variables:
            raise FormulationError(
                f"The primal has no variable named {name!r}; it has {sorted(self)}."
            )
        if name not in self._values:
            variable = self._variables[name]
            value = self._value(variable)
            lazy = isinstance(value, Lazy) and value.shape == variable.shape
            self._values[name] = value if lazy else np.asarray(value).reshape(variable.shape)
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 - this is `get`

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._variables))

    def __len__(self) -> int:
        return len(self._variables)

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def copy(self) -> dict[str, Any]:
        """The variables, in a dict that may be changed."""
        return dict(self)

    def __getstate__(self) -> dict[str, Any]:
        found = {"_values": dict(self), "_prices": partial(Prices, *self.prices)}
        return vars(self) | found | {"_variables": dict.fromkeys(self), "_value": None}

    def __repr__(self) -> str:
        return repr(dict(self))

    @property
    def variables(self) -> Mapping[str, Any]:
        return self

    @property
    def prices(self) -> Any:
        return self._prices()

    @property
    def multipliers(self) -> dict[str, np.ndarray]:
        return self.prices.multipliers

    @property
    def rows(self) -> tuple[np.ndarray, ...]:
        return tuple(block.index for block in self.blocks)

    def function(
        self, *names: str, bias: Any = 0.0, column: int | None = None, block: Samples | None = None
    ) -> Function:
        """The function whose weights are the sum of these variables, plus a bias.

        Parameters
        ----------
        *names : str
            Variables that multiply `features`, or `augmented` if their names begin with z or Z.
        bias : float
        column : int, optional
            Take this column of each.
        block : Samples, optional
            A block of the view that they are weights in. By default, the first block.
        """
        parts = [self[name] if column is None else self[name][:, column] for name in names]
        space = (self.blocks[0] if block is None else block).space
        function = function_of(space, parts, bias, names[0], names[0][0] in "zZ")
        function.terms = tuple((name, column, 1.0) for name in names)
        return function

    def plane(
        self, *suffixes: str, column: int | None = None, block: Samples | None = None
    ) -> Function:
        """f(x) = w'x + b, from a variable `z` = (w, b), or from `w` and, if there is one, `b`.

        Given suffixes, it is the sum of whichever such variables have them, as `z` and `z_1` have
        "" and "_1". Given a column, it is that of `Z`, or of `W` and `b`.
        """
        suffixes, (z, w) = suffixes or ("",), "zw" if column is None else "ZW"
        letter = z if any(z + end in self for end in suffixes) else w
        if not (names := [letter + end for end in suffixes if letter + end in self]):
            raise FormulationError(
                f'The primal needs a variable with name="{z}{suffixes[0]}", holding (w, b), or '
                f'variables with name="{w}{suffixes[0]}" and name="b{suffixes[0]}". It has '
                f"{sorted(self)}."
            )
        without_z = [end for end in suffixes if z + end not in self]
        if letter == z and (mixed := [w + end for end in without_z if w + end in self]):
            raise FormulationError(
                f"{names[0]} holds a bias and {mixed[0]} does not, so they cannot be parts of one "
                "plane. Use one letter for both."
            )
        biases = [self[f"b{end}"] for end in without_z if f"b{end}" in self]
        bias = sum(b if column is None else np.ravel(b)[column] for b in biases)
        plane = self.function(*names, bias=bias, column=column, block=block)
        space = (self.blocks[0] if block is None else block).space
        if math.hypot(plane.intercept, plane.norm * space.radius) > _ROUNDING:
            return plane
        # With w = 0, the middle of a bias's interval is often zero, and its sign must not vote.
        return replace(plane.scaled(0.0), intercept=0.0)


def by_name(variables: Iterable[cp.Variable]) -> dict[str, cp.Variable]:
    named: dict[str, cp.Variable] = {}
    for variable in variables:
        if named.setdefault(variable.name(), variable) is not variable:
            raise FormulationError(f"Two variables of the primal are named {variable.name()!r}.")
    return named


class NamedRoles(Roles):
    @property
    def vectors(self) -> tuple[str, ...]:
        return (*self.weights, *self.augmented)


_WEIGHTS, _AUGMENTED, _BIAS = (re.compile(rf"[{first}](_\d+)*") for first in ("wWa", "zZ", "b"))


def roles_in(names: Iterable[str]) -> NamedRoles:
    """Which of these variables are weights and biases, by the names that families read."""
    named = [name for name in names if name[0] in "wWazZb"]
    return NamedRoles(*(tuple(filter(p.fullmatch, named)) for p in (_WEIGHTS, _AUGMENTED, _BIAS)))
