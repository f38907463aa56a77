"""Realized monthly cash flows, reconstructed from the payment totals in a history file."""

from typing import NamedTuple

import numpy as np

from lcmodels.arrays import Array
from lcmodels.finance.cash_flows import CashFlows, Leg, assign_cohorts
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance
from lcmodels.finance.servicing import Servicing

_MAX_PAYMENT_DELAY = 16  # Months after the longest term. Later payments are counted in that month.
_MAX_INSTALLMENT_DEVIATION = 0.2  # From the schedule. A larger one means that it is stated for another amount.


class PaymentTotals(NamedTuple):
    """Each loan's terms and payment totals. Amounts are per dollar lent."""

    rate: Array
    term: Array
    paid: Array  # The borrower's payments, excluding recoveries.
    months: Array  # From issue to the last payment.
    recovered: Array  # Net of collection fees.
    installment: Array | float = 0.0  # As the lender states it; 0 if unknown.


def reconstruct_cash_flows(totals: PaymentTotals, servicing: Servicing) -> CashFlows:
    """Return cash flows per dollar lent, after fees.

    Instalments run to the month of the last payment, which also receives any surplus. A smaller total is spread evenly.
    """
    last_month = np.clip(totals.months, 1, totals.term.max(initial=1) + _MAX_PAYMENT_DELAY).astype(np.int16)
    scheduled = compute_installment(totals.rate, totals.term)
    is_stated = np.abs(totals.installment / scheduled - 1) < _MAX_INSTALLMENT_DEVIATION
    installment = np.where(is_stated, totals.installment, scheduled)
    level_payment = np.minimum(installment, totals.paid / last_month)
    lump_sums = np.eye(last_month.max(initial=1) + 1)
    annuities = np.triu(np.ones_like(lump_sums))
    annuities[0] = 0
    legs = [
        Leg(annuities, last_month, level_payment * (1 - servicing.payment_fee)),
        Leg(
            lump_sums,
            last_month,
            (totals.paid - level_payment * last_month) * (1 - servicing.get_payoff_fee(last_month)),
        ),
        Leg(np.pad(lump_sums, ((servicing.recovery_lag, 0), (0, 0))), last_month, totals.recovered),
    ]
    if servicing.balance_fee:
        # Loans whose rates round to the same half point share one balance schedule.
        cohort, representative = assign_cohorts(np.rint(totals.rate * 200), totals.term, last_month)
        payment_counts = np.arange(len(lump_sums))[:, None] - 1
        balances = compute_scheduled_balance(totals.rate[representative], totals.term[representative], payment_counts)
        balances = balances * annuities[:, last_month[representative]]
        legs.append(Leg(balances, cohort, -servicing.balance_fee / 12 * level_payment / installment))
    return CashFlows(np.ones(len(last_month)), legs)
