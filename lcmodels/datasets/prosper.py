"""Formatting simulated loans in the layouts of Prosper's public history and of its API."""

import polars as pl

from lcmodels.datasets.payments import STATUSES
from lcmodels.io.parsing.sheet_reader import SIMULATED_PREFIX
from lcmodels.loans.categories import EMPLOYMENT_LENGTHS
from lcmodels.loans.lenders.builtin import LENDING_CLUB

_FEE = 0.01  # An annual rate on the balance.
_RATINGS = ["AA", "A", "B", "C", "D", "E", "HR"]
_STATUSES = ["Current", "Completed", "Chargedoff", *(f"Past Due ({days} days)" for days in ("31-60", "16-30", "1-15"))]
_CATEGORIES = {
    "debt_consolidation": 1,
    "credit_card": 1,
    "home_improvement": 2,
    "small_business": 3,
    "car": 6,
    "other": 7,
    "moving": 13,
    "major_purchase": 14,
    "medical": 15,
    "vacation": 19,
}

_KEY = pl.format(SIMULATED_PREFIX + "{}", "id")
_RATE = (pl.col("int_rate") / 100).round(4)
_RATING = pl.col("grade").replace_strict(LENDING_CLUB.grades, _RATINGS)
_SCORE = (6 - 3 * pl.col("default_risk")).round().clip(1, 11)  # It predicts better than the rating.
_CATEGORY = pl.col("purpose").replace_strict(_CATEGORIES)
_MONTHLY_INCOME = (pl.col("annual_inc") / 12).round(2)
_MONTHS_EMPLOYED = pl.col("emp_length").replace_strict(EMPLOYMENT_LENGTHS, range(6, 12 * len(EMPLOYMENT_LENGTHS), 12))
_FICO = (pl.col("fico_range_low") // 20 * 20).cast(int)
_MISSED_COUNT = pl.col("age") - pl.col("paid")
_IS_LATE = pl.col("loan_status").is_in(STATUSES[2:])
_DAYS_LATE = pl.when(pl.col("loan_status") == "In Grace Period").then(10).when(_IS_LATE).then(30 * _MISSED_COUNT - 5)
_SERVICE_FEES = -(pl.col("total_rec_int") * _FEE / _RATE).round(2)


def _percent_to_fraction(name: str) -> pl.Expr:
    return (pl.col(name) / 100).round(4)


def _format_date(date: pl.Expr) -> pl.Expr:
    return date.dt.strftime("%Y-%m-15 00:00:00")


def format_history(loans: pl.DataFrame) -> pl.DataFrame:
    """Return loans in the layout of prosperLoanData.csv, without the columns that are not simulated."""
    status = pl.col("loan_status")
    is_charged_off = status == "Charged Off"
    principal_loss = pl.when(is_charged_off).then(pl.col("loan_amnt") - pl.col("total_rec_prncp")).otherwise(0).round(2)
    late_status = pl.format("Past Due ({}-{} days)", 30 * _MISSED_COUNT - 29, 30 * _MISSED_COUNT)
    closing_age = pl.when(status == "Fully Paid").then("paid").when(is_charged_off).then(pl.col("paid") + 5)
    other_status = status.replace(STATUSES, _STATUSES)
    columns = {
        "ListingKey": _KEY,
        "ListingNumber": pl.col("id"),
        "ListingCreationDate": _format_date(pl.col("issue_d")),
        "CreditGrade": pl.lit(None, pl.String),
        "Term": pl.col("term"),
        "LoanStatus": pl.when(status == "Late (31-120 days)").then(late_status).otherwise(other_status),
        "ClosedDate": _format_date(pl.col("issue_d").dt.offset_by(pl.format("{}mo", closing_age))),
        "BorrowerRate": _RATE,
        "LenderYield": (_RATE - _FEE).round(4),
        "ProsperRating (numeric)": _RATING.replace_strict(_RATINGS, range(7, 0, -1)),
        "ProsperRating (Alpha)": _RATING,
        "ProsperScore": _SCORE,
        "ListingCategory (numeric)": _CATEGORY,
        "BorrowerState": pl.col("addr_state"),
        "EmploymentStatusDuration": _MONTHS_EMPLOYED,
        "IsBorrowerHomeowner": pl.when(home_ownership="RENT").then(pl.lit("False")).otherwise(pl.lit("True")),
        "CreditScoreRangeLower": _FICO,
        "CreditScoreRangeUpper": _FICO + 19,
        "FirstRecordedCreditLine": _format_date(pl.col("earliest_cr_line")),
        "OpenCreditLines": pl.col("open_acc"),
        "InquiriesLast6Months": pl.col("inq_last_6mths"),
        "CurrentDelinquencies": pl.col("acc_now_delinq"),
        "AmountDelinquent": pl.col("delinq_amnt"),
        "DelinquenciesLast7Years": pl.col("delinq_2yrs"),
        "PublicRecordsLast10Years": pl.col("pub_rec"),
        "RevolvingCreditBalance": pl.col("revol_bal"),
        "BankcardUtilization": _percent_to_fraction("revol_util"),
        "TotalTrades": pl.col("total_acc"),
        "DebtToIncomeRatio": _percent_to_fraction("dti"),
        "StatedMonthlyIncome": _MONTHLY_INCOME,
        "LoanKey": _KEY,
        "LoanCurrentDaysDelinquent": _DAYS_LATE.otherwise(0),
        "LoanFirstDefaultedCycleNumber": pl.when(is_charged_off).then(closing_age),
        "LoanMonthsSinceOrigination": pl.col("age"),
        "LoanNumber": pl.col("id"),
        "LoanOriginalAmount": pl.col("loan_amnt"),
        "LoanOriginationDate": _format_date(pl.col("issue_d")),
        "MonthlyLoanPayment": pl.col("installment"),
        "LP_CustomerPayments": (pl.col("total_pymnt") - pl.col("recoveries")).round(2),
        "LP_CustomerPrincipalPayments": pl.col("total_rec_prncp"),
        "LP_InterestandFees": pl.col("total_rec_int"),
        "LP_ServiceFees": _SERVICE_FEES,
        "LP_CollectionFees": -pl.col("collection_recovery_fee"),
        "LP_GrossPrincipalLoss": principal_loss,
        "LP_NetPrincipalLoss": (principal_loss - pl.col("recoveries")).clip(0).round(2),
        "LP_NonPrincipalRecoverypayments": (pl.col("recoveries") - principal_loss).clip(0).round(2),
        "PercentFunded": pl.lit(1.0),
    }
    return loans.select(**columns)


def format_listing(loans: pl.DataFrame) -> pl.DataFrame:
    """Return loans as the API's listings, with the credit bureau's fields flattened into the top level."""
    return loans.select(
        listing_number="id",
        listing_title=_KEY,
        listing_start_date=_format_date(pl.col("list_d")),
        listing_amount="loan_amnt",
        amount_remaining=pl.col("loan_amnt") - pl.col("funded_amnt"),
        listing_term="term",
        listing_monthly_payment="installment",
        borrower_rate=_RATE,
        lender_yield=(_RATE - _FEE).round(4),
        prosper_rating=_RATING,
        prosper_score=_SCORE,
        listing_category_id=_CATEGORY,
        stated_monthly_income=_MONTHLY_INCOME,
        dti_wprosper_loan=_percent_to_fraction("dti"),
        months_employed=_MONTHS_EMPLOYED,
        borrower_state="addr_state",
        fico_score=pl.format("{}-{}", _FICO, _FICO + 19),
        g980s_inquiries_in_the_last_6_months="inq_last_6mths",
        bc34s_bankcard_utilization="revol_util",
        at02s_open_accounts="open_acc",
    )


def format_holdings(notes: pl.DataFrame) -> pl.DataFrame:
    """Return notes with the API's field names."""

    def prorate(amount: pl.Expr) -> pl.Expr:
        return (amount * pl.col("invested") / pl.col("loan_amnt")).round(6)

    closed_statuses = {"Fully Paid": "COMPLETED", "Charged Off": "CHARGEOFF"}
    return notes.select(
        loan_number="id",
        loan_note_id=pl.format(SIMULATED_PREFIX + "{}", "note_id"),
        amount_borrowed="loan_amnt",
        borrower_rate=_RATE,
        prosper_rating=_RATING,
        term="term",
        age_in_months="age",
        origination_date=pl.col("issue_d").dt.strftime("%Y-%m-15"),
        days_past_due=_DAYS_LATE.otherwise(0),
        principal_balance_pro_rata_share=prorate(pl.col("out_prncp")),
        service_fees_paid_pro_rata_share=prorate(_SERVICE_FEES),
        principal_paid_pro_rata_share=prorate(pl.col("total_rec_prncp")),
        interest_paid_pro_rata_share=prorate(pl.col("total_rec_int")),
        late_fees_paid_pro_rata_share=prorate(pl.col("total_rec_late_fee")),
        debt_sale_proceeds_received_pro_rata_share=prorate(pl.col("recoveries") - pl.col("collection_recovery_fee")),
        note_ownership_amount="invested",
        note_status_description=pl.col("loan_status").replace_strict(closed_statuses, default="CURRENT"),
    )
