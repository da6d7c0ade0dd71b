"""Find the one change with which a wrong dual passes the check.

A change is first tried at the one point where the dual is known to fail, which is cheap and also
fixes any number in it. What survives is checked in full, so no correct part is ever blamed.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from itertools import chain, pairwise

import cvxpy as cp
import numpy as np
from scipy.optimize import brentq

from twinopt.checking.comparison import Judgement
from twinopt.checking.edits import Dial, Edit, Editor
from twinopt.checking.reading import Reading
from twinopt.checking.report import Finding
from twinopt.checking.tilts import PRECISE, Compiled, pulled, relaxed, size_of
from twinopt.errors import FormulationError
from twinopt.solvers.answers import answer_of
from twinopt.solvers.cones import ConicForm
from twinopt.solvers.quadratic_forms import with_safe_forms

_LADDER = (1e-5, 1e-2, 0.2, 1.0, 5.0, 1e2, 1e5)  # on which a number is bracketed
_PATIENCE = 8
_ROUNDS = 3  # of finding a number at one point, and failing with it at another


class Probe:
    """The point where a dual fails: a reading's witness, or else the optimum."""

    def __init__(self, primal: Compiled, reading: Reading | None) -> None:
        self.reading, true = reading, primal.optimum
        if reading and reading.witness:
            true = relaxed(primal, reading.priced, reading.witness)
        self.value, self.size = true.value, size_of(true, true)
        self.allowance = 1e-6 if reading is None or reading.is_exact else 2e-4

    def form(self, dual: cp.Problem) -> ConicForm | None:
        """None for an edit that leaves no convex problem in the same variables."""
        ids, reading = {variable.id for variable in dual.variables()}, self.reading
        if not ids or (reading and not ids >= {variable.id for variable in reading.dual.columns}):
            return None
        if not with_safe_forms(dual).is_dcp():
            return None
        try:
            if not (reading and reading.witness):
                return ConicForm(dual)
            compiled = Compiled(dual, as_dual=True)
        except ValueError:  # cvxpy builds some sums of unlike shapes that it cannot compile
            return None
        pick = reading.of_entries @ compiled.entries(reading.dual.columns)
        return pulled(compiled.form, pick, reading.shifted(reading.witness))

    def excess(self, form: ConicForm) -> float:
        """By how much the dual passes the true value, relatively, and at most by 1."""
        with np.errstate(all="ignore"):  # a diverging answer overflows
            status, x, _, _ = answer_of(cp.CLARABEL, form, next(PRECISE.attempts(cp.CLARABEL)))
        if x is None:
            return -1.0 if status == "infeasible" else 1.0
        value = x @ (form.P @ x) / 2 + form.c @ x + form.offset
        return float(np.tanh((-value - self.value) / self.size))


