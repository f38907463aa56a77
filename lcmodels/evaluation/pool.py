"""Pools of loans with their cash flows, and the returns of their top-scored loans with jackknife intervals."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec import Struct

from lcmodels.arrays import Array
from lcmodels.finance.cash_flows import CashFlows
from lcmodels.finance.returns import compute_annualized_return
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.book import append_columns
from lcmodels.loans.experience import Experience, build_cash_flows
from lcmodels.loans.payments import compute_nar

EDGE_SHARES = np.array([0.05, 0.10, 0.25])
JACKKNIFE_FOLDS = 30
FIT_MONTH = "period"  # In a walk-forward backtest, the column with the month of the model that scored each loan.
_T_95 = 2.045  # Student's t for 29 degrees of freedom.


class Estimate(Struct, frozen=True):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float

    @classmethod
    def from_jackknife(cls, replicates: Array) -> Estimate:
        """Create an estimate from the full-sample value followed by the value without each fold."""
        value, margin = float(replicates[0]), float(compute_margin_of_error(replicates))
        return cls(value, value - margin, value + margin)


@dataclass(frozen=True)
class LoanPool:
    """Loans and their monthly cash flows.

    A "replicates" axis has 1 + JACKKNIFE_FOLDS entries: the value for all loans, then the value without each fold.
    Returns are annualized fractions, and a higher score is better.
    """

    loans: pd.DataFrame
    flows: CashFlows

    @classmethod
    def from_loans(cls, loans: pd.DataFrame, servicing: Servicing, experience: Experience | None = None) -> LoanPool:
        """Create a pool with one dollar in each loan. With experience, open loans are projected to their end."""
        return cls(append_columns(loans, {"nar": compute_nar(loans)}), build_cash_flows(loans, servicing, experience))

    def __len__(self) -> int:
        return len(self.loans)

    def take(self, mask: Array) -> LoanPool:
        """Return the pool of the loans where the boolean mask is True."""
        return self if mask.all() else LoanPool(self.loans[mask], self.flows.take(np.flatnonzero(mask)))

    def select_columns(self, columns: Iterable[str]) -> LoanPool:
        """Return the pool with only these columns, which makes take faster."""
        return LoanPool(self.loans[self.loans.columns.intersection(list(columns))], self.flows)

    @property
    def annualized(self) -> float:
        """The annualized return of all the loans."""
        return float(self._baseline_replicates[0])

    @property
    def cash_share(self) -> float:
        """The share of the total cash flows that is realized and not projected."""
        return float(1 - self.flows.sum_projected_by_loan().sum() / self.flows.sum_by_loan().sum())

    def sum_top_cash_flows(self, score: Array, counts: Array) -> Array:
        """Sum the cash flows of the top n loans for each n in counts. The shape is (months, counts, replicates)."""
        return _sum_replicates(_sum_top_by_fold(self.flows, self._fold_indices, score, counts, JACKKNIFE_FOLDS))

    def sum_nested_cash_flows(self, first_indices: Array, selection_count: int) -> Array:
        """Sum the cash flows of selections that each contain the previous one: (months, selections, replicates).

        first_indices has the first selection that contains each loan, or selection_count if none does.
        """
        sums = _sum_by_fold(self.flows, self._fold_indices, first_indices, selection_count + 1, JACKKNIFE_FOLDS)
        return _sum_replicates(sums[:, :-1].cumsum(axis=1))

    def sum_benchmark_cash_flows(
        self, benchmark: Array, score: Array, thresholds: Array, fold_count: int = JACKKNIFE_FOLDS
    ) -> Array:
        """Sum the cash flows of the top loans by benchmark: in each period, as many as each threshold selects by score.

        The shape is (months, thresholds, 1 + fold_count). A pool without a FIT_MONTH column is one period.
        """
        periods = self.loans[FIT_MONTH].to_numpy() if FIT_MONTH in self.loans else np.zeros(len(self))
        total = np.zeros(1)
        for period in pd.unique(periods):
            indices = np.flatnonzero(periods == period)
            counts = np.searchsorted(np.sort(-score[indices]), -thresholds, side="right")
            flows, folds = self.flows.take(indices), self._fold_indices[indices]
            total = total + _sum_top_by_fold(flows, folds, benchmark[indices], counts, fold_count)
        return _sum_replicates(total)

    def estimate_edge(self, score: Array, benchmark: Array | None = None) -> Estimate:
        """Estimate the excess return of the top loans by score over those by benchmark, or else over all loans."""
        return self.estimate_edges(score, [benchmark])[0]

    def estimate_edges(self, score: Array, benchmarks: Iterable[Array | None]) -> list[Estimate]:
        """Call estimate_edge for each benchmark. Both sides omit the same folds, so the intervals are paired."""
        returns = self._compute_top_returns(score)
        return [
            Estimate.from_jackknife(
                returns - (self._baseline_replicates if benchmark is None else self._compute_top_returns(benchmark))
            )
            for benchmark in benchmarks
        ]

    def _compute_top_returns(self, score: Array) -> Array:
        """Return replicates of the mean return of each period's top 5%, 10% and 25%."""
        if FIT_MONTH in self.loans:
            score = _rank_within_periods(score, self.loans[FIT_MONTH].to_numpy())
        return compute_annualized_return(self.sum_top_cash_flows(score, EDGE_SHARES * len(self))).mean(axis=0)

    @cached_property
    def _fold_indices(self) -> Array:
        return np.arange(len(self)) % JACKKNIFE_FOLDS

    @cached_property
    def _baseline_replicates(self) -> Array:
        return compute_annualized_return(_sum_replicates(self.flows.sum_by_group(self._fold_indices, JACKKNIFE_FOLDS)))


