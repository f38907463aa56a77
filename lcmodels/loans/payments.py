"""Realized payments, reconstructed from a history's totals, and the balances and positions of open loans."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance import returns, schedule
from lcmodels.finance.cash_flows import CashFlows, Leg
from lcmodels.finance.projection import Position
from lcmodels.finance.realized import PaymentTotals, reconstruct_cash_flows
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.dates import to_epoch_days, to_month_numbers
from lcmodels.loans.maturity import MATURITY_COLUMN, PAYMENT_COLUMNS
from lcmodels.loans.statuses import CURRENT, GRACE, LATE, VERY_LATE

HAIRCUTS = {CURRENT: 0.0, GRACE: 0.25, LATE: 0.5, VERY_LATE: 0.75}  # on an open loan's balance, by status
UNKNOWN_SHARE_COLUMN = "unknown_share"  # a column of holdings: 1 where the investor's share of the loan is not stated
# The columns that survival analysis reads, and those that cash flows and returns read.
SURVIVAL_COLUMNS = [*PAYMENT_COLUMNS, "loan_status", "snapshot", "funded_amnt", "collection_recovery_fee"]
RETURN_COLUMNS = [
    *SURVIVAL_COLUMNS,
    "recoveries",
    "out_prncp",
    MATURITY_COLUMN,
    "grade",
    UNKNOWN_SHARE_COLUMN,
    "installment",
]


def get_funded_amounts(loans: pd.DataFrame) -> Array:
    """Return the dollars invested in each loan; NaN where the file does not state them."""
    amounts = np.full(len(loans), np.nan)
    for name in ("loan_amnt", "funded_amnt"):
        if name in loans:
            amounts = np.where(loans[name].to_numpy() > 0, loans[name].to_numpy(), amounts)
    return np.where(loans[UNKNOWN_SHARE_COLUMN] == 1, np.nan, amounts) if UNKNOWN_SHARE_COLUMN in loans else amounts


def get_per_dollar(loans: pd.DataFrame, column_name: str) -> Array:
    """Return a payment column per dollar lent. A missing column or cell counts as 0."""
    if column_name not in loans:
        return np.zeros(len(loans))
    return np.nan_to_num(loans[column_name].to_numpy(float)) / get_funded_amounts(loans)


def get_net_recoveries(loans: pd.DataFrame) -> Array:
    """Return the recoveries per dollar lent, after collection fees."""
    return np.maximum(get_per_dollar(loans, "recoveries") - get_per_dollar(loans, "collection_recovery_fee"), 0)


def get_months_paid(loans: pd.DataFrame) -> Array:
    """Return the months from issue to the last payment; 0 for a loan that never paid."""
    return np.fmax(to_month_numbers(loans["last_pymnt_d"]) - to_month_numbers(loans["issue_d"]), 0)


def is_open(loans: pd.DataFrame) -> Array:
    """Return a mask of the loans that are current or delinquent."""
    return loans["loan_status"].isin(HAIRCUTS).to_numpy()


def get_ages(loans: pd.DataFrame) -> Array:
    """Return the months from issue to each loan's snapshot; NaN where the file does not state them."""
    if "age" in loans:
        return loans["age"].to_numpy(float)
    if not {"snapshot", "issue_d"} <= set(loans):
        return np.full(len(loans), np.nan)
    return np.maximum(to_month_numbers(loans["snapshot"]) - to_month_numbers(loans["issue_d"]), 0)


def get_balances(loans: pd.DataFrame) -> Array:
    """Return the outstanding principal of open loans, in dollars: as stated, or else as scheduled."""
    balances = loans["out_prncp"].to_numpy(float, copy=True) if "out_prncp" in loans else np.full(len(loans), np.nan)
    if (is_missing := np.isnan(balances)).any():
        loans = loans[is_missing]
        months_paid = get_months_paid(loans) if "last_pymnt_d" in loans else get_ages(loans)
        balances[is_missing] = get_funded_amounts(loans) * schedule.compute_scheduled_balance(
            loans["int_rate"].to_numpy(), loans["term"].to_numpy(), months_paid
        )
    return balances


