"""The family that solves for the planes of all classes at once."""

from typing import ClassVar

import numpy as np

from twinopt.data.samples import Samples
from twinopt.errors import FormulationError
from twinopt.fitting.classifier import Classifier
from twinopt.fitting.family import Family
from twinopt.fitting.solution import Solution
from twinopt.fitting.subproblem import Subproblem
from twinopt.kernels.basis import Function


class JointClassifier(Classifier, Family):
    """All planes in one problem: `primal(self, classes)` gets a block for each of `classes_`.

    Name a matrix "Z", with a column (w, b) for each class; or "W", and a vector "b" if there are
    biases. One variable for each class will do too: "z_0", "z_1" and so on, or "w_0" and "b_0".
    A sample goes to the class with the largest f_k.
    """

    outputs: ClassVar[tuple[str, ...]] = ("Z", "W", "b")

    def cut(self, samples: Samples) -> list[Subproblem]:
        codes = range(len(self.classes_))
        blocks = [samples.of_classes(code) for code in codes]
        return [self.subproblem(blocks, name="all classes", near=codes)]

    def read_planes(self, solution: Solution, *suffixes: str, block: Samples) -> list[Function]:
        codes = range(len(block.training.classes))
        if not (matrices := [m + end for m in "ZW" for end in suffixes if m + end in solution]):
            named = ([f"{end}_{code}" for end in suffixes] for code in codes)
            return [solution.plane(*ends, block=block) for ends in named]
        for name in matrices:
            if solution[name].shape[1:] != (len(codes),):
                raise FormulationError(
                    f"{name} has shape {solution[name].shape}, and needs a column for each of the "
                    f"{len(codes)} classes."
                )
        return [solution.plane(*suffixes, column=code, block=block) for code in codes]

    def decide(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """A score for each class: its function's value, or the mean of those in its views."""
        return values.reshape(len(values), -1, len(self.classes_)).mean(axis=1)
