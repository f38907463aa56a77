"""Parsing listings, and flagging loans whose fields contradict each other."""

import pytest

import lcmodels as lc
from samples import make_loan_frame, read_csv_as_text, score_in_file_order, write_csv


@pytest.mark.parametrize(
    ("changes", "dropped_columns", "message"),
    [
        ({"int_rate": "41.5"}, [], "instalment does not follow"),
        ({"loan_amnt": "39975"}, [], "instalment does not follow"),
        ({"int_rate": "41.5"}, ["installment"], "far from that of its grade"),
        ({"int_rate": "41.5"}, ["installment", "sub_grade"], "far from that of its grade"),
        ({"annual_inc": "75", "annual_inc_joint": None}, [], "income is less"),
        ({"fico_range_low": "850", "fico_range_high": "700"}, [], "runs backwards"),
    ],
)
def test_contradiction_is_flagged(changes, dropped_columns, message):
    table = make_loan_frame(200, listing=True)
    table.loc[7, list(changes)] = list(changes.values())
    contradictions = lc.read_loans(table.drop(columns=dropped_columns)).loans["contradiction"].dropna()
    assert list(contradictions.index) == [7]
    assert message in contradictions[7]


def test_real_listings_have_no_false_positives(data_directory):
    books = {path.name: lc.read_loans(path) for path in (data_directory / "listings").iterdir()}
    counts = {
        name: book.loans["contradiction"].count() for name, book in books.items() if "contradiction" in book.loans
    }
    assert counts == {"api_2019-03.csv": 1}  # a row that its owner edited
    assert [name for name, book in books.items() if book.is_issued] == ["holdings_notes_ext.csv"]


def test_history_read_as_listing_is_issued(starter, history_file, listing_file):
    history = lc.read_listings(history_file, starter)
    assert (history.kind, history.is_issued) == ("listing", True)
    assert not lc.read_listings(listing_file, starter).is_issued


def test_listing_status_is_not_an_outcome():
    book = lc.read_loans(make_loan_frame(20, listing=True).assign(Status="In Funding"))
    assert (book.kind, book.is_issued, len(book.loans)) == ("listing", False, 20)


def test_grade_is_required_only_if_model_uses_it(starter):
    history, listing = (make_loan_frame(*size).drop(columns=["grade", "sub_grade"]) for size in [(2500,), (20, True)])
    model = lc.train(lc.read_loans(history), lc.Settings(models=("logistic",)))
    assert len(lc.rank(model, lc.read_listings(listing, model)).table) == 20
    with pytest.raises(lc.InputError, match="no values for grade"):
        lc.rank(starter, lc.read_listings(listing, starter))


@pytest.mark.parametrize("column_name", ["dti", "pub_rec_bankruptcies", "home_ownership", "earliest_cr_line"])
def test_lone_row_with_blank_cell_scores_as_in_whole_file(bundle, listing_file, column_name, tmp_path):
    rows = read_csv_as_text(listing_file)
    rows.loc[0, column_name] = ""
    expected = score_in_file_order(bundle, write_csv(rows, tmp_path, "whole.csv"))[0]
    lone_file = write_csv(rows.head(1), tmp_path, "lone.csv")
    assert column_name in lc.read_listings(lone_file, bundle).loans
    assert score_in_file_order(bundle, lone_file)[0] == pytest.approx(expected, abs=1e-6)
