"""Formats with named columns: JSON, Parquet and data frames."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
lazy from pyarrow.parquet import read_metadata

from lcmodels.exceptions import InputError
from lcmodels.io.tabular.limits import validate_size
from lcmodels.io.tabular.sheet import NotTableError, Sheet
from lcmodels.loans.paging import Page

_FRAME_NAME = "The data frame"

type KeyPath = tuple[str, ...]  # the keys that lead to a value in nested objects


def read_json_sheet(text: str, name: str) -> Sheet:
    """Return the document's one list of objects, at any depth, as a sheet. Nested objects are flattened."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name} is not valid JSON at line {error.lineno:,}, column {error.colno:,} ({error.msg}). If it was "
            "edited, correct it there (JSON has no comments or code fences); if it was cut short, download it again."
        ) from error
    lists = [value for _, value in _flatten_json(document) if isinstance(value, list)]
    lists = [items for items in lists if items and isinstance(items[0], dict)]
    if len(lists) != 1 or not all(isinstance(item, dict) for item in lists[0]):
        content = f"{len(lists)} lists of records" if len(lists) > 1 else "no list of records"
        raise NotTableError(f'{name} is JSON with {content}. It should have one, such as [{{"id": 1, ...}}, ...].')
    rows = [dict(_flatten_json(item)) for item in lists[0]]
    key_paths = sorted(dict.fromkeys(key_path for row in rows for key_path in row), key=len)
    validate_size(name, row_count=len(rows), column_count=len(key_paths))
    header: list[str] = []
    columns = []
    for index, key_path in enumerate(key_paths):
        header.append(".".join(key_path) if key_path[-1] in header else key_path[-1])
        cells = [None if (cell := row.get(key_path)) in (None, "") else str(cell) for row in rows]
        columns.append(pl.Series(str(index), cells, pl.String))
    total_count = str(document.get("total_count")) if isinstance(document, dict) else ""
    page = Page(len(rows), int(total_count)) if total_count.isdecimal() and int(total_count) > len(rows) else None
    return Sheet(name, header, pl.LazyFrame(columns), first_row_number=1, estimated_row_count=len(rows), page=page)


def _flatten_json(value: Any, key_path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            if isinstance(child, dict):
                yield from _flatten_json(child, (*key_path, key))
            else:
                yield (*key_path, key), child
    else:
        yield key_path, value


def read_parquet_sheet(path: Path, name: str) -> Sheet:
    """Return a Parquet file as a sheet, after validating the size in its metadata."""
    cells = pl.scan_parquet(path, glob=False)
    header = cells.collect_schema().names()
    metadata = read_metadata(path)
    unpacked_bytes = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
    validate_size(name, unpacked_bytes=unpacked_bytes, row_count=metadata.num_rows, column_count=len(header))
    return Sheet(name, header, _normalize_columns(cells), first_row_number=1, estimated_row_count=metadata.num_rows)


def read_frame_sheet(frame: pd.DataFrame | pl.DataFrame | pl.LazyFrame) -> Sheet:
    """Return the sheet that the frame's CSV would give. The named levels of a pandas index become columns."""
    if isinstance(frame, pd.DataFrame):
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        columns = [*((level, pd.Series(frame.index.get_level_values(level))) for level in levels), *frame.items()]
        header = [str(name) for name, _ in columns]
        cells = pl.DataFrame([_to_polars(column).alias(str(index)) for index, (_, column) in enumerate(columns)])
    else:
        cells = frame.lazy().collect()
        header = cells.columns
    if cells.is_empty():
        raise NotTableError(f"{_FRAME_NAME} is empty. Give one with named columns and at least one row.")
    validate_size(_FRAME_NAME, row_count=cells.height, column_count=cells.width)
    header = [name.strip() for name in header]
    return Sheet(_FRAME_NAME, header, _normalize_columns(cells.lazy()), 2, estimated_row_count=cells.height)


def _to_polars(column: pd.Series) -> pl.Series:
    """Convert a column; non-numeric ones become strings, since Polars has no period or mixed dtype."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if not isinstance(column.dtype, pd.StringDtype) and column.dtype.kind not in "iuf":
        column = column.astype("str").where(column.notna())
    return pl.Series("", column)


def _normalize_columns(cells: pl.LazyFrame) -> pl.LazyFrame:
    """Name columns by position, cast them to integer, Float64 or String, and replace NaN and "" with null."""

    def normalize_column(name: str, dtype: pl.DataType) -> pl.Expr:
        column = pl.col(name)
        if dtype.is_integer():
            return column
        if dtype == pl.Float64:
            return column.fill_nan(None)
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
            return pl.when(column.is_not_null()).then(pl.lit(f"({dtype.base_type()})"))
        text = column.dt.to_string() if dtype.is_temporal() else column.cast(pl.String)
        return pl.when(text != "").then(text)

    schema = cells.collect_schema()
    return cells.select(normalize_column(name, schema[name]).alias(str(index)) for index, name in enumerate(schema))
