"""Seeded cvxpy problems in awkward units, each judged by cvxpy alone in plain ones.

python -m benchmarks.problem_sweep [--problems 5000]
"""

import argparse
import warnings
from collections import Counter
from contextlib import suppress

import cvxpy as cp
import numpy as np
from joblib import Parallel, delayed

import twinopt
from benchmarks.drawn_problems import drawn_problem
from benchmarks.timing import record

SOLVERS = ["auto"] * 7 + ["CLARABEL"] * 2 + ["SCS"]
AGREEMENT = 1e-5  # ten times the default tol
FAULTS = ("wrong", "raised")


def reference(problem):
    """The status and the optimum by plain cvxpy. None if Clarabel cannot vouch for them."""
    for tol in (1e-10, 1e-8):
        tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tol)
        with suppress(cp.SolverError):
            problem.solve(cp.CLARABEL, warm_start=False, **tolerances)
            if problem.status in (cp.OPTIMAL, cp.INFEASIBLE, cp.UNBOUNDED):
                return problem.status, problem.value
    return None, None


def violation(constraint):
    """cvxpy finds some cones' residuals by solving a projection, to about this accuracy."""
    projected = isinstance(constraint, cp.ExpCone | cp.PowCone3D | cp.PowConeND)
    return np.max(constraint.violation()) - 1e-4 * projected


def judged(seed, solver):
    plain, hard = drawn_problem(seed, False), drawn_problem(seed, True)
    try:
        found = twinopt.solve(hard.problem, solver)
    except Exception as error:
        return f"raised: {error!r}"
    if found.status not in ("optimal", "infeasible", "unbounded"):
        return f"refused by {'auto' if solver == 'auto' else 'a named solver'}"
    status, optimum = reference(plain.problem)
    if status is None:
        return "no reference from Clarabel"
    if status != found.status:
        return f"wrong: {found.status}, and cvxpy says {status}"
    if not found.ok:
        return f"{status}, and cvxpy agrees"
    plain.variable.save_value(hard.variable.value * hard.length)
    values = [found.primal / hard.unit, found.dual / hard.unit, plain.problem.objective.value]
    if not np.allclose(values, optimum, rtol=AGREEMENT, atol=1e-7):
        return f"wrong: the primal, dual and attained values {values} against {optimum}"
    if (worst := max(map(violation, plain.problem.constraints), default=0)) > AGREEMENT:
        return f"wrong: a constraint is broken by {worst}"
    if abs(found.primal - found.dual) > found.gap * found.scale + 1e-12 * abs(found.primal):
        return f"wrong: the gap does not cover the values, {found}"
    return "optimal, and cvxpy agrees"


def outcome(seed):
    with warnings.catch_warnings(action="ignore"):
        return judged(seed, SOLVERS[seed % len(SOLVERS)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=5000)
    outcomes = Parallel(-1)(map(delayed(outcome), range(parser.parse_args().problems)))
    faults = {seed: text for seed, text in enumerate(outcomes) if text.startswith(FAULTS)}
    counts = Counter(text.partition(":")[0] for text in outcomes)
    record("problem_sweep", {"outcomes": dict(counts.most_common())})
    print(*counts.most_common(), *faults.items(), sep="\n")
    raise SystemExit(bool(faults))
