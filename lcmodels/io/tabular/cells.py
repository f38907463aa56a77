"""Parsing a sheet's cells into numbers and text, in batches so that the raw text is never all in memory."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.io.tabular import limits
from lcmodels.io.tabular.sheet import OVERFLOW_COLUMN, ColumnTypes, Sheet
from lcmodels.progress import ProgressCallback

MISSING_VALUE_TOKENS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".", "?", "<na>", "nat"]

_CELLS_PER_BATCH = 5_000_000
_SAMPLE_ROW_COUNT = 500
_NON_NUMERIC_SYMBOLS = r"(?i)usd|[\s$€£%'’\x00\u{fffd}]"
_AGGREGATE_LABEL = r"(?i)\b((sub)?totals?|sum|average|mean|count)\b"
_DECIMAL_POINT_NUMBER = r"^[+-]?(\d{1,3}(,\d{3})+|\d*)(\.\d*)?([eE][+-]?\d+)?$"
_UNAMBIGUOUS_COMMA = r"^[+-]?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|\d{1,3}(\.\d{3})+,\d+|\d{1,3}(\.\d{3}){2,})$"
_UNAMBIGUOUS_POINT = r"^[+-]?(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+|\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,})$"


class UnreadableCells(NamedTuple):
    """The non-blank cells of one column that could not be parsed."""

    row_numbers: Array  # as a spreadsheet numbers them
    examples: list[str]  # the text of the first few
    is_future_date: bool = False  # whether the first is a valid date, but after this month


@dataclass
class Cells:
    """A sheet's parsed columns, by key, and its parse failures. Rows are numbered as in a spreadsheet."""

    row_numbers: Array  # one per row of the columns
    numbers: dict[str, Array]
    texts: dict[str, pl.Series]
    unreadable: dict[str, UnreadableCells] = field(default_factory=dict)
    overlong_row_numbers: Array = field(default_factory=lambda: np.empty(0, dtype=int))  # longer than the header
    truncated_row_number: int | None = None  # an incomplete last row, which is not in the columns
    blank_row_count: int = 0


def read_sample_rows(sheet: Sheet) -> pl.DataFrame:
    """Return the first rows, as strings."""
    return sheet.read(lambda sheet: sheet.cells.head(_SAMPLE_ROW_COUNT).cast(pl.String, strict=False).collect())


def read_column_text(sheet: Sheet, key: str, max_count: int = limits.MAX_ROWS) -> pl.Series:
    """Return the first max_count cells of the column with this key, as strings."""
    column = pl.col(key).cast(pl.String)
    return sheet.read(lambda sheet: sheet.cells.select(column).head(max_count).collect()).to_series()


def is_blank(text: pl.Series) -> pl.Series:
    """Return a mask of the cells that are null or one of MISSING_VALUE_TOKENS."""
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING_VALUE_TOKENS).fill_null(True)


def has_decimal_commas(cells: pl.DataFrame) -> bool:
    """Return whether a file's decimal separator is a comma, by a majority of its unambiguous cells."""
    text = pl.concat([pl.Series([], dtype=pl.String), *cells.get_columns()]).str.replace_all(_NON_NUMERIC_SYMBOLS, "")
    return text.str.contains(_UNAMBIGUOUS_COMMA).sum() > text.str.contains(_UNAMBIGUOUS_POINT).sum()


