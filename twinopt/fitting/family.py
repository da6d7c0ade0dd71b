"""What every model shares: its parameters, its maths, and the hooks that make a family."""

import dataclasses
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self, dataclass_transform

import cvxpy as cp
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, RegressorMixin

from twinopt.data.inputs import Inputs
from twinopt.data.parameters import Count, NonNegative, Range, check_parameters
from twinopt.data.postponed import resolve_in_place
from twinopt.data.samples import Samples
from twinopt.data.views import MAIN, Tasks, View
from twinopt.errors import FormulationError
from twinopt.fitting.estimator import Estimator
from twinopt.fitting.solution import Solution
from twinopt.fitting.subproblem import Subproblem
from twinopt.fitting.surface import Surface
from twinopt.fitting.tracing import Parameter, own_state, with_state
from twinopt.kernels.basis import Function
from twinopt.kernels.functions import KernelSettings, Rows
from twinopt.solvers.settings import TOL


def _declared(cls: type, name: str) -> tuple[str, ...]:
    """The names that a class and all its bases list under that attribute."""
    listed = [vars(base).get(name, ()) for base in reversed(cls.__mro__)]
    names = [entry for given in listed for entry in ((given,) if isinstance(given, str) else given)]
    if taken := {"X", "y", "sample_weight", "groups", "unlabelled"} & set(names):
        raise FormulationError(f"{cls.__name__}.{name} may not use the name {min(taken)!r}.")
    return tuple(dict.fromkeys(names))


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Declarative:
    def __init_subclass__(cls: Any, **options: Any) -> None:
        """Annotated fields become constructor parameters, and declared data is requested."""
        if "__init__" in vars(cls):
            raise FormulationError(
                f"{cls.__name__} must not define __init__. Declare each parameter as an annotated "
                "field, as in `C: float = 1.0`."
            )
        if cls.target_type not in ("classes", "real", "matrix", None):
            raise FormulationError(
                f'{cls.__name__}.target_type must be "classes", "real", "matrix" or None.'
            )
        late = cls.__mro__[cls.__mro__.index(BaseEstimator) :]
        if mixins := {ClassifierMixin, ClusterMixin, RegressorMixin}.intersection(late):
            raise FormulationError(f"{cls.__name__} must list {mixins.pop().__name__} first.")
        resolve_in_place(cls)
        for field in dataclasses.fields(
            dataclasses.dataclass(cls, kw_only=True, repr=False, eq=False)
        ):
            if not hasattr(default := getattr(cls, field.name, dataclasses.MISSING), "__set__"):
                setattr(cls, field.name, Parameter(field.name, default))
        cls.per_row, cls.extra_rows = _declared(cls, "per_row"), _declared(cls, "extra_rows")
        cls.prepares, cls.resamples, cls.decides = (
            sum(hook in vars(base) for base in cls.__mro__) > 1
            for hook in ("prepare", "resample", "decide")
        )
        requests = dict.fromkeys((*cls.per_row, *cls.extra_rows), True)
        setattr(cls, "_Family__metadata_request__fit", requests)  # noqa: B010 - scikit-learn's name
        super().__init_subclass__(**options)


