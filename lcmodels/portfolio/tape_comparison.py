"""What happened to a pool between two tapes, against the projection from the earlier one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.projection import CASH_FLOW_COMPONENTS
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.lenders.lender import StatusWords
from lcmodels.loans.payments import get_balances, get_funded_amounts, is_open
from lcmodels.loans.statuses import STATUSES
from lcmodels.loans.tapes import Tape
from lcmodels.portfolio.holdings import Portfolio

STATUS_KEYS = dict(zip(STATUSES, StatusWords.__struct_fields__, strict=False))  # A mapping's names.
LATE_KEYS = ["grace", "late", "very_late"]
OPEN_KEYS = ["current", *LATE_KEYS]
CLOSING_KEYS = [*OPEN_KEYS, "paid", "charged_off", "missing"]
_DESCRIPTIVE_COLUMNS = ["sub_grade", "grade", "term", "int_rate"]


class Comparison(NamedTuple):
    """An amount in the pool's currency, as projected from the earlier tape and as the later tape shows it."""

    expected: float
    actual: float | None  # None if the tapes do not show it.


class PoolProjection(NamedTuple):
    """The projection of some loans in the pool's currency, by month from the next."""

    months: pd.DataFrame  # One column for each of CASH_FLOW_COMPONENTS.
    cash: Array  # The owner's receipts after fees.


@dataclass(frozen=True)
class ScoredTape:
    """A tape with the forecast of its open loans."""

    tape: Tape
    portfolio: Portfolio | None  # None if no loan is open.

    @cached_property
    def loans(self) -> pd.DataFrame:
        """Each loan's state, indexed by its key. "position" is its index in the forecast, or -1."""
        loans = self.tape.book.loans
        is_open_loan, balances = is_open(loans), np.zeros(len(loans))
        balances[is_open_loan] = np.nan_to_num(get_balances(loans[is_open_loan]))
        positions, roll_rates = np.full(len(loans), -1), np.zeros(len(loans))
        if self.portfolio:
            positions = self.portfolio.loans.index.get_indexer(loans.index)
            roll_rates = np.append(self.portfolio.forecast.position.roll_rate, 0)[positions]
        amounts = loans.reindex(columns=["total_pymnt", "recoveries", "collection_recovery_fee"]).astype(float)
        recoveries = amounts["recoveries"].fillna(0)
        columns = {
            "id": loans["id"],
            "status": pd.Categorical(loans["loan_status"].map(STATUS_KEYS), CLOSING_KEYS),
            "is_open": is_open_loan,
            "balance": balances,
            "funded": get_funded_amounts(loans),
            "paid": amounts["total_pymnt"] - recoveries,
            "recovered": recoveries - amounts["collection_recovery_fee"].fillna(0),
            "last_payment": to_month_numbers(loans["last_pymnt_d"]) if "last_pymnt_d" in loans else np.nan,
            "roll_rate": roll_rates,
            "position": positions,
        }
        return pd.DataFrame(columns).set_axis(self.tape.keys)

    def project(self, shares: Array | float = 1.0) -> PoolProjection:
        """Return the projection of a share of each loan's balance. shares is in the order of loans."""
        positions = self.loans["position"].to_numpy()
        shares = np.broadcast_to(shares, positions.shape)
        mask = (positions >= 0) & (shares > 0)
        if self.portfolio is None or not mask.any():
            return PoolProjection(pd.DataFrame(0.0, [0], CASH_FLOW_COMPONENTS), np.zeros(1))
        forecast = self.portfolio.forecast
        if (shares[positions >= 0] != 1).any():
            forecast = forecast.take(positions[mask])
            forecast = replace(forecast, balances=forecast.balances * shares[mask])
        outcome, balance = forecast.under(), forecast.balances.sum()
        return PoolProjection(outcome.months * balance, outcome.cash * balance)


