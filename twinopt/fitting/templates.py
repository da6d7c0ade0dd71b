"""Block forms that are stated once, on blocks that have sizes, weights and targets but no rows.

JAX traces a function for given shapes in the same way. Asking such a block for anything else ends
the sharing, and the problem is then stated anew each time: slower, but never wrong.
"""

from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np

from twinopt.blocks import Program
from twinopt.data.samples import Samples, each_block
from twinopt.data.views import MAIN
from twinopt.fitting.statement import Restart, Statement
from twinopt.fitting.tracing import ByReads, exact_key, other_state

#: All that a placeholder tells of the space it stands for.
_OUTLINE = ("dimension", "implicit", "has_coordinates", "definite", "prefers_gram")
_UNSHARED = "unshared"


class _Placeholder:
    """Has the attributes it is given. Asking for any other raises, and is noted."""

    def __init__(self, asked: list[str], **attributes: Any) -> None:
        vars(self).update(attributes, _asked=asked)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # NumPy probes any object for its protocols
            raise AttributeError(name)
        self._asked.append(name)  # in case the formulation catches the error
        raise LookupError(f"A placeholder has no {name}.")


def _outline(value: Any) -> Hashable:
    if isinstance(value, Samples):
        return value.tag, exact_key(value.row_weights), exact_key(value.y)
    return (
        (type(value), *map(_outline, value)) if type(value) in (list, tuple) else exact_key(value)
    )


def _is_plain(value: Any) -> bool:
    """Whether an argument is a number, or blocks. An array's entries would rarely come again."""
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return type(value) in (Samples, type(None), bool, int, float, str)


def shared_program(
    statement: Statement, templates: ByReads, read: Callable[[Statement], Program | None]
) -> Program | None:
    """The statement's block form, from one that holds for any rows. None if there is none such."""
    model, blocks, scope = statement.model, statement.blocks, statement.blocks[0].scope
    if (
        len(scope.spaces) > 1
        or templates.find(model, _UNSHARED)
        or not _is_plain(statement.arguments)
    ):
        return None
    outline = {name: getattr(scope.space, name) for name in _OUTLINE}
    key = (_outline(statement.arguments), exact_key(other_state(model)), *outline.values())
    if not (found := templates.find(model, key)):
        asked: list[str] = []
        space = _Placeholder(asked, size=sum(map(len, blocks)), **outline)
        nowhere = _Placeholder(
            asked, space=space, spaces={MAIN: space}, has_coordinates=scope.has_coordinates
        )
        stops = iter(np.cumsum([len(block) for block in blocks]))

        def unfilled(block: Samples) -> Samples:
            rows = np.arange(len(block)) + (next(stops) - len(block))
            return block.changed(scope=nowhere, rows=rows, wanted=None)

        trial = Statement(model, each_block(statement.arguments, unfilled))
        try:
            program = read(trial)
        except (Exception, Restart):  # a fault of the formulation comes up again on real blocks
            program = None
        if asked or program is None:
            templates.keep(model, _UNSHARED, set(), True)
            return None
        templates.keep(model, key, trial.read, found := (program, trial.read))
    statement.read |= found[1]
    return found[0].moved_to(scope.space, np.concatenate([block.rows for block in blocks]))
