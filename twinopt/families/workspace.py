"""Work that one fit can leave for the next. A formulation declares nothing to get it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from twinopt.blocks import Program
from twinopt.families.parameters import annotations
from twinopt.families.placeholders import OUTLINE, portable_program
from twinopt.families.samples import Samples, Scope
from twinopt.numerics.caching import Identity
from twinopt.numerics.store import Store
from twinopt.solvers.dense import Start

if TYPE_CHECKING:
    from twinopt.families.subproblem import Solution, Subproblem

#: twinopt's own formulations see these only through their blocks.
_OF_THE_KERNEL = frozenset({"gamma", "degree", "coef0"})


def fingerprint(value: Any) -> Hashable:
    """Equal for values that compare equal, as 1 and 1.0 do. To share work, use `exact_key`."""
    if value is None or type(value) in (float, str, int, bool):
        return value
    if isinstance(value, Samples):
        parts = (value.rows, value.row_weights, value.y, value.scope.space.dimension)
        return tuple(map(fingerprint, parts))
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, list | tuple):
        return tuple(map(fingerprint, value))
    if isinstance(value, dict):
        return tuple((key, fingerprint(entry)) for key, entry in value.items())
    return value if isinstance(value, Hashable) else Identity(value)


def exact_key(value: Any) -> Hashable:
    """Equal for plain data of the same type and value; any other object equals only itself."""
    kind: Any = type(value)
    if value is None or kind is str:
        return value
    if kind in (float, int, bool):
        return kind, value or str(value)  # which tells the two zeros apart
    if kind in (list, tuple):
        return kind, *map(exact_key, value)
    if kind is dict:
        return kind, *map(exact_key, value.items())
    if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        return kind, value.dtype, value.shape, value.tobytes()
    if kind is Samples:
        parts = (value.rows, value.row_weights, value.y, value.scope.space.dimension)
        return kind, *map(exact_key, parts)
    return Identity(value)


def is_built_in(cls: type) -> bool:
    """Whether twinopt defines this very class. A user's subclass inherits no such promise."""
    return cls.__module__.startswith("twinopt.")


@dataclass
class Workspace:
    """Block forms outlive a change of kernel or fold; the rest belongs to one training set."""

    programs: dict[Hashable, Program] = field(default_factory=dict)
    store: Store = field(default_factory=Store)
    starts: dict[str, Start | None] = field(default_factory=dict)
    scopes: dict[frozenset[int], Scope] = field(default_factory=dict)
    solutions: dict[Hashable, "Solution"] = field(default_factory=dict)
    unportable: set[Hashable] = field(default_factory=set)  # not worth trying again

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Workspace, ()

    def solution(self, problem: "Subproblem") -> "Solution":
        """Solved once, however often the parameters of other sub-problems change."""
        key = (problem.name, _statement_key(problem))
        if key not in self.solutions:
            self.solutions[key] = problem.attempt()
        return self.solutions[key]

    def program(self, problem: "Subproblem") -> Program | None:
        """Read once, if the problem can be stated without the numbers of its feature space."""
        kind: Any = (type(problem.model), problem.model.solver)
        if kind in self.unportable or not _takes_blocks_alone(problem):
            return problem.program()
        space = problem.arguments[0].scope.space
        key = (_statement_key(problem), *(getattr(space, name) for name in OUTLINE))
        if key not in self.programs:
            if not (program := portable_program(problem)):
                self.unportable.add(kind)
                return problem.program()
            # Under its own key too, by which a caller learns that a problem is portable.
            self.programs[key] = self.programs[problem.key] = program
        return self.programs[key].moved_to(space)


def _state(problem: "Subproblem") -> dict[str, Any]:
    """The model's parameters, and whatever else its `prepare` left on it."""
    return {name: value for name, value in vars(problem.model).items() if name != "_preparing"}


def _statement_key(problem: "Subproblem") -> Hashable:
    """All that a problem is stated from, but for the numbers of its feature space."""
    kind: Any = type(problem.model)
    unread = _OF_THE_KERNEL if is_built_in(kind) else ()
    state = {name: value for name, value in _state(problem).items() if name not in unread}
    return kind, *state, *map(exact_key, state.values()), exact_key(problem.arguments)


def _takes_blocks_alone(problem: "Subproblem") -> bool:
    scope = problem.arguments[0].scope
    return _state(problem).keys() <= annotations(type(problem.model)).keys() and all(
        type(block) is Samples and block.scope is scope for block in problem.arguments
    )
