"""What one sample adds to a solved problem's objective, read from the problem's block form."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from twinopt.blocks import Program, read
from twinopt.blocks.affine import Affine
from twinopt.blocks.losses import Curve, Loss, loss_value
from twinopt.blocks.program import Evaluator
from twinopt.data.labels import UNLABELLED
from twinopt.errors import FormulationError, NotBlockForm
from twinopt.fitting.solution import Solution
from twinopt.fitting.subproblem import Subproblem
from twinopt.fitting.templates import shared_program
from twinopt.fitting.tracing import ByReads


class ClassLoss(NamedTuple):
    """One loss that a sample of one class and of weight 1 pays."""

    code: int
    scale: float
    offset: float
    loss: Callable[..., np.ndarray]
    terms: tuple[float, ...]

    def __call__(self, plane_values: np.ndarray) -> np.ndarray:
        return self.loss(self.scale * plane_values + self.offset, *self.terms)


def refuse(problem: Subproblem, reason: str) -> NoReturn:
    raise FormulationError(
        "LatentGroup needs each sample to pay a loss that depends only on its class and its plane "
        f"values, and {type(problem.model).__name__}'s problem {reason}. "
        "Use VirtualSV or an invariant kernel, which take any model."
    )


def class_losses(problem: Subproblem, intercept: float, forms: ByReads) -> list[ClassLoss]:
    """The losses in a solved problem, as functions of the value of its plane."""
    solution, statement = problem.solution, problem.statement
    # A block form is shared only if it would hold for any other values of the rows.
    program = shared_program(statement, forms, lambda stated: read(stated.primal))
    if not program or statement.preparation:
        try:
            read(statement.primal)
        except NotBlockForm as error:
            refuse(problem, f"has no block form ({error})")
        refuse(problem, "is stated from the samples as a whole, or from privileged features")
    blocks: list[Loss | Curve] = [*program.losses, *program.curves]
    losses = []
    for block in blocks:
        if any(term.space for _, term in block.affine.terms):
            argument = _argument(problem, program, block, solution, intercept)
            losses += _by_class(problem, block, *argument)
    return losses


def _argument(
    problem: Subproblem, program: Program, block: Loss | Curve, solution: Solution, intercept: float
) -> tuple[np.ndarray, Any, np.ndarray]:
    """The rows, scale and offset that make the block's argument `scale * f(rows) + offset`."""
    affine = block.affine
    (variable, term), *more = [entry for entry in affine.terms if entry[1].space]
    if more or term.left is not None or program.variables[variable].name() not in ("z", "w"):
        refuse(problem, "ties samples to each other, or has more than a plane")
    rest = [entry for entry in affine.terms if not entry[1].space]
    point = {id_: np.ravel(solution[program.variables[id_].name()]) for id_, _ in rest}
    offset = Evaluator(point)(Affine(affine.size, rest, affine.offset))
    # w alone gives the plane less its bias.
    return term.picks, term.scale, offset - (not term.augmented) * term.scale * intercept


def _by_class(
    problem: Subproblem, block: Loss | Curve, rows: np.ndarray, scale: Any, offset: np.ndarray
) -> list[ClassLoss]:
    data = problem.solution.blocks[0].training
    weights = data.weights[rows] / np.bincount(rows)[rows]  # a weight may have repeated its row
    formula: Callable[..., np.ndarray]
    if isinstance(block, Loss):
        formula = loss_value
        terms = [block.lower / weights, block.upper / weights, block.softness * weights]
        if ((terms[2] == 0) & np.isinf(terms[1] - terms[0])).any():
            refuse(problem, "puts a hard constraint on samples")
    elif block.smooth and block.smooth.elementwise and block.smooth.sign > 0 and not block.within:
        formula, terms = block.smooth.value, [block.weight / weights]
    else:
        refuse(problem, f"has samples inside a {block.kind} term")
    table, codes = np.column_stack(np.broadcast_arrays(scale, offset, *terms)), data.codes[rows]
    losses = []
    for code in np.unique(codes):
        own = table[codes == code]
        whole_class = code != UNLABELLED and np.isin(data.rows_of(code), rows).all()
        if not (whole_class and np.allclose(own, own[0], rtol=1e-9, atol=0)):
            refuse(problem, "treats the samples of one class differently")
        losses.append(ClassLoss(int(code), own[0, 0], own[0, 1], formula, tuple(own[0, 2:])))
    return losses
