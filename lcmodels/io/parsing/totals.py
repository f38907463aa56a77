"""Deriving what a file omits from its payment totals: recoveries, the balance and the number of months paid."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lcmodels.arrays import Array, subsample_rows
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance
from lcmodels.loans.categories import TERM_RANGE
from lcmodels.loans.columns import PAYMENT_COMPONENT_COLUMNS
from lcmodels.loans.statuses import CHARGED_OFF, OFF_POLICY, PAID

type Values = dict[str, Any]  # a sheet's columns by their names in a book, with dates as month numbers
type DropMasks = dict[str, Array]  # masks of rows to drop, by a reason that completes "the rows have ..."

_MIN_WHOLE_SHARE = 0.99  # funded_amnt / loan_amnt
_MONTH_ROUNDING_TOLERANCE = 0.02  # of a month's increment; a larger excess shows that another month had begun


def has_status(values: Values, *statuses: str) -> Array:
    """Return a mask of the loans with any of statuses, inside or outside the credit policy."""
    return np.asarray(values["loan_status"].isin([*statuses, *(OFF_POLICY + status for status in statuses)]))


def get_amount_lent(values: Values) -> Array | None:
    """Return the dollars that the payment columns refer to; None if the file has no amounts.

    An investor's missing share of a loan is NaN, never the whole loan's amount.
    """
    funded: Array | None = values.get("invested", values.get("funded_amnt"))
    loan_amount: Array | None = values.get("loan_amnt")
    if funded is None:
        return loan_amount
    return np.where(funded > 0, funded, np.nan if loan_amount is None or has_partial_shares(values) else loan_amount)


def has_partial_shares(values: Values) -> bool:
    """Return whether the payment columns describe an investor's share of each loan rather than the whole loan."""
    if "invested" in values or not {"funded_amnt", "loan_amnt"} <= set(values):
        return "invested" in values
    shares = subsample_rows(values["funded_amnt"], 10_000) / subsample_rows(values["loan_amnt"], 10_000)
    return bool(np.sum((shares > 0) & (shares < _MIN_WHOLE_SHARE)) > np.sum(shares >= _MIN_WHOLE_SHARE))


def derive_totals(values: Values) -> None:
    """Add total_pymnt, recoveries and out_prncp to values, where they follow from the principal and interest paid."""
    if not {"total_rec_prncp", "total_rec_int", "loan_status"} <= set(values):
        return
    late_fees = _get_or_zero(values, "total_rec_late_fee")
    payments = values["total_rec_prncp"].astype(float) + values["total_rec_int"] + late_fees
    if "total_pymnt" not in values:
        values["total_pymnt"] = payments + _get_or_zero(values, "recoveries")
    elif "recoveries" not in values:
        remainder = (values["total_pymnt"] - payments).round(2)
        values["recoveries"] = np.where(has_status(values, CHARGED_OFF) & (remainder > 0), remainder, 0)
    if "out_prncp" not in values and (lent := get_amount_lent(values)) is not None:
        balances = np.maximum(lent - values["total_rec_prncp"], 0)
        values["out_prncp"] = np.where(has_status(values, PAID, CHARGED_OFF), 0, balances)


def estimate_months_paid(values: Values, rows: Array) -> Array:
    """Estimate the months from issue to the last payment for the loans at the indices `rows`; NaN where unknown."""
    names = ["total_pymnt", "recoveries", "out_prncp", "loan_status", "int_rate", "term", *PAYMENT_COMPONENT_COLUMNS]
    lent, loans = get_amount_lent(values), {name: values[name][rows] for name in names if name in values}
    if lent is None or not {"int_rate", "term"} <= set(loans):
        return np.full(len(rows), np.nan)
    lent, rate, term = lent[rows], loans["int_rate"], loans["term"]
    # The amounts below are per dollar lent.
    installment, is_repaid = compute_installment(rate, term), has_status(loans, PAID)
    recoveries, late_fees = _get_or_zero(loans, "recoveries"), _get_or_zero(loans, "total_rec_late_fee")
    paid = (loans.get("total_pymnt", np.nan) - recoveries - late_fees) / lent
    # Interest rises with each instalment, whatever else was paid. A repaid loan's is what it paid beyond the amount.
    interest = loans.get("total_rec_int", np.nan) / lent
    interest = np.where(np.isnan(interest) & is_repaid, paid - 1, interest)
    interest = np.where(rate > 0, interest, np.nan)  # At a rate of 0, interest does not identify the month.
    months = _bisect_month(
        interest, lambda month: month * installment - 1 + compute_scheduled_balance(rate, term, month), term
    )
    months = np.where(np.isnan(months), np.minimum(np.round(paid / installment), term), months)
    if "out_prncp" in loans and np.isnan(months).any():
        principal = np.where(has_status(loans, PAID, CHARGED_OFF), np.nan, 1 - loans["out_prncp"] / lent)
        by_balance = _bisect_month(principal, lambda month: 1 - compute_scheduled_balance(rate, term, month), term)
        months = np.where(np.isnan(months), by_balance, months)
    return np.where(is_repaid, np.maximum(months, 1), np.maximum(months, 0))


def _bisect_month(total: Array, compute_cumulative: Callable[[Array], Array], term: Array) -> Array:
    """Return the month, at most term, in which the increasing function compute_cumulative(month) reaches total."""
    month = np.zeros(len(total))
    for power in reversed(range(TERM_RANGE[1].bit_length())):
        candidate = np.minimum(month + 2**power, term)
        month = np.where(compute_cumulative(candidate) <= total, candidate, month)
    cumulative, next_month = compute_cumulative(month), np.minimum(month + 1, term)
    has_next_begun = total - cumulative > _MONTH_ROUNDING_TOLERANCE * (compute_cumulative(next_month) - cumulative)
    return np.where(np.isnan(total + cumulative), np.nan, np.where(has_next_begun, next_month, month))


def _get_or_zero(values: Values, name: str) -> Array:
    return np.nan_to_num(values.get(name, 0.0))
