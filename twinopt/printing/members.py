"""A primal's arguments as traced symbols, each with its letter and its meaning."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from types import MethodType
from typing import Any

import numpy as np

from twinopt.blocks.features import Features
from twinopt.blocks.tracing import Trace, Traced
from twinopt.data.samples import Samples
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
        self.features: dict[str, Traced] = {}  # by the symbol of their augmented form
        self.numbers = itertools.count(1)  # for the blocks that a primal makes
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

    def argument(self, name: str, value: Any) -> Any:
        """A block, an array or a number, or a collection of those. Anything else stays."""
        if isinstance(value, Samples):
            return TracedBlock(value, name, self)
        if type(value) in (list, tuple):
            return type(value)(
                TracedBlock(entry, f"{name}[{k}]", self, (f"A_{k}", f"H_{k}"))
                if isinstance(entry, Samples)
                else self.argument(f"{name}_{k + 1}", entry)
                for k, entry in enumerate(value)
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

    def __init__(
        self, block: Samples, role: str, naming: Naming, letters: Any = None, kernel: str = "K"
    ) -> None:
        self._block, self._role, self._naming, self._kernel = block, role, naming, kernel
        self._letters, notation = letters or block.letters, naming.notation
        self._title = rf"\texttt{{{latex_text(role)}}}"
        meaning = rf"\text{{ holds the features of }} {self._title}"
        self.features = self._member(self._letters[0], block.features, meaning)
        self._letter = naming.tex(self.features)
        self.augmented = self._member(self._letters[1], block.augmented, _with_ones(self._letter))
        naming.features[str(self.augmented.symbol)] = self.features
        notation.rows[self._letter] = Rows(self._letter, kernel)
        notation.rows[naming.tex(self.augmented)] = Rows(self._letter, kernel, True)

        meaning = rf"\text{{ is the number of rows of }} {self._letter}"
        count = notation.leaf(self._member(f"m_{self._letters[0]}", len(block), meaning))
        notation.lengths.setdefault(len(block), count)
        self.weights = naming.trace.symbol(
            key := f"weights of {self.features.symbol}", block.weights
        )
        notation.symbols[key], notation.totals[key] = ONES_VECTOR, count

    def _member(self, name: str, value: Any, meaning: str) -> Traced:
        traced = self._naming.symbol(name, value, meaning, f"{name} of {self._role}")
        self._naming.members[name] = self._naming.notation.leaf(traced)
        return traced

    def _part(self, block: Samples, member: str, number: int, kernel: str = "") -> "TracedBlock":
        letters, role = [f"{c}_{number}" for c in self._letters], f"{self._role}.{member}"
        return TracedBlock(block, role, self._naming, letters, kernel or self._kernel)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._block, name)
        return MethodType(member.__func__, self) if name in _BUILT_ON_MEMBERS else member

    def __len__(self) -> int:
        return len(self._block)

    @property
    def X(self) -> Traced:
        meaning = rf"\text{{ holds the rows of }} {self._title} \text{{ as they were given}}"
        return self._member(f"X_{self._letters[0]}", self._block.X, meaning)

    @property
    def y(self) -> Traced:
        y = self._block.y
        meaning = (
            r"labels, } {\pm 1}" if np.isin(y, (-1, 1)).all() else f"targets of }} {self._title}"
        )
        return self._member("y" if y.ndim == 1 else "Y", y, rf"\text{{ holds the {meaning}")

    @property
    def data(self) -> dict[str, Traced]:
        meaning = rf"\text{{ has an entry for each row of }} {self._title}"
        return {name: self._member(name, v, meaning) for name, v in self._block.data.items()}

    @property
    def shares(self) -> Traced:
        return self.weights / self.weights.sum()

    @property
    def mean(self) -> Traced:
        return self.mean_of(self.features)

    def mean_of(self, rows: Any) -> Any:
        mean, naming = self.shares @ rows, self._naming
        if rows is not self.features and rows is not self.augmented:
            return mean
        meaning = rf"\text{{ is the mean row of }} {naming.tex(rows)}"
        symbol = self._member(f"mu_{self._letters[rows is self.augmented]}", mean.numbers, meaning)
        naming.notation.means[naming.tex(symbol)] = naming.notation.leaf(mean).T
        return symbol

    @property
    def squared_norms(self) -> Traced:
        meaning = rf"\text{{ holds the squared norms of the rows of }} {self._letter}"
        return self._member(f"k_{self._letters[0]}", self._block.squared_norms, meaning)

    def gram(self, other: "TracedBlock | None" = None) -> Traced:
        other = self if other is None else other
        meaning = f"= {self._letter} {other._letter}^{{\\top}}"
        name = f"K_{self._letters[0]}{other._letters[0]}"
        return self._member(name, self._block.gram(other._block), meaning)

    @cached_property
    def extra(self) -> dict[str, "TracedBlock"]:
        sets = self._block.extra
        letters = "UV" if len(sets) == 1 else None
        role = "{}" if self._kernel == "K" else f"{{}} in {self._role.partition('.')[2]}"
        return {
            name: TracedBlock(block, role.format(name), self._naming, letters, self._kernel)
            for name, block in sets.items()
        }

    @cached_property
    def views(self) -> list["TracedBlock"]:
        views = enumerate(self._block.views)
        return [self._part(view, f"views[{k}]", k, f"K_{{{k}}}") for k, view in views]

    @cached_property
    def tasks(self) -> list["TracedBlock"]:
        return [self._part(task, f"tasks[{t}]", t) for t, task in enumerate(self._block.tasks)]

    @cached_property
    def privileged(self) -> list["TracedBlock"]:
        return [
            TracedBlock(
                space,
                f"{self._role}.privileged[{place}]",
                self._naming,
                kernel=f"K^{{*}}_{{{space.number}}}",
            )
            for place, space in enumerate(self._block.privileged)
        ]

    def subset(self, key: Any) -> "TracedBlock":
        number = next(self._naming.numbers)
        block = self._block.subset(np.asarray(key) if isinstance(key, Traced) else key)
        return self._part(block, "subset(...)", number)

    def embed(self, rows: Any) -> "TracedBlock":
        number, block = next(self._naming.numbers), self._block.embed(np.asarray(rows))
        letters = f"E_{number}", f"F_{number}"
        return TracedBlock(block, f"{self._role}.embed(...)", self._naming, letters, self._kernel)
