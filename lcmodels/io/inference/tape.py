"""A sample of an unknown tape, whose columns are parsed on demand."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from lcmodels.arrays import Array, subsample_rows
from lcmodels.exceptions import InputError
from lcmodels.io.parsing.unsupported_formats import open_loan_sheets
from lcmodels.io.tabular.cells import MISSING_VALUE_TOKENS, has_decimal_commas, is_blank, parse_numbers
from lcmodels.loans.columns import normalize_name
from lcmodels.loans.dates import is_day_first, parse_month

MAX_SAMPLE_ROWS = 10_000
_MAX_SAMPLE_CELLS = 2_000_000
_MIN_COLUMN_COUNT = 3


@dataclass(eq=False)
class TapeColumn:
    """One column of a tape, as text."""

    name: str
    cells: pl.Series
    has_decimal_comma: bool

    @cached_property
    def text(self) -> pl.Series:
        """The cells, with null for each blank."""
        return self.cells.set(is_blank(self.cells), None)

    @cached_property
    def value_counts(self) -> dict[str, int]:
        """The row count of each distinct value, the most frequent first."""
        counts = self.text.drop_nulls().rename("value").value_counts()
        return dict(counts.sort("count", "value", descending=[True, False]).rows())

    @cached_property
    def numbers(self) -> Array:
        """The cells as numbers; NaN where blank or unreadable."""
        return parse_numbers(self.text, self.has_decimal_comma).to_numpy()

    @cached_property
    def months(self) -> Array:
        """The cells as months since January 1970; NaN where blank or unreadable."""
        try:
            day_first = is_day_first(self.value_counts)
        except ValueError:  # The reader decides from all the date columns, or refuses the file.
            day_first = False
        return self.parse_cells(lambda text: parse_month(text, day_first))

    @property
    def is_numeric(self) -> bool:
        """Whether nearly every filled cell is a number."""
        return self.is_readable(self.numbers)

    def is_readable(self, values: Array) -> bool:
        """Return whether values, the result of parsing the cells, covers at least 90% of the filled ones."""
        return bool(np.sum(~np.isnan(values)) >= 0.9 * max(sum(self.value_counts.values()), 1))

    def parse_cells(self, parse: Callable[[str], float | None]) -> Array:
        """Return parse(cell) for each cell, calling it once per distinct value. NaN stands for a blank or None."""
        texts = pl.Series(list(self.value_counts), dtype=pl.String)
        values = pl.Series([parse(text) for text in texts], dtype=pl.Float64)
        return self.text.replace_strict(texts, values, default=None, return_dtype=pl.Float64).to_numpy()

    @cached_property
    def examples(self) -> list[str]:
        """The first three distinct values, truncated for display."""
        texts = (
            text for text in dict.fromkeys(self.cells.to_list()) if text and text.lower() not in MISSING_VALUE_TOKENS
        )
        return [text if len(text) <= 30 else f"{text[:29]}…" for text in islice(texts, 3)]


@dataclass(frozen=True, eq=False)
class Tape:
    """Evenly spaced rows of a file's largest sheet."""

    path: Path
    columns: dict[str, TapeColumn]
    is_complete: bool  # whether it has every row of the sheet
    _complete_tapes: dict[tuple[str, ...], Tape] = field(default_factory=dict, repr=False)  # by column names

    @property
    def row_count(self) -> int:
        """The number of rows in the sample."""
        return len(next(iter(self.columns.values())).cells)

    def read_all_rows(self, *column_names: str) -> Tape:
        """Return every row of column_names, since the sample may lack a rare status or grade."""
        if self.is_complete:
            return self
        if column_names not in self._complete_tapes:
            self._complete_tapes[column_names] = read_tape(self.path, column_names)
        return self._complete_tapes[column_names]


def read_tape(path: Path, complete_columns: Iterable[str] = ()) -> Tape:
    """Read a sample of every column of path or, if complete_columns is given, every row of those columns."""
    with open_loan_sheets(path, lambda _: False) as sheets:
        sheet = max(sheets, key=lambda sheet: sheet.estimated_row_count)
        first_indices = {normalize_name(name): index for index, name in reversed(list(enumerate(sheet.header)))}
        keys = {
            sheet.header[index]: str(index)
            for name, index in sorted(first_indices.items(), key=lambda item: item[1])
            if name
        }
        if len(keys) < _MIN_COLUMN_COUNT:
            raise InputError(f"{path.name} has too few columns for a tape. It needs an amount, a rate and a term.")
        selected_keys = {name: keys[name] for name in complete_columns}
        max_row_count = min(MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(keys))
        step = 1 if selected_keys else sheet.estimated_row_count // max_row_count + 1
        keys = selected_keys or keys
        text = pl.col(*keys.values()).cast(pl.String, strict=False).str.strip_chars()
        rows = sheet.read(
            lambda sheet: (
                sheet.cells.select(text)
                .with_row_index()
                .filter(pl.col("index") % step == 0)
                .collect(engine="streaming")
            )
        ).drop("index")
    # Skip titles, totals and the repeated headers of concatenated files.
    value_count = pl.sum_horizontal((pl.col(key) != name) & (pl.col(key) != "") for name, key in keys.items())
    rows = rows.filter(value_count >= (1 if selected_keys else _MIN_COLUMN_COUNT))
    if rows.is_empty() and not selected_keys:
        raise InputError(f"{path.name} has no loans in it. Give a table with a header and a row for each loan.")
    has_decimal_comma = has_decimal_commas(subsample_rows(rows, max_row_count // 20 + 1))
    return Tape(path, {name: TapeColumn(name, rows[key], has_decimal_comma) for name, key in keys.items()}, step == 1)


def compute_median(values: Array) -> float:
    """Return the median of the positive values, or NaN if there are none."""
    positive = values[values > 0]
    return float(np.median(positive)) if len(positive) else np.nan
