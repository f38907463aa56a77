"""Real tapes, and made-up ones with their traits, from the proposal to the balance."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from pytest import approx

import lcmodels as lc
from lcmodels.io.inference import corrections
from lcmodels.io.inference.fields import find_unknown_status_words
from lcmodels.loans.statuses import CHARGED_OFF, CURRENT, LATE, PAID, VERY_LATE
from samples import write_csv

pytestmark = pytest.mark.slow

CASES = Path(__file__).parents[2] / "cases/tapes"
# By file: every proposed column, the status words that are asked, and the open loans' count and balance.
EXPECTED = {
    "01_code_column_as_term.csv": (
        "loan_amnt=OriginalLoanAmount;int_rate=OriginalRate;term=OriginalTerm;issue_d=OriginationDate;id=ContractRef",
        {},
        None,
    ),
    "02_no_rate_invented.csv": (
        "loan_amnt=ApprovedAmount;funded_amnt=DisbursedAmount;term=Term;loan_status=Outcome;id=Ref",
        {},
        None,
    ),
    "03_notes_share_of_loan.csv": (
        (
            "loan_amnt=RequestedAmount;invested=Amount;out_prncp=PrincipalBalance;int_rate=Interest;term=Duration;"
            "loan_status=Status;issue_d=IssueDate;grade=Rating;id=LoanId;last_pymnt_d=LastPaymentDate;"
            "total_rec_prncp=PrincipalPaid;total_rec_int=InterestPaid"
        ),
        {"Late": "very_late"},
        (186, 601.29),
    ),
    "04_borrower_age.csv": (
        "loan_amnt=Amount;out_prncp=PrincipalBalance;int_rate=Interest;term=Duration",
        {},
        (80, 368_467.98),
    ),
    "05_my_share_and_count.csv": (
        (
            "loan_amnt=Loan Amount;invested=My Stake;out_prncp=My Principal Outstanding;int_rate=Interest Rate;"
            "term=Term;loan_status=Status;issue_d=Issue Date;id=ID"
        ),
        {},
        (60, 1_440.66),
    ),
    "bondora_sample.csv": (
        (
            "loan_amnt=Amount;out_prncp=PrincipalBalance;int_rate=Interest;term=LoanDuration;"
            "home_ownership=HomeOwnershipType"
        ),
        {},
        (3_464, 6_227_976.93),
    ),
    "mintos_holdings.xlsx": (
        (
            "loan_amnt=Loan Amount;invested=My Investments;out_prncp=Outstanding Principal;int_rate=Interest Rate;"
            "remaining_term=Remaining Term;loan_status=Status;issue_d=Issue Date;id=ID;currency=Currency;"
            "total_pymnt=Received Payments"
        ),
        {},
        (130, 8_663.12),
    ),
    "absee_auto_monthly.csv.gz": (
        (
            "loan_amnt=originalLoanAmount;out_prncp=reportingPeriodActualEndBalanceAmount;term=originalLoanTerm;"
            "int_rate=originalInterestRatePercentage;remaining_term=remainingTermToMaturityNumber;id=assetNumber;"
            "loan_status=zeroBalanceCode;days_past_due=currentDelinquencyStatus;issue_d=originationDate;"
            "snapshot=reportingPeriodEndingDate;maturity_d=loanMaturityDate;closed_d=zeroBalanceEffectiveDate;"
            "addr_state=obligorGeographicLocation;fico_range_low=obligorCreditScore"
        ),
        {"3.0": "paid"},
        None,
    ),
    "freddie_mortgages.csv.gz": (
        (
            "loan_amnt=orig_upb;int_rate=orig_int_rt;term=orig_loan_term;id=id_loan;maturity_d=dt_matr;dti=dti;"
            "purpose=loan_purpose;zip_code=zipcode;fico_range_low=fico;addr_state=st"
        ),
        {},
        None,
    ),
    "sba_7a.csv.gz": (
        (
            "loan_amnt=GrAppv;funded_amnt=DisbursementGross;out_prncp=BalanceGross;term=Term;loan_status=MIS_Status;"
            "addr_state=State"
        ),
        {},
        None,
    ),
}


@pytest.fixture
def settle(request):
    """Return a function from a key of EXPECTED to the file's path and its mapping, with the questions answered."""

    def get_file_and_lender(name):
        file = CASES / name if name[0].isdigit() else request.getfixturevalue("data_directory") / "tapes" / name
        proposal = lc.propose_mapping(file, "Other")
        lender, answers = proposal.lender, EXPECTED[name][1]
        assert find_unknown_status_words(lender, proposal) == list(answers)
        for word, status_key in answers.items():
            lender = corrections.set_status(lender, word, status_key)
        return file, lender

    return get_file_and_lender


