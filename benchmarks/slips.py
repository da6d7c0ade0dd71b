"""Does `verify` catch and name slips planted in hand duals, and leave correct duals alone?

python -m benchmarks.slips [slips | alarms]
"""

import json
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

import twinopt
from benchmarks.hand_duals import FACTORS, MODELS, SPELLINGS, Relation
from twinopt.checking.report import Finding
from twinopt.checking.trees import summands
from twinopt.checking.wording import named
from twinopt.data.examples import example_data
from twinopt.verification import Verification
from twinopt.verification.cases import MadeUp
from twinopt.verification.subject import Subject

RESULTS = Path(__file__).parent / "results" / "slips.json"


# These give the same problem in other variables: -alpha, and the same range of alpha - tau beta.
_HARMLESS = {("PartsLSTSVM", "linear", "sign"), ("PartsPinball", "share", "inequality")}


def _slips_of(name: str, part: Any, model: Any) -> list[str]:
    if not isinstance(part, Relation):
        ridges = ["no ridge", "1% in the ridge"] * (name == "quadratic" and hasattr(model, "reg"))
        return ["sign", "double", "1% less", "dropped", *["one entry"] * part.is_affine(), *ridges]
    slips = ["dropped", *["pooled"] * part.left.ndim, *["inequality"] * (part.sign == "==")]
    if not np.any(part.right):
        return [*slips, "shifted"]
    return [*slips, "double", "half", "1% more", "1% less", *["one entry"] * part.left.ndim]


def planted() -> Iterator[Any]:
    """Models with one slip each. Every one of them changes the problem."""
    for model in MODELS:
        data = example_data(model(), np.random.default_rng(0), [3, 3, 3])
        problem = model().problems(**data)[0]
        for name, part in problem.model.parts(*problem.arguments).items():
            for slip in _slips_of(name, part, model):
                if (model.__name__, name, slip) not in _HARMLESS:
                    yield model(slip=(name, slip))


def _outline(part: Any) -> tuple:
    """Enough to tell the parts of one dual apart, however they are spelled."""
    names = frozenset(variable.name() for variable in part.variables())
    if not isinstance(part, cp.Constraint):
        return names, part.is_affine()
    equality = isinstance(part, cp.constraints.Equality)
    return names, "equality" if equality else "floor" if part.args[0].is_constant() else "cap"


def names_the_slip(model: Any, result: Verification) -> bool:
    """Whether some finding points at the faulty part, with the right factor if it gives one."""
    case, (name, slip) = result.counterexample.case, model.slip
    problem = Subject(model).problems(case)[case.position]
    right = problem.model.parts(*problem.arguments).get(name)
    written = problem.model.written(*problem.arguments).get(name)

    def points_at_it(finding: Finding) -> bool:
        if finding.part is None:
            return False
        if isinstance(right, Relation):
            if written is None:
                return finding.kind == "missing" and _outline(finding.part) == _outline(
                    right.constraint()
                )
            return finding.kind != "missing" and finding.part.label == name
        if written is None:
            return finding.kind == "missing term" and _outline(finding.part) == _outline(right)
        if finding.factor and slip in FACTORS and abs(finding.factor * FACTORS[slip] - 1) > 1e-3:
            return False
        return named(finding.part) in map(named, summands(written))

    return any(map(points_at_it, result.findings))


def slips() -> dict[str, Any]:
    rows = []
    for model in planted():
        result = twinopt.verify(model)
        caught = result.verdict == "wrong" and result.counterexample.check == "hand dual"
        row = {
            "slip": f"{type(model).__name__.removeprefix('Parts')}: {', '.join(model.slip)}",
            "caught": caught,
            "named": caught and names_the_slip(model, result),
            "findings": len(result.findings),
            "samples": len(result.counterexample.case) if caught else 0,
        }
        print(row, *([] if row["named"] else ["\n", result]), flush=True)
        rows.append(row)
    return {
        "planted": len(rows),
        "caught": sum(row["caught"] for row in rows),
        "named": sum(row["named"] for row in rows),
        "mean findings": round(sum(row["findings"] for row in rows) / len(rows), 2),
        "most samples": max(row["samples"] for row in rows),
        "missed": [row["slip"] for row in rows if not row["caught"]],
        "not named": [row["slip"] for row in rows if not row["named"]],
    }


def alarms() -> dict[str, Any]:
    """Each spelling of each right dual, through `verify`, and case by case through `check_dual`."""
    totals = dict.fromkeys(["cases", "undecided", "single checks"], 0)
    false_alarms, single_alarms = [], []
    for seed, (model, spelling) in enumerate(product(MODELS, SPELLINGS)):
        name, subject = f"{model.__name__}: {spelling}", Subject(model(spelling=spelling))
        result = twinopt.verify(subject.estimator, random_state=seed)
        totals["cases"] += result.cases
        totals["undecided"] += result.undecided.total()
        false_alarms += [name] * (not result.ok)
        print(name, result.cases, result.undecided.total(), "" if result.ok else result, flush=True)
        for case in MadeUp(subject, 1000 + seed).small(14):
            totals["single checks"] += 1
            if twinopt.check_dual(*subject.problems(case)[0]).verdict == "wrong":
                single_alarms.append(name)
    return totals | {"false alarms": false_alarms, "false alarms in single checks": single_alarms}


def main() -> None:
    for job in (slips, alarms):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(figures := job())
            results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
            RESULTS.write_text(json.dumps(results | {job.__name__: figures}, indent=2) + "\n")


if __name__ == "__main__":
    main()
