"""The account simulation: each month an account collects its receipts and buys notes, best score first."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lcmodels.arrays import Array
from lcmodels.evaluation.account_totals import MonthTotals
from lcmodels.finance.returns import solve_yield

_NOTE_TOLERANCE = 1e-9  # Absorbs rounding in cash / note_size: 0.29 * 100 < 29.


class MonthSupply(NamedTuple):
    """One month's loans as cumulative sums by descending score, so that any purchase is a look-up."""

    scores: Array  # Distinct and descending.
    counts_above: Array  # The number of loans above each of scores, followed by the number of all loans.
    bounds: Array  # The number of loans before each group, followed by the number of all loans.
    cash: Array  # Shape (bounds, ages): the receipts from one dollar in each loan before a bound.
    value: Array  # The same for the balances less haircuts.

    @classmethod
    def from_totals(cls, totals: MonthTotals) -> MonthSupply:
        """Accumulate the groups of totals."""
        cash, value = (np.zeros((len(means) + 1, means.shape[1]), np.float32) for means in (totals.cash, totals.value))
        for sums, means in ((cash, totals.cash), (value, totals.value)):
            group_sums = np.multiply(means, totals.group_sizes[:, None], dtype=float)
            sums[1:] = group_sums.cumsum(axis=0, out=group_sums)
        counts_above, bounds = (np.r_[0, counts.cumsum()] for counts in (totals.score_counts, totals.group_sizes))
        return cls(totals.scores, counts_above, bounds, cash, value)

    def count_loans(self, thresholds: Array) -> Array:
        """Return the number of loans whose score is at least each threshold."""
        return self.counts_above[len(self.scores) - np.searchsorted(self.scores[::-1], thresholds)]

    def sum_top_loans(self, counts: Array) -> list[Array]:
        """Return the cash and the value of the top n loans for each n in counts. A partial group counts pro rata."""
        indices = np.minimum(np.searchsorted(self.bounds, counts, "right"), len(self.bounds) - 1)
        shares = ((counts - self.bounds[indices - 1]) / (self.bounds[indices] - self.bounds[indices - 1]))[:, None]
        return [sums[indices - 1] * (1 - shares) + sums[indices] * shares for sums in (self.cash, self.value)]


@dataclass(frozen=True)
class AccountCurve:
    """One account for each threshold. The monthly amounts have shape (months, thresholds), and rates are fractions."""

    m: Array
    capital: float
    months: Array  # Month numbers: the purchase months, and then those in which the account runs off.
    purchase_month_count: int
    receipts: Array  # From loans, after fees.
    interest: Array  # On idle cash.
    purchases: Array
    payouts: Array
    cash: Array  # At the end of the month.
    loan_value: Array  # Balances less haircuts.
    note_count: Array  # By threshold. It is fractional if each loan stands for several.
    loan_count: Array  # By threshold: the number of the backtest's loans that were bought.

    @property
    def value(self) -> Array:
        """The cash plus the balances less haircuts."""
        return self.cash + self.loan_value

    @cached_property
    def total_value(self) -> Array:
        """The value plus the payouts so far."""
        return self.value + self.payouts.cumsum(axis=0)

    @cached_property
    def annualized_return(self) -> Array:
        """The IRR of the capital and the payouts; NaN if the capital is paid back in its first month."""
        return solve_yield(self.payouts[1:], self.capital - self.payouts[0])

    @property
    def total_payout(self) -> Array:
        """The sum of the payouts, which includes the capital."""
        return self.payouts.sum(axis=0)

    @cached_property
    def idle_cash_share(self) -> Array:
        """The mean over the purchase months of the share of the value that is cash after buying."""
        idle_cash = (self.cash + self.payouts)[: self.purchase_month_count]
        value = idle_cash + self.loan_value[: self.purchase_month_count]
        return np.divide(idle_cash, value, out=np.zeros_like(value), where=value > 0).mean(axis=0)

    @property
    def max_drawdown(self) -> Array:
        """The largest fall of total_value from an earlier peak, as a positive share of that peak."""
        return (1 - self.total_value / np.maximum.accumulate(self.total_value)).max(axis=0)


def simulate_accounts(
    supply: Mapping[int, MonthSupply],
    purchase_months: range,
    thresholds: Array,
    capital: float,
    note_size: Array | float,
    multiple: Array | float = 1.0,
    cash_rate: float = 0.0,
    month_count: int = 0,
) -> AccountCurve:
    """Simulate one account for each threshold.

    Args:
        supply: The loans on offer, by month number.
        note_size: The amount in each loan; one value, or one per threshold.
        multiple: The number of loans that each loan of supply stands for; one value, or one per threshold.
        cash_rate: The effective annual rate on the cash that the previous month left idle.
        month_count: The minimum length of the result, for comparison with another supply.
    """
    age_count = max((sums.shape[1] for loans in supply.values() for sums in (loans.cash, loans.value)), default=0)
    month_count, last_index = max(month_count, len(purchase_months) + age_count), len(purchase_months) - 1
    receipts, interest, purchases, payouts, cash, loan_value = np.zeros((6, len(thresholds), month_count))
    idle_cash, monthly_rate = np.full(len(thresholds), float(capital)), (1 + cash_rate) ** (1 / 12) - 1
    note_counts, loan_counts = np.zeros((2, len(thresholds)))
    dollars_per_loan = np.reshape(note_size * multiple, (-1, 1))
    for index, month in enumerate(purchase_months):
        interest[:, index] = idle_cash * monthly_rate if index else 0
        idle_cash += receipts[:, index] + interest[:, index]
        if loans := supply.get(month):
            affordable = np.floor(np.maximum(idle_cash, 0) / note_size + _NOTE_TOLERANCE)
            bought = np.minimum(affordable, loans.count_loans(thresholds) * multiple)
            for total, amounts in zip((receipts, loan_value), loans.sum_top_loans(bought / multiple), strict=True):
                total[:, index : index + amounts.shape[1]] += amounts * dollars_per_loan
            purchases[:, index] = bought * note_size
            idle_cash -= purchases[:, index]
            note_counts += bought
            loan_counts += np.ceil(bought / multiple - _NOTE_TOLERANCE)
        cash[:, index] = idle_cash
    payouts[:, last_index], cash[:, last_index] = idle_cash, 0
    payouts[:, last_index + 1 :] = receipts[:, last_index + 1 :]
    return AccountCurve(
        m=thresholds,
        capital=capital,
        months=purchase_months.start + np.arange(month_count),
        purchase_month_count=len(purchase_months),
        receipts=receipts.T,
        interest=interest.T,
        purchases=purchases.T,
        payouts=payouts.T,
        cash=cash.T,
        loan_value=loan_value.T,
        note_count=note_counts,
        loan_count=loan_counts,
    )
