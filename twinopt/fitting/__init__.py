"""`Family`, the scikit-learn contract, and the way from a sub-problem to a fitted record."""
