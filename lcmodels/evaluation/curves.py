"""The threshold curve: for each threshold M, the return from buying every loan with a score of at least M."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct, field, structs

from lcmodels.arrays import Array
from lcmodels.evaluation.intervals import floor_return_margin
from lcmodels.evaluation.pool import JACKKNIFE_FOLDS, Estimate, LoanPool, compute_margin_of_error
from lcmodels.evaluation.prediction_intervals import compute_interval_bounds
from lcmodels.finance.returns import compute_annualized_return, compute_horizon_return, get_horizon_years
from lcmodels.loans.summary import MIN_GROUP_SIZE
from lcmodels.preprocessing.variables import get_sub_grade_indices

DECILE_SHARE = 0.1
PAPER_TOP_SHARE = 0.0176  # The share of loans that Li and Han's strategy buys.
# The benchmarks' keys. Model files store them and --json prints them, so they cannot be reworded.
ALL_LOANS, BEST_GRADE, HIGHEST_RATE = "All loans", "Best grade first", "Highest rate first"
# Columns of a walk-forward backtest: each loan's defaults in the months observed.
ACTUAL_DEFAULTS, EXPECTED_DEFAULTS = "actual_defaults", "expected_defaults"


class ThresholdPoint(NamedTuple):
    """One threshold of a ThresholdCurve, which describes the fields."""

    m: float
    share: float
    loans: int
    dollars: float
    default_rate: float
    annualized: float
    margin: float
    nar: float
    mean_predicted_return: float
    by_balance: float
    by_balance_margin: float
    cash_share: float
    actual_over_expected: float
    predicted_low: float
    predicted_high: float

    @property
    def is_within_prediction(self) -> bool | None:
        """Whether the return lies in its 80% prediction interval; None if either is unknown."""
        if np.isnan([self.annualized, self.predicted_low]).any():
            return None
        return self.predicted_low <= self.annualized <= self.predicted_high

    def to_json(self) -> dict[str, float]:
        """Return the fields under their JSON keys."""
        keys = {"mean_predicted_return": "promised"}
        return {keys.get(name, name): value for name, value in self._asdict().items()}


class ThresholdCurve(Struct):
    """Metrics of the selected loans, with one entry per threshold. The last and lowest threshold selects every loan.

    Every field from default_rate on is NaN where fewer than MIN_GROUP_SIZE loans are selected.
    """

    m: Array  # The thresholds, in descending order.
    share: Array
    loans: Array
    dollars: Array
    default_rate: Array  # To date, where loans are still open.
    annualized: Array  # The return with equal dollars in each loan.
    margin: Array  # Half the width of the 95% interval of annualized.
    nar: Array  # The unweighted mean, which is Li and Han's measure.
    mean_predicted_return: Array = field(name="promised")  # The mean score.
    by_balance: Array  # The annualized return with each loan weighted by its amount.
    by_balance_margin: Array
    cash_share: Array  # The realized share of cash flows; the rest is projected.
    actual_over_expected: Array  # The ratio of defaults; NaN for a model that predicts no hazards.
    flows: Array  # Shape (months, thresholds), per dollar invested.
    # The return of as many loans, in each period, chosen by each benchmark.
    baseline_returns: dict[str, Array] = field(name="rivals")
    # Half the width of the paired 95% interval of the excess return over ALL_LOANS and each benchmark.
    excess_margins: dict[str, Array] = {}
    # The "low" and "high" bounds of the 80% prediction interval; empty unless the backtest is a walk-forward one.
    predicted_bounds: dict[str, Array] = {}

    def __post_init__(self) -> None:
        # Applied here so that it also covers the curves of stored files.
        self.margin = floor_return_margin(self.margin, self.loans)
        self.by_balance_margin = floor_return_margin(self.by_balance_margin, self.loans)

    @property
    def predicted_low(self) -> Array:
        """The lower bound of the 80% prediction interval; NaN where there is none."""
        return self.predicted_bounds.get("low", self.m * np.nan)

    @property
    def predicted_high(self) -> Array:
        """The upper bound of the 80% prediction interval; NaN where there is none."""
        return self.predicted_bounds.get("high", self.m * np.nan)

    def find_index(self, m: float) -> int:
        """Return the index of the threshold nearest to m."""
        return int(np.abs(self.m - m).argmin())

    def get_point(self, index: int) -> ThresholdPoint:
        """Return the metrics of the threshold at index."""
        return ThresholdPoint(*(getattr(self, name)[index].item() for name in ThresholdPoint._fields))

    def at(self, m: float) -> ThresholdPoint:
        """Return the point whose threshold is nearest to m."""
        return self.get_point(self.find_index(m))

    def at_share(self, share: float) -> ThresholdPoint:
        """Return the point whose share of selected loans is nearest to share, a fraction."""
        return self.get_point(int(np.abs(self.share - share).argmin()))

    @property
    def all_loans(self) -> ThresholdPoint:
        """The point that selects every loan."""
        return self.get_point(-1)

    def get_excess_returns(self, m: float) -> dict[str, Estimate]:
        """Return the excess return at threshold m over all loans and over each benchmark, by name.

        The bounds are NaN for a stored curve without excess_margins.
        """
        index, excess_returns = self.find_index(m), {}
        benchmark_returns = {name: returns[index] for name, returns in self.baseline_returns.items()}
        for name, benchmark_return in ({ALL_LOANS: self.annualized[-1]} | benchmark_returns).items():
            value = float(self.annualized[index] - benchmark_return)
            margin = float(self.excess_margins[name][index]) if name in self.excess_margins else np.nan
            excess_returns[name] = Estimate(value, value - margin, value + margin)
        return excess_returns

    def interpolate(self, m: float) -> ThresholdCurve:
        """Return the curve with a point at threshold m, interpolated linearly between the neighboring thresholds."""
        if m in self.m:
            return self
        index = int(np.searchsorted(-self.m, -m))
        upper, lower = max(index - 1, 0), min(index, len(self.m) - 1)
        weight = (self.m[upper] - m) / (self.m[upper] - self.m[lower]) if upper < lower else 0.0

        def insert(values: Any) -> Any:
            if isinstance(values, dict):
                return {name: insert(item) for name, item in values.items()}
            if index == 0:  # make_thresholds starts near the highest score, so a higher m selects nothing.
                return np.insert(values, 0, np.nan if values.dtype.kind == "f" else 0, axis=-1)
            return np.insert(values, index, (1 - weight) * values[..., upper] + weight * values[..., lower], axis=-1)

        curve = ThresholdCurve(*map(insert, structs.astuple(self)))
        curve.m[index] = m
        curve.dollars[index] = np.nan_to_num(curve.dollars[index])
        curve.share[index] = curve.loans[index] * self.share[-1] / self.loans[-1]  # The loan count is an integer.
        return curve

    def compute_horizon_returns(self, rate: float) -> Array:
        """Return the annualized return at each threshold if repayments earn this annual rate and buy no loans."""
        flows = self.flows.astype(float)
        return compute_horizon_return(flows, rate, get_horizon_years(flows[:, -1]))


def get_benchmark_scores(loans: pd.DataFrame) -> dict[str, Array]:
    """Return each benchmark's scores. BEST_GRADE ranks ungraded loans last, and is omitted if all are ungraded."""
    scores, grades = {HIGHEST_RATE: loans["int_rate"].to_numpy()}, get_sub_grade_indices(loans)
    if np.isnan(grades).all():
        return scores
    return {BEST_GRADE: -np.nan_to_num(grades, nan=np.nanmax(grades) + 1)} | scores


