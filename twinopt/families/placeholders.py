"""State a problem on blocks that have sizes, weights and labels, but no features."""

from copy import copy
from typing import TYPE_CHECKING, Any, NoReturn

from twinopt.blocks import Program
from twinopt.kernels.spaces import Space

if TYPE_CHECKING:
    from twinopt.families.subproblem import Subproblem

#: All that a placeholder tells of the space it stands for.
OUTLINE = ("size", "dimension", "implicit", "has_coordinates", "definite", "prefers_gram")


class _Placeholder:
    """Has the attributes it is given. Asking for any other raises, and is noted."""

    def __init__(self, asked: list[str], **attributes: Any) -> None:
        vars(self).update(attributes, _asked=asked)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # NumPy probes any object for its protocols
            raise AttributeError(name)
        self._asked.append(name)  # in case the formulation catches the error
        raise LookupError(f"A placeholder has no {name}.")


def portable_program(problem: "Subproblem") -> Program | None:
    """The block form for any space of this outline; None if stating it needs more than that."""
    space: Space = problem.arguments[0].scope.space
    asked: list[str] = []
    outline = _Placeholder(asked, **{name: getattr(space, name) for name in OUTLINE})
    scope = _Placeholder(asked, space=outline)
    blocks = tuple(map(copy, problem.arguments))
    for block in blocks:
        block.scope = scope
    try:
        program = type(problem)(problem.model._with(), blocks, problem.name).program()
    except Exception:  # a fault of the formulation comes up again on the real blocks
        return None
    return None if asked else program
