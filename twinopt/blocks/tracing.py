"""Constants that hold their value and record how it was computed.

A primal that is given these in place of numbers states the same problem, and each constant in that
problem says which arithmetic on which symbols made it. A subclass of `float` could not do so, as
`math.sqrt` takes its number unseen, and NumPy takes no `cp.Parameter`.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

Operation = Callable[..., Any]

_RECORDED = (np.sum, np.mean, np.max, np.min, np.transpose, np.diag)


@dataclass(eq=False)
class Trace:
    """What a statement learnt of its symbols, other than by arithmetic.

    Attributes
    ----------
    guards : list of Traced
        The comparisons that were made. Each holds its outcome as its `numbers`.
    pins : set of str
        The symbols whose numbers were taken, so that anything may depend on them.
    """

    guards: list["Traced"] = field(default_factory=list)
    pins: set[str] = field(default_factory=set)

    def symbol(self, name: str, value: Any) -> "Traced":
        return Traced(value, self, name=name)


def _is_numbers(operand: Any) -> bool:
    return isinstance(operand, Traced) or not isinstance(operand, cp.Expression)


def _pinned(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_pinned, value))
    return value.pinned() if isinstance(value, Traced) else value


def _operator(ufunc: np.ufunc, name: str, reflected: bool = False) -> Callable[..., Any]:
    """NumPy's operator among numbers, and cvxpy's beside any other expression."""

    def method(self: "Traced", other: Any) -> Any:
        if not _is_numbers(other):
            return getattr(cp.Constant, name)(self, other)
        if other is None or isinstance(other, str):
            return NotImplemented
        return self.recorded(ufunc, *((other, self) if reflected else (self, other)))

    return method


def _arithmetic(ufunc: np.ufunc, name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(ufunc, f"__{name}__"), _operator(ufunc, f"__r{name}__", reflected=True)


def _reduction(function: Operation) -> Callable[..., Any]:
    def method(self: "Traced", *arguments: Any, **options: Any) -> Any:
        if arguments or any(option is not None for option in options.values()):
            return getattr(self.pinned(), function.__name__)(*arguments, **options)
        return self.recorded(function, self)

    return method


class Traced(cp.Constant):
    """A number or an array that is a symbol, or an operation on other constants.

    Attributes
    ----------
    numbers : ndarray
        The value with its own dtype. Reading it here pins nothing.
    symbol : str or None
    operation : callable or None
        The NumPy function that gives `numbers` from those of the `operands`.
    operands : tuple of cvxpy constants
    """

    def __init__(
        self,
        value: Any,
        trace: Trace,
        name: str | None = None,
        operation: Operation | None = None,
        operands: tuple[cp.Constant, ...] = (),
    ) -> None:
        self.numbers, self.trace, self.symbol = np.asarray(value), trace, name
        self.operation, self.operands = operation, operands
        super().__init__(self.numbers, name)

    def recorded(self, operation: Operation, *operands: Any) -> Any:
        """The operation's result. A truth value is handed out plainly, and kept as a guard."""
        value = operation(
            *(o.numbers if isinstance(o, Traced) else np.asarray(o) for o in operands)
        )
        constants = tuple(
            o if isinstance(o, Traced) else cp.Constant(np.asarray(o)) for o in operands
        )
        result = Traced(value, self.trace, None, operation, constants)
        if result.numbers.dtype != bool:
            return result
        self.trace.guards.append(result)
        return value

    def symbols(self) -> set[str]:
        inner = [operand.symbols() for operand in self.operands if isinstance(operand, Traced)]
        return {self.symbol} if self.symbol else set[str]().union(*inner)

    def replayed(self, values: Mapping[str, Any]) -> Any:
        """What it would be if some symbols had other values."""
        if self.operation is None:
            return values.get(str(self.symbol), self.numbers)
        return self.operation(
            *(o.replayed(values) if isinstance(o, Traced) else o.value for o in self.operands)
        )

    def pinned(self) -> np.ndarray:
        """The numbers, for code that may do anything with them."""
        self.trace.pins |= self.symbols()
        return self.numbers

    def is_zero(self) -> bool:
        """cvxpy drops a zero from a sum, and under other values this is none."""
        return False

    __add__, __radd__ = _arithmetic(np.add, "add")
    __sub__, __rsub__ = _arithmetic(np.subtract, "sub")
    __mul__, __rmul__ = _arithmetic(np.multiply, "mul")
    __truediv__, __rtruediv__ = _arithmetic(np.divide, "truediv")
    __matmul__, __rmatmul__ = _arithmetic(np.matmul, "matmul")
    __pow__, __rpow__ = _arithmetic(np.power, "pow")
    __eq__, __ne__ = _operator(np.equal, "__eq__"), _operator(np.not_equal, "__ne__")
    __le__, __lt__ = _operator(np.less_equal, "__le__"), _operator(np.less, "__lt__")
    __ge__, __gt__ = _operator(np.greater_equal, "__ge__"), _operator(np.greater, "__gt__")
    sum, mean = _reduction(np.sum), _reduction(np.mean)
    max, min = _reduction(np.max), _reduction(np.min)

    def __neg__(self) -> "Traced":
        return self.recorded(np.negative, self)

    def __abs__(self) -> "Traced":
        return self.recorded(np.absolute, self)

    def __invert__(self) -> np.ndarray:
        return ~self.pinned()

    @property
    def T(self) -> "Traced":
        return self.recorded(np.transpose, self) if self.ndim > 1 else self

    def __getitem__(self, key: Any) -> Any:
        return self.recorded(operator.itemgetter(key), self)

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return self.recorded(operator.methodcaller("reshape", *shape, **options), self)

    def astype(self, dtype: Any) -> Any:
        return self * 1.0 if dtype is float else self.pinned().astype(dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and ufunc.nout == 1:
            return self.recorded(ufunc, *inputs)
        return getattr(ufunc, method)(*_pinned(inputs), **options)

    def __array_function__(self, function: Operation, _: Any, inputs: tuple, options: dict) -> Any:
        if function in _RECORDED and len(inputs) == 1 and not options:
            return self.recorded(function, self)
        return function(*_pinned(inputs), **{key: _pinned(value) for key, value in options.items()})

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pinned(), dtype=dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.pinned(), name)

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> float:
        return float(self.pinned())

    def __int__(self) -> int:
        return int(self.pinned())

    def __hash__(self) -> int:
        self.pinned()
        return hash(self.numbers.item()) if self.ndim == 0 else id(self)
