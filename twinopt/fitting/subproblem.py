"""One cvxpy problem of a fit: stated, solved in the form asked for, and certified."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeVar

import cvxpy as cp

from twinopt.data.samples import Samples, blocks_in, each_block
from twinopt.data.training import as_group
from twinopt.errors import FormulationError
from twinopt.fitting.reuse import Reuse
from twinopt.fitting.solution import Solution
from twinopt.fitting.solving import solve_statement
from twinopt.fitting.statement import Preparation, Restart, Statement
from twinopt.fitting.surface import Surface
from twinopt.numerics.caching import cached
from twinopt.numerics.threads import single_threaded_blas

Result = TypeVar("Result")

_MOST_RESTARTS = 100
_LETTERS = ("AH", "BG", "RM")


def _letters(place: int, total: int) -> Any:
    if total == 1:
        return "XH"
    return _LETTERS[place] if total <= len(_LETTERS) else (f"A_{place}", f"H_{place}")


class Subproblem:
    """One of the problems that a fit solves. It unpacks as `primal, dual`.

    Nothing is stated or solved until it is asked for. Make one with `Family.subproblem`.

    Attributes
    ----------
    name : str
    model : Family
        An unfitted copy, with the parameters of this problem.
    blocks : tuple
        What `prepare` is given.
    near, far : list of int
        The classes that its surface should be near, and far from.
    arguments : tuple
        What `primal` is given.
    primal, dual : cvxpy.Problem
        The dual is the formulation's own, or derived if it has none.
    solution : Solution
        The certified solution. It raises `NotSolvedError` if there is none.
    surface : Surface
        What the model reads from the solution.
    """

    def __init__(
        self,
        model: Any,
        blocks: tuple,
        name: str,
        near: Any = (),
        far: Any = (),
        start: Solution | None = None,
        given: tuple = (),
    ) -> None:
        if next(blocks_in(blocks[:1]), None) is None:
            raise FormulationError("The arguments of a sub-problem must begin with a block.")
        self.model, self.blocks, self.name, self.start, self.given = (
            model,
            blocks,
            name,
            start,
            given,
        )
        self.near, self.far = as_group(near), as_group(far)

    def __iter__(self) -> Iterator[cp.Problem]:
        return iter((self.primal, self.dual))

    def __repr__(self) -> str:
        return f"Subproblem({self.name})"

    @cached
    def reuse(self) -> Reuse:
        """A fit puts its own here."""
        return Reuse()

    @cached
    def _placed(self) -> tuple:
        """The blocks in the scope that they need."""
        blocks, places = list(blocks_in(self.blocks)), count()
        scope, wanted = self.reuse.scope(blocks), dict[bytes, Any]()

        def placed(block: Samples) -> Samples:
            letters = _letters(tag := next(places), len(blocks))
            return block.changed(scope=scope, wanted=wanted, tag=tag, letters=letters)

        return each_block(self.blocks, placed)

    @cached
    def _statement(self) -> Statement:
        reuse, name = self.reuse, f"a first pass of {self.name}"

        def solve_pass(statement: Statement, start: Solution | None) -> Solution:
            return solve_statement(statement, name, reuse, start)

        return Preparation(self.model, self._placed, self.given, solve_pass).run()

    def _on_settled_blocks(self, job: Callable[[Statement], Result]) -> Result:
        """A statement may find that its rows must be repeated, or its space enlarged."""
        for _ in range(_MOST_RESTARTS):
            try:
                with single_threaded_blas:
                    return job(self._statement)
            except Restart as restart:
                self._placed = each_block(self._placed, restart.change)
                vars(self).pop("_statement", None)
        raise FormulationError(
            f"{type(self.model).__name__} embeds other rows each time that it is stated. If it "
            "draws them at random, draw from a fixed seed."
        )

    @property
    def statement(self) -> Statement:
        return self._on_settled_blocks(lambda statement: statement.primal and statement)

    @property
    def arguments(self) -> tuple:
        return self.statement.arguments

    @property
    def primal(self) -> cp.Problem:
        return self.statement.primal

    @property
    def dual(self) -> cp.Problem:
        return self._on_settled_blocks(lambda statement: statement.dual)

    @cached
    def solution(self) -> Solution:
        return self._on_settled_blocks(
            lambda statement: solve_statement(statement, self.name, self.reuse, self.start)
        )

    def release(self) -> None:
        """Forget the statement and the solution, which a fit of many problems has no room for."""
        for name in ("_statement", "solution", "_later"):
            vars(self).pop(name, None)

    def followed(self, name: str, *given: Any) -> "Subproblem":
        """The next stage on the same blocks. `primal` gets `given` after the prepared arguments."""
        stage = Subproblem(self.model, self.blocks, name, self.near, self.far, given=given)
        stage.reuse, stage._placed = self.reuse, self._placed
        return stage

    @cached
    def _later(self) -> list["Subproblem"]:
        return list(self.model.later_stages(self))

    @property
    def stages(self) -> list["Subproblem"]:
        """This problem, and those that its family states from its solution."""
        return [self, *self._later]

    @cached
    def surface(self) -> Surface:
        surface = self.model.read_surface(*(stage.solution for stage in self.stages))
        surface.near, surface.far = self.near, self.far
        return surface
