"""The walk-forward backtest: refit a model at each of a splitter's months, and score the loans issued until the next.

Training, `backtest`, past valuations, the papers' extensions and the benchmarks all use these functions.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from joblib import cpu_count
from msgspec import Struct, field
lazy from sklearn.base import clone

from lcmodels.arrays import Array, subsample_rows
from lcmodels.evaluation.curves import ACTUAL_DEFAULTS, EXPECTED_DEFAULTS
from lcmodels.evaluation.pool import FIT_MONTH
from lcmodels.evaluation.prediction_intervals import compute_interval_columns
from lcmodels.evaluation.splits import assign_periods
from lcmodels.evaluation.walk_forward_result import ScoredLoans, WalkForwardResult, backtest_vintage_ranges
from lcmodels.exceptions import validate_parameter
from lcmodels.finance.projection import Position, project_cash_flows
from lcmodels.finance.returns import solve_yield
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.book import Book, append_columns
from lcmodels.loans.dates import get_listing_months, to_month_numbers
from lcmodels.loans.experience import estimate_experience
from lcmodels.loans.maturity import is_observed
from lcmodels.loans.summary import MIN_GROUP_SIZE
from lcmodels.loans.survival import compute_survival
from lcmodels.models.base import Settings
from lcmodels.models.competing_risks import batch_by_remaining_term
from lcmodels.models.parallel import map_parallel
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW
from lcmodels.progress import ProgressCallback, ignore_progress, make_range_progress
lazy from lcmodels.evaluation.estimator_adapter import EstimatorAdapter
lazy from lcmodels.evaluation.splitter import VintageWalkForward
lazy from lcmodels.models.cash_flow_model import CashFlowModel

MAX_SCORED_LOANS = 300_000  # A larger book is sampled at random.
_MAX_PARALLEL_FITS = 4  # Each holds its own feature matrix in memory.


class Refit(Struct):
    """The cash-flow model, fitted on what was known before month."""

    score_column: ClassVar[str] = CASHFLOW

    month: int  # The first issue month that it scores.
    pipeline: FittedPipeline = field(name="fit")

    @property
    def training_loan_count(self) -> int:
        """The number of loans that it was fitted on."""
        return self.pipeline.training_loan_count

    def predict_scores(self, loans: pd.DataFrame) -> Array:
        """Return each loan's expected annualized return."""
        return self.pipeline.score([CASHFLOW], loans)[CASHFLOW]["expected_return"]

    def predict_columns(self, loans: pd.DataFrame, servicing: Servicing, months_at_risk: Array) -> dict[str, Array]:
        """Return each loan's expected return, default probability, INTERVAL_COLUMNS and defaults in months_at_risk."""
        model, margins = self.pipeline.get_competing_risks(servicing), self.pipeline.predict_margins(CASHFLOW, loans)
        position = Position.at_origination(loans["int_rate"].to_numpy(), loans["term"].to_numpy())
        vintage_stds = model.compute_vintage_stds(get_listing_months(loans))
        columns: dict[str, Array] = defaultdict(lambda: np.empty(len(loans)))
        for indices in batch_by_remaining_term(position):
            batch = position.take(indices)
            assumptions = model.get_assumptions(margins[:, indices], batch)
            projection = project_cash_flows(batch, assumptions, servicing)
            yields = solve_yield(projection.cash, 1.0)
            is_at_risk = np.arange(batch.max_remaining_term)[:, None] < months_at_risk[indices]
            batch_columns = {
                CASHFLOW: yields.round(6),
                "default_probability": projection.default_probability,
                EXPECTED_DEFAULTS: assumptions.default_hazard.sum(axis=0, where=is_at_risk),
                **compute_interval_columns(projection, batch, yields, vintage_stds[indices]),
            }
            for name, values in batch_columns.items():
                columns[name][indices] = values
        return dict(columns)


