"""Tapes that report bought loans."""

import numpy_financial as npf
import pandas as pd


def make_tape(loans, issue_month, age):
    """Return an investor's notes, `age` months after issue_month, of a purchase's loans that paid on schedule."""
    rates, terms, amounts = (loans[name].to_numpy(float) for name in ("int_rate", "term", "amount"))
    installments = -npf.pmt(rates / 12, terms, amounts)
    month = str(pd.Period(issue_month) + age)
    return pd.DataFrame(
        {
            "LoanId": loans["id"].to_numpy(),
            "NoteId": [f"{loan_id}1" for loan_id in loans["id"]],
            "Invested": amounts,
            "loan_amnt": loans["loan_amnt"].to_numpy(),
            "int_rate": (100 * rates).round(2),
            "term": terms.astype(int),
            "sub_grade": loans["sub_grade"].astype(str).to_numpy(),
            "issue_d": issue_month,
            "last_pymnt_d": month if age else None,
            "last_credit_pull_d": month,
            "loan_status": "Current",
            "out_prncp": -npf.pv(rates / 12, terms - age, installments).round(6),
            "total_pymnt": (age * installments).round(6),
        }
    )
