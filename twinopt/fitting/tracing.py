"""Which parameters some code depends on, found by running it on a copy that records each read."""

from collections.abc import Collection, Hashable
from dataclasses import MISSING, dataclass, field
from typing import Any, TypeVar

import numpy as np

from twinopt.data.parameters import annotations
from twinopt.data.samples import Samples
from twinopt.errors import FormulationError
from twinopt.numerics.caching import Identity

#: A formulation sees these only through its blocks.
KERNEL_PARAMETERS = frozenset({"gamma", "degree", "coef0"})

Model = TypeVar("Model")


@dataclass
class Trace:
    values: dict[str, Any]
    hidden: Collection[str] = ()
    read: set[str] = field(default_factory=set)


class Parameter:
    """A parameter's default, in its class. A traced copy has no values, so its reads come here."""

    def __init__(self, name: str, default: Any) -> None:
        self.name, self.default = name, default

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        trace: Trace | None = None if model is None else dict.get(vars(model), "_trace")
        if trace is None:
            if self.default is MISSING:
                raise AttributeError(self.name)
            return self.default
        if self.name in trace.hidden:
            raise FormulationError(
                f"{type(model).__name__} reads `{self.name}` to state its problem, but that is a "
                "parameter of the kernel and would change it too. Give your own another name."
            )
        trace.read.add(self.name)
        return trace.values[self.name]


class _Traced(dict[str, Any]):
    """The `vars` of a traced copy. It shows the parameters too, and notes that they were read."""

    def _whole(self) -> dict[str, Any]:
        trace: Trace = self["_trace"]
        trace.read.update(trace.values.keys() - dict.keys(self))
        return trace.values | dict(dict.items(self))

    def __missing__(self, name: str) -> Any:
        return self._whole()[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 - this is `get`

    def __contains__(self, name: object) -> bool:
        return dict.__contains__(self, name) or name in self["_trace"].values

    __iter__, keys, values, items, copy = (  # type: ignore[assignment]
        lambda self, method=method: getattr(self._whole(), method)()
        for method in ("__iter__", "keys", "values", "items", "copy")
    )


def own_state(model: Any) -> dict[str, Any]:
    """A copy of `vars`, which in a traced model leaves the parameters out and unread."""
    return dict(dict.items(vars(model)))


def with_state(model: Model, state: dict[str, Any]) -> Model:
    """Another instance of a model's class; `copy` and `clone` are many times slower."""
    other = object.__new__(type(model))
    other.__dict__ = _Traced(state) if "_trace" in state else state
    return other


def traced(model: Model, hidden: Collection[str] = ()) -> tuple[Model, set[str]]:
    """A copy of a model, and the set in which it notes the parameters that are read from it."""
    state = vars(model)
    trace = Trace(state, hidden)
    return with_state(model, other_state(model) | {"_trace": trace}), trace.read


def untraced(model: Model) -> Model:
    """A plain model again, with whatever was set on the traced one."""
    state = own_state(model)
    return with_state(model, state.pop("_trace").values | state)


def other_state(model: Any) -> dict[str, Any]:
    """The attributes that are not parameters."""
    state = own_state(model)
    return {name: state[name] for name in state.keys() - annotations(type(model)).keys()}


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
        arrays = map(exact_key, (value.rows, value.row_weights, value.y))
        return value.scope, value.view, value.tag, *arrays
    return Identity(value)


class ByReads:
    """Results of code that read some parameters. Equal values of those make it run the same way."""

    def __init__(self) -> None:
        self._names: dict[type, list[tuple[str, ...]]] = {}
        self._results: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return ByReads, ()

    def _key(self, model: Any, given: Hashable, names: tuple[str, ...]) -> tuple:
        return type(model), given, names, *(exact_key(getattr(model, name)) for name in names)

    def find(self, model: Any, given: Hashable) -> Any:
        """`given` stands for all else that the code was given."""
        for names in self._names.get(type(model), ()):
            if (found := self._results.get(self._key(model, given, names))) is not None:
                return found
        return None

    def keep(self, model: Any, given: Hashable, read: set[str], result: Any) -> None:
        names, known = tuple(sorted(read)), self._names.setdefault(type(model), [])
        if names not in known:
            known.append(names)
        self._results[self._key(model, given, names)] = result
