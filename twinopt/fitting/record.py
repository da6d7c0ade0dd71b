"""What a fitted model keeps of a solution: numbers only, and no kernel matrix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from twinopt.blocks.lazy import Lazy
from twinopt.fitting.functions import function_of
from twinopt.fitting.solution import Solution
from twinopt.kernels.basis import Function
from twinopt.solvers import Certificate


@dataclass(frozen=True, eq=False)
class Record:
    """One entry of `solutions_`. `record["xi"]` is short for `record.variables["xi"]`.

    Attributes
    ----------
    name : str
    variables : dict
        The primal's variables by name. Weights in a kernel's space, which has no coordinates of
        its own, are given as a `Function`, or as a list of them for a matrix.
    multipliers : dict
        By the constraints' labels. An inactive constraint's multiplier is exactly zero.
    rows : tuple of ndarray
        Each block's positions in X.
    active : ndarray
        The positions in X of the support vectors: the rows with a multiplier other than zero, in a
        loss that is neither a square nor linear.
    certificate : Certificate
    history : tuple of float
        The objective of each pass, this one last.
    surface : int
        Its surface's place in `surfaces_`. Several stages may share one.
    """

    name: str
    variables: dict[str, Any] = field(repr=False)
    multipliers: dict[str, np.ndarray] = field(repr=False)
    rows: tuple[np.ndarray, ...] = field(repr=False)
    active: np.ndarray = field(repr=False)
    certificate: Certificate
    history: tuple[float, ...]
    surface: int = 0

    def __getitem__(self, name: str) -> Any:
        return self.variables[name]

    @property
    def functions(self) -> list[Function]:
        values = (v if isinstance(v, list) else [v] for v in self.variables.values())
        return [entry for value in values for entry in value if isinstance(entry, Function)]


def record_of(solution: Solution, surface: int) -> Record:
    weights, training = solution.prices.weights, solution.blocks[0].training
    variables, active = dict(solution), np.zeros(len(training.codes), bool)
    for name, value in variables.items():
        held = weights.get(name)
        if held and held.space.basis.lens.source == "X":
            active |= held.active
        if (
            held
            and not held.space.has_coordinates
            and len(value) == held.space.dimension + held.augmented
        ):
            columns = [value] if value.ndim == 1 else [value[:, k] for k in range(value.shape[1])]
            functions = [function_of(held.space, [w], 0.0, name, held.augmented) for w in columns]
            variables[name] = functions[0] if value.ndim == 1 else functions
        elif isinstance(value, Lazy):
            variables[name] = np.asarray(value)
    positions = np.sort(training.origin[active & (training.codes >= 0)])
    numbers = (variables, solution.multipliers, solution.rows, positions)
    return Record(solution.name, *numbers, solution.certificate, solution.history, surface)


def expand(function: Function, solution: Solution) -> None:
    """Write the function's weights as a combination of rows, if they are one."""
    weights, basis = solution.prices.weights, function.basis
    parts = [
        gain * (held.coefficients if column is None else held.coefficients[:, column])
        for name, column, gain in function.terms
        if (held := weights.get(name)) and held.coefficients is not None
    ]
    if parts and len(parts) == len(function.terms) and not basis.own_features:
        total = sum(parts[1:], parts[0])
        function.dual = (rows := np.flatnonzero(total)), total[rows]
    elif basis.members is not None:
        used = np.flatnonzero(function.coefficients)
        function.dual = basis.members[function.support[used]], function.coefficients[used]
