"""Class labels, which are kept as they were given or refused."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from twinopt.numerics.threads import warning_filters

UNLABELLED = -1
_NUMBERS = (Real, np.bool_)
_MIXED = "y mixes text and numbers, which cannot be sorted into classes. Give labels of one type."


def check_labels(estimator: BaseEstimator, y: Any, rows: int, warn: bool = True) -> np.ndarray:
    """A vector of whole numbers, strings or bytes; text may have the number -1 among it."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubUS"):
        if np.any(y.isna()) if hasattr(y, "isna") else np.ma.is_masked(y):
            raise ValueError("Input y contains NaN or a missing value.")
        # As objects, since NumPy would turn [1, "a"] into text, and pandas integers into floats.
        if hasattr(y, "isna"):
            y = y.to_numpy(object)
        elif isinstance(y, list | tuple):
            y = np.array(y, object)
        with warning_filters:
            y = column_or_1d(y, warn=warn)
            y = _unboxed(y) if y.dtype.kind in "OT" and len(y) else y
            if y.dtype.kind not in "iubUSO":
                check_array(y, ensure_2d=False, dtype=None, input_name="y")
                check_classification_targets(y)
    if len(y) != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(y)}.")
    return y


def _unboxed(y: np.ndarray) -> np.ndarray:
    """The labels in one of NumPy's own types, if that changes none of them."""
    labels = y.tolist()
    kinds = set(map(type, labels))
    if type(None) in kinds:
        raise ValueError("Input y contains None.")
    if others := [kind for kind in kinds if not issubclass(kind, (str, bytes, *_NUMBERS))]:
        raise ValueError(
            f"Unknown label type: y holds a {others[0].__name__}, and a label is a whole number "
            "or a string. Convert the labels, as with pandas.factorize or astype(str)."
        )
    numbers = [label for label in labels if isinstance(label, _NUMBERS)]
    if any(number != number for number in numbers):
        raise ValueError("Input y contains NaN or a missing value.")
    if {True, False} == {issubclass(k, str) for k in kinds if issubclass(k, str | bytes)}:
        raise ValueError("y mixes strings and bytes. Give labels of one type.")
    if len(numbers) < len(labels) and any(number != UNLABELLED for number in numbers):
        raise ValueError(_MIXED)
    plain = np.array(labels)
    return plain if plain.tolist() == labels else y.astype(object)


def encode(y: np.ndarray, semi_supervised: bool) -> tuple[np.ndarray, np.ndarray]:
    """The classes and each row's code. -1 marks a row as unlabelled if two classes then remain."""
    labelled = y != UNLABELLED if semi_supervised or y.dtype == object else np.True_
    if semi_supervised:
        classes, known = np.unique(y[labelled], return_inverse=True)
        if len(classes) > 2 and {"-1", b"-1"} & set(classes.tolist()):
            raise ValueError(
                'y holds the text "-1", which may be a class or mark an unlabelled row. Mark those '
                "rows with the number -1, in a list or an array of dtype object; or give the "
                "class another name."
            )
        if len(classes) > 1:
            codes = np.full(len(y), UNLABELLED)
            codes[labelled] = known
            return classes, codes
    if y.dtype == object and not labelled.all() and any(isinstance(v, str | bytes) for v in y):
        if semi_supervised:
            raise ValueError(f"Training needs two labelled classes, and y has {classes.tolist()}.")
        raise ValueError(f"{_MIXED} Only a semi-supervised model takes -1 as unlabelled.")
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def scored_rows(y: np.ndarray, classes: np.ndarray, semi_supervised: bool) -> np.ndarray:
    """Which rows have a label, by the same rule as in the fit that found these classes."""
    if semi_supervised and UNLABELLED not in classes.tolist():
        return y != UNLABELLED
    return np.ones(len(y), bool)


def check_comparable(y: np.ndarray, classes: np.ndarray) -> None:
    """Labels of another type would all count as errors."""
    given, fitted = y[:1].tolist()[0], classes[:1].tolist()[0]
    if any(isinstance(given, kind) != isinstance(fitted, kind) for kind in (str, bytes)):
        raise ValueError(f"y holds labels such as {given!r}, and the fit had ones like {fitted!r}.")


def class_weights(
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
