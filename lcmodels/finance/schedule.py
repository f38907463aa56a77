"""Amortization of a level-payment loan of one dollar. Rates are annual fractions from 0, and terms are months."""

import numpy as np

from lcmodels.arrays import Array

# The formulas are 0/0 at a rate of 0. At this rate, log1p and expm1 give their limits to machine precision.
_MIN_MONTHLY_RATE = 1e-20


def compute_installment(rate: Array, term: Array) -> Array:
    """Return the monthly payment per dollar lent."""
    monthly_rate = _to_monthly_rate(rate)
    return monthly_rate / -np.expm1(-np.log1p(monthly_rate) * term)


def compute_scheduled_balance(rate: Array, term: Array, payment_count: Array) -> Array:
    """Return the balance per dollar lent after payment_count instalments."""
    log_growth = np.log1p(_to_monthly_rate(rate))
    return np.maximum(np.expm1((payment_count - term) * log_growth) / np.expm1(-log_growth * term), 0)


def count_remaining_installments(rate: Array, term: Array, balance: Array) -> Array:
    """Return the number of instalments, from 1 to term, that repay a balance given per dollar lent."""
    log_growth = np.log1p(_to_monthly_rate(rate))
    with np.errstate(divide="ignore"):  # At extreme rates the logarithm's argument rounds to 0.
        count = -np.log1p(np.minimum(balance, 1) * np.expm1(-log_growth * term)) / log_growth
    return np.clip(np.rint(count), 1, term)


def _to_monthly_rate(rate: Array) -> Array:
    return np.maximum(np.asarray(rate, dtype=float) / 12, _MIN_MONTHLY_RATE)
