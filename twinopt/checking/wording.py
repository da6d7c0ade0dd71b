"""A term or a constraint as a user would type it."""

from collections.abc import Iterator, Mapping
from itertools import chain, count
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import Wrap

from twinopt.blocks.features import FeatureConstant
from twinopt.kernels.functions import dense

_SUM, _PRODUCT, _ATOM = range(3)  # how tightly a text binds
_SHOWN = 3  # entries of an unnamed vector
_FUNCTIONS = {"QuadForm": "quad_form", "MatrixFrac": "matrix_frac", "normNuc": "normNuc"}
_SIGNS = {"NonNeg": ">= 0", "NonPos": "<= 0", "Zero": "== 0", "PSD": ">> 0"}

Text = tuple[str, int]


class Form(cp.Constant):
    """The matrix of a quadratic form that the user wrote as a product."""

    def __init__(self, matrix: np.ndarray, written: cp.Expression) -> None:
        super().__init__(matrix)
        self.written = written


class Wording:
    """Writes the parts of problems, with one name for each array.

    Parameters
    ----------
    names : mapping
        The user's arrays. Entries that are not arrays of numbers are passed over.
    taken : set of str
        Names that must not be given to an unnamed matrix.
    """

    def __init__(self, names: Mapping[str, Any] | None = None, taken: Any = ()) -> None:
        self.arrays = {
            name: dense(value)
            for name, value in (names or {}).items()
            if (isinstance(value, np.ndarray) or sp.issparse(value))
            and value.dtype.kind in "biuf"
            and not name.startswith("_")
        }
        self.taken, self.invented = {*taken, *self.arrays}, list[str]()

    def __call__(self, part: Any) -> str:
        if not isinstance(part, cp.Constraint):
            return self._text(part)[0]
        return f"{part.label}: {self.line(part)}" if part.label else self.line(part)

    def line(self, part: Any) -> str:
        """Without a constraint's label."""
        if not isinstance(part, cp.Constraint):
            return self(part)
        kind, sides = type(part).__name__, [self(arg) for arg in part.args]
        if kind in ("Inequality", "Equality"):
            if kind == "Equality" and sides[1] == "0" and type(part.args[0]) is NegExpression:
                sides[0] = self(part.args[0].args[0])
            turned = part.args[0].is_constant()
            sign = "==" if kind == "Equality" else ">=" if turned else "<="
            return f" {sign} ".join(sides[::-1] if turned else sides)
        return f"{sides[0]} {_SIGNS[kind]}" if kind in _SIGNS else f"{kind}({', '.join(sides)})"

    def legend(self, text: str) -> list[str]:
        """What the invented names in this text stand for."""
        words = set("".join(c if c.isalnum() else " " for c in text).split())
        meanings = [
            "`{}` is an unnamed {} by {} matrix".format(name, *self.arrays[name].shape[-2:])
            for name in self.invented
            if name in words
        ]
        return [f"{', and '.join(meanings)}."] if meanings else []

    def _within(self, node: Any, binding: int) -> str:
        text, own = self._text(node)
        return text if own >= binding else f"({text})"

    def _text(self, node: Any) -> Text:
        if isinstance(node, cp.Constant):
            return self._constant(node)
        if not node.args:
            return node.name(), _ATOM
        first = node.args[0]
        if isinstance(node.args[-1], Form):
            return self._text(node.args[-1].written)
        if isinstance(node, Promote | Wrap | cp.broadcast_to) or _only_reshapes(node):
            return self._text(first)
        if isinstance(node, AddExpression):
            terms = [text for text, _ in map(self._text, node.args) if text not in ("0", "-0")]
            return " + ".join(terms or ["0"]).replace("+ -", "- "), _SUM
        if isinstance(node, NegExpression):
            return _negated(self._within(first, _PRODUCT)), _PRODUCT
        if isinstance(node, DivExpression) and uniform(node.args[1]) == 1:
            return self._text(first)
        if isinstance(node, DivExpression):
            return (
                f"{self._within(first, _PRODUCT)} / {self._within(node.args[1], _ATOM)}",
                _PRODUCT,
            )
        if isinstance(node, MulExpression):
            return self._product(node)
        if isinstance(node, cp.transpose):
            text = self._within(first, _ATOM)
            return text.removesuffix(".T") if text.endswith(".T") else f"{text}.T", _ATOM
        if isinstance(node, index | special_index):
            return f"{self._within(first, _ATOM)}[{_key(node)}]", _ATOM
        return self._call(node), _ATOM

    def _product(self, node: Any) -> Text:
        left, right = node.args
        elementwise = isinstance(node, cp.multiply)
        if not elementwise and _is_identity(left):
            return self._text(right)
        for constant, other in ((left, right), (right, left)):
            if (number := uniform(constant)) is None:
                continue
            spreads = left.ndim == 2 and left.shape[1] == 1  # as cvxpy broadcasts
            if elementwise or spreads or constant.size == 1:
                return _times(number, self._within(other, _PRODUCT))
            if node.size == 1:
                return _times(number, f"sum({self(other)})")
        if elementwise and min(left.size, right.size) > 1 and not isinstance(left, Promote):
            return f"multiply({self(left)}, {self(right)})", _ATOM
        sign = "*" if elementwise else "@"
        second = self._within(right, _PRODUCT if type(right) is MulExpression else _ATOM)
        return f"{self._within(left, _PRODUCT)} {sign} {second}", _PRODUCT

    def _call(self, node: Any) -> str:
        kind = type(node).__name__.removesuffix("Approx").removesuffix("Atom")
        name, args = _FUNCTIONS.get(kind, kind.lower()), [self(arg) for arg in node.args]
        if name == "quad_over_lin" and args[1] == "1":
            name, args = "sum_squares", args[:1]
        elif name == "maximum" and args[1:] == ["0"]:
            name, args = "pos", args[:1]
        elif name in ("power", "pnorm"):
            power = float(getattr(node.p, "value", node.p))
            short = {("power", 2): "square", ("power", 0.5): "sqrt", ("power", -1): "inv_pos"}
            short["pnorm", 2] = "norm"
            args += [f"{power:.5g}"] * ((name, power) not in short)
            name = short.get((name, power), name.replace("pnorm", "norm"))
        elif name in ("hstack", "vstack"):
            args = [f"[{', '.join(args)}]"]
        elif name == "reshape":
            args.append(str(node.shape))
        elif name == "huber":
            args.append(self(node.M))
        if getattr(node, "axis", None) is not None:
            args.append(f"axis={node.axis}")
        return f"{name.removesuffix('_vec').removesuffix('_mat')}({', '.join(args)})"

    def _constant(self, node: cp.Constant) -> Text:
        # An unnamed array's name is its printed value.
        given = node.features.name if isinstance(node, FeatureConstant) else node.name()
        if given.isidentifier() and given not in ("inf", "nan"):
            return given, _ATOM
        value = dense(node.value)
        if value.size > 1:
            for name, array in self.arrays.items():
                for text, known in ((name, array), (f"{name}.T", array.T)):
                    if np.array_equal(np.squeeze(known), np.squeeze(value)):
                        return text, _ATOM
        if (number := uniform(node)) is not None and (value.ndim < 2 or 1 in value.shape):
            return f"{number:.5g}", _ATOM
        if value.size == max(value.shape):
            return _listed(value), _ATOM
        if number is not None:
            return _times(number, f"ones({value.shape})") if number else ("0", _ATOM)
        name = next(name for name in _letters() if name not in self.taken)
        self.taken.add(name)
        self.invented.append(name)
        self.arrays[name] = value
        return name, _ATOM


