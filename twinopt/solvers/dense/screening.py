"""Solve a large dual on the few rows whose multipliers are in doubt.

Most multipliers end at a bound, and a rough solution already tells which. Holding those spares
most of a kernel's Schur complement, and most of each pass over a tall matrix. The held rows are
checked afterwards, and any that should move join the working set.
"""

import numpy as np

from twinopt.blocks.losses import Rows
from twinopt.blocks.program import Program
from twinopt.solvers.dense.ascent import Ascent
from twinopt.solvers.dense.box_dual import BoxDual, Iterate
from twinopt.solvers.dense.certify import row_values
from twinopt.solvers.dense.hessian import Hessian
from twinopt.solvers.dense.proximal import maximise
from twinopt.solvers.dense.reduction import Reduction

_ROUNDS = 5


def _rough(
    reduction: Reduction, program: Program, limit: int
) -> tuple[Iterate, np.ndarray, int] | None:
    """A cheap iterate and its rows' values, if the problem is large enough to repay it."""
    boxed, squares = len(reduction.box_rows), len(reduction.square_rows)
    if reduction.factors and not reduction.width:
        if boxed * squares * (boxed + squares) < 1e8 or boxed < 300:
            return None
        every = np.arange(program.size)
        grams = Hessian([term.compact(every) for term in reduction.grams.terms], program.size)
        whole = BoxDual(
            grams,
            np.zeros((program.size, 0)),
            0,
            np.zeros(0),
            program.rows,
            0.0,
            program.unit or 1.0,
        )
        ascent = Ascent(whole, None)
        ascent.run(min(10, limit // 4), np.inf)
        values = program.rows.offset - grams.times(ascent.a)
        return (ascent.a[reduction.box_rows], ascent.x), values[reduction.box_rows], ascent.sweeps
    if reduction.grams.terms or boxed < 15_000 + 60 * reduction.width:
        return None
    # Portnoy and Koenker's preprocessing: a sample of rows, each standing for several.
    dual = reduction.dual(program)
    stride = boxed // _sample_size(reduction)
    sample = np.arange(0, boxed, stride)
    offset, lower, upper, softness = dual.rows.take(sample)
    table = Rows(offset, lower * stride, upper * stride, softness / stride)
    (_, x), iterations = maximise(
        dual._replace(hessian=Hessian([], len(sample)), matrix=dual.matrix[sample], rows=table),
        None,
        1e-2,
        1e-2,
        limit // 2,
    )
    values = dual.rows.offset + dual.matrix @ x
    a = np.where(values > 0, dual.rows.upper, dual.rows.lower)
    return (np.where(np.isfinite(a), a, 0.0), x), values, iterations


def _sample_size(reduction: Reduction) -> int:
    return int(len(reduction.box_rows) ** (2 / 3) * max(reduction.width, 8) ** (1 / 3))


def screened(
    reduction: Reduction, program: Program, aim: float, tol: float, limit: int
) -> tuple[Iterate, int]:
    rough = _rough(reduction, program, limit)
    if rough is None:
        return maximise(reduction.dual(program), None, aim, tol, limit)
    (a, x), values, iterations = rough
    _, lower, upper, softness = program.rows.take(reduction.box_rows)
    spare = len(a) // 10 if reduction.factors else _sample_size(reduction)
    working = np.zeros(len(a), bool)
    for attempt in range(_ROUNDS + 1):
        # Positive where the bound holds firmly.
        firmness = np.where(a <= lower, -1, a >= upper) * (values - softness * a)
        firmness[working | (lower == upper)] = np.inf
        if attempt and not (firmness < -aim * program.unit).any():
            return (a, x), iterations
        wanted = np.count_nonzero(firmness <= 0) + (spare // 3 if attempt else spare)
        if attempt == _ROUNDS or wanted + working.sum() > 0.6 * len(a):
            break
        working[np.argpartition(firmness, wanted)[:wanted]] = True
        rows = np.flatnonzero(working)
        dual = reduction.dual(program, rows, a)
        (a[rows], x), made = maximise(dual, (a[rows], x), aim, tol, limit - iterations)
        iterations += made
        if reduction.grams.terms:
            values = row_values(program, reduction.solution(program, a, x)[0])[0][
                reduction.box_rows
            ]
        else:
            values = rough[1] + reduction.matrix @ (x - rough[0][1])
    start = (a, x) if reduction.grams.terms else None
    iterate, made = maximise(reduction.dual(program), start, aim, tol, limit - iterations)
    return iterate, iterations + made
