"""The result of a walk-forward backtest: one Backtest for each range of issue years."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct, field

from lcmodels.arrays import Array
from lcmodels.evaluation.account_totals import MonthTotals
from lcmodels.evaluation.backtest import BACKTEST_COLUMNS, MIN_LOANS_FOR_EDGE, Backtest, run_backtest
from lcmodels.evaluation.curves import DECILE_SHARE, ThresholdPoint, compute_threshold_curve, make_thresholds
from lcmodels.evaluation.pool import LoanPool
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.dates import format_issue_period, to_month_numbers
from lcmodels.loans.experience import Experience

RELIABLE_CASH_SHARE = 0.5  # The realized share of cash flows from which a return is reliable.
_MIN_CASH_SHARE = 0.25  # Below this share a return is mostly projection, and is not reported.
_RANGE_YEARS = 3


class ScoredLoans(Struct, dict=True):
    """Loans with a score column for each model, and the assumptions needed to rebuild their cash flows."""

    loans: pd.DataFrame
    servicing: Servicing
    experience: Experience | None = None

    @cached_property
    def pool(self) -> LoanPool:
        """The loans with their cash flows. Open loans are projected if experience is set."""
        return LoanPool.from_loans(self.loans, self.servicing, self.experience)


def get_probability_column(name: str) -> str:
    """Return the column of ScoredLoans.loans that holds the named model's default probability."""
    return f"{name} default_probability"


class VintageRange(Struct):
    """The backtest of the loans issued from first_year to last_year, inclusive."""

    first_year: int
    last_year: int
    period: str  # The range of issue months.
    backtest: Backtest

    def get_mask(self, loans: pd.DataFrame) -> Array:
        """Return a mask of the loans that were issued in this range."""
        years = _get_issue_years(loans)
        return (years >= self.first_year) & (years <= self.last_year)


class WalkForwardResult(Struct):
    """The backtests of loans that were each scored by a model fitted before they were issued."""

    files: list[str]
    simulated: bool
    sampled_share: float = field(name="sampled")  # The share of loans scored, which is below 1 in a very large book.
    ranges: dict[str, VintageRange] = field(name="spans")  # In the order of select_vintage_ranges.
    monthly_totals: list[MonthTotals] = []  # For account backtests of any range without the loans.

    @property
    def latest_range_name(self) -> str:
        """The name of the latest range whose return is reliable, such as "2016-2018"."""
        return next(iter(self.ranges))

    def get_best_deciles(self) -> dict[str, ThresholdPoint]:
        """Return the point that selects 10% of each range's loans, by range name."""
        return {name: vintages.backtest.curve.at_share(DECILE_SHARE) for name, vintages in self.ranges.items()}

    def check_prediction_intervals(self) -> dict[str, bool]:
        """Return whether the best decile's return was within its 80% prediction interval, by year of issue.

        Years without an interval or a return are omitted.
        """
        checks = {name: point.is_within_prediction for name, point in self.get_best_deciles().items() if name.isdigit()}
        return {year: is_within for year, is_within in sorted(checks.items()) if is_within is not None}

    def summarize_threshold(self, m: float) -> dict[str, dict[str, float]]:
        """Return each range's point at threshold m, under its JSON keys."""
        return {name: vintages.backtest.curve.interpolate(m).at(m).to_json() for name, vintages in self.ranges.items()}

    def summary(self) -> dict[str, Any]:
        """Return each range's metrics under their JSON keys."""
        summaries, best_deciles = {}, self.get_best_deciles()
        for name, vintages in self.ranges.items():
            backtest, all_loans = vintages.backtest, vintages.backtest.curve.all_loans
            summaries[name] = {
                "period": vintages.period,
                "loans": all_loans.loans,
                "all_loans_return": all_loans.annualized,
                "cash_share": all_loans.cash_share,
                "actual_over_expected": all_loans.actual_over_expected,
                "treasury": backtest.treasury,
                "edge": backtest.edge,
                "edge_over": backtest.over_rivals,
                "best_tenth": best_deciles[name].to_json(),
            }
        return {
            "latest": self.latest_range_name,
            "sampled": self.sampled_share,
            "spans": summaries,
            "interval_held": self.check_prediction_intervals(),
        }


def backtest_vintage_ranges(pool: LoanPool, score: Array, threshold: float | None = None) -> dict[str, VintageRange]:
    """Backtest each range of select_vintage_ranges. Every curve includes threshold."""
    pool, ranges = pool.select_columns(BACKTEST_COLUMNS), {}
    for name, mask in select_vintage_ranges(pool).items():
        subset = pool.take(mask)
        years = _get_issue_years(subset.loans)
        curve = compute_threshold_curve(subset, score[mask], make_thresholds(score[mask], [threshold]))
        backtest = run_backtest(subset, score[mask], curve)
        ranges[name] = VintageRange(int(years.min()), int(years.max()), format_issue_period(subset.loans), backtest)
    return ranges


def select_vintage_ranges(pool: LoanPool) -> dict[str, Array]:
    """Return masks, by name, of the latest reliable three years, each three years before, all years, and each year.

    The result is empty if no three years have enough loans and realized cash.
    """
    issue_years, total_cash = _get_issue_years(pool.loans), pool.flows.sum_by_loan()
    realized_cash = total_cash - pool.flows.sum_projected_by_loan()
    years = np.unique(issue_years)[::-1].tolist()

    def get_range_mask(last_year: int) -> Array:
        return (issue_years > last_year - _RANGE_YEARS) & (issue_years <= last_year)

    def has_enough_data(mask: Array, min_cash_share: float) -> bool:
        return mask.sum() >= MIN_LOANS_FOR_EDGE and realized_cash[mask].sum() >= min_cash_share * total_cash[mask].sum()

    def format_name(mask: Array) -> str:
        first_year, last_year = issue_years[mask].min(), issue_years[mask].max()
        return f"{first_year}-{last_year}" if first_year < last_year else str(first_year)

    latest_year = next((year for year in years if has_enough_data(get_range_mask(year), RELIABLE_CASH_SHARE)), None)
    if latest_year is None:
        return {}
    masks = [get_range_mask(year) for year in range(latest_year, years[-1] - 1, -_RANGE_YEARS)]
    masks += [issue_years >= years[-1], *(issue_years == year for year in years)]
    return {format_name(mask): mask for mask in masks if has_enough_data(mask, _MIN_CASH_SHARE)}


def _get_issue_years(loans: pd.DataFrame) -> Array:
    return (to_month_numbers(loans["issue_d"]) // 12).astype(int) + 1970
