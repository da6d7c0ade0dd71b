"""From a statement to a certified solution, by whichever route the model's settings allow."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from twinopt.blocks import Program, read
from twinopt.errors import FormulationError, NotBlockForm, NotSolvedError
from twinopt.fitting.bias import check_bias
from twinopt.fitting.reuse import Reuse
from twinopt.fitting.solution import Solution, by_name, roles_in
from twinopt.fitting.statement import Statement
from twinopt.fitting.templates import shared_program
from twinopt.fitting.tracing import exact_key, other_state
from twinopt.printing.derived import derive_dual
from twinopt.solvers import Certificate
from twinopt.solvers.evaluation import certify_against
from twinopt.solvers.prices import prices, prices_from_dual
from twinopt.solvers.route import Result, attempt, dense_program, try_conic, try_dense
from twinopt.solvers.settings import Settings
from twinopt.solvers.ties import settle_result, settle_values

_ADVICE = {
    "infeasible": "is infeasible: its constraints contradict each other on this data",
    "unbounded": "is unbounded: its objective can fall without limit on this data",
    "iteration_limit": "stopped at the iteration limit. Raise max_iter, or use another solver",
}
_SETTINGS = {"solver", "tol", "max_iter", "solver_options", "form"}


def check_plane(statement: Statement, program: Program | None = None) -> None:
    if "b" in statement.model.outputs and (program or "w" in statement.primal.var_dict):
        with suppress(NotBlockForm):
            check_bias(program or read(statement.primal))


def recovered(statement: Statement, result: Result, settings: Settings) -> dict[str, Any]:
    """The primal's variables, from a solution of the dual."""
    found, constraints = result.solution()
    if statement.model.has_recovery:
        values = {v.name(): found.primal_vars[v.id] for v in statement.dual.variables()}
        values |= {c.label: found.dual_vars[c.id] for c in constraints if c.label}
        return statement.stating.recover(*statement.arguments, SimpleNamespace(**values))
    derived = statement.dual
    if statement.model.has_dual:
        derived = derive_dual(statement.primal)
        found, _ = attempt(derived, settings).solution()
    derived.unpack(found)
    return {variable.name(): value for variable, value in derived.recover().items()}


class _Routes:
    """The ways to solve one statement. Each gives a solution, or only its certificate."""

    def __init__(self, statement: Statement, name: str, reuse: Reuse, start: Any) -> None:
        model = statement.model
        self.statement, self.name, self.reuse, self.start = statement, name, reuse, start
        self.settings = Settings(model.solver, model.tol, model.max_iter, model.solver_options)
        self.form = model.form if statement.number is None else "auto"

    def in_turn(self) -> Iterator[Callable[[], Solution]]:
        statement, model = self.statement, self.statement.model
        if self.form == "dual":
            statement.check_coordinates()
            check_plane(statement)
            yield self.through_dual
            return
        templates = self.reuse.statements if model.solver == "auto" else None
        program = templates and shared_program(statement, templates, self.program)
        if program := program or self.program(statement):
            yield partial(self.dense, program)
        either = self.form == model.solver == "auto" and model.has_recovery
        routes = [self.conic, self.through_dual][: 1 + either]
        # A conic solver takes a kernel's dual many times faster than its primal.
        yield from routes[:: -1 if not program and statement.blocks[0].space.prefers_gram else 1]

    def program(self, statement: Statement) -> Program | None:
        statement.check_coordinates()
        check_plane(statement, program := dense_program(statement.primal, self.settings))
        return program

    def dense(self, program: Program) -> Solution:
        starts = self.reuse.starts
        result = try_dense(
            program, self.settings, self.reuse.store, self.start or starts.get(self.name)
        )
        if not result.certificate.ok:
            return Solution(result.certificate)
        starts[self.name], variables = result.start, by_name(program.variables.values())
        result = settle_result(result, roles_in(variables), self.settings.tol)
        return Solution(
            result.certificate, variables, result.value, partial(prices, result), result.start
        )

    def conic(self) -> Solution:
        result = try_conic(self.statement.primal, self.settings)
        if not result.certificate.ok:
            return Solution(result.certificate)
        values = {v.name(): result.value(v) for v in self.statement.primal.variables()}
        return self.settled(values, result.certificate, partial(prices, result))

    def through_dual(self) -> Solution:
        """The dual's optimum is believed only if the recovered primal point attains it."""
        primal, dual, tol = self.statement.primal, self.statement.dual, self.settings.tol
        for settings in (self.settings, replace(self.settings, tol=tol * 1e-3)):
            result = attempt(dual, settings)
            if not result.certificate.error < 1e3 * tol:
                opposite: Any = {"infeasible": "unbounded", "unbounded": "infeasible"}
                status = opposite.get(result.certificate.status, result.certificate.status)
                return Solution(replace(result.certificate, status=status))
            values = recovered(self.statement, result, settings)
            if (certificate := certify_against(primal, values, dual, result.certificate, tol)).ok:
                named = {v.name(): result.value(v) for v in dual.variables()}
                priced = partial(prices_from_dual, primal, values, named, self.settings)
                return self.settled(values, certificate, priced)
        return Solution(certificate)

    def settled(self, values: dict[str, Any], certificate: Certificate, priced: Any) -> Solution:
        primal = self.statement.primal
        variables = by_name(primal.variables())
        roles = roles_in(variables)
        values, certificate = settle_values(primal, values, certificate, roles, self.settings.tol)
        return Solution(certificate, variables, lambda v: values[v.name()], priced)

    def first_certified(self) -> Solution:
        missed = []
        for route in self.in_turn():
            if (solution := route()).certificate.ok:
                return solution
            missed.append((route != self.conic, solution.certificate))
        certificate = min(missed, key=lambda miss: miss[0])[1]  # the primal's tells the most
        statement, model = self.statement, self.statement.model
        reason = f"missed tol={model.tol:g}. Scaling the features usually helps"
        if self.form == "dual" and model.has_dual:
            reason += "; and if the dual is new, check it with twinopt.verify"
        reason = _ADVICE.get(certificate.status, reason)
        if certificate.status == "infeasible" and statement.primal is not statement.written:
            reason += ". An infinite C is the hard margin, which needs separable classes"
        message = f"{type(model).__name__}'s problem for {self.name} {reason}. {certificate}"
        raise NotSolvedError(message, certificate)


def solve_statement(
    statement: Statement, name: str, reuse: Reuse, start: Solution | None = None
) -> Solution:
    """The certified solution, or `NotSolvedError`. A search solves each statement once."""
    if not isinstance(start, Solution | None):
        raise FormulationError(f"start must be a solution, such as `problem.solution`: {start}.")
    model, known, solution = statement.model, reuse.solutions, None
    if known:
        given = exact_key([statement.arguments, other_state(model), statement.number is None])
        solution = known.find(model, given)
    if solution is None:
        solution = _Routes(statement, name, reuse, start and start.start).first_certified()
        if known:
            known.keep(model, given, statement.read | _SETTINGS, solution)
    earlier = statement.preparation.solutions if statement.preparation else []
    before = earlier[-1] if earlier else start
    return solution.of(name, statement.blocks, before.history if before else ())
