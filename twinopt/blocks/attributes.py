"""Bounds given as variable attributes, as constraints: cvxpy gives attributes no multipliers."""

from typing import Any

import cvxpy as cp
import numpy as np

SIGN_ATTRIBUTES = ("nonneg", "pos", "nonpos", "neg")


def attributes_of(variable: cp.Variable) -> set[str]:
    return {name for name, set_to in variable.attributes.items() if set_to not in (None, False)}


def only_bounded(variable: cp.Variable) -> bool:
    return attributes_of(variable) <= {"bounds", *SIGN_ATTRIBUTES}


def bound_constraints(variable: cp.Variable, stand_in: cp.Variable) -> list[cp.Constraint]:
    """The variable's bounds put on `stand_in`, labelled `name_lower` and `name_upper`."""
    present = attributes_of(variable)
    limits: list[tuple[str, Any]] = [("lower", 0.0)] * bool(present & {"nonneg", "pos"})
    limits += [("upper", 0.0)] * bool(present & {"nonpos", "neg"})
    if "bounds" in present:
        limits += zip(("lower", "upper"), variable.attributes["bounds"], strict=True)
    constraints = []
    for side, limit in limits:
        bounded = stand_in
        if not isinstance(limit, cp.Expression):
            finite = np.isfinite(limit)
            if not finite.any():
                continue
            if not finite.all():
                bounded, limit = stand_in[finite], limit[finite]
        constraint = bounded >= limit if side == "lower" else bounded <= limit
        constraints.append(constraint.set_label(f"{variable.name()}_{side}"))
    return constraints


class _Unbounded(cp.Variable):
    """A variable without its attributes. It keeps its sign, on which convexity may rest."""

    def __init__(self, variable: cp.Variable) -> None:
        self.signs = variable.is_nonneg(), variable.is_nonpos()
        super().__init__(variable.shape, variable.name(), var_id=variable.id)

    def is_nonneg(self) -> bool:
        return self.signs[0]

    def is_nonpos(self) -> bool:
        return self.signs[1]


def with_explicit_bounds(problem: cp.Problem) -> cp.Problem:
    """The same problem, with the same ids, whose last constraints are its variables' bounds."""
    plain = {
        variable: _Unbounded(variable)
        for variable in problem.variables()
        if attributes_of(variable) and only_bounded(variable)
    }
    if not plain:
        return problem
    swaps = {id(variable): stand_in for variable, stand_in in plain.items()}
    constraints = [old.tree_copy(swaps).set_label(old.label) for old in problem.constraints]
    for variable, stand_in in plain.items():
        constraints += bound_constraints(variable, stand_in)
    return cp.Problem(problem.objective.tree_copy(swaps), constraints)
