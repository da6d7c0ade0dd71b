"""How far a fitted model is from invariant."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from twinopt.invariance.groups import as_group


class Defect(NamedTuple):
    """Over all pairs of a row x and an element g other than the identity. Zero if invariant.

    Attributes
    ----------
    changed : float
        The share of pairs in which gx and x are given different classes.
    mean, largest : float
        Of |F(gx) - F(x)|, for the decision function F, in units of F's standard deviation over
        all those rows. Models whose functions differ in scale can therefore be compared.
    """

    changed: float
    mean: float
    largest: float


def invariance_defect(model: Any, X: Any, group: Any) -> Defect:
    """Measure how much a fitted classifier's answers move when the rows are transformed.

    Parameters
    ----------
    model : fitted classifier
        Any with `predict` and `decision_function`, a pipeline or scikit-learn's own included.
    X : array-like or sparse matrix of shape (n_samples, n_features)
    group : Group or list of functions
    """
    rows = check_array(X, accept_sparse="csr", dtype=np.float64, order="C")
    answers = []
    for element in as_group(group)._elements_for(rows):
        moved = element(rows)
        if hasattr(X, "columns"):
            moved = type(X)(moved, columns=X.columns)
        answers.append((model.predict(moved), model.decision_function(moved)))
    if len(answers) == 1:
        return Defect(0.0, 0.0, 0.0)
    labels, scores = map(np.array, zip(*answers, strict=True))
    spread = np.sqrt(scores.var(axis=(0, 1)).mean())
    # A spread that is all rounding, as over a single row's orbit, is no unit.
    unit = max(spread, 1e-6 * np.abs(scores).max()) or 1.0
    moves = np.abs(scores[1:] - scores[0]) / unit
    return Defect(float((labels[1:] != labels[0]).mean()), float(moves.mean()), float(moves.max()))
