"""Parsing LendingClub's real files."""

from dataclasses import replace

import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.loans.maturity import has_return, is_observed
from lcmodels.loans.summary import build_overview

LOAN_COUNTS = {
    "history/LoanStats3a.csv.zip": 34_980,
    "history/accepted_2012_2018.csv.gz": 6_826,
    "history/accepted_2015-12.csv.gz": 2_753,
    "history/loan_145_columns.csv": 2_065,
    "dialects/loan_74_columns_2016.csv": 1_000,
    "dialects/loanstats_2016Q1.parquet": 1_000,
    "dialects/loan_status_2020Q3.xlsx": 499,
    "dialects/excel_month_first.csv": 6,
    "dialects/excel_year_first_blank_rows.csv": 3_749,
    "dialects/all_current.csv": 100,
    "dialects/finished_only.csv": 1_000,
    "dialects/ended_by_2015-07.csv.gz": 5_000,
    "listings/browseNotes_2012-11.csv": 623,
    "listings/InFunding2StatsNew_2013-06-15.csv": 276,
    "listings/browseNotes_2017-12.csv": 267,
    "listings/api_2015-08.json": 155,
    "listings/api_2015-12_bare_array.json": 856,
    "listings/api_2019-03.csv": 9,  # of ten rows, two share an id
    "listings/resaved_by_r_2018-06.csv": 131,
}


@pytest.mark.parametrize("name", LOAN_COUNTS)
def test_loan_count_and_scores(data_directory, starter, name):
    book = lc.read_loans(data_directory / name)
    assert (book.kind, len(book.loans)) == ("listing" if name.startswith("listings") else "history", LOAN_COUNTS[name])
    assert book.loans["int_rate"].between(0.02, 0.31).all()
    if book.kind == "listing":
        table = lc.rank(starter, book).table
        assert 0.05 < table["default_probability"].mean() < 0.3
        assert 0 < table["expected_return"].mean() < 0.12


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dialects/shifted_columns.csv", "shifted"),
        ("dialects/all_current.csv", "nothing has finished"),
        ("dialects/ended_by_2015-07.csv.gz", "cut down to finished loans"),
        ("listings/holdings_notes_ext.csv", "holdings"),
        ("other/declined_applications.csv", "declined applications"),
        ("other/home_credit.tsv", "target column"),
    ],
)
def test_unusable_file_is_refused(data_directory, name, message):
    with pytest.raises(lc.InputError, match=message):
        lc.train(lc.read_loans(data_directory / name))


def test_early_history_return(data_directory):
    overview = build_overview(lc.read_loans(data_directory / "history/LoanStats3a.csv.zip"))
    assert overview["standing"]["matured"] == 32_231
    assert overview["annualized_return"] == approx(0.0615, abs=1e-4)


def test_finished_only_files_use_matured_vintages(data_directory):
    assert (
        build_overview(lc.read_loans(data_directory / "dialects/ended_by_2015-07.csv.gz"))["annualized_return"] is None
    )
    loans = lc.read_loans(data_directory / "dialects/finished_only.csv").loans
    assert 0 < is_observed(loans).sum() == has_return(loans).sum() < 1_000


@pytest.mark.parametrize(
    ("copy_name", "source_name"),
    [("excel_month_first.csv", "accepted_2015-12.csv.gz"), ("loan_status_2020Q3.xlsx", "LoanStats3a.csv.zip")],
)
def test_resaved_loan_has_same_score(data_directory, starter, copy_name, source_name):
    files = [data_directory / "dialects" / copy_name, data_directory / "history" / source_name]
    books = [lc.read_listings(file, starter) for file in files]
    shared_columns = books[0].loans.columns.intersection(books[1].loans.columns)  # the workbook lacks three
    copy_scores, source_scores = (
        lc.rank(starter, replace(book, loans=book.loans[shared_columns])).table.set_index("id") for book in books
    )
    differences = (copy_scores["expected_return"] - source_scores["expected_return"]).dropna().abs()
    assert lc.read_loans(files).duplicate_count == len(differences) > 0.8 * len(copy_scores)
    assert differences.max() < 1e-5


def test_held_id_count(data_directory):
    assert 100 < len(lc.held_ids(data_directory / "listings/holdings_notes_ext.csv")) <= 120
