"""Convex problems from many fields, written as the examples in cvxpy's documentation are.

Each function returns its problem's objective and constraints. Its parameters name the data, which
`stated` makes up from the shapes that they have as defaults.
"""

import inspect

import cvxpy as cp
import numpy as np

PROBLEMS = {}
m, n = 9, 4


def problem(function):
    PROBLEMS[function.__name__] = function
    return function


def normal(*shape):
    return lambda rng: rng.normal(size=shape)


def positive(*shape):
    return lambda rng: rng.uniform(1, 2, shape)


def signs(size):
    return lambda rng: np.resize([1.0, -1.0], size)


def definite(side):
    return lambda rng: np.cov(rng.normal(size=(side, 4 * side)))


def stated(name):
    """The problem, with each array and number under the name of its parameter."""
    rng, data = np.random.default_rng(0), {}
    for letter, parameter in inspect.signature(PROBLEMS[name]).parameters.items():
        if callable(parameter.default):
            data[letter] = cp.Constant(parameter.default(rng), letter)
        else:
            data[letter] = cp.Parameter(name=letter, nonneg=True, value=parameter.default)
    objective, *constraints = PROBLEMS[name](**data)
    return cp.Problem(objective, constraints)


TALL, WIDE, COSTS, LIMITS = normal(m, n), normal(2, n), positive(n), positive(m)
TARGETS, SLOPES, LABELS, SQUARE, SYMMETRIC = (
    normal(m),
    normal(n),
    signs(m),
    normal(n, n),
    definite(n),
)
USAGE, THREE_COLUMNS, SMALL = positive(m, n), normal(m, 3), positive(2)


def vector(name="x", size=n, **attributes):
    return cp.Variable(size, name=name, **attributes)


# Fitting


@problem
def nonnegative_least_squares(A=TALL, b=TARGETS):
    x = vector()
    return cp.Minimize(cp.sum_squares(A @ x - b)), x >= 0


@problem
def elastic_net(A=TALL, b=TARGETS, lam=0.5, mu=0.2):
    x = vector()
    return (cp.Minimize(cp.norm2(A @ x - b) ** 2 + lam * cp.norm1(x) + mu * cp.sum_squares(x)),)


@problem
def quantile_regression(A=TALL, b=TARGETS, tau=0.3):
    r = b - A @ vector()
    return (cp.Minimize(cp.sum(0.5 * cp.abs(r) + (tau - 0.5) * r)),)


@problem
def logistic_lasso(X=TALL, y=LABELS, lam=0.1):
    beta = vector("beta")
    likelihood = cp.sum(cp.multiply((y + 1) / 2, X @ beta) - cp.logistic(X @ beta))
    return (cp.Maximize(likelihood - lam * cp.norm(beta, 1)),)


@problem
def poisson_regression(X=TALL, y=LIMITS):
    w = vector("w")
    return (cp.Minimize(cp.sum(cp.exp(X @ w)) - y @ (X @ w)),)


@problem
def softmax_regression(X=TALL, Y=THREE_COLUMNS, lam=1.0):
    W = cp.Variable((n, 3), name="W")
    loss = cp.sum(cp.log_sum_exp(X @ W, axis=1)) - cp.sum(cp.multiply(Y, X @ W))
    return (cp.Minimize(loss + lam * cp.sum_squares(W)),)


@problem
def fit_in_the_three_norm(A=TALL, b=TARGETS):
    return (cp.Minimize(cp.pnorm(A @ vector() - b, 3)),)


@problem
def quartic_fit(A=TALL, b=TARGETS):
    return (cp.Minimize(cp.sum(cp.power(A @ vector() - b, 4))),)


@problem
def basis_pursuit_denoising(A=WIDE, b=SMALL, epsilon=0.1):
    x = vector()
    return cp.Minimize(cp.norm1(x)), cp.sum_squares(A @ x - b) <= epsilon


@problem
def trend_filter(y=TARGETS, lam=0.4):
    x = vector(size=m)
    return (cp.Minimize(cp.sum_squares(y - x) / 2 + lam * cp.norm1(cp.diff(x, 2))),)


@problem
def isotonic_regression(y=TARGETS):
    x = vector(size=m)
    return cp.Minimize(cp.sum_squares(x - y)), cp.diff(x) >= 0


@problem
def deconvolution(c=SMALL, y=TARGETS):
    x = vector(size=m - 1)
    return cp.Minimize(cp.norm(cp.convolve(c, x) - y)), x >= 0


