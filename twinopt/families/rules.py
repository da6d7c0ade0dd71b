"""How a fit turns distances into classes. A rule scores its options; the highest wins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from twinopt.fitting.classifier import Rule
from twinopt.fitting.surface import Surface
from twinopt.kernels.basis import Points
from twinopt.numerics.threads import chunks

_SOLVER_NOISE, _ROUNDING = 1e-6, 1e-9
_CACHED = 2**14  # pairs times points that are counted at once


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

    def votes(
        self, rules: Sequence[Rule], scores: np.ndarray, surfaces: list[Surface], points: Points
    ) -> np.ndarray:
        """Some pairs' votes for their two classes, of shape (pairs, 2, points) as `scores` is."""
        return (1 + np.sign(scores - scores[:, ::-1])) / 2

    def scores(self, surfaces: list[Surface], points: Points) -> np.ndarray:
        votes, closeness = np.zeros((2, self.classes, len(points)))
        codes, rules = np.array(list(self.pairs)), list(self.pairs.values())
        for some in chunks(len(rules), _CACHED / len(points)):
            scores = np.array([rule.scores(surfaces, points) for rule in rules[some]])
            cast, met = self.votes(rules[some], scores, surfaces, points), np.unique(codes[some])
            belongs = 1.0 * (met[:, None] == codes[some].ravel())
            votes[met] += belongs @ cast.reshape(-1, len(points))
            closeness[met] += belongs @ scores.reshape(-1, len(points))
        return votes + closeness / (3 * (1 - closeness))  # worth less than half a vote


@dataclass
class ThreeWayVoting(Voting):
    """A pair abstains on a sample that lies, for both its planes, where the other classes do."""

    epsilon: float

    def votes(
        self, rules: Sequence[Rule], scores: np.ndarray, surfaces: list[Surface], points: Points
    ) -> np.ndarray:
        values = np.array([[surfaces[i].values(points) for i, _ in rule.signed] for rule in rules])
        # The rest's support vectors lie exactly on the threshold, where rounding must not decide.
        claims = values > -1 + self.epsilon + 1e-4
        # If both planes claim the sample, the nearer has it: the original rule favours one label.
        nearer = super().votes(rules, scores, surfaces, points)
        return np.where(claims.all(axis=1, keepdims=True), nearer, claims)
