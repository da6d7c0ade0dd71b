"""The kernel's parameters, which a formulation sees only through its blocks."""

from typing import Any, TypeVar

from twinopt.errors import FormulationError

KERNEL_PARAMETERS = frozenset({"gamma", "degree", "coef0"})

Model = TypeVar("Model")


class KernelParameter:
    """The default of such a parameter, in its class. A model's own value comes before it."""

    def __init__(self, name: str, default: Any) -> None:
        self.name, self.default = name, default

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self.default
        raise FormulationError(
            f"{type(model).__name__} reads `{self.name}` to state its problem, but that is a "
            "parameter of the kernel and would change it too. Give your own parameter another name."
        )


def without_kernel_parameters(model: Model) -> Model:
    """The copy of a model that states a problem. Reading a kernel's parameter from it raises."""
    stating = object.__new__(type(model))
    stating.__dict__ = state = vars(model).copy()
    for name in KERNEL_PARAMETERS:
        state.pop(name, None)
    return stating
