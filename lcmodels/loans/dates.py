"""Dates as month numbers: months since January 1970. In arrays they are floats, with NaN for a missing date."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError

_MONTH_NAMES = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME_OF_DAY = re.compile(r"[t ]\s*\d{1,2}:\d\d.*|(?<=\d{8})t\d\d.*")  # with its time zone, which is not applied
_YEAR_LAST_DATE = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)\b")
_EXCEL_EPOCH = date(1899, 12, 30)
_PIVOT_YEAR = 29  # as in Excel: 29 is 2029 and 30 is 1930


def parse_month(text: str, day_first: bool = False) -> int | None:
    """Return the month number of a date in any common format, or None. With day_first, 01/02/2012 is in February."""
    text = _TIME_OF_DAY.sub("", text.lower())
    numbers = re.findall(r"\d+", text)
    names = re.findall(r"[^\W\d]{3,}", text)
    if names:  # Dec-2011, Dec-11, 11-Dec (which is also 2011), 1 December 2011
        if len(names) > 1 or names[0][:3] not in _MONTH_NAMES or len(numbers) not in (1, 2):
            return None
        year, month = numbers[0 if len(numbers[0]) == 4 else -1], str(_MONTH_NAMES.index(names[0][:3]) + 1)
    elif re.fullmatch(r"\d{5}(\.\d+)?", text):  # an Excel serial date
        return parse_month(str(_EXCEL_EPOCH + timedelta(days=float(text))))
    elif re.fullmatch(r"\d{6}(\d\d)?", text):
        year, month = text[:4], text[4:6]
    elif len(numbers) in (2, 3) and len(numbers[0]) == 4:
        year, month = numbers[:2]
    elif len(numbers) == 3 or (len(numbers) == 2 and len(numbers[1]) == 4):
        year, month = numbers[-1], numbers[-2 if day_first else 0]
    else:
        return None
    full_year = int(year[:5]) + (0 if len(year) > 2 else 2000 if int(year) <= _PIVOT_YEAR else 1900)
    if not (1900 <= full_year <= 2099 and 1 <= int(month[:3]) <= 12):
        return None
    return (full_year - 1970) * 12 + int(month) - 1


def parse_month_argument(text: str) -> int:
    """Return the month number of a user's argument, such as "2011-12". Raise InputError if it is not a date."""
    if (month := parse_month(text)) is None:
        raise InputError(f"'{text}' is not a month. Write it as 2011-12.")
    return month


def get_current_month() -> int:
    """Return today's month number."""
    return parse_month_argument(str(date.today()))


def is_day_first(texts: Iterable[str]) -> bool:
    """Return whether dates such as 01/02/2012 in texts put the day first. Raise ValueError(example) if ambiguous."""
    matches = [match for text in texts if (match := _YEAR_LAST_DATE.match(text))]
    first_fields, second_fields = [int(match[1]) for match in matches], [int(match[3]) for match in matches]
    day_first_count, month_first_count = (
        sum(value > 12 for value in fields) for fields in (first_fields, second_fields)
    )
    if day_first_count != month_first_count or first_fields == second_fields:
        return day_first_count > month_first_count
    if set(first_fields) == {1} or set(second_fields) == {1}:  # a whole month is written as its first day
        return set(first_fields) == {1}
    if matches[0][2] == ".":  # the European format
        return True
    if matches[0][2] == "-" and ":" in matches[0].string:  # LendingClub's timestamps
        return False
    raise ValueError(next(match.string for match in matches if match[1] != match[3]))


def to_month_numbers(dates: pd.Series) -> Array:
    """Convert a column of monthly periods to month numbers."""
    return np.where(dates.isna(), np.nan, dates.array.asi8)


def to_periods(months: Array) -> pd.arrays.PeriodArray:
    """Convert month numbers to monthly periods."""
    ordinals = np.where(np.isnan(months), pd.NaT.value, months).astype(np.int64)
    return pd.arrays.PeriodArray(ordinals, dtype=pd.PeriodDtype("M"))


def format_month(month: float) -> str:
    """Format a month number as YYYY-MM."""
    return str(np.datetime64(int(month), "M"))


def to_epoch_days(months: Array) -> Array:
    """Convert month numbers to the days from 1970-01-01 to the first day of each month."""
    days = np.nan_to_num(months).astype("datetime64[M]").astype("datetime64[D]").astype(float)
    return np.where(np.isnan(months), np.nan, days)


def get_listing_months(loans: pd.DataFrame) -> Array:
    """Return the month number in which each loan was listed or, if that is missing, issued."""
    months = np.full(len(loans), np.nan)
    for name in ("list_d", "issue_d"):
        if name in loans:
            months = np.where(np.isnan(months), to_month_numbers(loans[name]), months)
    return months


def assign_vintages(dates: pd.Series) -> pd.Categorical:
    """Return the year of each date or, if the dates span under three years, the quarter."""
    months = to_month_numbers(dates)
    is_dated = ~np.isnan(months)
    first, last = (int(months[is_dated].min()), int(months[is_dated].max())) if is_dated.any() else (0, 0)
    step = 3 if last - first < 36 else 12
    starts = range(first // step * step, last + 1, step)
    names = [str(1970 + start // 12) + (f" Q{start % 12 // 3 + 1}" if step == 3 else "") for start in starts]
    return pd.Categorical.from_codes(np.where(is_dated, months // step - first // step, -1).astype(int), names)


def format_issue_period(loans: pd.DataFrame) -> str:
    """Format the range of issue months, or else listing months, as "2011-01 to 2012-06"; "" if there are none."""
    months = to_month_numbers(loans["issue_d"]) if "issue_d" in loans else get_listing_months(loans)
    months = months[~np.isnan(months)]
    return " to ".join(dict.fromkeys(map(format_month, (months.min(), months.max())))) if len(months) else ""
