"""Awkward data solves, with a certificate and finite scores."""

import numpy as np
import pytest
from contract_models import (
    FORMULATIONS,
    MODELS,
    assert_same_model,
    changed,
    each,
    fitted,
    standard,
    suited,
)
from sklearn.datasets import load_wine

from twinopt.data.parameters import alternatives, annotations, range_of


def awkward_sets():
    X, y = standard()
    wine, cultivars = load_wine(return_X_y=True)
    return {
        "unscaled": (wine[::3], cultivars[::3]),
        "constant and repeated columns": (np.column_stack([X, X, np.full(len(y), 5)]), y),
        "repeated rows": (np.vstack([X, X[:20]]), np.concatenate([y, y[:10], y[20:30]])),
        "more features than rows": standard(features=60),
        "classes of one and two rows": standard((20, 2, 1)),
        "identical rows": (np.ones((9, 2)), np.arange(9) % 2),
        "all zero": (np.zeros((9, 2)), np.arange(9) % 2),
    }


def assert_solves(model, X, y, case):
    try:
        result = fitted(model, suited(model, X), y)
    except Exception as error:
        error.add_note(f"The case: {case}")
        raise
    assert result.certificate_.ok, case
    assert np.isfinite(result.decision_function(X)).all(), case


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@each(MODELS)
def test_awkward_data(model, kernel):
    for name, (X, y) in awkward_sets().items():
        assert_solves(changed(model, kernel=kernel), X, y, name)


@each(MODELS)
def test_a_thousand_to_one(model):
    assert_solves(changed(model, kernel="linear"), *standard((1000, 1)), "imbalance")


@each(FORMULATIONS)
def test_extreme_parameters(model):
    X, y = standard((14, 11))
    extremes = {"C": [1e-6, 1e6], "reg": [0, 1e-8, 1e6], "gamma": [1e-8, 1e6]}
    for name in extremes.keys() & model.get_params().keys():
        hint = annotations(type(model))[name]
        for value in (v for v in extremes[name] if v in range_of(alternatives(hint)[0])):
            for kernel in ("rbf", "linear"):
                settings = {name: value, "kernel": kernel}
                assert_solves(changed(model, **settings), X, y, settings)


@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "linear"}, {"kernel_form": "surface"}], ids=str
)
@each(FORMULATIONS)
def test_each_form_and_route_gives_one_model(model, settings):
    X, y = standard((12, 9, 7))
    X = suited(changed(model, **settings), X)
    model = changed(model, **settings, tol=1e-8)
    automatic = fitted(model, X, y)
    for choice in (
        {"form": "dual"},
        {"solver": "CLARABEL"},
        {"form": "dual", "solver": "CLARABEL"},
    ):
        other = fitted(changed(model, **choice), X, y)
        assert other.certificate_.primal == pytest.approx(automatic.certificate_.primal, rel=1e-5)
        assert_same_model(automatic, other, X, tolerance=2e-3)
