"""Filters on listing-time columns, and the parser of their text syntax."""

import json
import math
import operator
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd
from msgspec import Struct, ValidationError, convert, structs

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, validate_boolean, validate_number, validate_parameter
from lcmodels.formatting import format_truncated_list
from lcmodels.loans import categories
from lcmodels.loans.columns import (
    COLUMNS,
    CUSTOM_PREFIX,
    LISTING_TIME_COLUMNS,
    Unit,
    find_column,
    format_column_value,
    get_column_label,
    normalize_name,
    strip_custom_prefix,
)
from lcmodels.loans.dates import parse_month_argument, to_month_numbers
from lcmodels.preprocessing.variables import GRADE_COLUMNS

MAX_FRACTION = 2.0  # A larger bound on a percentage column was given in percent, not as a fraction.


class Filter(Struct, frozen=True, forbid_unknown_fields=True):
    """A condition on one listing-time column. A missing value never passes.

    Attributes:
        field: The column's name, in any spelling.
        values: The accepted values. A categorical column takes these, and no bounds.
        low: The lower bound of a numeric column. Percentages are fractions.
        high: The upper bound.
        exclude: Whether to negate the condition.
        strict: Whether the bounds are exclusive.
    """

    field: str
    values: tuple[str, ...] | None = None
    low: float | None = None
    high: float | None = None
    exclude: bool = False
    strict: bool = False

    def __post_init__(self) -> None:
        validate_parameter("field", self.field, isinstance(self.field, str), 'a column name such as "grade"')
        structs.force_setattr(self, "field", resolve_listing_column(self.field))
        for name in ("low", "high"):
            validate_number(name, bound := getattr(self, name), -math.inf, math.inf, "a number", optional=True)
            structs.force_setattr(self, name, None if bound is None else float(bound))
        for name in ("exclude", "strict"):
            validate_boolean(name, getattr(self, name))
            structs.force_setattr(self, name, bool(getattr(self, name)))
        if self.values is not None:
            values = (
                self.values if isinstance(self.values, Iterable) and not isinstance(self.values, str) else [self.values]
            )
            structs.force_setattr(self, "values", tuple(map(str, values)))
        bounds = self.bounds
        if bounds and (self.values is not None or self.unit is Unit.CATEGORY):
            raise self._make_bounds_error()
        if bounds != sorted(bounds):
            raise InputError(f"Got low={self.low:g} and high={self.high:g} for {self.field}; expected low <= high.")
        if self.unit is Unit.PERCENT and max(bounds, default=0) > MAX_FRACTION:
            name = "low" if self.high is None else "high"
            raise InputError(f"Got {name}={max(bounds):g} for {self.field}; expected fractions: 0.15 for 15%.")

    @property
    def bounds(self) -> list[float]:
        """Whichever of low and high are set, in that order."""
        return [bound for bound in (self.low, self.high) if bound is not None]

    @property
    def unit(self) -> Unit | None:
        """The column's unit; None for a lender's custom column."""
        return COLUMNS[self.field].unit if self.field in COLUMNS else None

    def get_mask(self, loans: pd.DataFrame) -> Array:
        """Return the boolean mask of the loans that pass, of shape (loans,).

        Raises InputError if loans lack the column.
        """
        if self.field not in loans:
            name = strip_custom_prefix(self.field)
            raise InputError(f"These loans have no {name} to filter on. Remove that filter or add the column.")
        column = loans[self.field]
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        mask = self._match_categories(loans) if is_category else self._match_numbers(column)
        return (mask != self.exclude) & column.notna().to_numpy()

    def describe(self, currency: str) -> str:
        """Return the filter as display text, such as "Grade: not A, B", with amounts in currency."""
        return f"{get_column_label(self.field)}: {'not ' if self.exclude else ''}{self._describe_condition(currency)}"

    def _describe_condition(self, currency: str) -> str:
        if self.values is not None:
            labels = [format_column_value(self.field, value, currency) for value in self.values]
            return format_truncated_list(labels, 12) or "none"
        low, high = (
            "" if bound is None else format_column_value(self.field, bound, currency) for bound in (self.low, self.high)
        )
        low_text, high_text = (f"over {low}", f"under {high}") if self.strict else (f"{low} or more", f"up to {high}")
        if not low:
            return high_text if high else "stated"
        if not high:
            return low_text
        if self.strict:
            return f"{low_text} and {high_text}"
        return low if low == high else f"{low} to {high}"

    def _make_bounds_error(self) -> InputError:
        return InputError(f"A filter on {strip_custom_prefix(self.field)} takes values, and no low or high bound.")

    def _match_categories(self, loans: pd.DataFrame) -> Array:
        if self.low is not None or self.high is not None:
            raise self._make_bounds_error()
        if self.values is None:
            return np.ones(len(loans), dtype=bool)
        fields = [name for name in GRADE_COLUMNS if name in loans] if self.field in GRADE_COLUMNS else [self.field]
        categories_by_key = {
            _normalize_category(self.field, category): (name, category)
            for name in fields
            for category in loans[name].cat.categories
        }
        mask = np.zeros(len(loans), dtype=bool)
        for value in self.values:
            if (key := _normalize_category(self.field, value)) in categories_by_key:
                name, category = categories_by_key[key]
                mask |= (loans[name] == category).to_numpy()
            elif loans[self.field].cat.ordered or not key or get_close_matches(key, categories_by_key, cutoff=0.85):
                categories = format_truncated_list([category for _, category in categories_by_key.values()], 8)
                raise InputError(
                    f"'{value}' is not a value of {strip_custom_prefix(self.field)} here. Choose from {categories}."
                )
        return mask

    def _match_numbers(self, column: pd.Series) -> Array:
        numbers = to_month_numbers(column) if isinstance(column.dtype, pd.PeriodDtype) else column.to_numpy()
        to_column_type = numbers.dtype.type  # Compare in the column's precision: float32(0.2) != 0.2.
        if self.values is not None:
            return np.isin(numbers, [to_column_type(_parse_number(self.field, value)) for value in self.values])
        compare = operator.lt if self.strict else operator.le
        mask = np.ones(len(numbers), dtype=bool)
        if self.low is not None:
            mask &= compare(to_column_type(self.low), numbers)
        if self.high is not None:
            mask &= compare(numbers, to_column_type(self.high))
        return mask


