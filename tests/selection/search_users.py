"""Models, steps and scorers as users write them, each of which could upset a shared fit."""

import cvxpy as cp
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline

import twinopt
from twinopt.formulations import TBSVM
from twinopt.kernels.functions import Gaussian, KernelBuilder
from twinopt.multiclass import OneVsOne


class Ridge(twinopt.TwinClassifier):
    C: twinopt.Positive = 1.0

    def strength(self, own):
        return 1.0

    def primal(self, own, other):
        z = cp.Variable(own.augmented.shape[1], name="z")
        loss = other.sum_squares(1 + other.augmented @ z)
        ridge = self.strength(own) * cp.sum_squares(z)
        return cp.Problem(cp.Minimize(own.sum_squares(own.augmented @ z) + ridge + self.C * loss))


class RidgeFromKernelParameters(Ridge):
    def strength(self, own):
        return 10.0 ** (3 * self.coef0)


class RidgeFromRows(Ridge):
    def strength(self, own):
        return 30 * float(abs(own.X).max()) ** -3


class RidgeFromGram(Ridge):
    def strength(self, own):
        try:
            return 100 * own.gram().mean() ** 2 + 1e-3
        except Exception:
            return 1.0


class RidgeLeftByPrepare(Ridge):
    level = 1.0

    def prepare(self, own, other):
        self.level = 100 * other.gram().mean() ** 2 + 1e-3
        return own, other

    def strength(self, own):
        return self.level


class RidgeByType(Ridge):
    """Like scikit-learn, it takes an integer for a count and a float for a share."""

    def strength(self, own):
        return 300.0 if isinstance(self.C, int) else 0.01


class Shifted(TBSVM):
    def decision_function(self, X):
        scores = super().decision_function(X)
        return scores + self.C * (1 if scores.ndim == 1 else np.arange(scores.shape[1])) / 10


class Tied(TBSVM):
    def set_params(self, **parameters):
        if "C" in parameters:
            parameters["reg"] = 30 / parameters["C"]
        return super().set_params(**parameters)


class Derived(TBSVM):
    def __post_init__(self):
        self.floor = self.C

    def score(self, X, y):
        return super().score(X, y) - self.floor / 100


class Contrary:
    def predict(self, X):
        return super().predict(X)[:: -1 if self.C > 1 else 1]


class Mixed(Contrary, TBSVM):
    pass


class OwnStrategy(OneVsOne):
    def predict(self, X):
        return np.roll(super().predict(X), self.model.C > 1)


class Wrapper(ClassifierMixin, BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, X, y, sample_weight=None):
        self.model_ = clone(self.model).fit(X, y, sample_weight)  # and it returns nothing
        self.classes_ = self.model_.classes_

    def predict(self, X):
        return self.model_.predict(X)


class HalfPipeline(Pipeline):
    def fit(self, X, y, **arguments):
        super().fit(X, y, **arguments)
        self.steps[-1][1].fit(self[:-1].transform(X)[::2], np.asarray(y)[::2])
        return self


class InPlace(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        if isinstance(X, np.ndarray):
            X += 0.5
        return X


class WidthFromData(KernelBuilder):
    def build(self, settings, X, weights):
        return Gaussian(float(abs(X[:3]).max()) ** -4)


def plain_function(model, X, y):
    return np.mean(model.predict(X) == np.asarray(y))


def weighted_function(model, X, y, sample_weight=None):
    return np.average(model.predict(X) == np.asarray(y), weights=sample_weight)


def unweighted_metric(truth, predicted):
    return np.mean(np.asarray(truth) == predicted)


def sometimes_undefined(model, X, y):
    score = plain_function(model, X, y)
    if round(score * len(y)) % 3 == 0:
        raise ArithmeticError("undefined")
    return np.float32(score)


def several_at_once(model, X, y):
    return {"main": plain_function(model, X, y), "rows": len(y)}


def meddling(model, X, y):
    score = plain_function(model, X, y)
    if isinstance(model, Pipeline) and hasattr(model[0], "scale_"):
        model[0].scale_ *= 3
    return score
