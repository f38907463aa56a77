"""Converting a lender's cells to values in standard units, and recording every invalid cell."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from joblib import Parallel, delayed

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.io.parsing.column_names import is_text
from lcmodels.io.parsing.layout import Layout
from lcmodels.io.parsing.totals import Values
from lcmodels.io.tabular.cells import MISSING_VALUE_TOKENS, Cells, UnreadableCells, parse_numbers
from lcmodels.io.tabular.sheet import ColumnTypes
from lcmodels.loans import categories
from lcmodels.loans.columns import COLUMNS, PAYMENT_COMPONENT_COLUMNS, Role, Unit, normalize_name, strip_custom_prefix
from lcmodels.loans.dates import get_current_month, is_day_first, parse_month
from lcmodels.loans.statuses import make_status_parser, parse_days_late
from lcmodels.loans.units import UNIT_FACTORS

_MAX_BY_UNIT = {Unit.DOLLARS: 1e10, Unit.COUNT: 1e4, Unit.MONTHS: 1500, Unit.PERCENT: 1e4, Unit.FICO: 900}
_MIN_BY_COLUMN = {"days_past_due": -1e4, "loan_amnt": 1, "fico_range_low": 300, "fico_range_high": 300}
# These need over seven digits: a pool's balances and payments must add up to the cent.
_FLOAT64_COLUMNS = {
    "int_rate",
    "out_prncp",
    "total_pymnt",
    "recoveries",
    "collection_recovery_fee",
    *PAYMENT_COMPONENT_COLUMNS,
}
_GROUPED_DIGITS = r"^\d{1,3}([,.\s']\d{3})+$"
_TERM_PARSERS = {"term": categories.parse_term, "remaining_term": categories.parse_remaining_term}
_MAX_EMPLOYMENT_YEARS = 60
_MISSING_DTI_CODES = [-1, 999, 9999]


class EncodedText:
    """A dictionary-encoded text column, so that each distinct text is parsed once.

    Attributes:
        distinct_texts: The distinct non-null texts, with normalized whitespace.
    """

    def __init__(self, column: pl.Series) -> None:
        distinct = column.unique().drop_nulls()
        self.distinct_texts = [categories.normalize_whitespace(text) for text in distinct]
        codes = distinct.to_physical().to_numpy()
        self._index_by_code = np.full(int(codes.max(initial=0)) + 2, len(codes))  # The last code is that of a null.
        self._index_by_code[codes] = np.arange(len(codes))
        self._codes = column.to_physical().fill_null(len(self._index_by_code) - 1).to_numpy()

    def expand_values(self, values: Array) -> Array:
        """Return one value per cell, given one value per distinct text followed by the value for a null."""
        return values[self._index_by_code].take(self._codes)

    def to_categorical(self, values: list[Any], order: list[str] | None = None, blank: Any = None) -> Any:
        """Return a pandas Categorical of the cells.

        Args:
            values: The category of each distinct text, or None.
            order: The categories of an ordered column. If None, they are the sorted values.
            blank: The category of a null.
        """
        categories = order or sorted({value for value in [*values, blank] if value is not None})
        codes = pd.Index(categories).get_indexer([*values, blank]).astype(np.min_scalar_type(-len(categories) - 2))
        return pd.Categorical.from_codes(self.expand_values(codes), categories, ordered=bool(order), validate=False)


def clean_ids(ids: pl.Series) -> Any:
    """Return ids as a pandas string array, without a spreadsheet's formatting. A rounded id becomes missing."""
    text = ids.str.strip_chars().str.strip_suffix(".0").str.strip_suffix(",0")
    if (is_grouped := text.head(100).str.contains(_GROUPED_DIGITS)).any() and is_grouped.all():
        text = text.str.replace_all(r"\D", "")
    # Excel displays a long id as 1.25E+08 and saves what it displays, which no longer identifies one loan.
    is_missing = text.is_in([*MISSING_VALUE_TOKENS, "NA", "NULL"]) | text.str.contains("E+", literal=True)
    return pd.array(text.set(is_missing.fill_null(False), None).to_arrow(), dtype="str")


