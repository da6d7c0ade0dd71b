"""Cases cut from a user's own data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from twinopt.data.inputs import Extra, as_values
from twinopt.verification.cases import Cases, Recipe
from twinopt.verification.subject import Case, Subject

_MOST_ROWS = {True: 1000, False: 150}  # under a linear kernel, and under any other


def keywords_of(data: Any, family: Any) -> dict[str, Any]:
    """The keywords of `fit`, from whichever way they were given."""
    if isinstance(data, Mapping) and {"data", "target"} <= data.keys() and "X" not in data:
        return {"X": data["data"], "y": data["target"]}  # as scikit-learn's loaders give it
    if isinstance(data, Mapping) and "X" in data:
        return dict(data)
    if isinstance(data, tuple | list) and len(data) in (1, 2):
        return dict(zip("Xy", data, strict=False))
    if family.target_type is None and (hasattr(data, "shape") or isinstance(data, list)):
        return {"X": data}
    if hasattr(data, "X") and not hasattr(data, "columns"):
        named = {**getattr(data, "per_row", {}), **getattr(data, "extra_rows", {})}
        names = ("X", "y", "sample_weight", *family.per_row, *family.extra_rows)
        return {name: named.get(name, getattr(data, name, None)) for name in names}
    raise TypeError(
        "data must be (X, y), a dict of the keywords of fit, or a Dataset, not this "
        f"{type(data).__name__}."
    )


class OwnData(Cases):
    """Random parts of the data under drawn parameters, and then as much of it as is affordable."""

    draws_spaces = False

    def __init__(self, subject: Subject, random_state: int, data: Any) -> None:
        super().__init__(subject, random_state)
        given = {"y": None} | keywords_of(data, subject.family)
        model = clone(subject.estimator)
        inputs = model.check_inputs(**given)
        model.family.declared_views(inputs)  # which refuses what no part of the data would mend

        def kept(table: Any, plain: Any) -> Any:  # views and spaces may go by columns' names
            return table if hasattr(table, "columns") else plain

        whole = Case({}, {}).with_data(
            X=kept(given["X"], inputs.X),
            y=inputs.y,
            sample_weight=inputs.weights if (inputs.weights != 1).any() else None,
            **{name: kept(values, as_values(values)) for name, values in inputs.per_row.items()},
            **{name: Extra(rows) for name, rows in inputs.extra.items()},
        )
        self.whole = subject.taken(whole, np.flatnonzero(inputs.weights))

    def large(self, count: int) -> list[Case]:
        """The last two have the model's own parameters, but for the kernel of the very last."""
        cases, subject = [self._with(r, 12) for r in self._recipes(count, 1)[2:]], self.subject
        linear = subject.family.kernel == "linear"
        settings: list[tuple[dict[str, Any], bool]] = [({}, linear)]
        settings += [({"kernel": "linear"}, True)] * ("kernel" in subject.open)
        random = np.random.default_rng(self.random_state)
        for parameters, is_linear in settings:
            most = _MOST_ROWS[is_linear and self.whole.data["X"].shape[-1] <= 100]
            case = self._part(self.whole, np.sort(random.permutation(len(self.whole))[:most]), most)
            cases.append(replace(case, parameters=parameters, position=int(random.integers(60))))
        return cases

    def without_ties(self, count: int) -> list[Case]:
        return [self._with(recipe._replace(traits=()), 6) for recipe in self._plain(count)]

    def _sized(self, recipe: Recipe) -> Case:
        case = self._with(recipe, 2 + 8 // recipe.classes)
        return self._with(recipe, 16) if isinstance(self.subject.posed(case), str) else case

    def _with(self, recipe: Recipe, each: int) -> Case:
        """With that many rows for each of a few classes."""
        random, groups = np.random.default_rng(recipe.seed), self.subject.groups(self.whole)
        chosen = random.permutation(groups.max() + 1)[: max(recipe.classes, self._least_groups)]
        each *= 1 if groups.any() else recipe.classes
        parts = [random.permutation(np.flatnonzero(groups == group))[:each] for group in chosen]
        case = self._part(self.whole, np.sort(np.concatenate(parts)), each)
        if "weights" in recipe.traits and "sample_weight" not in case.data:
            case = case.with_data(sample_weight=random.integers(1, 4, len(case)))
        return replace(case, parameters=recipe.parameters, position=int(random.integers(60)))

    @property
    def _least_groups(self) -> int:
        return 2 + self.subject.family.semi_supervised  # the unlabelled rows may be one

    def _part(self, case: Case, rows: np.ndarray, most_extra: int) -> Case:
        extra = case.data.keys() & self.subject.family.extra_rows
        fewer = {name: Extra(case.data[name].rows[:most_extra]) for name in extra}
        return self.subject.taken(case, rows).with_data(**fewer)
