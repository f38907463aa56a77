"""The input of the scikit-learn estimators: loans in any accepted form, with each loan's position in that input."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from msgspec import structs

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, Remedy, validate_parameter
from lcmodels.formatting import format_count
from lcmodels.io.lender_lookup import find_lender
from lcmodels.io.parsing.loan_files import parse_loans
from lcmodels.io.reader import is_book_frame
from lcmodels.loans.book import SCORE_PREFIX, Book, BookKind, FileReport, append_columns
from lcmodels.loans.lenders.builtin import BUILTIN_LENDERS
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.maturity import MATURITY_COLUMN
from lcmodels.preprocessing.grades import recode_grades_by_name

type LoanInput = Book | pd.DataFrame | pl.DataFrame
type LenderInput = str | Path | Lender | None

_POSITION_COLUMN = "lcmodels input position"  # read as a score column, so it survives the reader's row filters
_UNKNOWN_LENDER = "an unknown lender"


@dataclass(frozen=True)
class LoanRows:
    """The readable loans of an input of row_count rows. `book.loans.iloc[i]` is the input's row `positions[i]`."""

    book: Book
    positions: Array
    row_count: int

    def align_loans(self, model_lender: Lender) -> pd.DataFrame:
        """Return the loans on model_lender's grade scale. Raise InputError for another lender's."""
        lender, loans = self.book.lender, self.book.loans
        if lender.name != model_lender.name:
            raise InputError(
                f"X holds loans of {lender.name}, but the estimator was fitted on loans of {model_lender.name}. "
                "Fit it on the same lender's loans."
            )
        has_same_scale = (lender.grades, lender.sub_grades) == (model_lender.grades, model_lender.sub_grades)
        return loans if has_same_scale else recode_grades_by_name(loans, model_lender)

    def expand_to_input(self, values: Array) -> Array:
        """Map values of shape (loans, ...) to shape (row_count, ...). Unreadable rows are NaN, with a warning."""
        if len(self.positions) == self.row_count:
            return values
        message = f"The output is NaN for {format_count(self.row_count - len(self.positions), 'unreadable row')} of X."
        warnings.warn(" ".join([message, *self.book.warnings]), stacklevel=3)
        expanded = np.full((self.row_count, *values.shape[1:]), np.nan, values.dtype)
        expanded[self.positions] = values
        return expanded


def read_loan_rows(
    X: LoanInput,
    *,
    as_listing: bool = False,
    lender: LenderInput = None,
    model_lender: Lender | None = None,
    texts: Sequence[str] = (),
    deduplicate: bool = True,
) -> LoanRows:
    """Parse a raw frame, or wrap a Book or rows of `Book.loans`, which are not parsed again. X is not modified.

    Args:
        X: The loans.
        as_listing: Whether to skip the columns of a raw frame that are known only after issue.
        lender: A built-in lender's name, a mapping file's path or a Lender. None detects it. A Book has its own.
        model_lender: The lender of a fitted estimator, which detection tries first.
        texts: The free-text columns to read from a raw frame.
        deduplicate: Whether to keep only one row of each loan in a raw frame.
    """
    is_valid = isinstance(X, Book | pd.DataFrame | pl.DataFrame)
    validate_parameter("X", X, is_valid, "a pandas or Polars DataFrame of loans, or a Book from read_loans")
    is_valid = lender is None or isinstance(lender, str | Path | Lender)
    validate_parameter("lender", lender, is_valid, "a lender's name, a mapping file, a Lender or None")
    if not len(X):
        raise InputError("X has 0 rows; expected at least one loan.")
    if isinstance(X, Book):
        return LoanRows(X, np.arange(len(X)), len(X))
    lender = find_lender(str(lender) if isinstance(lender, Path) else lender, ()) if lender else None
    positions = np.arange(len(X))
    if isinstance(X, pd.DataFrame) and is_book_frame(X):
        kind: BookKind = "history" if MATURITY_COLUMN in X else "holdings" if "out_prncp" in X else "listing"
        book = Book(kind, X, [FileReport("X", len(X))], lender=lender or _identify_lender(X, model_lender))
        return LoanRows(book, positions, len(X))
    numbered = (
        append_columns(X, {_POSITION_COLUMN: positions})
        if isinstance(X, pd.DataFrame)
        else X.with_columns(pl.Series(_POSITION_COLUMN, positions))
    )
    book = parse_loans(
        [numbered],
        as_listing=as_listing,
        lender=lender,
        model_lender=model_lender,
        extra=[_POSITION_COLUMN],
        texts=texts,
        deduplicate=deduplicate,
    )
    column = SCORE_PREFIX + _POSITION_COLUMN
    return LoanRows(replace(book, loans=book.loans.drop(columns=column)), book.loans[column].to_numpy(int), len(X))


def require_known_lender(book: Book) -> None:
    """Raise InputError unless the lender, and so the servicing fees, of the loans are known."""
    if book.lender.name == _UNKNOWN_LENDER:
        raise InputError(
            "X is a book's cleaned frame, which does not record its lender. Pass the Book, or set lender=book.lender.",
            remedies=[Remedy.LENDER],
        )


def _identify_lender(loans: pd.DataFrame, model_lender: Lender | None) -> Lender:
    """Return the lender whose grade scale a cleaned frame has, or a placeholder with that scale."""
    grades, sub_grades = (tuple(loans[name].cat.categories) if name in loans else () for name in ("grade", "sub_grade"))
    if model_lender and (not grades or grades == tuple(model_lender.grades)):
        return model_lender
    for lender in BUILTIN_LENDERS:
        if grades == tuple(lender.grades) and sub_grades == tuple(lender.sub_grades):
            return lender
    return structs.replace(BUILTIN_LENDERS[0], name=_UNKNOWN_LENDER, grades=grades)
