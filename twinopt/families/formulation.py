"""What every formulation shares: its parameters, and the three methods that hold its maths."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, dataclass_transform

import cvxpy as cp
import numpy as np

from twinopt.families.declaration import check_class
from twinopt.families.estimator import Estimator
from twinopt.families.inputs import Inputs
from twinopt.families.parameters import Count, NonNegative, Range, annotations
from twinopt.families.postponed import resolve_in_place
from twinopt.families.privileged import PrivilegedSpace
from twinopt.families.samples import Samples
from twinopt.families.shapes import Shape
from twinopt.families.subproblem import Solution, Subproblem
from twinopt.families.workspace import Workspace
from twinopt.kernels.basis import Function
from twinopt.solvers.settings import TOL

_as_parameters = dataclass(kw_only=True, repr=False, eq=False)


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Declarative:
    def __init_subclass__(cls, **options: Any) -> None:
        """Annotated fields become constructor parameters."""
        check_class(cls)
        resolve_in_place(cls)
        _as_parameters(cls)
        super().__init_subclass__(**options)


class Formulation(_Declarative, Estimator):
    """The base of all models. Subclass one of its families, not this.

    Parameters
    ----------
    kernel : str, callable or kernel object
        "rbf", "linear", "poly", "sigmoid" or "precomputed", as in scikit-learn's `SVC`.
    gamma, degree, coef0
        As in `SVC`.
    kernel_form : "auto", "rkhs" or "surface"
        "rkhs" puts w in the kernel's feature space. "surface" uses k(x, D) as features, D being
        the distinct training rows. "auto" is "rkhs" unless the kernel is indefinite.
    n_components : int, optional
        Use a low-rank kernel with this many landmark rows.
    class_weight : dict or "balanced", optional
    solver : str
        "auto", or an installed cvxpy solver.
    form : "auto", "primal" or "dual"
        Which problem is solved. The model is the same.
    tol : float
        The relative duality gap that every sub-problem must reach.
    max_iter : int, optional
    solver_options : dict, optional
        Passed to a named solver.
    warm_start : bool
        Start from the previous fit's multipliers. The result is the same.

    Attributes
    ----------
    certificate_ : Certificate
    """

    kernel: Any = "rbf"
    gamma: NonNegative | Literal["scale", "auto"] = "scale"
    degree: Annotated[int, Range(0, ends="[)")] = 3
    coef0: float = 0.0
    kernel_form: Literal["auto", "rkhs", "surface"] = "auto"
    n_components: Count | None = None
    class_weight: Any = None
    solver: str = "auto"
    form: Literal["auto", "primal", "dual"] = "auto"
    tol: float = TOL
    max_iter: int | None = None
    solver_options: dict[str, Any] | None = None
    warm_start: bool = False

    outputs: ClassVar[tuple[str, ...]] = ("z", "w", "b")  # the variables that its family reads
    uses_privileged: ClassVar[bool] = False
    semi_supervised: ClassVar[bool] = False
    surface_only: ClassVar[bool] = False  # for a penalty on w's entries, which an RKHS lacks
    _preparing: ClassVar[tuple[str, Workspace | None]] = ("a fit", None)

    def primal(self, *blocks: Any, **named: Any) -> cp.Problem:
        """One sub-problem, in plain cvxpy. A constraint's label names its multiplier."""
        raise NotImplementedError(f"{type(self).__name__} must define primal.")

    def dual(self, *blocks: Any, **named: Any) -> cp.Problem:
        """Optional: the hand-derived dual. Name each variable after the constraint it prices."""
        raise NotImplementedError

    def recover(self, *blocks_and_dual: Any, **named: Any) -> dict[str, Any]:
        """Optional: the primal's variables by name, slacks aside, from the dual's solution.

        The last argument has the dual's variables, and the multipliers of its labelled
        constraints, as attributes.
        """
        raise NotImplementedError

    def prepare(self, *blocks: Any, **named: Any) -> tuple:
        """Optional: the arguments of the three methods above, if the blocks are not enough."""
        return blocks

    def solved(self, *arguments: Any) -> Solution:
        """For `prepare`: the values of the primal's variables, for these arguments."""
        name, workspace = self._preparing
        pilot = self._with(form="auto")
        return Subproblem(pilot, arguments, f"the first pass of {name}", workspace).solution

    def _defined_in(self, method: str) -> int:
        return next(depth for depth, cls in enumerate(type(self).__mro__) if method in vars(cls))

    def _follows(self, method: str, leader: str) -> bool:
        """An inherited dual does not belong to an overridden primal, nor a recovery to a dual."""
        defined = getattr(type(self), method) is not getattr(Formulation, method)
        return defined and self._defined_in(method) <= self._defined_in(leader)

    @property
    def has_dual(self) -> bool:
        return self._follows("dual", "primal")

    @property
    def has_recovery(self) -> bool:
        return self.has_dual and self._follows("recover", "primal")

    @property
    def _formulation(self) -> "Formulation":
        return self

    def _with(self, **parameters: Any) -> "Formulation":
        """An unfitted shallow copy with these parameters changed; `clone` is ten times slower."""
        changed, state = object.__new__(type(self)), vars(self)
        kept = {name: state[name] for name in annotations(type(self)) if name in state}
        changed.__dict__ = kept | parameters
        return changed

    def _stages(
        self, blocks: tuple[Samples, ...], name: str, workspace: Workspace | None
    ) -> list[Subproblem]:
        model = self._with(_preparing=(name, workspace))
        return [Subproblem(model, model.prepare(*blocks), name, workspace)]

    def _shape(self, stages: list[Subproblem]) -> Shape:
        raise NotImplementedError

    def _space_columns(self, names: list[Any] | None, width: int) -> list[np.ndarray]:
        return []

    def _privileged_spaces(self, inputs: Inputs, kept: np.ndarray) -> list[PrivilegedSpace]:
        if inputs.X_star is not None:
            raise ValueError(f"{type(self).__name__} takes no privileged features (X_star).")
        return []

    def _corrections(self, stage: Subproblem) -> dict[int, Function]:
        return {}
