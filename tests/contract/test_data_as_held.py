"""Data as users hold it gives the same model as clean data."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from contract_models import (
    CLASSIFIERS,
    FORMULATIONS,
    MODELS,
    assert_same_model,
    changed,
    clouds,
    each,
    fitted,
    privileged,
    standard,
    suited,
)
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics.pairwise import rbf_kernel

PROBES = standard(seed=5)[0]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def shuffled_frame(X, dtype):
    return pd.DataFrame(X, index=np.random.default_rng(0).permutation(len(X))).astype(dtype)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "uint8": lambda X: X.astype(np.uint8),
    "float32": lambda X: X.astype(np.float32),
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "csr": sp.csr_matrix,
    "coo of uint8": lambda X: sp.coo_array(X.astype(np.uint8)),
    "nullable frame": lambda X: shuffled_frame(X, "Int64"),
}
LABELS = {
    "1 and 2": lambda y: y + 1,
    "-1 and 1": lambda y: 2 * y - 1,
    "floats": lambda y: y + 1.0,
    "booleans": lambda y: y == 1,
    "strings": lambda y: np.array(["no", "yes"])[y],
    "list": lambda y: [["no", "yes"][code] for code in y],
    "categorical": lambda y: pd.Series(pd.Categorical.from_codes(y, ["no", "yes", "unused"])),
    "nullable": lambda y: pd.Series(y + 7, index=np.arange(len(y))[::-1], dtype="Int64"),
}


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@each(MODELS)
def test_containers(model, kernel):
    X, y = clouds((14, 11))
    model = changed(model, kernel=kernel)
    clean = fitted(model, X, y)
    for hold in CONTAINERS.values():
        held = hold(X)

        assert_same_model(clean, fitted(model, held, y), X, held)
        assert_array_equal(held.toarray() if sp.issparse(held) else np.array(held, float), X)


@each(CLASSIFIERS)
def test_labels_come_back_as_given(model):
    X, y = standard((14, 11))
    codes = fitted(model, X, y).predict(PROBES)
    for name, hold in LABELS.items():
        expected = np.array(list(hold(codes)))
        predicted = fitted(model, X, hold(y)).predict(PROBES)
        assert predicted.tolist() == expected.tolist(), name
        assert type(predicted.tolist()[0]) is type(expected.tolist()[0]), name
    with pytest.warns(DataConversionWarning):
        assert_array_equal(fitted(model, X, y[:, None]).predict(PROBES), codes)


@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "linear"}, {"kernel_form": "surface"}], ids=str
)
@each(MODELS)
def test_a_weight_is_a_count_of_rows_in_any_order(model, settings):
    X, y = standard()
    rng = np.random.default_rng(0)
    counts, model = rng.integers(0, 3, len(y)), changed(model, **settings)
    X = suited(model, X)
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    weighted = fitted(model, read_only(X), read_only(y), sample_weight=read_only(counts * 1.0))
    assert_same_model(weighted, fitted(model, X[rows], y[rows], rows), PROBES)


@pytest.mark.parametrize("sizes", [(12, 12), (9, 9, 9, 9)], ids=str)
@each(CLASSIFIERS)
def test_class_names_change_nothing(model, sizes):
    X, y = standard(sizes)
    names = np.array(["d", "b", "a", "c"])
    probes = np.vstack([PROBES, 30 * PROBES])  # far away, every kernel value is zero and all tie
    expected = names[fitted(model, X, y).predict(probes)]
    assert_array_equal(fitted(model, X, names[y]).predict(probes), expected)


@each({name: model for name, model in CLASSIFIERS.items() if "class_weight" in model.get_params()})
def test_class_weights_are_weights_on_rows(model):
    X, y = standard()
    # Unlike a sample weight, a class weight does not count towards gamma="scale".
    model = changed(model, **dict.fromkeys({"gamma", "gamma_star"} & set(model.get_params()), 0.3))
    by_class = fitted(changed(model, class_weight={0: 1, 1: 2, 2: 3}), X, y)
    by_row = fitted(model, X, y, sample_weight=y + 1)
    assert_same_model(by_class, by_row, PROBES)


@each(FORMULATIONS)
def test_a_kernel_as_a_function_or_at_full_rank_is_the_same_kernel(model):
    X, y = standard()
    named = fitted(changed(model, gamma=0.3), X, y)
    function = changed(model, kernel=lambda A, B: rbf_kernel(A, B, gamma=0.3))
    assert_same_model(named, fitted(function, X, y), PROBES)
    assert_same_model(named, fitted(changed(model, gamma=0.3, n_components=99), X, y), PROBES)


def test_a_low_rank_precomputed_kernel_ignores_the_order_of_rows():
    X, y = standard()
    gram, order = rbf_kernel(X), np.random.default_rng(0).permutation(len(y))
    model = changed(FORMULATIONS["TBSVM"], kernel="precomputed", n_components=9)
    shuffled = fitted(model, gram[np.ix_(order, order)], y[order])
    assert_same_model(fitted(model, gram, y), shuffled, gram, gram[:, order])


@each(MODELS)
def test_a_fitted_model_pickles_and_keeps_no_view_of_its_inputs(model):
    X, y = standard()
    extra = {"X_star": privileged(len(y))} if model.uses_privileged else {}
    original = fitted(model, X, y, **extra)
    restored = pickle.loads(pickle.dumps(original))
    X[:] = 0
    assert_same_model(original, restored, PROBES, tolerance=0)
    assert restored.certificate_ == original.certificate_
