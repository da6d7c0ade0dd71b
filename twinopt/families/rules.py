"""How a fit turns distances into classes. A rule scores its options; the highest wins."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from twinopt.fitting.classifier import Rule
from twinopt.fitting.surface import Surface
from twinopt.kernels.basis import Points

_SOLVER_NOISE, _ROUNDING = 1e-6, 1e-9


@dataclass
class Nearest:
    signed: list[tuple[int, float]]

    sign: ClassVar[float] = -1.0

    def scores(self, surfaces: list[Surface], points: Points) -> np.ndarray:
        scores = self.sign * np.array([surfaces[i].distance(points) for i, _ in self.signed])
        # Classes that cannot be split off get one flat plane, and noise must not choose among them.
        best, noise = scores.max(axis=0), _ROUNDING if len(scores) == 2 else _SOLVER_NOISE
        return np.where(best - scores <= noise * np.abs(best), best, scores)


class Farthest(Nearest):
    sign: ClassVar[float] = 1.0


@dataclass
class Sign:
    signed: list[tuple[int, float]]

    def scores(self, surfaces: list[Surface], points: Points) -> np.ndarray:
        values = surfaces[self.signed[0][0]].values(points)
        return -np.logaddexp(0, [values, -values])


@dataclass
class Voting:
    """Each pair of classes votes. Ties go to the smallest summed distance."""

    classes: int
    pairs: dict[tuple[int, int], Rule]

    @property
    def signed(self) -> list[tuple[int, float]]:
        """A pair with one surface shows it as `SVC` does: positive for the earlier class."""
        return [
            (index, -sign if len(rule.signed) == 1 else sign)
            for rule in self.pairs.values()
            for index, sign in rule.signed
        ]

    def ballots(
        self, rule: Rule, surfaces: list[Surface], points: Points
    ) -> tuple[np.ndarray, np.ndarray]:
        """A pair's votes for its two classes, and minus their distances."""
        scores = rule.scores(surfaces, points)
        return (1 + np.sign(scores - scores[::-1])) / 2, scores

    def scores(self, surfaces: list[Surface], points: Points) -> np.ndarray:
        votes, closeness = np.zeros((2, self.classes, len(points)))
        for pair, rule in self.pairs.items():
            for code, vote, score in zip(pair, *self.ballots(rule, surfaces, points), strict=True):
                votes[code] += vote
                closeness[code] += score
        return votes + closeness / (3 * (1 - closeness))  # worth less than half a vote


@dataclass
class ThreeWayVoting(Voting):
    """A pair abstains on a sample that lies, for both its planes, where the other classes do."""

    epsilon: float

    def ballots(
        self, rule: Rule, surfaces: list[Surface], points: Points
    ) -> tuple[np.ndarray, np.ndarray]:
        values = np.array([surfaces[index].values(points) for index, _ in rule.signed])
        # The rest's support vectors lie exactly on the threshold, where rounding must not decide.
        claims = values > -1 + self.epsilon + 1e-4
        # If both planes claim the sample, the nearer has it: the original rule favours one label.
        votes, scores = super().ballots(rule, surfaces, points)
        return np.where(claims.all(axis=0), votes, claims), scores
