"""The conic route: any cvxpy solver, tried in better units until its answer is certified."""

from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution

from twinopt.numerics.caching import cached
from twinopt.solvers.answers import NO_OPTIMUM, Answer, answer_of
from twinopt.solvers.certificate import Certificate, Status
from twinopt.solvers.cones import ConicForm
from twinopt.solvers.conic_certificate import Candidate, candidates
from twinopt.solvers.rescaling import Frame
from twinopt.solvers.settings import Settings

_NEAR = 1e-2  # the error from which an answer is worth correcting
_MAGNIFICATION = 1e2
_FURTHER_TRIES = 4  # in other units, beyond one for each of the solver's sets of options


class Try(NamedTuple):
    certificate: Certificate
    frame: Frame
    candidate: Candidate | None


class _Search:
    def __init__(self, form: ConicForm, settings: Settings) -> None:
        self.settings, self.given = settings, Frame(form)
        self.solver = cp.CLARABEL if settings.solver == "auto" else settings.solver.upper()
        self.options: list[dict[str, Any]] = list(settings.attempts(self.solver))
        self.tries: list[Try] = []

    def attempt(self, frame: Frame, number: int, centre: np.ndarray | None = None) -> Try:
        """Given a centre, solve for the magnified correction to it.

        That gains digits from solvers with fixed thresholds, and from those that turn a quadratic
        into a cone.
        """
        form, options = frame.form, dict(self.options[number % len(self.options)])
        if centre is None:
            answer = answer_of(self.solver, form, options)
        else:
            b, c = (
                _MAGNIFICATION * v for v in (form.b - form.A @ centre, form.c + form.P @ centre)
            )
            answer = answer_of(self.solver, form.changed(b=b, c=c), options)
            if answer.x is not None and answer.z is not None:
                x, z = centre + answer.x / _MAGNIFICATION, answer.z / _MAGNIFICATION
                answer = answer._replace(x=x, z=z)
        self.tries.append(self.judged(frame, answer))
        return self.tries[-1]

    def judged(self, frame: Frame, answer: Answer) -> Try:
        best = Try(Certificate(answer.status, self.solver), frame, None)
        if answer.x is not None and answer.z is not None:
            for candidate in candidates(frame.form, answer.x, answer.z):
                certificate = candidate.certificate(self.solver, self.settings.tol, frame.unit)
                if best.candidate is None or certificate.ok:
                    best = Try(certificate, frame, candidate)
                if certificate.ok:
                    break
        status = "optimal" if best.certificate.ok else answer.status
        if status == "inaccurate" and answer.iterations >= (self.settings.max_iter or np.inf):
            status = "iteration_limit"
        certificate = replace(best.certificate, status=status, iterations=answer.iterations)
        return best._replace(certificate=certificate)

    @property
    def best(self) -> Try:
        return min(reversed(self.tries), key=lambda tried: tried.certificate.error)

    def at_the_origin(self) -> Try | None:
        """If loose bounds are the only constants, far ones would set the scale of a zero."""
        form = self.given.form
        loose = form.b > 0
        loose[: form.dims.zero] = loose[form.dims.zero + form.dims.nonneg :] = False
        if not self.given.far_rows.any() or form.b[~loose].any():
            return None
        answer = answer_of(self.solver, form.without(loose), dict(self.options[0]))
        if answer.status in NO_OPTIMUM or answer.x is None or answer.z is None:
            return None
        found = self.judged(self.given, answer._replace(x=0 * answer.x, z=answer.z * ~loose))
        return found if found.certificate.ok else None

    def run(self) -> Try:
        if found := self.at_the_origin():
            return found
        # Within a far bound, a solver may drift to where rounding hides the other constraints.
        starts = [lambda: self.given, lambda: self.given.balanced]
        if self.given.far_rows.any():
            starts.reverse()
        last = self.attempt(start := starts.pop(0)(), 0)
        for number in range(1, len(self.options) + _FURTHER_TRIES):
            status, best = last.certificate.status, self.best
            stopped = status == "iteration_limit" and (self.settings.max_iter or not starts)
            if status == "optimal" or stopped:
                break
            if best.candidate and best.certificate.error < _NEAR:
                # Tighter options, better units and a correction each help where the others fail.
                frame, x = best.frame, best.candidate.x
                if number % 4 in (0, 2):
                    frame, x = _around(frame, best.candidate)
                last = self.attempt(frame, number, x if number % 4 in (0, 3) else None)
            elif starts and (start is self.given or not last.candidate or number > 2):
                last = self.attempt(starts.pop()(), 0)
            elif last.candidate and status != "failed":
                last = self.attempt(_around(last.frame, last.candidate)[0], number)
            elif self.no_optimum:
                break
            else:
                wider = (last.frame if last.frame.steps else self.given.balanced).widened()
                last = self.attempt(wider or self.given.balanced, number)
        best = self.best
        trusted = (
            best.certificate.error < _NEAR
            and best.candidate
            and not best.candidate.scales.swamped.any()
        )
        if trusted or best.certificate.status == "iteration_limit":
            return best
        if self.no_optimum:
            return Try(Certificate(self.no_optimum, self.solver), self.given, None)
        if best.certificate.status in NO_OPTIMUM:
            return best._replace(certificate=Certificate("failed", self.solver))
        return best

    @cached
    def no_optimum(self) -> Status | None:
        """Asked without the costs, and then without the constants, since huge ones mislead."""
        form, far = self.given.form, self.given.far_rows
        costless = form.changed(c=0 * form.c, P=0 * form.P)
        questions: list[tuple[Status, ConicForm]] = [
            ("infeasible", costless.without(far)),
            ("infeasible", costless),
            ("unbounded", form.changed(b=0 * form.b)),
        ]
        for status, question in questions[not far.any() :]:
            balanced = Frame(question).balanced.form
            if answer_of(self.solver, balanced, dict(self.options[0])).status == status:
                return status
        return None


def _around(frame: Frame, candidate: Candidate) -> tuple[Frame, np.ndarray]:
    """The units that an answer suggests, and the answer in them."""
    spans = np.where(candidate.spans > 0, candidate.spans, np.inf)
    units = np.maximum(np.abs(candidate.x), np.minimum(spans, candidate.reach))
    units = np.where((units > 1e-30) & (units < 1e30), units, 1.0)
    return frame.rescaled(units), candidate.x / units


def solve_conic(form: ConicForm, settings: Settings) -> tuple[Certificate, Solution]:
    """The best certificate of the solver's tries, and cvxpy's solution."""
    with np.errstate(all="ignore"):  # a diverging answer overflows, and fails its certificate
        certificate, frame, candidate = _Search(form, settings).run()
    if candidate and certificate.error < np.inf:
        claims = {"optimal": "Solved", "iteration_limit": "MaxIterations"}
        claimed = claims.get(certificate.status, "AlmostSolved")
        return certificate, form.unpack(claimed, *frame.original(candidate.x, candidate.z))
    failures = {"infeasible": "PrimalInfeasible", "unbounded": "DualInfeasible"}
    return certificate, form.unpack(failures.get(certificate.status, "NumericalError"))
