"""Models as a user might write them, each with optima that are often not unique."""

from typing import Annotated

import cvxpy as cp

from twinopt import (
    MarginClassifier,
    NoveltyDetector,
    Positive,
    Range,
    SphereClassifier,
    TwinClassifier,
)

Share = Annotated[float, Range(0, 1)]


def plane(block):
    return cp.Variable(block.features.shape[1], name="w"), cp.Variable(name="b")


def misses(samples, w, b, margin=1):
    return cp.pos(margin - cp.multiply(samples.y, samples.features @ w + b))


class AugmentedSVM(MarginClassifier):
    """`SVC`'s model, with the bias as the last entry of z."""

    C: Positive = 1.0

    def primal(self, samples):
        z = cp.Variable(samples.augmented.shape[1], name="z")
        hinge = cp.pos(1 - cp.multiply(samples.y, samples.augmented @ z))
        return cp.Problem(cp.Minimize(cp.sum_squares(z[:-1]) / 2 + self.C * samples.sum(hinge)))


class NuSVM(MarginClassifier):
    """The bias and the margin move together."""

    nu: Share = 0.5

    def primal(self, samples):
        (w, b), rho = plane(samples), cp.Variable(name="rho")
        loss = samples.average(misses(samples, w, b, rho))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 - self.nu * rho + loss))


class OneNormSVM(MarginClassifier):
    """A linear programme."""

    C: Positive = 1.0
    surface_only = True

    def primal(self, samples):
        w, b = plane(samples)
        return cp.Problem(cp.Minimize(cp.norm1(w) + self.C * samples.sum(misses(samples, w, b))))


class MaxNormSVM(OneNormSVM):
    """A linear programme with no block form."""

    def primal(self, samples):
        w, b = plane(samples)
        loss = samples.sum(misses(samples, w, b))
        return cp.Problem(cp.Minimize(cp.norm_inf(w) + self.C * loss))


class RobustSVM(MarginClassifier):
    """A cone problem: each row may lie anywhere in a ball."""

    C: Positive = 1.0

    def primal(self, samples):
        w, b = plane(samples)
        loss = samples.sum(misses(samples, w, b, 1 + cp.norm(w) / 20))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + self.C * loss))


class HuberSVM(MarginClassifier):
    """A smooth loss that is linear far from the margin."""

    C: Positive = 1.0

    def primal(self, samples):
        w, b = plane(samples)
        loss = samples.sum(cp.huber(misses(samples, w, b), 0.25))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + self.C * loss))


class MedianTwin(TwinClassifier):
    """Twin planes with absolute residuals, whose bias is a median."""

    C: Positive = 1.0

    def primal(self, own, other):
        w, b = plane(own)
        near = own.sum(cp.abs(own.features @ w + b))
        far = other.sum(cp.pos(1 + other.features @ w + b))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + self.C * (near + far)))


class Balls(SphereClassifier):
    """A ball about each class, which half of it may leave."""

    def primal(self, own, other):
        a, t = cp.Variable(own.features.shape[1], name="a"), cp.Variable(name="t")
        outside = cp.pos(own.squared_norms - 2 * (own.features @ a) - t)
        cost = cp.sum_squares(a) + t + 2 * own.average(outside)
        return cp.Problem(cp.Minimize(cost))


class OneClass(NoveltyDetector):
    """`OneClassSVM`'s model."""

    nu: Share = 0.5

    def primal(self, samples):
        w, rho = cp.Variable(samples.features.shape[1], name="w"), cp.Variable(name="rho")
        loss = samples.average(cp.pos(rho - samples.features @ w))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 - rho + loss / self.nu))


MODELS = [
    AugmentedSVM,
    NuSVM,
    OneNormSVM,
    MaxNormSVM,
    RobustSVM,
    HuberSVM,
    MedianTwin,
    Balls,
    OneClass,
]
