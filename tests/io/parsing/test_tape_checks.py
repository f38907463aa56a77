"""Tapes whose rates, terms, delinquency or amortization need more than the standard columns to be read correctly."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.loans.lenders.mapping_file import parse_lender
from lcmodels.loans.payments import get_funded_amounts
from lcmodels.loans.statuses import CURRENT, LATE, VERY_LATE
from lcmodels.loans.summary import build_overview
from lcmodels.loans.vintages import compute_vintage_totals
from lcmodels.portfolio.holdings import Portfolio

CASES = Path(__file__).parents[2] / "cases"
MAPPING = """format = 1
name = "Acme"
[servicing]
[columns]
loan_amnt = "Whole"
funded_amnt = "Mine"
out_prncp = "balance"
int_rate = "rate"
term = "term"
age = "age"
"""


def read_case(number):
    return pd.read_csv(next((CASES / "tapes").glob(f"{number}_*.csv")))


def make_tape(**columns):
    """Return 20 open loans without a status."""
    return pd.DataFrame({"balance": np.linspace(5000, 7000, 20), "rate": 12.0, "term": 36, "age": 12, **columns})


def make_delinquency(current, late, very_late):
    return [current] * 15 + [late] * 3 + [very_late] * 2


@pytest.mark.parametrize(("number", "expected_balance"), [("07", 158_196.30), ("08", 151_497.37)])
@pytest.mark.parametrize("rate_scale", [1, 0.01])
def test_outlying_rates_confirmed_by_instalment_are_valued(number, expected_balance, rate_scale, starter):
    tape = read_case(number)
    book = lc.read_loans(tape.assign(int_rate=tape["int_rate"] * rate_scale))
    portfolio = Portfolio.from_book(starter, book)
    assert (len(portfolio.loans), book.warnings) == (40, [])
    assert portfolio.balance == approx(expected_balance, abs=0.02)
    assert book.loans["int_rate"].tolist() == approx((tape["int_rate"] / 100).tolist())


@pytest.mark.parametrize("rate", [0, 0.12, 120])
def test_outlying_rate_contradicted_by_instalment_is_excluded(rate):
    tape = read_case("08")
    tape.loc[0, "int_rate"] = rate
    expected = {"an int_rate outside 0.5% to 50% that no installment column confirms": 1}
    assert lc.read_loans(tape).files[0].rows_left_out == expected


def test_last_payment_of_zero_rate_loan_is_inferred_from_total():
    loans = {"loan_amnt": 3600, "term": 36, "int_rate": 0.0, "installment": 100, "issue_d": "2015-01"}
    paid = {"total_pymnt": [500, 1200], "total_rec_prncp": [500, 1200], "total_rec_int": 0}
    book = lc.read_loans(pd.DataFrame({**loans, **paid, "loan_status": "Charged Off", "last_credit_pull_d": "2019-06"}))
    assert book.loans["last_pymnt_d"].astype(str).tolist() == ["2015-06", "2016-01"]


def test_terms_out_of_range_are_named():
    report = lc.read_loans(read_case("14")).files[0]
    assert (report.rows_left_out, report.bad_cell_count) == ({"a term outside 3 to 120 months": 3}, 0)


def test_book_that_paid_nothing_raises_no_warning():
    overview = build_overview(lc.read_loans(read_case("15")))
    assert (overview["annualized_return"], overview["cash_share"]) == (approx(-1), 1)


@pytest.mark.parametrize("dropped", [[], ["Amortization"], ["Amortization", "last_pymnt_d"]])
def test_interest_only_tape_is_refused(dropped):
    tape = read_case("12").drop(columns=dropped).assign(**{"as_of": "2024-06"} if len(dropped) == 2 else {})
    with pytest.raises(lc.InputError, match=r"interest-only.*Only level-payment"):
        lc.read_loans(tape)


@pytest.mark.parametrize(
    ("column_name", "level", "other"),
    [("Amortization", "Full", "Partial"), ("X7", "Annuity", "Bullet"), ("IO Flag", "N", "Y"), ("Balloon", 0, 2500)],
)
def test_declared_non_level_loans_are_excluded(column_name, level, other):
    tape = read_case("08").assign(**{column_name: [other] * 4 + [level] * 36})
    book = lc.read_loans(tape)
    assert book.files[0].rows_left_out == {f"interest-only or balloon payments, by the column {column_name}": 4}
    assert book.loans["id"].tolist() == tape["id"][4:].astype(str).tolist()


def test_undeclared_interest_only_loans_are_excluded():
    interest_only = read_case("12").drop(columns="Amortization").head(3).assign(id=[1, 2, 3])
    book = lc.read_loans(pd.concat([read_case("08").drop(columns="installment").query("int_rate > 0"), interest_only]))
    assert book.files[0].rows_left_out == {"interest-only payments, which have repaid no principal": 3}


@pytest.mark.parametrize("other_columns", [{}, {"status": "Active"}, {"loan_amnt": 9000, "id": range(20)}])
@pytest.mark.parametrize(
    ("column_name", "cells"),
    [
        ("Days Overdue", (0, 20, 75)),
        ("daysInArrears", (None, 30, 31)),
        ("DELINQUENT_DAYS", (-3, 16, 200)),
        ("Bucket", ("Current", "1-30", "90+")),
        ("Aging bucket", ("0", "16-30 days", ">60")),
        ("Delinquency Status", ("Current", "30 DPD", "31-60 DPD")),
    ],
)
def test_delinquency_column_is_read(column_name, cells, other_columns):
    book = lc.read_loans(make_tape(**other_columns, **{column_name: make_delinquency(*cells)}))
    assert book.loans["loan_status"].tolist() == make_delinquency(CURRENT, LATE, VERY_LATE)


@pytest.mark.parametrize("other_columns", [{}, {"status": "Active"}])
@pytest.mark.parametrize(
    ("column_name", "cells"),
    [
        ("Bucket", (0, 1, 3)),
        ("Stage", (1, 2, 3)),
        ("Months in arrears", (0, 1, 3)),
        ("Amount past due", (0, 210.5, 640)),
        ("Days since last payment", (12, 50, 100)),
        ("Verzug", ("keiner", "leicht", "schwer")),
        ("F12", (None, "x", "xx")),
        ("Comment", ("ok", "Late 16-30 days", "Late 31-120 days")),
    ],
)
def test_possible_delinquency_column_is_refused(column_name, cells, other_columns):
    with pytest.raises(lc.InputError, match=f"the column {column_name} .* may say which loans are late"):
        lc.read_loans(make_tape(**other_columns, **{column_name: make_delinquency(*cells)}))


def test_delinquency_after_the_sampled_rows_is_refused():
    tape = pd.concat([make_tape()] * 40).assign(id=range(800), Stage=[0] * 799 + [2])
    with pytest.raises(lc.InputError, match="the column Stage"):
        lc.read_loans(tape)


def test_unrelated_columns_are_accepted_and_named():
    tape = make_tape(Channel=make_delinquency("web", "shop", "phone"), Calculated=np.arange(20) / 7, Bucket2=0)
    book = lc.read_loans(tape)
    assert (book.loans["loan_status"] == CURRENT).all()
    assert "counts as current. Not read: Channel, Calculated" in " ".join(book.warnings)


def test_unreadable_days_past_due_is_not_current():
    book = lc.read_loans(make_tape(dpd=[*range(19), "legal"]))
    assert book.files[0].rows_left_out == {"no readable days_past_due": 1}


def test_mapping_must_not_ignore_delinquency():
    tape = make_tape(Whole=9000, Mine=9000, Bucket=make_delinquency("Current", "1-30", "90+"))
    with pytest.raises(lc.InputError, match="the column Bucket"):
        lc.read_loans(tape, lender=parse_lender(MAPPING + '[other_columns]\nBucket = "unused"', "acme.toml"))
    book = lc.read_loans(tape, lender=parse_lender(MAPPING + 'days_past_due = "Bucket"', "acme.toml"))
    assert book.loans["loan_status"].tolist() == make_delinquency(CURRENT, LATE, VERY_LATE)


@pytest.mark.parametrize(("column_name", "cell"), [("Invested", ""), ("Invested", "0"), ("PaymentsReceivedToDate", "")])
@pytest.mark.parametrize("has_second_note", [False, True])
def test_blank_note_figure_excludes_loan_from_return(column_name, cell, has_second_note, data_directory, starter):
    notes = pd.read_csv(data_directory / "listings/holdings_notes_ext.csv", dtype=str)
    if has_second_note:
        notes = pd.concat([notes, notes.head(1).assign(NoteId="1")], ignore_index=True)
    expected_balance = Portfolio.from_book(starter, lc.read_loans(notes)).balance
    other_loans = lc.read_loans(notes[notes["LoanId"] != notes["LoanId"][0]])
    notes.loc[0, column_name] = cell
    portfolio = Portfolio.from_book(starter, lc.read_loans(notes))
    assert portfolio.balance == approx(expected_balance)
    assert ("has no amount in 1 row, from row 2" in " ".join(portfolio.book.warnings)) == (column_name == "Invested")
    assert portfolio.returns_to_date[0] == approx(Portfolio.from_book(starter, other_loans).returns_to_date[0])
    assert portfolio.returns_to_date[0] == approx(0.087, abs=0.002)


@pytest.mark.parametrize(("whole_amount", "expected"), [(90_000, np.nan), (9000, 9000)])
def test_blank_funded_amount_is_filled_only_for_whole_loans(whole_amount, expected):
    tape = make_tape(Whole=whole_amount, Mine=[None] + [9000] * 19)
    book = lc.read_loans(tape, lender=parse_lender(MAPPING, "acme.toml"))
    assert get_funded_amounts(book.loans)[:2] == approx([expected, 9000], nan_ok=True)


def test_notes_without_balances_name_the_endpoint():
    with pytest.raises(lc.InputError, match="Fetch /detailednotes"):
        lc.read_loans(CASES / "downloads/09_lc_api_notes_plain.json")


def test_flat_cpr_is_charted_flat():
    curve = compute_vintage_totals(lc.read_loans(CASES / "downloads/08_flat_20_cpr.csv")).compute_curves()["cpr"]
    assert curve.loc[[12, 24, 30, 35]].to_numpy() == approx(0.2, abs=0.007)


def test_competing_cdr_and_cpr_are_charted_flat():
    default_hazard, prepay_hazard, live_count, outcomes = 1 - 0.7 ** (1 / 12), 1 - 0.6 ** (1 / 12), 20_000, []
    for age in range(1, 13):
        default_count = round(live_count * default_hazard)
        payoff_count = round((live_count - default_count) * (prepay_hazard if age < 12 else 1))
        outcomes += [("Charged Off", age - 1)] * default_count + [("Fully Paid", age)] * payoff_count
        live_count -= default_count + payoff_count
    statuses, ages = zip(*outcomes, strict=True)
    loans = {"loan_amnt": 1200, "term": 12, "int_rate": 12.0, "issue_d": "2015-01", "last_credit_pull_d": "2019-01"}
    history = pd.DataFrame({**loans, "id": range(len(ages)), "loan_status": statuses})
    history["last_pymnt_d"] = (np.datetime64("2015-01") + np.array(ages, "timedelta64[M]")).astype(str)
    history["total_pymnt"] = np.where(history["loan_status"] == "Fully Paid", 1250, np.array(ages) * 106.62)
    curves = compute_vintage_totals(lc.read_loans(history)).compute_curves()
    assert curves["cdr"].to_numpy() == approx(0.3, abs=0.002)
    assert curves["cpr"].to_numpy() == approx(0.4, abs=0.002)


@pytest.mark.parametrize("number", ["07", "08"])
def test_proposed_mapping_reads_outlying_rates_and_days_overdue(number, tmp_path):
    tape = read_case(number).drop(columns="loan_status").assign(**{"Days Overdue": make_delinquency(0, 20, 75) * 2})
    tape.to_csv(path := tmp_path / "tape.csv", index=False)
    book = lc.read_loans(path, lender=lc.propose_mapping(path).lender)
    assert book.loans["loan_status"].tolist() == make_delinquency(CURRENT, LATE, VERY_LATE) * 2
