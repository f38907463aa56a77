"""What one column's values say: whether they can be a given field, and in which unit."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from lcmodels.arrays import Array
from lcmodels.io.inference.names import BORROWER_COLUMNS, CUMULATIVE_COLUMNS, get_words
from lcmodels.io.inference.tape import TapeColumn, compute_median
from lcmodels.loans import categories
from lcmodels.loans.columns import COLUMNS, Unit
from lcmodels.loans.dates import get_current_month
from lcmodels.loans.statuses import parse_days_late
from lcmodels.loans.units import UNIT_FACTORS, UNSETTLED_UNIT

MAX_CATEGORY_COUNT = 60  # of statuses or grades
MAX_RATE = 4.0
_MAX_TERM = 600  # months
_FIRST_MONTH = 120  # January 1980. Earlier loan dates are day counts from another epoch, such as SAS's.
_DAY_OR_YEAR_TERMS = (7, 10, 14, 15, 20, 21, 25, 28, 30)  # typical of payday loans or of mortgages
_MIN_ANNUAL_INCOME = 15_000  # A lower median may be monthly.
_MIN_BORROWER_AGE = 18


def parse_column(name: str, column: TapeColumn, unit: str | None) -> Array:
    """Return column as the field `name`, in currency units, annual fractions or months. NaN if blank or unreadable."""
    factor, kind = UNIT_FACTORS.get(unit or "", 1.0), COLUMNS[name].unit
    if kind is Unit.DATE:
        return column.months
    if name in ("term", "remaining_term"):
        parse = categories.parse_term if name == "term" else categories.parse_remaining_term
        return column.parse_cells(lambda text: parse(text, factor))
    if name == "days_past_due":
        return column.parse_cells(parse_days_late) * factor
    if kind is Unit.FICO and not column.is_numeric:
        return column.parse_cells(lambda text: int(match[0]) if (match := re.match(r"\d{3}", text)) else None)
    return column.numbers * factor


def infer_unit(name: str, column: TapeColumn) -> str | None:
    """Return the unit of column as the field `name`: None if it needs none, UNSETTLED_UNIT if it is ambiguous."""
    words, kind, median = get_words(column.name), COLUMNS[name].unit, compute_median(column.numbers)
    named_units = [unit for unit in ("cents", "thousands", "months", "years", "days") if unit in words]
    if name == "days_past_due":
        if words & {"days", "dpd"} or not column.is_numeric or not median <= 12:
            return None
        return "months late" if "months" in words else UNSETTLED_UNIT
    if kind is Unit.DOLLARS:
        if name == "annual_inc" and "monthly" in words:
            return "dollars a month"
        return next((unit for unit in named_units if unit in ("cents", "thousands")), "dollars")
    if kind is Unit.PERCENT:
        if "basis" in words:
            return "basis points"
        has_percent_sign = "%" in next(iter(column.value_counts), "")
        is_monthly = name == "int_rate" and not words.isdisjoint({"monthly", "months"})
        unit = "percent" if has_percent_sign or median >= (0.5 if is_monthly else 1) else "fraction"
        return f"{unit} a month" if is_monthly else UNSETTLED_UNIT if median > 100 else unit
    if name == "emp_length":
        return next(iter(named_units), None)
    if name in ("term", "remaining_term"):
        if named_units or not column.is_numeric:  # Cells such as "36 months" carry their unit.
            return next(iter(named_units), "months")
        mode = np.nanmax(
            column.numbers[(column.text == next(iter(column.value_counts))).fill_null(False).to_numpy()], initial=0
        )
        is_ambiguous = np.nanmax(column.numbers) <= 10 or mode in _DAY_OR_YEAR_TERMS or median > _MAX_TERM
        return UNSETTLED_UNIT if is_ambiguous else "months"
    return next(iter(named_units), None) if name == "age" else None


def find_value_problem(name: str, column: TapeColumn, unit: str | None) -> str | None:
    """Return why column cannot be the field `name`, as a predicate such as "is empty"; None if it can be."""
    kind, words = COLUMNS[name].unit, get_words(column.name)
    if not column.value_counts:
        return "is empty"
    if kind is Unit.ID:
        if len(column.value_counts) < 0.02 * len(column.cells):
            return "has too few distinct values"
        is_row_number = column.is_numeric and np.nanmin(column.numbers) <= 1
        return "numbers the rows, so the next file would repeat it" if is_row_number else None
    if kind is Unit.CATEGORY:
        return _find_category_problem(name, column, unit)
    values = parse_column(name, column, unit)
    if not column.is_readable(values):
        return f"does not hold {'dates' if kind is Unit.DATE else 'readable numbers'}"
    known, median = values[~np.isnan(values)], compute_median(values)
    if kind is Unit.DATE:
        is_amount = column.is_numeric and words.isdisjoint({"date", "months", "period", "d"})
        is_plausible = name in BORROWER_COLUMNS or median >= _FIRST_MONTH
        is_past = name == "maturity_d" or median <= get_current_month()
        return None if is_plausible and is_past and not is_amount else "does not hold plausible dates"
    if name != "days_past_due" and np.mean(known < 0) > 0.1:
        return "has negative values"
    if name in ("loan_amnt", "funded_amnt", "invested", "int_rate", "term", "installment") and np.isnan(median):
        return "is always 0"
    if name == "total_pymnt" and known.max() <= (1 if np.any(known % 1) else _MAX_TERM):
        return "looks like a count of payments or a probability"
    if name in CUMULATIVE_COLUMNS and column.is_readable(column.months) and "date" in words:
        return "holds dates"
    if name == "int_rate" and unit != UNSETTLED_UNIT and median > MAX_RATE:
        return "is too high for an interest rate"
    if name == "age" and words == {"age"} and np.mean(known < _MIN_BORROWER_AGE) < 0.1:
        return "looks like the borrower's age"
    if kind is Unit.FICO and np.mean((known >= 300) & (known <= 900)) < 0.75:
        return "is not on the scale of 300 to 900"
    if name == "annual_inc" and unit == "dollars" and "annual" not in words and median < _MIN_ANNUAL_INCOME:
        return "could be monthly or annual"
    return "has no clear unit" if unit == UNSETTLED_UNIT and name in BORROWER_COLUMNS else None


def _find_category_problem(name: str, column: TapeColumn, unit: str | None) -> str | None:
    if name in ("loan_status", "grade", "sub_grade"):
        return "has too many distinct values" if len(column.value_counts) > MAX_CATEGORY_COUNT else None
    parsers: dict[str, Callable[[str], str | None]] = {
        "addr_state": categories.CATEGORY_PARSERS["addr_state"],
        "zip_code": categories.CATEGORY_PARSERS["zip_code"],
        "currency": categories.CATEGORY_PARSERS["currency"],
        "emp_length": partial(categories.parse_employment_length, in_months=unit == "months"),
    }
    if name not in parsers:
        return None
    if name == "emp_length" and column.is_numeric and not unit:
        return "could be in months or years"
    # Counted per distinct value, as the status code OK is also a US state.
    is_valid = [parsers[name](categories.normalize_whitespace(text)) is not None for text in column.value_counts]
    return None if np.mean(is_valid) >= 0.9 else "has values that do not belong there"
