"""Pairs that were written once the checker was finished. They are marked as in `first`."""

import cvxpy as cp
import numpy as np

from benchmarks.pairs.author import gaussian, maximise, minimise


def one_class_in_scalars(a):
    (X, _), nu, m = a.classes(8), 0.4, 8
    X, rows = X + 2, range(m)
    w, rho, xi = cp.Variable(3), cp.Variable(), [cp.Variable() for _ in rows]
    constraints = []
    for i in rows:
        constraints += [a.label(f"alpha{i}", X[i] @ w >= rho - xi[i]), xi[i] >= 0]
    alpha = [a.variable(f"alpha{i}") for i in rows]
    square = sum(alpha[i] * alpha[j] * (X[i] @ X[j]) for i in rows for j in rows)
    return minimise(cp.sum_squares(w) / 2 + sum(xi) / (nu * m) - rho, *constraints), minimise(
        square / a("no half", 2, 1),
        sum(alpha) == a("sum of nu", 1, nu),
        *(entry >= 0 for entry in alpha),
        *(entry <= a("cap without m", 1 / (nu * m), 1 / nu) for entry in alpha),
    )


def squared_hinge(a):
    (X, y), C = a.classes(12), 1.5
    K, c, b = gaussian(X), cp.Variable(12), cp.Variable()
    loss = cp.sum(cp.square(cp.pos(1 - cp.multiply(y, K @ c + b))))
    alpha = a.variable("alpha", 12)
    Q = np.outer(y, y) * K + np.eye(12) / a("ridge of 1 / C", 2 * C, C)
    return minimise(cp.quad_form(c, K) / 2 + C * loss), maximise(
        cp.sum(alpha) - 0.5 * alpha @ Q @ alpha,
        alpha >= 0,
        a("unsigned balance", y, np.ones(12)) @ alpha == 0,
        *a("a cap kept", [], [alpha <= C]),
    )


def nu_svr(a):
    (X, t), C, nu = a.targets(), 5.0, 0.4
    w, b, epsilon = cp.Variable(3), cp.Variable(), cp.Variable(nonneg=True)
    xi, miss = cp.Variable((2, 14), nonneg=True), X @ w + b - t
    primal = minimise(
        cp.sum_squares(w) / 2 + C * (nu * epsilon + cp.sum(xi) / 14),
        a.label("alpha", miss <= epsilon + xi[0]),
        a.label("alpha_star", -miss <= epsilon + xi[1]),
    )
    star, alpha = a.variable("alpha_star", 14), a.variable("alpha", 14)
    cap = a("cap of C", C / 14, C)
    return primal, maximise(
        (star - alpha) @ t - (star - alpha) @ (X @ X.T) @ (star - alpha) / 2,
        *(cp.sum(alpha - star) == 0, alpha >= 0, star >= 0, alpha <= cap, star <= cap),
        *a.unless("no budget", cp.sum(alpha + star) <= a("budget without C", C * nu, nu)),
    )


def weston_watkins(a):
    X, y, C = a.random.normal(size=(9, 3)), np.arange(9) % 3, 0.8
    W, b, xi = cp.Variable((3, 3)), cp.Variable(3), cp.Variable((9, 3), nonneg=True)
    margins = [
        a.label("alpha", X[i] @ W[y[i]] + b[y[i]] >= X[i] @ W[k] + b[k] + 2 - xi[i, k])
        for i in range(9)
        for k in range(3)
        if k != y[i]
    ]
    alpha, Y = a.variable("alpha", (9, 3), nonneg=True), np.eye(3)[y]
    net = cp.multiply(Y, cp.sum(alpha, axis=1, keepdims=True)) - alpha
    return minimise(cp.sum_squares(W) / 2 + C * cp.sum(xi), *margins), maximise(
        a("margin of 1", 2, 1) * cp.sum(alpha) - cp.sum_squares(X.T @ net) / 2,
        alpha <= a("own class free", C * (1 - Y), C),
        *a.unless("no balance", cp.sum(net, axis=0) == 0),
    )


def boosting(a):
    margins, D = a.random.choice([-1.0, 1.0], (12, 6), p=[0.3, 0.7]), 0.25
    votes, rho, xi = cp.Variable(6, nonneg=True), cp.Variable(), cp.Variable(12, nonneg=True)
    primal = maximise(
        rho - D * cp.sum(xi),
        a.label("u", margins @ votes + xi >= rho),
        a.label("beta", cp.sum(votes) == 1),
    )
    u, beta = a.variable("u", 12), a.variable("beta")
    return primal, minimise(
        beta,
        a("edges turned", margins.T @ u <= beta, margins.T @ u >= beta),
        a("sum at most 1", cp.sum(u) == 1, cp.sum(u) <= 1),
        *(u >= 0, u <= a("cap doubled", D, 2 * D)),
    )


def quantile_regression(a):
    (X, t), tau = a.targets(), 0.3
    X, w = np.column_stack([X, np.ones(14)]), cp.Variable(4)
    loss = cp.sum(cp.maximum(tau * (t - X @ w), (tau - 1) * (t - X @ w)))
    scores = a.variable("scores", 14)  # the multiplier, plus 1 - tau
    return minimise(loss), maximise(
        t @ scores - a("no constant", 1 - tau, 0) * t.sum(),
        X.T @ scores == a("tau for 1 - tau", 1 - tau, tau) * X.sum(axis=0),
        *(scores >= a("floor of -1", 0, -1), scores <= 1),
    )


