"""The verdict on a dual, which is quick to reach."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cvxpy as cp
import numpy as np

from twinopt.checking.curvature import not_convex
from twinopt.checking.links import Evidence, Link, Matching, compatible
from twinopt.checking.reading import Reading
from twinopt.checking.report import DualReport
from twinopt.checking.spelling import respelled
from twinopt.checking.tilts import Compiled, agree, size_of
from twinopt.checking.wording import Wording
from twinopt.errors import FormulationError
from twinopt.solvers.checks import check_convex

_NO_OPTIMUM = {"infeasible": math.inf, "unbounded": -math.inf}


class Judgement:
    """A dual against a compiled primal.

    The dual passes if any matching of variables to multipliers fits. It fails only under a
    matching that the optimal solutions confirm.

    Parameters
    ----------
    thorough : bool
        Drive every bound of the dual active. A search over many cases can leave that to them.
    patience : int
        How many matchings may fail.

    Attributes
    ----------
    report : DualReport
    accused : bool
        The optima are equal, and the dual is wrong elsewhere.
    misled : bool
        The optima are equal, but the variables are not the multipliers that they are named for.
    agrees : bool
        The verdict is undecided only because some part never came into play.
    reading : Reading or None
        The one that the verdict rests on. If that is undecided, the likeliest that failed.
    """

    def __init__(
        self,
        primal: Compiled,
        dual: cp.Problem,
        thorough: bool = False,
        patience: int = 16,
        wording: Wording | None = None,
    ) -> None:
        self.primal, self.thorough, self.patience = primal, thorough, patience
        names = [variable.name() for variable in primal.problem.variables() + dual.variables()]
        self.wording = wording or Wording(taken=names)
        self.accused = self.misled = self.agrees = False
        self.reading: Reading | None = None
        self._tried: dict[frozenset[int], Reading] = {}
        self.written = dual = respelled(dual)
        try:
            check_convex(dual)
        except (FormulationError, ValueError) as error:
            self.is_convex, self.report = False, not_convex(dual, error, self.wording)
            return
        self.is_convex, self.dual = True, Compiled(dual, as_dual=True)
        self.report = self._at_optimum()
        if self.report.ok:
            self.matching = Matching(primal, self.dual)
            self.report = self._elsewhere(self.report)
        if self.report.verdict == "wrong" and self._is_doubtful():
            self.accused, self.reading = False, None
            summary = "the values differ, but the problems are too ill-conditioned to trust them."
            self.report = replace(self.report, verdict="undecided", summary=summary)

    def _is_doubtful(self) -> bool:
        return self.primal.is_ill_conditioned() or self.dual.is_ill_conditioned()

    def _at_optimum(self) -> DualReport:
        first, second, sense = self.primal.optimum, self.dual.optimum, self.primal.form.sense
        statuses = first.certificate.status, second.certificate.status
        upper = _NO_OPTIMUM.get(statuses[0], first.value)
        lower = -_NO_OPTIMUM.get(statuses[1], second.value)
        gap = abs(upper - lower) / size_of(first, second)
        report = DualReport("undecided", "", sense * upper, sense * lower, gap)
        for role, status in zip(("primal", "dual"), statuses, strict=True):
            if status not in ("optimal", *_NO_OPTIMUM):
                summary = f"the solver could not certify the {role}."
                return replace(report, summary=summary, notes=["Try smaller or scaled data."])
        if "optimal" not in statuses:
            summary = "the primal is {} and the dual {}, so there are no optima to compare."
            return replace(report, summary=summary.format(*statuses))
        if agree(first, second):
            return replace(report, verdict="verified")
        values = [
            f"{value:.7g}" if status == "optimal" else status
            for value, status in zip((report.primal, report.dual), statuses, strict=True)
        ]
        summary = (
            "weak duality is broken: the dual passes the primal"
            if lower > upper
            else "strong duality fails: the dual stops short of the primal"
        )
        summary += f" (primal {values[0]}, dual {values[1]})."
        return replace(report, verdict="wrong", summary=summary)

    def _read(self, links: list[Link]) -> Reading | None:
        """The tested reading, or None once too many have failed."""
        key = frozenset(map(id, links))  # a reading keeps its links alive
        if key not in self._tried:
            if sum(bool(reading.witness) for reading in self._tried.values()) >= self.patience:
                return None
            reading = self._tried[key] = Reading(self.primal, self.dual, links)
            if reading.holds(reading.tilts.usual()) and reading.points:
                reading.holds_at_the_edges(self.matching.units, self.thorough)
        return self._tried[key]

    def _grown(self, candidates: list[Link]) -> Reading | None:
        """Take up each link under which the dual still holds, until the reading is whole."""
        best: Reading | None = None
        for link in candidates:
            links = best.links if best else []
            if any(map(link.overlaps, links)):
                continue
            reading = self._read([*links, link])
            if reading and reading.points and not reading.witness:
                best = reading
                if not self._untested(best):
                    break
        return best

    def _readings(self) -> Iterator[Reading | None]:
        plain = self.matching.plain
        if likely := compatible([link for link in plain if _is_likely(link)]):
            yield self._read(likely)
            yield self._read(self.matching.netted(likely))
        others = self.matching.substituted
        hopeful = [link for link in others if link.evidence <= Evidence.SIZE][:3]
        for link in hopeful:
            yield self._read(compatible([link, *likely]))
            if link.evidence == Evidence.SIZE:
                yield self._read(compatible([link._replace(scale=-link.scale), *likely]))
        sure = [link for link in plain if link.evidence <= Evidence.VALUE]
        yield self._grown(sure + hopeful + plain[:8] + others[:6] + plain[8:])
        if others:
            yield self._grown(others[:6] + plain)

    def _unread(self, reading: Reading) -> list[Link]:
        """Likely links of which the reading uses neither side."""
        return [
            link
            for link in self.matching.plain
            if _is_likely(link)
            and (link.is_named or link.multiplier.size > 1)
            and not any(map(link.overlaps, reading.links))
        ]

    def _untested(self, reading: Reading) -> list[str]:
        """What the reading leaves open, and what to do about it."""
        say = self.wording
        notes = [
            f"`{say(link.variable.parts[0])}` does not act as the multiplier of "
            f"`{say(link.multiplier.parts[0].written)}`. Check the terms that it is in, or write "
            "the dual in the multiplier itself."
            for link in self._unread(reading)[:1]
        ]
        notes += [
            f"No variable of the dual prices the primal's `{say(unit.parts[0].written)}`, and it "
            "never came into play. Give it a multiplier, or try data on which it binds."
            for unit in reading.idle_places(self.matching.units)
            if not notes
        ]
        notes += [
            f"The dual's `{say(constraint)}` was never active. Try data on which it binds."
            for constraint in (reading.idle_bounds() if self.thorough else ())
        ]
        return notes

    def _elsewhere(self, report: DualReport) -> DualReport:
        equal = f"the optima are equal ({report.primal:.7g})"
        held: list[Reading] = []
        for reading in self._readings():
            if not (reading and reading.points) or reading.witness:
                continue
            held.append(reading)
            if not self._untested(reading):
                self.reading, count = reading, len(reading.points)
                return replace(
                    report,
                    summary=f"{equal}, and the dual is right at {count} other points.",
                    slackness=reading.slackness(),
                    tilts=count,
                    bounds=reading.bounds(),
                    notes=[
                        f"`{self.wording(constraint)}` follows from the other constraints."
                        for constraint in reading.dual.rows
                        if constraint in reading.implied
                    ],
                )
            if not (self._unread(reading) or reading.idle_places(self.matching.units)):
                break  # no other reading would reach further
        failed = [reading for reading in self._tried.values() if reading.witness]
        # Valid duals may differ in two opposed multipliers, so a fault is sought in their net.
        nets = [r for r in failed[:2] if any(link.multiplier.gain for link in r.links)]
        for reading in failed:
            sure = all(link.evidence == Evidence.CONFIRMED for link in reading.links)
            if sure and not any(_explains(other, reading) for other in held):
                self.accused, self.reading = True, next(iter(nets), reading)
                return replace(report, verdict="wrong", summary=self.refutation())
        whole = [reading for reading in held if not self._unread(reading)]
        idle = whole[0].idle_places(self.matching.units) if whole else []
        suspect = [
            reading
            for reading in failed
            if any(unit.overlaps(link.multiplier) for unit in idle for link in reading.links)
        ]
        self.agrees = bool(whole and not suspect)
        self.reading = next(iter(suspect + whole + nets + failed), None)
        self.misled = bool(failed and not held)
        report = replace(report, verdict="undecided")
        if held:
            summary = "the two agree wherever they were compared, but a part was not tested."
            return replace(report, summary=summary, notes=self._untested((whole + held)[0]))
        if self._tried and not failed:
            summary = "the optima are equal, but the solver certified no other point."
            return replace(report, summary=summary, notes=["Try smaller or scaled data."])
        summary = (
            "the optima are equal, but no variable of the dual was recognised as a multiplier."
        )
        advice = (
            "Label the primal's constraints, and write the dual in their multipliers, under the "
            "same names. If it is written so, it differs from the true dual away from the optimum."
        )
        return replace(report, summary=summary, notes=[advice])

    def refutation(self) -> str:
        equal = f"the optima are equal ({self.report.primal:.7g})"
        return f"{equal}, but away from them this is not the primal's dual."

    def may_be_reordered(self) -> bool:
        """Whether the only evidence is from tilts that tell equal optimal multipliers apart."""
        if not (self.accused and self.reading):
            return False
        again = Reading(self.primal, self.dual, self.reading.links)
        tied = again.tilts.usual(keep_ties=True)
        moved = any(
            np.ptp(t.centre - u.centre) for t, u in zip(tied, again.tilts.usual(), strict=True)
        )
        return moved and again.holds(tied)


def _is_likely(link: Link) -> bool:
    if link.is_named or link.evidence == Evidence.CONFIRMED:
        return link.evidence < Evidence.GUESS and not np.any(link.offset)
    return link.evidence < Evidence.GUESS and not link.is_obscure


def _explains(held: Reading, failed: Reading) -> bool:
    """Whether a reading that holds accounts for every variable of one that fails."""
    return all(any(a.variable.overlaps(b.variable) for b in held.links) for a in failed.links)
