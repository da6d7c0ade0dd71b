"""A slice of `benchmarks/verdicts.py`."""

import pytest

from benchmarks.verdicts import SETS, checked, slips_of

PAIRS = list(enumerate(pair for pairs in SETS.values() for pair in pairs))
IDS = [pair.__name__ for _, pair in PAIRS]


@pytest.mark.parametrize(("number", "pair"), PAIRS, ids=IDS)
def test_a_right_dual_is_verified(number, pair):
    report = checked(pair, labelled=number % 2 == 0, slip=None)
    assert report.ok and report.tilts, report


@pytest.mark.parametrize(("number", "pair"), PAIRS, ids=IDS)
def test_one_slip_gives_one_finding_with_its_correction(number, pair):
    slip = slips_of(pair)[number % 3]
    report = checked(pair, labelled=number % 2 == 1, slip=slip)
    assert report.verdict == "wrong" and len(report.findings) == 1, report
    assert report.findings[0].correction is not None or "not be there" in str(report)
