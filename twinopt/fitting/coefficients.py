"""A fitted model's weights, laid out as scikit-learn's `SVC` has them."""

from typing import Any

import numpy as np

from twinopt.kernels.basis import Function


class Coefficients:
    """Each has a row for each function, in the order and with the sign of `plane_values`."""

    def _signed(self: Any) -> list[tuple[Function, float]]:
        pairs = self.signed_surfaces()
        return [(f, sign) for index, sign in pairs for f in self.surfaces_[index].functions]

    @property
    def intercept_(self) -> np.ndarray:
        """The bias of each function."""
        return np.array([sign * function.intercept for function, sign in self._signed()])

    @property
    def coef_(self: Any) -> np.ndarray:
        """The weights on the columns of X, under a linear kernel."""
        signed = self._signed()
        if not all(function.basis.is_linear for function, _ in signed):
            raise AttributeError("coef_ is only available with a linear kernel.")
        weights = np.zeros((len(signed), self.n_features_in_))
        for row, (function, sign) in zip(weights, signed, strict=True):
            lens = function.basis.lens
            if function.basis.kernel is None and lens.transform is None:
                row[slice(None) if lens.columns is None else lens.columns] = function.coefficients
            else:
                row[:] = function(np.eye(len(row))) - function(np.zeros((1, len(row))))
            row *= sign
        return weights

    def _expansions(self: Any) -> tuple[np.ndarray, np.ndarray]:
        (origin, codes), signed = self.training_rows_, self._signed()
        if any(f.dual is None or (f.dual[0] >= len(origin)).any() for f, _ in signed):
            raise AttributeError(
                "dual_coef_ and support_ need weights that are a combination of the rows given to "
                "fit. These are not: they lack a ridge, or use rows that the model embeds."
            )
        rows = np.unique(np.concatenate([function.dual[0] for function, _ in signed]))
        coefficients = np.zeros((len(signed), len(rows)))
        for line, (function, sign) in zip(coefficients, signed, strict=True):
            line[np.searchsorted(rows, function.dual[0])] = sign * function.dual[1]
        order = np.lexsort((origin[rows], np.where(codes[rows] < 0, codes.max() + 1, codes[rows])))
        return origin[rows[order]], coefficients[:, order]

    @property
    def support_(self) -> np.ndarray:
        """The positions in X of the rows that `dual_coef_` multiplies, class by class.

        For a twin plane they include its own class. Extra rows are numbered on from X's end.
        """
        self.require_fit()  # type: ignore[attr-defined]
        return self._expansions()[0]

    @property
    def dual_coef_(self) -> np.ndarray:
        """Each function's weight on k(x, x_i), for the rows i in `support_`."""
        self.require_fit()  # type: ignore[attr-defined]
        return self._expansions()[1]
