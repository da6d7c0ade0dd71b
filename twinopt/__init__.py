"""Write the primal once; get a scikit-learn model, a checked dual and a specialist's speed."""

from importlib import import_module
from typing import Any

from twinopt.data.inputs import Extra
from twinopt.data.parameters import Count, NonNegative, Positive, Range
from twinopt.data.samples import Samples, placed
from twinopt.duality.curvature import Inverse
from twinopt.errors import FormulationError, NotBlockForm, NotSolvedError, TooLargeError
from twinopt.families.graph import WithGraph
from twinopt.families.joint import JointClassifier
from twinopt.families.margin import MarginClassifier, NoveltyDetector
from twinopt.families.privileged import WithPrivileged
from twinopt.families.projection import ProjectionClassifier
from twinopt.families.regression import Regressor, TwinRegressor
from twinopt.families.sphere import AllVsOneSphereClassifier, SphereClassifier
from twinopt.families.twin import AllVsOneClassifier, PairRestClassifier, TwinClassifier
from twinopt.families.views import WithTasks, WithViews
from twinopt.fitting.classifier import Classifier
from twinopt.fitting.family import Family
from twinopt.printing.derived import derive_dual
from twinopt.solvers import Certificate, solve

# Loaded on first use: a fit needs none of them, and some bring Hypothesis or matplotlib.
_FUNCTIONS = {
    "check_dual": "twinopt.checking.check",
    "derivation": "twinopt.printing.derivation",
    "latex": "twinopt.printing.derivation",
    "verify": "twinopt.verification",
}
_PACKAGES = ("formulations", "invariance", "multiclass", "plot", "selection")

__all__ = [
    "AllVsOneClassifier",
    "AllVsOneSphereClassifier",
    "Certificate",
    "Classifier",
    "Count",
    "Extra",
    "Family",
    "FormulationError",
    "Inverse",
    "JointClassifier",
    "MarginClassifier",
    "NonNegative",
    "NotBlockForm",
    "NotSolvedError",
    "NoveltyDetector",
    "PairRestClassifier",
    "Positive",
    "ProjectionClassifier",
    "Range",
    "Regressor",
    "Samples",
    "SphereClassifier",
    "TooLargeError",
    "TwinClassifier",
    "TwinRegressor",
    "WithGraph",
    "WithPrivileged",
    "WithTasks",
    "WithViews",
    "check_dual",
    "derivation",
    "derive_dual",
    "latex",
    "placed",
    "solve",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(import_module(_FUNCTIONS[name]), name)
    if name in _PACKAGES:
        return import_module(f"twinopt.{name}")
    raise AttributeError(f"module 'twinopt' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
