"""Privileged information, for a formulation of any family."""

from typing import Any, ClassVar, Literal, Self

import numpy as np

from twinopt.families.columns import space_columns
from twinopt.families.formulation import Formulation
from twinopt.families.inputs import Inputs
from twinopt.families.parameters import NonNegative, annotations
from twinopt.families.privileged import (
    PrivilegedSpace,
    of_space,
    present_rows,
    privileged_space,
)
from twinopt.families.samples import Samples
from twinopt.families.shapes import function_of
from twinopt.families.subproblem import Subproblem
from twinopt.kernels.basis import Function
from twinopt.kernels.functions import KernelSettings

_Gamma = NonNegative | Literal["scale", "auto"]


class WithPrivileged(Formulation):
    """List this before a family, and `fit` takes `X_star`, which blocks offer as `.privileged`.

    Parameters
    ----------
    spaces : list of lists, optional
        Each space's columns of `X_star`, as positions or names. An integer is a name if a
        DataFrame's columns are named by numbers. By default all columns are one space. With `[]`
        there is none, and no `X_star` is needed.
    kernel_star, gamma_star
        The privileged kernel and its gamma: one value, or one per space. The kernel defaults to
        `kernel` where that is "linear", and otherwise to "rbf".
    scale_star : bool, optional
        Standardise each space on the training rows, so that nothing leaks across folds. If it is
        not set, the spaces are scaled only by a `compare` that scales X.
    """

    spaces: Any = None
    kernel_star: Any = None
    gamma_star: _Gamma | list[_Gamma] = "scale"
    scale_star: bool | None = None

    uses_privileged: ClassVar[bool] = True
    __metadata_request__fit = {"X_star": True}  # noqa: RUF012 - scikit-learn's protocol

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, X_star: Any = None) -> Self:
        """Fit, with privileged features that prediction will not need.

        Parameters
        ----------
        X, y, sample_weight
            As for any model.
        X_star : array-like or DataFrame of shape (n_samples, n_privileged)
            NaN throughout a space's columns marks a row that lacks that space.
        """
        return self._fit(X, y, sample_weight, X_star)

    def correcting_values(self, X_star: Any) -> np.ndarray:
        """Each space's correcting function, NaN where a row lacks the space.

        The shape is (n_samples, n_spaces), or (n_samples, n_problems, n_spaces) if the fit had
        several sub-problems, in the order of `problems`.
        """
        return self._correcting_values(X_star)

    def _space_columns(self, names: list[Any] | None, width: int) -> list[np.ndarray]:
        return space_columns(self.spaces, names, width)

    def _privileged_spaces(self, inputs: Inputs, kept: np.ndarray) -> list[PrivilegedSpace]:
        if self.spaces is not None and len(self.spaces) == 0:
            return []
        if inputs.X_star is None:
            raise ValueError(
                f"{type(self).__name__} needs its privileged features: fit(X, y, X_star=...). "
                "To fit without any, set spaces=[]."
            )
        layout = self._space_columns(inputs.star_names, inputs.X_star.shape[1])
        for name, hint in annotations(type(self)).items():
            value = getattr(self, name)
            per_space = name == "kernel_star" or "list[" in str(hint)
            if (
                per_space
                and isinstance(value, list | tuple | np.ndarray)
                and len(value) != len(layout)
            ):
                raise ValueError(f"{name} has {len(value)} values for {len(layout)} spaces.")
        spaces = []
        for number, columns in enumerate(layout, 1):
            present_rows(
                inputs.X_star, columns, number
            )  # names a faulty row as the user numbers it
            kernel = of_space(self.kernel_star, number) or (
                "linear" if self.kernel == "linear" else "rbf"
            )
            settings = KernelSettings(
                kernel, of_space(self.gamma_star, number), self.degree, self.coef0
            )
            spaces.append(
                privileged_space(
                    *(inputs.X_star[kept], columns, number, inputs.weights[kept]),
                    *(settings, self.n_components, bool(self.scale_star)),
                )
            )
        return [space for space in spaces if space]

    def _corrections(self, stage: Subproblem) -> dict[int, Function]:
        solution = stage.solution
        blocks = [block for block in stage.arguments if isinstance(block, Samples)]
        return {
            part.number: function_of(
                part.space, solution[name], solution.get(f"b_star_{part.number}", 0.0), name
            )
            for block in blocks
            for part in block.privileged
            if (name := f"w_star_{part.number}") in solution
        }
