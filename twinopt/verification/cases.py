"""The data and parameters that `verify` tries."""

import dataclasses
import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, clone

from twinopt.data.parameters import alternatives, annotations, kind_of, range_of
from twinopt.data.samples import UNLABELLED
from twinopt.families.formulation import Formulation
from twinopt.families.with_privileged import WithPrivileged
from twinopt.fitting.subproblem import Subproblem

_KERNELS: list[dict[str, Any]] = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "rbf", "kernel_form": "surface"},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"kernel": "rbf", "n_components": 3},
    {"kernel": "sigmoid", "coef0": -0.5},  # indefinite, so in the surface form
]
_TRAITS = ("duplicates", "wide", "rank loss", "imbalance", "overlap", "weights")
_NOT_MATHS = {*annotations(WithPrivileged), "distance"}
_drawing = threading.Lock()  # Hypothesis seeds the global generators, and then puts them back


@dataclass(frozen=True)
class Case:
    """Parameters, as for `set_params`; arguments of `fit`; and which sub-problem to check."""

    parameters: dict[str, Any]
    data: dict[str, np.ndarray]
    position: int = 0

    def __len__(self) -> int:
        return len(self.data["X"])


class Subject:
    """An estimator under test. What its user has set stays as set; the rest is drawn."""

    def __init__(self, model: Any) -> None:
        self.estimator = model() if isinstance(model, type) else model
        self.prefix, base = "", self.estimator
        while not isinstance(base, Formulation):
            if not (isinstance(base, BaseEstimator) and hasattr(base, "model")):
                raise TypeError(
                    "verify takes a twinopt model, its class, or a strategy or invariant model "
                    f"around one, not {model!r}. For two cvxpy problems, use check_dual."
                )
            self.prefix, base = self.prefix + "model__", base.model
        self.base = base
        fields = dataclasses.fields(base)  # type: ignore[arg-type]
        self.open = {f.name for f in fields if getattr(base, f.name) is f.default}
        self.width = feature_count(self.estimator)
        self.precomputed = isinstance(base.kernel, str) and base.kernel == "precomputed"

    def configured(self, case: Case) -> Any:
        parameters = {self.prefix + name: value for name, value in case.parameters.items()}
        return clone(self.estimator).set_params(**parameters)

    def arguments(self, case: Case) -> dict[str, np.ndarray]:
        X = case.data["X"]
        return case.data | {"X": X @ X.T} if self.precomputed else case.data

    def problems(self, case: Case) -> list[Subproblem]:
        return self.configured(case).problems(**self.arguments(case))

    def hints(self) -> dict[str, Any]:
        """The annotations of the parameters that are drawn."""
        hints = annotations(type(self.base))
        return {name: hints[name] for name in hints if name in self.open - _NOT_MATHS}


def feature_count(value: Any) -> int | None:
    """The number of features that some group inside an estimator insists on."""
    if isinstance(count := getattr(value, "n_features", None), int):
        return count
    inner = value.get_params(deep=False).values() if hasattr(value, "get_params") else ()
    return next(filter(None, map(feature_count, inner or _group_of(value))), None)


def _group_of(value: Any) -> list[Any]:
    return [value.group] if hasattr(value, "group") else []


def _below(count: int) -> st.SearchStrategy[int]:
    """Made of booleans: into its own numbers Hypothesis mixes the literals of whatever source
    files happen to be imported, and caches those on disk."""
    bits = st.tuples(*[st.booleans()] * max(count - 1, 1).bit_length())
    return bits.map(lambda on: sum(bit << place for place, bit in enumerate(on)) % count)


def _one_of(options: Sequence[Any]) -> st.SearchStrategy[Any]:
    return _below(len(options)).map(options.__getitem__)


def _numbers(hint: Any, default: Any, at_ends: bool) -> list[Any]:
    """Values for a numeric parameter, its default first."""
    span, known = range_of(hint), isinstance(default, int | float)
    if kind_of(hint) is int:
        start = default if known else max(span.low, 1) + 1
        nearby = [start, 1, 2, 3] if span.low > -math.inf else [start]
        return [int(value) for value in nearby if value in span]
    factors = np.array([1, 0.5, 2, 0.2, 5, 0.05, 20, 0.7, 1.5, 0.1, 3, 0.3])
    centre = default if known and math.isfinite(default) else 1.0
    if span.low > -math.inf:
        values = span.low + (centre - span.low or 1.0) * factors
        if span.high < math.inf:
            values = span.low + (span.high - span.low) * factors / (1 + factors)
        elif not 0.01 < centre - span.low < 100:  # too small or large to show in the optimum
            values[1::2] = span.low + factors[1::2]
    elif 0 < centre < 1:  # with no stated range, a value keeps its side of 0 and of 1
        values = centre * factors / (1 - centre + centre * factors)
    elif centre > 1:
        values = 1 + (centre - 1) * factors
    else:
        values = centre * factors if centre else 0.5 * factors / (1 + factors)
    rounded = [float(f"{value:.3g}") for value in values]
    ends = [float(end) for end in (span.low, span.high) for _ in range(2) if at_ends]
    drawn = [value for value in rounded + ends if value in span and math.isfinite(value)]
    return [default] * known + drawn


def choices(hint: Any, default: Any, at_ends: bool = False) -> list[Any]:
    """The values that a parameter is drawn from. None of a list's: see `_parameters`."""
    values = []
    for option in alternatives(hint):
        kind = kind_of(option)
        if kind in (int, float):
            values += _numbers(option, default, at_ends)
        elif kind is bool:
            values += [False, True]
        elif get_origin(kind) is Literal:
            values += get_args(kind)
    return [default] * (1 + 3 * (default is None or isinstance(default, str))) + values


