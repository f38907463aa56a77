"""The metrics of every model and baseline on each split. These results contain no individual loans."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from msgspec import Struct, field, structs, to_builtins
lazy from sklearn.linear_model import LinearRegression, LogisticRegression

from lcmodels.arrays import Array
from lcmodels.evaluation.backtest import Backtest, SegmentResult, run_backtest
from lcmodels.evaluation.curves import PAPER_TOP_SHARE, ThresholdCurve
from lcmodels.evaluation.metrics import (
    ClassificationMetrics,
    RegressionMetrics,
    compute_auc,
    compute_classification_metrics,
    compute_regression_metrics,
)
from lcmodels.evaluation.pool import LoanPool
from lcmodels.evaluation.walk_forward_result import WalkForwardResult
from lcmodels.formatting import TableDisplayMixin
from lcmodels.loans.dates import format_issue_period
from lcmodels.loans.maturity import has_return
from lcmodels.loans.payments import compute_nar
from lcmodels.models.base import Scores
from lcmodels.preprocessing.variables import count_sub_grades_per_grade, get_sub_grade_indices

ALWAYS_REPAID, SUB_GRADE = "always-repaid", "sub-grade"
BASELINES = {SUB_GRADE: "The lender's grade", ALWAYS_REPAID: "Always repaid"}  # Labels, by baseline name.


class GradeBaselines(Struct):
    """The default rate and NAR of each sub-grade (or grade), smoothed so that both are monotonic."""

    default: list[float]
    nar: list[float]
    sub_grades_per_grade: int = field(name="steps", default=1)

    def score(self, loans: pd.DataFrame) -> dict[str, Scores]:
        """Return each baseline's predictions for the loans. SUB_GRADE is omitted without grades."""
        scores: dict[str, Scores] = {}
        indices = _get_filled_grade_indices(loans, self.sub_grades_per_grade)
        if self.default and indices is not None:
            scores[SUB_GRADE] = {"default_probability": np.take(self.default, indices, mode="clip")}
            if self.nar:
                scores[SUB_GRADE]["expected_return"] = np.take(self.nar, indices, mode="clip")
        return scores | {ALWAYS_REPAID: {"default_probability": np.zeros(len(loans))}}


def fit_baselines(loans: pd.DataFrame) -> GradeBaselines:
    """Fit the baselines on training loans. Both lists are empty without grades, and nar is without payments."""
    sub_grades_per_grade = count_sub_grades_per_grade(loans)
    if (indices := _get_filled_grade_indices(loans, sub_grades_per_grade)) is None:
        return GradeBaselines([], [])
    level_count = len(loans["grade"].cat.categories) * sub_grades_per_grade
    log_levels = np.log(np.arange(level_count) + sub_grades_per_grade)[:, None]
    classifier = LogisticRegression().fit(log_levels[indices], loans["defaulted"] == 1)
    nars = []
    if has_return(loans).all():
        nars = LinearRegression().fit(log_levels[indices], compute_nar(loans)).predict(log_levels).tolist()
    return GradeBaselines(classifier.predict_proba(log_levels)[:, 1].tolist(), nars, sub_grades_per_grade)


def _get_filled_grade_indices(loans: pd.DataFrame, sub_grades_per_grade: int) -> Array | None:
    """Return the sub-grade indices with the median for missing ones, or None if all are missing."""
    indices = get_sub_grade_indices(loans, sub_grades_per_grade)
    return None if np.isnan(indices).all() else np.nan_to_num(indices, nan=np.nanmedian(indices)).astype(int)


