"""An estimator under test, and the cases that it is tried on."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from twinopt.data.examples import tied_width
from twinopt.data.parameters import annotations
from twinopt.data.views import View
from twinopt.errors import FormulationError, NotSolvedError
from twinopt.families.privileged import WithPrivileged
from twinopt.families.views import WithTasks, WithViews
from twinopt.fitting.estimator import Declared
from twinopt.fitting.subproblem import Subproblem

_NOT_MATHS = {*annotations(WithPrivileged), *annotations(WithViews), *annotations(WithTasks)}


@dataclass(frozen=True)
class Case:
    """Parameters, as for `set_params`; keywords of `fit`; and which sub-problem to check."""

    parameters: dict[str, Any]
    data: dict[str, Any]
    position: int = 0

    def __len__(self) -> int:
        return self.data["X"].shape[0]

    def with_data(self, **data: Any) -> "Case":
        """With these keywords changed. One that is None is left out."""
        return replace(self, data={k: v for k, v in (self.data | data).items() if v is not None})

    def with_parameters(self, **parameters: Any) -> "Case":
        return replace(self, parameters=self.parameters | parameters)


class Subject:
    """An estimator under test. What its user has set stays as set; the rest is drawn."""

    def __init__(self, model: Any) -> None:
        is_class = isinstance(model, type) and issubclass(model, Declared)
        self.estimator: Any = model() if is_class else model
        if not isinstance(self.estimator, Declared):
            raise TypeError(
                "verify takes a twinopt model, its class, or a strategy or invariant model "
                f"around one, not {model!r}. For two cvxpy problems, use check_dual."
            )
        self.family, self.prefix, inner = self.estimator.family, "", self.estimator
        while inner is not self.family:
            self.prefix, inner = self.prefix + "model__", inner.model  # type: ignore[attr-defined]
        fields = dataclasses.fields(self.family)
        self.open = {f.name for f in fields if getattr(self.family, f.name) is f.default}
        self.width = tied_width(self.estimator)

    def hints(self) -> dict[str, Any]:
        """The annotations of the parameters that are drawn."""
        hints, drawn = annotations(type(self.family)), self.open - _NOT_MATHS - {"distance"}
        return {name: hints[name] for name in hints if name in drawn}

    def configured(self, case: Case) -> Any:
        parameters = {self.prefix + name: value for name, value in case.parameters.items()}
        return clone(self.estimator).set_params(**parameters)

    def problems(self, case: Case) -> list[Subproblem]:
        return self.configured(case).problems(**case.data)

    def posed(self, case: Case) -> tuple[Case, Subproblem] | str:
        """The case with its position in range, and its sub-problem; or why there is none."""
        try:
            problems = self.problems(case)
        except (ValueError, NotSolvedError) as error:
            return f"the model refused the data. {error}"
        case = replace(case, position=case.position % len(problems))
        try:
            problems[case.position].primal  # noqa: B018 - which runs `prepare`
        except Exception as error:  # unless it is a refusal, the checks meet it again and report it
            fussy = self.family.prepares and not isinstance(error, FormulationError)
            if isinstance(error, NotSolvedError) or (fussy and isinstance(error, ValueError)):
                return f"the model refused the data. {error}"
        return case, problems[case.position]

    def views(self, case: Case) -> list[View]:
        """The feature spaces that the model declares, unless it refuses the case."""
        model = self.configured(case)
        try:
            return [
                *model.family.declared_views(model.check_inputs(**{"y": None} | case.data)).values()
            ]
        except ValueError:
            return []

    def pairwise(self, case: Case) -> set[str]:
        """The keywords that hold kernel matrices."""
        return {view.source for view in self.views(case) if view.kernel.is_precomputed}

    def taken(self, case: Case, rows: np.ndarray) -> Case:
        """With these of its rows, which may repeat. Extra rows stay as they are."""
        names = case.data.keys() - self.family.extra_rows
        data = {name: _safe_indexing(case.data[name], rows) for name in names}
        for name in self.pairwise(case):
            data[name] = _safe_indexing(data[name], rows, axis=1)
        return case.with_data(**data)

    def groups(self, case: Case) -> np.ndarray:
        """Each row's class as a number, which is 0 throughout if there are no classes."""
        if self.family.target_type != "classes":
            return np.zeros(len(case), int)
        return np.unique(case.data["y"].astype(str), return_inverse=True)[1]