def apply_filters(loans: pd.DataFrame, filters: Sequence[Filter]) -> Array:
    """Return the boolean mask of the loans that pass every filter."""
    return np.all([np.ones(len(loans), dtype=bool), *(item.get_mask(loans) for item in filters)], axis=0)


def resolve_listing_column(name: str, loans: pd.DataFrame | None = None) -> str:
    """Return the canonical name of a listing-time column, or of a custom column of loans, from any spelling.

    Raises InputError for any other column.
    """
    if (column := find_column(name)) and column.name in LISTING_TIME_COLUMNS:
        return column.name
    custom_columns = {
        normalize_name(strip_custom_prefix(column_name)): column_name
        for column_name in ([] if loans is None else loans.columns)
        if column_name.startswith(CUSTOM_PREFIX)
    }
    if name.startswith(CUSTOM_PREFIX) or normalize_name(name) in custom_columns:
        return custom_columns.get(normalize_name(name), name)
    raise InputError(f"'{name}' is not a column that a listing shows. Use one such as grade, term or state.")


def parse_filter(text: str, loans: pd.DataFrame) -> Filter:
    """Parse a filter on a column of loans: grade=C,D, state!=CA, dti<0.2, int_rate=0.10..0.18, or a Filter's JSON.

    Grades compare in the lender's order, safest first.
    """
    if text.lstrip().startswith("{"):
        try:
            return convert(json.loads(text), Filter)
        except (json.JSONDecodeError, ValidationError) as error:
            raise InputError(f"The filter {text} is not the JSON of a Filter: {error}") from error
    match = re.fullmatch(r"([^<>=!~≤≥≠]+)(==?|!=|<>|<=|>=|<|>)([^=~]+)", text.strip())
    if not match:
        raise InputError(f"The filter {text} has invalid syntax. Write it as grade=C,D or state!=CA or dti<=0.2.")
    field, comparison, operand = resolve_listing_column(match[1].strip(), loans), match[2], match[3].strip()
    exclude, strict = comparison in ("!=", "<>"), comparison in ("<", ">")
    first, range_separator, last = (part.strip() for part in operand.partition(".."))
    bounds = {"<": ("", operand), "<=": ("", operand), ">": (operand, ""), ">=": (operand, "")}.get(comparison)
    bounds = bounds or ((first, last) if range_separator else None)
    Filter(field).get_mask(loans.head(0))  # Raises if the column is missing.
    is_category = isinstance(loans[field].dtype, pd.CategoricalDtype)
    if bounds is None and (is_category or "," in operand):
        values = tuple(value.strip() for value in operand.split(","))
        if not is_category and field != "term":  # "50,000" would parse as two values.
            raise InputError(f"In the filter {text}, write one number, without commas, or a range as LOW..HIGH.")
        return Filter(field, values, exclude=exclude)
    if bounds is not None and is_category:
        return Filter(*_resolve_category_range(loans, field, bounds, strict, text), exclude=exclude)
    low, high = (_parse_number(field, bound) if bound else None for bound in bounds or (operand, operand))
    return Filter(field, low=low, high=high, exclude=exclude, strict=strict)


def _resolve_category_range(
    loans: pd.DataFrame, field: str, bounds: tuple[str, str], strict: bool, text: str
) -> tuple[str, tuple[str, ...]]:
    """Return the column name and the ordered categories between bounds. An empty bound is open."""
    for name in (name for name in (GRADE_COLUMNS if field in GRADE_COLUMNS else [field]) if name in loans):
        levels = [category for category in loans[name].cat.categories if category != categories.NOT_STATED]
        keys = [_normalize_category(name, category) for category in levels]
        if loans[name].cat.ordered and all(_normalize_category(name, bound) in keys for bound in bounds if bound):
            low, high = (keys.index(_normalize_category(name, bound)) if bound else None for bound in bounds)
            first, last = 0 if low is None else low, len(levels) - 1 if high is None else high
            excluded_indices = (low, high) if strict else ()
            return name, tuple(levels[index] for index in range(first, last + 1) if index not in excluded_indices)
    raise InputError(f"The filter {text} compares values that have no order, or are misspelled. List them after =.")


def _normalize_category(field: str, value: str) -> str:
    """Return a key shared by all spellings of a category; empty if value is invalid for the field."""
    if field == "emp_length":
        value = categories.parse_employment_length(value, in_months=False) or value
        return value.casefold()
    if parse := categories.CATEGORY_PARSERS.get(field):
        value = parse(value) or ""
    return value.casefold()


def _parse_number(field: str, text: str) -> float:
    if field in COLUMNS and COLUMNS[field].unit is Unit.DATE:
        return parse_month_argument(text)
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise InputError(
            f"In a filter on {strip_custom_prefix(field)}, '{text}' is not a number. Write it as 0.15."
        ) from None
