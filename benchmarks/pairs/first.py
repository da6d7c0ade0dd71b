"""The pairs that the checker was developed on. `a(slip, right, wrong)` marks each slip."""

import cvxpy as cp
import numpy as np

from benchmarks.pairs.author import gaussian, maximise, minimise


def nu_svm(a):
    (X, y), nu, m = a.classes(), 0.6, 16
    w, b, rho, xi = cp.Variable(3), cp.Variable(), cp.Variable(), cp.Variable(m)
    margin = a.label("alpha", cp.multiply(y, X @ w + b) >= rho - xi)
    cost = cp.sum_squares(w) / 2 - nu * rho + cp.sum(xi) / m
    alpha, Q = a.variable("alpha", m), np.outer(y, y) * (X @ X.T)
    return minimise(cost, margin, xi >= 0, rho >= 0), maximise(
        -a("no half", 0.5, 1) * alpha.T @ Q @ alpha,
        *(alpha >= 0, alpha <= a("cap of 1", 1 / m, 1), cp.sum(alpha) >= nu),
        *a.unless("no balance", y @ alpha == 0),
    )


def svr_in_differences(a):
    (X, t), C, epsilon = a.targets(), 2.0, 0.2
    w, b = cp.Variable(3), cp.Variable()
    over, under = cp.Variable(14, nonneg=True), cp.Variable(14, nonneg=True)
    primal = minimise(
        cp.sum_squares(w) / 2 + C * cp.sum(over + under),
        a.label("alpha", t - X @ w - b <= epsilon + over),
        a.label("alpha_star", X @ w + b - t <= epsilon + under),
    )
    beta = a.variable("beta", 14)
    gain = t @ beta - a("tube doubled", 1, 2) * epsilon * cp.norm1(beta)
    return primal, maximise(
        gain - cp.quad_form(beta, X @ X.T) / 2,
        *(cp.sum(beta) == 0, beta <= C, beta >= a("one-sided", -C, 0)),
        *a("extra bound", [], [cp.norm1(beta) <= 4 * C]),
    )


def svr_by_its_loss(a):
    (X, t), C, epsilon = a.targets(), 50.0, 1.5
    w, b = cp.Variable(3), cp.Variable()
    loss = cp.sum(cp.pos(cp.abs(X @ w + b - t) - epsilon))
    up, down = a.variable("alpha", 14, nonneg=True), a.variable("alpha_star", 14, nonneg=True)
    cap = a("idle cap doubled", C, 2 * C)
    cost = cp.sum_squares(X.T @ (up - down)) / 2 - t @ (up - down)
    return minimise(cp.sum_squares(w) / 2 + C * loss), minimise(
        cost + epsilon * cp.sum(a("sign in the tube", up + down, up - down)),
        *(up <= cap, down <= cap),
        *a.unless("no balance", cp.sum(up - down) == 0),
    )


def svdd(a):
    (X, _), C = a.classes(12), 0.2
    centre, squared_radius, xi = cp.Variable(3), cp.Variable(), cp.Variable(12, nonneg=True)
    inside = [
        a.label(f"alpha_{i}", cp.sum_squares(X[i] - centre) <= squared_radius + xi[i])
        for i in range(12)
    ]
    alpha, K = a.variable("alpha", 12), X @ X.T
    return minimise(squared_radius + C * cp.sum(xi), *inside), maximise(
        np.diag(K) @ alpha - a("a half too many", 1, 0.5) * cp.quad_form(alpha, K),
        a("sum at most 1", cp.sum(alpha) == 1, cp.sum(alpha) <= 1),
        *(alpha >= 0, alpha <= a("cap over m", C, C / 12)),
    )


def crammer_singer(a):
    X, C = a.random.normal(size=(12, 4)), 0.7
    Y = np.eye(3)[np.arange(12) % 3]
    W, xi = cp.Variable((4, 3)), cp.Variable((12, 1))
    own = cp.sum(cp.multiply(Y, X @ W), axis=1, keepdims=True)
    margins = a.label("eta", own - X @ W >= 1 - Y - xi)
    tau = a.variable("tau", (12, 3))  # C Y - eta
    return minimise(cp.sum_squares(W) / 2 + C * cp.sum(xi), margins), maximise(
        cp.sum(cp.multiply(Y, tau)) - a("no half", 0.5, 1) * cp.trace(tau.T @ (X @ X.T) @ tau),
        tau <= a("no C", C, 1) * Y,
        a("pooled", cp.sum(tau, axis=1) == 0, cp.sum(tau) == 0),
    )


def structured_svm(a):
    rows, labels, C = 5, 4, 1.5
    psi, loss = a.random.normal(size=(rows, labels, 6)), a.random.uniform(1, 3, (rows, labels))
    w, xi = cp.Variable(6), cp.Variable(rows, nonneg=True)
    margins = [
        a.label("alpha", psi[i, k] @ w >= loss[i, k] - xi[i])
        for i in range(rows)
        for k in range(labels)
    ]
    alpha = a.variable("alpha", (rows, labels), nonneg=True)
    weights = sum(psi[i].T @ alpha[i] for i in range(rows))
    gain = cp.sum(a("no loss", cp.multiply(loss, alpha), alpha))
    return minimise(cp.sum_squares(w) / 2 + C / rows * cp.sum(xi), *margins), maximise(
        gain - cp.sum_squares(weights) / a("quarter", 2, 4),
        *(cp.sum(alpha[i]) <= a("C for C / n", C / rows, C) for i in range(rows)),
    )


