"""Rates of return and present values of monthly cash flows."""

import numpy as np

from lcmodels.arrays import Array

MIN_HORIZON_YEARS = 5
NAR_EXTRA_DAYS = 30  # Dates are whole months, so a loan repaid in its first month would have a duration of 0.


def compute_annualized_return(flows: Array) -> Array:
    """Return the annualized monthly IRR of each column of flows, whose row 0 is the purchase (negative).

    The result is -1 if there are no receipts, and NaN if there is no cost.
    """
    return solve_yield(flows[1:], -flows[0])


def compute_present_value(cash: Array, annual_yield: float) -> Array:
    """Discount each column of cash, whose row 0 is next month, at an effective annual yield."""
    return np.tensordot((1 + annual_yield) ** (-np.arange(1, len(cash) + 1) / 12), cash, axes=1)


def solve_yield(cash: Array, price: Array | float) -> Array:
    """Return the effective annual yield at which each column of cash, whose row 0 is next month, is worth price.

    Newton's method runs on log(present value) against log(discount factor). That curve is convex and nearly
    linear, so it converges from any start, and in a few steps.
    """
    is_solvable = (price > 0) & (cash.sum(axis=0) > 0)
    log_discount = np.full(cash.shape[1:], -0.005)
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(50):
            discount = np.exp(log_discount)
            value, derivative = np.zeros_like(discount), np.zeros_like(discount)
            for receipt in cash[::-1]:  # Horner's rule, for the polynomial and its derivative.
                derivative *= discount
                derivative += value
                value *= discount
                value += receipt
            step = np.log(value * discount / price) / (1 + derivative * discount / value)
            log_discount = log_discount - np.where(is_solvable, step, 0)
            if not np.any(np.abs(step) > 1e-6, where=is_solvable):  # The remaining error is about step ** 2.
                break
    return np.where(is_solvable, np.expm1(-12 * log_discount), np.where(price > 0, -1.0, np.nan))


def to_bond_equivalent(effective_yield: float) -> float:
    """Convert an effective annual yield to semiannual compounding, on which Treasury yields are quoted."""
    return 2 * ((1 + effective_yield) ** 0.5 - 1)


def compute_horizon_return(flows: Array, reinvestment_rate: float, years: int = MIN_HORIZON_YEARS) -> Array:
    """Return the annual return over a horizon of `years`, if receipts earn only reinvestment_rate until then."""
    years_reinvested = years - np.arange(1, len(flows)) / 12
    final_value = np.tensordot((1 + reinvestment_rate) ** years_reinvested, flows[1:], axes=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (final_value / -flows[0]) ** (1 / years) - 1


def get_horizon_years(flows: Array) -> int:
    """Return the time until 99% of a pool's receipts arrive, rounded to whole years and at least 5.

    A shorter horizon would overstate the return.
    """
    received = flows[1:].cumsum()
    months = np.count_nonzero(received < 0.99 * received[-1]) + 1
    return max(MIN_HORIZON_YEARS, round(months / 12))


def annualize_net_return(received: Array, days: Array) -> Array:
    """Return Li and Han's (2018) net annualized return (NAR), from receipts per dollar lent.

    days runs from issue to the last payment; NAR_EXTRA_DAYS is added to it.
    """
    return received ** (365 / (days + NAR_EXTRA_DAYS)) - 1
