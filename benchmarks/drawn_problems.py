"""General cvxpy problems, each stated twice: in plain units, and rescaled with far bounds added."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np


def _factor(u, rng):
    return rng.normal(size=(u.size, rng.integers(1, u.size + 1)))


#: Convex, not negative, and defined everywhere. Each comes with its degree, if it is homogeneous.
LOSSES = {
    "hinge": (1, lambda u, rng: cp.sum(cp.pos(u))),
    "weighted abs": (1, lambda u, rng: rng.integers(0, 3, u.size) @ cp.abs(u)),
    "norm1": (1, lambda u, rng: cp.norm1(u)),
    "norm2": (1, lambda u, rng: cp.norm(u)),
    "norm3": (1, lambda u, rng: cp.pnorm(u, 3)),
    "norm_inf": (1, lambda u, rng: cp.norm(u, "inf")),
    "pinball": (1, lambda u, rng: cp.sum(cp.maximum(u, -0.3 * u))),
    "largest": (1, lambda u, rng: cp.sum_largest(cp.abs(u), min(2, u.size))),
    "columns": (1, lambda u, rng: cp.sum(cp.norm(cp.vstack([u, u[::-1]]), axis=0))),
    "spectral": (1, lambda u, rng: cp.sigma_max(cp.vstack([u, 2 * u[::-1]]))),
    "nuclear": (1, lambda u, rng: cp.normNuc(cp.vstack([u, -u[::-1]]))),
    "sum_squares": (2, lambda u, rng: cp.sum_squares(u)),
    "squared hinge": (2, lambda u, rng: cp.sum_squares(cp.pos(u))),
    "quad_form": (2, lambda u, rng: cp.quad_form(u, cp.psd_wrap((F := _factor(u, rng)) @ F.T))),
    "worst square": (2, lambda u, rng: cp.max(cp.square(u))),
    "cube": (3, lambda u, rng: cp.sum(cp.abs(u) ** 3)),
    "huber": (None, lambda u, rng: cp.sum(cp.huber(u, 0.7))),
    "insensitive": (None, lambda u, rng: cp.sum(cp.pos(cp.abs(u) - 0.4))),
    "logistic": (None, lambda u, rng: cp.sum(cp.logistic(u))),
    "exp": (None, lambda u, rng: cp.sum(cp.exp(u / 3))),
    "log_sum_exp": (None, lambda u, rng: cp.log_sum_exp(cp.hstack([u, -u]))),
}
#: Convex, with a domain that holds the origin.
BARRIERS = {
    "log": lambda u: -cp.sum(cp.log(1 + u)),
    "entropy": lambda u: -cp.sum(cp.entr(1 + u)),
    "inverse": lambda u: cp.sum(cp.inv_pos(1 + u)),
    "root": lambda u: -cp.sum(cp.sqrt(1 + u)),
    "geo_mean": lambda u: -cp.geo_mean(cp.hstack([1 + u, 1])),
    "kl_div": lambda u: cp.sum(cp.kl_div(1 + u, 2)),
    "log_det": lambda u: -cp.log_det(cp.bmat([[2, u[0]], [u[0], 1 + u[-1]]])),
}
#: Each holds at the origin, and is given in units k.
CONSTRAINTS = {
    "at most": lambda u, k: k * u <= k * 0.3,
    "at least": lambda u, k: k * u >= -k * 0.2,
    "sign": lambda u, k: k * u >= 0,
    "equal": lambda u, k: k * cp.sum(u) == 0,
    "abs": lambda u, k: k * cp.abs(u - 0.2) <= k * 0.5,
    "abs inside": lambda u, k: cp.abs(k * u) <= k * 0.5,
    "ball": lambda u, k: cp.norm(k * u) <= k * 0.7,
    "diamond": lambda u, k: k * cp.norm1(u) <= k,
    "squares": lambda u, k: k * cp.sum_squares(u) <= k * 0.5,
    "squares inside": lambda u, k: cp.sum_squares(k**0.5 * u) <= k * 0.5,
    "cone": lambda u, k: cp.SOC(k * (1 + u[0] / 3), k * u),
    "exp cone": lambda u, k: cp.ExpCone(k * u[0], k * (1 + u[-1] / 2), cp.Constant(2.0 * k)),
    "power cone": lambda u, k: cp.PowCone3D(k * (1 - u[0]), k * (1 + u[-1]), k * cp.sum(u), 0.3),
    "long power cone": lambda u, k: cp.PowConeND(
        k * cp.hstack([1 + u[0], 1 - u[-1], 1]), k * (0.5 + cp.sum(u)), np.array([0.2, 0.3, 0.5])
    ),
    "semidefinite": lambda u, k: k * cp.bmat([[1 + u[0], u[-1]], [u[-1], 0.5]]) >> 0,
}
#: Neither holds with the other, by a margin of 0.5 or so.
CONTRADICTIONS = {
    "rows": lambda u, k: [k * u[0] >= k, k * u[0] <= k * 0.5],
    "ball": lambda u, k: [cp.norm(k * u) <= k * 0.5, k * u[0] == k],
}
VARIABLES = [
    *[lambda n: cp.Variable(n)] * 6,
    lambda n: cp.Variable(n, nonneg=True),
    lambda n: cp.Variable(n, nonpos=True),
    lambda n: cp.Variable(n, bounds=[-1, 2]),
    lambda n: cp.Variable(n, bounds=[np.where(np.arange(n) % 2, -np.inf, -1), np.inf]),
    lambda n: cp.Variable((n, 1)),
    lambda n: cp.Variable((2, n)),
    lambda n: cp.Variable((2, 2), symmetric=True),
    lambda n: cp.Variable((2, 2), PSD=True),
    lambda n: cp.Variable((2, 2), diag=True),
    lambda n: cp.Variable(2, complex=True),
    lambda n: cp.Variable(),
]


@dataclass
class Drawn:
    problem: cp.Problem
    variable: cp.Variable
    unit: float  # of the objective
    length: float  # the variable's unit


def drawn_problem(seed, rescaled):
    """The same seed gives the same optimum, times `unit`, whether or not it is rescaled."""
    rng, units = np.random.default_rng(seed), np.random.default_rng([seed, 1])

    def pick(table):
        return table[rng.choice(sorted(table))]

    def scale(chance=0.6):
        return 10 ** units.uniform(-8, 8) if rescaled and units.random() < chance else 1.0

    variable = VARIABLES[rng.integers(len(VARIABLES))](int(rng.integers(1, 6)))
    length = 1.0 if variable.attributes["bounds"] else scale(0.2)
    x = cp.vec(variable, order="C") * length if variable.ndim != 1 or length != 1 else variable
    x = cp.hstack([cp.real(x), cp.imag(x)]) if variable.is_complex() else x

    def linear():
        if rng.random() < 0.3:
            return x
        return rng.normal(size=(rng.integers(1, 8), x.size)) @ x

    ending = rng.choice(["optimum", "zero", "infeasible", "unbounded"], p=[0.8, 0.1, 0.07, 0.03])
    cost, losses = 0, LOSSES
    if ending == "zero":
        losses = {name: loss for name, loss in LOSSES.items() if loss[0]}
        target = rng.normal(size=x.size) * (not any(variable.attributes.values()))
    else:
        cost = pick({"a": cp.sum_squares, "b": cp.norm1, "c": cp.norm})(x) * rng.choice([0.1, 1])
        cost += rng.choice([0, 0, 0.05]) * cp.sum(x) / x.size + rng.choice([0, 0, 3])
    for _ in range(rng.integers(1, 4)):
        (degree, loss), A = pick(losses), rng.normal(size=(rng.integers(1, 8), x.size))
        b = A @ target if ending == "zero" else 2 * rng.normal(size=len(A))
        k = scale(0.3) ** (1 / degree) if degree else 1.0
        cost += rng.choice([0.25, 1, 4]) / k ** (degree or 1) * loss(k * A @ x - k * b, rng)
    constraints = []
    if ending == "optimum" and rng.random() < 0.2:
        cost += pick(BARRIERS)(linear() / 4) + cp.sum_squares(x) / 4
    if ending != "zero":
        constraints += [pick(CONSTRAINTS)(linear(), scale()) for _ in range(rng.integers(0, 4))]
    if ending == "infeasible":
        constraints += pick(CONTRADICTIONS)(linear(), scale())
    if ending == "unbounded":
        ray = cp.Variable()
        cost, constraints = cost + ray * scale(), [*constraints, ray <= 1]
    for _ in range(units.integers(0, 3) * rescaled):
        far, k = units.choice([10 ** units.uniform(4, 15), np.inf], p=[0.8, 0.2]), scale(0.3)
        constraints.append(
            [k * x <= k * far, k * x >= -k * far, cp.sum(x) <= far][units.integers(3)]
        )
    unit = scale()
    cost = cost if unit == 1 else unit * cost
    objective = cp.Maximize(-cost) if rng.random() < 0.3 else cp.Minimize(cost)
    return Drawn(cp.Problem(objective, constraints), variable, unit, length)
