"""Training times. They are measured afresh on every run, and need a quiet machine."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from benchmarks.data import table
from benchmarks.timing import best_time
from paper.experiments.survey import strategies
from twinopt.formulations import LSTSVM, SVM, TBSVM, TWSVM
from twinopt.multiclass import AllVsOne, OneVsAll


def _seconds(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    model.fit(X[::10], y[::10])  # loads compiled code
    return best_time(partial(model.fit, X, y), budget=0.3)[0]


def _curves(problems: dict[int, tuple[np.ndarray, np.ndarray]]) -> dict[str, Any]:
    seconds = {
        name: [_seconds(model, *problem) for problem in problems.values()]
        for name, model in strategies("linear").items()
    }
    return {"sizes": list(problems), "seconds": seconds}


def time_rows(folder: Path) -> dict[str, Any]:
    X, y = table(folder, "pendigits", 10**6, standardise=False)
    sizes = [round(share * len(y)) for share in (0.1, 0.2, 0.4, 0.7, 1)]
    return _curves({size: (minmax_scale(X[:size]), y[:size]) for size in sizes})


def time_classes(folder: Path) -> dict[str, Any]:
    """Vowel's eleven classes are merged into fewer, so the rows stay the same."""
    X, y = table(folder, "vowel", 10**6, standardise=False)
    return _curves({count: (minmax_scale(X), y * count // 11) for count in (3, 5, 7, 9, 11)})


def time_models(folder: Path) -> dict[str, Any]:
    """The costs that the survey asserts, with an RBF kernel on 2,000 rows."""
    binary = {"SVC": SVC(), "SVM": SVM(), "TWSVM": TWSVM(), "TBSVM": TBSVM(), "LSTSVM": LSTSVM()}
    multiclass = {"OVA": OneVsAll(TBSVM(distance="normalized")), "AVO": AllVsOne(TBSVM())}
    records = []
    for name in ("satimage", "optdigits", "pendigits"):
        X, X_test, y, y_test = train_test_split(
            *table(folder, name, 4000), test_size=0.5, random_state=0
        )
        for models, classes in ((binary, 2), (multiclass, y.max() + 1)):
            for label, model in models.items():
                seconds = _seconds(model, X, y % classes)
                accuracy = model.score(X_test, y_test % classes)
                records.append(
                    {"dataset": name, "model": label, "seconds": seconds, "accuracy": accuracy}
                )
    return {"rows": len(y), "fits": records}
