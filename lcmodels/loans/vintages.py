"""Vintage curves by loan age, and the delinquency of open loans."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.cash_flows import assign_cohorts
from lcmodels.finance.schedule import compute_scheduled_balance
from lcmodels.loans.book import Book
from lcmodels.loans.dates import assign_vintages
from lcmodels.loans.maturity import is_observed
from lcmodels.loans.payments import (
    HAIRCUTS,
    RETURN_COLUMNS,
    get_balances,
    get_funded_amounts,
    get_net_recoveries,
    is_open,
)
from lcmodels.loans.survival import compute_survival, count_observed_months

MIN_LOANS_AT_RISK = 50  # for a point on a curve
MEASURES = {"cumulative_net_loss": "Cumulative net loss", "cdr": "CDR", "cpr": "CPR"}
_SMOOTHING_MONTHS = 3


@dataclass(frozen=True)
class VintageTotals:
    """Dollars and loan counts by group and age, which sum to the curves of any selection of grades and terms."""

    groups: pd.DataFrame  # one row per group: its vintage, term and, if the book has one, grade
    totals: dict[str, Array]  # each of shape (group_count, max_term); column 0 is age 1

    def compute_curves(self, grades: tuple[str, ...] = (), terms: tuple[int, ...] = ()) -> dict[str, pd.DataFrame]:
        """Return each of MEASURES as fractions by age (rows) and vintage (columns); NaN where loans are too few.

        Empty grades or terms select all. CDR and CPR are annualized over three months. The loss at an age is estimated
        from the loans that have reached it. As in the projection, CDR is a share of the opening balance, and CPR of
        the balance that remains after the month's defaults and scheduled principal.
        """
        mask = np.ones(len(self.groups), dtype=bool)
        for name, selected_values in {"grade": grades, "term": terms}.items():
            if selected_values:
                mask &= self.groups[name].isin(selected_values).to_numpy()
        vintages = self.groups["vintage"][mask].array
        sums = {name: pd.DataFrame(total[mask]).groupby(vintages).sum().T for name, total in self.totals.items()}
        sums = {name: table.set_axis(table.index + 1) for name, table in sums.items()}
        smoothed = {name: table.rolling(_SMOOTHING_MONTHS, min_periods=1).sum() for name, table in sums.items()}
        at_risk, prepayable = (
            smoothed[name].where(sums["at_risk_count"] >= MIN_LOANS_AT_RISK) for name in ("at_risk", "prepayable")
        )
        observed = sums["observed"].where(sums["observed_count"] >= MIN_LOANS_AT_RISK)
        within_term_share = sums["within_term"] / sums["within_term"].iloc[0]  # loans past their term add no loss
        curves = {
            "cumulative_net_loss": ((sums["defaulted"] - sums["recovered"]) / observed * within_term_share).cumsum(),
            "cdr": 1 - (1 - smoothed["defaulted"] / at_risk) ** 12,
            "cpr": 1 - (1 - smoothed["prepaid"] / prepayable) ** 12,
        }
        return {name: curve.dropna(how="all").dropna(axis=1, how="all") for name, curve in curves.items()}


def compute_vintage_totals(book: Book) -> VintageTotals | None:
    """Return the totals of a history's observed loans; None for another kind of book or without payment columns."""
    if book.kind != "history" or not (mask := is_observed(book.loans)).any():
        return None
    loans, servicing = book.loans.loc[mask, book.loans.columns.intersection(RETURN_COLUMNS)], book.lender.servicing
    keys = pd.DataFrame({"vintage": assign_vintages(loans["issue_d"]), "term": loans["term"].to_numpy(int)})
    if "grade" in loans:
        keys["grade"] = loans["grade"].array
    groups, representatives = assign_cohorts(*(pd.factorize(keys[name])[0] + 1 for name in keys))
    survival, amounts = compute_survival(loans, servicing), get_funded_amounts(loans)
    rates, terms, max_term = loans["int_rate"].to_numpy(), keys["term"].to_numpy(), int(keys["term"].max())
    shape = len(representatives), max_term + 1

    def sum_at_age(ages: Array, weights: Array | None) -> Array:
        return np.bincount(groups * shape[1] + ages, weights, shape[0] * shape[1]).reshape(shape)[:, 1:]

    def sum_through_age(ages: Array, weights: Array | None) -> Array:
        """Count each loan's weight at every age from 1 to its value in ages."""
        return sum_at_age(ages, weights)[:, ::-1].cumsum(axis=1)[:, ::-1]

    # A group's loans have one term and similar rates, so they share one amortization schedule.
    mean_rates = np.bincount(groups, rates * amounts) / np.bincount(groups, amounts)
    balances = compute_scheduled_balance(mean_rates[:, None], terms[representatives][:, None], np.arange(max_term + 1))
    opening_balances, closing_balances = balances[:, :-1], balances[:, 1:]
    observed_ages = np.clip(count_observed_months(loans, servicing), 0, terms).astype(int)
    exit_ages = survival.months_at_risk
    at_risk, defaulted = sum_through_age(exit_ages, amounts), sum_at_age(exit_ages, amounts * survival.defaulted)
    totals = {
        "at_risk_count": sum_through_age(exit_ages, None),
        "at_risk": at_risk * opening_balances,
        "defaulted": defaulted * opening_balances,
        "prepayable": (at_risk - defaulted) * closing_balances,
        "prepaid": sum_at_age(exit_ages, amounts * survival.prepaid) * closing_balances,
        "recovered": sum_at_age(exit_ages, amounts * survival.defaulted * get_net_recoveries(loans)),
        "observed_count": sum_through_age(observed_ages, None),
        "observed": sum_through_age(observed_ages, amounts),
        "within_term": sum_through_age(terms, amounts),
    }
    return VintageTotals(keys.iloc[representatives].reset_index(drop=True), totals)


def summarize_open_loans(book: Book) -> pd.DataFrame:
    """Return the loan count, balance in dollars and share of the open balance by status; empty if no loan is open."""
    if not {"loan_status", "int_rate", "term"} <= set(book.loans):
        return pd.DataFrame()
    loans = book.loans.loc[is_open(book.loans), book.loans.columns.intersection([*RETURN_COLUMNS, "age"])]
    table = pd.Series(get_balances(loans), loans.index).groupby(loans["loan_status"]).agg(loans="size", balance="sum")
    return table.assign(share=table["balance"] / table["balance"].sum()).reindex(HAIRCUTS).dropna(subset="loans")