def make_thresholds(score: Array, extra_thresholds: Iterable[float | None] = ()) -> Array:
    """Return descending thresholds: one per half percent of the loans, round values, and extra_thresholds.

    Thresholds are multiples of a tick, which is one basis point for a score on the scale of a return.
    """
    quantiles = np.quantile(score, 1 - np.r_[0.001, 0.0025, PAPER_TOP_SHARE, np.arange(1, 200) / 200])
    score_range = float(np.ptp(quantiles)) or 1.0
    ticks_per_unit = 1e4 if 0.01 <= score_range <= 10 else 10 ** np.ceil(np.log10(1000 / score_range))
    quantile_ticks = np.floor(quantiles * ticks_per_unit)
    tick_range = np.ptp(quantile_ticks)
    step = next((step for step in (10, 25, 50, 100) if tick_range / step < 200), tick_range)
    first_step = np.ceil(quantile_ticks.min() / step)
    round_ticks = np.arange(first_step, min(score.max() * ticks_per_unit / step, first_step + 300)) * step
    thresholds = np.r_[quantile_ticks, round_ticks, np.floor(score.min() * ticks_per_unit - 1e-6)] / ticks_per_unit
    return np.unique(np.r_[thresholds, [m for m in extra_thresholds if m is not None]])[::-1]


