"""The effect of an account's size on the range of its returns."""

from typing import NamedTuple

import numpy as np

from lcmodels.evaluation.pool import LoanPool
from lcmodels.finance.returns import compute_annualized_return

ACCOUNT_SIZES = (25, 100, 250, 1_000)  # In notes.
DRAW_COUNT = 1_000  # Simulated accounts of each size.


class ReturnDistribution(NamedTuple):
    """The distribution of annualized returns, as fractions, among accounts of one size."""

    note_count: int  # The account size.
    low: float  # The 5th percentile.
    median: float
    high: float  # The 95th percentile.
    loss_probability: float


def count_whole_notes(budget: float, note_cost: float) -> int:
    """Return the number of whole notes that budget buys. Both arguments are in dollars."""
    return int(budget / note_cost + 1e-9)  # The tolerance absorbs rounding: 0.29 * 100 < 29.


def simulate_return_distributions(pool: LoanPool, note_count: int | None = None) -> list[ReturnDistribution]:
    """Bootstrap accounts from the pool, and return their distributions for ACCOUNT_SIZES and note_count, ascending."""
    rng, returns = np.random.default_rng(0), {}
    max_size = ACCOUNT_SIZES[-1]
    for size in [*ACCOUNT_SIZES, *([note_count] if note_count and note_count not in ACCOUNT_SIZES else [])]:
        if size <= max_size:
            sample = pool.flows.take(rng.integers(0, len(pool), size * DRAW_COUNT))
            account_flows = sample.sum_by_group(np.arange(DRAW_COUNT).repeat(size), DRAW_COUNT)
            returns[size] = compute_annualized_return(account_flows)
        else:  # Extrapolate: the deviation shrinks with the square root of the size.
            returns[size] = pool.annualized + (returns[max_size] - pool.annualized) * np.sqrt(max_size / size)
    distributions = []
    for size in sorted(returns):
        low, median, high = np.quantile(returns[size], [0.05, 0.5, 0.95]).tolist()
        distributions.append(ReturnDistribution(size, low, median, high, float(np.mean(returns[size] < 0))))
    return distributions
