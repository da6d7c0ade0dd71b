"""The cases that `verify` makes up."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from twinopt.data.examples import data_around
from twinopt.numerics.caching import cached
from twinopt.verification.drawing import below, drawn, one_of, parameters_of
from twinopt.verification.subject import Case, Subject

_KERNELS: list[dict[str, Any]] = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "rbf", "kernel_form": "surface"},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"kernel": "rbf", "n_components": 3},
    {"kernel": "sigmoid", "coef0": -0.5},  # indefinite, so in the surface form
]
_TRAITS = ("duplicates", "wide", "rank loss", "imbalance", "overlap", "outliers", "weights")
_WIDTHS = (*range(2, 17), 20, 25, 32, 36, 49, 64, 100)
_CLASS_SIZES = (1, 2, 4, 8, 16)
_LARGE_CLASSES = ([55, 65], [9, 12, 15], [20, 30])  # only the second is tried with a kernel


class Recipe(NamedTuple):
    """What Hypothesis draws. The data follows from it."""

    parameters: dict[str, Any]
    traits: Collection[str] = ()
    classes: int = 2
    seed: Any = 0


class Cases:
    """A source of cases."""

    draws_spaces = True

    def __init__(self, subject: Subject, random_state: int) -> None:
        self.subject, self.random_state = subject, random_state

    def small(self, count: int) -> list[Case]:
        return [self._sized(recipe) for recipe in self._recipes(count)]

    def large(self, count: int) -> list[Case]:
        """For the steps that do nothing on a few rows."""
        raise NotImplementedError

    def without_ties(self, count: int) -> list[Case]:
        """For the checks that rearrange the rows."""
        raise NotImplementedError

    def _sized(self, recipe: Recipe) -> Case:
        raise NotImplementedError

    def _recipes(self, count: int, stream: int = 0, kernels: Any = _KERNELS) -> list[Recipe]:
        """The kernel forms take turns, so that a short search meets them all."""
        entropy = 3 * self.random_state + stream

        @st.composite
        def recipes(draw: st.DrawFn) -> list[Recipe]:
            return [
                Recipe(
                    parameters_of(draw, self.subject, kernel, self.draws_spaces),
                    {trait for trait in _TRAITS if draw(one_of([False, False, True, False]))},
                    draw(one_of([2, 3, 3, 4])),
                    [entropy, number, draw(below(2**10))],
                )
                for number, kernel in enumerate(kernels)
            ]

        turns = drawn(recipes(), math.ceil(count / len(kernels)), entropy)
        return [recipe for turn in turns for recipe in turn][:count]

    def _plain(self, count: int) -> list[Recipe]:
        """The model as it is set, and with a linear kernel."""
        kernels = [{"kernel": "linear"} if "kernel" in self.subject.open else {}, {}]
        return [Recipe(kernels[n % 2], (), 2 + n % 2, [self.random_state, n]) for n in range(count)]


class MadeUp(Cases):
    """Cases with whatever data a model declares, in shapes that it takes."""

    @property
    def suits(self) -> bool:
        """Whether the model takes made-up data, as one of texts or of named columns does not."""
        return self._takes(self._widths[0], _CLASS_SIZES[-1])

    def _takes(self, width: int, rows: int) -> bool:
        with suppress(Exception):  # as from a column that X lacks
            posed = self.subject.posed(self._case(Recipe({}), np.full(2, rows), width))
            return not isinstance(posed, str) and bool(posed[1].primal)
        return False

    @cached
    def _widths(self) -> tuple[int, bool]:
        """The fewest columns that the model takes, and whether it takes more."""
        if self.subject.width:
            return self.subject.width, False
        if self._takes(2, 4):
            return 2, self._takes(3, 4)
        least = next((width for width in _WIDTHS if self._takes(width, _CLASS_SIZES[-1])), None)
        return (least, self._takes(least + 1, _CLASS_SIZES[-1])) if least else (2, True)

    @cached
    def _least_rows(self) -> int:
        """In a class. A clustering step, for one, needs as many rows as clusters."""
        for rows in _CLASS_SIZES:
            case = self._case(Recipe({}), np.full(2, max(rows, 2)), self._widths[0])
            if not isinstance(self.subject.posed(case), str):
                return rows
        return 1

    def large(self, count: int) -> list[Case]:
        """The first keeps the default parameters, for which the model's steps were written.

        It comes twice, for both sides of a pair.
        """
        subject, (width, may_grow), cases = self.subject, self._widths, []
        kernels = [{"kernel": name} for name in ("linear", "rbf", "linear")]
        cheap = width <= 16 and ("kernel" in subject.open or subject.family.kernel == "linear")
        drawn_ones = self._recipes(count, 1, kernels)[1:] if count > 1 else []
        for number, recipe in enumerate([*self._plain(1), *drawn_ones]):
            counts = np.array(_LARGE_CLASSES[number % 3])
            counts = np.maximum(counts if cheap else counts // 3, self._least_rows)
            traits = {"outliers", *{"weights", "overlap"} & set(recipe.traits)}
            cases.append(self._case(recipe._replace(traits=traits), counts, width + may_grow))
        return [replace(cases[0], position=cases[0].position + 1), *cases]

    def without_ties(self, count: int) -> list[Case]:
        (width, may_grow), traits = self._widths, {"no ties", "outliers"}
        return [
            self._case(
                recipe._replace(traits=traits),
                self._least_rows + 4 + np.arange(recipe.classes),
                width + may_grow,
            )
            for recipe in self._plain(count)
        ]

    def _sized(self, recipe: Recipe) -> Case:
        random, (width, may_grow) = np.random.default_rng(recipe.seed), self._widths
        counts = random.integers(2, 3 + 8 // recipe.classes, recipe.classes)
        if "imbalance" in recipe.traits:
            counts[random.permutation(recipe.classes)[:2]] = 1, counts.max() + 2
        if may_grow:
            width += int(counts.sum() if "wide" in recipe.traits else random.integers(3))
        return self._case(recipe, counts + self._least_rows - 1, width)

    def _case(self, recipe: Recipe, counts: np.ndarray, width: int) -> Case:
        random, family = np.random.default_rng(recipe.seed).spawn(1)[0], self.subject.family
        clusters = np.repeat(np.arange(len(counts)), counts)
        X = _rows(random, clusters, width, recipe.traits)
        model = self.subject.configured(Case(recipe.parameters, {}))
        data = data_around(model, random, X, clusters)
        case = Case(recipe.parameters, data, int(random.integers(60)))
        if family.target_type is None:
            case = case.with_data(y=None)
        if family.kernel == "precomputed":
            case = case.with_data(X=data["X"] @ data["X"].T)
        if "weights" in recipe.traits:  # whole numbers, which any primal can take
            case = case.with_data(sample_weight=random.integers(1, 4, len(case)))
        return self._with_gaps(case, random) if family.per_row else case

    def _with_gaps(self, case: Case, random: np.random.Generator) -> Case:
        """A row may lack any view that is not of X."""
        views = [v for v in self.subject.views(case) if v.source != "X"]
        views, share = (
            [v for v in views if not v.kernel.is_precomputed],
            random.choice([0, 0.3, 0.5]),
        )
        for source in sorted({view.source for view in views}):
            table = np.array(case.data[source], float).reshape(len(case), -1)
            every = np.arange(table.shape[1])
            groups = [
                every if v.columns is None else v.columns for v in views if v.source == source
            ]
            overlap = len(np.unique(used := np.concatenate(groups))) < len(used)
            for columns in [every] if overlap else groups:
                table[np.ix_(random.random(len(case)) < share, columns)] = np.nan
            case = case.with_data(**{source: table})
        return case


def _rows(
    random: np.random.Generator, clusters: np.ndarray, width: int, traits: Collection[str]
) -> np.ndarray:
    """They lie on a lattice, so that a rank loss is exact and an example prints in full."""
    rows = len(clusters)
    centres = random.normal(size=(clusters[-1] + 1, width)) * (0.2 if "overlap" in traits else 1.5)
    X = np.round(2 * (centres[clusters] + random.normal(size=(rows, width)))) / 2 + 0.0
    if "outliers" in traits:  # of the last class, behind the first, whose own plane stays sound
        way = centres[0] - centres[-1]
        for row in range(rows - 1 - rows // 50, rows):
            X[row] = np.round(centres[0] + random.uniform(6, 20) * way / np.linalg.norm(way)) + 0.0
    if "no ties" in traits:
        X = np.round(X + random.uniform(-0.25, 0.25, X.shape), 3)
    if "rank loss" in traits:
        X[:, -1] = X[:, 0] if random.random() < 0.5 else 1.0
    if "duplicates" in traits:
        X[random.integers(rows, size=2)] = X[random.integers(rows, size=2)]
    return X
