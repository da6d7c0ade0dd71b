"""Virtual support vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from twinopt.data.inputs import Inputs
from twinopt.data.parameters import check_parameters
from twinopt.fitting.subproblem import Subproblem
from twinopt.invariance.elements import (
    each_by_its_own,
    is_orthogonal_group,
    require_copies,
)
from twinopt.invariance.orbits import distinct_on, is_closed_on, representatives
from twinopt.invariance.wrapper import GroupWrapper
from twinopt.kernels.functions import Rows, stacked


def _if_model_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.model, method))


def _level_with(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The marked rows, and those of the same value: such rows may share a multiplier in any way."""
    levels, room = np.sort(values[marked]), 1e-9 * np.abs(values).max()
    return levels.searchsorted(values - room) < levels.searchsorted(values + room, "right")


@dataclass(repr=False, eq=False)
class VirtualSV(GroupWrapper):
    """Fit a model, transform its support vectors by every element of a group, and fit again.

    A support vector has a multiplier other than zero, as in `solutions_`; a class with none gives
    all its rows. A virtual row has its source's label, weight and other values. Unlabelled and
    extra rows are kept as they are.

    Source: Xu, Zhou and Huang (2024). Provenance: printed in prose.

    Parameters
    ----------
    model : classifier
        Any twinopt model or multiclass strategy.
    group : Group or list of functions
    originals : bool
        Keep the rows that are not support vectors, since they too pull on a twin plane. False
        refits on the virtual rows alone, as printed, and under a true group is exactly invariant.

    Attributes
    ----------
    model_ : classifier
        The second fit.
    support_ : ndarray of shape (n_support,)
        The positions in X of the first fit's support vectors.
    support_vectors_ : matrix of shape (n_support, n_features)
    virtual_vectors_ : matrix of shape (n_elements * n_support, n_features)
        All the support vectors under the identity, then under the next element, and so on. An
        element that only repeats an earlier one's rows adds none.
    certificate_ : Certificate
    """

    model: Any
    group: Any
    originals: bool = True

    def _with_virtual_rows(self, inputs: Inputs) -> Inputs:
        check_parameters(self)
        X, weights, first = inputs.X, inputs.weights, self._fitted(inputs)
        members = (inputs.y == first.classes_[:, None]) & (weights > 0)
        if self.family.resamples:  # its multipliers belong to other rows
            support = first.is_support(X, inputs.y) & (weights > 0)
        else:
            active = np.concatenate([record.active for record in first.solutions_])
            support = np.zeros(len(weights), bool)
            for values in first.plane_values(X).reshape(len(weights), -1).T:
                for rows in map(np.flatnonzero, members):
                    support[rows] |= _level_with(values[rows], np.isin(rows, active))
        support |= members[~(members & support).any(axis=1)].any(axis=0)
        self.support_ = np.flatnonzero(support)
        self.support_vectors_ = X[self.support_]
        require_copies(2 * len(self._elements), self.support_vectors_)
        self._makers = distinct_on(self._elements, self.support_vectors_)
        self._is_invariant = not self.originals and (
            is_orthogonal_group(self._elements, X.shape[1])
            or is_closed_on(self._elements, self.support_vectors_)
        )

        unlabelled = ~members.any(axis=0)
        kept = np.flatnonzero(~support & (unlabelled | self.originals))
        source = np.concatenate([kept, np.tile(self.support_, len(self._makers))])
        return inputs.taken(source)._replace(X=stacked([X[kept], self.virtual_vectors_]))

    def _fitted(self, inputs: Inputs) -> Any:
        model = clone(self.model)
        return model.fit_training_set(model.training_set(inputs))

    def _fit(self, inputs: Inputs) -> None:
        self.model_ = self._fitted(self._with_virtual_rows(inputs))

    def _problems(self, inputs: Inputs) -> list[Subproblem]:
        model = clone(self.model)
        return model.problems_of(model.training_set(self._with_virtual_rows(inputs)))

    @property
    def virtual_vectors_(self) -> Rows:
        return stacked([element(self.support_vectors_) for element in self._makers])

    def _ask(self, method: str, X: Any, *more: Any) -> np.ndarray:
        X = self._samples(X)
        if self._is_invariant:
            # Symmetric rows are not enough: landmarks, unlabelled rows and the choice among
            # several optima can each break the symmetry. So all copies are answered through one.
            X = each_by_its_own(self._elements, representatives(self._elements, X), X)
        return getattr(self.model_, method)(X, *more)

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, positive for `classes_[1]`. For more, one score per class."""
        return self._ask("decision_function", X)

    def is_support(self, X: Any, y: Any) -> np.ndarray:
        """Which labelled rows are on a margin of the second fit, or on its wrong side."""
        return self._ask("is_support", X, y)

    @_if_model_has("plane_values")
    def plane_values(self, X: Any) -> np.ndarray:
        """The signed f_k(x) of the second fit."""
        return self._ask("plane_values", X)

    @_if_model_has("correcting_values")
    def correcting_values(self, X_star: Any) -> np.ndarray:
        """The second fit's correcting functions."""
        self.require_fit()
        return self.model_.correcting_values(X_star)
