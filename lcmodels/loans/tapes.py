"""Selecting one date's tape from a book that holds several tapes of a pool."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_money, format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.dates import format_month, get_current_month, parse_month_argument
from lcmodels.loans.payments import get_balances, is_open
from lcmodels.loans.tape_series import TapeSeries


class Tape(NamedTuple):
    """The loans of a pool as reported in one month."""

    month: int  # An undated series is taken to end in the current month.
    book: Book
    keys: Array  # One integer per loan, which is the same in every tape.


def select_tape(book: Book, as_of: str | None = None) -> Book:
    """Return the tape of the month as_of or, without such a tape, the latest. A book of one date is returned as it is.

    The latest tape includes the loans that closed in an earlier one. An open loan that it lacks is left out, with a
    warning.
    """
    if (series := book.series) is None:
        return book
    if as_of and series.is_dated and (month := parse_month_argument(str(as_of))) in series.superseded_months:
        return get_tape(book, series, month).book
    superseded_rows = series.rows["row"][series.rows["month"].isin(series.superseded_months)]
    is_missing = is_open(book.loans) & book.loans["row"].isin(superseded_rows).to_numpy()
    latest_months = [month for month in series.months if month not in series.superseded_months]
    latest = _make_tape_book(book, series, book.loans[~is_missing], latest_months)
    if is_missing.any():
        report = max(latest.files, key=lambda file: file.snapshot or "")
        report.warnings = [*report.warnings, _describe_missing_loans(book.loans[is_missing], book.lender.currency)]
    return latest


def get_tape(book: Book, series: TapeSeries, month: int) -> Tape:
    """Return the tape of one of series.months, with only the loans that book has."""
    rows = series.rows[(series.rows["month"] == month) & series.rows["loan"].isin(book.loans["row"])]
    loans = pd.concat([frame[frame["row"].isin(rows["row"])] for frame in (series.earlier_loans, book.loans)])
    tape_book = _make_tape_book(book, series, loans.sort_values("row"), [month])
    keys = rows.set_index("row")["loan"].loc[tape_book.loans["row"]].to_numpy()
    return Tape(month if series.is_dated else get_current_month() + month, tape_book, keys)


def validate_series(book: Book) -> TapeSeries:
    """Return the book's series. Raise InputError unless it has several tapes of one pool, with ids, that agree."""
    series, names = book.series, format_truncated_list(book.file_names)
    if (series or len(book.files) > 1) and (file_names := [file.name for file in book.files if not file.has_ids]):
        raise InputError(
            f"There are no loan ids in {format_truncated_list(file_names)}, so loans cannot be followed from one tape "
            "to the next. Export each tape with its id column."
        )
    if series is None:
        raise InputError(_describe_missing_series(book, names))
    if series.conflicts:
        raise InputError(f"{series.conflicts[0]} Monitoring takes one tape a month: leave out one of the two.")
    if series.unrelated_months:
        index = series.months.index(series.unrelated_months[0])
        first, second = (get_tape(book, series, month) for month in series.months[index : index + 2])
        raise InputError(_describe_different_pools(f"{_describe_tape(first)} and {_describe_tape(second)}"))
    return series


def _make_tape_book(book: Book, series: TapeSeries, loans: pd.DataFrame, months: list[int]) -> Book:
    """Return a book of loans, with the columns that the tapes of months have, and the files that loans are from."""
    columns = {"id", *(name for month in months for name in series.columns_by_month[month])}
    tape = replace(book, loans=loans[[name for name in loans if name in columns]], series=None)[:]
    snapshot = format_month(months[-1]) if series.is_dated else None
    files = [
        structs.replace(file, snapshot=file.snapshot and snapshot and min(file.snapshot, snapshot))
        for file in tape.files
        if file.loans
    ]
    return replace(tape, files=files or tape.files, duplicate_count=book.repeated_count, paths=book.paths)


def _describe_missing_loans(loans: pd.DataFrame, currency: str) -> str:
    has_balances = "out_prncp" in loans or {"int_rate", "term"} <= set(loans)
    balance = format_money(np.nansum(get_balances(loans)) if has_balances else np.nan, currency)
    ids = loans["id"].dropna().tolist() if "id" in loans else []
    return (
        f"it lacks {format_count(len(loans), 'loan')} that an earlier tape had open, owing {balance}"
        + (f" ({format_truncated_list(ids, 3)})" if ids else "")
        + ". Missing loans are not valued, and not taken as repaid."
    )


def _describe_missing_series(book: Book, names: str) -> str:
    """Return why the files of book are not successive tapes of one pool."""
    snapshots = {file.snapshot for file in book.files}
    date_hint = "a column as_of with the report date"
    if len(book.files) == 1:
        date = f", as of {book.files[0].snapshot}" if book.files[0].snapshot else ""
        return (
            f"{names} is one tape{date}, and monitoring compares two or more. Add the pool's tape of another month, "
            f"or use a file with a row per loan and month and {date_hint}."
        )
    if None in snapshots and (len(snapshots) > 1 or book.duplicate_count):
        undated_names = format_truncated_list([file.name for file in book.files if not file.snapshot])
        return (
            f"There is no date in {undated_names}, and the loans' ages do not show which tape is the later. "
            f"Give each tape {date_hint}."
        )
    if len(snapshots) == 1 and None not in snapshots:
        return (
            f"The tapes {names} have the same date, {snapshots.pop()}, and monitoring compares different months. "
            f"Add the pool's tape of another month or, if that date is wrong, give each tape {date_hint}."
        )
    return _describe_different_pools(names)


def _describe_tape(tape: Tape) -> str:
    return f"{format_truncated_list(tape.book.file_names)} ({format_month(tape.month)})"


def _describe_different_pools(names: str) -> str:
    return (
        f"The tapes {names} have few or no loans in common, so they are of different pools. Give tapes of one pool, "
        "in which each loan keeps its id."
    )
