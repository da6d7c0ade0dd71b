"""A primal's arguments as traced symbols, each with its letter and its meaning."""

from collections.abc import Mapping
from functools import cached_property
from types import MethodType
from typing import Any

import numpy as np

from twinopt.blocks.features import Features
from twinopt.blocks.tracing import Trace, Traced
from twinopt.printing.formula import ONES_VECTOR, Formula
from twinopt.printing.generic import GenericNotation, Rows
from twinopt.printing.typesetting import tex
from twinopt.text import latex_text

_BUILT_ON_MEMBERS = ("average", "correcting_function")


def _with_ones(letter: str) -> str:
    return rf"= \begin{{bmatrix}} {letter} & \mathbf{{1}} \end{{bmatrix}}"


class Naming:
    """Hands out the symbols of one statement, and enters them in its notation."""

    def __init__(self, notation: GenericNotation) -> None:
        self.notation, self.trace = notation, Trace()
        self.features: dict[int, Traced] = {}  # by the `id` of their augmented form
        self.members: dict[str, Formula] = {}  # by the names that the blocks give them

    def symbol(self, name: str, value: Any, meaning: str = "", key: str = "") -> Traced:
        """`key` tells apart two symbols that ask for one name."""
        traced = self.trace.symbol(key or name, np.asarray(value))
        if traced.symbol not in self.notation.symbols:
            self.notation.symbols[key or name] = self.notation.declare(name, traced.shape, meaning)
            self.notation.namesakes.setdefault(name, [(name, traced.numbers)])
        return traced

    def tex(self, traced: Traced) -> str:
        return tex(self.notation.leaf(traced))

    def laplacian_root(self, root: Any) -> Traced:
        """The R of a graph's roughness ||Rz||^2: a root of its Laplacian, times its nodes."""
        notation = self.notation
        if (key := "root of the graph") not in notation.symbols:
            laplacian = notation.declare("L", (2, 2), r"\text{ is the graph's Laplacian}")
            nodes = tex(
                notation.declare("U", (2, 2), r"\text{ holds the features of the graph's nodes}")
            )
            augmented = notation.declare("N", (2, 2), _with_ones(nodes))
            notation.rows[tex(augmented)] = Rows(nodes, "K", True)
            notation.symbols[key] = notation.power(laplacian, 0.5) @ augmented
        return self.trace.symbol(key, np.asarray(root))

    def argument(self, name: str, value: Any, role: str = "") -> Any:
        """A block, an array or a number, or a collection of those. Anything else stays."""
        if hasattr(value, "features") and hasattr(value, "weights"):
            return TracedBlock(value, role or name, self)
        if type(value) in (list, tuple):
            return type(value)(
                self.argument(f"{name}_{place + 1}", entry, f"{role or name}[{place}]")
                for place, entry in enumerate(value)
            )
        if isinstance(value, Mapping):
            return {key: self.argument(str(key), entry) for key, entry in value.items()}
        is_array = isinstance(value, Features) or (
            isinstance(value, np.ndarray) and value.dtype.kind in "bif" and value.ndim < 3
        )
        if not (is_array or (isinstance(value, float) and np.isfinite(value))):
            return value
        kind = ("number", "vector", "matrix")[np.ndim(value)]
        meaning = rf"\text{{ is a {kind} that the model prepares}}"
        traced = self.symbol(name, value, meaning, f"prepared {name}")
        self.notation.given[self.tex(traced)] = self.tex(traced)
        return traced


class TracedBlock:
    """Stands for a block of rows, all of weight one. What it does not trace, the block answers."""

    def __init__(self, block: Any, role: str, naming: Naming, kernel: str = "K") -> None:
        self._block, self._naming = block, naming
        self._role = rf"\texttt{{{latex_text(role)}}}"
        self.features = self._member(
            block.features.name, block.features, rf"\text{{ holds the features of }} {self._role}"
        )
        self._letter = naming.tex(self.features)
        notation, name = naming.notation, block.features.name
        count = notation.declare(
            f"m_{name}", (), rf"\text{{ is the number of rows of }} {self._letter}"
        )
        notation.lengths.setdefault(len(block), count)
        self.weights = naming.trace.symbol(key := f"weights of {role}", block.weights)
        notation.symbols[key], notation.totals[key] = ONES_VECTOR, count
        notation.rows[self._letter] = Rows(self._letter, kernel)
        if hasattr(block, "augmented"):
            with_ones = _with_ones(self._letter)
            self.augmented = self._member(block.augmented.name, block.augmented, with_ones)
            naming.features[id(self.augmented)] = self.features
            notation.rows[naming.tex(self.augmented)] = Rows(self._letter, kernel, True)

    def _member(self, name: str, value: Any, meaning: str) -> Traced:
        traced = self._naming.symbol(name, value, meaning, f"{name} of {self._role}")
        self._naming.members[name] = self._naming.notation.leaf(traced)
        return traced

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._block, name)
        return MethodType(member.__func__, self) if name in _BUILT_ON_MEMBERS else member

    def __len__(self) -> int:
        return len(self._block)

    @cached_property
    def y(self) -> Traced:
        return self._member("y", self._block.y, r"\text{ holds the labels, } {\pm 1}")

    @property
    def shares(self) -> Traced:
        return self.weights / self.weights.sum()

    @property
    def mean(self) -> Traced:
        return self.mean_of(self.features)

    def mean_of(self, rows: Any) -> Any:
        mean = self.shares @ rows
        if rows is not self.features and rows is not self.augmented:
            return mean
        name = (self._block.features if rows is self.features else self._block.augmented).name
        meaning = rf"\text{{ is the mean row of }} {self._naming.tex(rows)}"
        symbol = self._member(f"mu_{name}", mean.numbers, meaning)
        self._naming.notation.means[self._naming.tex(symbol)] = self._naming.notation.leaf(mean).T
        return symbol

    @cached_property
    def squared_norms(self) -> Traced:
        meaning = rf"\text{{ holds the squared norms of the rows of }} {self._letter}"
        return self._member(f"k_{self._block.features.name}", self._block.squared_norms, meaning)

    def gram(self, other: "TracedBlock | None" = None) -> Traced:
        other = self if other is None else other
        name = f"K_{self._block.features.name}{other._block.features.name}"
        meaning = (
            rf"\text{{ is the kernel matrix of }} {self._letter} \text{{ and }} {other._letter}"
        )
        return self._member(name, self._block.gram(other._block), meaning)

    @cached_property
    def privileged(self) -> list["TracedBlock"]:
        return [
            TracedBlock(
                space,
                f"privileged[{space.number - 1}]",
                self._naming,
                f"K^{{*}}_{{{space.number}}}",
            )
            for space in self._block.privileged
        ]
