"""A model's derivation: one sub-problem, stated on made-up data, with its parameters by name."""

import inspect
import math
import operator
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from twinopt.families.formulation import Formulation
from twinopt.families.parameters import (
    Range,
    alternatives,
    annotations,
    check_parameters,
    kind_of,
    range_of,
    second_sides,
)
from twinopt.families.samples import UNLABELLED, Samples
from twinopt.families.subproblem import Subproblem
from twinopt.printing.algebra import raised
from twinopt.printing.derivation import Derivation, derivation_in
from twinopt.printing.formula import Formula, Symbol
from twinopt.printing.transcription import Transcriber
from twinopt.printing.typesetting import name_tex
from twinopt.text import latex_text

# These and their sums each have a large prime factor of their own, by which they are recognised.
_CLASS_SIZES = (101, 113, 233)


def _tracing(
    compute: Callable[[Any, Any], Any], write: Callable[[Formula, Formula], Formula]
) -> Any:
    """A method of `_Traced` and its reflection."""

    def method(self: "_Traced", other: Any, order: int = 1) -> Any:
        if not isinstance(other, Real):
            return NotImplemented
        operands = (float(self), float(other))[::order]
        value = compute(*operands)
        if not value or not math.isfinite(value):
            return value
        return _Traced(value, self.notation, write(*map(self.notation.array, operands)))

    return method, lambda self, other: method(self, other, -1)


class _Traced(float):
    """A float that enters whatever is computed from it in a notation's table of known values.

    cvxpy and NumPy keep only a float's value, so its formula is later looked up by that.
    """

    notation: Transcriber

    def __new__(cls, value: float, notation: Transcriber, formula: Formula) -> "_Traced":
        traced = super().__new__(cls, value)
        traced.notation = notation
        if any(term.scalars for term in formula.terms):
            notation.scalars.setdefault(float(value), formula)
        return traced

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return float, (float(self),)

    def __deepcopy__(self, memo: Any) -> "_Traced":
        return self

    def __neg__(self) -> float:
        return -1 * self

    def __pow__(self, exponent: Any) -> Any:  # type: ignore[override]
        if not isinstance(exponent, Real) or isinstance(exponent, _Traced):
            return float(self) ** exponent
        formula = raised(self.notation.array(float(self)), float(exponent))
        return _Traced(float(self) ** float(exponent), self.notation, formula)

    __add__, __radd__ = _tracing(operator.add, operator.add)
    __sub__, __rsub__ = _tracing(operator.sub, operator.sub)
    __mul__, __rmul__ = _tracing(operator.mul, operator.matmul)
    __truediv__, __rtruediv__ = _tracing(operator.truediv, lambda a, b: a @ raised(b, -1))


def _stand_ins(model: Formulation, notation: Transcriber) -> dict[str, Any]:
    """For each float parameter, a value near its own that no other number will equal."""
    hints, rng, values = annotations(type(model)), np.random.default_rng(0), dict[str, Any]()

    def stand_in(name: str, value: Any, allowed: Range) -> Any:
        if value is None or isinstance(value, str):  # left to another parameter, or to the data
            low = max(allowed.low, 0)
            value = min(low + 2, (low + allowed.high) / 2)
        if not isinstance(value, Real) or not value or math.isinf(value):  # these remove terms
            return value
        value = float(value)
        shift = rng.uniform(1e-4, 1e-3) * value
        notation.taken.add(name)
        symbol = Formula.scalar(Symbol(False, "name", name_tex(name)))
        return _Traced(
            value - shift if value - shift in allowed else value + shift, notation, symbol
        )

    for name, hint in hints.items():
        ranges = [range_of(option) for option in alternatives(hint) if kind_of(option) is float]
        if not ranges or name in annotations(Formulation) or name in second_sides(type(model)):
            continue
        if np.ndim(value := getattr(model, name)) == 1:
            values[name] = [stand_in(f"{name}_{i}", v, ranges[0]) for i, v in enumerate(value, 1)]
        else:
            values[name] = stand_in(name, value, ranges[0])
    return values


def _example(model: Formulation, stand_ins: dict[str, Any]) -> Subproblem:
    plain: dict[str, Any] = {"kernel": "linear", "kernel_form": "auto", "n_components": None}
    if "class_weight" in model.get_params():
        plain["class_weight"] = None
    model = clone(model).set_params(**plain, form="auto", **stand_ins)
    rng = np.random.default_rng(0)
    y = np.repeat(range(len(_CLASS_SIZES)), _CLASS_SIZES)
    if model.semi_supervised:
        y = np.append(y, [UNLABELLED] * 5)
    X, X_star = rng.normal(size=(len(y), 3)), None
    if model.uses_privileged:
        count = 1 if model.spaces is None else len(model.spaces)  # type: ignore[attr-defined]
        spaces = [[2 * space, 2 * space + 1] for space in range(count)]
        model.set_params(spaces=spaces, kernel_star="linear")
        X_star = rng.normal(size=(len(y), 2 * count)) if count else None
    return model.problems(X, y, X_star=X_star)[0]


def _name_block(notation: Transcriber, block: Samples, role: str) -> None:
    plain, augmented = list(block.letters)
    role = rf"\texttt{{{latex_text(role)}}}"
    with_ones = rf"= \begin{{bmatrix}} {plain} & \mathbf{{1}} \end{{bmatrix}}"
    notation.name(augmented, block.augmented, with_ones)
    notation.name(plain, block.features, rf"\text{{ holds the features of }} {role}")
    notation.name(f"mu_{plain}", block.mean, rf"\text{{ is the mean row of }} {plain}")
    squares = rf"\text{{ holds the squared norms of the rows of }} {plain}"
    notation.name(f"k_{plain}", block.squared_norms, squares)
    if np.ptp(block.y):
        notation.name("y", block.y, r"\text{ holds the labels, } {\pm 1}")
    for space in block.privileged:
        meaning = rf"\text{{ holds the privileged features in space {space.number}}}"
        notation.name(space.features.name, space.features, meaning)

    size, count = len(block), name_tex(f"m_{plain}")
    prime = next(size // part for part in (4, 3, 2, 1) if size % part == 0)
    notation.sizes.setdefault(prime, (size, Formula.scalar(Symbol(False, "name", count))))
    notation.meanings[count] = rf"\text{{ is the number of rows of }} {plain}"


def model_derivation(model: Formulation) -> Derivation:
    """The primal, dual, KKT conditions and recovery of a model's first sub-problem.

    Every sample has weight one, and lies in every privileged space. With a kernel, the rows of
    the data matrices are the samples' features. A parameter set to zero or infinity drops its
    terms, and any other is shown by name.

    Parameters
    ----------
    model : Formulation
        It is not changed, and need not be fitted.

    Returns
    -------
    Derivation
    """
    if not isinstance(model, Formulation):
        raise TypeError(f"Expected a twinopt formulation, such as TBSVM(), not {model!r}.")
    check_parameters(model)
    notation = Transcriber(is_generic=True)
    example = _example(model, _stand_ins(model, notation))
    roles = inspect.signature(example.model.primal).parameters
    for role, block in zip(roles, example.arguments, strict=False):
        if isinstance(block, Samples) and len(block):
            _name_block(notation, block, role)
    return derivation_in(notation, example.primal, type(model).__name__)