def select_column_types(layout: Layout, head: pl.DataFrame) -> tuple[ColumnTypes, ColumnTypes]:
    """Return the Polars types, by column index, of the columns to read as numbers and of those to read as text."""
    number_types: dict[str, type[pl.DataType]] = {}
    text_types: dict[str, type[pl.DataType]] = {}
    for name, location in layout.locations.items():
        unit, sample = layout.get_unit(name), head[location.column_index]
        if (
            unit in (Unit.ID, Unit.CATEGORY)
            or name in _TERM_PARSERS
            or strip_custom_prefix(name) in layout.lender.words
            or (unit is Unit.DATE and not location.unit)
            or (unit is Unit.FICO and sample.str.contains(r"\d ?[-–+]|<").any())  # a range of scores
            or (name == "days_past_due" and is_text(sample.unique(), False))
        ):
            text_types |= dict.fromkeys(location.indices, pl.String if unit is Unit.ID else pl.Categorical)
        else:
            needs_float64 = name in _FLOAT64_COLUMNS or location.unit or len(location.indices) > 1
            number_types |= dict.fromkeys(location.indices, pl.Float64 if needs_float64 else pl.Float32)
    return {index: dtype for index, dtype in number_types.items() if index not in text_types}, text_types


def clean_columns(cells: Cells, head: pl.DataFrame, layout: Layout, file_name: str) -> Values:
    """Return the values of every column of layout, and add the invalid cells to cells.unreadable."""
    parallel = Parallel(-1 if len(cells.row_numbers) > 100_000 else 1, prefer="threads")
    categoricals = {index: column for index, column in cells.texts.items() if column.dtype == pl.Categorical}
    coded = dict(zip(categoricals, parallel(map(delayed(EncodedText), categoricals.values())), strict=True))
    date_indices = [
        location.column_index for name, location in layout.locations.items() if layout.get_unit(name) is Unit.DATE
    ]
    dates = [text for index in date_indices if index in coded for text in coded[index].distinct_texts]
    cleaner = _ColumnCleaner(cells, layout, coded, _infer_day_first(dates, head, file_name), file_name)
    values = dict(zip(layout.locations, parallel(map(delayed(cleaner.clean_column), layout.locations)), strict=True))
    for name, location in layout.locations.items():
        if location.unit == "months ago":
            values[name] = values.get("list_d", values.get("issue_d", np.nan)) - values[name]
    return values


def _infer_day_first(dates: list[str], head: pl.DataFrame, file_name: str) -> bool:
    """Infer the order of day and month from dates or, if those are ambiguous, from any other date in head."""
    with suppress(ValueError):
        return is_day_first(dates)
    try:
        return is_day_first([*dates, *(text for column in head for text in column.drop_nulls().unique())])
    except ValueError as ambiguous_date:
        raise InputError(
            f"{file_name}: the date '{ambiguous_date}' could have the day or the month first, and no other date shows "
            "which. Save the dates as 2015-12-31."
        ) from None


