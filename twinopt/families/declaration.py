"""Slips in a formulation that would give another model than its author meant, without an error."""

from dataclasses import Field
from typing import Any

import numpy as np

from twinopt.blocks import Program
from twinopt.blocks.affine import Affine, filled
from twinopt.errors import FormulationError
from twinopt.families.kernel_parameters import KERNEL_PARAMETERS, KernelParameter
from twinopt.families.preparation import recorded


def check_class(cls: Any) -> None:
    """Refuse a constructor, and set up what watches the class's methods when they run."""
    if "__init__" in vars(cls):
        raise FormulationError(
            f"{cls.__name__} must not define __init__. Declare each parameter as an annotated "
            "field, as in `C: float = 1.0`."
        )
    for name in KERNEL_PARAMETERS & vars(cls).keys():
        if not isinstance(default := vars(cls)[name], Field):
            setattr(cls, name, KernelParameter(name, default))
    owners = [base for base in cls.__mro__ if "prepare" in vars(base)]
    # The last is the default, which prepares nothing. A plain mixin has not been through here.
    if len(owners) > 1 and (owners[0] is cls or not issubclass(owners[0], owners[-1])):
        cls.prepare = recorded(cls.prepare)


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
        if (name == "b" and gain != 1) or "b" not in names:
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
