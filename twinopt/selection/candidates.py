"""Which of a search's candidates can share a training set."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from twinopt.data.parameters import annotations
from twinopt.families.formulation import Formulation
from twinopt.families.with_privileged import WithPrivileged
from twinopt.families.workspace import exact_key, is_built_in
from twinopt.fitting.estimator import Classifier

Parameters = dict[str, Any]

#: The parameters that are spent on the training set before a problem is stated.
_DATA_PARAMETERS = annotations(WithPrivileged).keys() - {
    *("solver", "form", "tol", "max_iter", "solver_options", "warm_start")
}
#: What a subclass may replace, since a shared fit calls it just as a plain fit does.
_MATHS = {"prepare", "primal", "dual", "recover", "outputs", "surface_only", "semi_supervised"}
#: What Python, dataclasses and scikit-learn write into any subclass.
_GENERATED = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"),
    *("__init__", "__dataclass_fields__", "__dataclass_params__", "__match_args__", "__replace__"),
    *("set_fit_request", "set_score_request"),
}


@dataclass
class Group:
    """Candidates that share `outer`; each adds some of the formulation's own parameters."""

    outer: Parameters
    inner: list[Parameters] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)


def final_step(model: BaseEstimator) -> tuple[str, Any]:
    """The estimator at the end of nested pipelines, after its parameters' prefix."""
    prefix = ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return prefix, model


def grouped(estimator: BaseEstimator, candidates: list[Parameters]) -> list[Group]:
    """Also refuses a candidate that names a parameter the estimator lacks."""
    layouts: dict[Hashable, dict[str, str]] = {}
    groups: dict[Hashable, Group] = {}
    for index, candidate in enumerate(candidates):
        parts = {name: part for name, part in candidate.items() if not isinstance(part, Real)}
        if (layout := exact_key([sorted(candidate), parts])) not in layouts:
            layouts[layout] = _own_parameters(configured(estimator, candidate))
        # Any other value may be mutable, or hold an entry for each privileged space.
        plain = {name for name, value in candidate.items() if isinstance(value, Real | str | None)}
        own = {name: short for name, short in layouts[layout].items() if name in plain}
        outer = {name: value for name, value in candidate.items() if name not in own}
        group = groups.setdefault(exact_key(outer) if own else index, Group(outer))
        group.inner.append({short: candidate[name] for name, short in own.items()})
        group.indices.append(index)
    return list(groups.values())


def configured(estimator: BaseEstimator, parameters: Parameters) -> Any:
    return clone(estimator).set_params(**clone(parameters, safe=False))


def _own_parameters(estimator: BaseEstimator) -> dict[str, str]:
    """The parameters that only the problems depend on: each one's own name, by its full name."""
    if not shares_work(estimator):
        return {}
    prefix, model = final_step(estimator)
    formulation = model._formulation
    prefix += "" if formulation is model else "model__"
    names = [name for name in annotations(type(formulation)) if name not in _DATA_PARAMETERS]
    return {prefix + name: name for name in names}


def shares_work(estimator: Any) -> bool:
    """Whether all but the maths is twinopt's own code, alone or at the end of plain pipelines."""
    if type(estimator) is Pipeline:
        # Callbacks watch each fit of the pipeline.
        return not has_callbacks(estimator) and shares_work(estimator.steps[-1][1])
    if not (isinstance(estimator, Classifier) and _adds_only_maths(type(estimator))):
        return False
    if isinstance(estimator, Formulation):
        return True
    model = getattr(estimator, "model", None)
    return is_built_in(type(estimator)) and isinstance(model, Formulation) and shares_work(model)


def has_callbacks(estimator: Any) -> bool:
    """scikit-learn has a public way to set them, but none to get them."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def _adds_only_maths(cls: type) -> bool:
    """Whether a class replaces nothing that it has from twinopt but the maths and defaults."""
    given = {base for own in cls.__mro__ if is_built_in(own) for base in own.__mro__}
    inherited = {name for base in given for name in vars(base)}
    parameters = getattr(cls, "__dataclass_fields__", {})
    for base in set(cls.__mro__) - given:
        for name, member in vars(base).items():
            if name in _MATHS or name in _GENERATED:
                continue
            if name in parameters:
                if hasattr(member, "__set__"):
                    return False
            elif name in inherited or name.startswith("__"):
                return False
    return True