def _parameters(draw: st.DrawFn, subject: Subject, kernel: dict[str, Any], spaces: int) -> dict:
    parameters = {}
    if "kernel" in subject.open:
        if kernel["kernel"] == "linear" and (subject.width or 0) > 100:
            kernel = {"kernel": "rbf"}  # the same checks, on far smaller matrices
        if kernel["kernel"] != "sigmoid" or "kernel_form" in subject.open:
            parameters = {name: value for name, value in kernel.items() if name in subject.open}
    # With a ridge of exactly zero, only a linear kernel's rank is clear in floating point.
    at_ends = parameters.get("kernel", subject.base.kernel) == "linear"
    for name, hint in subject.hints().items():
        values = choices(hint, getattr(subject.base, name), at_ends)
        parameters[name] = draw(_one_of(values))
        per_space = any(get_origin(option) is list for option in alternatives(hint))
        if per_space and spaces > 1 and isinstance(parameters[name], float):
            numbers = _one_of([value for value in values if isinstance(value, float)])
            parameters[name] = [draw(numbers) for _ in range(spaces)]
    return parameters


def _dataset(
    random: np.random.Generator, classes: int, traits: set[str], width: int | None
) -> dict[str, np.ndarray]:
    """Rows lie on a lattice, so that a rank loss is exact and an example prints in full."""
    counts = random.integers(2, 3 + 8 // classes, classes)
    if "imbalance" in traits:
        counts[random.permutation(classes)[:2]] = 1, counts.max() + 2
    y = np.repeat(np.arange(classes), counts)
    width = width or (len(y) + 2 if "wide" in traits else int(random.integers(2, 5)))
    centres = random.normal(size=(classes, width)) * (0.2 if "overlap" in traits else 1.5)
    X = np.round(2 * (centres[y] + random.normal(size=(len(y), width)))) / 2 + 0.0
    if "rank loss" in traits:
        X[:, -1] = X[:, 0] if random.random() < 0.5 else 1.0
    if "duplicates" in traits:
        X[random.integers(len(y), size=2)] = X[random.integers(len(y), size=2)]
    data = {"X": X, "y": y}
    if "weights" in traits:  # whole numbers, which a primal that reads no weights can take too
        data["sample_weight"] = random.integers(1, 4, len(y))
    return data


def _privileged(random: np.random.Generator, rows: int, spaces: list[Any]) -> np.ndarray:
    width = 1 + max(column for space in spaces for column in space)
    X_star = np.round(3 * random.normal(size=(rows, width))) / 2 + 0.0
    share = random.choice([0, 0.3, 0.5])
    for space in spaces:
        X_star[np.ix_(random.random(rows) < share, space)] = np.nan
    return X_star


def _spaces(base: Any, count: int) -> list[list[int]] | None:
    """The user's spaces, or `count` of our own."""
    if not base.uses_privileged:
        return None
    if base.spaces is None:
        fixed = [
            len(value)
            for name in annotations(type(base))
            if isinstance(value := getattr(base, name), list | tuple | np.ndarray)
        ]
        return [[0, 1], *([column] for column in range(2, 1 + max(fixed, default=count)))]
    if not all(isinstance(c, int) and c >= 0 for s in base.spaces for c in np.ravel(s).tolist()):
        raise ValueError("verify draws its own X_star, so give `spaces` as lists of positions.")
    return [list(space) for space in base.spaces]


@st.composite
def _cases(draw: st.DrawFn, subject: Subject, kernel: dict[str, Any], entropy: int) -> Case:
    traits = {trait for trait in _TRAITS if draw(_one_of([False, False, True, False]))}
    spaces = _spaces(subject.base, draw(_one_of([1, 2])))
    parameters = _parameters(draw, subject, kernel, len(spaces or ()))
    random = np.random.default_rng([entropy, draw(_below(2**10))])
    data = _dataset(random, draw(_one_of([2, 3, 3, 4])), traits, subject.width)
    if subject.base.semi_supervised:
        spare = np.flatnonzero(np.diff(data["y"]) == 0)  # so that each class keeps a label
        data["y"][spare[random.random(len(spare)) < 0.35]] = UNLABELLED
    if spaces:
        data["X_star"] = _privileged(random, len(data["y"]), spaces)
        if "spaces" in subject.open and len(spaces) > 1:
            parameters["spaces"] = spaces
    return Case(parameters, data, int(random.integers(60)))


def _drawn(strategy: st.SearchStrategy[Case], count: int, entropy: int) -> list[Case]:
    cases = []

    @seed(entropy)
    @settings(
        settings.get_profile("default"),
        max_examples=count + 1,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(strategy)
    def collect(case: Case) -> None:
        cases.append(case)

    collect()
    return cases[1:]  # the first is always the plainest, with every parameter at its default


def draw_cases(subject: Subject, count: int, random_state: int) -> list[Case]:
    """The kernel forms take turns, so that a short search meets them all."""
    share, forms = math.ceil(count / len(_KERNELS)), []
    # Hypothesis refuses to run on a thread where a user's property test is running.
    with _drawing, ThreadPoolExecutor(1) as elsewhere:
        for entropy, kernel in enumerate(_KERNELS, random_state * len(_KERNELS)):
            strategy = _cases(subject, kernel, entropy)
            forms.append(elsewhere.submit(_drawn, strategy, share, entropy).result())
    return [case for turn in zip(*forms, strict=False) for case in turn][:count]
