"""A dual's objective, read back from its LaTeX, is the primal's optimum at the dual's solution."""

import numpy as np
import pytest
from duals import assert_strong_duality
from formulas import evaluate, sections

from benchmarks.textbook_problems import PROBLEMS, stated
from twinopt import latex
from twinopt.printing.typesetting import name_tex

# The reader of formulas knows neither products of matrices entry by entry nor selections of rows.
WITH_VECTORS = [
    name
    for name in sorted(PROBLEMS.keys() - {"trend_filter", "isotonic_regression", "phase_recovery"})
    if name not in ("enclosing_ball", "least_largest_eigenvalue", "spectral_approximation")
    if "design" not in name and all(variable.ndim < 2 for variable in stated(name).variables())
]


@pytest.mark.parametrize("name", WITH_VECTORS)
def test_the_printed_objective_has_the_optimal_value(name):
    primal = stated(name)
    dual = assert_strong_duality(primal)
    leaves = [*primal.constants(), *primal.parameters(), *dual.variables()]
    symbols = {
        name_tex(leaf.name()): np.reshape(leaf.value, leaf.shape if leaf.ndim == 2 else (-1, 1))
        for leaf in leaves
        if leaf.name().isidentifier()
    }
    (objective,) = next(iter(sections(latex(dual)).values()))
    assert evaluate(objective, symbols).item() == pytest.approx(dual.value, rel=1e-4, abs=1e-4)
