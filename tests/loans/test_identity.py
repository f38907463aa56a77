"""Duplicate detection and the ids of held loans."""

import pandas as pd
import polars as pl
import pytest

import lcmodels as lc
from samples import make_loan_frame, write_csv


def renumber_ids(table):
    return table.assign(id=range(1, len(table) + 1))


@pytest.mark.parametrize("overlap", [0, 50])
def test_row_number_ids_do_not_merge_distinct_loans(tmp_path, overlap):
    loans = make_loan_frame(2_000)
    parts = {"a.csv": loans[: 1_000 + overlap], "b.csv": loans[1_000:]}
    book = lc.read_loans([write_csv(renumber_ids(part), tmp_path, name) for name, part in parts.items()])
    assert (len(book.loans), book.duplicate_count) == (2_000, overlap)


def test_corrected_column_is_still_a_duplicate(tmp_path):
    loans = make_loan_frame(100)
    later = loans.assign(annual_inc=loans["annual_inc"].mask(loans.index < 5, "123456"))
    assert (
        lc.read_loans([write_csv(loans, tmp_path, "a.csv"), write_csv(later, tmp_path, "b.csv")]).duplicate_count == 100
    )


@pytest.mark.parametrize("column_name", ["LoanId", "id", "loan_number", "listing_number"])
def test_held_ids_from_file_frame_or_list(tmp_path, column_name):
    held = pd.DataFrame({column_name: [126123456, 126123457, None], "Invested": 25})
    path = write_csv(held, tmp_path)
    sources = [
        path,
        str(path),
        held,
        held.set_index(column_name),
        pl.from_pandas(held),
        held[column_name],
        [126123456, "126123457"],
    ]
    for source in sources:
        assert lc.held_ids(source) == {"126123456", "126123457"}


def test_prosper_notes_use_listing_number():
    assert lc.held_ids(pd.DataFrame({"loan_number": [71001], "listing_number": [9001234]})) == {"9001234"}


@pytest.mark.parametrize("ids", [["1.26E+08", "1.27E+08"], ["1,26E+08", "99123456"], [1.26e8, 1.27e8]])
def test_rounded_ids_are_rejected(tmp_path, ids):
    with pytest.raises(lc.InputError, match=r"rounded.*format the ids as text"):
        lc.held_ids(write_csv(pd.DataFrame({"LoanId": ids, "Invested": 25}), tmp_path))


def test_order_with_row_number_ids_is_rejected():
    order = pd.DataFrame({"rank": range(1, 41), "id": range(3, 283, 7)})
    with pytest.raises(lc.InputError, match="only row numbers"):
        lc.held_ids(order)
    assert len(lc.held_ids(order.assign(id=order["id"] + 1_000))) == 40
