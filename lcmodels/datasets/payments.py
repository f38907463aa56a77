"""Simulated payment histories: each loan's final outcome, and its state at a file's snapshot date."""

from typing import NamedTuple

import numpy as np

from lcmodels.arrays import Array
from lcmodels.datasets.borrowers import Columns
from lcmodels.finance.schedule import compute_scheduled_balance
from lcmodels.finance.servicing import Servicing

RECOVERY_RATE = 0.09  # A share of the defaulted balance, after collection fees.
STATUSES = ["Current", "Fully Paid", "Charged Off", "Late (31-120 days)", "Late (16-30 days)", "In Grace Period"]
CURRENT, REPAID, CHARGED_OFF, VERY_LATE, LATE, GRACE = range(len(STATUSES))
_COLLECTION_FEE = 0.15


class TrueOutcomes(NamedTuple):
    """Each loan's final outcome, which no file contains. Ages are months since issue, and amounts are dollars.

    After its last installment a loan either defaults, or repays its balance with that installment. A late loan that
    cures pays its arrears, with no fee, in the month after the snapshot.
    """

    id: Array
    age: Array  # At the snapshot.
    paid_count: Array  # Installments paid by the snapshot.
    total_payment_count: Array  # Installments paid over the loan's life.
    is_default: Array
    defaulted_balance: Array  # The balance at default, or 0.
    recovery: Array  # Net of collection fees, received recovery_lag months after the last installment.


def compute_true_hazards(default_risk: Array, prepay_risk: Array, max_term: int) -> tuple[Array, Array]:
    """Return the monthly hazards of default and prepayment, each (max_term, loans), from log relative hazards."""
    ages = np.arange(1, max_term + 1)[:, None]
    default = 0.005 * (1 - np.exp(-ages / 5)) * np.exp(default_risk * np.exp(-0.012 * (ages - 16)))
    prepay = (0.008 + 0.0005 * np.minimum(ages, 36)) * np.exp(prepay_risk)
    return np.minimum(default, 1), np.minimum(prepay, 1)


def simulate_outcomes(
    listing: Columns, hazards: tuple[Array, Array], snapshot_month: int, servicing: Servicing, rng: np.random.Generator
) -> tuple[Columns, TrueOutcomes]:
    """Draw each loan's outcome. Return the columns that a history adds to a listing, and the final outcomes.

    hazards is the result of compute_true_hazards. snapshot_month counts from January 1970.
    """
    amount, term, rate = listing["loan_amnt"], listing["term"], listing["int_rate"] / 100
    issue_month, fico = listing["issue_d"], listing["fico_range_low"]
    loan_count, age = len(issue_month), snapshot_month - issue_month
    default_age, prepay_age = (
        np.sum(np.cumprod(1 - hazard, axis=0) > rng.random(loan_count), axis=0) + 1 for hazard in hazards
    )
    end_age = np.minimum(prepay_age, term)
    is_default = default_age <= end_age
    payment_count = np.where(is_default, default_age - 1, end_age)
    defaulted_balance = np.where(is_default, amount * compute_scheduled_balance(rate, term, payment_count), 0)
    gross_recovery = np.round(defaulted_balance * rng.exponential(RECOVERY_RATE / (1 - _COLLECTION_FEE), loan_count), 2)
    has_defaulted = is_default & (default_age <= age)

    # Li and Han's leaked feature: a credit score that is pulled after the outcome is known.
    fico_change = np.where(has_defaulted, -0.7 * (fico - 690) - 118, 8) + rng.normal(0, 52, loan_count)
    last_fico = np.clip(5 * np.round((fico + fico_change) / 5), 500, 845)
    pull_delay = rng.integers(0, 30, loan_count)

    last_curable_age = np.where(has_defaulted, 0, end_age)
    months_late = _draw_curable_arrears(hazards[0], age, last_curable_age, servicing, rng.spawn(1)[0])
    paid_count = np.where(months_late > 0, age - np.ceil(months_late).astype(int), np.minimum(payment_count, age))
    is_in_grace = (age - paid_count == 1) & (default_age % 2 == 1)  # Half of those with one missed payment.
    months_late = np.where(has_defaulted, np.where(is_in_grace, 0.5, age - paid_count), months_late)
    is_repaid = ~is_default & (paid_count == end_age)
    is_charged_off = months_late > servicing.default_lag
    is_open = ~is_repaid & ~is_charged_off
    conditions = [is_repaid, is_charged_off, months_late > 1, months_late == 1, months_late > 0]
    status = np.select(conditions, [REPAID, CHARGED_OFF, VERY_LATE, LATE, GRACE], CURRENT)

    balance = amount * compute_scheduled_balance(rate, term, paid_count)
    payoff = np.where(is_repaid, balance, 0)
    recoveries = np.where(is_charged_off & (months_late >= servicing.recovery_lag), gross_recovery, 0)
    payments = paid_count * listing["installment"] + payoff
    principal = np.where(is_repaid, amount, amount - balance)
    columns = {
        "loan_status": (STATUSES, status),
        "funded_amnt": amount,
        "funded_amnt_inv": amount,
        **dict.fromkeys(["out_prncp", "out_prncp_inv"], np.where(is_open, np.round(balance, 2), 0)),
        **dict.fromkeys(["total_pymnt", "total_pymnt_inv"], np.round(payments + recoveries, 2)),
        "total_rec_prncp": np.round(principal, 2),
        "total_rec_int": np.round(payments - principal, 2),
        "total_rec_late_fee": np.zeros(loan_count),
        "recoveries": recoveries,
        "collection_recovery_fee": np.round(recoveries * _COLLECTION_FEE, 2),
        "last_pymnt_d": np.where(paid_count > 0, issue_month + paid_count, np.nan),
        "last_pymnt_amnt": np.round(np.where(paid_count > 0, listing["installment"], 0) + payoff, 2),
        "next_pymnt_d": np.where(is_open, snapshot_month + 1, np.nan),
        "last_credit_pull_d": np.where(
            is_open, snapshot_month, np.minimum(issue_month + paid_count + pull_delay, snapshot_month)
        ),
        "last_fico_range_low": last_fico,
        "last_fico_range_high": last_fico + 4,
    }
    net_recovery = gross_recovery * (1 - _COLLECTION_FEE)
    return columns, TrueOutcomes(
        listing["id"], age, paid_count, payment_count, is_default, defaulted_balance, net_recovery
    )


def _draw_curable_arrears(
    default_hazard: Array, age: Array, end_age: Array, servicing: Servicing, rng: np.random.Generator
) -> Array:
    """Draw the months in arrears at the snapshot of loans that will cure: 0.5 in the grace period, 0 if current.

    The probabilities make the share of each late status that never pays again equal to that status's roll rate.
    """
    grace, late, very_late = servicing.roll_rates
    # (Months in arrears, the share of one month's defaults that are in that stage, its roll rate.)
    stages = [(0.5, 0.5, grace), (1, 0.5, late), *((n, 1, very_late) for n in range(2, servicing.default_lag + 1))]
    draw, months_late = rng.random(len(age)), np.zeros(len(age))
    for months, share, roll_rate in stages:
        missed_count = int(np.ceil(months))
        first_missed_age = age - missed_count + 1
        hazard = default_hazard[np.clip(first_missed_age, 1, len(default_hazard)) - 1, np.arange(len(age))]
        probability = share * hazard / (1 - hazard) ** missed_count * (1 - roll_rate) / roll_rate
        probability[(first_missed_age < 1) | (first_missed_age > end_age)] = 0
        months_late[(draw >= 0) & (draw < probability)] = months
        draw -= probability
    return months_late
