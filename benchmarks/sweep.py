"""Seeded fits across models, kernels, solvers and scales, each checked by plain cvxpy.

Each fit's decision values are also compared with those of another route on shuffled rows, and
with `SVC`'s where the model is the same.

python -m benchmarks.sweep [--fits 10000]
"""

import argparse
import warnings
from collections import Counter
from contextlib import suppress

import cvxpy as cp
import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.svm import SVC

from benchmarks import tied_models
from benchmarks.timing import record
from twinopt import NotSolvedError, formulations
from twinopt.multiclass import DAG, AllVsOne, BinaryTree, OneVsAll

SOLVERS = ["auto"] * 6 + ["CLARABEL", "OSQP", "SCS", "HIGHS"]
AGREEMENT = 1e-5  # ten times the default tol
SAME_VALUES = 1e-3  # a gap of tol leaves the weights free by about its square root
TIGHT = 1e-9
CATALOGUE = [getattr(formulations, name) for name in sorted(formulations.__all__)]
FAULTS = ("disagrees", "decision values differ", "scores not finite", "unclear error")


def drawn_data(rng):
    classes, features = rng.integers(2, 4), rng.choice([1, 2, 5, 30])
    sizes = rng.integers(1, 14, rng.choice([1, classes, classes]))  # equal classes make ties
    y = np.repeat(np.arange(classes), sizes)
    X = (
        rng.normal(size=(len(y), features))
        + rng.choice([0, 1, 4]) * rng.normal(size=(classes, features))[y]
    )
    if rng.random() < 0.2:
        X = X.round()
    if rng.random() < 0.2:
        X[rng.integers(len(y), size=3)] = X[0]
    if rng.random() < 0.2:
        X = np.column_stack([X, X[:, 0], np.ones(len(y))])
    if rng.random() < 0.5:
        X = (X + rng.choice([0, 10])) * 10 ** rng.uniform(-3, 3, rng.choice([1, X.shape[1]]))
    return X, y


def drawn_fit(seed):
    """A model, and the arguments of its fit."""
    rng = np.random.default_rng(seed)
    X, y = drawn_data(rng)
    model = rng.choice([*CATALOGUE, *tied_models.MODELS, formulations.SVM])(
        kernel=str(rng.choice(["rbf", "rbf", "linear", "linear", "poly", "sigmoid"])),
        kernel_form=str(rng.choice(["auto", "auto", "surface"])),
        n_components=5 if rng.random() < 0.1 else None,
        solver=str(rng.choice(SOLVERS)),
        form=str(rng.choice(["auto", "auto", "auto", "dual"])),
    )
    for name in ("C", "reg", "gamma"):
        if name in model.get_params() and rng.random() < 0.6:
            model.set_params(**{name: 2 ** rng.uniform(-8, 8)})
    if hasattr(model, "reg") and rng.random() < 0.15:
        model.set_params(reg=0.0)
    arguments = {"X": X, "y": y}
    if model.uses_privileged:
        arguments["X_star"] = rng.normal(size=(len(y), 2)) * np.where(
            rng.random((len(y), 1)) < 0.2, np.nan, 1
        )
    if rng.random() < 0.3:
        arguments["sample_weight"] = rng.uniform(0.1, 3, len(y))
    if isinstance(model, formulations.TBSVM) and rng.random() < 0.5:
        model = [OneVsAll, AllVsOne, DAG, BinaryTree][rng.integers(4)](model)
    return model, arguments


def tight_optimum(problem):
    """By plain cvxpy, with no code of ours. None if Clarabel cannot vouch for it."""
    for tol in (1e-11, 1e-9):
        tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tol)
        with suppress(cp.SolverError):
            value = problem.solve(cp.CLARABEL, warm_start=False, **tolerances)
            if problem.status == cp.OPTIMAL:
                return value
    return None


def attained(subproblem):
    """The objective at our solution, as cvxpy evaluates it; infinite if that is infeasible."""
    problem, solution = subproblem.primal, subproblem.solution
    for variable in problem.variables():
        variable.value = np.asarray(solution[variable.name()])
    sizes = [np.abs(side.value).max() for c in problem.constraints for side in c.args]
    feasible = all(np.max(c.violation()) <= 1e-12 * max(sizes) for c in problem.constraints)
    return problem.objective.value if feasible else np.inf


def close(value, optimum):
    return abs(value - optimum) <= AGREEMENT * abs(optimum) + 1e-9


def judged(subproblem, certificate):
    optimum = tight_optimum(subproblem.primal)
    if optimum is None:
        return "certified; Clarabel gave no tight answer"
    if close(certificate.primal, optimum):
        return "certified; agrees"
    if certificate.primal < optimum and close(attained(subproblem), certificate.primal):
        return "certified; feasible and below Clarabel's answer"
    return f"disagrees: {certificate.primal} against {optimum}"


