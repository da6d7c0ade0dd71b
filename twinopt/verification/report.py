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
        "primal", "hand dual", "recovery", "derived dual", "derived recovery", "dense route",
        "weights" or "row order".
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
    most_rows : int
        The size of the largest case on which it held.
    idle : list of str
        The terms that no case exercised. With any, the verdict is not "verified".
    unchecked : dict
        Why the check of the weights or of the row order could not be made, if it could not.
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
    most_rows: int = 0
    idle: list[str] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)
    gap: float = 0.0
    slackness: float = 0.0
    bounds: dict[str, bool] = field(default_factory=dict)
    counterexample: Counterexample | None = None

    @property
    def unexercised(self) -> list[str]:
        """The dual's bounds that were never active. Unless `idle` has one, others imply it."""
        return [bound for bound, active in self.bounds.items() if not active]

    @property
    def findings(self) -> list[Finding]:
        return self.counterexample.report.findings if self.counterexample else []

    def _content(self) -> tuple[str, list[str], str]:
        if example := self.counterexample:
            check = {"weights": "use of weights", "row order": "check of the row order"}.get(
                example.check, example.check
            )
            headline = f"{self.model}'s {check} fails on {len(example.case)} samples."
            summary = example.report.summary
            return (
                headline,
                [summary[0].upper() + summary[1:], *example.report.remarks],
                example.code,
            )
        which = "hand dual" if self.dual == "hand" else "derived dual (it has no hand dual)"
        held = self.passed[f"{self.dual} dual"]
        headline = f"{self.model}'s {which} holds on {held} of {self.cases} cases"
        headline += ", but a part was not tested." if self.idle else "."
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
                f"It is right at {self.tilts} points away from the optimum, on up to "
                f"{self.most_rows} rows. The worst gap is {self.gap:.0e}, and of complementary "
                f"slackness {self.slackness:.0e}.",
                f"Also confirmed: {', '.join(others) or 'none'}.",
            ]
        remarks += [f"Not confirmed, {check}: {why}" for check, why in self.unchecked.items()]
        remarks += [f"Not tested: {phrase}." for phrase in self.idle]
        if self.idle:
            remarks.append(
                "A slip there would pass. Give `data=` or set parameters under which it comes into "
                "play, or remove it if it never does."
            )
        elif any("refused" in reason for reason in self.undecided) and not self.ok:
            remarks.append(
                "Give `data=`, or define `example`, so that the model has data it takes."
            )
        return headline, remarks, ""