def multiple_kernels(a):
    (X, y), C = a.classes(14, 6), 1.0
    views = [X[:, :2], X[:, 2:4], X[:, 4:] / 3]
    ws, b = [cp.Variable(2) for _ in views], cp.Variable()
    xi = cp.Variable(14, nonneg=True)
    scores = sum(view @ w for view, w in zip(views, ws, strict=True)) + b
    cost = cp.square(sum(map(cp.norm, ws))) / 2 + C * cp.sum(xi)
    alpha, top = a.variable("alpha", 14, bounds=[0, C]), a.variable("gamma")
    signed = a("no labels", cp.multiply(y, alpha), alpha)
    shares = [1, 1, a("idle kernel halved", 1, 0.5)]
    return minimise(cost, a.label("alpha", cp.multiply(y, scores) >= 1 - xi)), maximise(
        cp.sum(alpha) - top / a("no half", 2, 1),
        y @ alpha == 0,
        *(s * cp.quad_form(signed, V @ V.T) <= top for s, V in zip(shares, views, strict=True)),
    )


def distance_weighted(a):
    (X, y), C = a.classes(12), 4.0
    w, b, xi = cp.Variable(3), cp.Variable(), cp.Variable(12, nonneg=True)
    residuals = cp.multiply(y, X @ w + b) + xi
    primal = minimise(cp.sum(cp.inv_pos(residuals)) + C * cp.sum(xi), cp.norm(w) <= 1)
    alpha = a.variable("alpha", 12)
    pull = (y[:, None] * X).T @ alpha
    return primal, maximise(
        a("no 2", 2, 1) * cp.sum(cp.sqrt(alpha))
        - a("norm squared", cp.norm(pull), cp.sum_squares(pull)),
        y @ alpha == 0,
        *a.unless("no cap", alpha <= C),
    )


def group_lasso(a):
    (X, t), penalty = a.targets(12, 6), 6.0
    groups, w = [slice(0, 2), slice(2, 5), slice(5, 6)], cp.Variable(6)
    cost = cp.sum_squares(t - X @ w) / 2 + penalty * sum(cp.norm(w[g]) for g in groups)
    theta = a.variable("theta", 12)  # the residual, over the penalty
    gain = a("no constant", t @ t / 2, 0) - penalty**2 / 2 * cp.sum_squares(theta - t / penalty)
    limits = [1, 1, a("one ball wider", 1, 1.5)]
    return minimise(cost), maximise(
        gain,
        *(
            cp.norm(X[:, g].T @ theta, a("wrong norm", 2, "inf")) <= limit
            for g, limit in zip(groups, limits, strict=True)
        ),
    )


def logistic_regression(a):
    (X, y), C = a.classes(), 3.0
    w, b = cp.Variable(3), cp.Variable()
    loss = cp.sum(cp.logistic(-cp.multiply(y, X @ w + b)))
    p = a.variable("p", 16)  # the multiplier, over C
    entropy = cp.sum(cp.entr(p)) + a("one entropy", 1, 0) * cp.sum(cp.entr(1 - p))
    return minimise(cp.sum_squares(w) / 2 + C * loss), maximise(
        C * entropy - a("C not squared", C**2, C) / 2 * cp.sum_squares(X.T @ cp.multiply(y, p)),
        *a.unless("no balance", y @ p == 0),
    )


def max_cut(a):
    W = np.triu(a.random.uniform(size=(5, 5)), 1)
    L = np.diag((W + W.T).sum(axis=1)) - W - W.T
    Z = cp.Variable((5, 5), symmetric=True)
    primal = maximise(cp.trace(L @ Z) / 4, a.label("u", cp.diag(Z) == 1), Z >> 0)
    u = a.variable("u", 5)
    return primal, minimise(
        cp.sum(u) / a("mean", 1, 5),
        cp.diag(u) - a("sign", 1, -1) * L / a("no quarter", 4, 1) >> 0,
    )


def representer_in_columns(a):
    (X, y), C = a.classes(12, 2), 2.0
    K, y = gaussian(np.vstack([X[:10], X[:2]])), y[:, None]  # repeated rows make it singular
    c, b, xi = cp.Variable((12, 1)), cp.Variable(), cp.Variable((12, 1))
    margin = a.label("alpha", cp.multiply(y, K @ c + b) >= 1 - xi)
    alpha, e = a.variable("alpha", (12, 1)), np.ones((12, 1))
    signed = a("no labels", cp.multiply(y, alpha), alpha)
    return minimise(0.5 * c.T @ K @ c + C * e.T @ xi, margin, xi >= 0), maximise(
        e.T @ alpha - a("sign", 0.5, -0.5) * signed.T @ K @ signed,
        *(y.T @ alpha == 0, alpha <= C * e),
        *a.unless("no floor", alpha >= 0),
    )


PAIRS = (
    *(nu_svm, svr_in_differences, svr_by_its_loss, svdd, crammer_singer, structured_svm),
    *(multiple_kernels, distance_weighted, group_lasso, logistic_regression, max_cut),
    representer_in_columns,
)
