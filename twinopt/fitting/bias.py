"""A slip in a plane's bias, which would silently give another model than its author meant."""

import numpy as np

from twinopt.blocks import Program
from twinopt.blocks.affine import Affine, filled
from twinopt.errors import FormulationError
from twinopt.fitting.solution import roles_in


def check_bias(program: Program) -> None:
    """A scalar that goes with `features @ w` wherever that appears is the plane's bias."""
    names = {variable.name(): id_ for id_, variable in program.variables.items()}
    if "w" not in names:
        return
    affines = [block.affine for block in (*program.losses, *program.curves)]  # type: ignore[attr-defined]
    uses = [gains for affine in affines if (gains := _gains(affine, names["w"])) is not None]
    biases = set.intersection(*uses) if uses else set()
    for variable, gain in sorted(biases):
        name = program.variables[variable].name()
        if (name == "b" and gain != 1) or not roles_in(names).first:
            raise FormulationError(
                f"The primal's plane is w'x {gain:+g} {name}, and a fit predicts with w'x + b. "
                'Add the bias as it is, and give it name="b".'
            )


def _gains(affine: Affine, w: int) -> set[tuple[int, float]] | None:
    """Each scalar variable that is added to the rows' w'x, with its factor. None without rows."""
    planes = [term for term in affine.maps(w) if term.space and term.left is None]
    if len(planes) != 1 or not np.all(planes[0].scale):
        return None
    ratios = {
        variable: filled(term.scale / planes[0].scale, affine.size)
        for variable, term in affine.terms
        if variable > 0 and term.is_selection and term.width == 1
    }
    return {(variable, float(ratio[0])) for variable, ratio in ratios.items() if not np.ptp(ratio)}
