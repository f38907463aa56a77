"""The backtest of any score on a pool of loans: its threshold curve, and its excess return (edge) by segment."""

import numpy as np
import pandas as pd
from msgspec import Struct, field

from lcmodels.arrays import Array
from lcmodels.evaluation.account_totals import MonthTotals
from lcmodels.evaluation.curves import (
    ACTUAL_DEFAULTS,
    EXPECTED_DEFAULTS,
    ThresholdCurve,
    compute_threshold_curve,
    get_benchmark_scores,
)
from lcmodels.evaluation.pool import FIT_MONTH, Estimate, LoanPool
from lcmodels.evaluation.prediction_intervals import INTERVAL_COLUMNS
from lcmodels.finance.returns import compute_annualized_return
from lcmodels.finance.series.rates import get_treasury_yield
from lcmodels.loans.columns import PRICING_COLUMNS
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.summary import MIN_GROUP_SIZE, assign_groups

MIN_LOANS_FOR_EDGE = 200
_WALK_FORWARD_COLUMNS = [FIT_MONTH, ACTUAL_DEFAULTS, EXPECTED_DEFAULTS, *INTERVAL_COLUMNS]
BACKTEST_COLUMNS = ["nar", "defaulted", "issue_d", "loan_amnt", *PRICING_COLUMNS, *_WALK_FORWARD_COLUMNS]


class SegmentResult(Struct):
    """The backtest of one vintage or term. Returns are annualized fractions."""

    name: str
    loans: int
    baseline_return: float = field(name="everything")  # Of all the segment's loans.
    edge: Estimate
    cash_share: float = 1.0  # The realized share of cash flows.


class Decile(Struct):
    """One decile of the loans by score: its mean score, pooled annualized return and mean NAR."""

    mean_predicted_return: float = field(name="promised")
    annualized: float
    nar: float


class Backtest(Struct):
    """What buying by one score would have earned. Returns and edges are annualized fractions."""

    curve: ThresholdCurve
    month_count: int = field(name="months")  # Distinct issue months; 0 if unknown.
    treasury: float  # The mean 3-year Treasury yield at issue; NaN outside the series.
    edge: Estimate | None = None  # The excess return over all loans; None with too few loans.
    over_rivals: dict[str, Estimate] = {}  # The excess return over each benchmark.
    deciles: list[Decile] = []  # Highest scores first.
    by_vintage: list[SegmentResult] = []
    by_term: list[SegmentResult] = []
    monthly_totals: list[MonthTotals] = []  # For account backtests without the loans; only a holdout test has them.

    @property
    def effective_treasury(self) -> float:
        """The Treasury yield with annual compounding, like the returns. It is quoted with semiannual compounding."""
        return (1 + self.treasury / 2) ** 2 - 1


def run_backtest(pool: LoanPool, score: Array, curve: ThresholdCurve | None = None) -> Backtest:
    """Backtest buying by score, where higher is better. A filter is backtested by passing fewer loans.

    curve is the threshold curve of pool and score. Default: one with the default thresholds.
    """
    pool = pool.select_columns(BACKTEST_COLUMNS)
    issue_months, counts = np.unique(to_month_numbers(pool.loans["issue_d"]), return_counts=True)
    backtest = Backtest(
        curve=curve or compute_threshold_curve(pool, score),
        month_count=len(issue_months),
        treasury=float(np.average(get_treasury_yield(issue_months), weights=counts)),
    )
    if len(score) >= MIN_LOANS_FOR_EDGE:
        benchmarks = get_benchmark_scores(pool.loans)
        backtest.edge, *benchmark_edges = pool.estimate_edges(score, [None, *benchmarks.values()])
        backtest.over_rivals = dict(zip(benchmarks, benchmark_edges, strict=True))
        backtest.deciles = _compute_deciles(pool, score)
        backtest.by_vintage = _backtest_segments(pool, score, assign_groups(pool.loans, "issue_d"))
        backtest.by_term = _backtest_segments(pool, score, assign_groups(pool.loans, "term"))
    return backtest


def underperforms_pooled(segment: SegmentResult, pooled: Estimate) -> bool:
    """Return whether the segment's edge is negative while pooled is positive, or its interval lies below pooled."""
    return segment.edge.value < 0 < pooled.value or segment.edge.high < pooled.value


def _backtest_segments(pool: LoanPool, score: Array, groups: pd.Categorical) -> list[SegmentResult]:
    results, pool = [], pool.select_columns([FIT_MONTH])
    for code, name in enumerate(groups.categories):
        if (mask := groups.codes == code).sum() >= MIN_LOANS_FOR_EDGE:
            segment = pool.take(mask)
            edge = segment.estimate_edge(score[mask])
            results.append(SegmentResult(name, len(segment), segment.annualized, edge, segment.cash_share))
    return results


def _compute_deciles(pool: LoanPool, score: Array) -> list[Decile]:
    decile = np.searchsorted(np.quantile(-score, np.arange(1, 10) / 10), -score)
    sizes, returns = np.bincount(decile, minlength=10), compute_annualized_return(pool.flows.sum_by_group(decile, 10))
    scores, nars = (np.bincount(decile, values, 10) / np.maximum(sizes, 1) for values in (score, pool.loans["nar"]))
    rows = np.column_stack([scores, returns, nars])[sizes >= MIN_GROUP_SIZE]
    return [Decile(*row) for row in rows.tolist()]
