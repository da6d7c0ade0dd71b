"""One cvxpy problem of a fit: stated, solved in the form asked for, and certified."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from twinopt.blocks import Program, read
from twinopt.blocks.lazy import exposures
from twinopt.blocks.limits import with_limits_taken
from twinopt.errors import FormulationError, NotBlockForm, NotSolvedError
from twinopt.families.coordinates import (
    Frame,
    dependence_on_coordinates,
    plainly_invariant,
)
from twinopt.families.declaration import check_bias
from twinopt.families.kernel_parameters import KERNEL_PARAMETERS, without_kernel_parameters
from twinopt.families.parameters import annotations
from twinopt.families.preparation import Change, Preparation, Restart, substituted
from twinopt.families.samples import Samples
from twinopt.families.solution import Solution, by_name
from twinopt.families.weighting import depends_on_weights
from twinopt.families.workspace import Workspace, fingerprint
from twinopt.numerics.caching import cached
from twinopt.numerics.store import Store
from twinopt.printing.derived import derive_dual
from twinopt.solvers import Certificate
from twinopt.solvers.checks import check_broadcasts, check_convex
from twinopt.solvers.evaluation import certify_against
from twinopt.solvers.route import Result, attempt, dense_program, try_conic, try_dense
from twinopt.solvers.settings import Settings
from twinopt.solvers.ties import Roles, settle_result, settle_values

if TYPE_CHECKING:
    from twinopt.families.formulation import Formulation

_ROLES = Roles(weights=("w", "a"), augmented=("z",), first=("b",))
_WEIGHTS = (*_ROLES.weights, *_ROLES.augmented)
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
        self,
        model: "Formulation",
        arguments: tuple,
        name: str,
        workspace: Workspace | None = None,
        axes: tuple | None = None,
    ) -> None:
        if not (arguments and isinstance(arguments[0], Samples)):
            raise FormulationError(
                f"The arguments of {type(model).__name__}.primal must begin with a block."
            )
        self.model, self.name, self.workspace, self._axes = model, name, workspace, axes
        self.arguments: tuple = tuple(arguments) if axes is None else (*arguments, axes)
        self._prepared_by: Preparation | None = getattr(arguments, "preparation", None)
        self._took_limits = False
        self._exposed: list[Any] = []  # the spaces whose coordinates the primal has seen
        self._pass: int | None = None  # its number, if `prepare` asked for it
        if preparation := arguments[0].preparation:
            self._pass = len(preparation.passes)
            preparation.passes.append(self)

    def __iter__(self) -> Iterator[cp.Problem]:
        return iter((self.primal, self.dual))

    def __repr__(self) -> str:
        return f"Subproblem({self.name})"

    def _stated(self, method: str, arguments: tuple = (), model: Any = None) -> cp.Problem:
        state = getattr(without_kernel_parameters(model or self.model), method)
        problem = state(*(arguments or self.arguments))
        if not isinstance(problem, cp.Problem):
            name = f"{type(self.model).__name__}.{method}"
            raise FormulationError(f"{name} must return a cvxpy Problem, not {type(problem)}.")
        check_broadcasts(problem)
        return problem

    @property
    def _preparation(self) -> Preparation | None:
        """The call to `prepare` that made the arguments, if one did."""
        return self.arguments[0].preparation or self._prepared_by

    def _restated(
        self,
        change: Change,
        carry: Callable[[Any, Any], Solution] = lambda old, new: old.solution,
        axis: Callable[[Any], Any] = lambda vector: vector,
    ) -> cp.Problem:
        """The primal on changed blocks, given the answers of earlier passes and earlier axes."""
        model, arguments = self.model, substituted(self.arguments, change)
        if preparation := self._preparation:
            model, prepared = preparation.replayed(change, carry, self._pass)
            arguments = (*prepared, *arguments[len(prepared) :])
        if self._axes:
            arguments = (*arguments[:-1], tuple(map(axis, self._axes)))
        return self._stated("primal", arguments, model)

    @cached
    def primal(self) -> cp.Problem:
        with exposures(self._exposed):
            problem = self._stated("primal")
        blocks = [entry for entry in self.arguments if isinstance(entry, Samples)]
        if unweighted := [block for block in blocks if self._ignores_weights(problem, block)]:
            self._repeat_rows(unweighted)
            problem = self._stated("primal")
        finite = with_limits_taken(problem, self.model.outputs)
        self._took_limits = finite is not problem
        return finite

    def _ignores_weights(self, problem: cp.Problem, block: Samples) -> bool:
        def unprepared(change: Change) -> cp.Problem:
            return self._stated("primal", substituted(self.arguments, change))

        if (block.row_weights == 1).all() or depends_on_weights(problem, block, unprepared):
            return False
        return not (self._preparation and depends_on_weights(problem, block, self._restated))

    def _repeat_rows(self, blocks: list[Samples]) -> None:
        if any((block.row_weights % 1).any() for block in blocks):
            raise FormulationError(
                f"{type(self.model).__name__}.primal does not use the `weights` of all its "
                "blocks, so sample and class weights must be whole numbers, which repeat rows. "
                "To take any weights, use them, as in `other.weights @ xi`."
            )

        def repeated(block: Samples) -> Samples:
            return block.repeated() if block in blocks else block

        if self._pass is not None:
            raise Restart(repeated)
        prepared = preparation.again(repeated) if (preparation := self._preparation) else ()
        self.arguments = (*prepared, *substituted(self.arguments[len(prepared) :], repeated))
        self._prepared_by = getattr(prepared, "preparation", None)

    def _saw_coordinates(self) -> bool:
        """Whether the model had them as numbers: in features, or in an earlier pass's weights."""
        if self._exposed or not (preparation := self._preparation):
            return bool(self._exposed)
        solutions = [vars(earlier).get("solution", {}) for earlier in preparation.passes]
        found = (solution.get(name) for solution in solutions for name in _WEIGHTS)
        return bool(preparation.exposed) or any(isinstance(w, np.ndarray) for w in found)

    def check_coordinates(self) -> None:
        """A factor of a Gram matrix is arbitrary up to rotation, and so would a 1-norm on it be."""
        problem, scope = self.primal, self.arguments[0].scope
        privileged = scope.data.privileged if self.model.uses_privileged else ()
        if all(holder.space.has_coordinates for holder in (scope, *privileged)):
            return
        weights = () if scope.space.has_coordinates else _WEIGHTS
        if not self._saw_coordinates() and plainly_invariant(problem, weights):
            return

        def restate(frame: Frame) -> cp.Problem:
            def carry(old: Subproblem, new: Subproblem) -> Solution:
                solution = old.solution
                return Solution(
                    solution.certificate,
                    [v for v in new._stated("primal").variables() if v.name() in solution],
                    lambda variable: frame.value(solution[variable.name()], variable.shape),
                )

            restated = self._restated(frame.block, carry, frame.vector)
            return with_limits_taken(restated, self.model.outputs)

        if part := dependence_on_coordinates(problem, scope, restate):
            check_convex(problem)  # the graver fault comes first
            name = next((name for name in _WEIGHTS if name in problem.var_dict), "the weights")
            raise FormulationError(
                f"{type(self.model).__name__}'s problem depends on single entries of {name} or on "
                f"columns of the features, in {part}; but a kernel's feature space has no "
                "coordinates of its own. Put `surface_only = True` in the class, or use "
                'kernel_form="surface" or kernel="linear".'
            )

    @cached
    def dual(self) -> cp.Problem:
        primal = self.primal  # which settles the arguments
        return (
            with_limits_taken(self._stated("dual")) if self.model.has_dual else derive_dual(primal)
        )

    @cached
    def solution(self) -> Solution:
        """The certified solution, or `NotSolvedError`."""
        if self._pass is not None and (preparation := self._preparation) and preparation.answer:
            return preparation.answer(self._pass, self)
        solution = self.workspace.solution(self) if self.workspace else self.attempt()
        if not (certificate := solution.certificate).ok:
            missed = f"missed tol={self.model.tol:g}. Scaling the features usually helps"
            if self.model.form == "dual" and self.model.has_dual:
                missed += "; and if the dual is new, check it with twinopt.verify"
            reason = _ADVICE.get(certificate.status, missed)
            if certificate.status == "infeasible" and self._took_limits:
                reason += ". An infinite C is the hard margin, which needs separable classes"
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
        self.check_coordinates()
        program = dense_program(self.primal, self.settings)
        self.check_plane(program)
        return program

    def check_plane(self, program: Program | None = None) -> None:
        if "b" in self.model.outputs and (program or "w" in self.primal.var_dict):
            with suppress(NotBlockForm):
                check_bias(program or read(self.primal))

    def attempt(self) -> Solution:
        model, workspace = self.model, self.workspace
        if model.form == "dual":
            self.check_coordinates()
            self.check_plane()
            return self._through_dual()
        program = workspace.program(self) if workspace else self.program()
        if program:
            if workspace:
                start = workspace.starts.get(self.name)
                result = try_dense(program, self.settings, workspace.store, start)
                workspace.starts[self.name] = result.start
            else:
                store = self.arguments[0].scope.space.shared.get("solver", Store)
                result = try_dense(program, self.settings, store)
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
            return without_kernel_parameters(self.model).recover(
                *self.arguments, SimpleNamespace(**values)
            )
        derived = self.dual
        if self.model.has_dual:
            derived = derive_dual(self.primal)
            found, _ = attempt(derived, settings).solution()
        derived.unpack(found)
        return {variable.name(): value for variable, value in derived.recover().items()}
