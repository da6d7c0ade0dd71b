"""A slice of `benchmarks/slips.py`."""

import pytest

from benchmarks.hand_duals import MODELS, SPELLINGS
from benchmarks.slips import names_the_slip, planted
from twinopt import verify

PLANTED = list(planted())
#: One's correction lies on the very end of a bracket; for the other, cvxpy cannot compile a trial.
AWKWARD = [("PartsPinball", ("linear", "one entry")), ("PartsSVMPlus", ("alpha_cap", "dropped"))]
CHOSEN = [m for k, m in enumerate(PLANTED) if k % 9 == 0 or (type(m).__name__, m.slip) in AWKWARD]


@pytest.mark.parametrize("model", CHOSEN, ids=repr)
def test_a_planted_slip_is_caught_and_named(model):
    result = verify(model)
    assert result.verdict == "wrong" and names_the_slip(model, result), result


@pytest.mark.parametrize(("model", "spelling"), list(zip(2 * MODELS, SPELLINGS, strict=False)))
def test_a_respelled_dual_raises_no_alarm(model, spelling):
    result = verify(model(spelling=spelling), effort=1 / 3)
    assert result.ok, result
