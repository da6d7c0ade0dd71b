"""From the value of a variable to a function of new samples."""

import math
from typing import Any

import numpy as np

from twinopt.blocks import Features
from twinopt.errors import FormulationError
from twinopt.kernels.basis import Function
from twinopt.kernels.spaces import Space

_NORM_ACCURACY = 1e-4
_VISIBLE = 1e-4  # a plane that moves by less is not worth factoring a kernel for


def length_of(weights: Any) -> float:
    """||w||, without the bias of a vector of `augmented`."""
    if not isinstance(weights, Features):
        return float(np.linalg.norm(weights))
    space, coefficients = weights.space, weights.coefficients
    values = (weights.on_rows - weights.map.augmented * coefficients.sum())[space.span]
    squared = coefficients[space.span] @ values
    # Under a huge kernel, c'Kc can be lost in rounding though Kc is not. The features then tell.
    rounding = np.finfo(float).eps * (coefficients @ coefficients) * space.radius**2
    if rounding > _NORM_ACCURACY * squared and np.abs(values).max() > _VISIBLE:
        return float(np.linalg.norm(space.combine(coefficients)))
    return math.sqrt(max(squared, 0))


def function_of(
    space: Space, parts: list[Any], intercept: Any, name: str, augmented: bool = False
) -> Function:
    """The function whose weights are these parts' sum. If `augmented`, each ends in a bias."""
    size = space.dimension + augmented
    if any(math.prod(part.shape) != size for part in parts) or np.size(intercept) != 1:
        matrix = "augmented" if augmented else "features"
        raise FormulationError(
            f"The variable {name} has shape {parts[0].shape}. It needs {size} entries, one per "
            f"column of `{matrix}`, and a bias must be a scalar."
        )
    parts = [part if part.ndim == 1 else np.ravel(part) for part in parts]
    intercept = float(np.asarray(intercept).item())
    # A lone z keeps its values on the rows, which the certificate has worked out.
    whole = len(parts) == 1 and isinstance(parts[0], Features) and parts[0].map.augmented
    if augmented:
        intercept += sum(z[-1] for z in parts)
        parts = parts if whole else [z[:-1] for z in parts]
    weights = sum(parts[1:], parts[0])
    if isinstance(weights, Features) and weights.map.augmented == (augmented and whole):
        return space.expansion(weights.coefficients, float(intercept), length_of(weights))
    return space.function(np.asarray(weights), float(intercept))
