"""Recognizing successive tapes of one pool among the rows of a book's files.

`rows` are the files' rows, concatenated. A key is an integer that identifies a loan.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.io.parsing.notes import aggregate_by_loan
from lcmodels.loans.book import Book
from lcmodels.loans.dates import format_month, to_month_numbers
from lcmodels.loans.payments import is_open
from lcmodels.loans.tape_series import TapeSeries

_MIN_SHARED_SHARE = 0.5  # of the loans that two tapes of one pool could share; two samples of a history share few
_MIN_MONTHLY_ROW_SHARE = 0.2  # of a file's rows, whose loans have several dates, for it to hold several tapes
_MIN_TAPE_SIZE_RATIO = 0.1  # of a month's rows to the tapes before and after it; fewer are misdated rows


def split_tapes(rows: pd.DataFrame, books: list[Book], keys: Array) -> tuple[pd.DataFrame, TapeSeries, int] | None:
    """Return each loan's latest row, the series of tapes, and the count of superseded and duplicate rows.

    Returns None unless some tape has a later one of its pool. Warnings about tapes that disagree, or that cannot be
    matched, are added to the books' reports.
    """
    if (keys == np.arange(len(keys))).all():
        _warn_of_unmatched_tapes(books)
        return None
    file_indices = np.repeat(np.arange(len(books)), [len(book) for book in books])
    position_keys = _combine_with_note_ids(rows, keys)
    is_dated = any("snapshot" in book.loans for book in books)
    if is_dated:
        months = _date_by_snapshots(rows, file_indices, position_keys)
    else:
        months = _date_by_ages(rows, books, file_indices, position_keys)
    if months is None:
        return None
    conflicts = _report_conflicts(rows, books, file_indices, position_keys, months, is_dated)
    tape_months = np.unique(months).tolist()
    if len(tape_months) == 1:
        return None
    keys = _join_modified_loans(rows, keys, months)
    matcher = _PoolMatcher(rows, _combine_with_note_ids(rows, keys), months)
    superseded_months = [
        month
        for index, month in enumerate(tape_months)
        if any(matcher.is_same_pool(month, later_month) for later_month in tape_months[index + 1 :])
    ]
    if not superseded_months:
        return None

    is_holdings = books[0].kind == "holdings"
    loans, duplicate_count = _aggregate_notes(rows, months, file_indices) if is_holdings else (rows, 0)
    indices = np.searchsorted(rows["row"], loans["row"])
    table = pd.DataFrame({"row": loans["row"].to_numpy(), "month": months[indices], "loan": keys[indices]})
    table = table.drop_duplicates(["loan", "month"])
    latest_rows = table.sort_values("month", kind="stable").groupby("loan")["row"].last()
    table["loan"] = table["loan"].map(latest_rows)
    is_latest = table["row"] == table["loan"]
    duplicate_count += len(loans) - int(is_latest.sum())
    series = TapeSeries(
        earlier_loans=loans.iloc[table.index[~is_latest]].reset_index(drop=True),
        rows=table.reset_index(drop=True),
        columns_by_month={
            month: sorted({name for index in np.unique(file_indices[months == month]) for name in books[index].loans})
            for month in tape_months
        },
        superseded_months=superseded_months,
        unrelated_months=[first for first, second in pairwise(tape_months) if not matcher.is_same_pool(first, second)],
        conflicts=conflicts,
        is_dated=is_dated,
    )
    return loans.iloc[table.index[is_latest]].reset_index(drop=True), series, duplicate_count


class _PoolMatcher:
    """Decides whether the tapes of two months are of one pool."""

    def __init__(self, rows: pd.DataFrame, keys: Array, months: Array) -> None:
        self._keys, self._is_open = keys, is_open(rows)
        self._indices_by_month = pd.Series(months).groupby(months).indices
        self._issue_months = to_month_numbers(rows["issue_d"]) if "issue_d" in rows else np.full(len(rows), np.nan)

    def is_same_pool(self, month: int, later_month: int) -> bool:
        """Return whether most of the earlier tape's open loans, or of the later tape's older loans, are in both."""
        earlier, later = self._indices_by_month[month], self._indices_by_month[later_month]
        earlier = earlier[self._is_open[earlier]] if self._is_open[earlier].any() else earlier
        shared_count = np.isin(self._keys[earlier], self._keys[later]).sum()
        older_count = np.sum(~(self._issue_months[later] > month))
        return bool(shared_count >= max(_MIN_SHARED_SHARE * min(len(earlier), older_count), 1))


def _combine_with_note_ids(rows: pd.DataFrame, keys: Array) -> Array:
    """Return keys that also tell a loan's notes apart, since two accounts can each hold a note of it."""
    if "note_id" not in rows:
        return keys
    return rows.groupby([keys, rows["note_id"]], dropna=False, sort=False).ngroup().to_numpy()


def _date_by_snapshots(rows: pd.DataFrame, file_indices: Array, keys: Array) -> Array | None:
    """Return each row's tape month: its own snapshot in a file of several tapes, else its file's most common one."""
    snapshots, months = to_month_numbers(rows["snapshot"]), np.zeros(len(rows), dtype=int)
    for index in np.unique(file_indices):
        mask = file_indices == index
        file_snapshots = pd.Series(snapshots[mask])
        if file_snapshots.isna().all():
            return None
        by_loan = file_snapshots.groupby(keys[mask])
        if np.mean(by_loan.transform("max") > by_loan.transform("min")) >= _MIN_MONTHLY_ROW_SHARE:
            months[mask] = _round_up_to_tape_months(file_snapshots.fillna(file_snapshots.max()).to_numpy(int))
        else:
            months[mask] = file_snapshots.mode().max()
    return months


