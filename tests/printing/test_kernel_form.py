"""The kernel dual, read from its LaTeX and solved by SciPy, has the primal's optimum and plane."""

import itertools
import re

import cvxpy as cp
import numpy as np
import pytest
from formulas import NAME, evaluate, sections
from scipy.optimize import minimize

import twinopt
from twinopt import formulations
from twinopt.printing.typesetting import name_tex

rng = np.random.default_rng(0)
y = np.repeat([0, 1, 2], [4, 5, 3])
X, X_star = rng.normal(size=(len(y), 2)) + y[:, None] / 2, rng.normal(size=(len(y), 2))
GAMMA = 0.7
# No two are alike, so that one printed for another is caught.
NUMBERS = {"C": 1.7, "reg": 0.6, "C_rest": 0.8, "reg_graph": 0.05, "reg_star": 1.3, "nu": 0.4}
NUMBERS |= {"C_star": 0.9, "theta": 2.2, "reg_spread": 0.3, "epsilon": 0.15, "mu": 0.35}
SETTINGS = {"gamma": GAMMA, "gamma_star": GAMMA, "n_neighbors": len(y), "n_components": None}


class Separate(twinopt.TwinClassifier):
    """Its bias is tied to its weights by a square, and one hinge has no label."""

    C: twinopt.Positive = 1.0
    reg: twinopt.Positive = 1.0

    def primal(self, own, other):
        w, b = cp.Variable(own.features.shape[1], name="w"), cp.Variable(name="b")
        near = own.sum_squares(own.features @ w + b)
        far = other.average(cp.pos(1 + other.features @ w + b))
        return cp.Problem(cp.Minimize(near + self.reg * cp.sum_squares(w) + self.C * far))


def column(values):
    return np.reshape(np.asarray(values, float), (-1, 1))


def rbf(P, Q):
    return np.exp(-GAMMA * np.square(P[:, None] - Q).sum(axis=2))


def symbols_of(problem):
    """What the letters mean on the test's data. A block's letter stands for its samples."""
    blocks = [argument for argument in problem.arguments if isinstance(argument, twinopt.Samples)]
    nodes = np.concatenate([block.rows for block in blocks])
    symbols = {name_tex(name): column(value) for name, value in NUMBERS.items()}
    for constant in problem.primal.constants():
        if constant.ndim == 1 and constant.name() in ("v", "cap"):
            symbols[name_tex(constant.name())] = column(constant.value)
    for block in blocks:
        letter = block.features.name
        symbols |= {letter: X[block.rows], f"m_{{{letter}}}": column(len(block))}
        symbols[f"k_{{{letter}}}"] = column(np.ones(len(block)))
    symbols |= {"y": column(blocks[0].y), "Z_{1}": X_star[blocks[-1].rows], "U": X[nodes]}
    symbols |= {"L": len(nodes) * np.eye(len(nodes)) - 1, "D": X[np.sort(nodes)]}
    return symbols | dict.fromkeys(("K", "K^{*}_{1}"), rbf)


def defined(lines, symbols):
    """With the kernel matrices that the lines define, and any features made of the kernel."""
    symbols = dict(symbols)
    for line in lines.get(r"\text{with}", []):
        letter, formula = map(str.strip, line.split(r"\text{ replaced by }"))
        features = evaluate(formula, symbols)
        symbols[{"A": "H", "B": "G"}[letter]] = np.column_stack([features, np.ones(len(features))])
    for entry in re.split(r", \\quad", lines[r"\text{where}"][0]):
        if " = " in entry:
            name, formula = entry.split(" = ")
            symbols[name.strip()] = evaluate(formula, symbols)
    return symbols


def solved(lines, symbols, lengths):
    """The printed dual's optimum, and its variables there."""
    heading, (objective,) = next(iter(lines.items()))
    names = re.findall(NAME, heading.removeprefix(r"\max_{").replace(r"\,", ""))
    limits = []
    for line in lines.get(r"\text{s.t.}", []):
        sides = re.split(r"(\\le(?!f)|\\ge|=)", line.split(r"\qquad")[0])
        limits += [sides[start : start + 3] for start in range(0, len(sides) - 2, 2)]

    def at(point, sizes):
        return dict(zip(names, map(column, np.split(point, np.cumsum(sizes)[:-1])), strict=True))

    def room(point, sizes, left, relation, right):
        known = symbols | at(point, sizes)
        difference = np.ravel(evaluate(left, known) - evaluate(right, known))
        return -difference if relation == r"\le" else difference

    def fits(sizes):
        point = np.ones(sum(sizes))
        try:
            evaluate(objective, symbols | at(point, sizes)).item()
            return all(len(room(point, sizes, *limit)) for limit in limits)
        except ValueError:
            return False

    sizes = next(filter(fits, itertools.product(*(lengths(name) for name in names))))
    result = minimize(
        lambda point: -evaluate(objective, symbols | at(point, sizes)).item(),
        np.full(sum(sizes), 0.1),
        method="SLSQP",
        constraints=[
            {"type": "eq" if limit[1] == "=" else "ineq", "fun": room, "args": (sizes, *limit)}
            for limit in limits
        ],
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return -result.fun, at(result.x, sizes)


@pytest.mark.parametrize(
    "kind", [*(getattr(formulations, name) for name in formulations.__all__), Separate]
)
def test_the_printed_kernel_dual_solves_the_primal(kind):
    model = kind(**{n: v for n, v in (NUMBERS | SETTINGS).items() if n in kind().get_params()})
    problem = model.problems(X, y, **({"X_star": X_star} if model.uses_privileged else {}))[0]
    optimum, own = problem.primal.solve(cp.CLARABEL), problem.arguments[0]
    found = {name: variable.value for name, variable in problem.primal.var_dict.items()}
    labelled = {name_tex(c.label): [c.size] for c in problem.primal.constraints if c.label}

    lines = sections(twinopt.derivation(model).kernel)
    symbols = symbols_of(problem) | {"x": X[own.rows[1:2]]}
    symbols = defined(lines, symbols)
    value, multipliers = solved(lines, symbols, lambda name: labelled.get(name, range(2, 13)))
    assert value == pytest.approx(optimum, rel=1e-5, abs=1e-6)

    if not model.surface_only:  # whose function is in terms of the primal's own weights
        offsets = {name_tex(name): column(found.get(name, 0)) for name in ("b", "rho", "t")}
        function = evaluate(
            lines[r"\text{then}"][0].split(" = ")[1], symbols | multipliers | offsets
        )
        row = np.asarray(own.augmented)[1]
        if "a" in found:
            expected = 1 - 2 * row[:-1] @ found["a"] - found["t"]
        elif "z" in found:
            expected = row @ found["z"]
        else:
            expected = row[:-1] @ found["w"] + found.get("b", 0) - found.get("rho", 0)
        assert function.item() == pytest.approx(expected, abs=1e-3)
