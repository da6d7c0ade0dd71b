"""Tune models, compare them across data sets, and run long experiments that resume."""

from twinopt.runs.cells import CellFailedWarning, Outcome, run_cells
from twinopt.selection.comparison import Comparison
from twinopt.selection.dataset import Dataset
from twinopt.selection.protocols import compare
from twinopt.selection.ranking import Ranking
from twinopt.selection.search import GridSearch
from twinopt.selection.solvers import compare_solvers

__all__ = [
    "CellFailedWarning",
    "Comparison",
    "Dataset",
    "GridSearch",
    "Outcome",
    "Ranking",
    "compare",
    "compare_solvers",
    "run_cells",
]
