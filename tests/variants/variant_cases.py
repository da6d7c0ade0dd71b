"""Each variant with its script, and small data for it."""

import by_hand
import numpy as np
import published
import pytest
from sklearn.base import clone, is_regressor

SCRIPTS = {
    published.EpsilonSVR(C=2.0, epsilon=0.2): by_hand.epsilon_svr,
    published.TwinSVR(C=2.0, C2=0.7, epsilon2=0.3): by_hand.twin_svr,
    published.CrammerSinger(C=2.0): by_hand.crammer_singer,
    published.UniversumTSVM(C=2.0): by_hand.universum,
    published.RadiusTSVM(C=2.0): by_hand.radius,
    published.TwoViewTSVM(C=2.0, views=[[0, 2], [1, 3]]): by_hand.two_views,
    published.MultiTaskTSVM(C=2.0): by_hand.multi_task,
    published.TangentTSVM(C=2.0): by_hand.tangent,
    published.RampTSVM(C=0.3, cap=0.7): by_hand.ramp,
    published.GranularBallTSVM(C=2.0): by_hand.granular,
}
VARIANTS = list(SCRIPTS)


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def of_kind(*kinds):
    return [model for model in VARIANTS if isinstance(model, kinds)]


def changed(model, **parameters):
    return clone(model).set_params(**parameters)


def drawn(model, rows=36, classes=None, seed=0):
    """X, y and the further arguments of the model's fit. X's last column can serve as a task."""
    rng = np.random.default_rng(seed)
    classes = classes or (3 if isinstance(model, published.CrammerSinger) else 2)
    y = rng.permutation(np.arange(rows) % classes)
    X = rng.normal(size=(rows, 4)) + 1.2 * np.eye(4)[y]
    X[:, -1] = np.array([1.0, 2.0, 4.0])[np.arange(rows) % 3]
    data = {}
    if isinstance(model, published.RadiusTSVM):
        data["radius"] = rng.uniform(0, 0.2, rows)
    if isinstance(model, published.UniversumTSVM):
        data["universum"] = (X[y == 0][:7] + X[y == 1][:7]) / 2
    if is_regressor(model):
        y = np.sin(X[:, 0]) + X[:, 1] / 2 + rng.normal(size=rows) / 4
    return X, y, data


def taken(data, rows):
    """The further arguments that go with some rows of X."""
    return {name: value[rows] if name == "radius" else value for name, value in data.items()}


def values(fitted, X):
    return fitted.predict(X) if is_regressor(fitted) else fitted.decision_function(X)
