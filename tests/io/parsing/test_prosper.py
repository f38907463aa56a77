"""Parsing Prosper's histories, listings and notes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from pytest import approx

import lcmodels as lc
from lcmodels.finance.servicing import Servicing
from lcmodels.io.parsing.loan_files import parse_loans
from lcmodels.loans.columns import select_listing_columns
from lcmodels.loans.lenders.builtin import PROSPER
from lcmodels.loans.maturity import has_return
from lcmodels.loans.payments import build_realized_cash_flows
from lcmodels.loans.summary import build_overview

CLOSED_LISTINGS = Path(__file__).parents[2] / "cases/downloads/04_prosper_listings_closed.json"
LISTING = {
    "listing_number": 501,
    "loan_number": 9001,
    "listing_start_date": "2023-08-28 22:00:47 +0000",
    "listing_status": 2,
    "listing_amount": 8000.0,
    "amount_remaining": 3000.0,
    "listing_term": 48,
    "listing_monthly_payment": 222.65,
    "borrower_rate": 0.15,
    "prosper_rating": "HR",
    "prosper_score": 4,
    "listing_category_id": 6,
    "stated_monthly_income": 5000,
    "dti_wprosper_loan": 0.31,
    "months_employed": 9.0,
    "borrower_state": "OR",
    "occupation": "Chemist",
    "employment_status_description": "Employed",
    "has_mortgage": True,
    "income_verifiable": True,
    "prior_prosper_loans": 0,
    "credit_bureau_values_transunion_indexed": {
        "fico_score": "700-719",
        "g980s_inquiries_in_the_last_6_months": -4.0,
        "bc34s_bankcard_utilization": 1.0,
        "at02s_open_accounts": -1.0,
        "at20s_oldest_trade_open_date": 120.0,
    },
}
# The same loan in prosperLoanData.csv's terms, charged off after two instalments.
ISSUED = {
    "ListingKey": "K",
    "ListingNumber": 501,
    "LoanNumber": 9001,
    "ListingCreationDate": "2023-08-28 22:00:47.263000000",
    "LoanOriginationDate": "2023-09-01 00:00:00",
    "LoanMonthsSinceOrigination": 20,
    "ClosedDate": "2024-04-01 00:00:00",
    "LoanStatus": "Chargedoff",
    "LoanOriginalAmount": 8000,
    "Term": 48,
    "BorrowerRate": ".150000",
    "CreditGrade": "HR",
    "ProsperRating (Alpha)": None,
    "ProsperScore": 4,
    "ListingCategory (numeric)": 6,
    "StatedMonthlyIncome": 5000,
    "DebtToIncomeRatio": 0.31,
    "EmploymentStatusDuration": 9,
    "BorrowerState": "OR",
    "Occupation": "Chemist",
    "EmploymentStatus": "Full-time",
    "IsBorrowerHomeowner": "True",
    "IncomeVerifiable": "True",
    "TotalProsperLoans": None,
    "CreditScoreRangeLower": 700,
    "InquiriesLast6Months": 0,
    "BankcardUtilization": 0.01,
    "FirstRecordedCreditLine": "2013-08-11 00:00:00",
    "LP_CustomerPayments": 445.3,
    "LP_CustomerPrincipalPayments": 246.84,
    "LP_InterestandFees": 198.46,
    "LP_GrossPrincipalLoss": 7753.16,
    "LP_NetPrincipalLoss": 7253.16,
    "LP_NonPrincipalRecoverypayments": 100,
    "LP_CollectionFees": -90,
}


def test_listing_and_history_give_same_features(tmp_path):
    (tmp_path / "listings.json").write_text(json.dumps({"result": [LISTING], "result_count": 1, "total_count": 1}))
    listed, issued = lc.read_loans(tmp_path / "listings.json"), lc.read_loans(pd.DataFrame([ISSUED]))
    assert (listed.kind, listed.lender.name, listed.is_issued, listed.warnings) == ("listing", "Prosper", False, [])
    features = select_listing_columns(issued.loans.dropna(axis=1))  # A single row keeps its blank columns.
    assert select_listing_columns(listed.loans.dropna(axis=1)) == features and len(features) == 19
    pd.testing.assert_frame_equal(listed.loans[features], issued.loans[features])
    loan = listed.loans.iloc[0]
    expected = {"id": "501", "funded_amnt": 5000, "annual_inc": 60_000, "purpose": "car", "emp_length": "< 1 year"}
    assert loan[list(expected)].to_dict() == expected


def test_charged_off_loan_totals():
    loan = lc.read_loans(pd.DataFrame([ISSUED])).loans.iloc[0]
    assert loan[["total_pymnt", "recoveries", "collection_recovery_fee", "out_prncp"]].tolist() == approx(
        [1045.3, 600, 90, 0]
    )
    assert (str(loan["last_pymnt_d"]), str(loan["snapshot"])) == ("2023-11", "2025-05")


def test_later_download_layout():
    loans = pd.DataFrame(
        {
            "loan_number": [9001, 9002, 9003, 9004],
            "loan_status": [2, 1, 1, 4],
            "loan_status_description": ["CHARGEOFF", "CURRENT", "CURRENT", "COMPLETED"],
            "days_past_due": [130, 0, 40, 0],
            "age_in_months": [7, 3, 3, 2],
            "origination_date": ["2023-09-01", "2024-03-01", "2024-03-01", "2023-09-01"],
            "principal_balance": [7753.16, 7627.43, 7877.35, 0],
            "principal_paid": [246.84, 372.57, 122.65, 8000],
            "interest_paid": [198.46, 295.38, 100, 198.46],
            "debt_sale_proceeds_received": [600, 0, 0, 0],
        }
    ).assign(amount_borrowed=8000, borrower_rate=0.15, prosper_rating="HR", term=48, late_fees_paid=0)
    book = lc.read_loans(loans)
    assert (book.kind, book.files[0].snapshot) == ("history", "2024-06")
    assert book.loans["loan_status"].tolist() == ["Charged off", "Current", "Late 31-120 days", "Fully paid"]
    assert book.loans["last_pymnt_d"].astype(str).tolist() == ["2023-11", "2024-06", "2024-04", "2023-11"]
    assert book.loans.loc[0, ["total_pymnt", "out_prncp"]].tolist() == approx([1045.3, 0], abs=0.01)
    assert lc.read_loans([loans, pd.DataFrame([ISSUED])]).duplicate_count == 1


@pytest.mark.parametrize(
    ("years", "expected_return"), [((2005, 2014), 0.002), ((2005, 2008), -0.041), ((2009, 2014), 0.129)]
)
def test_real_file_return(data_directory, years, expected_return):
    book = lc.read_loans(data_directory / "prosper/prosperLoanData.csv.gz")
    assert (book.lender.name, len(book.loans), has_return(book.loans).sum()) == ("Prosper", 2_761, 919)
    assert not any("LP_" in name for name in book.loans)
    assert np.isin(book.loans["term"], [12, 36, 60]).all()
    era = replace(book, loans=book.loans[book.loans["issue_d"].dt.year.between(*years)])
    assert build_overview(era)["annualized_return"] == approx(expected_return, abs=0.005)


@pytest.mark.parametrize("variant", ["json", "csv", "status text", "older model"])
def test_bid_availability_is_read_and_is_not_a_feature(variant, tmp_path):
    listings, path, options = pd.json_normalize(json.loads(CLOSED_LISTINGS.read_text())["result"]), CLOSED_LISTINGS, {}
    if variant == "older model":
        columns = {name: source for name, source in PROSPER.columns.items() if name not in ("biddable", "has_bid")}
        options = {"model_lender": structs.replace(PROSPER, columns=columns)}
    elif variant != "json":
        path = tmp_path / "listings.csv"
        listings.drop(columns=["biddable"] if variant == "status text" else []).to_csv(path, index=False)
    loans = parse_loans([path], **options).loans
    assert loans["biddable"].tolist() == [1, 1, 0, 0, 0, 1]
    assert loans["has_bid"].tolist() == [0, 0, 0, 0, 0, 1]
    assert (loans["loan_amnt"] - loans["funded_amnt"]).tolist() == listings["amount_remaining"].tolist()
    assert not {"biddable", "has_bid", "funded_amnt"} & set(select_listing_columns(loans))


def test_flat_bureau_fields_are_read():
    listing = {name: value for name, value in LISTING.items() if not isinstance(value, dict) and name != "has_mortgage"}
    bureau = {"revolving_balance": 7000, "total_trade_items": 21, "total_open_revolving_accounts": 5}
    bureau |= {"bankcard_utilization": 0.4, "inquiries_last6_months": 2, "is_homeowner": True}
    loan = lc.read_loans(pd.DataFrame([listing | bureau])).loans.iloc[0]
    expected = {"revol_bal": 7000, "total_acc": 21, "num_op_rev_tl": 5, "bc_util": 0.4, "inq_last_6mths": 2}
    assert loan[list(expected)].to_dict() == approx(expected)
    assert loan["table:IsBorrowerHomeowner"] == "true"


@pytest.mark.parametrize("fee", [-0.5, 0.5])
@pytest.mark.parametrize("sale_proceeds", [0, 2])
def test_note_receives_its_own_share_less_collection_fees(fee, sale_proceeds):
    note = {"loan_note_id": "9001-1", "listing_number": 501, "note_ownership_amount": 25, "amount_borrowed": 8000}
    note |= {"borrower_rate": 0.15, "term": 48, "prosper_rating": "HR", "note_status_description": "CHARGEOFF"}
    note |= {"origination_date": "2023-09-01", "age_in_months": 9, "principal_balance_pro_rata_share": 24.2}
    note |= {"principal_paid": 256, "principal_paid_pro_rata_share": 0.8, "interest_paid_pro_rata_share": 0.6}
    note |= {"debt_sale_proceeds_received_pro_rata_share": sale_proceeds, "collection_fees_paid_pro_rata_share": fee}
    loans = lc.read_loans(pd.DataFrame([note])).loans
    assert 25 * build_realized_cash_flows(loans, Servicing()).sum_by_loan() == approx([0.8 + 0.6 + sale_proceeds - 0.5])


def test_typed_punctuation_does_not_change_a_category():
    expected = lc.read_loans(pd.DataFrame([ISSUED | {"Occupation": "Nurse's Aide - Night"}])).loans
    typed = {
        "Occupation": "Nurse\u2019s Aide \u2013 Night.",
        "EmploymentStatus": "Full-time.",
        "LoanStatus": "Chargedoff.",
    }
    pd.testing.assert_frame_equal(lc.read_loans(pd.DataFrame([ISSUED | typed])).loans, expected)
