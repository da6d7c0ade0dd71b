"""The survey's comparison of six multiclass strategies, with `SVC` beside them."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from benchmarks.data import table
from paper.store import compared
from twinopt.formulations import MBSVM, TWSVM, TwinKSVC
from twinopt.multiclass import DAG, BinaryTree, OneVsAll, OneVsOne

SETS = ("iris", "glass", "balance", "vowel", "satimage", "optdigits", "dna", "pendigits")
ROWS = {"linear": 2000, "rbf": 700}
EXPONENTS = {
    "linear": {"C": [-6, -4, -2, 0, 2, 4, 6]},
    "rbf": {"C": [-4, 0, 4], "gamma": [-6, -4, -2, 0, 2]},
}


def printed_form(kernel: str) -> dict[str, str]:
    """The twin papers take a nonlinear kernel's values as features."""
    return {"kernel": kernel, "kernel_form": "auto" if kernel == "linear" else "surface"}


def strategies(kernel: str) -> dict[str, Any]:
    """The survey's models have no ridge but the small one that makes their duals exist."""
    shared = printed_form(kernel) | {"reg": TWSVM().reg}
    base = TWSVM(**shared)
    return {
        "OVA": OneVsAll(TWSVM(**shared, distance="normalized")),
        "OVO": OneVsOne(base),
        "ODAG": DAG(base, order="separability"),
        "Tree": BinaryTree(base),
        "Twin-KSVC": TwinKSVC(**shared),
        "MBSVM": MBSVM(**shared, distance="normalized"),
        "SVC": SVC(kernel=kernel),
    }


def powers_of_two(exponents: dict[str, list[int]], model: Any) -> dict[str, list[float]]:
    prefix = "model__" * hasattr(model, "model")
    return {prefix + name: np.exp2(values).tolist() for name, values in exponents.items()}


def survey(folder: Path) -> dict[str, Any]:
    scores = {}
    for kernel, exponents in EXPONENTS.items():
        scores[kernel] = compared(
            {name: (m, powers_of_two(exponents, m)) for name, m in strategies(kernel).items()},
            {name: table(folder, name, ROWS[kernel], standardise=False) for name in SETS},
            protocol="best-of-grid",
            scale=MinMaxScaler(),
        )
    return {"rows": ROWS, "exponents": EXPONENTS, "scores": scores}