class Family(_Declarative, Estimator):
    """The base of all models. A family cuts the data, reads functions from solutions, and decides.

    A model subclasses a family and defines `primal`. A new family subclasses this, and defines
    `cut` and `decide`.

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
    target_type : "classes", "real", "matrix" or None
        What y holds. With None it is ignored.
    per_row : tuple of str
        The names of further arguments of `fit` that have an entry for each row of X.
    extra_rows : tuple of str
        The names of those that hold further rows like X's, with no target.
    outputs : tuple of str
        The variables that the family reads, which a recovery must give.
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

    target_type: ClassVar[Literal["classes", "real", "matrix"] | None] = None
    per_row: ClassVar[tuple[str, ...]] = ()
    extra_rows: ClassVar[tuple[str, ...]] = ()
    outputs: ClassVar[tuple[str, ...]] = ("z", "w", "b")
    semi_supervised: ClassVar[bool] = False
    surface_only: ClassVar[bool] = False  # for a penalty on w's entries, which an RKHS lacks
    # Whether a subclass defines each hook.
    prepares: ClassVar[bool]
    resamples: ClassVar[bool]
    decides: ClassVar[bool]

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

    def solved(self, *arguments: Any, start: Solution | None = None) -> Solution:
        """For `prepare`: the certified solution of the primal for these arguments.

        The solver may `start` from an earlier pass, which changes only how long it takes.
        """
        if not (solve_pass := vars(self).get("solve_pass_")):
            raise FormulationError("`solved` is for `prepare`. In `cut`, use `subproblem`.")
        return solve_pass(arguments, start)

    def resample(self, X: Any, y: Any, **data: Any) -> tuple[Any, Any, dict[str, Any]]:
        """Optional: other rows to train on, once a fit, before the kernel and the cut.

        `data` has the named arrays that `fit` was given, and `sample_weight` if that matters. The
        result is X, y and a dict of such arrays for the new rows.
        """
        return X, y, data

    def decide(self, values: np.ndarray, norms: np.ndarray) -> Any:
        """The decision rule: from a column for each function, and each one's ||w||, to predictions.

        A classifier gives a score for each class. The built-in ones need no `decide`, and use it
        in the place of their own rule if it is there.
        """
        raise NotImplementedError(f"{type(self).__name__} must define decide.")

    def predict(self, X: Any) -> np.ndarray:
        """What `decide` makes of each row."""
        return self.decisions(X)

    def subproblem(
        self,
        *blocks: Any,
        name: str = "the training rows",
        near: Any = (),
        far: Any = (),
        start: Solution | None = None,
    ) -> Subproblem:
        """For `cut`: the primal on these blocks, to be solved when its solution is needed.

        Parameters
        ----------
        *blocks
            The arguments of `prepare`, or of `primal`. The first is a block or a list of them.
        name : str
            What messages and `solutions_` call it.
        near, far : int or list of int
            In a classifier, the classes that its surface is near, and far from.
        start : Solution, optional
            An earlier round of the same problem, to start from and to count in `history`.
        """
        return Subproblem(self.with_parameters(), blocks, name, near, far, start)

    def later_stages(self, problem: Subproblem) -> Iterable[Subproblem]:
        """Optional: further problems for the same surface, made with `problem.followed`."""
        return ()

    def read_functions(self, solution: Solution) -> list[Function]:
        """The functions that a solution gives. By default, its one plane."""
        return self.read_planes(solution, "", block=solution.blocks[0])

    def read_planes(self, solution: Solution, *suffixes: str, block: Samples) -> list[Function]:
        """Those of one view and task, whose variables' names have these suffixes."""
        return [solution.plane(*suffixes, block=block)]

    def read_surface(self, *solutions: Solution) -> Surface:
        """What is kept for prediction, from the solution of each stage."""
        return Surface(self.read_functions(solutions[-1]))

    def declared_views(self, inputs: Inputs) -> dict[str, View]:
        """The feature spaces of a fit, by name. Blocks show the one with the empty name."""
        return {MAIN: self.view_with(self.kernel, self.gamma)}

    def view_with(self, kernel: Any, gamma: Any, **options: Any) -> View:
        """A view of X with that kernel, in the model's form and with its other kernel settings."""
        form = self.kernel_form
        if self.surface_only and kernel != "linear":
            if form == "rkhs":
                raise ValueError(
                    f'{type(self).__name__} has no kernel_form="rkhs": it penalises the entries of '
                    'w, and a kernel\'s feature space has no coordinates of its own. Use "auto" '
                    'or "surface".'
                )
            form = "surface"
        settings = KernelSettings(kernel, gamma, self.degree, self.coef0)
        return View(settings, form, self.n_components, **options)

    def declared_tasks(self, inputs: Inputs, X: Rows) -> Tasks | None:
        """The tasks of the training rows X, in a model that has any."""
        return None

    def example(self, data: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        """Optional: adapt the made-up keywords of `fit` that `verify` and `derivation` use.

        Each value per row is drawn as a positive number below one. Replace any that is not such.
        """
        return data

    @property
    def family(self) -> Self:
        return self

    @property
    def takes_objects(self) -> bool:
        """Whether samples may be texts or other objects, as under a kernel function."""
        return callable(self.kernel)

    def check_parameters(self) -> None:
        check_parameters(self)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        whole = with_state(self, vars(self).copy())  # a traced model has then had them all read
        return super(Family, whole).get_params(deep)

    def with_parameters(self, **parameters: Any) -> Self:
        """An unfitted shallow copy with these parameters changed."""
        fields: Any = self.__dataclass_fields__
        state = {
            name: value
            for name, value in own_state(self).items()
            if name in fields or not (name[-1] == "_" or name == "_metadata_request")
        }
        return with_state(self, state | parameters)

    def _defined_in(self, method: str) -> int:
        return next(depth for depth, cls in enumerate(type(self).__mro__) if method in vars(cls))

    def _follows(self, method: str, leader: str) -> bool:
        """An inherited dual does not belong to an overridden primal, nor a recovery to a dual."""
        defined = getattr(type(self), method) is not getattr(Family, method)
        return defined and self._defined_in(method) <= self._defined_in(leader)

    @property
    def has_dual(self) -> bool:
        return self._follows("dual", "primal")

    @property
    def has_recovery(self) -> bool:
        return self.has_dual and self._follows("recover", "primal")
