"""Reconstructing a history as of an earlier month, to backtest projections and valuations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance
from lcmodels.loans.book import Book, append_columns
from lcmodels.loans.dates import to_month_numbers, to_periods
from lcmodels.loans.maturity import MATURITY_COLUMN, Maturity, is_observed
from lcmodels.loans.payments import get_funded_amounts, get_months_paid, is_open
from lcmodels.loans.statuses import CHARGED_OFF, CURRENT, LATE, PAID, VERY_LATE


def rewind_book(book: Book, month: int) -> Book:
    """Return the observed loans issued by that month number, in their state at the time and with their index.

    Loans with an earlier snapshot are unchanged. A history does not record cured delinquencies, so the only late loans
    in the result are those that stayed late.
    """
    servicing = book.lender.servicing
    loans = book.loans[is_observed(book.loans) & (to_month_numbers(book.loans["issue_d"]) <= month)]
    issue_months, snapshots = to_month_numbers(loans["issue_d"]), to_month_numbers(loans["snapshot"])
    terms, rates, amounts = loans["term"].to_numpy(), loans["int_rate"].to_numpy(), get_funded_amounts(loans)
    statuses, maturities = loans["loan_status"], loans[MATURITY_COLUMN]
    ages, months_paid = month - issue_months, get_months_paid(loans)
    is_rewound, is_repaid = snapshots > month, (statuses == PAID).to_numpy()
    months_late = np.where(statuses.isin([PAID, CURRENT]), 0, ages - months_paid)
    is_charged_off = (months_late > servicing.default_lag) & ~is_open(loans)
    is_reopened = is_rewound & ~np.where(is_repaid, np.maximum(months_paid, 1) <= ages, is_charged_off)
    is_recovery_pending = is_reopened | (
        is_rewound & ~is_repaid & (np.maximum(months_paid, 1) + servicing.recovery_lag > ages)
    )

    payment_counts = np.minimum(np.minimum(months_paid, ages), terms - 1)
    last_payments = to_periods(np.where(payment_counts > 0, issue_months + payment_counts, np.nan))
    balances = amounts * compute_scheduled_balance(rates, terms, payment_counts)
    recoveries = loans["recoveries"].fillna(0) if "recoveries" in loans else 0.0
    totals = np.where(is_recovery_pending, loans["total_pymnt"] - recoveries, loans["total_pymnt"])
    open_statuses = np.select([months_late > 1, months_late == 1], [VERY_LATE, LATE], CURRENT)
    columns = {
        "snapshot": to_periods(np.minimum(snapshots, month)),
        "loan_status": statuses.mask(is_reopened, pd.Categorical(open_statuses, dtype=statuses.dtype)),
        MATURITY_COLUMN: maturities.mask(maturities.eq(Maturity.MATURED) & (ages < terms), Maturity.IMMATURE),
        "last_pymnt_d": loans["last_pymnt_d"].mask(is_reopened, last_payments),
        "total_pymnt": np.where(is_reopened, amounts * payment_counts * compute_installment(rates, terms), totals),
        "out_prncp": np.where(is_reopened, balances, loans.get("out_prncp", np.nan)),
    }
    columns["defaulted"] = loans["defaulted"].mask(~columns["loan_status"].isin([PAID, CHARGED_OFF]))
    for name in loans.columns.intersection(["recoveries", "collection_recovery_fee"]):
        columns[name] = loans[name].mask(is_recovery_pending, 0)
    if "hardship_flag" in loans:  # it describes the snapshot's month only
        columns["hardship_flag"] = loans["hardship_flag"].mask(is_rewound)
    return replace(book, loans=append_columns(loans.drop(columns=list(columns), errors="ignore"), columns))