class Repair:
    def __init__(self, judged: Judgement) -> None:
        self.judged, self.primal = judged, judged.primal
        self.editor = Editor(self.primal.problem, judged.written)
        self.probe = Probe(self.primal, judged.reading)

    def finding(self) -> Finding | None:
        """A repair that needs the variables rescaled is taken only if there is no other."""
        if not self.judged.is_convex and (turned := self._turned()):
            return turned
        repairs: list[tuple[int, Edit]] = []
        for stage in self._stages():
            for change in stage():
                tries = self._tried(change) if isinstance(change, Edit) else self._tuned(change)
                for edit, reading in tries:
                    repairs.append((_rescaling(reading), self._completed(edit, reading)))
                    if not repairs[-1][0] or self.judged.reading:  # a reading settles the scale
                        return self._described(repairs[-1][1])
            if repairs and stage != self.editor.common:
                break
        return self._described(min(repairs, key=lambda repair: repair[0])[1]) if repairs else None

    def _completed(self, edit: Edit, reading: Reading) -> Edit:
        """A constraint that an added one makes needless stood in its place."""
        needless = {constraint.id for constraint in reading.implied}
        old = [c for c in self.editor.dual.constraints if c.id in needless]
        return edit._replace(old=old) if not edit.old and len(old) == 1 else edit

    def _turned(self) -> Finding | None:
        dual, words = self.editor.dual, ["maximised", "minimised"]
        is_maximised = isinstance(dual.objective, cp.Maximize)
        other = (cp.Minimize if is_maximised else cp.Maximize)(dual.objective.args[0])
        if not self._passes(Judgement(self.primal, cp.Problem(other, dual.constraints), True)):
            return None
        message = f"The objective should be {words[is_maximised]}, not {words[not is_maximised]}."
        return Finding("curvature", dual.objective, message, correction=other)

    def _stages(self) -> list[Callable[[], Iterator[Edit | Dial]]]:
        """From the commonest slips to the rarest."""
        editor = self.editor
        if not self.judged.is_convex:
            return [editor.common, editor.structural]
        # Parts of the derived dual could turn a right dual in other variables into itself.
        derived = [self._derived] if self.judged.report.verdict == "wrong" else []
        changes = (editor.common, editor.structural, self._constant, editor.dials)
        return [*changes, editor.additions, *derived, editor.added_dials]

    def _derived(self) -> Iterator[Edit]:
        try:
            yield from self.editor.derived()
        except FormulationError:
            return

    def _constant(self) -> Iterator[Edit]:
        report = self.judged.report
        if not self.judged.reading and np.isfinite(report.gap):
            sign = -self.primal.form.sense * self.judged.dual.form.sense
            yield Edit([], [cp.Constant(sign * (report.primal - report.dual))])

    def _judged(self, edit: Edit) -> Judgement:
        return Judgement(self.primal, self.editor.applied(edit), True, _PATIENCE)

    def _passes(self, again: Judgement) -> bool:
        """To convict a dual that was only in doubt, the repaired one must be beyond it."""
        return again.report.ok or (again.agrees and self.judged.report.verdict == "wrong")

    def _tried(self, edit: Edit) -> Iterator[tuple[Edit, Reading]]:
        form = self.probe.form(self.editor.applied(edit))
        if form and abs(self.probe.excess(form)) < 10 * self.probe.allowance:
            again = self._judged(edit)
            if again.reading and self._passes(again):
                yield edit, again.reading

    def _tuned(self, dial: Dial) -> Iterator[tuple[Edit, Reading]]:
        for number in self._numbers(dial, self.probe):
            for _ in range(_ROUNDS):
                again = self._judged(edit := dial(number))
                if again.reading and self._passes(again):
                    yield edit, again.reading
                    return
                if not (again.reading and again.reading.witness):
                    break
                # At the first point a bound may have been idle, which left its number open.
                better = next(self._numbers(dial, Probe(self.primal, again.reading)), number)
                if np.isclose(better, number, 1e-4):
                    break
                number = better

    def _numbers(self, dial: Dial, probe: Probe) -> Iterator[float]:
        """Those with which the dual has the true value at the probe."""
        if not (excess := self._curve(dial, probe)):
            return
        met = [number for number in _LADDER if abs(excess(number)) < probe.allowance]
        crossings = [
            ends
            for ends in pairwise(_LADDER)
            if excess(ends[0]) * excess(ends[1]) < 0 and not set(ends) & set(met)
        ]
        for ends in crossings:
            root = brentq(excess, *ends, xtol=1e-300, rtol=1e-8, disp=False)
            # An equality may be feasible at one number only, where the excess merely jumps.
            for number in chain(_simple(root, 20 * probe.allowance), [root]):
                if abs(excess(number)) < probe.allowance:
                    yield float(number)
                    break
        yield from sorted(met, key=lambda number: abs(np.log(number)))[:1]

    def _curve(self, dial: Dial, probe: Probe) -> Callable[[float], float] | None:
        """The conic data are affine in the number, so two compilations serve for all."""
        first, second = (probe.form(self.editor.applied(dial(number))) for number in (2.0, 3.0))
        if not (first and second) or first.A.shape != second.A.shape:
            return None
        ends = {
            key: (vars(first)[key], vars(second)[key]) for key in ("A", "b", "c", "P", "offset")
        }

        @cache
        def excess(number: float) -> float:
            numbers = {key: low + (number - 2) * (high - low) for key, (low, high) in ends.items()}
            return probe.excess(first.changed(**numbers))

        return excess

    def _described(self, edit: Edit) -> Finding:
        say, (old, *others), (new, *_) = self.judged.wording, edit.old or [None], edit.new or [None]
        if old is None:
            if isinstance(new, cp.Constraint):
                message = f"The dual lacks the constraint `{say.line(new)}`."
                return Finding("missing", new, message, correction=new)
            if new.is_constant():
                message = f"The objective lacks the constant term `{say(new)}`."
                return Finding("constant", None, message, correction=new)
            message = f"The objective lacks the term `{say(new)}`."
            return Finding("missing term", new, message, correction=new)
        if isinstance(old, cp.Constraint):
            form = self.probe.form(self.editor.dual)
            is_loose = form and self.probe.excess(form) > 0
            kind, message = "loose" if is_loose else "violated", f"The constraint `{say(old)}`"
        else:
            kind, message = "term" if edit.factor is None else "factor", f"The term `{say(old)}`"
        if new is None:
            message += " should not be there."
        elif edit.factor is None:
            message += f" should be `{say.line(new)}`."
        elif edit.factor == -1:
            message += f" has the wrong sign. It should be `{say(new)}`."
        else:
            message += f" should be multiplied by {edit.factor:.4g}, to give `{say(new)}`."
        if len(edit.new) == 1 and others:
            message += " That also replaces the others like it."
        elif others:
            like = (
                f"`{say(others[0])}`" if len(others) == 1 else f"the {len(others)} others like it"
            )
            message += f" The same goes for {like}."
        return Finding(
            kind if self.judged.is_convex else "curvature", old, message, edit.factor, new
        )


def _rescaling(reading: Reading) -> int:
    """0 if the variables are the multipliers, 1 if all are their negatives, and otherwise 2."""
    scales = np.concatenate([link.scale for link in reading.links])
    return 0 if (scales == 1).all() else 1 if (scales == -1).all() else 2


def _simple(number: float, tolerance: float) -> list[float]:
    """The simple fraction or short decimal that a measured number may stand for."""
    fraction = float(Fraction(max(number, 1 / number)).limit_denominator(100))
    near = [fraction if number > 1 else 1 / fraction, float(f"{number:.3g}")]
    return [value for value in near if abs(value / number - 1) < tolerance]
