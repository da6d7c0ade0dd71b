"""What a model states for some blocks: its `prepare`, with any passes, and then its problems."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from twinopt.blocks.lazy import exposures
from twinopt.blocks.limits import with_limits_taken
from twinopt.checking.spelling import respelled
from twinopt.data.samples import Samples, blocks_in, each_block
from twinopt.errors import FormulationError
from twinopt.fitting.coordinates import Frame, dependence_on_coordinates, plainly_invariant
from twinopt.fitting.solution import Solution, roles_in
from twinopt.fitting.tracing import KERNEL_PARAMETERS, traced, untraced
from twinopt.fitting.weighting import depends_on_weights
from twinopt.numerics.caching import cached
from twinopt.printing.derived import derive_dual
from twinopt.solvers.checks import check_broadcasts, check_convex

Change = Callable[[Samples], Samples]


class Restart(BaseException):
    """Ends a statement, to begin it again on changed blocks. It is not for a model to catch."""

    def __init__(self, change: Change) -> None:
        self.change = change


class _Reached(BaseException):
    """Ends a replay at the pass whose statement was wanted."""


def _require_embedded(block: Samples) -> None:
    if block.wanted and not block.wanted.keys() <= block.scope.embedded.keys():
        scope = block.scope.enlarged(block.wanted)
        block.wanted.clear()
        raise Restart(lambda old: old.changed(scope=scope))


@contextmanager
def _embedding(block: Samples) -> Iterator[None]:
    """If the code within embeds new rows, it ran on stand-ins for them, and any error is theirs."""
    try:
        yield
    except Exception:
        _require_embedded(block)
        raise
    _require_embedded(block)


class Preparation:
    """One call to a model's `prepare`. A replay of it on other blocks solves nothing."""

    def __init__(self, model: Any, blocks: tuple, given: tuple, solve: Callable[..., Solution]):
        self.model, self.blocks, self.given, self.solve = model, blocks, given, solve
        self.solutions: list[Solution] = []  # of its passes
        self.exposed: list[Any] = []  # the spaces whose coordinates it has seen

    def run(self) -> "Statement":
        if not self.model.prepares:
            return Statement(self.model, (*self.blocks, *self.given))
        preparing, _ = traced(self.model, KERNEL_PARAMETERS)
        first = next(blocks_in(self.blocks))

        def plain() -> Any:
            model = untraced(preparing)
            del model.solve_pass_
            return model

        def solve_pass(arguments: tuple, start: Solution | None) -> Solution:
            _require_embedded(first)
            statement = Statement(plain(), arguments, self, len(self.solutions))
            self.solutions.append(self.solve(statement, start))
            return self.solutions[-1]

        preparing.solve_pass_ = solve_pass
        try:
            with exposures(self.exposed), _embedding(first):
                arguments = preparing.prepare(*self.blocks)
            return Statement(plain(), (*arguments, *self.given), self)
        finally:
            del preparing.solve_pass_  # a cycle would keep the kernel matrix alive

    def replayed(self, frame: Any, until: int | None) -> "Statement":
        """The statement of the pass numbered `until`, or the last, where the frame says."""

        def answer(statement: Statement, _: Any) -> Solution:
            if statement.number == until:
                raise _Reached(statement)
            old = self.solutions[min(statement.number or 0, len(self.solutions) - 1)]
            return frame.solution(old, statement)

        blocks, given = each_block(self.blocks, frame.block), frame.vectors(self.given)
        try:
            return Preparation(self.model, blocks, given, answer).run()
        except _Reached as reached:
            return reached.args[0]


class _Changed:
    """A frame that changes only the blocks."""

    def __init__(self, change: Change) -> None:
        self.block = change

    def solution(self, old: Solution, _: "Statement") -> Solution:
        return old

    def vectors(self, given: tuple) -> tuple:
        return given


