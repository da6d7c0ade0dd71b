"""What every strategy shares: a base model, whose sub-problems it plans as one fit."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from twinopt.data.parameters import check_parameters
from twinopt.data.training import as_group
from twinopt.families.binary import BinaryFamily, Planned
from twinopt.families.privileged import correcting_values
from twinopt.families.twin import PairRestClassifier


class Side(NamedTuple):
    """The classes that one sub-problem's surface is near, and those it is far from."""

    near: tuple
    far: tuple


@dataclass(repr=False, eq=False)
class Strategy(Planned):
    model: Any

    _sets_classes_in_pairs: ClassVar[bool] = False
    __metadata_request__fit = {"X_star": True}  # noqa: RUF012 - scikit-learn's protocol

    @property
    def family(self) -> BinaryFamily:
        if not isinstance(self.model, BinaryFamily):
            raise TypeError(
                f"The model of {type(self).__name__} must be an instance of a twinopt formulation "
                f"that sets classes against each other, such as TBSVM(), not {self.model!r}."
            )
        return self.model

    def check_parameters(self) -> None:
        super().check_parameters()
        check_parameters(self)
        if isinstance(self.model, PairRestClassifier) and not self._sets_classes_in_pairs:
            raise TypeError(
                f"{type(self.model).__name__} sets a pair of classes against the rest, and "
                f"{type(self).__name__} has no such pairs. Use it alone, or in a DAG."
            )

    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, X_star: Any = None, **data: Any
    ) -> Self:
        """Solve the sub-problems. If one cannot be certified, raise and keep the earlier fit.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 is a repeated row, and 0 a dropped one.
        X_star : array-like of shape (n_samples, n_privileged), optional
            Privileged features, for a model that takes them.
        **data
            The other arrays that the model declares.
        """
        return super().fit(X, y, sample_weight, X_star=X_star, **data)

    def _labels(self, codes: Any) -> tuple:
        return tuple(self.classes_[as_group(codes)].tolist())

    @property
    def sides_(self) -> list[Side]:
        """Each sub-problem's `near` and `far` classes."""
        self.require_fit()
        return [Side(self._labels(s.near), self._labels(s.far)) for s in self.surfaces_]

    def distances(self, X: Any) -> np.ndarray:
        """Each sample's distance from each sub-problem's surface, in the order of `sides_`."""
        return self.evaluate(X, lambda at: np.array([s.distance(at) for s in self.surfaces_]))

    def correcting_values(self, X_star: Any) -> np.ndarray:
        """As the model's own `correcting_values`, with sub-problems in the order of `sides_`."""
        if not self.uses_privileged:
            raise TypeError(f"{type(self.model).__name__} has no correcting functions.")
        return correcting_values(self, X_star)
