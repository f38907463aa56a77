"""The steps that parsing any sheet shares: reading typed columns, reporting invalid cells and dropping rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.io.parsing.layout import find_column_index, index_column_names
from lcmodels.io.parsing.unsupported_formats import UnsupportedTableError, open_loan_sheets
from lcmodels.io.tabular.cells import (
    Cells,
    UnreadableCells,
    has_decimal_commas,
    parse_numbers,
    read_cells,
    read_sample_rows,
)
from lcmodels.io.tabular.opener import TableInput
from lcmodels.io.tabular.sheet import ColumnNamePredicate, ColumnTypes, Sheet
from lcmodels.loans.book import SCORE_PREFIX, Book, DropReason, FileReport, InvalidCell, OutOfScopeReason
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.payments import is_open
from lcmodels.progress import ProgressCallback, make_step_progress

SIMULATED_PREFIX = "simulated://"  # prefixes one cell of every simulated loan
_MISALIGNED_CELL_COUNT = 3  # A row with this many unreadable cells is misaligned with the header.
_MAX_MISALIGNED_SHARE = 0.2


class NotLoansError(InputError):
    """A sheet without loans. It is skipped if another sheet of its archive or workbook has some."""


class SheetReader:
    """The conversion of one sheet to a frame of loans. Call read_columns, check_cells, then build_frame.

    A column is identified by its index in `sheet.header`, as a string.

    Attributes:
        extra: The names of the columns with the user's own scores, which are kept with the loans.
        path: The resolved path of the sheet's file; None for a frame.
        head: The sheet's first rows, as text.
        dropped_snapshots: By loan id, the latest snapshot month among the dropped rows.
    """

    def __init__(
        self, sheet: Sheet, extra: Sequence[str], progress: ProgressCallback, path: Path | None = None
    ) -> None:
        self.sheet, self.extra, self._progress, self.path = sheet, extra, progress, path
        self.head = read_sample_rows(sheet)
        self.dropped_snapshots = pd.Series(dtype=float)
        self._index_by_name = index_column_names(sheet.header)
        is_simulated = any(column.str.starts_with(SIMULATED_PREFIX).any() for column in self.head.head(5))
        self.report = FileReport(sheet.name, simulated=is_simulated, notes=list(sheet.notes), page=sheet.page)

    def find_column_index(self, column_name: str) -> str | None:
        """Return the index of the column with this exact name or, failing that, with the same normalized name."""
        return find_column_index(column_name, self._index_by_name)

    def read_columns(self, number_types: ColumnTypes, text_types: ColumnTypes) -> Cells:
        """Read the columns at these indices with these Polars types, and the score columns."""
        self._score_indices = {
            name: index for name in self.extra if (index := self.find_column_index(name)) is not None
        }
        score_types = {index: pl.Float64 for index in self._score_indices.values() if index not in text_types}
        number_types = score_types | dict(number_types)
        decimal_comma = has_decimal_commas(self.head.select(*number_types))
        cells = self._cells = read_cells(self.sheet, number_types, text_types, decimal_comma, self._progress)
        self._scores = {  # These are copies, since the loans' columns are cleaned in place.
            name: parse_numbers(cells.texts[index].cast(pl.String), decimal_comma).to_numpy()
            if index in text_types
            else cells.numbers[index].astype(float)
            for name, index in self._score_indices.items()
        }
        return cells

    def check_cells(self, values: Mapping[str, Any], indices: Mapping[str, str]) -> None:
        """Report unreadable cells. Raise InputError if a column is mostly unreadable or many rows are misaligned.

        Args:
            values: The parsed columns.
            indices: The index in the sheet of each column, with the same keys as values.
        """
        cells, file_name = self._cells, self.sheet.name
        for name, scores in self._scores.items():
            if np.isnan(scores).all():
                raise InputError(f"{file_name}: the column {name} has no numbers, so it is no score. Choose another.")
            self.report.columns_left_out.pop(self.sheet.header[int(self._score_indices[name])], None)
        columns = cells.numbers | {index: values[name] for name, index in indices.items() if name in values}
        unreadable_counts = np.zeros(len(cells.row_numbers), dtype=np.int16)
        for index, column in columns.items():
            if unreadable := cells.unreadable.get(index):
                unreadable_counts[np.searchsorted(cells.row_numbers, unreadable.row_numbers)] += 1
                self._report_cells(self.sheet.header[int(index)], unreadable, int(np.sum(~pd.isna(column))))

        is_overlong = np.isin(cells.row_numbers, cells.overlong_row_numbers)
        mask = self._is_misaligned = (unreadable_counts >= _MISALIGNED_CELL_COUNT) | is_overlong
        if len(cells.numbers) > 1:  # A row with text and no number is a row of units or a repeated header.
            rows = np.flatnonzero(unreadable_counts)
            mask[rows] |= np.all([np.isnan(numbers[rows]) for numbers in cells.numbers.values()], axis=0)
        self.report.bad_cells += [
            InvalidCell(int(row), "", "more cells than the header has") for row in cells.overlong_row_numbers[:5]
        ]
        if mask.all() or mask.sum() > max(_MAX_MISALIGNED_SHARE * len(mask), 5):
            raise InputError(
                f"{file_name}: {format_count(mask.sum(), 'row')}, from row {cells.row_numbers[mask][0]}, are out of "
                "line with the header, so their columns are shifted. Export the file again."
            )

    def _report_cells(self, column_name: str, unreadable: UnreadableCells, readable_count: int) -> None:
        row_numbers, examples = unreadable.row_numbers, unreadable.examples
        self.report.bad_cell_count += len(row_numbers)
        self.report.bad_cells += [
            InvalidCell(int(row), column_name, text[:80]) for row, text in zip(row_numbers, examples, strict=False)
        ]
        # Tolerate up to two unreadable cells in a column that is otherwise blank.
        if len(row_numbers) > max(readable_count, min(2, len(self._cells.row_numbers) // 2)):
            if unreadable.is_future_date:
                raise InputError(
                    f"{self.sheet.name}: the column {column_name} has dates in the future; row {row_numbers[0]} has "
                    f"'{examples[0][:40]}'. Correct the dates, or check this computer's clock."
                )
            raise InputError(
                f"{self.sheet.name}: the column {column_name} is mostly unreadable; row {row_numbers[0]} has "
                f"'{examples[0][:40]}'. If the columns are shifted, or the file was edited, export it again."
            )

    def build_frame(self, values: dict[str, Any], drop_masks: Mapping[str, Array]) -> pd.DataFrame:
        """Return the valid rows, with their scores and a column `row` that counts from 1.

        Args:
            values: The parsed columns. It is emptied, to free its memory.
            drop_masks: The rows to drop, by a reason that completes "the rows have ...", such as "no readable term".
        """
        is_valid = self._select_valid_rows({DropReason.MISALIGNED: self._is_misaligned, **drop_masks})
        if {"id", "snapshot"} <= set(values) and not is_valid.all():
            months = pd.Series(to_month_numbers(pd.Series(values["snapshot"][~is_valid])))
            self.dropped_snapshots = months.groupby(np.asarray(values["id"][~is_valid])).max()
        self._cells.numbers.clear()  # so that each column is freed once its filtered copy exists
        values |= {SCORE_PREFIX + name: scores for name, scores in self._scores.items()}
        values["row"] = np.arange(1, len(is_valid) + 1, dtype=np.int32)
        rows = slice(None) if is_valid.all() else is_valid
        self.report.loans = int(is_valid.sum())
        return pd.DataFrame({name: values.pop(name)[rows] for name in list(values)}, copy=False)

    def _select_valid_rows(self, drop_masks: Mapping[str, Array]) -> Array:
        """Return the mask of rows to keep, and report each other row under its first reason."""
        cells, report = self._cells, self.report
        is_valid = np.ones(len(cells.row_numbers), dtype=bool)
        reported_rows = {cell.row for cell in report.bad_cells}
        counts: dict[str, int] = {DropReason.BLANK: cells.blank_row_count}
        in_scope_count = len(is_valid)
        for reason, mask in drop_masks.items():
            rows = cells.row_numbers[mask & is_valid]
            counts[reason] = len(rows)
            report.bad_cells += [InvalidCell(int(row), "", str(reason)) for row in rows[:5] if row not in reported_rows]
            is_valid &= ~mask
            if isinstance(reason, OutOfScopeReason):
                in_scope_count -= len(rows)
                if not is_valid.any():
                    balance = report.balances_left_out.get(reason)
                    suffix = f", with a balance of {balance:,.2f}," if balance else ""
                    raise InputError(
                        f"{report.name}: no loan can be read. {format_count(len(rows), 'row')}{suffix} are out of "
                        f"scope for {reason}."
                    )
            elif is_valid.sum() < in_scope_count / 2:
                raise InputError(f"{report.name}: most rows have {reason}, from row {rows[0]}. Export the file again.")
        if cells.truncated_row_number:
            counts[f"cut off, as the file ends in the middle of row {cells.truncated_row_number}"] = 1
        report.rows_left_out |= {str(reason): count for reason, count in counts.items() if count}
        return is_valid


def read_books(
    inputs: Iterable[TableInput],
    is_known_column: ColumnNamePredicate,
    parse_sheet: Callable[[SheetReader], Book],
    extra: Sequence[str],
    progress: ProgressCallback,
) -> list[Book]:
    """Return one book for each sheet of loans in inputs.

    Args:
        inputs: Files or frames. One that is repeated is read once.
        is_known_column: Recognizes the column names by which a sheet's header row is found.
        parse_sheet: Returns a sheet's book, or raises NotLoansError if it has no loans.
        extra: The names of the columns with the user's own scores. Each must be in at least one sheet.
        progress: Receives the progress over all inputs.
    """
    resolved = [table.resolve() if isinstance(table, Path) else table for table in inputs]
    tables = {table if isinstance(table, Path) else id(table): table for table in resolved}.values()
    if not tables:
        raise InputError("No file was given. Choose at least one.")
    books, dropped_snapshots = [], []
    column_names: list[str] = []
    for index, table in enumerate(tables):
        step_progress = make_step_progress(progress, index, len(tables))
        table_books, skipped = [], []
        path = table if isinstance(table, Path) else None
        with open_loan_sheets(table, is_known_column, step_progress) as sheets:
            for sheet in sheets:
                try:
                    table_books.append(parse_sheet(reader := SheetReader(sheet, extra, step_progress, path)))
                    dropped_snapshots.append(reader.dropped_snapshots)
                    column_names += filter(None, sheet.header)
                    del reader  # frees its text columns
                except (NotLoansError, UnsupportedTableError) as error:
                    skipped.append((sheet, error))
        if not table_books:
            sheet, first_error = skipped[0]
            first_error.args = (" ".join([str(first_error), *sheet.notes]),)
            raise first_error
        for sheet, _ in skipped:
            table_books[0].files[0].notes += [f"{sheet.name} holds no loans and was skipped.", *sheet.notes]
        books += table_books
    for name in extra:
        if not any(SCORE_PREFIX + name in book.loans for book in books):
            file_names = format_truncated_list([book.file_names[0] for book in books])
            raise InputError(
                f"{file_names} has no column named {name} to take a score from. "
                f"It has {format_truncated_list(list(dict.fromkeys(column_names)), 8)}."
            )
    latest_dropped = pd.concat(dropped_snapshots).groupby(level=0).max()
    if not latest_dropped.empty:  # A loan that a valid row shows as closed keeps its earlier rows.
        for loans in (book.loans for book in books if {"id", "loan_status"} <= set(book.loans)):
            latest_dropped = latest_dropped.drop(loans["id"][~is_open(loans)], errors="ignore")
    return [_drop_superseded_rows(book, latest_dropped) for book in books]


def _drop_superseded_rows(book: Book, dropped_snapshots: pd.Series) -> Book:
    """Drop the open loans that have a later row among the dropped ones, which may show that they have closed."""
    loans, report = book.loans, book.files[0]
    if dropped_snapshots.empty or not {"id", "snapshot", "loan_status"} <= set(loans):
        return book
    is_superseded = is_open(loans) & (
        loans["id"].map(dropped_snapshots).to_numpy(float) > to_month_numbers(loans["snapshot"])
    )
    if not (row_count := int(is_superseded.sum())):
        return book
    ids = format_truncated_list(list(loans["id"][is_superseded].unique()), 5)
    report.rows_left_out[f"stale, as a later row of the same loan ({ids}) was left out"] = row_count
    report.loans -= row_count
    return replace(book, loans=loans[~is_superseded].reset_index(drop=True))
