"""The `twinopt` command: `twinopt verify` and `twinopt dual`."""

import argparse
import difflib
import importlib.util
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import joblib
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table
from rich.text import Text

import twinopt

_STYLES = {"verified": "green", "wrong": "bold red", "undecided": "yellow", "fit failed": "red"}
_MODEL_HELP = "a model of the catalogue, or file.py:Class"


class UsageError(Exception):
    """A model that cannot be found or loaded."""


def _invariant_models() -> dict[str, Callable[[], Any]]:
    invariance, plain = twinopt.invariance, twinopt.formulations.TBSVM
    group = invariance.Rotations((8, 8), degrees=[-15, 15])
    return {
        "VirtualSV": lambda: invariance.VirtualSV(plain(), group),
        "JitteredKernel": lambda: plain(kernel=invariance.JitteredKernel(group)),
        "AveragedKernel": lambda: plain(kernel=invariance.AveragedKernel(group)),
        "LatentGroup": lambda: invariance.LatentGroup(plain(), group),
    }


def catalogue() -> dict[str, Callable[[], Any]]:
    names = sorted(twinopt.formulations.__all__, key=str.lower)
    return {name: getattr(twinopt.formulations, name) for name in names} | _invariant_models()


@cache
def _module(path: Path) -> ModuleType:
    """Run a user's file, with its neighbours importable as they are for a script."""
    spec = importlib.util.spec_from_file_location(f"twinopt_file_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise UsageError(f"{path} is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UsageError(f"Running {path} raised {type(error).__name__}: {error}") from error
    return module


def load(name: str) -> Any:
    """The model that a name on the command line stands for."""
    from twinopt.verification.subject import Subject

    file, colon, attribute = name.rpartition(":")
    if name.endswith(".py") or {"/", "\\"} & set(attribute):  # any colon is the path's, as in C:\
        file, colon, attribute = name, "", ""
    if not file and not colon:
        known = catalogue()
        if name in known:
            return known[name]()
        close = difflib.get_close_matches(name.lower(), map(str.lower, known), n=1)
        guesses = [f" Did you mean {other}?" for other in known if other.lower() in close]
        raise UsageError(
            f"There is no model named {name!r}.{''.join(guesses)} Give file.py:Class, or one of "
            f"{', '.join(known)}."
        )
    if not (path := Path(file or name)).is_file():
        raise UsageError(f"There is no file {path}.")
    members = vars(_module(path.resolve()))
    if not colon or attribute not in members:
        own = [
            key
            for key, member in members.items()
            if hasattr(member, "primal") and member.__module__ == members["__name__"]
        ]
        fault = f"{path} has no {attribute!r}" if colon else f"Name a class, as in {path}:Class"
        raise UsageError(f"{fault}. Its models are: {', '.join(own) or 'none'}.")
    try:
        return Subject(members[attribute]).estimator
    except TypeError as error:
        raise UsageError(f"{name} cannot be used as a model: {error}") from error


class Row(NamedTuple):
    name: str
    verdict: str
    cells: list[str]
    details: str


def _examine(name: str, effort: float, seed: int) -> Row:
    from twinopt.verification.real_data import fit_real_data

    model, start = load(name), time.perf_counter()
    result = twinopt.verify(model, effort, seed)
    verdict, figures = result.verdict, ["-"] * 4
    details = str(result) if result.unchecked or not result.ok else ""
    try:
        if fit := fit_real_data(model):
            found = fit.certificate
            figures = [f"{found.primal:.6g}", f"{found.dual:.6g}", f"{found.gap:.0e}"]
            figures.append("-" if fit.score is None else f"{fit.score:.1%}")
    except Exception as error:  # one model's fault must not hide the others' results
        verdict = "fit failed" if result.ok else verdict
        details += f"\n\nOn real data, {name} raised {type(error).__name__}: {error}"
    cases = f"{result.passed[f'{result.dual} dual']}/{result.cases}"
    seconds = f"{time.perf_counter() - start:.1f}s"
    return Row(name, verdict, [result.dual, cases, *figures, seconds], details.strip())


def _examined(names: list[str], options: argparse.Namespace) -> Iterator[Row]:
    # Starting a worker costs about as much as verifying two models.
    jobs = options.jobs or max(1, min(joblib.cpu_count(), len(names) // 3))
    parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
    return parallel(joblib.delayed(_examine)(name, options.effort, options.seed) for name in names)


def _verify(options: argparse.Namespace) -> int:
    names = list(dict.fromkeys(options.models or catalogue()))
    for name in names:
        load(name)
    console, errors, rows = Console(highlight=False), Console(stderr=True), {}
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        for row in bar.track(_examined(names, options), len(names), description="Verifying"):
            rows[row.name] = row
            if not errors.is_terminal:
                errors.print(Text(f"[{len(rows)}/{len(names)}] {row.name}: {row.verdict}"))

    figures = ("cases", "primal", "dual", "gap", "accuracy", "time")
    table = Table(
        *(Column(title, overflow="fold") for title in ("model", "verdict", "checked")),
        *(Column(title, justify="right", overflow="fold") for title in figures),
        box=None,
        pad_edge=False,
        collapse_padding=True,
    )
    for row in map(rows.__getitem__, names):
        table.add_row(Text(row.name), Text(row.verdict, _STYLES[row.verdict]), *row.cells)
    if not console.is_terminal:
        console.width = 1000  # a log has no margin to fold at
    console.print(table)
    for row in map(rows.__getitem__, names):
        if row.details:
            print(f"\n{row.details}")
    verified = sum(row.verdict == "verified" for row in rows.values())
    print(f"\n{verified} of {len(rows)} verified.")
    return int(verified < len(rows))


def _dual(options: argparse.Namespace) -> int:
    from twinopt.verification.subject import Subject

    derivation = twinopt.derivation(Subject(load(options.model)).family)
    print(derivation.document() if options.document else derivation)
    return 0


def _at_least(low: float, kind: type) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"must be {low} or more, not {text}")
        return value

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="twinopt", description="Check and print SVM duals.")
    commands = parser.add_subparsers(required=True, metavar="command")

    summary = "search for faults in each model's dual, and fit it to real data"
    verify = commands.add_parser("verify", help=summary, description=summary)
    verify.add_argument("models", nargs="*", metavar="MODEL", help=f"{_MODEL_HELP} (default: all)")
    verify.add_argument(
        "--effort", type=_at_least(0.01, float), default=1.0, help="multiplies the number of cases"
    )
    verify.add_argument("--seed", type=_at_least(0, int), default=0, help="of the search")
    verify.add_argument("--jobs", type=_at_least(1, int), help="processes (default: one per core)")
    verify.set_defaults(run=_verify)

    summary = "print a model's primal, dual, KKT conditions and recovery as LaTeX"
    dual = commands.add_parser("dual", help=summary, description=summary)
    dual.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    dual.add_argument("--document", action="store_true", help="a whole file, ready for pdflatex")
    dual.set_defaults(run=_dual)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 if a model fails, and 2 for a fault in the command."""
    options = _parser().parse_args(arguments)
    try:
        return options.run(options)
    except (UsageError, ValueError, NotImplementedError) as error:
        print(f"twinopt: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
