"""From a fit's arguments to its training set, as the model declares it."""

from dataclasses import replace
from typing import Any

import numpy as np

from twinopt.data.inputs import Inputs, as_rows, as_values, check_inputs
from twinopt.data.labels import UNLABELLED, class_weights, encode
from twinopt.data.training import EXTRA, TrainingSet
from twinopt.data.views import MAIN, NEEDS_FUNCTION, Mapped, View, as_table, mapped, present_rows
from twinopt.errors import FormulationError
from twinopt.fitting.tracing import other_state, traced
from twinopt.kernels.basis import Lens
from twinopt.kernels.functions import holds_objects, stacked


def _resampled(model: Any, inputs: Inputs) -> Inputs:
    """What the model's `resample` makes of the inputs. Its rows keep their places if they stay."""
    kept = np.flatnonzero(inputs.weights)
    given, weighted = inputs.taken(kept), (inputs.weights != 1).any()
    data = {name: as_values(values) for name, values in given.per_row.items()} | given.extra
    weights = {"sample_weight": given.weights} if weighted else {}
    match model.resample(given.X, given.y, **data, **weights):
        case (X, y, dict(made)):
            pass
        case other:
            raise FormulationError(
                f"{type(model).__name__}.resample must return X, y and a dict, not {other!r:.80}."
            )
    if X is given.X:
        new = check_inputs(model, X, y, weights | given.per_row | made, inputs.columns, False)
        places = np.zeros(len(inputs.weights), int)
        places[kept] = np.arange(len(kept))
        weights_of_all = new.weights[places] * (inputs.weights > 0)
        return new.taken(places)._replace(weights=weights_of_all, extra=given.extra | new.extra)
    if model.kernel == "precomputed":
        raise ValueError(NEEDS_FUNCTION.format("The rows that resample makes"))
    if weighted and "sample_weight" not in made:
        if (given.weights % 1).any():
            raise FormulationError(
                f'{type(model).__name__}.resample returns no "sample_weight" for its rows, so the '
                "weights must be whole numbers, which repeat rows before it is called."
            )
        copies = np.repeat(np.arange(len(kept)), given.weights.astype(int))
        return _resampled(model, given.taken(copies)._replace(weights=np.ones(len(copies))))
    X = as_rows(X, holds_objects(inputs.X), "The X that resample returns")
    if X.shape[1:] != inputs.X.shape[1:]:
        raise FormulationError(f"resample returns rows of shape {X.shape[1:]}, unlike X's.")
    new = check_inputs(model, X, y, made, inputs.columns, False)
    return new._replace(extra=given.extra | new.extra)


def _classes(model: Any, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows of positive weight, the classes, and those rows' codes and class weights."""
    y, kept = np.asarray(inputs.y), np.flatnonzero(inputs.weights)
    classes, codes = encode(y[kept], model.semi_supervised)
    factors = class_weights(model.class_weight, classes, codes, inputs.weights[kept])
    if not factors.all():
        kept, factors = kept[np.append(factors, 1)[codes] > 0], factors[factors > 0]
        classes, codes = encode(y[kept], model.semi_supervised)
    if len(classes) < 2:
        raise ValueError(
            f"Training needs two classes or more of positive weight, and y has {len(classes)} "
            f"class: {classes.tolist()}."
        )
    return kept, classes, codes, np.append(factors, 1)[codes]


def _in_view(name: str, view: View, inputs: Inputs, kept: np.ndarray, X: Any) -> Mapped | None:
    """None if no training row has the view."""
    given = len(inputs.weights)
    if view.source == "X":
        return Mapped(mapped(view, X, inputs.weights[kept], kept, given))
    table = as_table(inputs.per_row[view.source], view.source)
    present = np.isin(kept, present_rows(table, Lens(view.source, view.columns), name))
    if not len(rows := kept[present]):
        return None
    place = np.full(X.shape[0], -1)
    place[np.flatnonzero(present)] = np.arange(len(rows))
    return Mapped(mapped(view, table[rows], inputs.weights[rows], rows, given), place)


def training_set(family: Any, inputs: Inputs, learn: Any = None) -> tuple[TrainingSet, dict]:
    """Also the fitted attributes that `resample` set. `learn` is for every view of X."""
    model, read = traced(family.with_parameters())
    if model.resamples:
        inputs = _resampled(model, inputs)
    views: dict[str, View] = model.declared_views(inputs)
    if model.target_type != "real" and inputs.y is not None and inputs.y.ndim == 1:
        kept, classes, codes, factors = _classes(model, inputs)
    else:
        kept, classes = np.flatnonzero(inputs.weights), None
        codes, factors = np.zeros(len(kept), int), np.ones(len(kept))
    X = inputs.X
    if views[MAIN].kernel.kernel != "linear" and views[MAIN].n_components is None:
        by_class = np.argsort(codes, kind="stable")  # makes a class's Gram block contiguous
        kept, codes, factors = kept[by_class], codes[by_class], factors[by_class]
        X = X[kept]
    elif len(kept) < X.shape[0]:
        X = X[kept]

    y = None if classes is not None or inputs.y is None else inputs.y[kept].astype(float)
    if classes is not None and model.target_type == "matrix":
        y = np.eye(len(classes))[codes]

    stops = len(kept) + np.cumsum([0, *(rows.shape[0] for rows in inputs.extra.values())])
    extra = dict(zip(inputs.extra, map(np.arange, stops, stops[1:]), strict=False))
    if model.semi_supervised:
        extra["unlabelled"] = np.flatnonzero(codes == UNLABELLED)
    tasks, more = model.declared_tasks(inputs, X), stops[-1] - len(kept)
    X = stacked([X, *inputs.extra.values()]) if more else X
    views = {
        n: replace(v, learn=learn) if learn and v.source == "X" else v for n, v in views.items()
    }
    spaces = {name: _in_view(name, view, inputs, kept, X) for name, view in views.items()}
    training = TrainingSet(
        X,
        np.append(codes, np.full(more, EXTRA)),
        classes,
        y,
        np.append(inputs.weights[kept] * factors, np.ones(more)),
        np.append(kept, len(inputs.weights) + np.arange(more)),
        {name: space for name, space in spaces.items() if space},
        {name: as_values(values)[kept] for name, values in inputs.per_row.items()},
        extra,
        tasks,
        read,  # a kernel that closes over the model may read more later
    )
    return training, {name: v for name, v in other_state(model).items() if name.endswith("_")}
