"""The input of an account backtest: each issue month's loans in groups by descending score.

A group is one loan where the loans are available, and at least MIN_STORED_GROUP_SIZE loans in a model file.
"""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy.sparse import csr_array, hstack

from lcmodels.arrays import Array
from lcmodels.evaluation.carrying_values import build_carrying_values
from lcmodels.evaluation.pool import LoanPool
from lcmodels.finance.cash_flows import Leg
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.dates import to_month_numbers

MIN_STORED_GROUP_SIZE = 5
MAX_UNGROUPED_LOANS = 150_000  # Bounds the memory: a group takes about 600 bytes.
POOL_COLUMNS = ["issue_d", "last_pymnt_d", "int_rate", "term", "loan_status"]
_TICKS_PER_UNIT = 1e4
# A group's maximum size, as a share of the month's loans that score higher.
_STORED_GROUP_SHARE, _LARGE_BOOK_GROUP_SHARE = 0.15, 0.005
_MAX_FITTED_RANK = 80


class MonthTotals(Struct):
    """The loans issued in one month. cash and value are means per dollar lent, with shape (groups, ages)."""

    month: int
    scores: Array  # Distinct and descending.
    score_counts: Array  # The number of loans at each of scores.
    group_sizes: Array  # Highest scores first.
    cash: Array  # Receipts after fees, realized and projected.
    value: Array  # The balance less haircuts.


def group_by_month(pool: LoanPool, score: Array, servicing: Servicing) -> list[MonthTotals]:
    """Return each month's loans one by one. Equal scores keep the pool's order.

    Above MAX_UNGROUPED_LOANS, only each month's best 400 are single, and a group is 0.5% of the loans above it.
    """
    group_share = 0.0 if len(pool) <= MAX_UNGROUPED_LOANS else _LARGE_BOOK_GROUP_SHARE
    return _group_loans(pool, score, servicing, lambda indices: _get_growing_bounds(len(indices), 1, group_share))


def pool_by_month(pool: LoanPool, servicing: Servicing) -> list[MonthTotals]:
    """Return each month's loans as one group."""
    return _group_loans(pool, np.zeros(len(pool)), servicing, lambda indices: [0, len(indices)])


def compute_stored_totals(pool: LoanPool, score: Array, servicing: Servicing) -> list[MonthTotals]:
    """Return the totals for a model file, with no single loan's payments. score is a predicted return."""
    receipts = pool.flows.sum_by_loan()
    months = _group_loans(pool, score, servicing, lambda indices: _get_stored_bounds(receipts[indices]))
    mean_cash = sum(month.group_sizes @ month.cash for month in months) / len(pool)
    mean_value = sum(month.group_sizes @ month.value for month in months) / len(pool)
    for month in months:
        if month.group_sizes.sum() < MIN_STORED_GROUP_SIZE:
            month.cash, month.value = np.atleast_2d(mean_cash, mean_value)
        # A curve's thresholds are whole basis points, so rounding down keeps the count above each of them.
        ticks, bands = np.unique(-np.floor(month.scores * _TICKS_PER_UNIT + 1e-9), return_inverse=True)
        month.scores = -ticks / _TICKS_PER_UNIT
        month.score_counts = np.bincount(bands, month.score_counts).astype(np.int32)
        # Rounded values compress better.
        month.cash, month.value = month.cash.round(4).astype(np.float32), month.value.round(3).astype(np.float32)
    return months


def _group_loans(
    pool: LoanPool, score: Array, servicing: Servicing, get_bounds: Callable[[Array], list[int]]
) -> list[MonthTotals]:
    """Sum the loans by group. get_bounds maps a month's loan indices, best first, to its groups' bounds."""
    issue_months = to_month_numbers(pool.loans["issue_d"])
    order = np.lexsort((-score, issue_months))
    months, starts = np.unique(issue_months[order], return_index=True)
    indices_by_month = np.split(order, starts[1:])
    sizes_by_month = [np.diff(get_bounds(indices)).astype(np.int32) for indices in indices_by_month]
    sizes, groups = np.concatenate(sizes_by_month), np.empty(len(pool), dtype=np.intp)
    groups[order] = np.arange(len(sizes)).repeat(sizes)
    cash, value = (
        _average_legs(flows.legs, groups, sizes) for flows in (pool.flows, build_carrying_values(pool, servicing))
    )
    results, rows = [], slice(0, 0)
    for month, indices, month_sizes in zip(months, indices_by_month, sizes_by_month, strict=True):
        rows = slice(rows.stop, rows.stop + len(month_sizes))
        negated_scores, score_counts = np.unique(-score[indices], return_counts=True)
        results.append(MonthTotals(int(month), -negated_scores, score_counts, month_sizes, cash[rows], value[rows]))
    return results


def _average_legs(legs: list[Leg], groups: Array, sizes: Array) -> Array:
    """Return each group's mean of the legs' sum, with shape (groups, ages).

    One sparse product writes the result directly, where CashFlows.sum_by_group adds a dense array for each leg.
    """
    age_count = max(len(leg.patterns) for leg in legs)
    patterns = np.hstack([np.pad(leg.patterns, ((0, age_count - len(leg.patterns)), (0, 0))) for leg in legs])
    loan_shares = 1 / sizes[groups]
    weights = hstack(
        [
            csr_array((leg.amount * loan_shares, (groups, leg.pattern_index)), (len(sizes), leg.patterns.shape[1]))
            for leg in legs
        ]
    )
    weights.eliminate_zeros()
    return weights.astype(np.float32) @ patterns.T.astype(np.float32, order="C")


def _get_growing_bounds(loan_count: int, min_size: int, group_share: float) -> list[int]:
    """Return the bounds of groups that grow with the rank. A remainder below min_size joins the last group."""
    uniform_count = min(loan_count - min_size, int(min_size / group_share) if group_share else loan_count)
    bounds = list(range(0, max(uniform_count, 0) + 1, min_size))  # The groups that still have min_size.
    while (bound := bounds[-1] + max(min_size, int(bounds[-1] * group_share))) <= loan_count - min_size:
        bounds.append(bound)
    return [*bounds, loan_count]


def _get_stored_bounds(receipts: Array) -> list[int]:
    """Return the bounds of a month's stored groups, from each loan's total receipts in descending order of score.

    An account buys part of a group pro rata. Among the best loans, where that error matters most, dynamic programming
    finds the bounds that minimize its square, weighted by the inverse of the rank.
    """
    min_size = MIN_STORED_GROUP_SIZE
    bounds = _get_growing_bounds(len(receipts), min_size, _STORED_GROUP_SHARE)
    stop = max((bound for bound in bounds if bound <= _MAX_FITTED_RANK), default=0)
    if stop < 2 * min_size:
        return bounds
    cumulative, errors = np.r_[0, receipts[:stop].cumsum()], {}
    for size in range(min_size, min(2 * min_size, stop) + 1):
        windows, ranks = (sliding_window_view(values, size + 1) for values in (cumulative, np.arange(stop + 1)))
        chords = np.linspace(windows[:, 0], windows[:, -1], size + 1, axis=1)
        errors[size] = ((windows - chords) ** 2 / (ranks + min_size)).sum(axis=1).tolist()  # By the group's start.
    best = {0: (0.0, [0])}  # By the last bound: the least error, and its bounds.
    for end in range(min_size, stop + 1):
        starts = (start for start in range(end - 2 * min_size, end - min_size + 1) if start in best)
        best[end] = min((best[start][0] + errors[end - start][start], [*best[start][1], end]) for start in starts)
    return best[stop][1] + [bound for bound in bounds if bound > stop]