class ModelMetrics(Struct):
    """The metrics of one model on one split. A field is None if the model lacks the output that it measures."""

    classification: ClassificationMetrics | None = None
    regression: RegressionMetrics | None = None
    backtest: Backtest | None = None
    loss_mae: float | None = None  # Of the expected loss; for a loss-given-default model, on defaults only.
    auc: float | None = None  # Of a custom score, which need not be a probability.

    @property
    def ranking_auc(self) -> float:
        """The AUC of the default probability or custom score; NaN if the model has neither."""
        if self.classification:
            return self.classification.auc
        return np.nan if self.auc is None else self.auc

    def summary(self, shared_cutoff: float | None = None) -> dict[str, Any]:
        """Return the available metrics under their JSON keys, and a classifier's results at shared_cutoff."""
        metrics = self.classification.summary() if self.classification else {}
        if self.classification and shared_cutoff is not None:
            confusion = self.classification.get_confusion_at(shared_cutoff)
            metrics["at_shared_cutoff"] = {
                "cutoff": shared_cutoff,
                "accuracy": confusion.accuracy,
                "confusion": confusion.matrix,
            }
        metrics |= to_builtins(self.regression) or {}
        if self.backtest:
            metrics |= {
                "all_loans_return": self.backtest.curve.all_loans.annualized,
                "top_mean_nar": self.backtest.curve.at_share(PAPER_TOP_SHARE).nar,
                "edge": to_builtins(self.backtest.edge),
                "edge_over": to_builtins(self.backtest.over_rivals),
            }
        optional_metrics = {"mae": self.loss_mae, "auc": self.auc}
        return metrics | {name: value for name, value in optional_metrics.items() if value is not None}


class SplitMetrics(Struct):
    """The metrics of every model on one set of loans."""

    loan_count: int = field(name="loans")
    period: str  # The range of issue months; empty if unknown.
    results: dict[str, ModelMetrics]

    @property
    def description(self) -> str:
        """A phrase with the loan count and issue period."""
        return f"{self.loan_count:,} loans" + (f" issued {self.period}" if self.period else "")

    @property
    def classifiers(self) -> dict[str, ClassificationMetrics]:
        """The metrics of each default probability: the models by descending AUC, and then the baselines."""
        metrics = {name: result.classification for name, result in self.results.items() if result.classification}
        return dict(sorted(metrics.items(), key=lambda item: (item[0] in BASELINES, -item[1].auc)))

    @property
    def shared_cutoff(self) -> float:
        """The cutoff at which classifiers are shown together: the loans' default rate, to a whole percent.

        At 50%, hardly any loan is predicted to default, so every model has the same accuracy.
        """
        metrics = next(iter(self.classifiers.values()), None)
        return float(np.clip(round(metrics.default_rate, 2), 0.01, 0.99)) if metrics else 0.5


class Evaluation(TableDisplayMixin, Struct):
    """The metrics of models and baselines on each split, and the cash-flow model's walk-forward backtest."""

    files: list[str]
    simulated: bool
    test: SplitMetrics
    train: SplitMetrics | None = None
    later: SplitMetrics | None = None  # Vintages in which only the shorter loans have matured.
    trained_on_count: int = field(name="left_out", default=0)  # Loans excluded because a model trained on them.
    notes: list[str] = []
    walk_forward: WalkForwardResult | None = field(name="record", default=None)
    grade_title: str = BASELINES[SUB_GRADE]

    @property
    def splits(self) -> dict[str, SplitMetrics]:
        """The splits that exist, by name."""
        splits = {"train": self.train, "test": self.test, "later": self.later}
        return {name: split for name, split in splits.items() if split}

    def get_sections(self) -> dict[str, Evaluation]:
        """Return, by display title, this evaluation and one whose test set is the later vintages, if there are any."""
        sections = {"Holdout test": self}
        if self.later:
            sections["Later vintages, shorter terms only"] = structs.replace(
                self, test=self.later, train=None, later=None
            )
        return sections

    def find_best_model(self, measure: Literal["auc", "edge"]) -> str | None:
        """Return the name of the model or score with the highest test measure. Baselines are not considered."""
        results = [(name, result) for name, result in self.test.results.items() if name not in BASELINES]
        if measure == "auc":
            values = {name: result.ranking_auc for name, result in results if not np.isnan(result.ranking_auc)}
        else:
            edges = {name: result.backtest.edge for name, result in results if result.backtest}
            values = {name: edge.value for name, edge in edges.items() if edge}
        return max(values, key=values.__getitem__, default=None)

    def get_training_metrics(self, name: str) -> ModelMetrics:
        """Return the named model's metrics on its training loans, which are empty if there are none."""
        return self.train.results.get(name, ModelMetrics()) if self.train else ModelMetrics()

    def get_training_curve(self, name: str) -> ThresholdCurve | None:
        """Return the named model's threshold curve on its training loans, if it has one."""
        backtest = self.get_training_metrics(name).backtest
        return backtest.curve if backtest else None

    def get_vintage_results(self, name: str) -> list[SegmentResult]:
        """Return the named model's edge in each test vintage, followed by each later vintage."""
        results = []
        for split, suffix in ((self.test, ""), (self.later, ", shorter terms")):
            if split and (backtest := split.results[name].backtest):
                results += [structs.replace(vintage, name=vintage.name + suffix) for vintage in backtest.by_vintage]
        return results

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the notebook display: each model's test AUC, R² and edge."""
        rows = {name: result.summary() for name, result in self.test.results.items()}
        rows = {name: row | {"edge": (row.get("edge") or {}).get("value")} for name, row in rows.items()}
        table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=["auc", "r2", "edge"]).astype(float)
        return " ".join([f"Tested on {self.test.description}.", *self.notes]), table.dropna(axis=1, how="all")

    def summary(self) -> dict[str, Any]:
        """Return what `evaluate --json` prints."""
        summaries = {
            name: {
                key: split.results[name].summary(self.test.shared_cutoff)
                for key, split in self.splits.items()
                if name in split.results
            }
            for name in self.test.results
        }
        return {
            "models": {name: summary for name, summary in summaries.items() if name not in BASELINES},
            "baselines": {name: summary for name, summary in summaries.items() if name in BASELINES},
            "loans": {key: split.loan_count for key, split in self.splits.items()},
            "left_out_trained_on": self.trained_on_count,
            "simulated": self.simulated,
            "notes": self.notes,
            "record": self.walk_forward and to_builtins(self.walk_forward.summary()),
        }


