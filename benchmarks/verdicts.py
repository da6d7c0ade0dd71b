"""How `check_dual` judges right and slipped duals, written in the styles of many authors.

python -m benchmarks.verdicts [first | second] [seed]
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import twinopt
from benchmarks.pairs import first, second
from benchmarks.pairs.author import Author
from twinopt.checking.report import DualReport

RESULTS = Path(__file__).parent / "results" / "verdicts.json"
SETS = {"first": first.PAIRS, "second": second.PAIRS}


def slips_of(pair: Callable) -> list[str]:
    pair(author := Author(labelled=True))
    return list(author.slips)


def checked(pair: Callable, labelled: bool, slip: str | None, seed: int = 0) -> DualReport:
    return twinopt.check_dual(*pair(Author(labelled, slip, seed)))


def _reports(pairs: tuple, seed: int) -> Iterator[tuple[str, str | None, DualReport]]:
    for pair in pairs:
        for labelled in (True, False):
            for slip in (None, *slips_of(pair)):
                name = f"{pair.__name__}, {'un' * (not labelled)}labelled, {slip or 'right'}"
                report = checked(pair, labelled, slip, seed)
                print(f"{name}: {report}", file=sys.stderr, flush=True)
                yield name, slip, report


def measured(pairs: tuple, seed: int) -> dict[str, Any]:
    reports = list(_reports(pairs, seed))
    right = {name: report for name, slip, report in reports if not slip}
    slipped = {name: report for name, slip, report in reports if slip}
    return {
        "slips": len(slipped),
        "right duals": len(right),
        "slips called verified": [name for name, report in slipped.items() if report.ok],
        "right duals not confirmed": [name for name, report in right.items() if not report.ok],
        "right duals called wrong": [name for name, r in right.items() if r.verdict == "wrong"],
        "slips without one or two findings": [
            name for name, report in slipped.items() if len(report.findings) not in (1, 2)
        ],
        "slips with a corrected line": sum(
            len(r.findings) == 1 and "No single change" not in str(r) for r in slipped.values()
        ),
    }


def table(figures: dict[str, Any]) -> str:
    slips, right = figures["slips"], figures["right duals"]
    confirmed = right - len(figures["right duals not confirmed"])
    short = slips - len(figures["slips without one or two findings"])
    return (
        f"| slips called verified | {len(figures['slips called verified'])} of {slips} |\n"
        f"| right duals confirmed away from the optimum | {confirmed} of {right}, and "
        f"{len(figures['right duals called wrong'])} called wrong |\n"
        f"| slips reported with one or two findings | {short} of {slips} |"
    )


def main() -> None:
    seed = next((int(word) for word in sys.argv[1:] if word.isdigit()), 0)
    for name in [name for name in SETS if name in sys.argv[1:]] or SETS:
        figures = measured(SETS[name], seed)
        print(f"\n| measure | the {name} set |\n|---|---|\n{table(figures)}")
        if seed == 0:
            results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
            RESULTS.write_text(json.dumps(results | {name: figures}, indent=2) + "\n")


if __name__ == "__main__":
    main()
