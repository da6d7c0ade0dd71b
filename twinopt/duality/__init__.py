"""Deriving the dual of a cvxpy problem."""
