"""Which of a search's candidates run together, and which estimators may share work at all."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from twinopt.data.parameters import annotations
from twinopt.fitting.estimator import Estimator
from twinopt.fitting.family import Family
from twinopt.fitting.tracing import KERNEL_PARAMETERS, Parameter, exact_key

Parameters = dict[str, Any]

#: What a subclass may replace, since a shared fit calls it just as a plain fit does.
_HOOKS = {
    *("prepare", "primal", "dual", "recover", "resample", "declared_views", "declared_tasks"),
    *("cut", "later_stages", "read_functions", "read_planes", "read_surface", "decide"),
    *(
        "signed_surfaces",
        "check_parameters",
        "example",
        "outputs",
        "surface_only",
        "semi_supervised",
    ),
}
#: The code that Python, dataclasses and scikit-learn write into any subclass.
_GENERATED = {
    *("__dict__", "__weakref__", "__annotate_func__", "__init__", "__replace__"),
    *("set_fit_request", "set_score_request"),
}


@dataclass
class Group:
    """Candidates that share `outer`; each adds some of the family's parameters."""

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
            layouts[layout] = _inner_parameters(configured(estimator, candidate))
        # Any other value may be mutable, or have parameters of its own.
        plain = {name for name, value in candidate.items() if isinstance(value, Real | str | None)}
        own = {name: short for name, short in layouts[layout].items() if name in plain}
        outer = {name: value for name, value in candidate.items() if name not in own}
        group = groups.setdefault(exact_key(outer) if own else index, Group(outer))
        group.inner.append({short: candidate[name] for name, short in own.items()})
        group.indices.append(index)
    return list(groups.values())


def configured(estimator: BaseEstimator, parameters: Parameters) -> Any:
    return clone(estimator).set_params(**clone(parameters, safe=False))


def _inner_parameters(estimator: BaseEstimator) -> dict[str, str]:
    """Those that may vary within a group: each one's own name, by its full name.

    Each kernel has its own group, and so its own jobs. What a group's candidates share is traced.
    """
    if not shares_work(estimator):
        return {}
    prefix, model = final_step(estimator)
    prefix += "" if model.family is model else "model__"
    names = [n for n in annotations(type(model.family)) if n not in {"kernel", *KERNEL_PARAMETERS}]
    return {prefix + name: name for name in names}


def shares_work(estimator: Any) -> bool:
    """Whether all but a family's hooks is twinopt's own code, alone or in plain pipelines."""
    if type(estimator) is Pipeline:
        # Callbacks watch each fit of the pipeline.
        return not has_callbacks(estimator) and shares_work(estimator.steps[-1][1])
    if isinstance(estimator, Family):
        return _replaces_only_hooks(type(estimator))
    is_strategy = isinstance(estimator, Estimator) and is_built_in(type(estimator))
    return is_strategy and isinstance(estimator.model, Family) and shares_work(estimator.model)


def has_callbacks(estimator: Any) -> bool:
    """scikit-learn has a public way to set them, but none to get them."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def is_built_in(code: Any) -> bool:
    """Whether twinopt defines this very class or function, or it is a mixin of scikit-learn's."""
    return str(getattr(code, "__module__", "")).startswith(("twinopt.", "sklearn.base"))


def _replaces_only_hooks(cls: type) -> bool:
    given = {base for own in cls.__mro__ if is_built_in(own) for base in own.__mro__}
    reserved = {name for base in given for name in vars(base)} | annotations(cls).keys()
    return not any(
        (name in reserved or name.startswith("__"))
        and name not in _HOOKS
        and name not in _GENERATED
        for base in set(cls.__mro__) - given
        for name, member in vars(base).items()
        if (callable(member) or hasattr(member, "__get__")) and not isinstance(member, Parameter)
    )
