"""Numbers, lists and results as text."""

import html
import math
from collections.abc import Callable

lazy import numpy as np
lazy import pandas as pd

CURRENCY_SYMBOLS = {"EUR": "€", "GBP": "£", "USD": "$"}
_MAX_FRACTION = 100  # An annualized rate beyond this comes from an extreme input, and its digits mean nothing.


def format_truncated_list(names: list[str], max_count: int = 5) -> str:
    """Join the first max_count names with commas, and count the rest."""
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def format_count(count: int | np.integer, noun: str) -> str:
    """Return the count with a singular or plural noun, such as "1,200 loans"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalize_first(text: str) -> str:
    """Uppercase the first letter. Unlike str.capitalize, this does not lowercase the rest."""
    return text[:1].upper() + text[1:]


def format_percent(fraction: float | None, digits: int = 1) -> str:
    """Format a fraction as a percentage. None and NaN are a dash, and an extreme value is only a bound."""
    if fraction is None or math.isnan(fraction):
        return "–"
    if abs(fraction) > _MAX_FRACTION:
        return f"over {_MAX_FRACTION:,.0%}" if fraction > 0 else f"under −{_MAX_FRACTION:,.0%}"
    return f"{fraction:z.{digits}%}".replace("-", "−")


def format_exact(number: float) -> str:
    """Return the shortest text that parses to the same float."""
    return repr(float(number)).removesuffix(".0")


def format_points(difference: float) -> str:
    """Format a difference of two fractions as signed percentage points, and NaN as a dash."""
    return "–" if math.isnan(difference) else f"{100 * difference:+z.1f}".replace("-", "−")


def format_bounds(bounds: tuple[float, float] | None, formatter: Callable[[float], str] = format_percent) -> str:
    """Format an interval's bounds, such as "4.1% to 9.0%". None and NaN are a dash."""
    return "–" if bounds is None or any(map(math.isnan, bounds)) else " to ".join(map(formatter, bounds))


def format_prediction_interval(bounds: tuple[float, float], formatter: Callable[[float], str] = format_percent) -> str:
    """Format a forecast's interval with its name."""
    return f"80% prediction interval {format_bounds(bounds, formatter)}"


def format_confidence_interval(bounds: tuple[float, float], formatter: Callable[[float], str] = format_percent) -> str:
    """Format a measured figure's interval with its name."""
    return f"95% confidence interval {format_bounds(bounds, formatter)}"


def get_currency_symbol(currency: str) -> str:
    """Return the symbol of an ISO 4217 code, or the code itself if its symbol is ambiguous, as CAD's is."""
    return CURRENCY_SYMBOLS.get(currency, currency)


def get_currency_prefix(currency: str) -> str:
    """Return the text that precedes an amount: the symbol, or the code and a no-break space."""
    return CURRENCY_SYMBOLS.get(currency, f"{currency}\N{NO-BREAK SPACE}")


def format_money(amount: float, currency: str, short: bool = False, digits: int = 0) -> str:
    """Format an amount of an ISO 4217 currency. If short, abbreviate amounts from 10,000 up with k, M or B."""
    if math.isnan(amount):
        return "–"
    prefix, amount = ("−" if round(amount, digits) < 0 else "") + get_currency_prefix(currency), abs(amount)
    rounded = float(f"{amount:.3g}")  # Before the unit is chosen, so that 999,600 is 1M.
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if short and amount >= 1e4 and rounded >= size:
            return f"{prefix}{rounded / size:,g}{letter}"
    return f"{prefix}{amount:,.{digits}f}"


class TableDisplayMixin:
    """Displays a result as a caption and a small table, in a notebook or a terminal."""

    __slots__ = ()

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the caption and the table to display."""
        raise NotImplementedError

    def __repr__(self) -> str:
        caption, table = self.get_caption_and_table()
        return f"{caption}\n{table.to_string(max_rows=20, float_format='{:,.4f}'.format, na_rep='')}"

    def _repr_html_(self) -> str:
        caption, table = self.get_caption_and_table()
        return f"<p>{html.escape(caption)}</p>{table.to_html(max_rows=20, float_format='{:,.4f}'.format, na_rep='')}"