def parse_numbers(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """Parse formatted numbers, such as '$1,000', ' 10,65 %' or '(12)', to Float64; anything else is null.

    decimal_comma decides ambiguous cells only, such as '1,000'.
    """
    text = text.str.normalize("NFKC").str.replace_all(_NON_NUMERIC_SYMBOLS, "").str.replace("[−–]", "-")
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    has_comma = ~text.str.contains(_UNAMBIGUOUS_POINT) if decimal_comma else text.str.contains(_UNAMBIGUOUS_COMMA)
    text = text.str.replace_many([",", "."], [".", ","]).zip_with(has_comma.fill_null(False), text)
    numbers = text.str.replace_all(",", "", literal=True).cast(pl.Float64, strict=False)
    return numbers.set(~text.str.contains(_DECIMAL_POINT_NUMBER).fill_null(True), None)


def read_cells(
    sheet: Sheet, number_types: ColumnTypes, text_types: ColumnTypes, decimal_comma: bool, progress: ProgressCallback
) -> Cells:
    """Parse the columns in number_types and text_types to those dtypes, skipping blank, note and total rows."""

    def collect_cells(sheet: Sheet) -> Cells:
        if sheet.scan_typed and not decimal_comma:
            # Parsing numbers during the scan is twice as fast, but only the text shows which cell is invalid.
            sample = read_sample_rows(sheet).select(*number_types)
            numbers = sample.cast(pl.Float64, strict=False)
            castable_types = {
                key: dtype
                for key, dtype in number_types.items()
                if numbers[key].null_count() == sample[key].null_count()
            }
            with suppress(pl.exceptions.ComputeError):
                typed_cells = sheet.scan_typed(castable_types)
                return _parse_batches(sheet, typed_cells, number_types, text_types, decimal_comma, progress)
        return _parse_batches(sheet, sheet.cells, number_types, text_types, decimal_comma, progress)

    return sheet.read(collect_cells)


def _parse_batches(
    sheet: Sheet,
    source: pl.LazyFrame,
    number_types: ColumnTypes,
    text_types: ColumnTypes,
    decimal_comma: bool,
    progress: ProgressCallback,
) -> Cells:
    schema = source.collect_schema()
    overflow_columns = [OVERFLOW_COLUMN] if OVERFLOW_COLUMN in schema else []
    text_casts = [pl.col(key).cast(pl.String, strict=False).cast(dtype) for key, dtype in text_types.items()]
    number_casts = [
        pl.col(key).cast(dtype, strict=False) if schema[key] == pl.String else pl.col(key).cast(dtype).fill_null(np.nan)
        for key, dtype in number_types.items()
    ]
    # Preallocated, since concatenating the batches would double peak memory. Untouched pages use none.
    capacity = min(sheet.estimated_row_count * 5 // 4, limits.MAX_ROWS)
    buffers = {
        key: np.empty(capacity, np.float32 if dtype is pl.Float32 else float) for key, dtype in number_types.items()
    }
    text_batches: list[pl.DataFrame] = []
    row_numbers, overlong_row_numbers = [np.empty(0, dtype=np.uint32)], [np.empty(0, dtype=np.uint32)]
    failures: dict[str, list[pl.DataFrame]] = {}
    input_row_count = row_count = 0

    query = source.select(*number_types, *text_casts, *overflow_columns).with_row_index("row", sheet.first_row_number)
    batches = _iterate_batches(query, batch_size=max(_CELLS_PER_BATCH // (len(number_types) + len(text_types)), 1))
    for batch, next_batch in pairwise(chain(batches, [pl.DataFrame()])):
        input_row_count += batch.height
        limits.validate_size(sheet.name, row_count=input_row_count)
        progress(min(input_row_count / max(sheet.estimated_row_count, 1), 1), f"Reading {sheet.name}")
        if next_batch.is_empty() and (sheet.is_truncated or _ends_in_total(batch, [*number_types, *text_types])):
            batch = batch.head(-1)
        batch = _drop_note_rows(batch, list(number_types), list(text_types))
        if overflow_columns and batch[OVERFLOW_COLUMN].null_count() < batch.height:
            overlong_row_numbers.append(batch["row"].filter(~is_blank(batch[OVERFLOW_COLUMN])).to_numpy())
        typed_batch = batch.with_columns(number_casts)
        row_count += batch.height
        for key in number_types:
            raw, values = batch.get_column(key), typed_batch.get_column(key)
            if raw.dtype == pl.String and (decimal_comma or values.null_count() > raw.null_count()):
                values, failed_indices = _parse_formatted_cells(raw, values, decimal_comma)
                if len(failed_indices):
                    failures.setdefault(key, []).append(batch.select("row", value=key)[failed_indices])
            if row_count > len(buffers[key]):
                buffers[key] = np.concatenate([buffers[key], np.empty(row_count, buffers[key].dtype)])
            buffers[key][row_count - batch.height : row_count] = values.to_numpy()
        text_batches.append(typed_batch[list(text_types)])
        row_numbers.append(batch["row"].to_numpy())

    if not row_count:
        content = "only a part of one row" if sheet.is_truncated else "no rows"
        raise InputError(f"{sheet.name} has a header but {content}. Export it again, with at least one row.")
    failed_cells = {key: pl.concat(parts) for key, parts in failures.items()}
    return Cells(
        row_numbers=np.concatenate(row_numbers),
        numbers={key: buffer[:row_count] for key, buffer in buffers.items()},
        texts=pl.concat(text_batches).to_dict(),
        unreadable={
            key: UnreadableCells(cells["row"].to_numpy(), cells["value"][:5].to_list())
            for key, cells in failed_cells.items()
        },
        overlong_row_numbers=np.concatenate(overlong_row_numbers),
        truncated_row_number=sheet.first_row_number + input_row_count - 1 if sheet.is_truncated else None,
        blank_row_count=input_row_count - row_count - sheet.is_truncated,
    )


def _iterate_batches(query: pl.LazyFrame, batch_size: int) -> Iterator[pl.DataFrame]:
    """Yield non-empty batches. A Polars panic ends them silently, so a sentinel row of nulls marks the real end."""
    for batch in filter(len, pl.concat([query, query.clear(1)]).collect_batches(chunk_size=batch_size)):
        if batch["row"][-1] is None:
            yield from filter(len, [batch.head(-1)])
            return
        yield batch
    raise pl.exceptions.ComputeError("reading stopped before the end")


def _ends_in_total(batch: pl.DataFrame, keys: list[str]) -> bool:
    leftmost_cell = batch[min(keys, key=int)].tail(1).cast(pl.String)
    return leftmost_cell.str.contains(r"(?i)^\s*(grand |sub-?)?totals?:?\s*$").any()


def _drop_note_rows(batch: pl.DataFrame, number_keys: list[str], text_keys: list[str]) -> pl.DataFrame:
    """Drop blank, note and total rows: those with under three cells, unless two are valid for their columns."""
    keys = [*number_keys, *text_keys]
    min_cell_count = min(len(keys) // 2, 2) + 1
    if batch.null_count().select(keys).row(0).count(0) >= min_cell_count:
        return batch
    cell_counts = batch.select(pl.sum_horizontal(pl.col(keys).is_not_null())).to_series()
    mask = cell_counts >= min_cell_count
    if number_keys and len(indices := (~mask & (cell_counts == 2)).arg_true()):
        number_count = pl.sum_horizontal(pl.col(number_keys).cast(pl.Float64, strict=False).is_not_null())
        is_valid_text = (~pl.col(key).cast(pl.String).str.contains(_AGGREGATE_LABEL) for key in text_keys)
        text_count = pl.sum_horizontal(pl.lit(0), *is_valid_text)
        mask.scatter(indices, batch[indices].select((number_count > 0) & (number_count + text_count == 2)).to_series())
    return batch.filter(mask)


def _parse_formatted_cells(raw: pl.Series, values: pl.Series, decimal_comma: bool) -> tuple[pl.Series, pl.Series]:
    """Parse the raw cells that the cast to values missed. Return all values, and the indices that still fail."""
    needs_parsing = values.is_null() & raw.is_not_null()
    if decimal_comma:
        needs_parsing |= raw.str.contains(".", literal=True).fill_null(False)
    indices = needs_parsing.arg_true()
    text = raw.gather(indices)
    unique_text = text.unique()
    numbers = text.replace_strict(unique_text, parse_numbers(unique_text, decimal_comma), return_dtype=pl.Float64)
    is_null = numbers.is_null()
    failed_indices = indices.filter(is_null).filter(~is_blank(text.filter(is_null)))
    return values.clone().scatter(indices, numbers.cast(values.dtype)), failed_indices
