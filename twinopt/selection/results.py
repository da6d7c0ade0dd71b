"""A search's records, laid out as scikit-learn's `cv_results_`."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import rankdata

from twinopt.selection.trials import Record, Trials


def results_table(trials: Trials, metrics: list[str], error_score: Any) -> Record:
    table: Record = {}
    records, candidates = trials.records, trials.candidates

    def summarise(name: str, values: np.ndarray) -> None:
        table[f"mean_{name}"], table[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)

    def score(record: Record, part: str, metric: str) -> float:
        value = record.get(part, error_score)
        value = value[metric] if isinstance(value, dict) else value
        return error_score if isinstance(value, str) else value

    for name in ("fit_time", "score_time"):
        summarise(name, np.array([[r.get(name, 0.0) for r in row] for row in records]))
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        table[f"param_{name}"] = _parameter_column(name, candidates)
    table["params"] = candidates
    for metric in metrics:
        for part in ("test", "train")[: 1 + trials.scoring.on_train]:
            name = f"{part}_{metric}"
            values = np.array([[score(r, part, metric) for r in row] for row in records], float)
            table |= {f"split{fold}_{name}": column for fold, column in enumerate(values.T)}
            summarise(name, values)
            if not np.isfinite(means := table[f"mean_{name}"]).all():
                message = f"One or more of the {part} scores are non-finite: {means}"
                warnings.warn(message, UserWarning, stacklevel=3)
            if part == "test":
                losses = np.where(np.isnan(means), np.inf, -means)
                table[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return table


def _parameter_column(name: str, candidates: list[Record]) -> np.ma.MaskedArray:
    """Masked where a candidate lacks the parameter."""
    values = {index: point[name] for index, point in enumerate(candidates) if name in point}
    numeric = all(
        isinstance(value, int | float | np.number | np.bool_) for value in values.values()
    )
    column = np.ma.masked_all(
        len(candidates), np.array([*values.values()]).dtype if numeric else "O"
    )
    for index, value in values.items():
        column[index] = value
    return column
