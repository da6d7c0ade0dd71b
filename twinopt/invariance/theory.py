"""The quantities of the consistency theory of Xu, Zhou and Huang (2024), worked out for TBSVM.

One plane minimises `mean loss + c ||f||^2`, which is TBSVM's objective divided by the number of
samples m, with `c = reg / (2 m)`. The bounds need the RKHS form, unit weights and fixed elements.
"""

import math
from dataclasses import dataclass

from twinopt.data.parameters import Count, NonNegative, Positive, check_parameters


@dataclass(frozen=True)
class StabilityBound:
    """What the theory promises of one plane of `TBSVM(C=C, reg=reg)`, whatever the data.

    Parameters
    ----------
    n_samples : int
    C, reg : float
        The plane's own: `C2` and `reg2` for a second plane that is set apart.
    kernel_bound : float
        The largest k(x, x), which is 1 for the RBF kernel.
    bias : bool
        A penalised bias, as TBSVM has, adds 1 to the kernel.
    """

    n_samples: Count
    C: Positive = 1.0
    reg: Positive = 1.0
    kernel_bound: NonNegative = 1.0
    bias: bool = True

    def __post_init__(self) -> None:
        check_parameters(self)

    @property
    def _c(self) -> float:
        return self.reg / (2 * self.n_samples)

    @property
    def kappa(self) -> float:
        """The greatest length of a feature vector."""
        return math.sqrt(self.kernel_bound + self.bias)

    @property
    def delta(self) -> float:
        """The plane's norm is at most this (Theorem 1), and so |f| is at most delta * kappa."""
        return math.sqrt(self.C / self._c)

    @property
    def lipschitz(self) -> float:
        """The loss's greatest slope, over the values that f can take."""
        return max(self.delta * self.kappa, self.C)

    @property
    def largest_loss(self) -> float:
        """The loss's greatest value, over the values that f can take."""
        reach = self.delta * self.kappa
        return max(reach**2 / 2, self.C * (1 + reach))

    @property
    def beta(self) -> float:
        """Replacing one training sample moves the loss at any point by at most this (Lemma 3)."""
        return 2 * (self.kappa * self.lipschitz) ** 2 / (self.n_samples * self._c)

    def concentration(self, epsilon: float) -> float:
        """Bound the chance that training loss and risk differ by over epsilon + beta (Lemma 4)."""
        if not epsilon >= 0:
            raise ValueError(f"epsilon must not be negative, not {epsilon!r}.")
        swing = self.n_samples * self.beta + self.largest_loss
        return min(1.0, 2 * math.exp(-(epsilon**2) * self.n_samples / (2 * swing**2)))


def reg_schedule(n_samples: int, power: float = 0.2, scale: float = 1.0) -> float:
    """The `reg` that makes c = scale * n_samples ** -power, under which TBSVM is consistent.

    Theorem 6 needs c -> 0 and m c^4 -> infinity, so no fixed `reg` will do. It also needs a
    universal kernel, and for the nearer plane to be Bayes' rule, `distance="raw"` and C = C2 <= 1.

    Parameters
    ----------
    n_samples : int
    power : float in (0, 1/4)
    scale : float
        Any positive factor. The theory is asymptotic and does not choose it.
    """
    if not 0 < power < 0.25:
        raise ValueError(f"power must be in (0, 0.25) for TBSVM to be consistent, not {power!r}.")
    if not (n_samples >= 1 and 0 < scale < math.inf):
        raise ValueError(f"n_samples and scale must be positive, not {n_samples!r} and {scale!r}.")
    return 2 * scale * n_samples ** (1 - power)
