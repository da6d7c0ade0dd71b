"""A variable that acts only through a wide matrix, under a ridge, leaves just its Gram matrix."""

import numpy as np

from twinopt.blocks.affine import Map, is_scalar
from twinopt.blocks.program import Program
from twinopt.kernels.spaces import LOW_RANK_REMEDY
from twinopt.numerics import memory
from twinopt.numerics.linalg import row_products
from twinopt.solvers.dense.hessian import GramTerm


def gram_variables(program: Program) -> list[int]:
    """The variables that are cheaper to eliminate than to keep."""
    chosen = []
    for variable, size in program.sizes.items():
        ridge = program.ridge.get(variable, 0.0)
        uses = program.uses[variable]
        if not (uses and is_scalar(ridge) and ridge > 0):
            continue
        first = uses[0][1]
        if any((term.space, term.augmented) != (first.space, first.augmented) for _, term in uses):
            continue
        if first.space is None:
            wide = size > program.size
        else:
            squares = sum(
                int(np.count_nonzero(term.scale)) if term.is_masked else loss.affine.size
                for loss, term in dict(uses).items()
                if loss.is_square
            )
            wide = first.space.prefers_gram and squares <= 1.5 * size
        if wide:
            chosen.append(variable)
    return chosen


def gram_term(program: Program, variable: int) -> GramTerm:
    uses, total = program.uses[variable], program.size
    space, shift = uses[0][1].space, float(uses[0][1].augmented)
    root = program.ridge[variable] ** -0.5
    picks_rows = all(term.left is None for _, term in uses) and len(dict(uses)) == len(uses)
    if space is not None and picks_rows:
        index, scale = np.full(total, space.span[0]), np.zeros(total)
        for loss, term in uses:
            place = program.slices[loss]
            index[place], scale[place] = term.picks, term.scale * root
        return GramTerm(space.gram, shift, index, scale)

    memory.require(2 * total**2, f"A dual with {total:,} multipliers", LOW_RANK_REMEDY)

    if space is None:
        stacked = np.zeros((total, program.sizes[variable]))
        for loss, term in uses:
            stacked[program.slices[loss]] += term.array()
        return GramTerm(row_products(stacked), 0.0, np.arange(total), np.full(total, root))

    def mapped(values: np.ndarray) -> np.ndarray:
        """Each row's combination of the lines of `values`, which has one per row of the span."""
        stacked = np.zeros((total, values.shape[1]))
        for loss, term in uses:
            stacked[program.slices[loss]] += _within(term, space.span).apply(values)
        return stacked

    gram = space.gram[np.ix_(space.span, space.span)]
    gram += shift
    gram = mapped(np.ascontiguousarray(mapped(gram).T))
    return GramTerm(gram, 0.0, np.arange(total), np.full(total, root))


def _within(term: Map, span: np.ndarray) -> Map:
    """The same map, on just these rows of its space. It gives the others no weight."""
    if term.source is None and term.left is not None:
        return term._replace(left=term.left[:, span])
    return term._replace(source=np.searchsorted(span, term.picks))
