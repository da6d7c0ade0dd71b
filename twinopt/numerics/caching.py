"""Values computed on first use."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached(Generic[Value]):
    """`functools.cached_property` without its lock, which in Python 3.11 all instances share."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


class Shared:
    """Values computed once between threads, and again after pickling."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.values: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Shared, ()

    def get(self, name: Hashable, compute: Callable[[], Any]) -> Any:
        with self.lock:
            if name not in self.values:
                self.values[name] = compute()
            return self.values[name]


class Latest:
    """The value last asked for, kept in case the next caller, on any thread, wants the same."""

    def __init__(self) -> None:
        self.lock, self.kept = threading.Lock(), dict[Hashable, Shared]()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Latest, ()

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        with self.lock:
            self.kept = {key: (cell := self.kept.get(key) or Shared())}
        return cell.get(None, compute)


class Identity:
    """A dictionary key for any object, equal only for that very object, which it keeps alive."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.value is self.value
