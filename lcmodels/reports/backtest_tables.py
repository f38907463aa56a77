"""Backtests as tables of formatted text, the same in the app, the terminal and the reports."""

import math

import pandas as pd

from lcmodels.evaluation.backtest import SegmentResult
from lcmodels.evaluation.curves import DECILE_SHARE
from lcmodels.evaluation.walk_forward_result import WalkForwardResult
from lcmodels.formatting import format_bounds, format_count, format_percent
from lcmodels.loans.summary import FULLY_REALIZED_SHARE
from lcmodels.portfolio.purchase_backtest import PurchaseBacktest
from lcmodels.portfolio.sizing import ReturnDistribution
from lcmodels.reports.tables import BLANK, EDGE_LABEL, build_table, format_interval, format_number

_DEFAULT_RATIO_LABEL = "Actual over expected defaults"
_REALIZED_SHARE_LABEL = "Realized share of cash flows"
_INTERVAL_LABEL = "80% prediction interval"
_RETURN_LABEL = "Realized and projected return"
EDGE_DEFINITION = (
    "The ranking edge measures a model and does not depend on M. It averages three excess returns over all loans: "
    "those of the best 5%, 10% and 25% of the loans that each refit scored."
)


def build_segment_table(segments: list[SegmentResult], label: str) -> pd.DataFrame:
    """Return each segment's return and excess return. label is the header of the segment names."""
    has_projections = min((segment.cash_share for segment in segments), default=1) < FULLY_REALIZED_SHARE
    return build_table(
        {
            label: segment.name,
            "Loans": f"{segment.loans:,}",
            "Return, all loans": format_percent(segment.baseline_return),
            EDGE_LABEL: format_interval(segment.edge),
            _REALIZED_SHARE_LABEL: format_percent(segment.cash_share, 0) if has_projections else BLANK,
        }
        for segment in segments
    )


def build_purchases_table(backtest: PurchaseBacktest) -> pd.DataFrame:
    """Return a row for each period of a purchase backtest."""
    return build_table(
        {
            "Issued": purchase.period,
            "Trained on": f"{purchase.trained_on:,}",
            "Bought": f"{purchase.bought:,} of {purchase.offered:,}",
            "Return, bought": format_percent(purchase.annualized),
            "Return, all loans": format_percent(purchase.everything),
            _REALIZED_SHARE_LABEL: format_percent(purchase.cash_share, 0),
            f"{_DEFAULT_RATIO_LABEL}, all loans": format_number(purchase.actual_over_expected, 2),
        }
        for purchase in backtest.purchases
    )


def build_strategy_table(points: dict[str, dict[str, float]]) -> pd.DataFrame:
    """Return what one threshold bought in each range of vintages. points holds each range's ThresholdPoint.to_json."""
    return build_table(
        {
            "Issued": name,
            "Loans bought": f"{point['loans']:,}",
            "Share bought": format_percent(point["share"]),
            "Predicted return": format_percent(point["promised"]),
            _INTERVAL_LABEL: format_bounds((point["predicted_low"], point["predicted_high"])),
            _RETURN_LABEL: format_return(point["annualized"], point["margin"]),
            _REALIZED_SHARE_LABEL: format_percent(point["cash_share"], 0),
        }
        for name, point in _sort_vintage_ranges(points)
    )


def format_return(value: float, margin: float) -> str:
    """Format a return with the half-width of its interval in points, if it has one."""
    return format_percent(value) + ("" if math.isnan(margin) else f" ± {100 * margin:.1f}")


def build_walk_forward_table(walk_forward: WalkForwardResult) -> pd.DataFrame:
    """Return the walk-forward backtest's return of all loans and its ranking edge, by vintage range."""
    rows = []
    for name, vintage_range in _sort_vintage_ranges(walk_forward.ranges):
        all_loans = vintage_range.backtest.curve.all_loans
        rows.append(
            {
                "Issued": name,
                "Loans": f"{all_loans.loans:,}",
                _REALIZED_SHARE_LABEL: format_percent(all_loans.cash_share, 0),
                "Return, all loans": format_percent(all_loans.annualized),
                "3-year Treasury": format_percent(vintage_range.backtest.effective_treasury),
                EDGE_LABEL: format_interval(vintage_range.backtest.edge),
            }
        )
    return build_table(rows)


def build_best_decile_table(walk_forward: WalkForwardResult) -> pd.DataFrame:
    """Return the predicted and the realized return of the best decile of each vintage range."""
    return build_table(
        {
            "Issued": name,
            "M of the best decile": format_percent(point.m, 2),
            "Predicted return": format_percent(point.mean_predicted_return),
            _INTERVAL_LABEL: format_bounds((point.predicted_low, point.predicted_high)),
            _RETURN_LABEL: format_percent(point.annualized),
            "Within the interval": {True: "Yes", False: "No", None: BLANK}[point.is_within_prediction],
        }
        for name, point in _sort_vintage_ranges(walk_forward.get_best_deciles())
        if not math.isnan(point.annualized)
    )


def describe_interval_coverage(walk_forward: WalkForwardResult) -> str:
    """Return a sentence on how often the prediction interval held; empty if the backtest has no intervals."""
    if not (checks := walk_forward.check_prediction_intervals()):
        return ""
    return (
        f"The best decile's return was within its 80% prediction interval in {sum(checks.values())} of "
        f"{format_count(len(checks), 'vintage')}, {min(checks)} to {max(checks)}."
    )


def build_default_ratio_table(walk_forward: WalkForwardResult) -> pd.DataFrame:
    """Return actual over expected defaults by vintage range, for all loans and for the top decile by score."""
    return build_table(
        {
            "Issued": name,
            f"{_DEFAULT_RATIO_LABEL}, all loans": format_number(
                vintage_range.backtest.curve.all_loans.actual_over_expected, 2
            ),
            f"{_DEFAULT_RATIO_LABEL}, best decile": format_number(
                vintage_range.backtest.curve.at_share(DECILE_SHARE).actual_over_expected, 2
            ),
        }
        for name, vintage_range in _sort_vintage_ranges(walk_forward.ranges)
    )


def _sort_vintage_ranges[T](ranges: dict[str, T]) -> list[tuple[str, T]]:
    """Return the items of the multi-year ranges, then those of the single years."""
    return sorted(ranges.items(), key=lambda item: (item[0].isdigit(), item[0]))


def build_return_distribution_table(distributions: list[ReturnDistribution], note_count: int = 0) -> pd.DataFrame:
    """Return the range of returns for each portfolio size. note_count is the size of the user's own."""
    return build_table(
        {
            "Portfolio": format_count(distribution.note_count, "note")
            + (" (your account)" if distribution.note_count == note_count else ""),
            "5th percentile": format_percent(distribution.low),
            "Median": format_percent(distribution.median),
            "95th percentile": format_percent(distribution.high),
            "Probability of a loss": format_percent(distribution.loss_probability),
        }
        for distribution in distributions
    )