def transport(a):
    cost = a.random.uniform(1, 5, (3, 4))
    supply, demand = np.array([3.0, 4, 5]), np.array([2.0, 3, 3, 4])
    plan = cp.Variable((3, 4), nonneg=True)
    primal = minimise(
        cp.sum(cp.multiply(cost, plan)),
        *(a.label(f"f[{i}]", cp.sum(plan[i]) == supply[i]) for i in range(3)),
        *(a.label(f"g[{j}]", cp.sum(plan[:, j]) == demand[j]) for j in range(4)),
    )
    f, g = a.variable("f", 3), a.variable("g", 4)
    sign, share = a("difference", 1, -1), a("cost halved", 1, 0.5)
    return primal, maximise(
        supply @ f + a("no demand", demand @ g, cp.sum(g)),
        *(f[i] + sign * g[j] <= share * cost[i, j] for i in range(3) for j in range(4)),
    )


def portfolio(a):
    root, mean = a.random.normal(size=(5, 8)), a.random.uniform(1, 2, 5)
    risk, x, target = root @ root.T / 8, cp.Variable(5), 0.9
    primal = minimise(
        x.T @ risk @ x,
        a.label("gain", mean @ x >= target),  # which the other two imply
        a.label("budget", cp.sum(x) == 1),
        a.label("long", x >= 0),
    )
    gain, budget = a.variable("gain", nonneg=True), a.variable("budget")
    long = a.variable("long", 5)
    pull = gain * mean - budget + long
    return primal, maximise(
        a("idle target", target, 0.5) * gain
        - budget
        - cp.matrix_frac(pull, risk) / a("half for quarter", 4, 2),
        *a.unless("no floor", long >= 0),
    )


def maximum_entropy(a):
    A = a.random.normal(size=(3, 7))
    limits, p = A.mean(axis=1) + np.array([-0.3, -0.2, 0.5]), cp.Variable(7)
    primal = minimise(p @ cp.log(p), a.label("price", A @ p <= limits), cp.sum(p) == 1)
    price = a.variable("price", 3)
    return primal, maximise(
        a("sign outside", -1, 1) * limits @ price
        - cp.log_sum_exp(a("sign inside", -1, 1) * A.T @ price),
        *a.unless("no floor", price >= 0),
    )


def graphical_lasso(a):
    S, penalty = np.cov(a.random.normal(size=(4, 12))), 0.15
    precision = cp.Variable((4, 4), symmetric=True)
    fit = cp.trace(S @ precision) - cp.log_det(precision)
    W = a.variable("W", (4, 4), symmetric=True)
    return minimise(fit + penalty * cp.sum(cp.abs(precision))), maximise(
        cp.log_det(W) + a("no constant", 4, 0),
        cp.abs(W + a("sign", -1, 1) * S) <= a("penalty halved", penalty, penalty / 2),
    )


def cone_programme(a):
    A, shift = a.random.normal(size=(2, 4, 3)), a.random.normal(size=(2, 4)) / 4
    c, radii, x = a.random.normal(size=3), [1.0, 4.0], cp.Variable(3)
    cones = [a.label(f"u{k}", cp.SOC(cp.Constant(radii[k]), A[k] @ x + shift[k])) for k in (0, 1)]
    u, size = [a.variable(f"u{k}", 4) for k in (0, 1)], a.variable("size", 2)
    prices = [radii[0], a("idle radius", radii[1], 5.0)]
    return minimise(c @ x, *cones), maximise(
        -sum(a("sign", 1, -1) * shift[k] @ u[k] + prices[k] * size[k] for k in (0, 1)),
        A[0].T @ u[0] + A[1].T @ u[1] == c,
        cp.norm(u[0]) <= size[0],
        cp.norm(u[1], a("idle norm", 2, 1)) <= size[1],
    )


def matrix_completion(a):
    seen, penalty = a.random.uniform(size=(4, 3)) < 0.7, 0.8
    ratings, Z = seen * a.random.normal(size=(4, 3)), cp.Variable((4, 3))
    fit = cp.sum_squares(cp.multiply(seen, Z) - ratings) / 2
    R = a.variable("R", (4, 3))
    return minimise(fit + penalty * cp.normNuc(Z)), maximise(
        cp.sum(cp.multiply(ratings, R)) - cp.sum_squares(R) / a("no half", 2, 1),
        a("wrong norm", cp.sigma_max(R), cp.norm(R, "fro")) <= penalty,
        *a.unless("no mask", R[~seen] == 0),
    )


def total_variation(a):
    signal, penalty = np.repeat([0.0, 2, 1], 4) + 0.3 * a.random.normal(size=12), 0.7
    x, D = cp.Variable(12), np.diff(np.eye(12), axis=0)
    z = a.variable("z", 11)
    return minimise(cp.sum_squares(x - signal) / 2 + penalty * cp.tv(x)), maximise(
        signal @ D.T @ z - a("no half", 0.5, 1) * z.T @ D @ D.T @ z,
        cp.norm(z, a("wrong norm", "inf", 1)) <= a("ball of 1", penalty, 1),
    )


PAIRS = (
    *(one_class_in_scalars, squared_hinge, nu_svr, weston_watkins, boosting, quantile_regression),
    *(transport, portfolio, maximum_entropy, graphical_lasso, cone_programme, matrix_completion),
    total_variation,
)