def compute_margin_of_error(replicates: Array) -> Array:
    """Return half the width of the 95% interval, from jackknife replicates along the last axis."""
    return _T_95 * np.sqrt((JACKKNIFE_FOLDS - 1) * replicates[..., 1:].var(axis=-1))


def _sum_by_fold(flows: CashFlows, folds: Array, group: Array, group_count: int, fold_count: int) -> Array:
    """Sum the cash flows with shape (months, group_count, fold_count). A fold_count of 1 merges the folds."""
    sums = flows.sum_by_group(group * fold_count + folds % fold_count, group_count * fold_count)
    return sums.reshape(-1, group_count, fold_count)


def _sum_top_by_fold(flows: CashFlows, folds: Array, score: Array, counts: Array, fold_count: int) -> Array:
    """Sum the cash flows of the top n loans by score for each n in counts. The shape is (months, counts, folds).

    Loans that tie at the boundary are each included pro rata.
    """
    level_index, levels = pd.factorize(-score, sort=True, use_na_sentinel=False)
    ends = np.bincount(level_index).cumsum()
    # A group is a run of score levels that no count splits, or a single level that one does.
    split_levels = np.minimum(np.searchsorted(ends, counts), len(levels) - 1)
    first_levels = np.setdiff1d(np.r_[0, split_levels, split_levels + 1], len(levels))
    group = (np.searchsorted(first_levels, np.arange(len(levels)), side="right") - 1)[level_index]
    sizes = np.bincount(group)
    shares = np.clip((counts[:, None] - (sizes.cumsum() - sizes)) / sizes, 0, 1)  # Shape (counts, groups).
    return shares @ _sum_by_fold(flows, folds, group, len(sizes), fold_count)


def _sum_replicates(sums_by_fold: Array) -> Array:
    """Turn per-fold sums on the last axis into the total, followed by the total without each fold."""
    total = sums_by_fold.sum(axis=-1, keepdims=True)
    remainders = total - sums_by_fold
    return np.concatenate([total, np.where(total * remainders > 0, remainders, 0)], axis=-1)


def _rank_within_periods(score: Array, periods: Array) -> Array:
    """Return each score's percentile rank within its period, from 0 to 1. Ties get the same rank."""
    ranks = np.empty(len(score))
    for period in pd.unique(periods):
        mask = periods == period
        _, level_index, counts = np.unique(score[mask], return_inverse=True, return_counts=True)
        ranks[mask] = ((counts.cumsum() - counts / 2) / counts.sum())[level_index]
    return ranks
