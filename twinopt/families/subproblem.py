"""One cvxpy problem of a fit: stated, solved in the form asked for, and certified."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import cvxpy as cp

from twinopt.blocks import Program, read
from twinopt.duality.derive import derive_dual
from twinopt.errors import FormulationError, NotBlockForm, NotSolvedError
from twinopt.families.declaration import KERNEL_PARAMETERS, check_bias
from twinopt.families.parameters import annotations
from twinopt.families.samples import Samples
from twinopt.families.solution import Solution, by_name
from twinopt.families.workspace import Workspace, fingerprint
from twinopt.numerics.caching import cached
from twinopt.solvers import Certificate
from twinopt.solvers.checks import check_broadcasts, check_coordinates
from twinopt.solvers.evaluation import certify_against
from twinopt.solvers.route import Result, attempt, dense_program, try_conic, try_dense
from twinopt.solvers.settings import Settings
from twinopt.solvers.ties import Roles, settle_result, settle_values

if TYPE_CHECKING:
    from twinopt.families.formulation import Formulation

_ROLES = Roles(weights=("w", "a"), augmented=("z",), first=("b",))
_ADVICE = {
    "infeasible": "is infeasible: its constraints contradict each other on this data",
    "unbounded": "is unbounded: its objective can fall without limit on this data",
    "iteration_limit": "stopped at the iteration limit. Raise max_iter, or use another solver",
}


class Subproblem:
    """One of the problems that a fit solves. It unpacks as `primal, dual`.

    Attributes
    ----------
    name : str
    primal, dual : cvxpy.Problem
        The dual is the formulation's own, or derived if it has none.
    solution : mapping
        The primal's variables by name, slacks included, solved for on first use.
    """

    def __init__(
        self, model: "Formulation", arguments: tuple, name: str, workspace: Workspace | None = None
    ) -> None:
        self.model, self.arguments, self.name, self.workspace = model, arguments, name, workspace

    def __iter__(self) -> Iterator[cp.Problem]:
        return iter((self.primal, self.dual))

    def __repr__(self) -> str:
        return f"Subproblem({self.name})"

    def _stated(self, method: str) -> cp.Problem:
        problem = getattr(self.model, method)(*self.arguments)
        if not isinstance(problem, cp.Problem):
            name = f"{type(self.model).__name__}.{method}"
            raise FormulationError(f"{name} must return a cvxpy Problem, not {type(problem)}.")
        check_broadcasts(problem)
        return problem

    @cached
    def primal(self) -> cp.Problem:
        problem = self._stated("primal")
        unweighted = [
            block
            for block in self.arguments
            if isinstance(block, Samples)
            and not block.weights_read
            and (block.row_weights != 1).any()
        ]
        if not unweighted:
            return problem
        if any((block.row_weights % 1).any() for block in unweighted):
            raise FormulationError(
                f"{type(self.model).__name__}.primal does not read the `weights` of all its "
                "blocks, so sample and class weights must be whole numbers, which repeat rows. "
                "To take any weights, use them, as in `other.weights @ xi`."
            )
        self.arguments = tuple(
            entry.repeated() if any(entry is block for block in unweighted) else entry
            for entry in self.arguments
        )
        return self._stated("primal")

    @cached
    def dual(self) -> cp.Problem:
        primal = self.primal  # which settles the arguments
        return self._stated("dual") if self.model.has_dual else derive_dual(primal)

    @cached
    def solution(self) -> Solution:
        """The certified solution, or `NotSolvedError`."""
        solution = self.workspace.solution(self) if self.workspace else self.attempt()
        if not (certificate := solution.certificate).ok:
            missed = f"missed tol={self.model.tol:g}. Scaling the features usually helps"
            if self.model.form == "dual" and self.model.has_dual:
                missed += "; and if the dual is new, check it with twinopt.verify"
            reason = _ADVICE.get(certificate.status, missed)
            raise NotSolvedError(
                f"{type(self.model).__name__}'s problem for {self.name} {reason}. {certificate}",
                certificate,
            )
        return solution

    @cached
    def settings(self) -> Settings:
        model = self.model
        return Settings(model.solver, model.tol, model.max_iter, model.solver_options)

    @cached
    def key(self) -> Hashable:
        """Equal for sub-problems that read the same, whatever their kernel's width or degree."""
        names = annotations(type(self.model)).keys() - KERNEL_PARAMETERS
        values = [getattr(self.model, name) for name in sorted(names)]
        return fingerprint([type(self.model), values, self.arguments])

    def program(self) -> Program | None:
        if program := dense_program(self.primal, self.settings):
            check_coordinates(program)
        self.check_plane(program)
        return program

    def check_plane(self, program: Program | None = None) -> None:
        if "b" in self.model.outputs and (program or "w" in self.primal.var_dict):
            with suppress(NotBlockForm):
                check_bias(program or read(self.primal))

    def attempt(self) -> Solution:
        model, workspace = self.model, self.workspace
        if model.form == "dual":
            self.check_plane()
            return self._through_dual()
        program = workspace.program(self) if workspace else self.program()
        if program:
            result = try_dense(program, self.settings, workspace.memo(self) if workspace else None)
            if result.certificate.ok:
                result = settle_result(result, _ROLES, self.settings.tol)
                return Solution(result.certificate, program.variables.values(), result.value)
        either_form = model.form == model.solver == "auto" and model.has_recovery
        # A conic solver takes a kernel's dual many times faster than its primal.
        dual_first = either_form and not program and self.arguments[0].scope.space.prefers_gram
        if dual_first and (by_dual := self._through_dual()).certificate.ok:
            return by_dual
        solution = self._through_cones()
        if solution.certificate.ok or dual_first or not either_form:
            return solution
        return by_dual if (by_dual := self._through_dual()).certificate.ok else solution

    def _through_cones(self) -> Solution:
        result = try_conic(self.primal, self.settings)
        if not result.certificate.ok:
            return Solution(result.certificate)
        variables = by_name(self.primal.variables())
        return self._settled({n: result.value(v) for n, v in variables.items()}, result.certificate)

    def _settled(self, values: dict[str, Any], certificate: Certificate) -> Solution:
        primal, tol = self.primal, self.settings.tol
        values, certificate = settle_values(primal, values, certificate, _ROLES, tol)
        return Solution(certificate, primal.variables(), lambda variable: values[variable.name()])

    def _through_dual(self) -> Solution:
        """The dual's optimum is believed only if the recovered primal point attains it."""
        tol = self.settings.tol
        for settings in (self.settings, replace(self.settings, tol=tol * 1e-3)):
            result = attempt(self.dual, settings)
            if not result.certificate.error < 1e3 * tol:
                opposite = {"infeasible": "unbounded", "unbounded": "infeasible"}
                status = opposite.get(result.certificate.status, result.certificate.status)
                return Solution(replace(result.certificate, status=status))  # type: ignore[arg-type]
            values = self.recovered(result, settings)
            certificate = certify_against(self.primal, values, self.dual, result.certificate, tol)
            if certificate.ok:
                return self._settled(values, certificate)
        return Solution(certificate)

    def recovered(self, result: Result, settings: Settings) -> dict[str, Any]:
        """The primal's variables, from a solution of the dual."""
        found, constraints = result.solution()
        if self.model.has_recovery:
            values = {v.name(): found.primal_vars[v.id] for v in self.dual.variables()}
            values |= {c.label: found.dual_vars[c.id] for c in constraints if c.label}
            return self.model.recover(*self.arguments, SimpleNamespace(**values))
        derived = self.dual
        if self.model.has_dual:
            derived = derive_dual(self.primal)
            found, _ = attempt(derived, settings).solution()
        derived.unpack(found)
        return {variable.name(): value for variable, value in derived.recover().items()}
