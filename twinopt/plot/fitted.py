"""The twinopt fit inside a pipeline, a search or a wrapper."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


class Fitted:
    """`core` is the innermost estimator, and `inputs` gives the rows as it receives them."""

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self.transforms = []
        while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
            if isinstance(model, Pipeline):
                self.transforms += [model[:-1]] * (len(model) > 1)
                model = model[-1]
            else:
                model = model.best_estimator_
        self.estimator, self.core = model, getattr(model, "model_", model)

    def inputs(self, X: Any) -> Any:
        for transform in self.transforms:
            X = transform.transform(X)
        named = hasattr(self.core, "feature_names_in_")
        return X.to_numpy() if hasattr(X, "columns") and not named else X

    def evaluate(self, X: Any, function: Any) -> np.ndarray:
        """A function of `Points`, with a row per sample."""
        return self.core.evaluate(self.inputs(X), function)

    def refusal(self, lack: str) -> TypeError:
        return TypeError(f"{type(self.estimator).__name__} has no {lack} to draw.")
