"""Compare models across data sets: check the request and cut it into cells."""

import os
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal

from joblib import delayed
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets

from twinopt.runs.cells import run_cells
from twinopt.selection.candidates import configured
from twinopt.selection.comparison import Comparison
from twinopt.selection.dataset import Dataset
from twinopt.selection.delivery import is_weighted_throughout
from twinopt.selection.evaluation import Grid, Splits, by_structure, evaluate
from twinopt.selection.grouping import GroupsApart, are_classes


def compare(
    models: Mapping[str, BaseEstimator],
    datasets: Mapping[str, Dataset | tuple[Any, Any]],
    *,
    grids: Mapping[str, Any] | None = None,
    protocol: Literal["nested", "best-of-grid"] = "nested",
    cv: Any = 10,
    inner_cv: Any = 5,
    scale: bool | BaseEstimator = True,
    scoring: Any = None,
    random_state: int = 0,
    folder: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Tune and cross-validate every model on every data set, all on the same folds.

    Parameters
    ----------
    models : mapping of str to estimator
        twinopt models, or any other scikit-learn estimators.
    datasets : mapping of str to (X, y) or Dataset
        A `Dataset` may also carry weights, groups and the data that models declare, or lack y.
    grids : mapping of str to parameter grid, optional
        Grids by model name, each as for ``GridSearchCV``. A model with none is not tuned.
    protocol : {"nested", "best-of-grid"}, default="nested"
        "nested" tunes within each fold's training rows. "best-of-grid" reports the grid point
        with the best mean over the test folds themselves, as many papers do; it is optimistic.
    cv, inner_cv : int or splitter, default=10 and 5
        The folds that score, and those that tune under "nested". A number gives that many
        shuffled folds, stratified for classifiers, and of whole groups if the data set has groups.
        A splitter that divides a group is refused.
    scale : bool or transformer, default=True
        True standardises the features within each fold, and a transformer does so in its own way.
        True keeps column names, columns that are not numbers, and a group's symmetry. Either sets
        ``scale_star`` where the model leaves it unset. A precomputed kernel is never scaled.
    scoring : str or callable, optional
        One scikit-learn scorer, for tuning and for the results. By default it is "accuracy" for
        classifiers, "r2" for regressors, and any other model's own `score`.
    random_state : int, default=0
        Seeds the folds that are given as numbers.
    folder : path, optional
        Keeps finished cells, so that the same call resumes. See `run_cells`.
    n_jobs : int, optional
        How many cells run at once, on the backend that `joblib.parallel_config` chose.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    Comparison
        Results by fold and by data set, ranks, tests and tables.

    Warns
    -----
    CellFailedWarning
        If a model raised. The rest still run, and ``Comparison.failures`` has the errors.
    UserWarning
        If a data set has weights and a model, or a part of it, takes none.
    """
    _check_options(protocol, scale, scoring)
    _check_names("models", models)
    _check_names("datasets", datasets)
    if unknown := sorted(set(grids or ()) - set(models)):
        raise ValueError(f"grids names {unknown}, which are not among the models {[*models]}.")
    checked = {name: _checked(name, models[name], (grids or {}).get(name)) for name in models}
    for argument, value in (("cv", cv), ("inner_cv", inner_cv)):
        if not (isinstance(value, Integral) or hasattr(value, "get_n_splits")):
            raise TypeError(f"{argument} must be a number of folds or a splitter, not {value!r}.")
    nested, classifying = protocol == "nested", any(map(is_classifier, models.values()))
    scoring = _usual_scoring(models) if scoring is None else scoring

    cells = {}
    for data_name, given in datasets.items():
        try:
            data = _as_dataset(given)
            _check_targets(data.y, models)
            stratified = classifying and are_classes(data.y)
            outer, inner = (_splitter(v, data, random_state, stratified) for v in (cv, inner_cv))
            folds = data.splits(outer)
            tuned = nested and any(grid for _, grid in checked.values())
            inner_folds = [data.splits(inner, train) if tuned else [] for train, _ in folds]
        except ValueError as error:
            raise ValueError(f"Data set {data_name!r}: {error}") from error
        declared = {n: v for n in ("per_row", "extra_rows") if (v := dict(getattr(data, n)))}
        # Both protocols tune on one list of splits and score on another.
        plan: dict[int | None, tuple[Splits, Splits]] = {None: (folds, folds)}
        if nested:
            plan = {k: (inner_folds[k], [fold]) for k, fold in enumerate(folds)}
        for model_name, (model, grid) in checked.items():
            if data.sample_weight is not None and not _all_take_weights(model, grid):
                message = f"Model {model_name!r} takes no sample_weight, or a part of it takes none"
                warnings.warn(f"{message}, and is trained on {data_name!r} without.", stacklevel=2)
            for fold, (tuning_splits, scoring_splits) in plan.items():
                cells[data_name, model_name, fold] = delayed(evaluate)(
                    model,
                    grid,
                    data.X,
                    data.y,
                    tuning_splits=tuning_splits if grid else [],
                    scoring_splits=scoring_splits,
                    scale=scale,
                    scoring=scoring,
                    X_star=data.X_star,
                    sample_weight=data.sample_weight,
                    groups=data.groups,
                    random_state=random_state,
                    **declared,
                )

    outcomes = run_cells(cells, folder=folder, n_jobs=n_jobs, progress=progress)
    metric = scoring if isinstance(scoring, str) else "score"
    return Comparison.from_outcomes(outcomes, metric=metric, protocol=protocol)


def _check_options(protocol: str, scale: Any, scoring: Any) -> None:
    if protocol not in ("nested", "best-of-grid"):
        raise ValueError(f"protocol must be 'nested' or 'best-of-grid', not {protocol!r}.")
    if not (isinstance(scale, bool) or hasattr(scale, "fit_transform")):
        raise TypeError(f"scale must be True, False or a transformer, not {scale!r}.")
    if not (isinstance(scoring, str | None) or callable(scoring)):
        raise TypeError(f"scoring must be one scorer or its name, not {scoring!r}.")
    get_scorer(scoring)


def _usual_scoring(models: Mapping[str, Any]) -> str | None:
    """None stands for each model's own `score`."""
    kinds = {name: get_tags(model).estimator_type for name, model in models.items()}
    if len(set(kinds.values())) > 1:
        raise ValueError(f"The models' own scores do not compare, so give `scoring`: {kinds}.")
    usual = {"classifier": "accuracy", "regressor": "r2"}.get(next(iter(kinds.values())))
    if not usual and (lacking := [name for name in models if not hasattr(models[name], "score")]):
        raise TypeError(f"The models {lacking} have no `score` method, so give `scoring`.")
    return usual


def _check_targets(y: Any, models: Mapping[str, Any]) -> None:
    for name, model in models.items():
        if y is None and get_tags(model).target_tags.required:
            raise ValueError(f"it has no y, which model {name!r} needs.")
        if is_classifier(model):
            check_classification_targets(y)


def _check_names(argument: str, named: Any) -> None:
    if not (isinstance(named, Mapping) and all(isinstance(name, str) for name in named)):
        raise TypeError(f"{argument} must be a dict whose keys are names.")
    if not named:
        raise ValueError(f"{argument} is empty.")


def _checked(name: str, model: Any, grid: Any) -> tuple[BaseEstimator, Grid]:
    """Return an unfitted copy of the model, and its grid as a list."""
    if not (isinstance(model, BaseEstimator) and hasattr(model, "fit")):
        raise TypeError(f"Model {name!r} must be an instance of an estimator, not {model!r}.")
    try:
        points = ParameterGrid(grid or [])
        for part in points.param_grid:
            clone(model).set_params(**clone(ParameterGrid(part)[0], safe=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The grid of model {name!r} is invalid: {error}") from error
    return clone(model), list(points.param_grid)


def _all_take_weights(model: BaseEstimator, grid: Grid) -> bool:
    variants = [structure for structure, _ in by_structure(list(ParameterGrid(grid)))] or [{}]
    return all(is_weighted_throughout(configured(model, variant)) for variant in variants)


def _splitter(cv: Any, data: Dataset, random_state: int, stratified: bool) -> Any:
    if data.groups is not None:
        return GroupsApart(cv, random_state, stratified)
    if isinstance(cv, Integral):
        return (StratifiedKFold if stratified else KFold)(
            cv, shuffle=True, random_state=random_state
        )
    return cv


def _as_dataset(given: Any) -> Dataset:
    if isinstance(given, Dataset):
        return given
    if isinstance(given, tuple | list) and len(given) == 2:
        return Dataset(*given)
    raise ValueError(f"expected a pair (X, y) or a Dataset, not this {type(given).__name__}.")
