"""Tables as CSV and Excel files in which text stays text."""

import io
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import pandas as pd
import polars as pl
lazy import xlsxwriter

from lcmodels.evaluation.walk_forward_result import get_probability_column
from lcmodels.exceptions import InputError
from lcmodels.finance.projection import CASH_FLOW_COMPONENTS
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.progress import ProgressCallback, ignore_progress, make_range_progress

_MAX_EXCEL_ROWS = 1_048_575
_FORMULA_PATTERN = r"^([\s]*[=+\-@]|[\t\r])"
_CENT_COLUMNS = ("loan_amnt", "amount", "cost", "balance", "value")


class NumberFormat(StrEnum):
    """An Excel number format. It affects only the display: the cells hold the same numbers as the CSV."""

    GENERAL = "General"
    PERCENT = "0.00%"
    PRICE = "0.0000"
    DOLLARS = "#,##0.00"
    YEARS = "0.00"


_PERCENT_COLUMNS = (
    *("expected_return", "score_at_par", "return_so_far", "nar", "yield", "rate", "int_rate", "lifetime_loss"),
    *("share", "order_share", "budget_share", "max_budget_share", "combined_share"),
    *("default_probability", *map(get_probability_column, MODEL_SPECS)),
)
_COLUMN_FORMATS = {
    **dict.fromkeys(_PERCENT_COLUMNS, NumberFormat.PERCENT),
    **dict.fromkeys((*CASH_FLOW_COMPONENTS, *_CENT_COLUMNS, "cash", "held"), NumberFormat.DOLLARS),
    "price": NumberFormat.PRICE,
    "average_life": NumberFormat.YEARS,
}


def to_csv(table: pd.DataFrame) -> bytes:
    """Return table as CSV. Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe."""
    buffer, frame = io.BytesIO(), _to_export_frame(table)
    frame.columns = pl.Series(frame.columns).str.replace(_FORMULA_PATTERN, "'$1").to_list()
    frame.with_columns(pl.col(pl.String).str.replace(_FORMULA_PATTERN, "'$1")).write_csv(buffer)
    return buffer.getvalue()


def to_excel(table: pd.DataFrame, progress: ProgressCallback = ignore_progress) -> bytes:
    """Return an .xlsx file with table as its only sheet."""
    return to_workbook({"Loans": table}, progress)


def to_workbook(
    sheets: dict[str, pd.DataFrame],
    progress: ProgressCallback = ignore_progress,
    extra_formats: Mapping[str, NumberFormat] = {},
) -> bytes:
    """Return an .xlsx file of sheets, keyed by title. extra_formats gives the formats of nonstandard columns."""
    if max(map(len, sheets.values())) > _MAX_EXCEL_ROWS:
        raise InputError(f"Excel holds at most {_MAX_EXCEL_ROWS:,} rows. Save this table as CSV.")
    buffer, row_count, written_count = io.BytesIO(), sum(map(len, sheets.values())) + 1, 0
    try:
        with xlsxwriter.Workbook(buffer, {"constant_memory": True, "nan_inf_to_errors": True}) as workbook:
            for name, table in sheets.items():
                sheet_progress = make_range_progress(
                    progress, written_count / row_count, (written_count + len(table)) / row_count
                )
                _write_sheet(workbook, name, table, {**_COLUMN_FORMATS, **extra_formats}, sheet_progress)
                written_count += len(table)
    except xlsxwriter.exceptions.FileCreateError as error:  # Raised for its temporary files.
        raise InputError(f"The workbook could not be written: {error}. Free some disk space.") from error
    return buffer.getvalue()


def _write_sheet(
    workbook: Any, name: str, table: pd.DataFrame, formats: dict[str, NumberFormat], progress: ProgressCallback
) -> None:
    sheet, frame = workbook.add_worksheet(name), _to_export_frame(table)
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # Never a formula or a link.
    header_formats = []
    for column_index, column in enumerate(frame.head(200)):
        style: dict[str, Any] = {"align": "left", "indent": 1} if column.dtype == pl.String else {"align": "right"}
        header_formats.append(workbook.add_format(style | {"bold": True, "bottom": 1}))
        max_length = max(map(len, column.drop_nulls()), default=0) if column.dtype == pl.String else 0
        if column.dtype.is_float():
            style["num_format"], max_length = formats.get(column.name, NumberFormat.GENERAL).value, 13
        width = max(len(column.name), max_length) + 3
        sheet.set_column(column_index, column_index, min(width, 120), workbook.add_format(style))
    sheet.freeze_panes(1, 0)
    for column_index, (column_name, style) in enumerate(zip(frame.columns, header_formats, strict=True)):
        sheet.write_string(0, column_index, column_name, style)
    for row, cells in enumerate(frame.iter_rows(), 1):
        sheet.write_row(row, 0, cells)
        if row % 2_000 == 0:
            progress(row / len(frame), "Writing the workbook")


def _to_export_frame(table: pd.DataFrame) -> pl.DataFrame:
    integer_term = pl.selectors.by_name("term", require_all=False).cast(pl.Int16)
    frame = pl.from_pandas(table).with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String), integer_term)
    # Widen through text: a direct cast turns float32 0.1235 into 0.12349999696.
    frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
    return frame.with_columns((pl.selectors.float() & pl.selectors.by_name(*_CENT_COLUMNS, require_all=False)).round(2))
