"""Tapes of one pool for tests: a small one to check by hand, and a finished history rewound with plain pandas."""

import numpy as np
import pandas as pd

LOAN_COUNT = 8


def make_tape(month, **columns):
    """Return a bare tape of level-payment loans of 3,600 at 12%, issued in 2018-01, after month payments."""
    tape = {
        "id": [f"L{index}" for index in range(LOAN_COUNT)],
        "balance": round(3600 * compute_balance(0.01, 36, month), 2),
        "rate": 12.0,
        "term": 36,
        "age": month,
        "grade": "B",
        "status": "Current",
        "as_of": str(pd.Period("2018-01") + month),
    }
    return pd.DataFrame(tape | columns)


def compute_balance(monthly_rate, term, payment_count):
    return ((1 + monthly_rate) ** term - (1 + monthly_rate) ** payment_count) / ((1 + monthly_rate) ** term - 1)


def read_finished_history(path):
    """Return the in-policy loans of a LoanStats file, as text."""
    loans = pd.read_csv(path, skiprows=1, dtype=str)
    return loans[loans["loan_status"].isin(["Fully Paid", "Charged Off"])].reset_index(drop=True)


def rewind_history(loans, month):
    """Return a finished history's rows as LendingClub would have published them in month, such as "2011-06"."""
    month = pd.Period(month)
    issued = pd.to_datetime(loans["issue_d"], format="%b-%Y").dt.to_period("M")
    loans, issued = loans[issued <= month].copy(), issued[issued <= month]
    last_paid = pd.to_datetime(loans["last_pymnt_d"], format="%b-%Y").dt.to_period("M").fillna(issued)
    age, months_paid = month.ordinal - issued.array.asi8, last_paid.array.asi8 - issued.array.asi8
    rate, term = loans["int_rate"].str.strip(" %").astype(float) / 1200, loans["term"].str[:3].astype(int)
    amount, total, recoveries = (loans[name].astype(float) for name in ("funded_amnt", "total_pymnt", "recoveries"))
    is_repaid = loans["loan_status"] == "Fully Paid"
    months_late = np.where(is_repaid, 0, age - months_paid)
    is_open = np.where(is_repaid, np.maximum(months_paid, 1) > age, months_late <= 4)
    payment_count = np.minimum(np.minimum(months_paid, age), term - 1)
    is_recovered = ~is_open & (age >= months_paid + 8)
    open_status = np.select([months_late > 1, months_late == 1], ["Late (31-120 days)", "Late (16-30 days)"], "Current")
    paid = np.where(is_open, payment_count * amount * rate / (1 - (1 + rate) ** -term), total - recoveries)
    last_payment = (issued + np.where(is_open, payment_count, months_paid)).dt.strftime("%b-%Y")
    columns = {
        "loan_status": np.where(is_open, open_status, loans["loan_status"]),
        "out_prncp": (is_open * amount * compute_balance(rate, term, payment_count)).round(2),
        "total_pymnt": (paid + is_recovered * recoveries).round(2),
        "recoveries": is_recovered * recoveries,
        "collection_recovery_fee": is_recovered * loans["collection_recovery_fee"].astype(float),
        "last_pymnt_d": last_payment.where((payment_count > 0) | (is_repaid & ~is_open)),
    }
    later_columns = loans.filter(regex="^(total_rec|last_|next_|settlement|debt_sett|hardship)|_inv$").columns
    return loans.drop(columns=later_columns).assign(**columns)
