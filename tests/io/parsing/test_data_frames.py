"""Reading a data frame is equivalent to reading its CSV."""

import pandas as pd
import polars as pl
import pytest

import lcmodels as lc
from lcmodels.reading import as_book
from samples import make_loan_frame, write_csv

DATE_COLUMNS = ["issue_d", "earliest_cr_line", "last_pymnt_d", "last_credit_pull_d"]


def convert_dates(frame, convert):
    return frame.assign(**{name: convert(pd.to_datetime(frame[name], format="%b-%Y")) for name in DATE_COLUMNS})


CONVERTERS = {
    "as read": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype(dict.fromkeys(["grade", "term", "loan_amnt", "issue_d"], "category")),
    "dates": lambda frame: convert_dates(frame, lambda dates: dates),
    "zoned": lambda frame: convert_dates(frame, lambda dates: dates.dt.tz_localize("Asia/Tokyo")),
    "periods": lambda frame: convert_dates(frame, lambda dates: dates.dt.to_period("M")),
    "indexed": lambda frame: frame.set_index(["id", "grade"]),
    "duplicate index": lambda frame: frame.set_axis([7] * len(frame)),
    "float32": lambda frame: frame.astype({"int_rate": "float32", "dti": "float32"}),
    "polars": pl.from_pandas,
    "polars dates": lambda frame: pl.from_pandas(convert_dates(frame, lambda dates: dates)).cast({"issue_d": pl.Date}),
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "two": lambda frame: [frame[:30], pl.from_pandas(frame[30:])],
}


@pytest.mark.slow
@pytest.mark.parametrize("variant", CONVERTERS)
def test_history_frame_matches_csv(tmp_path, variant):
    path = write_csv(make_loan_frame(250), tmp_path)
    frame = pd.read_csv(path)
    original = frame.copy()
    loans = lc.read_loans(CONVERTERS[variant](frame)).loans
    expected = lc.read_loans(
        [write_csv(frame[:30], tmp_path, "a"), write_csv(frame[30:], tmp_path, "b")] if variant == "two" else path
    )
    pd.testing.assert_frame_equal(loans, expected.loans, check_exact=True)
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_labelled_frame_matches_csv(tmp_path, convert):
    frame = pd.DataFrame(
        {
            "owner": [True, False, True, True] * 10,
            "kind": pd.Categorical(["a", "", None, "None"] * 10),
            "age": pd.array([31, None, 45, 52] * 10, "Int64"),
            "ratio": pd.array([0.1, 0.7, None, 1e-7] * 10, "float32"),
            "bad": [True, False, False, False, False] * 8,
        }
    )
    loans, expected = (lc.read_loans(variant, "bad").loans for variant in (convert(frame), write_csv(frame, tmp_path)))
    pd.testing.assert_frame_equal(loans, expected, check_exact=True)


def test_frame_is_validated():
    frame = make_loan_frame(50)
    frame.loc[3, "annual_inc"] = "lots"
    assert "'lots' in row 5, column annual_inc" in lc.read_loans(frame).warnings[0]
    with pytest.raises(lc.InputError, match="addr_state is mostly unreadable"):
        lc.read_loans(frame.assign(addr_state=12.5))


def test_listing_excludes_outcome_columns(starter, book):
    assert "loan_status" not in lc.read_listings(make_loan_frame(20), starter).loans
    assert as_book(book, starter, to_rank=True) is book


def test_invalid_source_is_rejected(book, listing):
    for source, message in [
        (book.loans, "own loans"),
        (listing.loans, "own loans"),
        (pd.DataFrame(), "empty"),
        (7, "int"),
    ]:
        with pytest.raises(lc.InputError, match=message):
            lc.read_loans(source)
