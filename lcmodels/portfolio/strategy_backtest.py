"""A strategy's backtest: on the walk-forward loans where the model has them, otherwise on the holdout test's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import structs

from lcmodels.arrays import Array
from lcmodels.evaluation.backtest import BACKTEST_COLUMNS, Backtest, SegmentResult, run_backtest
from lcmodels.evaluation.curves import ThresholdCurve, ThresholdPoint, compute_threshold_curve
from lcmodels.evaluation.pool import LoanPool
from lcmodels.evaluation.results import Evaluation
from lcmodels.evaluation.walk_forward_result import ScoredLoans, VintageRange
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_confidence_interval, format_percent
from lcmodels.loans.summary import FULLY_REALIZED_SHARE
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS, ModelSpec
from lcmodels.portfolio.filters import apply_filters
from lcmodels.portfolio.strategy import Strategy
from lcmodels.training.evaluation import EvaluationWithLoans, get_custom_score_column


@dataclass(frozen=True)
class StrategyBacktest:
    """The backtest of one score on one set of past loans, to which any strategy can be applied."""

    evaluation: Evaluation
    by: str  # The name of a model or of a custom score.
    range_name: str | None  # The name of a walk-forward vintage range; None for the holdout test.
    unfiltered: Backtest
    scored_loans: ScoredLoans | None  # None if the loans are unavailable: a model file stores only their totals.

    @classmethod
    def from_evaluation(cls, evaluated: EvaluationWithLoans, by: str, years: str | None = None) -> StrategyBacktest:
        """Select the backtest of the model or custom score `by`.

        The cash-flow model uses the walk-forward range named `years`, or the latest if there is no such range. Other
        scores use the holdout test. Raises InputError if the loans have no measurable return.
        """
        evaluation, walk_forward = evaluated.evaluation, evaluated.evaluation.walk_forward
        if by == CASHFLOW and walk_forward:
            years = years if years in walk_forward.ranges else walk_forward.latest_range_name
            return cls(evaluation, by, years, walk_forward.ranges[years].backtest, evaluated.loans.walk_forward)
        if by not in evaluation.test.results:
            raise InputError(f"There are no matured loans here to test {by} on. {' '.join(evaluation.notes)}")
        if (backtest := evaluation.test.results[by].backtest) is None:
            raise InputError("These loans have no payment columns, so no return can be measured. Use a full history.")
        return cls(evaluation, by, None, backtest, evaluated.loans.holdout)

    @property
    def vintage_range(self) -> VintageRange | None:
        """The walk-forward vintage range; None for the holdout test."""
        return (
            self.evaluation.walk_forward.ranges[self.range_name]
            if self.evaluation.walk_forward and self.range_name
            else None
        )

    @property
    def sampled_share(self) -> float:
        """The fraction of the book's loans that the backtest sampled."""
        return self.evaluation.walk_forward.sampled_share if self.evaluation.walk_forward and self.range_name else 1.0

    @property
    def loans_description(self) -> str:
        """The loans' count and issue period, as text."""
        period, all_loans = (self.vintage_range or self.evaluation.test).period, self.unfiltered.curve.all_loans
        kind = "simulated loans" if self.evaluation.simulated else "loans"
        sample = f" (a random {format_percent(self.sampled_share, 0)} of all)" if self.sampled_share < 1 else ""
        return f"{all_loans.loans:,} {kind} issued {period}{sample}"

    @property
    def model_spec(self) -> ModelSpec | None:
        """The spec of the backtested model; None for a custom score."""
        return None if self._is_custom_score else MODEL_SPECS.get(self.by)

    @property
    def title(self) -> str:
        """The kind of backtest, as text."""
        return "walk-forward backtest" if self.vintage_range else "holdout test"

    @property
    def has_projections(self) -> bool:
        """Whether some of the loans are still open, so that part of their return is projected."""
        return self.unfiltered.curve.all_loans.cash_share < FULLY_REALIZED_SHARE

    @property
    def return_label(self) -> str:
        """The label of the loans' measured return."""
        return "Realized and projected return" if self.has_projections else "Realized return"

    @property
    def description(self) -> str:
        """The loans and the models that scored them, as one sentence."""
        if self._is_custom_score:
            return f"Test of your score on {self.loans_description}."
        if self.vintage_range:
            return (
                f"Walk-forward backtest on {self.loans_description}, each scored by a model trained before its issue."
            )
        return f"Holdout test on {self.loans_description}, which the model was not trained on."

    @property
    def method_notes(self) -> list[str]:
        """Sentences that qualify description."""
        notes = []
        if self.vintage_range:
            notes.append("The current model, which scores new listings, is trained in the same way on all the loans.")
        elif self.by == CASHFLOW:
            notes.append(
                "The history is too short for a walk-forward backtest. The current model, which scores new listings, "
                "is trained on all the loans."
            )
        if self.has_projections:
            notes.append(
                "The remaining cash flows of open loans are projected from the default and prepayment rates of "
                "similar loans, not by the model."
            )
        return notes

    @property
    def training_curve(self) -> ThresholdCurve | None:
        """The threshold curve of the holdout split's training loans; None for a walk-forward backtest."""
        return None if self.vintage_range else self.evaluation.get_training_curve(self.by)

    @property
    def results_by_vintage(self) -> list[SegmentResult]:
        """The unfiltered results by vintage."""
        return self.unfiltered.by_vintage if self.vintage_range else self.evaluation.get_vintage_results(self.by)

    @cached_property
    def pool(self) -> LoanPool | None:
        """The backtest's loans with their cash flows; None if they are unavailable."""
        if self.scored_loans is None:
            return None
        if self.vintage_range:
            return self.scored_loans.pool.take(self.vintage_range.get_mask(self.scored_loans.loans))
        return self.scored_loans.pool

    @property
    def score_column(self) -> str:
        """The name of the score's column in pool.loans."""
        return get_custom_score_column(self.by) if self._is_custom_score else self.by

    def get_threshold(self, strategy: Strategy) -> float:
        """Return strategy.min_return, or else the score cutoff that selects the fraction strategy.top of the loans."""
        if strategy.min_return is not None:
            return strategy.min_return
        return self.unfiltered.curve.at_share(strategy.top or 1).m

    def has_precomputed_point(self, strategy: Strategy) -> bool:
        """Return whether the stored curve has the strategy's exact point, so that the loans are not needed."""
        return not strategy.filters and self.get_threshold(strategy) in self.unfiltered.curve.m

    def get_curve(self, strategy: Strategy, is_complete: bool = True) -> ThresholdCurve:
        """Return the threshold curve under the strategy's filters, with a point at its exact threshold.

        It is recomputed if the scored loans are available; otherwise it is the stored, unfiltered one, with the point
        interpolated. compute_threshold_curve describes is_complete. Raises InputError if no loan passes the filters.
        """
        stored, threshold = self.unfiltered.curve, self.get_threshold(strategy)
        if self.pool is None or self.has_precomputed_point(strategy):
            return stored.interpolate(threshold)
        thresholds = np.unique(np.append(stored.m, threshold))[::-1]
        return compute_threshold_curve(*self._filter_pool(self.pool, strategy), thresholds, len(self.pool), is_complete)

    def get_backtest(self, strategy: Strategy) -> Backtest:
        """Return the backtest whose curve is get_curve's. Its other results depend on the filters, but not on M."""
        curve = self.get_curve(strategy)
        if self.pool is None or not strategy.filters:
            return structs.replace(self.unfiltered, curve=curve)
        return run_backtest(*self._filter_pool(self.pool, strategy), curve)

    def get_point(self, strategy: Strategy) -> ThresholdPoint:
        """Return the point of the threshold curve at the strategy's M."""
        return self.get_curve(strategy).at(self.get_threshold(strategy))

    def describe_result(self, strategy: Strategy) -> str:
        """Return the share of loans that the strategy selected and their return with its 95% interval, as text."""
        point = self.get_point(strategy)
        qualifier = ", without the filters," if strategy.filters and self.pool is None else ""
        summary = (
            f"In the {self.title} on {self.loans_description}, M = {self.format_threshold(point.m)}{qualifier} "
            f"bought {format_percent(point.share)}"
        )
        if np.isnan(point.annualized):
            return f"{summary}: too few loans to measure a return."
        interval = format_confidence_interval((point.annualized - point.margin, point.annualized + point.margin))
        return (
            f"{summary}, with a {self.return_label.lower()} of {format_percent(point.annualized)} a year ({interval})."
        )

    def format_threshold(self, threshold: float) -> str:
        """Format a model's threshold as a percentage, and a custom score's as a number."""
        return f"{threshold:,.6g}".replace("-", "−") if self._is_custom_score else format_percent(threshold, 2)

    def select_loans(self, strategy: Strategy) -> LoanPool | None:
        """Return the loans that the strategy selects; None if the loans are unavailable."""
        if self.pool is None:
            return None
        is_above_threshold = self.pool.loans[self.score_column].to_numpy() >= self.get_threshold(strategy)
        return self.pool.take(is_above_threshold & apply_filters(self.pool.loans, strategy.filters))

    def _filter_pool(self, pool: LoanPool, strategy: Strategy) -> tuple[LoanPool, Array]:
        """Return the loans of pool that pass the strategy's filters, and their scores."""
        if not (mask := apply_filters(pool.loans, strategy.filters)).any():
            raise InputError("No loan of the backtest passes these filters. Loosen or clear them.")
        return pool.select_columns(BACKTEST_COLUMNS).take(mask), pool.loans[self.score_column].to_numpy()[mask]

    @property
    def _is_custom_score(self) -> bool:
        """Whether `by` is a user's score column. Only those set ModelMetrics.auc; a model's AUC is in its
        classification.
        """
        result = self.evaluation.test.results.get(self.by)
        return result is not None and result.auc is not None
