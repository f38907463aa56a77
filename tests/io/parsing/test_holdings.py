"""Parsing holdings: files of notes and bare tapes."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.datasets.simulator import simulate_batches
from lcmodels.loans.summary import build_overview, summarize_book
from samples import write_csv

NOTES = pd.DataFrame(
    {
        "LoanId": [7, 7, 8, 9],
        "NoteId": [1, 2, 3, 4],
        "Invested": [25, 50, 100, 25],
        "InterestRate": "12%",
        "Grade": ["B4", "B4", "C1", "A2"],
        "Term": 36,
        "PrincipalRemaining": [17.64, 35.28, 0, 25],
        "PaymentsReceivedToDate": [9.96, 19.93, 20, 0],
        "Status": ["Current", "Current", "Charged Off", "In Review"],
        "Note Issue Date": ["01/20/2015", "01/20/2015", "03/20/2015", None],
    }
)
TAPE = pd.DataFrame(
    {"balance": [900, 4000], "rate": [0.09, 0.2], "term": [36, 60], "age": [30, 0], "grade": ["A", "E"]}
)


def test_notes_are_summed_by_loan():
    book = lc.read_loans(NOTES)
    assert (book.kind, book.duplicate_count) == ("holdings", 0)
    assert book.loans[["id", "sub_grade", "funded_amnt"]].to_numpy().tolist() == [["7", "B4", 75], ["8", "C1", 100]]
    assert book.loans["out_prncp"].tolist() == approx([52.92, 0])
    assert str(book.loans["snapshot"][0]) == "2016-01"  # twelve instalments of 83 cents on $25


def test_extended_notes_use_note_share():
    whole_loan = {"installment": 332.15, "out_prncp": 7055.84, "total_pymnt": 3985.8, "recoveries": [0, 0, 500, 0]}
    loans = lc.read_loans(NOTES.assign(**whole_loan)).loans
    assert loans["loan_amnt"].tolist() == [10_000, 10_000]
    assert loans[["out_prncp", "total_pymnt", "recoveries"]].to_numpy() == approx(
        np.array([[52.92, 29.89, 0], [0, 20, 5]])
    )


def test_duplicate_note_counts_once():
    book = lc.read_loans([NOTES, NOTES.assign(NoteId=[1, 12, 13, 14])])
    assert (book.loans["funded_amnt"].tolist(), book.duplicate_count) == ([125, 200], 1)


@pytest.mark.parametrize("lender", ["LendingClub", "Prosper"])
def test_simulated_notes_preserve_balance(lender):
    notes = next(simulate_batches(400, holdings=True, lender=lender)).rows.to_pandas()
    book = lc.read_loans(notes)
    is_open = notes.filter(regex="^Status|note_status_d").iloc[:, 0].str.contains("(?i)current|late|grace")
    balances = notes.filter(regex="PrincipalRemaining|principal_balance").iloc[:, 0].astype(float)[is_open]
    assert (book.kind, book.lender.name, book.loans["id"].is_unique) == ("holdings", lender, True)
    assert book.loans["out_prncp"].sum() == approx(balances.sum())
    assert summarize_book(book)["Term"]["dollars"].sum() == approx(balances.sum()) == build_overview(book)["dollars"]
    assert book.loans["loan_status"].str.startswith("Late").any()


def test_real_notes(data_directory):
    book = lc.read_loans(data_directory / "listings/holdings_notes_ext.csv")
    notes, loans = pd.read_csv(data_directory / "listings/holdings_notes_ext.csv"), book.loans
    assert (len(loans), book.files[0].snapshot) == (120, "2016-07")
    assert loans["out_prncp"].sum() == approx(notes["PrincipalRemaining"].sum())
    assert (loans["total_pymnt"] / loans["funded_amnt"] * loans["loan_amnt"]).to_numpy() == approx(
        notes["total_pymnt"], rel=0.01
    )


@pytest.mark.parametrize(
    "new_names",
    [
        {},
        {"balance": "Current Balance", "rate": "Interest Rate", "age": "Months on Book", "grade": "Rating"},
        {"balance": "out_prncp", "rate": "int_rate"},
    ],
)
def test_bare_tape_aliases(new_names):
    book = lc.read_loans(TAPE.rename(columns=new_names))
    rows = book.loans[["id", "out_prncp", "int_rate", "term", "age", "grade", "loan_status"]].to_numpy().tolist()
    assert (book.kind, book.lender.name) == ("holdings", "LendingClub")
    assert rows == [["1", 900, 0.09, 36, 30, "A", "Current"], ["2", 4000, 0.2, 60, 0, "E", "Current"]]


def test_same_date_rows_sum_and_later_date_replaces():
    tape = TAPE.assign(id=[71, 72], as_of="2019-06-30")
    book = lc.read_loans(pd.concat([tape, tape.assign(balance=[900, 50])]))
    assert (book.loans["out_prncp"].tolist(), book.duplicate_count) == ([900, 4050], 1)
    later = tape.assign(as_of="2019-07-31", age=[31, 1], balance=[750, 3950])
    assert lc.read_loans([tape, later]).loans["out_prncp"].tolist() == [750, 3950]


def test_bare_tape_optional_columns():
    assert lc.read_loans(TAPE.assign(status=["Current", "45 days late"])).loans["loan_status"][1] == "Late 31-120 days"
    assert lc.read_loans(TAPE.assign(dpd=[0, 20])).loans["loan_status"].tolist() == ["Current", "Late 16-30 days"]
    assert lc.read_loans(TAPE.assign(as_of="2019-06-30")).loans["issue_d"].astype(str).tolist() == [
        "2016-12",
        "2019-06",
    ]
    assert lc.read_loans(TAPE.assign(grade=["AA", "HR"])).lender.name == "Prosper"
    assert lc.read_loans(TAPE, lender="prosper").lender.name == "Prosper"
    assert "grade" not in lc.read_loans(TAPE.drop(columns="grade")).loans


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TAPE.assign(amount=[5000, 3000]), r"row 3 has a balance of \$4,000.00, above the amount lent, \$3,000.00"),
        (NOTES.assign(Invested=[25, 25, 100, 25]), "row 3 .* above the amount lent"),
        (TAPE.assign(delinquency_bucket=["0", "3"]), "make a mapping"),
        (TAPE.assign(age=[64, 47], term=36), "older than their term"),
    ],
)
def test_invalid_holdings_are_refused(table, message):
    with pytest.raises(lc.InputError, match=message):
        lc.read_loans(table)


def test_holdings_cannot_be_trained_on_or_ranked(starter, tmp_path):
    path = write_csv(NOTES, tmp_path)
    for operation in (
        lambda: lc.train(lc.read_loans(path)),
        lambda: lc.walk_forward(lc.read_loans(path)),
        lambda: lc.rank(starter, lc.read_loans(path)),
        lambda: lc.read_listings(path, starter),
    ):
        with pytest.raises(lc.InputError, match=r"holdings.* Value them"):
            operation()


def test_note_balance_with_whole_loan_amount_is_refused():
    tape = pd.DataFrame({"balance": [22.0, 21.0, 20.0], "rate": 12.0, "term": 36, "age": 6})
    assert len(lc.read_loans(tape.assign(amount=25)).loans) == 3
    with pytest.raises(lc.InputError, match="your shares"):
        lc.read_loans(tape.assign(amount=10_000))