def build_position(loans: pd.DataFrame, servicing: Servicing) -> Position:
    """Return the position of open loans. The remaining term is as stated, else implied by the balance or the age."""
    rates, terms, ages = loans["int_rate"].to_numpy(float), loans["term"].to_numpy(float), get_ages(loans)
    remaining_terms = schedule.count_remaining_installments(
        rates, terms, get_balances(loans) / get_funded_amounts(loans)
    )
    remaining_terms = np.where(np.isnan(remaining_terms), np.maximum(terms - ages, 1), remaining_terms)
    if "remaining_term" in loans:
        stated_terms = np.clip(loans["remaining_term"].to_numpy(float), 1, terms)
        remaining_terms = np.where(np.isnan(stated_terms), remaining_terms, stated_terms)
    roll_rates = _map_statuses(loans, dict(zip((GRACE, LATE, VERY_LATE), servicing.roll_rates, strict=True)))
    return Position(rates, terms, np.where(np.isnan(ages), terms - remaining_terms, ages), remaining_terms, roll_rates)


def build_realized_cash_flows(loans: pd.DataFrame, servicing: Servicing) -> CashFlows:
    """Return the cash received so far, per dollar lent and after fees."""
    # Collection fees in excess of the recoveries were charged on late installments.
    deductions = np.maximum(get_per_dollar(loans, "recoveries"), get_per_dollar(loans, "collection_recovery_fee"))
    totals = PaymentTotals(
        rate=loans["int_rate"].to_numpy(),
        term=loans["term"].to_numpy(),
        paid=np.maximum(get_per_dollar(loans, "total_pymnt") - deductions, 0),
        months=get_months_paid(loans),
        recovered=get_net_recoveries(loans),
        installment=get_per_dollar(loans, "installment"),
    )
    return reconstruct_cash_flows(totals, servicing)


def build_marked_cash_flows(loans: pd.DataFrame, servicing: Servicing) -> CashFlows:
    """Return the realized cash flows, plus a last leg that pays each open loan's balance less its haircut."""
    flows = build_realized_cash_flows(loans, servicing)
    last_months = flows.legs[0].pattern_index
    marked = Leg(np.eye(last_months.max(initial=1) + 1), last_months, _compute_marked_values(loans), is_realized=False)
    return CashFlows(flows.cost, [*flows.legs, marked])


def compute_nar(loans: pd.DataFrame) -> Array:
    """Return each loan's net annualized return (NAR), as a fraction; -1 for a loan that never paid."""
    issue_days, last_payment_days = (
        to_epoch_days(to_month_numbers(loans[name])) for name in ("issue_d", "last_pymnt_d")
    )
    days = np.maximum(last_payment_days - issue_days, 0)
    totals = np.maximum(get_per_dollar(loans, "total_pymnt") + _compute_marked_values(loans), 0)
    return np.where(np.isnan(days), -1.0, returns.annualize_net_return(totals, days))


def _compute_marked_values(loans: pd.DataFrame) -> Array:
    """Return each open loan's balance less its haircut, per dollar lent; 0 for a closed loan."""
    values, mask = np.zeros(len(loans)), is_open(loans)
    open_loans = loans.loc[mask, loans.columns.intersection(RETURN_COLUMNS)]
    values[mask] = get_balances(open_loans) / get_funded_amounts(open_loans) * (1 - _map_statuses(open_loans, HAIRCUTS))
    return values


def _map_statuses(loans: pd.DataFrame, value_by_status: dict[str, float]) -> Array:
    statuses = loans["loan_status"].cat
    return np.array([value_by_status.get(status, 0.0) for status in statuses.categories])[statuses.codes]
