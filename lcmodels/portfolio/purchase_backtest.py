"""A walk-forward purchase simulation: refit at each date, and buy the loans that reach one fixed threshold."""

from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct, to_builtins

from lcmodels.arrays import Array
from lcmodels.evaluation.backtest import BACKTEST_COLUMNS, MIN_LOANS_FOR_EDGE
from lcmodels.evaluation.curves import ACTUAL_DEFAULTS, EXPECTED_DEFAULTS, compute_threshold_curve
from lcmodels.evaluation.pool import FIT_MONTH, Estimate, LoanPool
from lcmodels.evaluation.splits import select_labelled_loans
from lcmodels.evaluation.walk_forward import (
    EstimatorRefit,
    Refit,
    fit_walk_forward,
    run_walk_forward,
    sample_latest_year,
)
from lcmodels.evaluation.walk_forward_result import select_vintage_ranges
from lcmodels.exceptions import validate_number
from lcmodels.formatting import TableDisplayMixin, format_count, format_percent
from lcmodels.loans.book import Book
from lcmodels.loans.dates import format_issue_period, to_month_numbers
from lcmodels.loans.maturity import is_observed
from lcmodels.loans.summary import MIN_GROUP_SIZE
from lcmodels.progress import ProgressCallback, ignore_progress, make_range_progress
from lcmodels.training.bundle import SUGGESTED_SHARE
from lcmodels.training.provenance import Provenance
from lcmodels.training.settings import MAX_SEED, validate_integer
lazy from lcmodels.evaluation.estimator_adapter import validate_estimator
lazy from lcmodels.evaluation.splitter import VintageWalkForward
lazy from lcmodels.models.cash_flow_model import CashFlowModel


class Purchase(Struct):
    """One period's purchases. Returns are annualized fractions. The field names are keys of `backtest --json`."""

    period: str
    trained_on: int  # The number of training loans.
    m: float  # The score threshold.
    offered: int
    bought: int
    annualized: float  # The return of the loans bought; NaN with too few loans.
    everything: float  # The return of all loans offered, which the remaining fields also describe.
    cash_share: float  # The realized share of cash flows; the rest is projected.
    predicted_default_rate: float  # Lifetime; NaN for a model without probabilities.
    default_rate: float  # To date.
    actual_over_expected: float  # The ratio of defaults in the months observed; NaN for a model without hazards.


