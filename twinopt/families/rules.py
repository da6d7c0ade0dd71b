"""How a fit turns distances into classes. A rule scores its options; the highest wins."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from twinopt.families.shapes import Shape
from twinopt.kernels.basis import Points

_SOLVER_NOISE, _ROUNDING = 1e-6, 1e-9


class Rule(Protocol):
    def scores(self, shapes: list[Shape], points: Points) -> np.ndarray:
        """One row per option. With two options, each is minus a distance."""


@dataclass
class Nearest:
    shapes: list[int]

    sign: ClassVar[float] = -1.0

    def scores(self, shapes: list[Shape], points: Points) -> np.ndarray:
        scores = self.sign * np.array([shapes[index].distance(points) for index in self.shapes])
        noise = _ROUNDING if len(scores) == 2 else _SOLVER_NOISE
        # Classes that cannot be split off get one flat plane, and noise must not choose among them.
        best = scores.max(axis=0)
        return np.where(best - scores <= noise * np.abs(best), best, scores)


class Farthest(Nearest):
    sign: ClassVar[float] = 1.0


@dataclass
class Sign:
    shape: int

    def scores(self, shapes: list[Shape], points: Points) -> np.ndarray:
        values = shapes[self.shape].values(points)
        return -np.logaddexp(0, [values, -values])


@dataclass
class Voting:
    """Each pair of classes votes. Ties go to the smallest summed distance."""

    classes: int
    pairs: dict[tuple[int, int], Rule]

    def ballots(
        self, rule: Rule, shapes: list[Shape], points: Points
    ) -> tuple[np.ndarray, np.ndarray]:
        """A pair's votes for its two classes, and minus their distances."""
        scores = rule.scores(shapes, points)
        return (1 + np.sign(scores - scores[::-1])) / 2, scores

    def scores(self, shapes: list[Shape], points: Points) -> np.ndarray:
        votes, closeness = np.zeros((2, self.classes, len(points)))
        for pair, rule in self.pairs.items():
            for code, vote, score in zip(pair, *self.ballots(rule, shapes, points), strict=True):
                votes[code] += vote
                closeness[code] += score
        return votes + closeness / (3 * (1 - closeness))  # worth less than half a vote


@dataclass
class ThreeWayVoting(Voting):
    """A pair abstains on a sample that lies, for both its planes, where the other classes do."""

    epsilon: float

    def ballots(
        self, rule: Rule, shapes: list[Shape], points: Points
    ) -> tuple[np.ndarray, np.ndarray]:
        planes = [shapes[index] for index in rule.shapes]  # type: ignore[attr-defined]
        values = np.array([plane.values(points) for plane in planes])
        scores = -np.abs(values) / [[plane.unit] for plane in planes]
        # The rest's support vectors lie exactly on the threshold, where rounding must not decide.
        claims = values > -1 + self.epsilon + 1e-4
        # If both planes claim the sample, the nearer has it: the original rule favours one label.
        return np.where(
            claims.all(axis=0), (1 + np.sign(scores - scores[::-1])) / 2, claims
        ), scores
