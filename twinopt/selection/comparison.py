"""The result of a comparison, and its summaries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from twinopt.runs.cells import Outcome
from twinopt.selection.ranking import Ranking
from twinopt.selection.tables import Entry, Row, html_table, latex_table, markdown_table

_MEASURES = {"fit_seconds": float, "tune_seconds": float, "gap": float, "certified": "boolean"}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` measured.

    Attributes
    ----------
    folds : DataFrame
        A row for each data set, model and fold: the score, ``fit_seconds``, ``tune_seconds``, the
        certificate's ``gap``, whether the fit was ``certified``, and the chosen ``params``. A
        failed cell has one row with no measurements.
    failures : DataFrame
        A row for each failed cell, with its ``error`` and ``traceback``.
    metric : str
        The name of the score's column, such as "accuracy".
    protocol : str
        "nested" or "best-of-grid".
    """

    folds: pd.DataFrame
    failures: pd.DataFrame
    metric: str
    protocol: str

    @classmethod
    def from_outcomes(
        cls, outcomes: Mapping[tuple[str, str, int | None], Outcome], metric: str, protocol: str
    ) -> Self:
        """Gather cells named (data set, model, fold); a fold of None stands for all of them."""
        rows, failures = [], []
        for (dataset, model, fold), outcome in outcomes.items():
            if outcome.error:
                failures.append((dataset, model, fold, outcome.error, outcome.traceback))
            for number, record in enumerate(outcome.value or [{}], start=fold or 0):
                rows.append({"dataset": dataset, "model": model, "fold": number, **record})
        columns = ["dataset", "model", "fold"]
        folds = pd.DataFrame(rows, columns=[*columns, "score", *_MEASURES, "params"])
        return cls(
            folds.astype({"score": float, **_MEASURES}).rename(columns={"score": metric}),
            pd.DataFrame(failures, columns=[*columns, "error", "traceback"]),
            metric,
            protocol,
        )

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each data set and model.

        The columns are the mean score and its sample ``std`` over folds, mean ``fit_seconds``,
        total ``tune_seconds``, ``worst_gap``, and counts of ``uncertified`` fits and ``failed``
        cells. A model that failed on any fold has no mean, as the rest would not be comparable.
        """
        folds = self.folds.assign(
            uncertified=~self.folds["certified"].fillna(True), failed=self.folds[self.metric].isna()
        )
        summary = folds.groupby(["dataset", "model"], sort=False).agg(
            **{self.metric: (self.metric, "mean")},
            std=(self.metric, "std"),
            fit_seconds=("fit_seconds", "mean"),
            tune_seconds=("tune_seconds", "sum"),
            worst_gap=("gap", "max"),
            uncertified=("uncertified", "sum"),
            failed=("failed", "sum"),
        )
        summary.loc[summary["failed"] > 0, [self.metric, "std"]] = float("nan")
        return summary.reset_index()

    @property
    def scores(self) -> pd.DataFrame:
        """Mean scores, with a row for each data set and a column for each model."""
        return self._wide(self.metric)

    @property
    def ranking(self) -> Ranking:
        """Mean ranks and significance tests, over the data sets on which no model failed."""
        return Ranking(self.scores)

    def to_latex(self, digits: int = 2) -> str:
        """Return the table of scores as a LaTeX ``tabular``, which needs booktabs.

        Each entry is a mean and standard deviation to `digits` decimals, with accuracies in
        percent and the best of each row in bold. Mean ranks follow.
        """
        return latex_table(*self._table(digits))

    def to_markdown(self, digits: int = 2) -> str:
        """Return the table of `to_latex` in Markdown."""
        return markdown_table(*self._table(digits))

    def to_html(self, digits: int = 2) -> str:
        """Return the table of `to_latex` in HTML, as a notebook shows it."""
        return html_table(*self._table(digits), caption=self._caption())

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return f"{self._caption()}\n{self.summary.to_string(index=False)}"

    def _caption(self) -> str:
        caption = f"{self.metric}, {self.protocol} cross-validation"
        uncertified = self.summary["uncertified"].sum()
        return f"{caption}; uncertified fits: {uncertified}" if uncertified else caption

    def _wide(self, column: str) -> pd.DataFrame:
        table = self.summary.pivot(index="dataset", columns="model", values=column)
        return table.loc[self.folds["dataset"].unique(), self.folds["model"].unique()]

    def _table(self, digits: int) -> tuple[Row, list[Row], list[Row]]:
        unit = 100 if self.metric.endswith("accuracy") else 1
        scores = self.scores
        means, spreads = (unit * scores).round(digits), unit * self._wide("std")

        def entry(dataset: str, model: str) -> Entry:
            mean, spread = means.loc[dataset, model], spreads.loc[dataset, model]
            if pd.isna(mean):
                return Entry("failed")
            text = f"{mean:.{digits}f}" + ("" if pd.isna(spread) else f" ± {spread:.{digits}f}")
            return Entry(text, bold=mean == means.loc[dataset].max())

        header = [Entry("Data set"), *map(Entry, means.columns)]
        body = [[Entry(name), *(entry(name, model) for model in means)] for name in means.index]
        if scores.dropna().empty:
            return header, body, []
        ranks = Ranking(scores).mean_ranks
        footer = [Entry("Mean rank"), *(Entry(f"{r:.2f}", bold=r == ranks.min()) for r in ranks)]
        return header, body, [footer]
