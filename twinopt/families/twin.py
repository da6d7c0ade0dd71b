"""The families with one plane per class: twin planes, pair-and-rest, and all-versus-one."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from twinopt.data.parameters import Range
from twinopt.data.samples import Samples
from twinopt.data.training import as_group
from twinopt.families.binary import BinaryFamily, Plan, all_pairs, all_vs_one
from twinopt.families.rules import Nearest, ThreeWayVoting, Voting
from twinopt.families.surfaces import NEGLIGIBLE, BandedPlane, Plane, margin_of
from twinopt.fitting.classifier import Rule
from twinopt.fitting.solution import Solution
from twinopt.kernels.basis import over_points

_SOLVER_NOISE = 1e-7


class TwinClassifier(BinaryFamily):
    """The family of twin planes: `primal(self, own, other)` states one plane.

    The plane is f(x) = w'x + b, held in a variable named "z", or in "w" and "b". It lies near
    `own` and has `other` at f <= -1. The first plane belongs to the positive class, `classes_[1]`,
    and the second is its mirror image. A sample goes to the nearer plane. More than two classes
    go one-versus-one. On the second side, an optional parameter `p2` replaces `p`.

    Parameters
    ----------
    distance : "auto", "normalized" or "raw"
        |f(x)| / ||w|| or |f(x)|. "auto" is "normalized" unless the kernel is indefinite, or
        three or more planes are compared at once.
    """

    distance: Literal["auto", "normalized", "raw"] = "auto"

    far_side: ClassVar[float] = -1.0

    def add_pair(self, plan: Plan, negative: Any, positive: Any) -> Rule:
        (second, _), first = super().add_pair(plan, negative, positive).signed
        return self.own_rule(Nearest([(second, -1.0), first]), 2)

    def read_surface(self, *solutions: Solution) -> Plane:
        (solution,), functions, units = solutions, [], []
        spaces = {space.basis: space for space in solution.blocks[0].scope.spaces.values()}
        for function in self.read_functions(solution):
            space, level = spaces[function.basis], abs(function.intercept)
            noise = _SOLVER_NOISE * max(level, self.surface_only)  # a 1-norm can zero the bias too
            if function.norm * space.radius < noise:
                # w is zero, and its rounding must not decide between two flat planes.
                level = float(f"{function.intercept:.6g}") * (level > noise)
                function = replace(function.scaled(0.0), intercept=level)
            divided = self.distance == "normalized" or (self.distance == "auto" and space.definite)
            units.append(max(function.norm, NEGLIGIBLE / space.radius) if divided else 1.0)
            functions.append(function)
        return Plane(functions, units, self.far_side, margin_of(solution))

    def plane_values(self, X: Any) -> np.ndarray:
        """The signed f_k(x), with column k for `classes_[k]`.

        Both of a pair's planes rise towards its later class: the margins are at -1 for that
        class's plane and at +1 for the other's. With more than two classes and a plane pair for
        each two, the shape is (n_samples, n_pairs, 2), in the order of `itertools.combinations`.
        """
        values = super().plane_values(X)
        by_pairs = isinstance(self.rule_, Voting)
        return values.reshape(len(values), len(self.rule_.pairs), -1) if by_pairs else values  # type: ignore[union-attr]


class PairRestClassifier(TwinClassifier):
    """One-versus-one-versus-rest: `primal(self, own, other, rest)` states one plane of a pair.

    `rest` holds all remaining classes, at f <= -1 + epsilon; it is empty for two classes. A plane
    claims a sample if f > -1 + epsilon, and a pair in which neither does abstains.

    Parameters
    ----------
    epsilon : float in (0, 1)
    """

    epsilon: Annotated[float, Range(0, 1)] = 0.1

    def side_blocks(self, plan: Plan, near: Any, far: Any) -> tuple[Samples, ...]:
        return tuple(map(plan.samples.of_classes, (near, far, plan.others(*as_group(near, far)))))

    def arrange(self, plan: Plan) -> Rule:
        pairs, classes = all_pairs(self, plan), len(plan.codes)
        if classes == 2 or self.decides:
            return pairs[0, 1] if classes == 2 else Voting(classes, pairs)
        return ThreeWayVoting(classes, pairs, self.epsilon)


class AllVsOneFamily(BinaryFamily):
    """The families whose one surface for each class is near all the others."""

    def side_blocks(self, plan: Plan, near: Any, far: Any) -> tuple[Samples, ...]:
        return super().side_blocks(plan, far, near)

    def arrange(self, plan: Plan) -> Rule:
        return all_vs_one(self, plan)


class AllVsOneClassifier(AllVsOneFamily, TwinClassifier):
    """One surface per class: `primal(self, own, rest)` states the plane of one class.

    The plane lies near `rest` and has `own` at f >= 1. A sample goes to the farthest plane.
    If the model sets `banded`, each plane keeps the range of its class's training distances, and
    planes whose range holds the sample come first.
    """

    far_side: ClassVar[float] = 1.0
    banded: ClassVar[bool] = False

    def read_surface(self, *solutions: Solution) -> Plane:
        plane, own = super().read_surface(*solutions), solutions[0].blocks[0]
        if not self.banded:
            return plane
        plane.tasks = own.training.tasks
        distances = over_points(plane.functions, own.X, plane.distance)
        band = distances.min(), distances.max()
        return BandedPlane(plane.functions, plane.units, plane.far_side, plane.margin, *band)