@dataclass(frozen=True)
class Period:
    """The changes between two consecutive tapes. Amounts are in the pool's currency.

    Payments, defaults and prepayments are those of the loans that are open in the earlier tape and in the later one.
    """

    start: int  # The month numbers of the two tapes.
    end: int
    transitions: pd.DataFrame  # Opening balance by status then (OPEN_KEYS) and status now (CLOSING_KEYS).
    transition_counts: pd.DataFrame
    closing_balances: pd.Series  # By OPEN_KEYS.
    payments: Comparison  # The borrowers', before fees and without recoveries.
    defaults: Comparison
    prepayments: Comparison
    prepaid_share: float  # Of the balance that the schedule would have left.
    estimated_payments: float  # The actual payments, estimated from the balances where totals are lacking.
    estimated_count: int  # Loans that lack payment totals.
    reversal_count: int  # Loans whose payment total fell.
    net_cash: float  # The owner's receipts: payments less fees, plus recoveries.
    new_count: int
    new_balance: float
    newly_late: pd.DataFrame  # The loans that were current and are late or charged off.
    missing: pd.DataFrame  # The loans that were open and are not in the later tape.
    current_default_probability: float  # The mean lifetime probability of the loans that were current.
    # The owner's projected monthly cash, which the value bridge discounts.
    opening_cash: Array
    missing_cash: Array
    new_cash: Array
    closing_cash: Array

    @property
    def month_count(self) -> int:
        """The months between the two tapes."""
        return self.end - self.start

    @property
    def opening_balance(self) -> float:
        """The principal owed in the earlier tape."""
        return float(self.transitions.to_numpy().sum())

    @property
    def closing_balance(self) -> float:
        """The principal owed in the later tape."""
        return float(self.closing_balances.sum())

    @property
    def rates(self) -> dict[str, float]:
        """Delinquency in the later tape, annualized CDR and CPR, and the period's roll rates, as shares of balance.

        Missing loans are in no denominator. A rate of no balance is NaN.
        """
        reported = self.transitions.drop(columns="missing")
        current, late = reported.loc["current"], reported.loc[LATE_KEYS].sum()
        charged_off_share = _divide(reported["charged_off"].sum(), reported.to_numpy().sum())
        return {
            "delinquency": _divide(self.closing_balances[LATE_KEYS].sum(), self.closing_balance),
            "delinquency_over_30_days": _divide(self.closing_balances["very_late"], self.closing_balance),
            "cdr": 1 - max(1 - charged_off_share, 0) ** (12 / self.month_count),
            "cpr": 1 - max(1 - self.prepaid_share, 0) ** (12 / self.month_count),
            "current_to_late": _divide(current[[*LATE_KEYS, "charged_off"]].sum(), current.sum()),
            "late_to_current": _divide(late[["current", "paid"]].sum(), late.sum()),
            "late_to_charged_off": _divide(late["charged_off"], late.sum()),
        }


def compare_tapes(earlier: ScoredTape, later: ScoredTape) -> Period:
    """Return the changes from one tape of a pool to the next."""
    month_count = later.tape.month - earlier.tape.month
    then, now = earlier.loans, later.loans.reindex(earlier.loans.index)
    is_reported = now["status"].notna()
    # An owner of notes can buy or sell a part of a loan, which changes the amount invested in it.
    size_ratios = (now["funded"] / then["funded"]).fillna(1) if earlier.tape.book.kind == "holdings" else 1.0
    retained_shares = np.minimum(size_ratios, 1) * is_reported  # Of the earlier tape's amounts.
    carried_shares = np.minimum(1 / size_ratios, 1) * is_reported  # Of the later tape's amounts.
    new_shares = 1 - (carried_shares * then["is_open"]).reindex(later.loans.index, fill_value=0)

    changes = pd.DataFrame(
        {
            "status": now["status"].fillna("missing"),
            "opening": then["balance"] * retained_shares,
            "closing": now["balance"] * carried_shares,
            **{name: now[name] * carried_shares - then[name] * retained_shares for name in ("paid", "recovered")},
            "payoff_month": now["last_payment"] - earlier.tape.month,
            "roll_rate": now["roll_rate"],
            "position": then["position"],
        }
    )
    followed = changes[is_reported & (then["position"] >= 0)]
    actual = _measure_loans(followed, earlier.portfolio, month_count).sum()
    estimated_count = int(followed["paid"].isna().sum())
    # All that a closed loan pays is a recovery, whether or not the tape has a column for it.
    recoveries = changes["recovered"][is_reported].sum() + changes["paid"][is_reported & ~then["is_open"]].sum()

    opening, missing = earlier.project(), earlier.project(1 - retained_shares.to_numpy())
    expected = opening.months[:month_count].sum() - missing.months[:month_count].sum()
    transitions = _sum_by_statuses(then["status"], changes["status"], changes["opening"])
    transitions["missing"] = (then["balance"] - changes["opening"]).groupby(then["status"], observed=False).sum()
    details = _describe_loans(earlier, changes["status"], now["balance"])
    was_current = details["status_then"] == "current"
    return Period(
        start=earlier.tape.month,
        end=later.tape.month,
        transitions=transitions,
        transition_counts=_sum_by_statuses(then["status"], changes["status"], then["is_open"].astype(int)),
        closing_balances=later.loans.groupby("status", observed=False)["balance"].sum().reindex(OPEN_KEYS),
        payments=Comparison(
            float(expected[["interest", "principal", "prepayments"]].sum()),
            float(actual["payments"]) if estimated_count <= len(followed) / 2 else None,
        ),
        defaults=Comparison(float(expected["defaults"]), float(actual["defaults"])),
        prepayments=Comparison(float(expected["prepayments"]), float(actual["prepayments"])),
        prepaid_share=_divide(actual["scheduled_prepaid"], actual["scheduled"]),
        estimated_payments=float(actual["payments"]),
        estimated_count=estimated_count,
        reversal_count=int((followed["paid"] < -1).sum()),
        net_cash=float(actual["payments"] - actual["fees"] + recoveries),
        new_count=int(((new_shares == 1) & later.loans["is_open"]).sum()),
        new_balance=float(new_shares @ later.loans["balance"]),
        newly_late=details[was_current & details["status_now"].isin([*LATE_KEYS, "charged_off"])],
        missing=details[details["status_now"] == "missing"],
        current_default_probability=float(details["default_probability"][was_current].mean()),
        opening_cash=opening.cash,
        missing_cash=missing.cash,
        new_cash=later.project(new_shares.to_numpy()).cash,
        closing_cash=later.project().cash,
    )


