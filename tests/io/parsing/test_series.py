"""Several tapes of one pool are read as a series, and other combinations of files as one book."""

import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.loans.dates import format_month
from lcmodels.loans.tapes import get_tape, select_tape, validate_series
from samples import write_csv
from tape_samples import LOAN_COUNT, make_tape

JULY, AUGUST, SEPTEMBER = make_tape(6), make_tape(7), make_tape(8)


def read_tapes(directory, *tapes):
    return lc.read_loans([write_csv(tape, directory, f"{name}.csv") for name, tape in zip("abc", tapes, strict=False)])


def get_months(book):
    return [format_month(month) for month in book.series.months]


@pytest.mark.parametrize(
    "tapes",
    [
        [SEPTEMBER, JULY, AUGUST],
        [pd.concat([JULY, AUGUST, SEPTEMBER]).sample(frac=1, random_state=0)],
        [SEPTEMBER, pd.concat([JULY, AUGUST])],
    ],
)
def test_files_and_monthly_rows_give_the_same_tapes(tapes, tmp_path):
    book = read_tapes(tmp_path, *tapes)
    assert (get_months(book), book.warnings) == (["2018-07", "2018-08", "2018-09"], [])
    assert select_tape(book).loans["out_prncp"].tolist() == pytest.approx(SEPTEMBER["balance"].tolist())
    assert select_tape(book, "2018-08").loans["out_prncp"].tolist() == pytest.approx(AUGUST["balance"].tolist())
    assert read_tapes(tmp_path, *tapes).series.rows.equals(book.series.rows)


def test_latest_tape_reports_missing_loan_and_keeps_closed_one(tmp_path):
    july = JULY.assign(status=["Paid", *["Current"] * (LOAN_COUNT - 1)])
    latest = select_tape(read_tapes(tmp_path, july, AUGUST[2:]))
    assert sorted(latest.loans["id"]) == ["L0", "L2", "L3", "L4", "L5", "L6", "L7"]
    assert latest.warnings == [
        "b.csv: it lacks 1 loan that an earlier tape had open, owing $3,086 (L1). Missing loans are not valued, and "
        "not taken as repaid."
    ]


@pytest.mark.parametrize("second_part", [JULY[4:], AUGUST[4:], AUGUST[3:]])
def test_parts_of_one_book_combine(second_part, tmp_path):
    book = read_tapes(tmp_path, JULY[:4], second_part)
    assert (book.series, len(select_tape(book))) == (None, LOAN_COUNT)


def test_each_month_can_come_in_parts(tmp_path):
    book = read_tapes(tmp_path, AUGUST[:4], JULY, AUGUST[4:])
    assert (get_months(book), len(select_tape(book)), select_tape(book).warnings) == (["2018-07", "2018-08"], 8, [])


def test_notes_of_two_accounts_are_summed_across_dates(tmp_path):
    names = {"balance": "PrincipalRemaining", "rate": "InterestRate"}
    first, second = (tape.rename(columns=names).assign(issue_d="2018-01", Invested=3600) for tape in (JULY, AUGUST))
    book = read_tapes(tmp_path, first.assign(NoteId=range(8)), second.assign(NoteId=range(8, 16)))
    assert book.series is None
    assert book.loans["out_prncp"].tolist() == pytest.approx((JULY["balance"] + AUGUST["balance"]).tolist())


def test_undated_tapes_are_ordered_by_age(tmp_path):
    book = read_tapes(tmp_path, JULY.drop(columns="as_of"), SEPTEMBER.drop(columns="as_of"))
    assert (book.series.months, book.series.is_dated) == ([-2, 0], False)
    assert select_tape(book).loans["age"].tolist() == [8] * LOAN_COUNT


def test_undated_monthly_rows_are_not_summed_as_notes(tmp_path):
    with pytest.raises(lc.InputError, match=r"most loans at several ages.*as_of"):
        read_tapes(tmp_path, pd.concat([JULY, AUGUST]).drop(columns="as_of"))


def test_loan_with_extended_term_keeps_its_key(tmp_path):
    book = read_tapes(tmp_path, JULY, AUGUST.assign(term=[48, *[36] * (LOAN_COUNT - 1)]))
    first, second = (get_tape(book, book.series, month) for month in book.series.months)
    assert (first.keys.tolist(), len(book)) == (second.keys.tolist(), LOAN_COUNT)


def test_selection_from_book_selects_from_every_tape(tmp_path):
    book = read_tapes(tmp_path, JULY, AUGUST)[:3]
    assert select_tape(book, "2018-07").loans["id"].tolist() == ["L0", "L1", "L2"]


def test_first_closed_loan_does_not_change_the_kind(tmp_path):
    def convert(tape):
        names = {"balance": "out_prncp", "rate": "int_rate", "status": "loan_status"}
        return tape.rename(columns=names).drop(columns="age").assign(loan_amnt=3600, issue_d="Jan-2018")

    august = AUGUST.assign(status=["Fully Paid", *["Current"] * (LOAN_COUNT - 1)])
    assert get_months(read_tapes(tmp_path, convert(JULY), convert(august))) == ["2018-07", "2018-08"]


@pytest.mark.parametrize(
    ("tapes", "message"),
    [
        ([JULY], r"a.csv is one tape, as of 2018-07"),
        ([JULY, JULY.assign(balance=3000)], r"a.csv, b.csv have the same date, 2018-07"),
        ([JULY, AUGUST, AUGUST.assign(status="Late (16-30 days)")], r"c.csv has the same date \(2018-08\) as b.csv"),
        ([JULY.drop(columns="id"), AUGUST.drop(columns="id")], r"no loan ids in a.csv, b.csv"),
        ([JULY, AUGUST.drop(columns="id")], r"no loan ids in b.csv,"),
        ([JULY, AUGUST.assign(id=range(8))], r"a.csv, b.csv have few or no loans in common"),
        ([JULY, AUGUST.assign(term=60, rate=20.0)], r"different pools"),
        ([JULY, AUGUST, SEPTEMBER.assign(id=range(8))], r"b.csv \(2018-08\) and c.csv \(2018-09\) have few or no"),
        ([JULY.drop(columns="as_of"), AUGUST], r"no date in a.csv"),
    ],
)
def test_invalid_series_names_the_cause(tapes, message, tmp_path):
    with pytest.raises(lc.InputError, match=message):
        validate_series(read_tapes(tmp_path, *tapes))


def test_valuation_is_warned_of_conflicting_and_unmatched_tapes(tmp_path):
    assert read_tapes(tmp_path, JULY, JULY.assign(balance=3000)).warnings[0] == (
        "b.csv: it has the same date (2018-07) as a.csv, but another balance or status for 8 loans. The rows of a.csv "
        "are used."
    )
    (warning,) = read_tapes(tmp_path, JULY.drop(columns="id"), AUGUST.drop(columns="id")).warnings
    assert warning.startswith("a.csv: it has no loan ids, so it cannot be matched with b.csv")
