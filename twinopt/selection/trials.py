"""Every candidate of a search on every fold: cut into cells, run, and checked for failures."""

import math
import os
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import delayed, effective_n_jobs
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning

from twinopt.fitting.tracing import ByReads
from twinopt.runs.cells import run_cells
from twinopt.selection.candidates import Group, Parameters, configured, grouped
from twinopt.selection.folds import Fold, Scoring
from twinopt.selection.sweep import sweep

#: The times of one fit, and either its "error" or its scores on "test" and "train".
Record = dict[str, Any]
#: Candidates, and the numbers of the folds to try them on.
Batch = tuple[Group, list[int]]


@dataclass
class Trials:
    estimator: Any
    candidates: list[Parameters]
    splits: list[Any]
    scoring: Scoring
    data: tuple  # X, y, and the arguments of the fit and of the scorer
    records: list[list[Record]] = field(default_factory=list)  # by candidate, then by fold

    def run(
        self, folder: str | os.PathLike[str] | None, n_jobs: int | None, progress: bool
    ) -> None:
        groups, folds = grouped(self.estimator, self.candidates), len(self.splits)
        # A folder's cells must not depend on n_jobs, which may differ when the search resumes.
        wanted = folds if folder else effective_n_jobs(n_jobs)
        parts = min(math.ceil(2 * wanted / len(groups)), folds) if wanted > 1 else 1
        shares = [share.tolist() for share in np.array_split(np.arange(folds), parts)]
        self.records = [[{} for _ in self.splits] for _ in self.candidates]
        batches = [(group, share) for group in groups for share in shares]
        reused = self._run(batches, folder=folder, n_jobs=n_jobs, progress=progress)
        # A stored failure may have had a passing cause, such as a lack of memory.
        again = [
            (Group(group.outer, [inner], [index]), [fold])
            for group, share in reused
            for inner, index in zip(group.inner, group.indices, strict=True)
            for fold in share
            if _errors(self.records[index][fold])
        ]
        if again:
            self._run(again, n_jobs=n_jobs, progress=progress)

    def _run(self, batches: list[Batch], **options: Any) -> list[Batch]:
        """Fill in the records, and return the batches that came from the folder."""
        estimator, stated = clone(self.estimator), ByReads()
        cells = {
            (tuple(group.indices), tuple(share)): delayed(sweep)(
                estimator, group, [self.splits[k] for k in share], self.scoring, stated, *self.data
            )
            for group, share in batches
        }
        outcomes = run_cells(cells, **options)
        for (indices, share), outcome in outcomes.items():
            for i, fold in enumerate(share):
                for j, index in enumerate(indices):
                    failure = {"error": outcome.error}
                    self.records[index][fold] = failure if outcome.error else outcome.value[i][j]
        return [batch for batch, o in zip(batches, outcomes.values(), strict=True) if o.reused]

    def metrics(self) -> list[str]:
        """The names of the scores; none if the scorer gives a single number."""
        scores = (record.get("test") for row in self.records for record in row)
        return next((list(score) for score in scores if isinstance(score, dict)), [])

    def report_failures(self, error_score: Any) -> None:
        records = {(i, k): r for i, row in enumerate(self.records) for k, r in enumerate(row)}
        if any(None in _scores(record) for record in records.values()):
            raise ValueError("scoring must return a number, or a dict of numbers.")
        failed = {place: record for place, record in records.items() if _errors(record)}
        if failed and error_score == "raise":
            self._raise_from(*next(iter(failed)))
        fits = [record["error"] for record in failed.values() if "error" in record]
        scores = [e for record in failed.values() if "error" not in record for e in _errors(record)]
        if len(fits) == len(records):
            raise ValueError(f"All the {len(fits)} fits failed:{_tally(fits)}")
        if fits:
            message = f"{len(fits)} of {len(records)} fits failed, and score {error_score}:"
            warnings.warn(message + _tally(fits), FitFailedWarning, stacklevel=3)
        if scores:
            message = f"Scoring failed, and those scores are set to {error_score}:{_tally(scores)}"
            warnings.warn(message, UserWarning, stacklevel=3)

    def _raise_from(self, index: int, number: int) -> None:
        """A worker's exception came back as text, so the fit is repeated here."""
        model = configured(self.estimator, self.candidates[index])
        fold = Fold(model, self.splits[number], *self.data)
        fold.fit(model)
        for part in fold.scored(self.scoring).values():
            self.scoring.strictly(model, part)
        errors = _tally(_errors(self.records[index][number]))
        raise RuntimeError(f"A fit failed, though not when it was repeated:{errors}")


def _scores(record: Record) -> list[Any]:
    parts = [record[part] for part in ("test", "train") if part in record]
    return [s for part in parts for s in (part.values() if isinstance(part, dict) else [part])]


def _errors(record: Record) -> list[str]:
    return [entry for entry in (record.get("error"), *_scores(record)) if isinstance(entry, str)]


def _tally(errors: list[str]) -> str:
    return "".join(f"\n{count} with {error}" for error, count in Counter(errors).items())