def read_proposed(table, directory):
    file = write_csv(pd.DataFrame(table), directory)
    return lc.read_loans(file, lender=lc.propose_mapping(file).lender)


def make_pool(row_count=12, **columns):
    balance = 500.25 + 10 * np.arange(row_count)
    pool = {"Loan ID": [f"L{index}" for index in range(row_count)], "Balance": balance, "Interest Rate": 12.5}
    return pool | {name.replace("_", " "): values for name, values in columns.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_columns_and_balance(name, settle, bundle):
    (file, lender), (columns, _, pool) = settle(name), EXPECTED[name]
    assert {f"{field}={lender.get_column_name(field)}" for field in lender.columns} == set(columns.split(";"))
    checks = lc.check_mapping(file, lender)
    assert checks.is_readable == ("int_rate" in lender.columns)
    if not checks.is_readable:
        assert checks.findings[0].text.startswith("No column gives the interest rate.")
    if pool:
        summary = lc.value(bundle, lc.read_loans(file, lender=lender), 0.1, other_lender=True).summary()
        assert (summary["loans"], summary["balance"]) == (pool[0], approx(pool[1], abs=0.005))


def test_mintos_is_in_euros_and_counts_partial_amortization(settle, bundle):
    file, lender = settle("mintos_holdings.xlsx")
    book = lc.read_loans(file, lender=lender)
    report = book.files[0]
    assert (lender.currency, report.snapshot, list(report.rows_left_out.values())) == ("EUR", "2021-08", [29])
    assert book.loans["out_prncp"].sum() + sum(report.balances_left_out.values()) == approx(11_391.36)
    # Its notes were bought after issue, so the issue date does not time their payments.
    assert lc.value(bundle, book, 0.1, other_lender=True).summary()["return_so_far"] is None


def test_absee_keeps_each_loans_last_row_and_zero_rates(settle):
    file, lender = settle("absee_auto_monthly.csv.gz")
    loans = lc.read_loans(file, lender=lender).loans
    last_rows = pd.read_csv(file).sort_values("reportingPeriodEndingDate").groupby(["assetNumber", "shelf"]).last()
    last_rows = last_rows[last_rows["originalInterestRatePercentage"] <= 0.5]
    assert sorted(loans["id"]) == sorted(last_rows.index.get_level_values("assetNumber"))
    assert (loans["int_rate"] == 0).sum() == 24
    assert (loans["loan_status"] == CHARGED_OFF).sum() == (last_rows["zeroBalanceCode"] == 4).sum()


def test_freddie_counts_terms_over_the_limit(settle):
    file, lender = settle("freddie_mortgages.csv.gz")
    report = lc.read_loans(file, lender=lender).files[0]
    assert (report.loans, report.rows_left_out) == (22, {"a term over the limit of 120 months": 978})
    assert list(report.balances_left_out.values()) == [196_069_000]


def test_remaining_term_gives_the_age(tmp_path):
    book = read_proposed(make_pool(Orig_Term=36, Rem_Term=30 - np.arange(12)), tmp_path)
    assert list(book.loans["age"]) == list(range(6, 18))
    with pytest.raises(lc.InputError, match="Rem Term often exceeds the term"):
        lc.read_loans(tmp_path / "loans.csv", lender=corrections.set_unit(book.lender, "remaining_term", "years"))


@pytest.mark.parametrize("dates", [{}, {"Issue_Date": ["2023-01-15", "2024-03-15"] * 6}], ids=["undated", "dated"])
def test_remaining_term_alone_sets_the_cash_flows(dates, bundle, tmp_path):
    pool = make_pool(Original_Amount=9000, Remaining_Months=[2, "Late", 0, 1] * 3, **dates)
    book = read_proposed(pool, tmp_path)
    valuation = lc.value(bundle, book, 0.1, other_lender=True)
    assert list(valuation.portfolio.forecast.position.remaining_term) == [2, 1, 1, 1] * 3
    assert valuation.balance == approx(pool["Balance"].sum())


def test_short_terms_are_read_and_long_ones_counted(tmp_path):
    book = read_proposed(make_pool(Term_Months=[1, 2, 240, 360, 360, 360] * 2, Loan_Age=0), tmp_path)
    assert list(book.loans["term"]) == [1, 2, 1, 2]
    assert book.warnings[-1].endswith("8 rows: a term over the limit of 120 months. Their balance is $4,522.00.")
    with pytest.raises(lc.InputError, match=r"12 rows, with a balance of 6,663\.00, .* limit of 120 months"):
        read_proposed(make_pool(Term=360, Loan_Age=5), tmp_path)


def test_term_from_days_or_maturity(tmp_path):
    assert set(read_proposed(make_pool(Term_Days=[14, 30, 61] * 4, Loan_Age=0), tmp_path).loans["term"]) == {1, 2}
    pool = make_pool(Issue_Date="2024-01-15", Maturity_Date="2029-01-15", Report_Date="2024-06-30")
    assert set(read_proposed(pool, tmp_path).loans["term"]) == {60}


def test_status_from_days_past_due_and_default_date(tmp_path):
    pool = make_pool(4, Term=36, Loan_Age=9, DPD=[0, 20, 45, 200], Default_Date=[None, None, None, "2024-02-01"])
    assert list(read_proposed(pool, tmp_path).loans["loan_status"]) == [CURRENT, LATE, VERY_LATE, CHARGED_OFF]
    pool |= {"Status": ["Repaid", "Late", "Late", "Late"], "Balance": [0, 5.5, 5.5, 5.5], "Default Date": "2024-02-01"}
    assert list(read_proposed(pool, tmp_path).loans["loan_status"]) == [PAID, *[CHARGED_OFF] * 3]


def test_monthly_rows_of_notes_are_not_summed(tmp_path):
    pool = pd.DataFrame(make_pool(Term=36, My_Investment=700.0, Issue_Date="2024-01-15", Report_Date="2024-05-31"))
    latest = pool.assign(**{"Report Date": "2024-06-30", "Balance": pool["Balance"] - 20})
    assert list(read_proposed(pd.concat([pool, latest]), tmp_path).loans["out_prncp"]) == list(latest["Balance"])


@pytest.mark.parametrize(
    ("columns", "currency"),
    [({}, "USD"), ({"Loan_Amount": "£900"}, "GBP"), ({"Loan_Amount_(EUR)": 900}, "EUR"), ({"CCY": "sek"}, "SEK")],
)
def test_currency_is_proposed(columns, currency, tmp_path):
    assert read_proposed(make_pool(Term=36, Loan_Age=9, **columns), tmp_path).lender.currency == currency


def test_other_currencies_are_left_out(tmp_path):
    book = read_proposed(make_pool(Term=36, Loan_Age=9, Currency=["EUR", "EUR", "KZT"] * 4), tmp_path)
    report = book.files[0]
    assert (report.rows_left_out, report.balances_left_out) == ({"a currency other than EUR": 4}, {})
    with pytest.raises(lc.InputError, match="ISO 4217"):
        lc.save_mapping(structs.replace(book.lender, currency="euro"))


def test_high_rates_need_no_installment(tmp_path):
    book = read_proposed(make_pool(Term=36, Loan_Age=9) | {"Interest Rate": [0, 20, 30, 150] * 3}, tmp_path)
    assert sorted(set(book.loans["int_rate"])) == [0, 0.2, 0.3, 1.5]
