"""The Sheet: a header and the cells below it, independent of the file format."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from lcmodels.exceptions import InputError
from lcmodels.io.tabular import limits
from lcmodels.loans.paging import Page

HEADER_SEARCH_ROWS = 50  # the header must be within this many rows of the top
OVERFLOW_COLUMN = "overflow"  # non-null only in rows that are longer than the header
_LETTER = re.compile(r"[^\W\d_]")

type ColumnNamePredicate = Callable[[str], object]  # truthy for a column name that the caller expects
type ColumnTypes = Mapping[str, type[pl.DataType]]  # by column key


class NotTableError(InputError):
    """A file that holds no table. Inside an archive, such a file is skipped."""


@dataclass(frozen=True)
class Sheet:
    """One table of a file. Its cells are lazy: collect them through `read`.

    A column's key is its position as a string: "0", "1", ...
    """

    name: str
    header: list[str]
    cells: pl.LazyFrame  # columns named by key; strings unless the file format is typed
    first_row_number: int  # the number that a spreadsheet shows beside the first row of cells
    estimated_row_count: int
    is_truncated: bool = False  # the file ends in the middle of its last row
    notes: tuple[str, ...] = ()  # about the parts of the file that were skipped
    page: Page | None = None  # set if the file is one page of a longer API response
    # Delimited text only:
    scan_typed: Callable[[ColumnTypes], pl.LazyFrame] | None = None  # parses columns; fails on any invalid cell
    repair_quoting: Callable[[], Sheet] | None = None  # returns the sheet of a copy with standard quoting

    def read[T](self, collect: Callable[[Sheet], T]) -> T:
        """Return collect(self). If Polars cannot parse the text, retry on a copy with standard quoting."""
        try:
            return collect(self)
        except pl.exceptions.ComputeError:
            if self.repair_quoting is None:
                raise
            return collect(self.repair_quoting())


def score_header(row: list[str], is_expected: ColumnNamePredicate) -> tuple[int, int]:
    """Return a sort key for row as a header: its count of expected names, then of cells that contain a letter."""
    names = list(filter(_LETTER.search, row[: limits.MAX_COLUMNS + 1]))
    return sum(bool(is_expected(name)) for name in set(names)), len(names)


def find_header(rows: list[list[str]], is_expected: ColumnNamePredicate, sheet_name: str) -> tuple[int, list[str]]:
    """Return the index of the header among a sheet's first rows, and its column names."""
    header_index = max(range(len(rows)), key=lambda index: score_header(rows[index], is_expected))
    limits.validate_size(sheet_name, column_count=len(rows[header_index]))
    return header_index, [cell.strip() for cell in rows[header_index]]
