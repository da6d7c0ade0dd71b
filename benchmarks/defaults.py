"""The accuracy of every classifier and strategy with its defaults, beside that of `SVC`.

python -m benchmarks.defaults DATA_FOLDER [JOB ...]
"""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.datasets import make_moons
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.data import mnist, table
from benchmarks.timing import Rows, run
from twinopt import formulations
from twinopt.formulations import LSPTSVM, PTSVM, TBSVM, WLTSVM, LapLSTKSVC, LapTWSVM
from twinopt.invariance import (
    AveragedKernel,
    JitteredKernel,
    LatentGroup,
    Rotations,
    Translations,
    VirtualSV,
)
from twinopt.multiclass import DAG, AllVsOne, BinaryTree, OneVsAll

TRAINING_ROWS, TEST_ROWS = 250, 1000


def splits(folder: Path) -> Iterator[tuple[str, Any, Any, Any, Any]]:
    """Each table's name, training rows and labels, and test rows and labels."""
    for path in sorted(folder.glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        X, y = table(folder, name, TRAINING_ROWS + TEST_ROWS)
        size = min(TRAINING_ROWS, 3 * len(y) // 5)
        yield name, X[:size], y[:size], X[size:], y[size:]


def classifiers(kernel: str) -> dict[str, Any]:
    """Alone, a binary model goes one-versus-one. The privileged models need `X_star`."""
    every = {name: getattr(formulations, name)(kernel=kernel) for name in formulations.__all__}
    every = {name: m for name, m in every.items() if is_classifier(m) and not m.uses_privileged}
    pairs = [(strategy, TBSVM) for strategy in (OneVsAll, AllVsOne, DAG, BinaryTree)]
    pairs += [(OneVsAll, model) for model in (WLTSVM, PTSVM, LSPTSVM)]
    every |= {f"{s.__name__}({m.__name__})": s(m(kernel=kernel)) for s, m in pairs}
    return {"majority": DummyClassifier(), "SVC": SVC(kernel=kernel)} | every


def _accuracies(models: dict[str, Any], trials: list[Any]) -> dict[str, float]:
    """In percent. A trial holds training rows and labels, and test rows and labels."""
    return {
        name: round(100 * float(np.mean([m.fit(*t[:2]).score(*t[2:]) for t in trials])), 1)
        for name, m in models.items()
    }


def linear(folder: Path) -> Rows:
    for name, *trial in splits(folder):
        yield f"{name}, linear", _accuracies(classifiers("linear"), [trial])


def rbf(folder: Path) -> Rows:
    for name, *trial in splits(folder):
        yield f"{name}, rbf", _accuracies(classifiers("rbf"), [trial])


def graphs(folder: Path) -> Rows:
    """With wrong and with missing labels. The defaults were chosen on every second table."""
    rng, trials = np.random.default_rng(0), dict[str, list[Any]]()
    for _, X, y, *test in list(splits(folder))[1::2]:
        redrawn = np.where(rng.random(len(y)) < 0.3, rng.permutation(y), y)
        hidden = np.where(np.arange(len(y)) % 5, -1, y)
        for title, labels in {"all": y, "30% redrawn": redrawn, "a fifth": hidden}.items():
            trials.setdefault(title, []).append((X, labels, *test))
    for seed in range(10, 30):
        X, y = make_moons(300, noise=0.08, random_state=seed)
        known = np.concatenate([np.flatnonzero(y == side)[:3] for side in (0, 1)])
        labels = np.where(np.isin(np.arange(len(y)), known), y, -1)
        trials.setdefault("six, on two moons", []).append((scale(X), labels, scale(X), y))
    for title, whole in trials.items():
        labelled = [(X[y >= 0], y[y >= 0], *test) for X, y, *test in whole]
        plain = _accuracies({"TBSVM": TBSVM()}, labelled)
        models = {"LapTWSVM": LapTWSVM(), "LapLSTKSVC": LapLSTKSVC()}
        yield f"labels: {title}", plain | _accuracies(models, whole)


def _invariant_models(group: Any) -> dict[str, Any]:
    return {
        "TBSVM": TBSVM(),
        "VirtualSV": VirtualSV(TBSVM(), group),
        "VirtualSV, no originals": VirtualSV(TBSVM(), group, originals=False),
        "JitteredKernel": TBSVM(kernel=JitteredKernel(group)),
        "AveragedKernel": TBSVM(kernel=AveragedKernel(group)),
        "LatentGroup": LatentGroup(TBSVM(), group),
    }


def _draws(X: Any, y: Any, X_test: Any, y_test: Any) -> list[Any]:
    draws = [np.random.default_rng(seed).permutation(len(y))[:300] for seed in range(5)]
    return [(X[rows], y[rows], X_test[-2000:], y_test[-2000:]) for rows in draws]


def _images(folder: Path) -> Iterator[tuple[str, Any, list[Any]]]:
    """Each task's name, group and trials. All set the digits 0-4 against 5-9."""
    yield "MNIST, tilts", Rotations((28, 28), [-30, -15, 15, 30]), _draws(*mnist(folder))
    X, digit = table(folder, "optdigits", 4000, standardise=False)
    X, y, turns = X / 16, digit >= 5, Rotations((8, 8), [90, 180, 270])
    yield "optdigits, shifts", Translations((8, 8), 1), _draws(X[:2000], y[:2000], X, y)
    X = np.array(turns.orbit(X))[np.arange(len(y)) % 4, np.arange(len(y))]
    yield "turned optdigits, turns", turns, _draws(X[:2000], y[:2000], X, y)


def invariant(folder: Path) -> Rows:
    for name, group, trials in _images(folder):
        yield name, _accuracies(_invariant_models(group), trials)


def causes(folder: Path) -> Rows:
    """Where a group does harm, is it the ridge or the method?"""
    for (name, group, trials), reg in product(_images(folder), (0.01, 1, 100)):
        base, plane = TBSVM(reg=reg), TBSVM(kernel="linear", reg=reg)
        models = {
            "TBSVM": base,
            "LatentGroup": LatentGroup(base, group),
            "its rule alone": LatentGroup(base, group, max_iter=1),
            "linear": plane,
            "linear VirtualSV": VirtualSV(plane, group),
        }
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            row = _accuracies(models, trials[:2])
        yield f"{name}, reg={reg}", row


if __name__ == "__main__":
    run("defaults", [linear, rbf, graphs, invariant, causes], __doc__)
