"""A property-based search for faults in a model's maths."""

from twinopt.verification.checks import check_problem
from twinopt.verification.report import Counterexample, Verification
from twinopt.verification.rows import check_rows
from twinopt.verification.search import verify

__all__ = ["Counterexample", "Verification", "check_problem", "check_rows", "verify"]
