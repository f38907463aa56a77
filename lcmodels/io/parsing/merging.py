"""Merging the books of several sheets into one."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count
from lcmodels.io.parsing.notes import aggregate_by_loan
from lcmodels.io.parsing.series import split_tapes
from lcmodels.loans.book import SCORE_PREFIX, Book, is_in_payment_holiday
from lcmodels.loans.columns import CUSTOM_PREFIX
from lcmodels.loans.identity import find_duplicate_rows, find_latest_rows, hash_rows
from lcmodels.loans.maturity import MATURITY_COLUMN


def merge_books(books: list[Book]) -> Book:
    """Merge books of one sheet each, which are modified. A duplicate loan is taken from its latest snapshot."""
    if any(book.kind == "holdings" for book in books):
        books = [_convert_to_holdings(book) for book in books]
    first = books[0]
    for book in books:
        _validate_compatible(first, book)
        if "hardship_flag" in book.loans and (holiday_count := is_in_payment_holiday(book.loans).sum()):
            note = f"{format_count(holiday_count, 'current loan')} in a payment holiday, not paying."
            book.files[0].notes.append(note)
    for previous, book in pairwise(books):  # row numbers continue from one file to the next
        book.files[0].rows_before = int(previous.loans["row"].to_numpy().max(initial=previous.files[0].rows_before))
        book.loans["row"] += book.files[0].rows_before
    loans = concat_frames([book.loans for book in books])
    _merge_scores(loans, books)
    series, latest_indices = None, find_latest_rows(loans) if first.kind != "table" else np.arange(len(loans))
    if first.kind in ("history", "holdings") and (tapes := split_tapes(loans, books, latest_indices)):
        loans, series, duplicate_count = tapes
    elif first.kind == "holdings":
        loans, duplicate_count = aggregate_by_loan(loans, is_one_file=len(books) == 1)
    else:
        is_duplicate = latest_indices != np.arange(len(loans))
        if duplicate_count := int(is_duplicate.sum()):
            loans = loans[~is_duplicate].reset_index(drop=True)
    return replace(
        first,
        loans=loans,
        files=[file for book in books for file in book.files],
        duplicate_count=duplicate_count,
        series=series,
        is_issued=any(book.is_issued for book in books),
    )


def _convert_to_holdings(book: Book) -> Book:
    """Return a history with balances and no payments as holdings, which it was read as until its first loan closed."""
    names = set(book.loans)
    if book.kind != "history" or "total_pymnt" in names or not {"out_prncp", "int_rate", "term", "issue_d"} <= names:
        return book
    return replace(book, kind="holdings", loans=book.loans.drop(columns=[MATURITY_COLUMN, "defaulted"]))


def _validate_compatible(first: Book, second: Book) -> None:
    first_name, second_name = first.file_names[0], second.file_names[0]
    if second.kind != first.kind:
        cause = f"{first_name} is {first.kind_description} and {second_name} is {second.kind_description}."
    elif not second.lender.has_same_terms(first.lender):
        cause = (
            f"{first_name} is from {first.lender.name} and {second_name} is from {second.lender.name}. Two lenders' "
            "grades and fees differ, so their loans cannot be merged."
        )
    elif second.simulated != first.simulated:
        cause = f"Of {first_name} and {second_name}, one is simulated and one is real."
    else:
        return
    raise InputError(f"{cause} Load them separately.")


def _merge_scores(loans: pd.DataFrame, books: list[Book]) -> None:
    """Give every row of a loan the score from the last file that has one. loans: the books' rows, concatenated."""
    score_columns = [name for name in loans if name.startswith(SCORE_PREFIX)]
    if not score_columns or len(books) == 1:
        return
    if books[0].kind != "table":
        keys = find_latest_rows(loans)
    elif "defaulted" in loans:
        features = [name for name in loans if name.startswith(CUSTOM_PREFIX)]
        keys = hash_rows(loans, [*features, "defaulted"])
        has_duplicate = np.isin(keys, keys[find_duplicate_rows(loans, features, "defaulted")])
        keys = np.where(has_duplicate, keys, np.arange(len(loans), dtype=np.uint64))
    else:
        return
    file_indices = pd.Series(np.repeat(np.arange(len(books)), [len(book) for book in books]))
    for name in score_columns:
        source_indices = file_indices.where(loans[name].notna()).groupby(keys).transform("max")
        scores = loans[name].where(file_indices == source_indices).groupby(keys).transform("first")
        is_replaced = (file_indices < source_indices) & loans[name].notna() & (loans[name] != scores)
        for index, loan_count in pd.Series(keys)[is_replaced].groupby(source_indices[is_replaced]).nunique().items():
            books[int(index)].files[0].warnings.append(
                f"its {name.removeprefix(SCORE_PREFIX)} replaces that of an earlier file for "
                f"{format_count(loan_count, 'loan')}."
            )
        loans[name] = scores


def concat_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate rows, taking the union of each unordered categorical's categories so that it keeps its dtype."""
    if len(frames) == 1:
        return frames[0]
    dtypes = {name: frame[name].dtype for frame in frames for name in frame}
    for name, dtype in dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            categories = {value for frame in frames if name in frame for value in frame[name].cat.categories}
            dtypes[name] = pd.CategoricalDtype(sorted(categories))
    return pd.concat([frame.reindex(columns=dtypes).astype(dtypes) for frame in frames], ignore_index=True)
