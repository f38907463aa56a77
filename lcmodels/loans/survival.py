"""Survival data: each loan's time at risk and exit event, censored at an as-of month."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.payments import get_months_paid, get_per_dollar
from lcmodels.loans.statuses import CHARGED_OFF, PAID, VERY_LATE

_PRIOR_RECOVERY_RATE = 0.08
_PRIOR_FORGONE_MONTHS = 1.0
_PRIOR_LOAN_COUNT = 30  # the weight of either prior


class Survival(NamedTuple):
    """Survival data, with one value per loan in each array. Amounts are per dollar lent."""

    months_at_risk: Array  # of default, including the month of a default
    defaulted: Array  # in the last month at risk
    prepaid: Array  # in the last month at risk
    defaulted_balance: Array  # the balance at a default whose recovery lag has passed; else 0
    recovered: Array  # the amount recovered of defaulted_balance
    last_interest: Array  # one month's interest on a prepaid balance; else 0
    shortfall: Array  # a prepaid loan's scheduled payments and payoff balance, less what it paid; else 0

    @property
    def prepayment_months_at_risk(self) -> Array:
        """The months at risk of prepayment, which exclude the month of a default."""
        return np.maximum(self.months_at_risk - self.defaulted, 1)

    def estimate_recovery_rate(self, weights: Array) -> float:
        """Return the share of a defaulted balance that is recovered, given a weight per loan."""
        rate = _estimate_ratio(self.recovered, self.defaulted_balance, weights, _PRIOR_RECOVERY_RATE)
        return float(np.clip(rate, 0, 1))

    def estimate_forgone_interest(self, weights: Array) -> float:
        """Return the mean shortfall of a prepayment, in months of interest on its balance, given a weight per loan."""
        return _estimate_ratio(self.shortfall, self.last_interest, weights, _PRIOR_FORGONE_MONTHS)


def count_observed_months(loans: pd.DataFrame, servicing: Servicing, as_of: float = np.inf) -> Array:
    """Return the months from issue to the earlier of the snapshot and as_of, less the default lag; can be negative.

    The lag is excluded because a loan that appears to be paying in those months may already have stopped.
    """
    end_months = np.minimum(to_month_numbers(loans["snapshot"]), as_of)
    return end_months - to_month_numbers(loans["issue_d"]) - servicing.default_lag


def find_exit_events(loans: pd.DataFrame, servicing: Servicing, as_of: float = np.inf) -> tuple[Array, Array, Array]:
    """Return months_at_risk, defaulted and prepaid (see Survival), as known in the month number as_of."""
    observed_months = np.maximum(count_observed_months(loans, servicing, as_of), 0)
    terms, months_paid = loans["term"].to_numpy(), get_months_paid(loans)
    has_stopped_paying = loans["loan_status"].isin([CHARGED_OFF, VERY_LATE]).to_numpy()
    is_repaid = (loans["loan_status"] == PAID).to_numpy()
    exit_ages = np.where(has_stopped_paying, months_paid + 1, np.maximum(months_paid, 1))
    is_exit_observed = exit_ages <= observed_months
    months_at_risk = np.minimum(np.minimum(exit_ages, observed_months), terms).astype(np.int16)
    return months_at_risk, has_stopped_paying & is_exit_observed, is_repaid & is_exit_observed & (exit_ages < terms)


def compute_survival(loans: pd.DataFrame, servicing: Servicing, as_of: float = np.inf) -> Survival:
    """Return the survival data as known in the month number as_of, or at each loan's snapshot if that is earlier."""
    months_at_risk, defaulted, prepaid = find_exit_events(loans, servicing, as_of)
    ages = count_observed_months(loans, servicing, as_of) + servicing.default_lag
    rates, terms, months_paid = loans["int_rate"].to_numpy(), loans["term"].to_numpy(), get_months_paid(loans)
    is_recovery_known = defaulted & (np.maximum(months_paid, 1) + servicing.recovery_lag <= ages)
    payment_counts, installments = np.minimum(months_paid, terms - 1), compute_installment(rates, terms)
    received = get_per_dollar(loans, "total_pymnt") - get_per_dollar(loans, "collection_recovery_fee")
    payoff_balances = compute_scheduled_balance(rates, terms, months_at_risk)
    return Survival(
        months_at_risk=months_at_risk,
        defaulted=defaulted,
        prepaid=prepaid,
        defaulted_balance=np.where(is_recovery_known, compute_scheduled_balance(rates, terms, payment_counts), 0),
        # Any excess or deficit against the scheduled installments is attributed to the recovery.
        recovered=np.where(is_recovery_known, received - payment_counts * installments, 0),
        last_interest=np.where(prepaid, payoff_balances * rates / 12, 0),
        shortfall=np.where(prepaid, months_at_risk * installments + payoff_balances - received, 0),
    )


def _estimate_ratio(numerators: Array, denominators: Array, weights: Array, prior_ratio: float) -> float:
    """Return the ratio of the weighted sums, shrunk towards prior_ratio."""
    prior_weight = _PRIOR_LOAN_COUNT * (denominators[denominators > 0].mean() if denominators.any() else 1)
    return float((weights @ numerators + prior_weight * prior_ratio) / (weights @ denominators + prior_weight))
