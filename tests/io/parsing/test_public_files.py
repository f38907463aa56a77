"""Synthetic files in the layouts of well-known public data sets."""

from pathlib import Path

import pytest

import lcmodels as lc
from lcmodels.exceptions import Remedy
from lcmodels.loans.columns import UnusedReason
from lcmodels.loans.maturity import has_return

CASES = Path(__file__).parents[2] / "cases"


def read_case(number, **options):
    return lc.read_loans(next(CASES.glob(f"{number}_*")), **options)


@pytest.mark.parametrize(("number", "year"), [("05", 2011), ("06", 2008)])
def test_compact_dates_and_pre_2013_export(number, year):
    loans = read_case(number).loans
    assert (len(loans), loans["defaulted"].sum(), set(loans["issue_d"].dt.year)) == (20, 4, {year})


def test_pre_2013_export_converts_income_and_fico_range():
    loan = read_case("06").loans.iloc[0]
    assert loan[["annual_inc", "fico_range_low", "fico_range_high", "sub_grade"]].tolist() == [36_000, 700, 704, "D2"]


def test_openintro_extract():
    loan = read_case("08").loans.iloc[0]
    assert loan[["purpose", "delinq_2yrs", "open_acc", "total_pymnt"]].tolist() == ["car", 0, 7, 1116.18]
    assert (str(loan["issue_d"]), loan["earliest_cr_line"].year, loan["dti"]) == ("2018-02", 2003, pytest.approx(0.28))


def test_invalid_payment_dates_are_dropped():
    book = read_case("22")
    assert (len(book.loans), has_return(book.loans).sum()) == (300, 0)
    assert book.files[0].columns_left_out["last_pymnt_d"] == UnusedReason.INVALID_PAYMENT_DATES


@pytest.mark.parametrize(
    ("number", "options", "message"),
    [
        ("07", {}, "no values for grade"),
        ("19", {}, "payment history.* 5 loans, 30 monthly rows"),
        ("19", {"target": "CO"}, "payment history.* 5 loans, 30 monthly rows"),
        ("20", {}, "secondary-market listing"),
    ],
)
def test_error_identifies_the_format(number, options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.train(read_case(number, **options))


@pytest.mark.parametrize(
    ("number", "target"), [("12a", "is_bad"), ("12b", "loan_status"), ("12c", "not.fully.paid"), ("13", "outcome")]
)
def test_error_suggests_the_target_column(number, target):
    with pytest.raises(lc.InputError, match=f"If {target} is the outcome") as error:
        lc.train(read_case(number))
    assert Remedy.TARGET in error.value.remedies
