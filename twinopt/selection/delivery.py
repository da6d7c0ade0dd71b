"""Get a data set's weights, groups and declared data to the model's parts that use them."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn.ensemble import StackingClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from twinopt.data.inputs import Extra
from twinopt.fitting.estimator import Declared
from twinopt.selection.folds import length
from twinopt.selection.parts import GRIDS, estimators_in, predictors_in

_FOLDS = 5  # what scikit-learn makes of cv=None

#: From a part's own `cv`, one that keeps groups apart.
Folds = Callable[[Any], Any]


class Delivery(NamedTuple):
    """The arguments of a model's `fit`, and whether scikit-learn must route them."""

    arguments: dict[str, Any]
    routed: bool


def is_weighted_throughout(model: Any) -> bool:
    """Whether weights reach all that learns to predict in the model."""
    parts = predictors_in(model)
    users = [part for part in parts if _uses(part, "sample_weight")]
    covered = {id(inner) for part in users for inner in predictors_in(part)}
    return all(id(part) in covered for part in parts if predictors_in(part) == [part])


def kept_whole(rows: Any) -> tuple[Any]:
    """Extra rows in a tuple, which folds do not slice and a pipeline can transform."""
    if isinstance(rows, tuple) and len(rows) == 1:
        return rows
    return (rows.rows if isinstance(rows, Extra) else rows,)


def _takes(model: Any, name: str) -> bool:
    return any(_uses(part, name) for part in predictors_in(model))


def _uses(part: Any, name: str) -> bool:
    if name == "X_star":
        return bool(getattr(part, "uses_privileged", False))
    if name != "sample_weight":
        names = (
            (*part.family.per_row, *part.family.extra_rows) if isinstance(part, Declared) else ()
        )
        return name in names or has_fit_parameter(part, name)
    return has_fit_parameter(part, name) or (_takes_any(part) and predictors_in(part) == [part])


def _takes_any(model: Any) -> bool:
    parameters = inspect.signature(model.fit).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def deliver(
    model: Any, per_row: dict[str, Any], extra_rows: dict[str, Any], groups: Any, folds: Folds
) -> Delivery:
    """It changes the model: inner folds keep groups apart, and pipelines transform extra rows."""
    given = per_row | {name: (rows,) for name, rows in extra_rows.items()}  # as in `kept_whole`
    filled = {name for name, rows in extra_rows.items() if length(rows)}  # transformers need a row
    wanted = {name: v for name, v in given.items() if v is not None and _takes(model, name)}
    keywords = {name: _keyword(model, name) for name in wanted}
    for pipeline in [part for _, part in estimators_in(model) if isinstance(part, Pipeline)]:
        if len(pipeline) > 1 and (names := [n for n in filled if _takes(pipeline, n)]):
            pipeline.set_params(transform_input=sorted({*names, *(pipeline.transform_input or ())}))
            keywords |= dict.fromkeys(names)  # which works only with routing
    holders = [] if groups is None else [p for _, p in estimators_in(model) if _splits(p)]
    splitting = [part for part in holders if _keep_groups_apart(part, folds)]
    if splitting:
        wanted["groups"] = groups
        keywords["groups"] = _keyword_of_groups(model) if len(splitting) == 1 else None
    # Routing is the last resort, since some estimators, such as AdaBoost, refuse it.
    if None not in keywords.values():
        return Delivery({str(keywords[name]): value for name, value in wanted.items()}, False)

    # Under an alias, scorers and transformers neither get the weights nor must decline them.
    aliases = {name: "training_weight" if name == "sample_weight" else name for name in wanted}
    for part in [*predictors_in(model), *splitting]:
        for name, alias in aliases.items():
            if has_fit_parameter(part, name):
                part.set_fit_request(**{name: _uses(part, name) and (alias == name or alias)})
    return Delivery({aliases[name]: value for name, value in wanted.items()}, True)


def _keep_groups_apart(part: Any, folds: Folds) -> bool:
    """Give it folds of whole groups, unless it has no way to pass groups to them."""
    cv = part.cv
    part.set_params(cv=folds(_FOLDS if cv is None else cv))
    if _takes_groups(part) or get_routing_for_object(part).consumes("fit", ["groups"]):
        return True
    part.set_params(cv=cv)
    message = f"{type(part).__name__} takes no groups, so the folds within its own fit mix them."
    warnings.warn(f"{message} The folds that tune and score it do not.", stacklevel=2)
    return False


def _takes_groups(model: Any) -> bool:
    return _is_search(model) or has_fit_parameter(model, "groups")


def _splits(part: Any) -> bool:
    cv = part.get_params(deep=False).get("cv", "absent")
    return not isinstance(cv, str)  # nor "prefit"


def _is_search(model: Any) -> bool:
    return any(hasattr(model, name) for name in GRIDS)


def _keyword(model: Any, name: str) -> str | None:
    """The name under which `fit` passes the argument on without routing, if there is one."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (keyword := _keyword(last, name)) and f"{step}__{keyword}"
    if _is_search(model) and hasattr(model, "estimator"):
        return _keyword(model.estimator, name)
    if isinstance(model, Declared) or not _takes_any(model):
        return name  # If it lacks the parameter, `fit` says so.
    if not isinstance(get_routing_for_object(model), MetadataRouter):
        return name
    inner = [part for _, part in estimators_in(model)][1:]
    plain = all(has_fit_parameter(part, name) for part in inner if hasattr(part, "predict"))
    # A stack hands its arguments to its last model unrouted, so it can take no alias.
    stacked = isinstance(model, StackingClassifier) and name == "sample_weight"
    return name if plain and (stacked or has_fit_parameter(model, name)) else None


def _keyword_of_groups(model: Any) -> str | None:
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (keyword := _keyword_of_groups(last)) and f"{step}__{keyword}"
    return "groups" if _takes_groups(model) and _splits(model) else None