def named(part: Any) -> str:
    """A constraint or a term as text, with its label if it has one."""
    return Wording(taken=[variable.name() for variable in part.variables()])(part)


def uniform(node: Any) -> float | None:
    """The number that fills a constant with no name of its own, if one does."""
    while isinstance(node, Promote | cp.broadcast_to):
        node = node.args[0]
    if type(node) is not cp.Constant or not node.size or node.is_complex():
        return None
    if node.size == 1 and node.name().isidentifier():
        return None
    value = np.ravel(dense(node.value))
    return float(value[0]) + 0.0 if (value == value[0]).all() else None


def _letters() -> Iterator[str]:
    return chain(["M"], (f"M{number}" for number in count(2)))


def _is_identity(node: Any) -> bool:
    is_square = type(node) is cp.Constant and node.ndim == 2 and node.shape[0] == node.shape[1]
    return is_square and np.array_equal(dense(node.value), np.eye(node.shape[0]))


def _only_reshapes(node: Any) -> bool:
    """Between a flat vector and a row or a column."""
    return isinstance(node, cp.reshape) and all(
        shape == () or max(shape) == node.size for shape in (node.shape, node.args[0].shape)
    )


def _negated(text: str) -> str:
    return text[1:] if text.startswith("-") else f"-{text}"


def _times(number: float, text: str) -> Text:
    if text.startswith("-"):
        number, text = -number, text[1:]
    size = f"{abs(number):.5g}"
    return "-" * (number < 0) + f"{size} * " * (size != "1") + text, _PRODUCT


def _listed(values: Any) -> str:
    entries = [f"{entry:.4g}" for entry in np.ravel(values)[: _SHOWN + 2] + 0.0]
    return f"[{', '.join(entries if len(entries) <= _SHOWN + 1 else [*entries[:_SHOWN], '...'])}]"


def _key(node: Any) -> str:
    keys = node.key if isinstance(node.key, tuple) else (node.key,)
    texts = []
    for key, length in zip(keys, node.args[0].shape, strict=False):
        if isinstance(key, slice):
            start, stop, step = key.indices(length)
            if step == 1 and stop == start + 1:
                texts.append(str(start))
                continue
            ends = f"{start or ''}:{stop if stop < length else ''}"
            texts.append(ends if step == 1 else f"::{step}" if step < 0 else f"{ends}:{step}")
        else:
            key = np.flatnonzero(key) if np.asarray(key).dtype == bool else key
            texts.append(_listed(key) if np.ndim(key) else str(key))
    return ", ".join(texts)
