"""What `verify` found."""

from collections import Counter
from dataclasses import dataclass, field

from twinopt.checking.report import Displayed, DualReport, Finding, Verdict
from twinopt.verification.subject import Case


@dataclass(repr=False)
class Counterexample:
    """A small case that fails.

    Attributes
    ----------
    check : str
        "primal", "hand dual", "recovery", "derived dual", "derived recovery" or "dense route".
    report : DualReport
        The diagnosis.
    case : Case
        Its `parameters`, and the arguments of `fit` as `data`. Its length is its number of samples.
    code : str
        A script that repeats the failure.
    """

    check: str
    report: DualReport
    case: Case
    code: str

    def __repr__(self) -> str:
        return self.code


@dataclass(repr=False)
class Verification(Displayed):
    """The outcome of `verify`.

    Attributes
    ----------
    ok : bool
    verdict : "verified", "wrong" or "undecided"
    model : str
    dual : "hand" or "derived"
        Which dual the model solves with. The derived one is checked in either case.
    cases : int
        How many were tried.
    tried, passed : dict
        For each check, on how many cases it ran and held. The rest were undecided.
    undecided : dict
        For each reason, on how many cases the dual could not be judged.
    tilts : int
        At how many points away from an optimum the dual was compared.
    optimum_only : int
        On how many cases it could be compared at the optimum alone.
    gap, slackness : float
        The worst relative duality gap and breach of complementary slackness, where it held.
    bounds : dict
        For each inequality of the dual, whether it was ever active.
    counterexample : Counterexample or None
    """

    model: str
    dual: str
    verdict: Verdict = "undecided"
    cases: int = 0
    tried: Counter[str] = field(default_factory=Counter)
    passed: Counter[str] = field(default_factory=Counter)
    undecided: Counter[str] = field(default_factory=Counter)
    tilts: int = 0
    optimum_only: int = 0
    gap: float = 0.0
    slackness: float = 0.0
    bounds: dict[str, bool] = field(default_factory=dict)
    counterexample: Counterexample | None = None

    @property
    def unexercised(self) -> list[str]:
        """The dual's bounds that were never active, so that a wrong one would have passed."""
        return [bound for bound, active in self.bounds.items() if not active]

    @property
    def findings(self) -> list[Finding]:
        return self.counterexample.report.findings if self.counterexample else []

    def _content(self) -> tuple[str, list[str], str]:
        if example := self.counterexample:
            headline = f"{self.model}'s {example.check} fails on {len(example.case)} samples."
            summary = example.report.summary
            return (
                headline,
                [summary[0].upper() + summary[1:], *example.report.remarks],
                example.code,
            )
        which = "hand dual" if self.dual == "hand" else "derived dual (it has no hand dual)"
        held = self.passed[f"{self.dual} dual"]
        headline = f"{self.model}'s {which} holds on {held} of {self.cases} cases."
        remarks = [
            f"Undecided on {count}: {reason}" for reason, count in self.undecided.most_common(3)
        ]
        if held:
            others = [
                f"{check} {self.passed[check]}/{count}"
                for check, count in self.tried.items()
                if check != f"{self.dual} dual"
            ]
            remarks[:0] = [
                f"It is right at {self.tilts} points away from the optimum. The worst gap is "
                f"{self.gap:.0e}, and of complementary slackness {self.slackness:.0e}."
                if self.tilts
                else "Only optima were compared: no variable was recognised as a multiplier.",
                f"Also confirmed: {', '.join(others) or 'none'}.",
            ]
        if self.tilts and self.optimum_only:
            remarks.append(f"On {self.optimum_only} of the cases, only the optima were compared.")
        remarks += [
            f"`{bound}` was never active, so it is not tested." for bound in self.unexercised
        ]
        return headline, remarks, ""
