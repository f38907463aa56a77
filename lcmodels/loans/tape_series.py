"""The record that a book keeps of a pool's successive tapes."""

import pandas as pd
from msgspec import Struct


class TapeSeries(Struct, frozen=True):
    """The dated tapes of one pool. Its book has each loan's latest row, and this has the others."""

    earlier_loans: pd.DataFrame  # The rows that a later tape supersedes, with the columns of the book's loans.
    # One row for each row of the book and of earlier_loans, with the columns "row" (as in the book), "month" (the
    # tape's) and "loan" (the "row" of the same loan in the book).
    rows: pd.DataFrame
    columns_by_month: dict[int, list[str]]  # The columns that each tape has, oldest tape first.
    superseded_months: list[int]  # The tapes that have a later tape of the same pool.
    unrelated_months: list[int]  # The tapes that are of another pool than the next tape.
    conflicts: list[str]  # Messages about rows of one loan and month, in two files, that disagree.
    is_dated: bool  # If False, a month is only an offset from the latest tape, whose month is 0.

    @property
    def months(self) -> list[int]:
        """The month number of each tape, oldest first."""
        return list(self.columns_by_month)
