"""The 3-year Treasury yield that a user gives: one number, or the Treasury's daily par yield curve file."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import polars as pl

from lcmodels.exceptions import InputError, validate_number
lazy from lcmodels.io.tabular.opener import open_sheets

type TreasuryInput = float | str | Path | None

_DATE_COLUMN, _YIELD_COLUMN = "date", "3 yr"
_DATE_FORMATS = ("%m/%d/%Y", "%m/%d/%y", "%Y-%m-%d")
_PERCENT_RANGE = (-5, 30)


@dataclass(frozen=True)
class TreasuryQuote:
    """A 3-year yield as a bond-equivalent fraction a year. From a file, it is that of the last day."""

    rate: float
    path: Path | None = None
    daily_rates: pd.Series | None = None  # The file's yields, indexed by ascending date.

    @property
    def argument(self) -> float | Path:
        """The input from which read_treasury returns this quote."""
        return self.path or self.rate

    @property
    def cache_key(self) -> object:
        """A value whose repr changes with the quote's content."""
        return self.rate, self.path, self.source, self.get_monthly_means()

    @property
    def month(self) -> float:
        """The month of the quote, in months since January 1970; NaN for a number."""
        return math.nan if self.daily_rates is None else self.daily_rates.index[-1].to_period("M").ordinal

    @property
    def source(self) -> str:
        """The quote's origin, as text."""
        if self.path is None or self.daily_rates is None:
            return "as given"
        return f"of {self.daily_rates.index[-1]:%Y-%m-%d}, from {self.path.name}"

    def get_monthly_means(self) -> dict[int, float]:
        """Return the file's mean yield by month number; empty for a number."""
        if self.daily_rates is None:
            return {}
        return self.daily_rates.groupby(lambda day: day.to_period("M").ordinal).mean().to_dict()

    def truncate_after(self, month: int) -> TreasuryQuote | None:
        """Return the quote as of the end of month; None if the file starts later."""
        if self.daily_rates is None:
            return self
        rates = self.daily_rates[[day.to_period("M").ordinal <= month for day in self.daily_rates.index]]
        return TreasuryQuote(float(rates.iloc[-1]), self.path, rates) if len(rates) else None


def read_treasury(treasury: TreasuryInput) -> TreasuryQuote | None:
    """Return the quote for a fraction or the path of a daily par yield curve file; None for None."""
    if treasury is None:
        return None
    if isinstance(treasury, str | os.PathLike):
        rates = _read_daily_rates(Path(treasury))
        return TreasuryQuote(float(rates.iloc[-1]), Path(treasury), rates)
    limit = math.nextafter(1, 0)
    expected = "a fraction between -1 and 1 (0.04 for 4%), or the path of the Treasury's daily par yield CSV"
    validate_number("treasury", treasury, -limit, limit, expected)
    return TreasuryQuote(float(treasury))


def _read_daily_rates(path: Path) -> pd.Series:
    remedy = "Use the Daily Treasury Par Yield Curve Rates file from home.treasury.gov, or give the yield as a number."
    with open_sheets(path, lambda name: name.strip().lower() in (_DATE_COLUMN, _YIELD_COLUMN)) as (sheet, *_):
        header = [name.lower() for name in sheet.header]
        if not {_DATE_COLUMN, _YIELD_COLUMN} <= set(header):
            raise InputError(f"{path.name} needs the columns Date and 3 Yr. {remedy}")
        columns = [
            pl.col(str(header.index(name))).cast(pl.String).alias(name) for name in (_DATE_COLUMN, _YIELD_COLUMN)
        ]
        cells = sheet.read(lambda sheet: sheet.cells.select(columns).collect()).fill_null("").to_pandas()
    cells = cells[~cells[_YIELD_COLUMN].str.strip().isin(["", "N/A"])]
    if cells.empty:
        raise InputError(f"{path.name} has no values in the column 3 Yr. {remedy}")
    date_texts = cells[_DATE_COLUMN].str.strip().str.replace(r"[ T].*", "", regex=True)
    dates, *alternatives = (pd.to_datetime(date_texts, format=pattern, errors="coerce") for pattern in _DATE_FORMATS)
    for alternative in alternatives:
        dates = dates.fillna(alternative)
    percents = pd.to_numeric(cells[_YIELD_COLUMN], errors="coerce")
    checks = [
        (_DATE_COLUMN, dates.isna(), "a date such as 07/11/2025 or 2025-07-11"),
        (_YIELD_COLUMN, ~percents.between(*_PERCENT_RANGE), "a percentage from {} to {}".format(*_PERCENT_RANGE)),
    ]
    for name, is_invalid, expected in checks:
        if is_invalid.any():
            index = int(is_invalid.idxmax())
            raise InputError(
                f"{path.name}, row {sheet.first_row_number + index}: {name.title()} is {cells[name][index][:40]!r}; "
                f"expected {expected}. {remedy}"
            )
    return (percents / 100).round(8).set_axis(pd.DatetimeIndex(dates)).sort_index(kind="stable")