@problem
def matrix_completion(M=USAGE, Y=TALL, lam=0.5):
    X = cp.Variable((m, n), name="X")
    return (cp.Minimize(cp.sum_squares(cp.multiply(M, X - Y)) + lam * cp.normNuc(X)),)


@problem
def robust_pca(M=SQUARE, lam=0.5):
    L, S = cp.Variable((n, n), name="L"), cp.Variable((n, n), name="S")
    return cp.Minimize(cp.normNuc(L) + lam * cp.sum(cp.abs(S))), L + S == M


@problem
def sparse_inverse_covariance(S=SYMMETRIC, lam=0.1):
    X = cp.Variable((n, n), name="X", symmetric=True)
    return (cp.Maximize(cp.log_det(X) - cp.trace(S @ X) - lam * cp.sum(cp.abs(X))),)


# Classification


@problem
def distance_weighted_discrimination(X=TALL, y=LABELS, C=2.0):
    w, b, xi = vector("w"), cp.Variable(name="b"), vector("xi", m)
    margins = cp.multiply(y, X @ w + b) + xi
    return cp.Minimize(cp.sum(cp.inv_pos(margins)) + C * cp.sum(xi)), cp.norm(w) <= 1, xi >= 0


@problem
def robust_svm(X=TALL, y=LABELS, C=1.0, delta=0.1):
    w, b = vector("w"), cp.Variable(name="b")
    loss = cp.pos(1 - cp.multiply(y, X @ w + b) + delta * cp.norm(w))
    return (cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(loss)),)


@problem
def multiple_kernels(X=TALL, Z=THREE_COLUMNS, y=LABELS, C=1.0):
    u, v, xi = vector("u"), vector("v", 3), vector("xi", m, nonneg=True)
    cost = cp.square(cp.norm(u) + cp.norm(v)) / 2 + C * cp.sum(xi)
    return cp.Minimize(cost), cp.multiply(y, X @ u + Z @ v) >= 1 - xi


@problem
def crammer_singer(X=TALL, Y=THREE_COLUMNS, C=1.0):
    W = cp.Variable((n, 3), name="W")
    loss = cp.sum(cp.max(X @ W + 1 - Y, axis=1)) - cp.sum(cp.multiply(Y, X @ W))
    return (cp.Minimize(cp.sum_squares(W) / 2 + C * loss),)


@problem
def enclosing_ball(X=TALL):
    c, r = vector("c"), cp.Variable(name="r")
    return cp.Minimize(r), cp.norm(X - np.ones((m, 1)) @ cp.reshape(c, (1, n), "C"), axis=1) <= r


# Finance


@problem
def risk_limited_portfolio(mu=COSTS, Sigma=SYMMETRIC, sigma=0.6):
    w = vector("w")
    return cp.Maximize(mu @ w), cp.quad_form(w, Sigma) <= sigma, cp.sum(w) == 1, w >= 0


@problem
def leverage_limit(mu=COSTS, Sigma=SYMMETRIC, gamma=0.2, L=1.5):
    w = vector("w")
    utility = mu @ w - gamma * cp.quad_form(w, Sigma)
    return cp.Maximize(utility), cp.sum(w) == 1, cp.norm(w, 1) <= L


@problem
def market_impact(mu=COSTS, kappa=0.5):
    w = vector("w")
    return cp.Maximize(mu @ w - kappa * cp.sum(cp.power(cp.abs(w), 1.5))), cp.sum(w) == 1


@problem
def worst_losses(R=TALL):
    w = vector("w", nonneg=True)
    return cp.Minimize(cp.sum_largest(-R @ w, 3)), cp.sum(w) == 1


@problem
def kelly_bets(R=USAGE, p=LIMITS):
    b = vector("b")
    return cp.Maximize(p @ cp.log(R @ b)), cp.sum(b) == 1, b >= 0


@problem
def worst_case_risk(w=SLOPES, U=SYMMETRIC, delta=0.2):
    Sigma = cp.Variable((n, n), name="Sigma", PSD=True)
    return cp.Maximize(w @ Sigma @ w), cp.abs(Sigma - U) <= delta


# Allocation and networks


@problem
def water_filling(alpha=COSTS):
    x = vector()
    return cp.Maximize(cp.sum(cp.log(alpha + x))), x >= 0, cp.sum(x) == 1