class EstimatorRefit(Struct):
    """The counterpart of Refit for any other scikit-learn estimator. It is never stored."""

    score_column: ClassVar[str] = "score"

    month: int
    adapter: Any  # A fitted EstimatorAdapter.
    training_loan_count: int

    def predict_scores(self, loans: pd.DataFrame) -> Array:
        """Return each loan's score; higher is better."""
        return self.adapter.predict(loans)[0]

    def predict_columns(self, loans: pd.DataFrame, servicing: Servicing, months_at_risk: Array) -> dict[str, Array]:
        """Return each loan's score and default probability, if any. The estimator has no hazards, so expects 0."""
        score, outputs = self.adapter.predict(loans)
        return {
            self.score_column: score,
            "default_probability": outputs.get("default_probability", np.full(len(loans), np.nan)),
            EXPECTED_DEFAULTS: np.zeros(len(loans)),
        }


class WalkForwardScores(NamedTuple):
    """The fitted models of a walk-forward, and the loans that they scored."""

    scored: ScoredLoans  # With the columns of predict_columns, ACTUAL_DEFAULTS and FIT_MONTH.
    sampled_share: float  # The share of the loans that were scored.
    refits: Sequence[Refit | EstimatorRefit]

    @property
    def score(self) -> Array:
        """The score of each loan; higher is better."""
        return self.scored.loans[self.refits[0].score_column].to_numpy()


def run_walk_forward(
    model: Any, book: Book, cv: VintageWalkForward | None = None, progress: ProgressCallback = ignore_progress
) -> WalkForwardScores:
    """Call fit_walk_forward and then score_walk_forward. Raise InputError if the history is too short."""
    cv = _resolve_splitter(model, cv)
    refits = fit_walk_forward(model, book, cv, make_range_progress(progress, 0, 0.85))
    if (result := score_walk_forward(refits, book, make_range_progress(progress, 0.85, 1))) is None:
        raise cv.make_short_history_error(book)
    return result


def fit_walk_forward(
    model: Any, book: Book, cv: VintageWalkForward | None = None, progress: ProgressCallback = ignore_progress
) -> list[Any]:
    """Fit a clone of model at each of cv's months, in ascending order.

    Args:
        model: A CashFlowModel, which gives a list of Refit, or another estimator, which gives EstimatorRefit.
        cv: Default: subset="all" for a CashFlowModel, and subset="matured" for any other estimator.
    """
    cv = _resolve_splitter(model, cv)
    step = f"Fitting {'the cash-flow model' if isinstance(model, CashFlowModel) else 'the model'} as of each date"
    months, worker_count = cv.get_months(book), min(cpu_count(), _MAX_PARALLEL_FITS)
    return map_parallel(lambda month: _fit_month(model, book, cv, month), months, progress, step, worker_count)


def fit_as_of(
    book: Book, month: int, columns: list[str], settings: Settings, progress: ProgressCallback = ignore_progress
) -> FittedPipeline:
    """Fit the cash-flow model on columns, as a walk-forward does at the start of month."""
    model = CashFlowModel.from_settings(settings, columns)
    return _fit_month(model, book, VintageWalkForward(subset="all"), month, progress).pipeline