def with_settings(model, **settings):
    model = clone(model)
    getattr(model, "model", model).set_params(**settings)
    return model


def peer_of(model, arguments):
    """`SVC`, fitted, if it is the same model and can solve it."""
    same = type(model) in (formulations.SVM, tied_models.AugmentedSVM) and len(model.classes_) == 2
    exact = same and model.kernel_form == "auto" and not model.n_components
    unlike_gamma = (
        same and model.gamma == "scale" and "sample_weight" in arguments
    )  # SVC's is unweighted
    if not exact or model.kernel == "sigmoid" or (unlike_gamma and model.kernel != "linear"):
        return None
    shared = {name: getattr(model, name) for name in ("C", "kernel", "gamma")}
    peer = SVC(**shared, tol=1e-9, max_iter=10**6).fit(**arguments)
    # libsvm keeps the kernel in single precision, whose rounding its multipliers magnify.
    largest_entry = model.problems(**arguments)[0].blocks[0].squared_norms.max()
    rounding = np.finfo(np.float32).eps * largest_entry * np.abs(peer.dual_coef_).max()
    return None if peer.fit_status_ or rounding > SAME_VALUES / 10 else peer


def difference(first, second):
    return np.abs(first - second).max() / max(np.abs(first).max(), np.abs(second).max(), 1e-3)


def refitted(model, arguments, **settings):
    """None if the fit is refused, which is judged where such a fit is drawn."""
    with suppress(NotSolvedError, ValueError):
        return with_settings(model, **settings).fit(**arguments)
    return None


def compared(model, arguments, seed):
    """How the fitted model's decision values differ from those of its equals, if they do."""
    rng, X = np.random.default_rng([seed, 1]), arguments["X"]
    # New rows lie off the span of the old, where tied weights differ.
    new = X + 0.3 * (X.std(axis=0) + 0.01 * np.abs(X).mean(axis=0)) * rng.normal(size=X.shape)
    order = rng.permutation(len(X))
    shuffled = {name: rows[order] for name, rows in arguments.items()}
    route = {"solver": str(rng.choice(SOLVERS[4:])), "form": str(rng.choice(["primal", "dual"]))}

    def apart(first, second):
        return difference(first.decision_function(new), second.decision_function(new))

    peer = peer_of(model, arguments)
    if peer and apart(model, peer) > SAME_VALUES:
        return f"decision values differ: by {apart(model, peer):.1e} from SVC's"
    other = refitted(model, shuffled, **route)
    if other is None or apart(model, other) <= SAME_VALUES:
        return None
    if difference(model.plane_values(new), other.plane_values(new)) < 1e-9:
        return "certified; the surfaces agree, and rounding decides a vote between them"
    # A loose tol leaves an ill-conditioned model free. A tie does not yield to a tighter one.
    tight = refitted(model, arguments, tol=TIGHT), refitted(other, shuffled, tol=TIGHT)
    if not all(tight):
        return "certified; decision values vary by route, and a tighter tol is refused"
    if apart(*tight) <= SAME_VALUES:
        return "certified; decision values agree only at a tighter tol"
    return f"decision values differ: by {apart(*tight):.1e} with {route} on shuffled rows"


def outcome(seed):
    model, arguments = drawn_fit(seed)
    route = "auto" if getattr(model, "model", model).solver == "auto" else "a named solver"
    try:
        model.fit(**arguments)
    except NotSolvedError:
        return f"refused: tol missed by {route}"
    except Exception as error:
        if "cannot take this kind of problem" in str(error):
            return "refused: the solver cannot take cones"
        if "must be whole numbers" in str(error):
            return "refused: the model takes no fractional weights"
        if "found w = 0" in str(error):
            return "refused: a novelty detector with w = 0"
        if " must " in str(error) and type(error) is ValueError:
            return "refused: parameter out of range"
        return f"unclear error: {error!r}"
    if not np.isfinite(model.decision_function(arguments["X"])).all():
        return "scores not finite"
    with warnings.catch_warnings(action="ignore"):
        pairs = zip(model.problems(**arguments), model.certificate_.parts, strict=True)
        worst = max((judged(*pair) for pair in pairs), key=lambda text: ("dis" in text, len(text)))
        return worst if worst.startswith(FAULTS) else compared(model, arguments, seed) or worst


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=10_000)
    outcomes = Parallel(-1)(map(delayed(outcome), range(parser.parse_args().fits)))
    faults = {seed: text for seed, text in enumerate(outcomes) if text.startswith(FAULTS)}
    counts = Counter(
        text.partition(":")[0] if text.startswith(FAULTS) else text for text in outcomes
    )
    record("sweep", {"outcomes": dict(counts.most_common())})
    print(*counts.most_common(), *faults.items(), sep="\n")
    raise SystemExit(bool(faults))
