"""A record of a call to `prepare`, from which its problems can be stated again on other blocks.

That shows what a problem depends on. A replay solves nothing: each `solved` gets its old answer.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from twinopt.blocks.lazy import exposures
from twinopt.families.kernel_parameters import without_kernel_parameters
from twinopt.families.samples import Samples

Change = Callable[[Samples], Samples]


class Restart(BaseException):
    """Ends `prepare`, to begin it again on changed blocks. It is not for `prepare` to catch."""

    def __init__(self, change: Change) -> None:
        self.change = change


class _Reached(BaseException):
    """Ends a replay at the pass whose arguments were wanted."""


class Prepared(tuple):
    """What `prepare` returned, with the record of that call."""

    preparation: "Preparation"


@dataclass(eq=False)
class Preparation:
    prepare: Callable[..., tuple]
    model: Any
    blocks: tuple[Samples, ...] = ()
    passes: list[Any] = field(default_factory=list)  # the sub-problems of `solved`, in order
    exposed: list[Any] = field(default_factory=list)  # the spaces whose coordinates it has seen
    #: In a replay, the solution of a pass, given its number and its sub-problem.
    answer: Callable[[int, Any], Any] | None = None

    def run(self, blocks: tuple[Samples, ...]) -> tuple:
        """Meanwhile the blocks lead here, which is how a pass comes to be recorded."""
        self.blocks = tuple(map(copy, blocks))
        for block in self.blocks:
            block.preparation = self
        stating = without_kernel_parameters(self.model)
        try:
            with exposures(self.exposed):
                prepared = Prepared(self.prepare(stating, *self.blocks))
        except Restart as restart:
            return self.again(restart.change)
        finally:
            for block in self.blocks:  # a cycle would keep the kernel matrix alive
                block.preparation = None
        vars(self.model).update(vars(stating))  # anything that it left for the primal
        prepared.preparation = self
        return prepared

    def again(self, change: Change) -> tuple:
        """The arguments for changed blocks, with every pass solved afresh."""
        return Preparation(self.prepare, self.model).run(tuple(map(change, self.blocks)))

    def replayed(
        self, change: Change, carry: Callable[[Any, Any], Any], until: int | None
    ) -> tuple[Any, tuple]:
        """The model and arguments for changed blocks: of the pass numbered `until`, or the last.

        `carry` makes a pass's solution from its old sub-problem and its new one.
        """

        def answer(number: int, problem: Any) -> Any:
            if number == until:
                raise _Reached(problem.model, problem.arguments)
            return carry(self.passes[min(number, len(self.passes) - 1)], problem)

        replay = Preparation(self.prepare, without_kernel_parameters(self.model), answer=answer)
        try:
            return replay.model, replay.run(tuple(map(change, self.blocks)))
        except _Reached as reached:
            return reached.args


def recorded(prepare: Callable[..., tuple]) -> Callable[..., tuple]:
    """The method, with a `Preparation` left on the arguments that it returns."""

    @wraps(prepare)
    def method(model: Any, *blocks: Any, **named: Any) -> tuple:
        fresh = all(isinstance(block, Samples) and not block.preparation for block in blocks)
        if named or not fresh:  # called by another `prepare`, whose record will do
            return prepare(model, *blocks, **named)
        return Preparation(method, model).run(blocks)

    return method


def substituted(arguments: tuple, change: Change) -> tuple:
    return tuple(change(entry) if isinstance(entry, Samples) else entry for entry in arguments)
