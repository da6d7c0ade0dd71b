"""Give a multiplier to every place of a primal that a dual may price.

A loss such as `pos(e)` has none. Written as `pos(t)` with `e == t` it has, and so has a cone.
"""

import re
from collections import defaultdict
from typing import Any, Literal, NamedTuple

import cvxpy as cp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.quad_form import QuadForm

from twinopt.checking.trees import rewritten, with_args

INEQUALITIES = (cp.constraints.Inequality, cp.NonNeg, cp.NonPos)
ELEMENTWISE = (*INEQUALITIES, cp.constraints.Equality, cp.Zero)

Kind = Literal["constraint", "cone", "loss", "square", "bound"]


class Place(NamedTuple):
    """`constraint` holds the multiplier of `written`, a constraint or an atom of the user's."""

    constraint: cp.Constraint
    written: Any
    kind: Kind
    side: int = 0  # which of its arguments

    @property
    def label(self) -> str:
        return (self.written.label if isinstance(self.written, cp.Constraint) else None) or ""


class _StandIn(cp.Variable):
    """It keeps the sign of what it stands for, on which convexity may rest."""

    def __init__(self, expression: cp.Expression) -> None:
        self.signs = expression.is_nonneg(), expression.is_nonpos()
        super().__init__(expression.shape)

    def is_nonneg(self) -> bool:
        return self.signs[0]

    def is_nonpos(self) -> bool:
        return self.signs[1]


def opened(problem: cp.Problem) -> tuple[cp.Problem, list[Place]]:
    """An equivalent problem with the same ids, and its places."""
    places: list[Place] = []
    originals: dict[int, cp.Expression] = {}

    def open_up(node: Any) -> Any:
        is_cone = isinstance(node, cp.Constraint) and not isinstance(node, ELEMENTWISE)
        is_atom = isinstance(node, cp.atoms.atom.Atom) and not isinstance(node, AffAtom)
        if not (is_cone or is_atom) or (isinstance(node, QuadForm) and node.args[1].variables()):
            return node
        args, written = list(node.args), node.tree_copy(originals)
        kind: Kind = "cone" if is_cone else "square" if _is_square(node) else "loss"
        for side, arg in enumerate(args):
            is_ridge = kind == "square" and isinstance(arg, cp.Variable)
            if arg.variables() and arg.is_affine() and not (is_ridge or arg.is_complex()):
                args[side] = stand_in = _StandIn(arg)
                originals[id(stand_in)] = arg
                tie = stand_in == arg if is_cone else arg == stand_in
                if is_cone:
                    written.set_label(node.label)
                places.append(Place(tie, written, kind, side))
        return with_args(node, args)

    objective, *constraints = (
        rewritten(part, open_up) for part in (problem.objective, *problem.constraints)
    )
    ties = [place.constraint for place in places]
    stated = [
        Place(new, old, "bound" if _is_bound(old) else "constraint")
        for old, new in zip(problem.constraints, constraints, strict=True)
        if isinstance(old, ELEMENTWISE)
    ]
    return cp.Problem(objective, constraints + ties), stated + places


def _is_square(node: Any) -> bool:
    if isinstance(node, cp.quad_over_lin):
        return not node.args[1].variables()
    return isinstance(node, QuadForm) or (hasattr(node, "p") and node.is_quadratic())


def _is_bound(constraint: cp.Constraint) -> bool:
    """A dual seldom keeps the multiplier of a plain bound."""
    sides = [arg for arg in constraint.args if arg.variables()]
    if len(sides) == 1 and isinstance(sides[0], cp.atoms.affine.index.index):
        sides = sides[0].args
    plain = len(sides) == 1 and isinstance(sides[0], cp.Variable)
    return plain and isinstance(constraint, INEQUALITIES)


def stem(name: str | None) -> str:
    """A name without the number of its row."""
    return re.sub(r"[\W_\d]*\d[\W_\d]*$", "", name or "")


def families(places: list[Place]) -> list[list[Place]]:
    """The places that differ only in their data and indices, as those made in a loop do."""

    def outline(node: Any, size: int) -> tuple:
        if not node.variables():
            return ()
        if isinstance(node, cp.Variable):
            return (node.id,) if node.size > size else (stem(node.name()),)
        return type(node), *(outline(arg, size) for arg in node.args)

    groups = defaultdict(list)
    for place in places:
        form = outline(place.written, place.constraint.size)
        groups[place.side, stem(place.label), form].append(place)
    return list(groups.values())
