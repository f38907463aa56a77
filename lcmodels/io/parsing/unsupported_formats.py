"""Recognizing tables that share columns with loan files but are not supported, so that errors can name them."""

import re
from contextlib import AbstractContextManager

import polars as pl

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count
from lcmodels.io.tabular.cells import read_column_text
from lcmodels.io.tabular.opener import TableInput, open_sheets
from lcmodels.io.tabular.sheet import ColumnNamePredicate, Sheet
from lcmodels.loans.columns import find_column, normalize_name, split_words
from lcmodels.progress import ProgressCallback, ignore_progress

# Patterns over split_words(column_name).
_TARGET_NAME = re.compile(
    r"\b(is)?(bad|default(s|ed)?|outcome|target|label|loss|charged? ?off|loan ?status)\b|paid\b|^status|^y$"
)
_RATE_OR_STATUS_NAME = re.compile(r"\b(int(erest)?)?rate$|\bcoupon\b|status\b")
_MIN_COLUMN_COUNT = 3  # in a table of loans


class UnsupportedTableError(InputError):
    """A table of a recognized kind that does not have one row per loan."""


def open_loan_sheets(
    source: TableInput, is_expected: ColumnNamePredicate, progress: ProgressCallback = ignore_progress
) -> AbstractContextManager[list[Sheet]]:
    """Call open_sheets, skipping the archive members whose header shows that they are not loans."""

    def describe_non_loans(header: list[str]) -> str | None:
        if _is_payment_history(header):
            return "a payment history"
        if _is_secondary_market(header):
            return "a secondary-market listing"
        if len(header) < _MIN_COLUMN_COUNT:
            return "no loans"
        if _is_declined_applications(header):
            return "declined applications"
        return None if any(map(is_expected, header)) else "no loans"

    return open_sheets(source, is_expected, progress, describe_non_loans)


def _is_payment_history(header: list[str]) -> bool:
    names = set(map(normalize_name, header))
    return "loanid" in names and not names.isdisjoint({"pbalbegperiod", "periodendlstat"})


def _is_secondary_market(header: list[str]) -> bool:
    return {"noteid", "askprice"} <= set(map(normalize_name, header))


def _is_declined_applications(header: list[str]) -> bool:
    names = set(map(normalize_name, header))
    columns = {column.name for column in map(find_column, header) if column}
    has_application_columns = "amountrequested" in names or (
        {"loan_amnt", "dti"} <= columns and "date" in names and len(columns) < 7
    )
    return (
        has_application_columns
        and len(names) <= 10
        and not any(_RATE_OR_STATUS_NAME.search(split_words(name)) for name in header)
    )


def reject_payment_history(sheet: Sheet) -> None:
    """Raise UnsupportedTableError if the sheet has one row per loan and month."""
    if _is_payment_history(sheet.header):
        id_index = [normalize_name(name) for name in sheet.header].index("loanid")
        ids = read_column_text(sheet, str(id_index)).drop_nulls()
        raise UnsupportedTableError(
            f"{sheet.name} is a payment history, with a row for each loan and month: "
            f"{format_count(ids.n_unique(), 'loan')}, {format_count(len(ids), 'monthly row')}. Use a file with one "
            "row a loan, such as LoanStats."
        )


def reject_unsupported_table(sheet: Sheet) -> None:
    """Raise UnsupportedTableError for a payment history, a secondary-market listing or declined applications."""
    reject_payment_history(sheet)
    if _is_secondary_market(sheet.header):
        raise UnsupportedTableError(
            f"{sheet.name} is a secondary-market listing: notes that other investors offer for sale. It says too "
            "little of their borrowers to rank or value them. Use a listing of new loans, or your own holdings."
        )
    if _is_declined_applications(sheet.header):
        raise UnsupportedTableError(
            f"{sheet.name} holds declined applications. They have no rate and no outcome, so there is nothing "
            "to train on or to rank. Use a history or a listing."
        )


def find_likely_target(header: list[str], sample: pl.DataFrame) -> str | None:
    """Return the name of the first column that is named like an outcome and has two values in sample, if any."""
    for index, name in enumerate(header):
        column = find_column(name)
        is_candidate = _TARGET_NAME.search(split_words(name)) and (not column or column.name == "loan_status")
        if is_candidate and sample[str(index)].drop_nulls().n_unique() == 2:
            return name
    return None
