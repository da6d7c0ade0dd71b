"""A slice of `benchmarks/slips.py`."""

import pytest

from benchmarks.hand_duals import MODELS, SPELLINGS
from benchmarks.slips import names_the_slip, planted
from twinopt import verify

PLANTED = list(planted())
#: Its correction lies on the very end of a bracket.
ON_A_RUNG = next(m for m in PLANTED if "Pinball" in repr(m) and m.slip == ("linear", "one entry"))


@pytest.mark.parametrize("model", [*PLANTED[::9], ON_A_RUNG], ids=repr)
def test_a_planted_slip_is_caught_and_named(model):
    result = verify(model)
    assert result.verdict == "wrong" and names_the_slip(model, result), result


@pytest.mark.parametrize(("model", "spelling"), list(zip(2 * MODELS, SPELLINGS, strict=False)))
def test_a_respelled_dual_raises_no_alarm(model, spelling):
    result = verify(model(spelling=spelling), effort=1 / 3)
    assert result.ok, result
