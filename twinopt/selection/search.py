"""A grid search that shares the work its fits have in common."""

import os
import time
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import indexable

from twinopt.fitting.estimator import all_or_nothing
from twinopt.selection.candidates import Parameters, configured, has_callbacks
from twinopt.selection.delivery import kept_whole
from twinopt.selection.folds import Scoring, fitted_to, length
from twinopt.selection.parts import declared_in
from twinopt.selection.results import results_table
from twinopt.selection.trials import Trials


class GridSearch(GridSearchCV):
    """scikit-learn's `GridSearchCV`, with the same arguments, attributes and scores, but faster.

    Candidates that differ only in a formulation's own parameters share the pipeline's transforms,
    the kernel, the factorisations and their multipliers as warm starts. A sub-problem is solved
    once if only another's parameters change. Any other estimator is simply fitted.

    Parameters
    ----------
    estimator, param_grid, scoring, n_jobs, refit, cv, error_score, return_train_score
        As in `GridSearchCV`.
    verbose : int
        Above zero, show a progress bar.
    pre_dispatch
        Accepted and unused: the data is not copied for each job.
    folder : path, optional
        Keeps finished work, so that the same search resumes. See `run_cells`.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(estimator, param_grid, scoring=scoring, n_jobs=n_jobs, refit=refit, cv=cv)
        self.verbose, self.pre_dispatch, self.error_score = verbose, pre_dispatch, error_score
        self.return_train_score, self.folder = return_train_score, folder

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and refit the best.

        Parameters
        ----------
        X, y
            As for the estimator.
        **params
            `groups` for the splitter, and arguments of the estimator's `fit`, such as
            `sample_weight` and the data that a model declares. They are routed and sliced as by
            `GridSearchCV`, but a model's `extra_rows` are never sliced.
        """
        if has_callbacks(self):  # which watch each fit from its start, so nothing can be shared
            if self.folder is not None:
                raise ValueError("A search with callbacks cannot resume. Drop them, or `folder`.")
            return super().fit(X, y, **params)
        if not (self.error_score == "raise" or isinstance(self.error_score, Real)):
            raise ValueError(f"error_score must be 'raise' or a number, not {self.error_score!r}.")
        self._validate_params()
        X, y = indexable(X, y)
        scoring = Scoring(self.estimator, self.scoring, bool(self.return_train_score))
        if scoring.names:
            self._chosen_metric(scoring.names)
        routed = self._get_routed_params_for_fit(params)  # only it knows which scorers take weights
        fit_params = dict(routed.estimator.fit)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(splitter.split(X, y, **routed.splitter.split))
        candidates = list(ParameterGrid(self.param_grid))
        if not (splits and candidates):
            raise ValueError("No fits were performed: there are no folds, or no candidates.")

        extra = declared_in([self.estimator, self.param_grid], "extra_rows")
        sizes = {length(X), *(len(train) for train, _ in splits)}
        for name, rows in fit_params.items():
            # At such a length, a fold or the model would take them for a value per row.
            if name.split("__")[-1] in extra and length(rows) in sizes:
                fit_params[name] = kept_whole(rows)
        data = (X, y, fit_params, dict(routed.scorer.score))
        trials = Trials(self.estimator, candidates, splits, scoring, data)
        trials.run(self.folder, self.n_jobs, progress=self.verbose > 0)
        trials.report_failures(self.error_score)
        metrics = trials.metrics()
        with all_or_nothing(self):
            self.multimetric_, self.n_splits_ = bool(metrics), len(splits)
            self.scorer_ = scoring.scorer
            if scoring.names:
                named = self.scoring if isinstance(self.scoring, dict) else {}
                self.scorer_ = {
                    name: check_scoring(self.estimator, named.get(name, name))
                    for name in scoring.names
                }
            self.cv_results_ = results_table(trials, metrics or ["score"], self.error_score)
            if self.refit or not metrics:
                self._choose(self._chosen_metric(metrics) if metrics else "score")
            if self.refit:
                self._refit(X, y, fit_params)
        return self

    def _chosen_metric(self, metrics: list[str]) -> str:
        if self.refit and not callable(self.refit) and self.refit not in metrics:
            raise ValueError(
                f"With several metrics, refit must be one of {metrics}, a function or False, "
                f"not {self.refit!r}."
            )
        return self.refit

    def _choose(self, metric: str) -> None:
        if callable(self.refit):
            self.best_index_ = index = self.refit(self.cv_results_)
            if not isinstance(index, Integral):
                raise TypeError(f"refit must return a candidate's index, not {index!r}.")
            if not 0 <= int(index) < len(self.cv_results_["params"]):
                raise IndexError(f"refit returned {index}, which is no candidate's index.")
        else:
            self.best_index_ = self.cv_results_[f"rank_test_{metric}"].argmin()
            self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = self.cv_results_["params"][self.best_index_]

    def _refit(self, X: Any, y: Any, fit_params: Parameters) -> None:
        start = time.perf_counter()
        best = configured(self.estimator, self.best_params_)
        self.best_estimator_ = fitted_to(best, (X, y, fit_params))
        self.refit_time_ = time.perf_counter() - start
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_