class PurchaseBacktest(TableDisplayMixin, Struct):
    """Each period's purchases, and their totals. Returns are annualized fractions."""

    files: list[str]
    simulated: bool
    sampled: float  # The share of the loans that were scored.
    purchases: list[Purchase]
    bought: int
    annualized: float  # The return of the loans bought.
    everything: float  # The return of all loans offered.
    edge: Estimate | None  # The excess return of each period's top 5%, 10% and 25%.
    m: float  # The score threshold.
    # The point at m of each range of vintages, as ThresholdPoint.to_json. The latest reliable range comes first.
    ranges: dict[str, dict[str, float]]
    provenance: Provenance

    @property
    def description(self) -> str:
        """The totals of the latest reliable range, which the app shows first, and of all years, as text."""
        loans = format_count(self.bought, "simulated loan" if self.simulated else "loan")
        sample = f" from a random {format_percent(self.sampled, 0)} of all" if self.sampled < 1 else ""
        returns = f"{format_percent(self.annualized)} a year, against {format_percent(self.everything)} for all"
        text = f"Over all years, M = {format_percent(self.m, 2)} bought {loans}{sample}: {returns}."
        if not self.ranges:
            return text
        name, point = next(iter(self.ranges.items()))
        share, annualized = format_percent(point["share"]), format_percent(point["annualized"])
        return f"{text} In {name}, the latest reliable years, it bought {share} of loans: {annualized} a year."

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the notebook display: one row per period."""
        return self.description, pd.DataFrame(to_builtins(self.purchases)).set_index("period")


def backtest_purchases(
    book: Book,
    min_return: float | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    model: Any = None,
    cv: VintageWalkForward | None = None,
) -> PurchaseBacktest:
    """Simulate buying through a history, with a model that at each date knows only the past.

    Args:
        min_return: The score threshold. Default: for a CashFlowModel, the default M of its model file. Another
            estimator's scale changes between fits, so its default is the score of the backtest's best decile.
        seed: The random_state of the default model.
        model: A scikit-learn estimator, which is cloned for each date. Default: a CashFlowModel.
        cv: The dates and training loans; see fit_walk_forward.
    """
    validate_integer("seed", seed, 0, MAX_SEED)
    expected = "a fraction from -1 to 1, such as 0.08 for 8% a year"
    validate_number("min_return", min_return, -1, 1, expected, optional=True)
    model = CashFlowModel(random_state=seed) if model is None else model
    validate_estimator(model)
    if not is_observed(book.loans).any():
        select_labelled_loans(book)  # Raises a more specific error than run_walk_forward's, if one applies.
    result = run_walk_forward(model, book, cv, make_range_progress(progress, 0, 0.85))
    threshold = min_return
    if threshold is None:
        is_cash_flow_model, fit_progress = isinstance(model, CashFlowModel), make_range_progress(progress, 0.85, 1)
        scores = _score_latest_year(model, book, cv, fit_progress) if is_cash_flow_model else result.score
        threshold = round(float(np.quantile(scores, 1 - SUGGESTED_SHARE)), 4)
    pool, score = result.scored.pool, result.score
    is_bought, purchases = score >= threshold, []
    for refit in result.refits:
        if (is_offered := pool.loans[FIT_MONTH].to_numpy() == refit.month).any():
            purchases.append(_summarize_purchase(refit, pool.take(is_offered), threshold))
    return PurchaseBacktest(
        files=book.file_names,
        simulated=book.simulated,
        sampled=result.sampled_share,
        purchases=purchases,
        bought=int(is_bought.sum()),
        annualized=_get_return(pool.take(is_bought)),
        everything=_get_return(pool),
        edge=pool.estimate_edge(score) if len(pool) >= MIN_LOANS_FOR_EDGE else None,
        m=threshold,
        ranges=_summarize_ranges(pool, score, threshold),
        provenance=Provenance.from_inputs(book=book),
    )


def _score_latest_year(model: Any, book: Book, cv: VintageWalkForward | None, progress: ProgressCallback) -> Array:
    """Return the scores from which ModelBundle.suggest_threshold takes M: those of a fit on the whole history."""
    month = int(to_month_numbers(book.loans["snapshot"])[is_observed(book.loans)].max()) + 1
    (current,) = fit_walk_forward(model, book, VintageWalkForward([month], subset=cv.subset if cv else "all"), progress)
    return current.predict_scores(sample_latest_year(book))


def _summarize_ranges(pool: LoanPool, score: Array, threshold: float) -> dict[str, dict[str, float]]:
    pool, thresholds = pool.select_columns(BACKTEST_COLUMNS), np.array([threshold, -np.inf])
    return {
        name: compute_threshold_curve(pool.take(mask), score[mask], thresholds).get_point(0).to_json()
        for name, mask in select_vintage_ranges(pool).items()
    }


def _summarize_purchase(refit: Refit | EstimatorRefit, offered: LoanPool, threshold: float) -> Purchase:
    loans = offered.loans
    bought = offered.take(loans[refit.score_column].to_numpy() >= threshold)
    expected_defaults = float(loans[EXPECTED_DEFAULTS].sum())
    return Purchase(
        period=format_issue_period(loans),
        trained_on=refit.training_loan_count,
        m=threshold,
        offered=len(offered),
        bought=len(bought),
        annualized=_get_return(bought),
        everything=_get_return(offered),
        cash_share=offered.cash_share,
        predicted_default_rate=float(loans["default_probability"].mean()),
        default_rate=float(loans["defaulted"].eq(1).mean()),
        actual_over_expected=float(loans[ACTUAL_DEFAULTS].sum()) / expected_defaults if expected_defaults else np.nan,
    )


def _get_return(pool: LoanPool) -> float:
    return pool.annualized if len(pool) >= MIN_GROUP_SIZE else np.nan
