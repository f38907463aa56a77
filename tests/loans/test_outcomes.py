"""Labels, maturity, returns and survival of individual loans."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from lcmodels.loans import maturity, payments
from lcmodels.loans.lenders.builtin import LENDING_CLUB
from lcmodels.loans.summary import summarize_book
from lcmodels.loans.survival import compute_survival
from samples import make_loan_frame, read_as_book

SERVICING = LENDING_CLUB.servicing


def read_example_loans(directory, **columns):
    """Return loans of $1,000 at 12% for 36 months, in a file written in January 2015."""
    defaults = {"loan_amnt": 1000, "term": 36, "int_rate": 12, "issue_d": "Jan-2012", "total_pymnt": 500}
    defaults |= {"last_pymnt_d": "Jan-2013", "last_credit_pull_d": "Jan-2015"}
    return read_as_book(pd.DataFrame(defaults | columns), directory).loans


@pytest.mark.parametrize(
    ("status", "defaulted", "marked_value"),
    [
        ("Fully Paid", 0, 0),
        ("Charged Off", 1, 0),
        ("Default", 1, 0),
        ("Current", np.nan, 0.4),
        ("Issued", np.nan, 0.4),
        ("In Grace Period", np.nan, 0.3),
        ("Late (16-30 days)", np.nan, 0.2),
        ("Late (31-120 days)", np.nan, 0.1),
    ],
)
def test_status_determines_label_and_marked_value(tmp_path, status, defaulted, marked_value):
    loan = read_example_loans(tmp_path, loan_status=[status], out_prncp=400, total_pymnt=300)
    assert loan["defaulted"][0] == approx(defaulted, nan_ok=True)
    assert payments.build_marked_cash_flows(loan, SERVICING).sum_projected_by_loan()[0] == approx(marked_value)


def test_only_matured_on_policy_loans_have_return(tmp_path):
    statuses = ["Fully Paid"] * 3 + ["Does not meet the credit policy. Status:Fully Paid"]
    loans = read_example_loans(
        tmp_path, loan_status=statuses, issue_d=["Jan-2012", "Feb-2012"] + ["Jan-2012"] * 2, term=[36, 36, 60, 36]
    )
    assert maturity.has_return(loans).tolist() == [True, False, False, False]


def test_nar_matches_manual_calculation(tmp_path):
    loans = read_example_loans(
        tmp_path, loan_status=["Fully Paid", "Charged Off"], total_pymnt=[1100, 0], last_pymnt_d=["Jan-2013", None]
    )
    assert payments.compute_nar(loans) == approx([1.1 ** (365 / (366 + 30)) - 1, -1])


@pytest.mark.parametrize(("as_of", "months", "is_default_observed"), [("2013-05", 12, False), ("2013-06", 13, True)])
def test_default_is_observed_after_lag(tmp_path, as_of, months, is_default_observed):
    survival = compute_survival(
        read_example_loans(tmp_path, loan_status=["Charged Off"]), SERVICING, pd.Period(as_of).ordinal
    )
    assert (survival.months_at_risk[0], survival.defaulted[0]) == (months, is_default_observed)


def test_closed_only_file_uses_only_matured_vintages(tmp_path):
    table = make_loan_frame(1500)
    all_loans = read_as_book(table, tmp_path).loans
    closed_loans = read_as_book(table[table["loan_status"].isin(["Fully Paid", "Charged Off"])], tmp_path).loans
    assert maturity.is_observed(all_loans).all()
    assert (maturity.is_observed(closed_loans) == maturity.has_return(closed_loans)).all()
    assert not maturity.has_return(closed_loans).all()


def test_immature_vintages_have_only_projected_return(book):
    by_year = summarize_book(book)["Vintage"]
    assert by_year["loans"].sum() == len(book.loans)
    assert by_year["annualized_return"].notna().to_dict() == {str(year): year <= 2016 for year in range(2010, 2019)}
    assert by_year["projected_return"].notna().all()
    assert by_year["cash_share"]["2015":].is_monotonic_decreasing
