"""Reduce, solve, certify."""

from dataclasses import replace

import numpy as np

from twinopt.blocks.losses import Rows
from twinopt.blocks.program import Point, Program
from twinopt.numerics.store import Store
from twinopt.solvers.certificate import Certificate
from twinopt.solvers.dense.box_dual import BoxDual, Iterate
from twinopt.solvers.dense.certify import certify
from twinopt.solvers.dense.elimination import gram_variables
from twinopt.solvers.dense.keys import reduction_key
from twinopt.solvers.dense.proximal import maximise
from twinopt.solvers.dense.reduction import Reduction
from twinopt.solvers.dense.screening import screened
from twinopt.solvers.dense.start import Start

_ITERATIONS = 2000


def suits(program: Program) -> bool:
    """False for cones, and for large sparse problems, which a sparse solver does far better."""
    if program.curves or not program.sizes:
        return False
    if not np.isfinite(program.rows.offset).all():
        return False
    rows, stored = program.size, 0
    for uses in program.uses.values():
        for loss, term in uses:
            if term.space is not None:
                return True
            stored += loss.affine.size if term.left is None else term.left.size
    width = sum(program.sizes.values())
    return rows * width <= max(250_000, 20 * stored)


def _unpriced(
    program: Program, point: Point, tol: float, iterations: int
) -> tuple[Certificate, np.ndarray] | None:
    """At an optimum of zero, the multipliers are noise, and zeros certify it better."""
    multipliers = program.rows.clipped(0.0)
    certificate = certify(program, point, multipliers, tol, iterations)
    return (certificate, multipliers) if certificate.ok else None


def _backed_off(dual: BoxDual, iterate: Iterate, tol: float) -> BoxDual | None:
    """With rows kept just short of slopes so steep, as under a huge C, that rounding is dear."""
    offset, lower, upper, softness = rows = Rows(*np.array(dual.rows))
    steepest = 1e4 * np.abs(iterate[0]).max(initial=0.0)
    above, below = ((softness == 0) & (steepest < s) & (s < np.inf) for s in (upper, -lower))
    if not (above ^ below).any():
        return None
    offset += 1e-3 * tol * dual.unit * (1.0 * above - below)
    lower[below], upper[above] = -np.inf, np.inf
    return dual._replace(rows=rows)


def _reduction(
    program: Program, store: Store | None, by_gram: bool
) -> tuple[Reduction, int | None]:
    """With a name for it, if it is one that the store may keep."""

    def reduce() -> Reduction:
        return Reduction(program, gram_variables(program) if by_gram else [], store)

    if store is None or store.floats <= 0:
        return reduce(), None
    layout, _ = key = reduction_key(program)
    return store.get(key, reduce, lambda reduction: reduction.floats, kind=layout), hash(key)


def solve_dense(
    program: Program,
    tol: float,
    max_iter: int | None,
    store: Store | None = None,
    start: Start | None = None,
    by_gram: bool = True,
) -> tuple[Certificate, Point, np.ndarray, Start]:
    """The certificate, the unfolded variables, the multipliers of all rows, and the next start."""
    start = start or Start({})
    # The last digits cost a step or two, and make the result independent of the start.
    goal = (tol * 1e-4, tol, max_iter or _ITERATIONS)
    try:
        with np.errstate(all="ignore"):  # an unbounded problem overflows, and fails its certificate
            reduction, name = _reduction(program, store, by_gram)
            if guess := start.iterate(name, reduction, program):
                iterate, iterations = maximise(reduction.dual(program), guess, *goal)
            else:
                iterate, iterations = screened(reduction, program, *goal)
            point, multipliers = reduction.solution(program, *iterate)
            certificate = certify(program, point, multipliers, tol, iterations)
            if not certificate.ok and reduction.rank and len(reduction.square_rows):
                # Under a small ridge, the squares' multipliers at x itself give a loose bound.
                stationary = iterate[1] + reduction.newton_step(program, point, multipliers)
                _, multipliers = reduction.solution(program, iterate[0], stationary)
                certificate = certify(program, point, multipliers, tol, iterations)
            if not certificate.ok and (unpriced := _unpriced(program, point, tol, iterations)):
                certificate, multipliers = unpriced
            if not certificate.ok and (dual := _backed_off(reduction.dual(program), iterate, tol)):
                iterate, made = maximise(dual, None, *goal)
                point, multipliers = reduction.solution(program, *iterate)
                certificate = certify(program, point, multipliers, tol, iterations + made)
    except np.linalg.LinAlgError:
        return Certificate("failed", "dense"), {}, np.zeros(0), start
    if certificate.ok:
        start = start.after(name, reduction, program, iterate)
    elif iterations >= goal[2]:
        certificate = replace(certificate, status="iteration_limit")
    return certificate, point, multipliers, start