class _ColumnCleaner:
    """The state that cleaning the columns of one sheet shares. `name` is always a column's name in a book."""

    def __init__(
        self, cells: Cells, layout: Layout, coded: dict[str, EncodedText], day_first: bool, file_name: str
    ) -> None:
        self.cells, self.layout, self.lender, self.coded = cells, layout, layout.lender, coded
        self.day_first, self.file_name = day_first, file_name
        self.use_counts = Counter(index for location in layout.locations.values() for index in location.indices)

    def clean_column(self, name: str) -> Any:
        """Return the column's values, after its fallback, sentinel codes, sums and unit have been applied."""
        location, unit = self.layout.locations[name], self.layout.get_unit(name)
        if unit is Unit.ID:
            return clean_ids(self.cells.texts[location.column_index].cast(pl.String))
        values = self._parse_cells(name, location.column_index)
        if location.fallback:
            fallback = pd.Series(self._parse_cells(name, location.fallback)).astype(object)
            values, order = pd.Series(values).astype(object).fillna(fallback), self._get_category_order(name)
            dtype = pd.CategoricalDtype(order, ordered=bool(order))
            values = values.astype(dtype).array if unit is Unit.CATEGORY else values.to_numpy(float)
        if unit is Unit.CATEGORY or name in _TERM_PARSERS or (unit is Unit.DATE and not location.unit):
            return values
        if name not in COLUMNS or COLUMNS[name].role is Role.LISTING:
            for codes, replacement in [(self.lender.codes_for_blank, np.nan), (self.lender.codes_for_zero, 0)]:
                if codes:
                    values[np.isin(values, codes)] = replacement
        if location.plus or location.minus:
            values = values + sum(np.nan_to_num(self._parse_cells(name, index)) for index in location.plus)
            values -= sum(np.nan_to_num(self._parse_cells(name, index)) for index in location.minus)
            values = np.maximum(values, 0)  # A difference of totals can be slightly negative.
        if location.unit:
            values = values * UNIT_FACTORS[location.unit] + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        if name == "collection_recovery_fee" and location.unit == "negative dollars":
            values = np.abs(values)  # Exports of the same field differ in the sign of a fee.
        values = values if name in _FLOAT64_COLUMNS else values.astype(np.float32, copy=False)
        return self._clear_out_of_range(name, values)

    def _parse_cells(self, name: str, index: str) -> Any:
        """Return the sheet's column at index as numbers or a Categorical, parsed by the rules of the column `name`."""
        if index not in self.coded:
            return self.cells.numbers[index].copy() if self.use_counts[index] > 1 else self.cells.numbers[index]
        column, words = self.coded[index], self.lender.words.get(strip_custom_prefix(name), {})
        replacements = {categories.normalize_keyword(word): replacement for word, replacement in words.items()}
        texts = column.distinct_texts
        if replacements:
            texts = [replacements.get(categories.normalize_keyword(text), text) for text in texts]
        texts = [replacements.get("", "") if self._is_missing(name, text) else text for text in [*texts, ""]]
        parse = self._make_parser(name, texts)
        values = [parse(text) if text else None for text in texts]
        if invalid_codes := [code for code, value in enumerate(values) if value is None and texts[code]]:
            codes = column.expand_values(np.arange(len(values)))
            rows = np.flatnonzero(np.isin(codes, invalid_codes))
            examples, is_date = [texts[code] for code in codes[rows[:5]]], self.layout.get_unit(name) is Unit.DATE
            is_future_date = is_date and any(parse_month(text, self.day_first) is not None for text in examples[:1])
            self._record_invalid_cells(index, rows, examples, is_future_date)
        if self.layout.get_unit(name) is not Unit.CATEGORY:
            return column.expand_values(np.array(values, dtype=float))
        if name == "emp_length":
            values = [value if text else categories.NOT_STATED for value, text in zip(values, texts, strict=True)]
        return column.to_categorical(values[:-1], self._get_category_order(name), values[-1])

    def _is_missing(self, name: str, text: str) -> bool:
        """In a custom categorical column, "none" is a category and not a missing value."""
        return text.lower() in MISSING_VALUE_TOKENS and not (
            name not in COLUMNS and text.lower() == "none" and self.layout.get_unit(name) is Unit.CATEGORY
        )

    def _get_category_order(self, name: str) -> list[str] | None:
        orders = {
            "grade": self.lender.grades,
            "sub_grade": self.lender.sub_grades,
            "emp_length": categories.EMPLOYMENT_LENGTH_ORDER,
        }
        return list(orders[name]) if name in orders else None

    def _make_parser(self, name: str, texts: list[str]) -> Callable[[str], Any]:
        """Return a function from each of texts to its value, or to None if it is invalid."""
        lender, unit, stated_unit = self.lender, self.layout.get_unit(name), self.layout.locations[name].unit
        if unit is Unit.DATE and not stated_unit:
            return partial(_parse_past_month, name=name, day_first=self.day_first, current_month=get_current_month())
        if name in _TERM_PARSERS:
            return partial(_TERM_PARSERS[name], months_per_unit=UNIT_FACTORS[stated_unit or "months"])
        if name == "days_past_due":
            return parse_days_late
        if name == "loan_status":
            return make_status_parser(lender)
        if name in ("grade", "sub_grade"):
            return categories.make_grade_parser(lender, name)
        if name == "emp_length":
            in_months = stated_unit == "months" if stated_unit else self._is_employment_in_months(texts)
            return partial(categories.parse_employment_length, in_months=in_months)
        if unit is Unit.CATEGORY:
            if name not in COLUMNS and lender.layouts_vary:  # A mapping's categories stay as its models stored them.
                return lambda text: categories.normalize_category(categories.normalize_punctuation(text))
            is_open_ended = name not in COLUMNS or (not lender.layouts_vary and name not in ("addr_state", "zip_code"))
            parse = categories.CATEGORY_PARSERS.get(name, lambda text: None)
            return (lambda text: parse(text) or categories.normalize_category(text)) if is_open_ended else parse
        numbers = texts
        if unit is Unit.FICO:
            numbers = [categories.parse_score_bound(text, is_upper=name.endswith("high")) for text in texts]
        return dict(zip(texts, parse_numbers(pl.Series(numbers, dtype=pl.String), False), strict=True)).get

    def _is_employment_in_months(self, texts: list[str]) -> bool:
        """Return whether the bare numbers of emp_length count months. Raise InputError if they are ambiguous."""
        numbers = [int(match[1]) for text in texts if (match := re.fullmatch(r"(\d{1,3})([.,]\d*)?", text))]
        column_name, max_number = self.layout.get_column_name("emp_length"), max(numbers, default=0)
        # LendingClub's API counts months, under these two exact names.
        if column_name in ("empLength", "EMPLOYMENT_LENGTH") or max_number > _MAX_EMPLOYMENT_YEARS:
            return True
        if normalize_name(column_name) == "employmentlength" and max_number > 10:
            return True
        if max_number <= 10 or all(number % 12 == 0 for number in numbers):
            return max_number > 10
        cause = (
            f"{self.file_name}: the column {column_name} has numbers up to {max_number}, which could be months or "
            'years. Write years as "3 years", or name a column of months empLength.'
        )
        raise self.layout.make_error(cause, 'Or give it unit = "years" or "months".', ("columns", "emp_length"))

    def _clear_out_of_range(self, name: str, numbers: Array) -> Array:
        """Set impossible numbers to NaN, in place, and return numbers."""
        if name not in COLUMNS:
            numbers[np.isinf(numbers)] = np.nan
            return numbers
        if name.startswith("dti"):
            numbers[np.isin(numbers, _MISSING_DTI_CODES)] = np.nan
        low, high = _MIN_BY_COLUMN.get(name, -0.01), _MAX_BY_UNIT.get(COLUMNS[name].unit, _MAX_BY_UNIT[Unit.MONTHS])
        if np.fmin.reduce(numbers) < low or np.fmax.reduce(numbers) > high:
            rows = np.flatnonzero((numbers < low) | (numbers > high))
            examples = [f"{number:g}" for number in numbers[rows[:5]]]
            self._record_invalid_cells(self.layout.locations[name].column_index, rows, examples)
            numbers[rows] = np.nan
        return numbers

    def _record_invalid_cells(self, index: str, rows: Array, examples: list[str], is_future_date: bool = False) -> None:
        previous = self.cells.unreadable.get(index, UnreadableCells(self.cells.row_numbers[:0], []))
        row_numbers = self.cells.row_numbers[rows]
        if np.isin(row_numbers, previous.row_numbers).all():  # One column of a sheet can give two of a book.
            return
        # Examples pair with row numbers by position, so a truncated list cannot be extended.
        is_truncated = len(previous.row_numbers) > len(previous.examples)
        examples = previous.examples if is_truncated else [*previous.examples, *examples]
        self.cells.unreadable[index] = UnreadableCells(
            np.append(previous.row_numbers, row_numbers), examples, is_future_date
        )


def _parse_past_month(text: str, name: str, day_first: bool, current_month: int) -> int | None:
    is_credit_line = name == "earliest_cr_line"
    if is_credit_line and re.fullmatch(r"\d{4}(\.0)?", text):
        text = f"{text[:4]}-06"  # A bare year is read as its midpoint.
    month = parse_month(text, day_first)
    if month is None or month <= current_month or name == "maturity_d":
        return month
    return month - 1200 if is_credit_line else None  # Jan-28 means 1928.
