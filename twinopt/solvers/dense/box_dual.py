"""The one problem that the dense solver knows."""

from typing import NamedTuple

import numpy as np

from twinopt.blocks.losses import Rows
from twinopt.solvers.dense.hessian import Hessian


class BoxDual(NamedTuple):
    """The dual whose rows' values are `u = offset - hessian @ a + matrix @ x`.

    Stationarity in x reads `x + linear + matrix.T @ a = 0` for its first `rank` entries, and the
    same without x, which is an equality on a, for the rest.
    """

    hessian: Hessian
    matrix: np.ndarray
    rank: int
    linear: np.ndarray
    rows: Rows
    constant: float
    unit: float  # the scale of u


Iterate = tuple[np.ndarray, np.ndarray]  # a and x