def score_walk_forward(
    refits: Sequence[Refit | EstimatorRefit],
    book: Book,
    progress: ProgressCallback = ignore_progress,
    aligned_loans: pd.DataFrame | None = None,
) -> WalkForwardScores | None:
    """Score each usable loan, open ones included, with the last refit before it. Return None for too few loans.

    aligned_loans replaces book.loans as the models' input, for example with another lender's grades recoded.
    """
    loans, servicing = book.loans, book.lender.servicing
    if not refits or (experience := estimate_experience(loans, servicing)) is None:
        return None
    months = [refit.month for refit in refits]
    refit_indices = assign_periods(book, months)
    indices = np.flatnonzero(is_observed(loans) & (refit_indices >= 0))
    if len(indices) < MIN_GROUP_SIZE:
        return None
    sampled_share = min(MAX_SCORED_LOANS / len(indices), 1.0)
    indices = indices[np.random.default_rng(0).random(len(indices)) < sampled_share]
    inputs = loans if aligned_loans is None else aligned_loans
    loans, refit_indices = loans.iloc[indices].reset_index(drop=True), refit_indices[indices]
    survival = compute_survival(loans, servicing)
    columns: dict[str, Array] = {}
    for index, refit in enumerate(refits):
        progress(index / len(refits), "Scoring each period's loans")
        if (mask := refit_indices == index).any():
            predictions = refit.predict_columns(inputs.iloc[indices[mask]], servicing, survival.months_at_risk[mask])
            for name, values in predictions.items():
                columns.setdefault(name, np.zeros(len(loans)))[mask] = values
    columns |= {ACTUAL_DEFAULTS: survival.defaulted, FIT_MONTH: np.take(months, refit_indices)}
    return WalkForwardScores(ScoredLoans(append_columns(loans, columns), servicing, experience), sampled_share, refits)


def evaluate_walk_forward(
    refits: Sequence[Refit],
    book: Book,
    threshold: float | None,
    progress: ProgressCallback = ignore_progress,
    aligned_loans: pd.DataFrame | None = None,
) -> tuple[WalkForwardResult, ScoredLoans] | tuple[None, None]:
    """Call score_walk_forward, and backtest its scores by vintage range. Every curve includes threshold.

    Both results are None if the history is too short.
    """
    if result := score_walk_forward(refits, book, make_range_progress(progress, 0, 0.6), aligned_loans):
        progress(0.6, "Measuring the walk-forward backtest")
        if ranges := backtest_vintage_ranges(result.scored.pool, result.score, threshold):
            return WalkForwardResult(book.file_names, book.simulated, result.sampled_share, ranges), result.scored
    return None, None


def sample_latest_year(book: Book, before: float = np.inf, max_count: int = 20_000) -> pd.DataFrame:
    """Return at most max_count usable loans from the last 12 months of issue that precede the month before."""
    issue_months = to_month_numbers(book.loans["issue_d"])
    is_usable = is_observed(book.loans) & (issue_months < before)
    indices = np.flatnonzero(is_usable & (issue_months > issue_months[is_usable].max() - 12))
    return book.loans.iloc[subsample_rows(indices, max_count)]


def compute_par_yield(pipeline: FittedPipeline, loans: pd.DataFrame, servicing: Servicing) -> float:
    """Return the annual yield at which pipeline prices the loans at par when new, with equal dollars in each."""
    loans = subsample_rows(loans, 5_000)
    position = Position.at_origination(loans["int_rate"].to_numpy(), loans["term"].to_numpy())
    margins = pipeline.predict_margins(CASHFLOW, loans)
    assumptions = pipeline.get_competing_risks(servicing).get_assumptions(margins, position)
    return round(float(solve_yield(project_cash_flows(position, assumptions, servicing).cash.mean(axis=1), 1.0)), 4)


def _resolve_splitter(model: Any, cv: VintageWalkForward | None) -> VintageWalkForward:
    can_censor = isinstance(model, CashFlowModel)
    if cv is None:
        return VintageWalkForward(subset="all" if can_censor else "matured")
    validate_parameter("cv", cv, isinstance(cv, VintageWalkForward), "a VintageWalkForward")
    expected = f'"matured" or "finished", as {type(model).__name__} would see outcomes from after each date'
    validate_parameter("subset", cv.subset, can_censor or cv.subset != "all", expected)
    return cv


def _fit_month(
    model: Any, book: Book, cv: VintageWalkForward, month: int, progress: ProgressCallback = ignore_progress
) -> Any:
    mask = cv.select_loans(book, month)
    if isinstance(model, CashFlowModel):
        return Refit(month, clone(model).set_params(as_of=month).fit(book, mask=mask, progress=progress).pipeline_)
    return EstimatorRefit(month, EstimatorAdapter(model, book, mask), int(mask.sum()))