def _round_up_to_tape_months(snapshots: Array) -> Array:
    """Move the few rows that are dated between two tapes to the later one."""
    months, counts = np.unique_counts(snapshots)
    neighbor_sizes = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    tape_months = months[counts >= _MIN_TAPE_SIZE_RATIO * neighbor_sizes]
    return tape_months[np.searchsorted(tape_months, snapshots)]


def _date_by_ages(rows: pd.DataFrame, books: list[Book], file_indices: Array, keys: Array) -> Array | None:
    """Return each row's month relative to the latest file, from the ages of the open loans that the files share.

    Raises InputError if one file has most loans at several ages, since its rows cannot be assigned to tapes.
    """
    if "age" not in rows:
        return None
    ages, offsets = rows["age"].where(is_open(rows)), np.zeros(len(books), dtype=int)
    issue_offsets = pd.Series(dtype=float)  # By key, in months from the first file.
    for index, book in enumerate(books):
        by_loan = ages[file_indices == index].groupby(keys[file_indices == index])
        if np.mean(by_loan.max() > by_loan.min()) > 0.5:
            raise InputError(
                f"{book.file_names[0]} has most loans at several ages, as a row per loan and month does, but no report "
                "date. Add it as a column named as_of, or keep only the latest month's rows."
            )
        if index:
            if np.isnan(offset := (by_loan.max() + issue_offsets).dropna().median()):
                return None
            offsets[index] = round(offset)
        issue_offsets = issue_offsets.combine_first(offsets[index] - by_loan.max())
    return (offsets - offsets.max())[file_indices]


def _join_modified_loans(rows: pd.DataFrame, keys: Array, months: Array) -> Array:
    """Give one key to the rows of an id whose term or amount changed between tapes, unless most ids' did.

    An id that names two loans in one tape keeps both keys.
    """
    if "id" not in rows:
        return keys
    table = pd.DataFrame({"id": pd.factorize(rows["id"])[0], "month": months, "key": keys}).query("id >= 0")
    by_id = table.groupby("id")
    first_keys = by_id["key"].transform("min")
    changed = table[table["id"].isin(table["id"][table["key"] != first_keys])]
    if changed["id"].nunique() > np.sum(by_id.size() > 1) / 2:
        return keys
    is_shared = changed.groupby(["id", "month"])["key"].transform("nunique") > 1
    indices = changed.index[~changed["id"].isin(changed["id"][is_shared])]
    keys = keys.copy()
    keys[indices] = first_keys[indices]
    return keys


def _aggregate_notes(rows: pd.DataFrame, months: Array, file_indices: Array) -> tuple[pd.DataFrame, int]:
    """Return one row per loan and tape, with the loan's notes summed, and the number of duplicate rows dropped."""
    tapes = [
        aggregate_by_loan(tape.reset_index(drop=True), is_one_file=np.ptp(file_indices[tape.index]) == 0)
        for _, tape in rows.groupby(months)
    ]
    frames, duplicate_counts = zip(*tapes, strict=True)
    return pd.concat(frames).sort_values("row", ignore_index=True), sum(duplicate_counts)


def _report_conflicts(
    rows: pd.DataFrame, books: list[Book], file_indices: Array, keys: Array, months: Array, is_dated: bool
) -> list[str]:
    """Warn of rows of one loan and month that disagree. Return the messages about those that are in two files."""
    columns = rows.columns.intersection(["loan_status", "out_prncp", "total_pymnt"])
    table = pd.DataFrame({"key": keys, "month": months, "file": file_indices})
    table = table[table.duplicated(["key", "month"], keep=False)]
    table["first"] = table.index.to_series().groupby([table["key"], table["month"]]).transform("first")
    is_different = np.zeros(len(table), dtype=bool)
    for name in columns:
        values = (rows[name].cat.codes if name == "loan_status" else rows[name]).to_numpy(float)
        is_different |= np.abs(values[table.index] - values[table["first"]]) > 1  # Some exports drop the cents.
    table = table[is_different]
    messages = []
    for (first_index, index), pair in table.groupby([file_indices[table["first"]], "file"]):
        first, report, loans = books[first_index].files[0], books[index].files[0], pair["key"].nunique()
        if index != first_index:
            date = f"date ({format_month(pair['month'].max())})" if is_dated else "date"
            cause = f"the same {date} as {first.name}, but another balance or status for {format_count(loans, 'loan')}."
            report.warnings.append(f"it has {cause} The rows of {first.name} are used.")
            messages.append(f"{report.name} has {cause}")
        elif books[index].kind == "history":  # In holdings, such rows are a loan's notes.
            report.warnings.append(
                f"it has rows of one date that disagree for {format_count(loans, 'loan')}, and the first is used. If "
                "it has a row per loan and month, add the report date as a column named as_of."
            )
    return messages


def _warn_of_unmatched_tapes(books: list[Book]) -> None:
    """Warn if files of open loans have different dates and no ids, since they may be one pool counted twice."""
    reports = [book.files[0] for book in books if "id" not in book.loans and is_open(book.loans).any()]
    if len({report.snapshot for report in reports} - {None}) > 1:
        reports[0].warnings.append(
            f"it has no loan ids, so it cannot be matched with {format_truncated_list([r.name for r in reports[1:]])}, "
            "and the loans of all are counted. If they are tapes of one pool, use only the latest, or add the ids."
        )