def compute_metrics(
    loans: pd.DataFrame,
    pool: LoanPool | None,
    scores: dict[str, Scores],
    cutoffs: dict[str, float],
    custom_scores: Mapping[str, Array] = {},
    expected_nars: Mapping[str, Array] = {},
) -> SplitMetrics:
    """Measure each model's predictions against the loans' outcomes.

    Args:
        pool: The same loans with their cash flows; None if they have no payment columns.
        scores: Each model's outputs, by model name.
        cutoffs: The probability from which each classifier predicts default. Default: 0.5.
        custom_scores: The user's scores, on any scale; higher is better.
        expected_nars: By model name, the predicted NAR of each model whose expected_return is not a NAR.
    """
    defaulted = loans["defaulted"].to_numpy(float)
    severities = [outputs["loss_given_default"] for outputs in scores.values() if "loss_given_default" in outputs]
    results = {}
    for name, outputs in scores.items():
        results[name] = result = ModelMetrics()
        probability, expected_return = outputs.get("default_probability"), outputs.get("expected_return")
        if probability is not None:
            result.classification = compute_classification_metrics(defaulted, probability, cutoffs.get(name, 0.5))
        if expected_return is not None and pool is not None:
            result.backtest = run_backtest(pool, expected_return)
            is_nar = probability is None or name in BASELINES  # A cash-flow model has both outputs.
            if (predicted_nar := expected_return if is_nar else expected_nars.get(name)) is not None:
                result.regression = compute_regression_metrics(pool.loans["nar"].to_numpy(), predicted_nar)
        if severities and "loss" in loans:
            result.loss_mae = _compute_loss_mae(loans["loss"].to_numpy(), severities[0], probability)
    is_finished = ~np.isnan(defaulted)
    for name, score in custom_scores.items():
        result = results.setdefault(name, ModelMetrics())
        result.auc = compute_auc(defaulted[is_finished], -score[is_finished])
        result.backtest = None if pool is None else run_backtest(pool, score)
    return SplitMetrics(len(loans), format_issue_period(loans), results)


def _compute_loss_mae(loss: Array, severity: Array, probability: Array | None) -> float | None:
    if probability is not None:
        return float(np.abs(loss - probability * severity).mean())
    return float(np.abs(loss - severity)[loss > 0].mean()) if np.any(loss > 0) else None
