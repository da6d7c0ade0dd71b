import numpy as np
import published
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVR
from variant_cases import SCRIPTS, VARIANTS, changed, drawn, each, of_kind, taken, values

both_kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])
WITHOUT_BLOCK_FORM = of_kind(published.RadiusTSVM)  # its constraints are cones


@both_kernels
@each(VARIANTS)
def test_a_fit_matches_a_plain_script(model, kernel):
    (X, y, data), new = drawn(model), drawn(model, 15, seed=1)[0]
    fitted = changed(model, kernel=kernel, gamma=0.4, tol=1e-9).fit(X, y, **data)
    objectives, expected = SCRIPTS[model](fitted, X, y, new, **data)
    assert_allclose([s.certificate.primal for s in fitted.solutions_], objectives, rtol=1e-6)
    assert_allclose(values(fitted, new), expected, atol=1e-4)
    assert (fitted.certificate_.solver == "dense") == (model not in WITHOUT_BLOCK_FORM)


@both_kernels
@each(VARIANTS)
def test_weights_act_as_repeated_rows(model, kernel):
    (X, y, data), model = drawn(model), changed(model, kernel=kernel, tol=1e-9)
    counts = np.random.default_rng(2).integers(0, 4, len(X))
    rows = np.repeat(np.arange(len(X)), counts)
    weighted = values(model.fit(X, y, counts, **data), X)
    assert_allclose(
        weighted, values(model.fit(X[rows], y[rows], **taken(data, rows)), X), atol=1e-4
    )


@both_kernels
@each([model for model in VARIANTS if model.has_dual])
def test_a_hand_dual_gives_the_same_model(model, kernel):
    (X, y, data), model = drawn(model), changed(model, kernel=kernel, tol=1e-9)
    through_dual = changed(model, form="dual").fit(X, y, **data)
    assert_allclose(values(through_dual, X), values(model.fit(X, y, **data), X), atol=1e-4)


@both_kernels
def test_epsilon_svr_is_scikit_learns(kernel):
    ours = published.EpsilonSVR(kernel=kernel, C=2.0, epsilon=0.2, tol=1e-9)
    X, y, _ = drawn(ours)
    theirs = SVR(kernel=kernel, C=2.0, epsilon=0.2, tol=1e-9).fit(X, y)
    assert_allclose(ours.fit(X, y).predict(X), theirs.predict(X), atol=1e-5)
    assert ours.support_.tolist() == theirs.support_.tolist()
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


@both_kernels
def test_the_ramps_passes_are_recorded_and_descend(kernel):
    (model,) = of_kind(published.RampTSVM)
    for record in changed(model, kernel=kernel).fit(*drawn(model)[:2]).solutions_:
        assert record.history[-1] < record.history[0] - 0.01
        assert (np.diff(record.history) < 1e-6).all()
