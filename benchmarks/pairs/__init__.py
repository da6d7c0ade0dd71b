"""Primal-dual pairs in the styles of many authors, each with three slips."""
