"""The published variants as plain cvxpy scripts on explicit features, with nothing of twinopt.

Each takes a model's parameters, the arguments of its fit and some new rows. It returns the
objective of each problem, and the decision values at the new rows.
"""

import cvxpy as cp
import numpy as np
from published import granular_balls, turned
from sklearn.metrics.pairwise import rbf_kernel


def features(p, *tables):
    """Explicit features: the rows of a factor of all the tables' Gram matrix."""
    rows = np.vstack(tables)
    if p.kernel == "rbf":
        values, vectors = np.linalg.eigh(rbf_kernel(rows, gamma=p.gamma))
        rows = vectors * np.sqrt(values.clip(0))
    return np.split(rows, np.cumsum([len(table) for table in tables])[:-1])


def least(cost, constraints=()):
    problem = cp.Problem(cp.Minimize(cost), list(constraints))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9)
    assert problem.status == cp.OPTIMAL
    return problem.value


def hinge(values):
    return cp.sum(cp.pos(values))


class Plane:
    def __init__(self, width):
        self.w, self.b = cp.Variable(width), cp.Variable()
        self.ridge = (cp.sum_squares(self.w) + cp.square(self.b)) / 2

    def __call__(self, rows):
        return rows @ self.w + self.b

    def near(self, rows):
        return cp.sum_squares(self(rows)) / 2

    def distance(self, rows):
        return np.abs(self(rows).value) / np.linalg.norm(self.w.value)


def nearer_plane(side, y):
    """`side` takes the masks of the near and far rows, and the sign of f on the far ones."""
    (first, to_positive), (second, to_negative) = side(y == 1, y == 0, -1), side(y == 0, y == 1, 1)
    return [first, second], to_negative - to_positive


def epsilon_svr(p, X, y, new):
    F, N = features(p, X, new)
    f = Plane(F.shape[1])
    cost = cp.sum_squares(f.w) / 2 + p.C * hinge(cp.abs(y - f(F)) - p.epsilon)
    return [least(cost)], f(N).value


def twin_svr(p, X, y, new):
    F, N = features(p, X, new)
    low, high = Plane(F.shape[1]), Plane(F.shape[1])
    under, over = y - p.epsilon - low(F), high(F) - y - p.epsilon2
    objectives = [
        least(cp.sum_squares(under) / 2 + p.reg * low.ridge + p.C * hinge(-under)),
        least(cp.sum_squares(over) / 2 + p.reg * high.ridge + p.C2 * hinge(-over)),
    ]
    return objectives, (low(N).value + high(N).value) / 2


def crammer_singer(p, X, y, new):
    F, N = features(p, X, new)
    truth = np.eye(y.max() + 1)[y]
    W = cp.Variable((F.shape[1], truth.shape[1]))
    loss = cp.sum(cp.max(F @ W + 1 - truth, axis=1)) - cp.sum(cp.multiply(truth, F @ W))
    return [least(cp.sum_squares(W) / 2 + p.C * loss)], N @ W.value


def universum(p, X, y, new, universum):
    F, U, N = features(p, X, universum, new)

    def side(near, far, sign):
        f = Plane(F.shape[1])
        cost = f.near(F[near]) + p.reg * f.ridge + p.C * hinge(1 - sign * f(F[far]))
        return least(cost + p.C_u * hinge(sign * f(U) - 1 + p.epsilon)), f.distance(N)

    return nearer_plane(side, y)


def radius(p, X, y, new, radius):
    F, N = features(p, X, new)

    def side(near, far, sign):
        f = Plane(F.shape[1])
        worst = 1 - sign * f(F[far]) + radius[far] * cp.norm(f.w)
        return least(f.near(F[near]) + p.reg * f.ridge + p.C * hinge(worst)), f.distance(N)

    return nearer_plane(side, y)


def two_views(p, X, y, new):
    (F, M), (G, N) = (features(p, X[:, columns], new[:, columns]) for columns in p.views)

    def side(near, far, sign):
        f, g = Plane(F.shape[1]), Plane(G.shape[1])
        cost = f.near(F[near]) + g.near(G[near]) + p.reg * (f.ridge + g.ridge)
        cost += p.C * (hinge(1 - sign * f(F[far])) + hinge(1 - sign * g(G[far])))
        cost += p.D * cp.norm1(f(F[near]) - g(G[near]))
        return least(cost), (f.distance(M) + g.distance(N)) / 2

    return nearer_plane(side, y)


def multi_task(p, X, y, new):
    F, N = features(p, X[:, :-1], new[:, :-1])

    def side(near, far, sign):
        shared, offsets = Plane(F.shape[1]), {t: Plane(F.shape[1]) for t in set(X[:, -1])}
        cost = shared.near(F[near]) + p.reg * shared.ridge
        for task, offset in offsets.items():
            A, B = F[near & (X[:, -1] == task)], F[far & (X[:, -1] == task)]
            cost += p.rho * offset.near(A) + p.reg * offset.ridge
            cost += p.C * hinge(1 - sign * (shared(B) + offset(B)))
        objective = least(cost)
        w = np.array([(shared.w + offsets[task].w).value for task in new[:, -1]])
        b = np.array([(shared.b + offsets[task].b).value for task in new[:, -1]])
        return objective, np.abs((N * w).sum(axis=1) + b) / np.linalg.norm(w, axis=1)

    return nearer_plane(side, y)


def tangent(p, X, y, new):
    F, T, N = features(p, X, turned(X, p.angle), new)

    def side(near, far, sign):
        f = Plane(F.shape[1])
        cost = f.near(F[near]) + p.reg * f.ridge + p.C * hinge(1 - sign * f(F[far]))
        return least(cost + p.stiffness / 2 * cp.sum_squares((T - F) @ f.w)), f.distance(N)

    return nearer_plane(side, y)


def ramp(p, X, y, new):
    F, N = features(p, X, new)

    def side(near, far, sign):
        f = Plane(F.shape[1])
        miss, capped = 1 - sign * f(F[far]), np.zeros(far.sum())
        convex = f.near(F[near]) + p.reg * f.ridge + p.C * hinge(miss)
        for _ in range(p.passes):
            least(convex - p.C * capped @ miss)
            if np.array_equal(capped, capped := 1.0 * (miss.value > p.cap)):
                break
        return (convex - p.C * hinge(miss - p.cap)).value, f.distance(N)

    return nearer_plane(side, y)


def granular(p, X, y, new):
    centres, labels, radii = map(np.array, zip(*granular_balls(X, y, p.purity), strict=True))
    F, N = features(p, centres, new)

    def side(near, far, sign):
        f = Plane(F.shape[1])
        loss = hinge(1 + radii[far] - sign * f(F[far]))
        return least(f.near(F[near]) + p.reg * f.ridge + p.C * loss), f.distance(N)

    return nearer_plane(side, labels)
