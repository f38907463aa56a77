"""Actual and expected defaults and prepayments of seasoned loans, summed by issue month and age."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.projection import Position
from lcmodels.finance.schedule import compute_scheduled_balance
from lcmodels.loans.book import append_columns
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.payments import get_funded_amounts
from lcmodels.loans.statuses import CHARGED_OFF, PAID
from lcmodels.loans.survival import count_observed_months, find_exit_events
from lcmodels.models.competing_risks import CompetingRisks, batch_by_remaining_term

EVENTS = ("defaults", "prepayments")


def sum_exposure(loans: pd.DataFrame, model: CompetingRisks, margins: Array) -> pd.DataFrame:
    """Return a row for each issue_month and age, from 1.

    As in training, a loan is at risk from issue until it closes, or until the default lag before its snapshot.

    Args:
        loans: Open and closed loans with issue_d, snapshot and loan_status.
        margins: The model's raw scores of loans, of shape (hazards, loans).

    Returns:
        For each of EVENTS, the columns actual_<event> and expected_<event>, which count loans, and the same with the
        suffix _balance. observed_count and observed_amount are of the loans that were issued long enough ago to reach
        the age, and within_term_amount is of those whose term is at least the age.
    """
    is_undated, is_repaid = has_undated_exit(loans), (loans["loan_status"] == PAID).to_numpy()
    # An open loan without payment data has been at risk throughout.
    last_payments = loans.get("last_pymnt_d", loans["snapshot"]).mask(_lacks_payment_data(loans), loans["snapshot"])
    loans = append_columns(loans.drop(columns="last_pymnt_d", errors="ignore"), {"last_pymnt_d": last_payments})
    position = Position.at_origination(loans["int_rate"].to_numpy(float), loans["term"].to_numpy(float))
    observed_months = np.minimum(count_observed_months(loans, model.servicing), position.term)
    months_at_risk, is_default, is_prepayment = find_exit_events(loans, model.servicing)
    # The last age at which a closed loan can have closed. A payoff is reported without a lag.
    last_exit_ages = count_observed_months(loans, model.servicing) + model.servicing.default_lag * is_repaid
    amounts = get_funded_amounts(loans)
    amounts = np.nan_to_num(amounts, nan=np.nanmean(amounts) if np.isfinite(amounts).any() else 1)
    month_codes, issue_months = pd.factorize(to_month_numbers(loans["issue_d"]), sort=True)
    shape = len(issue_months), position.max_remaining_term
    totals: dict[str, Array] = {}

    for batch in batch_by_remaining_term(position):
        part = position.take(batch)
        default_hazard, prepayment_hazard, *_ = model.get_assumptions(margins[:, batch], part)
        default_hazard, prepayment_hazard = np.minimum(default_hazard, 1), np.minimum(prepayment_hazard, 1)
        ages = np.arange(1, part.max_remaining_term + 1)[:, None]
        is_observed, is_before_maturity = ages <= observed_months[batch], ages < part.term
        at_risk, is_last = (ages <= months_at_risk[batch]) * 1.0, (ages == months_at_risk[batch]) * 1.0
        defaults, prepayments = is_last * is_default[batch], is_last * is_prepayment[batch]
        if (mask := is_undated[batch]).any():
            payoff_hazard = np.where(is_before_maturity, prepayment_hazard, 1)
            exits = _distribute_exits(default_hazard, payoff_hazard, is_repaid[batch], last_exit_ages[batch])
            at_risk = np.where(mask, exits[::-1].cumsum(axis=0)[::-1] * is_observed, at_risk)
            defaults = np.where(mask, exits * is_observed * ~is_repaid[batch], defaults)
            prepayments = np.where(mask, exits * is_observed * is_before_maturity * is_repaid[batch], prepayments)
        counts = {
            "actual_defaults": defaults,
            "expected_defaults": at_risk * default_hazard,
            "actual_prepayments": prepayments,
            "expected_prepayments": (at_risk - defaults) * prepayment_hazard * is_before_maturity,
        }
        balances = amounts[batch] * compute_scheduled_balance(part.rate, part.term, np.r_[[[0]], ages])
        columns = counts | {
            f"{name}_balance": count * (balances[:-1] if name.endswith("defaults") else balances[1:])
            for name, count in counts.items()
        }
        columns["observed_count"], columns["observed_amount"] = is_observed, is_observed * amounts[batch]
        columns["within_term_amount"] = (ages <= part.term) * amounts[batch]
        cells = (month_codes[batch] * shape[1] + ages - 1).ravel()
        for name, values in columns.items():
            totals[name] = totals.get(name, 0) + np.bincount(cells, values.ravel(), shape[0] * shape[1])
    index = pd.MultiIndex.from_product([issue_months, range(1, shape[1] + 1)], names=["issue_month", "age"])
    return pd.DataFrame(totals, index).reset_index()


def has_undated_exit(loans: pd.DataFrame) -> Array:
    """Return a mask of the closed loans without a last payment date, except those that are known never to have paid."""
    return loans["loan_status"].isin([PAID, CHARGED_OFF]).to_numpy() & _lacks_payment_data(loans)


def _lacks_payment_data(loans: pd.DataFrame) -> Array:
    return loans[loans.columns.intersection(["last_pymnt_d", "total_pymnt"])].isna().all(axis=1).to_numpy()


def _distribute_exits(default_hazard: Array, payoff_hazard: Array, is_repaid: Array, last_ages: Array) -> Array:
    """Return the probability of closing at each age, given how a loan closed and that it did by its last_ages."""
    staying = (1 - default_hazard) * (1 - payoff_hazard)
    surviving = np.r_[np.ones((1, len(is_repaid))), staying.cumprod(axis=0)[:-1]]
    exits = surviving * np.where(is_repaid, (1 - default_hazard) * payoff_hazard, default_hazard)
    exits *= np.arange(len(exits))[:, None] < np.maximum(last_ages, 1)
    return exits / np.maximum(exits.sum(axis=0), np.finfo(float).tiny)