class Statement:
    """A model's problems for some arguments. Stating them raises `Restart` if blocks must change.

    Attributes
    ----------
    read : set
        The parameters that have been read so far.
    """

    def __init__(
        self,
        model: Any,
        arguments: tuple,
        preparation: Preparation | None = None,
        number: int | None = None,  # of the pass, if `prepare` asked for it
    ) -> None:
        self.model, self.arguments = model, arguments
        self.preparation, self.number = preparation, number
        self.blocks = list(blocks_in(arguments))
        if next(blocks_in(arguments[:1]), None) is None:
            raise FormulationError(
                f"The arguments of {type(model).__name__}.primal must begin with a block."
            )
        self.stating, self.read = traced(model, KERNEL_PARAMETERS)
        self.exposed: list[Any] = []  # the spaces whose coordinates the primal has seen

    def stated(self, method: str = "primal") -> cp.Problem:
        """The problem just as the method writes it."""
        with _embedding(self.blocks[0]):
            problem = getattr(self.stating, method)(*self.arguments)
        if not isinstance(problem, cp.Problem):
            name = f"{type(self.model).__name__}.{method}"
            raise FormulationError(f"{name} must return a cvxpy Problem, not {type(problem)}.")
        check_broadcasts(problem)
        return problem

    def _restated(self, frame: Any, prepared: bool = True) -> cp.Problem:
        if prepared and self.preparation:
            other = self.preparation.replayed(frame, self.number)
        else:
            other = Statement(self.model, frame.vectors(each_block(self.arguments, frame.block)))
        try:
            return other.stated()
        finally:
            self.read |= other.read

    @cached
    def written(self) -> cp.Problem:
        """The primal, once its blocks are those that it needs."""
        with exposures(self.exposed):
            problem = self.stated()
        weighted = {block.tag: block for block in self.blocks if (block.row_weights != 1).any()}
        if ignored := [tag for tag, block in weighted.items() if self._ignores(problem, block)]:
            if any((weighted[tag].row_weights % 1).any() for tag in ignored):
                raise FormulationError(
                    f"{type(self.model).__name__}.primal does not use the `weights` of all its "
                    "blocks, so sample and class weights must be whole numbers, which repeat "
                    "rows. To take any weights, use them, as in `other.weights @ xi`."
                )
            raise Restart(lambda block: block.repeated() if block.tag in ignored else block)
        return problem

    def _ignores(self, problem: cp.Problem, block: Samples) -> bool:
        def restated(prepared: bool, change: Change) -> cp.Problem:
            return self._restated(_Changed(change), prepared)

        with suppress(Restart):  # the rows that it embeds depend on the weights
            return not any(
                depends_on_weights(problem, block, partial(restated, prepared))
                for prepared in (False, True)[: 1 + bool(self.preparation)]
            )
        return False

    @cached
    def primal(self) -> cp.Problem:
        return with_limits_taken(self.written, self.model.outputs)

    @cached
    def dual(self) -> cp.Problem:
        primal = self.primal  # which settles the blocks
        if not self.model.has_dual:
            return derive_dual(primal)
        return with_limits_taken(respelled(self.stated("dual")))

    def _saw_coordinates(self) -> bool:
        """Whether the model had them as numbers: in features, or in an earlier pass's weights."""
        if self.exposed or not (preparation := self.preparation):
            return bool(self.exposed)
        found = (old[name] for old in preparation.solutions for name in roles_in(old).vectors)
        return bool(preparation.exposed) or any(isinstance(w, np.ndarray) for w in found)

    def check_coordinates(self) -> None:
        """A factor of a Gram matrix is arbitrary up to rotation, and so would a 1-norm on it be."""
        problem, scope = self.primal, self.blocks[0].scope
        if scope.has_coordinates:
            return
        named = roles_in(problem.var_dict).vectors
        plain = any(space.has_coordinates for space in scope.spaces.values())
        weights = [name for name in named if len(name) == 1 and not scope.space.has_coordinates]
        if not self._saw_coordinates() and plainly_invariant(problem, weights if plain else named):
            return

        def restate(frame: Frame) -> cp.Problem:
            return with_limits_taken(self._restated(frame), self.model.outputs)

        with suppress(Restart):  # rounding changed the rows that it embeds
            if part := dependence_on_coordinates(problem, scope, restate):
                check_convex(problem)  # the graver fault comes first
                raise FormulationError(
                    f"{type(self.model).__name__}'s problem depends on single entries of "
                    f"{(*named, 'the weights')[0]} or on columns of the features, in {part}; but a "
                    "kernel's feature space has no coordinates of its own. Put `surface_only = "
                    'True` in the class, or use kernel_form="surface" or kernel="linear".'
                )