@problem
def square_root_utility(R=USAGE, c=LIMITS):
    f = vector("f")
    return cp.Maximize(cp.sum(cp.sqrt(f))), R @ f <= c


@problem
def queueing_delay(c=COSTS, d=2.0):
    x = vector(nonneg=True)
    return cp.Minimize(cp.sum(cp.inv_pos(c - x))), cp.sum(x) == d


@problem
def largest_box(A=USAGE, b=LIMITS):
    x = vector()
    return cp.Maximize(cp.geo_mean(x)), A @ x <= b


@problem
def least_power_for_a_rate(g=COSTS, r=1.0):
    p = vector("p", nonneg=True)
    return cp.Minimize(cp.sum(p)), cp.sum(cp.log1p(cp.multiply(g, p))) >= r


@problem
def bandwidth_and_power(g=COSTS):
    W, P = vector("w"), vector("p")
    rate = -cp.rel_entr(W, W + cp.multiply(g, P))
    return cp.Maximize(cp.sum(rate)), cp.sum(W) == 1, cp.sum(P) == 1, P >= 0


@problem
def storage(p=LIMITS, Q=2.0):
    u = vector("u", m)
    return cp.Minimize(p @ u), cp.cumsum(u) >= 0, cp.cumsum(u) <= Q, cp.abs(u) <= 1


@problem
def optimal_transport(C=USAGE, epsilon=0.5):
    P = cp.Variable((m, n), name="P")
    cost = cp.sum(cp.multiply(C, P)) - epsilon * cp.sum(cp.entr(P))
    return cp.Minimize(cost), cp.sum(P, axis=1) == n, cp.sum(P, axis=0) == m


@problem
def nearest_distribution(q=COSTS, a=SLOPES):
    p = vector("p")
    return cp.Minimize(cp.sum(cp.kl_div(p, q))), cp.sum(p) == 1, a @ p <= 0.3


# Geometry, design and control


@problem
def chebyshev_centre(A=USAGE, b=LIMITS):
    x, r = vector(), cp.Variable(name="r")
    return cp.Maximize(r), A @ x + r * cp.norm(A, axis=1) <= b, x >= r


@problem
def second_order_cone_program(f=SLOPES, A=TALL, b=TARGETS, c=SLOPES, d=9.0):
    x = vector()
    return cp.Minimize(f @ x), cp.SOC(c @ x / 9 + d, A @ x + b)


@problem
def geometric_program(A=TALL, b=TARGETS, F=WIDE):
    y = vector("y")
    return cp.Minimize(cp.log_sum_exp(A @ y + b)), cp.log_sum_exp(F @ y) <= 0, cp.abs(y) <= 5


@problem
def nearest_correlation(A=SYMMETRIC):
    X = cp.Variable((n, n), name="X", symmetric=True)
    return cp.Minimize(cp.norm(X - A, "fro")), cp.diag(X) == 1, X >> 0


@problem
def least_largest_eigenvalue(A=SYMMETRIC, B=SYMMETRIC):
    t = cp.Variable(name="t")
    return (cp.Minimize(cp.lambda_max(A + t * B) + cp.square(t)),)


@problem
def spectral_approximation(A=SQUARE):
    d = vector("d")
    return (cp.Minimize(cp.sigma_max(A - cp.diag(d))),)


@problem
def d_optimal_design(V=TALL):
    p = vector("p", m, nonneg=True)
    return cp.Maximize(cp.log_det(V.T @ cp.diag(p) @ V)), cp.sum(p) == 1


@problem
def a_optimal_design(V=TALL):
    p = vector("p", m, nonneg=True)
    return cp.Minimize(cp.tr_inv(V.T @ cp.diag(p) @ V)), cp.sum(p) == 1


@problem
def lyapunov_function(A=SQUARE):
    P = cp.Variable((n, n), name="P", symmetric=True)
    decay = A.T @ P + P @ A - 9 * P
    return cp.Minimize(cp.trace(P)), decay << 0, P >> np.eye(n)


@problem
def quadratic_over_linear(A=TALL, b=TARGETS, c=COSTS):
    x = vector()
    return cp.Minimize(cp.quad_over_lin(A @ x - b, c @ x + 1)), x <= 1


@problem
def phase_recovery(A=WIDE, b=SMALL):
    z = cp.Variable(n, name="z", complex=True)
    return cp.Minimize(cp.norm1(z)), A @ z == b * (1 + 1j)