def _measure_loans(changes: pd.DataFrame, portfolio: Portfolio | None, month_count: int) -> pd.DataFrame:
    """Return each loan's actual payments, fees, default and prepayment, as the projection defines them."""
    names = ["payments", "fees", "defaults", "prepayments", "scheduled", "scheduled_prepaid"]
    if portfolio is None:
        return pd.DataFrame(columns=names, dtype=float)
    position, servicing = (
        portfolio.forecast.position.take(changes["position"].to_numpy()),
        portfolio.forecast.model.servicing,
    )
    opening, closing, paid = (changes[name].to_numpy() for name in ("opening", "closing", "paid"))
    is_charged_off = (changes["status"] == "charged_off").to_numpy()
    is_repaid = ~is_charged_off & (closing == 0)  # A status can lag the last payment.

    def compute_balances(payment_counts: Array) -> Array:
        return opening * compute_scheduled_balance(position.rate, position.remaining_term, payment_counts)

    payoff_months = changes["payoff_month"].fillna((month_count + 1) / 2).clip(1, month_count).to_numpy()
    prepayments = np.where(is_repaid, compute_balances(payoff_months), 0)
    mean_balances = (opening + closing + prepayments) / 2
    active_months = np.where(is_repaid, payoff_months, month_count)
    principal = np.where(is_charged_off, 0, np.maximum(opening - closing, 0))
    estimates = principal + np.where(principal > 0, mean_balances * position.rate / 12 * active_months, 0)
    payments = np.where(np.isnan(paid), estimates, paid)

    installments = opening * compute_installment(position.rate, position.remaining_term)
    charged_off = compute_balances(np.clip(np.round(payments / installments), 0, month_count))
    fees = (payments - prepayments) * servicing.payment_fee
    fees += prepayments * servicing.get_payoff_fee(position.age + payoff_months)
    fees += np.where(payments > 0, mean_balances * active_months * servicing.balance_fee / 12, 0)
    defaults = np.where(is_charged_off, charged_off, closing * changes["roll_rate"].to_numpy())
    scheduled = np.where(is_charged_off, 0, compute_balances(np.array(month_count)))
    columns = [payments, fees, defaults, prepayments, scheduled, scheduled * is_repaid]
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def _sum_by_statuses(opening_statuses: pd.Series, closing_statuses: pd.Series, amounts: pd.Series) -> pd.DataFrame:
    totals = amounts.groupby([opening_statuses, closing_statuses], observed=False).sum().unstack()
    return pd.DataFrame(totals.loc[OPEN_KEYS, CLOSING_KEYS].to_numpy(), OPEN_KEYS, CLOSING_KEYS)


def _describe_loans(earlier: ScoredTape, closing_statuses: pd.Series, closing_balances: pd.Series) -> pd.DataFrame:
    """Return the earlier tape's open loans with both statuses and their predicted default, largest balance first."""
    then, loans = earlier.loans, earlier.tape.book.loans
    probabilities = earlier.portfolio.forecast.under().loan_default_probability if earlier.portfolio else np.empty(0)
    columns = {
        "id": then["id"],
        "status_then": then["status"],
        "status_now": closing_statuses,
        "opening_balance": then["balance"].round(2),
        "closing_balance": closing_balances.round(2),
        "default_probability": np.append(probabilities, np.nan)[then["position"]].round(6),
        **{name: loans[name].array for name in _DESCRIPTIVE_COLUMNS if name in loans},
    }
    table = pd.DataFrame(columns)[then["is_open"]].drop(
        columns=["grade"] if "sub_grade" in loans else [], errors="ignore"
    )
    return table.sort_values(["opening_balance", "id"], ascending=[False, True], ignore_index=True)


def _divide(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator > 0 else np.nan
