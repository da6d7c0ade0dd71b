"""Rules that lead each sample along its own path, and evaluate only the nodes on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinopt.fitting.classifier import Rule
from twinopt.fitting.surface import Surface
from twinopt.kernels.basis import Points


class Contest(NamedTuple):
    """A node: the choice between two groups of class codes."""

    left: list[int]
    right: list[int]
    rule: Rule  # its options are left, then right
    left_wins_ties: bool

    def outcome(self, surfaces: list[Surface], points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Which side wins each sample, and each side's share q = d_other / (d_own + d_other)."""
        left, right = distances = -self.rule.scores(surfaces, points)
        total = left + right
        shares = np.divide(distances[::-1], total, np.full_like(distances, 0.5), where=total > 0)
        left_wins = left <= right if self.left_wins_ties else left < right
        return np.array([left_wins, ~left_wins]), shares


@dataclass
class Elimination:
    """Contests are held in turn, on the samples for which neither side has lost yet.

    That is a tree if groups meet, parents first; and a DAG if all pairs of classes do.
    """

    classes: int
    contests: list[Contest]

    @property
    def signed(self) -> list[tuple[int, float]]:
        return [entry for contest in self.contests for entry in contest.rule.signed]

    def followed(
        self, contest: Contest, surfaces: list[Surface], points: Points
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each side of a contest, which samples go its way, and its shares."""
        return contest.outcome(surfaces, points)

    def walk(
        self, surfaces: list[Surface], points: Points, scores: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each contest that some samples reach, with those samples; and fill in `scores`.

        A class scores the number of contests before its last, plus its share in that one.
        """
        alive = np.ones((self.classes, len(points)), bool)
        held = np.zeros(len(points))
        for number, contest in enumerate(self.contests):
            here = np.flatnonzero(alive[contest.left[0]] & alive[contest.right[0]])
            if len(here):
                wins, shares = self.followed(contest, surfaces, points[here])
                for side, group in enumerate((contest.left, contest.right)):
                    cells = np.array(group)[:, None], here
                    alive[cells], scores[cells] = wins[side], held[here] + shares[side]
                held[here] += 1
                yield number, here

    def scores(self, surfaces: list[Surface], points: Points) -> np.ndarray:
        scores = np.zeros((self.classes, len(points)))
        for _ in self.walk(surfaces, points, scores):
            pass
        return scores

    def visits(self, surfaces: list[Surface], points: Points) -> np.ndarray:
        """For each contest, which samples reach it."""
        visited = np.zeros((len(self.contests), len(points)), bool)
        for number, here in self.walk(surfaces, points, np.zeros((self.classes, len(points)))):
            visited[number, here] = True
        return visited


@dataclass
class MultiPath(Elimination):
    """A DAG over the ends of a list, in which a close contest sends a sample down both branches.

    The classes that remain are always a stretch of the list, so paths merge, and only the best
    product of shares that reaches a stretch need be kept.
    """

    order: list[int]
    confidence: float

    def followed(
        self, contest: Contest, surfaces: list[Surface], points: Points
    ) -> tuple[np.ndarray, np.ndarray]:
        wins, shares = contest.outcome(surfaces, points)
        return wins | (np.abs(shares[0] - shares[1]) < self.confidence), shares

    def walk(
        self, surfaces: list[Surface], points: Points, scores: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """A class scores the geometric mean of the shares on its best path, or 0 with no path."""
        place = np.argsort(self.order)
        contests = iter(enumerate(self.contests))
        best = np.ones((1, len(points)))  # by the stretch's first place
        for stretches in range(1, self.classes):
            reached, best = best, np.zeros((stretches + 1, len(points)))
            for first in range(stretches):
                number, contest = next(contests)
                if len(here := np.flatnonzero(reached[first])):
                    followed, shares = self.followed(contest, surfaces, points[here])
                    products = reached[first, here] * followed * shares ** (1 / (self.classes - 1))
                    if place[contest.left[0]] != first:
                        products = products[::-1]
                    branches = slice(first, first + 2), here
                    best[branches] = np.maximum(best[branches], products)
                    yield number, here
        scores[self.order] = best
