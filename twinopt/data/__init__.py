"""What a model declares and is given: parameters, targets, weights, views, row sets and blocks."""
