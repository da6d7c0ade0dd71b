"""The solution of a sub-problem, which reads the same whichever route found it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from twinopt.blocks import Features
from twinopt.errors import FormulationError
from twinopt.solvers import Certificate


class Solution(Mapping[str, Any]):
    """The values of a primal's variables, by name. A slack is worked out when it is asked for."""

    def __init__(
        self,
        certificate: Certificate,
        variables: Iterable[cp.Variable] = (),
        value: Callable[[cp.Variable], Any] = np.asarray,
    ) -> None:
        self.certificate, self._value = certificate, value
        self._variables, self._values = by_name(variables), dict[str, Any]()

    def __getitem__(self, name: str) -> Any:
        if name not in self._variables:
            raise FormulationError(
                f"The primal has no variable named {name!r}; it has {sorted(self)}."
            )
        if name not in self._values:
            variable = self._variables[name]
            value = self._value(variable)
            lazy = isinstance(value, Features) and value.shape == variable.shape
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

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_variables": dict.fromkeys(self), "_values": dict(self)}
        return Solution, (self.certificate,), state


def by_name(variables: Iterable[cp.Variable]) -> dict[str, cp.Variable]:
    named: dict[str, cp.Variable] = {}
    for variable in variables:
        if named.setdefault(variable.name(), variable) is not variable:
            raise FormulationError(f"Two variables of the primal are named {variable.name()!r}.")
    return named
