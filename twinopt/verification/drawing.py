"""Parameters, drawn by Hypothesis from their annotations."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, get_args, get_origin

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st

from twinopt.data.parameters import alternatives, annotations, kind_of, range_of
from twinopt.verification.subject import Subject

_drawing = threading.Lock()  # Hypothesis seeds the global generators, and then puts them back


def below(count: int) -> st.SearchStrategy[int]:
    """Made of booleans: into its own numbers Hypothesis mixes the literals of whatever source
    files happen to be imported, and caches those on disk."""
    bits = st.tuples(*[st.booleans()] * max(count - 1, 1).bit_length())
    return bits.map(lambda on: sum(bit << place for place, bit in enumerate(on)) % count)


def one_of(options: Sequence[Any]) -> st.SearchStrategy[Any]:
    return below(len(options)).map(options.__getitem__)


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
    """The values that a parameter is drawn from. None of a list's: see `parameters_of`."""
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


def _spaces(draw: st.DrawFn, subject: Subject) -> dict[str, Any]:
    """One privileged space or two, unless a parameter has a value for each."""
    if "spaces" not in subject.open or not subject.family.uses_privileged:
        return {}
    values = [getattr(subject.family, name) for name in annotations(type(subject.family))]
    lists = [value for value in values if isinstance(value, list | tuple | np.ndarray)]
    lists = [value for value in lists if not np.iterable(value[0]) or isinstance(value[0], str)]
    count = max(map(len, lists), default=draw(one_of([1, 2])))
    return {"spaces": [[0, 1], *([column] for column in range(2, 1 + count))]} if count > 1 else {}


def parameters_of(
    draw: st.DrawFn, subject: Subject, kernel: dict[str, Any], spaces: bool = True
) -> dict[str, Any]:
    """Values for what the user left open. With `spaces`, they may call for other columns."""
    parameters = _spaces(draw, subject) if spaces else {}
    count = len(parameters.get("spaces") or getattr(subject.family, "spaces", None) or ())
    if "kernel" in subject.open:
        if kernel["kernel"] == "linear" and (subject.width or 0) > 100:
            kernel = {"kernel": "rbf"}  # the same checks, on far smaller matrices
        if kernel["kernel"] != "sigmoid" or "kernel_form" in subject.open:
            parameters |= {name: value for name, value in kernel.items() if name in subject.open}
    # With a ridge of exactly zero, only a linear kernel's rank is clear in floating point.
    at_ends = parameters.get("kernel", subject.family.kernel) == "linear"
    for name, hint in subject.hints().items():
        values = choices(hint, getattr(subject.family, name), at_ends)
        parameters[name] = draw(one_of(values))
        per_space = any(get_origin(option) is list for option in alternatives(hint))
        if per_space and count > 1 and isinstance(parameters[name], float):
            numbers = one_of([value for value in values if isinstance(value, float)])
            parameters[name] = [draw(numbers) for _ in range(count)]
    return parameters


def drawn(strategy: st.SearchStrategy[Any], count: int, entropy: int) -> list[Any]:
    examples = []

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
    def collect(example: Any) -> None:
        examples.append(example)

    # Hypothesis refuses to run on a thread where a user's property test is running.
    with _drawing, ThreadPoolExecutor(1) as elsewhere:
        elsewhere.submit(collect).result()
    return examples[1:]  # the first is always the plainest, with every parameter at its default
