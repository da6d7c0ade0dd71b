"""The families with one shape per class: twin planes, pair-and-rest, and all-versus-one."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from twinopt.families.binary import BinaryFormulation, all_pairs, all_vs_one, others
from twinopt.families.formulation import Formulation
from twinopt.families.parameters import Range, second_sides
from twinopt.families.plan import Plan, Task, over_points
from twinopt.families.rules import Nearest, Rule, ThreeWayVoting, Voting
from twinopt.families.samples import Samples, as_group
from twinopt.families.shapes import NEGLIGIBLE, BandedPlane, Plane, affine_function, margin_of
from twinopt.families.subproblem import Subproblem
from twinopt.kernels.basis import Function, Points

_SOLVER_NOISE = 1e-7


class TwinFormulation(BinaryFormulation):
    """One problem per side, written once. An optional `p2` replaces `p` on the second side."""

    def _on_side(self, second: bool) -> Formulation:
        twins = second_sides(type(self))
        set_apart = [name for name in twins if second and getattr(self, name) is not None]
        return self._with(**dict.fromkeys(twins), **{n[:-1]: getattr(self, n) for n in set_apart})

    def _blocks(self, plan: Plan, near: Any, far: Any) -> tuple[Samples, ...]:
        scope, rows_of = plan.scope(near, far), plan.data.rows_of
        return Samples(scope, rows_of(near), "AH"), Samples(scope, rows_of(far), "BG")

    def _side(self, plan: Plan, near: Any, far: Any, second: bool = False) -> int:
        name = f"{plan.data.name_of(near)} against {plan.data.name_of(far)}"
        return plan.add(Task(self._on_side(second), self._blocks(plan, near, far), name, near, far))


class TwinClassifier(TwinFormulation):
    """The family of twin planes: `primal(self, own, other)` states one plane.

    The plane is f(x) = w'x + b, held in a variable named "z", or in "w" and "b". It lies near
    `own` and has `other` at f <= -1. The first plane belongs to the positive class, `classes_[1]`,
    and the second is its mirror image. A sample goes to the nearer plane. More than two classes
    go one-versus-one.

    Parameters
    ----------
    distance : "auto", "normalized" or "raw"
        |f(x)| / ||w|| or |f(x)|. "auto" is "normalized" unless the kernel is indefinite, or
        three or more planes are compared at once.
    """

    distance: Literal["auto", "normalized", "raw"] = "auto"

    far_side: ClassVar[float] = -1.0

    def _shape(self, stages: list[Subproblem]) -> Plane:
        space, solution = stages[-1].arguments[0].scope.space, stages[-1].solution
        function, unit = affine_function(space, solution), 1.0
        level = abs(function.intercept)
        noise = _SOLVER_NOISE * max(level, self.surface_only)  # a 1-norm can make the bias zero too
        if function.norm * space.radius < noise:
            # w is zero, and its rounding must not decide between two flat planes.
            level = float(f"{function.intercept:.6g}") * (level > noise)
            function = Function(function.support, 0 * function.coefficients, level, 0.0)
        if self.distance == "normalized" or (self.distance == "auto" and space.definite):
            unit = max(function.norm, NEGLIGIBLE / space.radius)  # w = 0 can be optimal
        return Plane([function], unit, self.far_side, margin=margin_of(solution))

    def plane_values(self, X: Any) -> np.ndarray:
        """The signed f_k(x), with column k for `classes_[k]`.

        Both of a pair's planes rise towards its later class: the margins are at -1 for that
        class's plane and at +1 for the other's. With more than two classes and a plane pair for
        each two, the shape is (n_samples, n_pairs, 2), in the order of `itertools.combinations`.
        """
        return self._evaluate(X, lambda points: self._plane_values(self._rule, points))

    def _plane_values(self, rule: Any, points: Points) -> np.ndarray:
        if isinstance(rule, Voting):
            return np.stack([self._plane_values(pair, points) for pair in rule.pairs.values()], 1)
        values = np.array([self._shapes[index].values(points) for index in rule.shapes])
        return values * [[-1], [1]] if type(rule) is Nearest else values


class PairRestClassifier(TwinClassifier):
    """One-versus-one-versus-rest: `primal(self, own, other, rest)` states one plane of a pair.

    `rest` holds all remaining classes, at f <= -1 + epsilon; it is empty for two classes. A plane
    claims a sample if f > -1 + epsilon, and a pair in which neither does abstains.

    Parameters
    ----------
    epsilon : float in (0, 1)
    """

    epsilon: Annotated[float, Range(0, 1)] = 0.1

    def _blocks(self, plan: Plan, near: Any, far: Any) -> tuple[Samples, ...]:
        rest = others(plan, *as_group(near, far))
        scope = plan.scope(near, far, rest)
        return tuple(
            Samples(scope, plan.data.rows_of(group), letters)
            for group, letters in ((near, "AH"), (far, "BG"), (rest, "RM"))
        )

    def _plan(self, plan: Plan) -> Rule:
        pairs = all_pairs(self, plan)
        classes = len(plan.data.classes)
        return pairs[0, 1] if classes == 2 else ThreeWayVoting(classes, pairs, self.epsilon)


class AllVsOneFormulation(TwinFormulation):
    def _blocks(self, plan: Plan, near: Any, far: Any) -> tuple[Samples, ...]:
        return super()._blocks(plan, far, near)

    def _plan(self, plan: Plan) -> Rule:
        return all_vs_one(self, plan)


class AllVsOneClassifier(AllVsOneFormulation, TwinClassifier):
    """One surface per class: `primal(self, own, rest)` states the plane of one class.

    The plane lies near `rest` and has `own` at f >= 1. A sample goes to the farthest plane.
    If the model sets `banded`, each plane keeps the range of its class's training distances, and
    planes whose range holds the sample come first.
    """

    far_side: ClassVar[float] = 1.0
    banded: ClassVar[bool] = False

    def _shape(self, stages: list[Subproblem]) -> Plane:
        plane, own = super()._shape(stages), stages[-1].arguments[0]
        if not self.banded:
            return plane
        distances = over_points(own.scope.space.basis, own.scope.data.X[own.rows], plane.distance)
        band = distances.min(), distances.max()
        return BandedPlane(plane.functions, plane.unit, plane.far_side, *band, margin=plane.margin)