def compute_threshold_curve(
    pool: LoanPool,
    score: Array,
    thresholds: Array | None = None,
    total_count: int | None = None,
    is_complete: bool = True,
) -> ThresholdCurve:
    """Compute the metrics of the loans whose score is at least each threshold.

    Args:
        thresholds: In descending order. Default: make_thresholds(score).
        total_count: The denominator of share, such as the loan count before a filter. Default: len(score).
        is_complete: If False, by_balance is NaN and excess_margins is empty, which takes a third of the time.
    """
    loans, thresholds = pool.loans, make_thresholds(score) if thresholds is None else thresholds
    first_selected_index, dollars = np.searchsorted(-thresholds, -score), loans["loan_amnt"].to_numpy(float)

    def sum_selected(values: Array | pd.Series | None) -> Array:
        return np.bincount(first_selected_index, values, len(thresholds) + 1)[:-1].cumsum()

    counts = sum_selected(None)
    divisor = np.where(counts >= MIN_GROUP_SIZE, counts, np.nan)
    nan_if_few = np.where(counts >= MIN_GROUP_SIZE, 0.0, np.nan)  # Adding it masks the thresholds with too few loans.
    flows = pool.sum_nested_cash_flows(first_selected_index, len(thresholds))
    returns = compute_annualized_return(flows)
    weighted_returns = np.full_like(returns, np.nan)
    if is_complete:
        weighted_pool = LoanPool(loans, pool.flows.scale(dollars))
        weighted_returns = compute_annualized_return(
            weighted_pool.sum_nested_cash_flows(first_selected_index, len(thresholds))
        )
    fold_count = JACKKNIFE_FOLDS if is_complete else 1
    benchmark_returns = {
        name: compute_annualized_return(pool.sum_benchmark_cash_flows(benchmark, score, thresholds, fold_count))
        for name, benchmark in get_benchmark_scores(loans).items()
    }
    actual, expected = (
        sum_selected(loans.get(name, np.zeros(len(loans)))) for name in (ACTUAL_DEFAULTS, EXPECTED_DEFAULTS)
    )
    projected_cash, total_cash = map(sum_selected, (pool.flows.sum_projected_by_loan(), pool.flows.sum_by_loan()))
    low, high = compute_interval_bounds(loans, score, sum_selected)
    return ThresholdCurve(
        m=thresholds,
        share=counts / (total_count or len(score)),
        loans=counts,
        dollars=sum_selected(dollars),
        default_rate=sum_selected(loans["defaulted"].to_numpy() == 1) / divisor,
        annualized=returns[:, 0] + nan_if_few,
        margin=compute_margin_of_error(returns) + nan_if_few,
        nar=sum_selected(loans["nar"]) / divisor,
        mean_predicted_return=sum_selected(score) / divisor,
        by_balance=weighted_returns[:, 0] + nan_if_few,
        by_balance_margin=compute_margin_of_error(weighted_returns) + nan_if_few,
        cash_share=1 - projected_cash / (total_cash + nan_if_few),
        actual_over_expected=actual / np.where(expected > 0, expected, np.nan) + nan_if_few,
        flows=(flows[..., 0] / divisor).round(5).astype(np.float32),  # Rounded values compress better.
        baseline_returns={name: values[:, 0] + nan_if_few for name, values in benchmark_returns.items()},
        excess_margins={
            name: (compute_margin_of_error(returns - values) + nan_if_few).astype(np.float32)
            for name, values in ({ALL_LOANS: returns[-1]} | benchmark_returns).items()
            if is_complete
        },
        predicted_bounds={"low": low + nan_if_few, "high": high + nan_if_few} if np.isfinite(low).any() else {},
    )
