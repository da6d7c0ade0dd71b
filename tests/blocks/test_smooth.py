import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from twinopt.blocks.smooth import SMOOTH

U = np.array([0.3, 1.1, 2.0])


@pytest.mark.parametrize("loss", SMOOTH.values(), ids=SMOOTH)
def test_a_loss_agrees_with_its_slope_conjugate_and_printed_form(loss):
    u, value = cp.Constant(U), loss.value(U).sum()
    s = loss.slope(u)
    assert s.value == pytest.approx(approx_fprime(U, lambda u: loss.value(u).sum()), abs=1e-6)
    assert s.value @ U + sum(gain.value.sum() for gain in loss.gains(s)) == pytest.approx(value)
    assert all(constraint.value() for constraint in loss.domain(2 * s, cp.Constant(2.0)))
    if loss.invertible:
        assert loss.argument(s).value == pytest.approx(U)
    if (written := loss.printed(u)) is not None:
        assert loss.sign * written.value.sum() == pytest.approx(value)
