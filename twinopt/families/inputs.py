"""From data as users hold it to a `TrainingSet`."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import validate_data

from twinopt.families.columns import check_names, names_of
from twinopt.families.labels import check_labels, encode
from twinopt.families.privileged import as_privileged_array
from twinopt.families.samples import UNLABELLED, TrainingSet
from twinopt.kernels.functions import KernelSettings, Precomputed, Rows
from twinopt.kernels.spaces import make_space
from twinopt.numerics.threads import warning_filters

if TYPE_CHECKING:
    from twinopt.families.formulation import Formulation


class Inputs(NamedTuple):
    """Validated arguments of `fit`."""

    X: Rows
    y: np.ndarray | None
    weights: np.ndarray
    X_star: np.ndarray | None
    star_names: list[Any] | None


def check_samples(estimator: BaseEstimator, X: Any, reset: bool) -> Rows:
    if reset:
        estimator._columns = names_of(X)
    elif not hasattr(estimator, "feature_names_in_"):
        check_names(getattr(estimator, "_columns", None), names_of(X))
    # scikit-learn's conversions cost as much as a small fit, so clean arrays skip them.
    clean = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64 and X.size > 0
    clean = clean and X.flags.c_contiguous and not hasattr(estimator, "feature_names_in_")
    if clean and (reset or X.shape[1] == estimator.n_features_in_) and np.isfinite(np.vdot(X, X)):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        return X
    with warning_filters:
        X = validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C"
        )
    if sp.issparse(X):
        X = sp.csr_array(X, copy=not X.has_canonical_format)
        X.sum_duplicates()
    values = X.data if sp.issparse(X) else X
    if not np.isfinite(np.vdot(values, values)):
        raise ValueError("Input X holds values too large to square. Scale the features.")
    return X


def check_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    with warning_filters:
        weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, and X has {rows} rows.")
    if not weights.min() >= 0:
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("sample_weight must contain at least one non-zero weight.")
    return weights


def check_inputs(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, X_star: Any, labelled: bool = True
) -> Inputs:
    X = check_samples(estimator, X, reset=True)
    rows = X.shape[0]
    return Inputs(
        X,
        check_labels(estimator, y, rows) if labelled else None,
        check_weights(sample_weight, rows),
        None if X_star is None else as_privileged_array(X_star, rows),
        names_of(X_star),
    )


def training_set(model: "Formulation", inputs: Inputs) -> TrainingSet:
    X, y, counts, _, _ = inputs
    precomputed = isinstance(model.kernel, str) and model.kernel == "precomputed"
    if precomputed and X.shape[0] != X.shape[1]:
        raise ValueError(
            f"A precomputed kernel must be square, a row and a column per sample, not {X.shape}."
        )
    kept = np.flatnonzero(counts)
    classes, codes, factors = np.zeros(1), np.zeros(len(kept), int), np.ones(1)
    if y is not None:
        classes, codes = encode(y[kept], model.semi_supervised)
        factors = _class_weights(model.class_weight, classes, codes, counts[kept])
        if not factors.all():
            kept = kept[np.append(factors, 1)[codes] > 0]
            factors = factors[factors > 0]
            classes, codes = encode(y[kept], model.semi_supervised)
        if len(classes) < 2:
            raise ValueError(
                f"Training needs two classes or more of positive weight, and y has {len(classes)} "
                f"class: {classes.tolist()}."
            )
    if model.kernel != "linear" and model.n_components is None:
        by_class = np.argsort(codes, kind="stable")  # makes a class's Gram block contiguous
        kept, codes = kept[by_class], codes[by_class]
        X = X[kept]
    elif len(kept) < X.shape[0]:
        X = X[kept]
    counts = counts[kept]
    settings = KernelSettings(model.kernel, model.gamma, model.degree, model.coef0)
    kernel = Precomputed(kept) if precomputed else settings.resolve(X, counts)
    privileged = model._privileged_spaces(inputs, kept)
    space = make_space(X, kernel, _kernel_form(model), model.n_components)
    return TrainingSet(
        X, codes, classes, counts * np.append(factors, 1)[codes], space, kept, privileged
    )


def _kernel_form(model: "Formulation") -> str:
    if not model.surface_only or model.kernel == "linear":
        return model.kernel_form
    if model.kernel_form == "rkhs":
        raise ValueError(
            f'{type(model).__name__} has no kernel_form="rkhs": it penalises the entries of w, '
            'and a kernel\'s feature space has no coordinates of its own. Use "auto" or "surface".'
        )
    return "surface"


def _class_weights(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(classes))
    # By codes, since scikit-learn would look the label "1" up as the number 1.
    by_code, labels, labelled = class_weight, classes.tolist(), codes != UNLABELLED
    if isinstance(class_weight, dict):
        by_code = {code: class_weight.get(label, 1.0) for code, label in enumerate(labels)}
        left_out = [label for label in labels if label not in class_weight]
        if left_out and (strangers := [key for key in class_weight if key not in labels]):
            raise ValueError(
                f"The classes, {left_out}, are not in class_weight, and y has no {strangers}."
            )
    with warning_filters:
        factors = compute_class_weight(
            by_code,
            classes=np.arange(len(labels)),
            y=codes[labelled],
            sample_weight=counts[labelled],
        )
    if not (np.isfinite(factors).all() and factors.min() >= 0):
        raise ValueError(f"class_weight must be finite and not negative, not {class_weight!r}.")
    return factors
