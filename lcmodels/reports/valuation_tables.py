"""A valuation as figures, sentences and tables of text. The page, the memo and the command line all show these."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lcmodels.formatting import (
    format_bounds,
    format_count,
    format_money,
    format_percent,
    format_points,
    format_prediction_interval,
)
from lcmodels.loans.dates import format_month
from lcmodels.portfolio.exposure import EVENTS
from lcmodels.portfolio.performance import EventCounts, PoolPerformance
from lcmodels.portfolio.scenarios import BASE_SCENARIO
from lcmodels.portfolio.valuation import HoldOrSell, Valuation
from lcmodels.portfolio.valuation_backtest import DEFAULT_YIELD, PastValuation
from lcmodels.reports.tables import Figure

type PriceFormatter = Callable[[float], str]

PAST_VALUATION_METHOD = (
    "Each date covers the loans that were current then and have matured since, valued by a model fitted only on what "
    f"was known then. The realized value discounts their actual payments at the same yield, {DEFAULT_YIELD:.0%}."
)
_MAX_QUOTE = 1_000  # Times par. Only a yield near -100% gives more.


def format_price(price: float) -> str:
    """Format a price per unit of principal as a quote, where par is 100."""
    if np.isnan(price):
        return "–"
    return f"over {100 * _MAX_QUOTE:,}" if price > _MAX_QUOTE else f"{100 * price:z.2f}".replace("-", "−")


def format_fractional_price(price: float) -> str:
    """Format a price as a fraction, where par is 1, as files have it."""
    return f"{price:z.4f}"


def _format_years(years: float) -> str:
    return "–" if np.isnan(years) else f"{years:.1f} years"


_COLUMN_FORMATS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "loans": ("Loans", "{:,.0f}".format),
    "share": ("Share of balance", format_percent),
    "rate": ("Interest rate", format_percent),
    "price": ("Price", format_price),
    "price_interval": ("80% prediction interval", partial(format_bounds, formatter=format_price)),
    "yield": ("Yield", partial(format_percent, digits=2)),
    "lifetime_loss": ("Lifetime loss", format_percent),
    "average_life": ("Average life", _format_years),
}


def format_valuation_table(table: pd.DataFrame, currency: str = "USD", **labels: str) -> pd.DataFrame:
    """Format a valuation's numeric table as text, with its index first. labels overrides headers, by column name."""
    format_amount = partial(format_money, currency=currency)
    column_formats = _COLUMN_FORMATS | {"balance": ("Balance", format_amount), "value": ("Value", format_amount)}
    columns = {}
    for name in table:
        default_label, formatter = column_formats[name]
        columns[labels.get(name, default_label)] = table[name].map(formatter)
    return pd.DataFrame({str(table.index.name).capitalize(): table.index, **columns}).reset_index(drop=True)


def build_valuation_figures(valuation: Valuation, format_quote: PriceFormatter = format_price) -> list[Figure]:
    """Return the valuation's headline figures."""
    portfolio, currency = valuation.portfolio, valuation.currency
    loans = format_count(len(portfolio.loans), "simulated loan" if portfolio.book.simulated else "open loan")
    as_of = date.fromisoformat(f"{format_month(portfolio.as_of)}-01")
    loss = format_money(valuation.lifetime_loss * valuation.balance, currency)
    price = f"price {format_quote(valuation.price)}"
    fee = "fees" if portfolio.fee is None else f"your {format_percent(portfolio.fee, 2)} fee"
    basis = "assumed annual discount rate" if valuation.quoted_price is None else "predicted annual rate"
    yield_caption = f"{basis}, net of losses and {fee}"
    if valuation.quoted_price is None:
        price += f"; {format_prediction_interval(valuation.price_interval, format_quote)}"
    else:
        price += ", as given"
        yield_caption += f"; {format_prediction_interval(valuation.yield_interval)}"
    if abs(valuation.spread) < 1:  # Not NaN, nor the meaningless spread of an extreme price.
        yield_caption += f"; {format_points(valuation.spread)} points over {valuation.benchmark_description}"
    scenario = "" if valuation.stress == BASE_SCENARIO else f"; {valuation.stress.description.lower()}"
    figures = [
        ("Value", format_money(valuation.value, currency), price),
        ("Balance", format_money(valuation.balance, currency), f"{loans}, as of {as_of:%b %Y}"),
        ("Yield", format_percent(valuation.yield_, 2), yield_caption),
        (
            "Lifetime loss",
            format_percent(valuation.lifetime_loss),
            f"of the balance, predicted, after recoveries: {loss}{scenario}",
        ),
        ("Average life", _format_years(valuation.outcome.average_life), "of the remaining principal"),
    ]
    if portfolio.returns_to_date:
        caption = "a year since purchase, on all loans; current ones at par"
        figures.append(("Return to date", format_percent(portfolio.returns_to_date[0]), caption))
    return figures


def build_performance_figures(performance: PoolPerformance) -> list[Figure]:
    """Return actual over expected defaults and prepayments."""
    return [
        (
            f"{event.capitalize()}, actual over expected",
            f"{counts.multiple:.2f}×",
            f"95% confidence interval {counts.interval_text}; {counts.actual:,.0f} against {counts.expected:,.0f}",
        )
        for event, counts in zip(EVENTS, (performance.defaults, performance.prepayments), strict=True)
    ]


def describe_own_multiples(valuation: Valuation, format_quote: PriceFormatter = format_price) -> str:
    """Return a sentence on the price if defaults and prepayments continue at the pool's own multiples."""
    base, own = valuation.compare_own_multiples()
    return (
        f"If both multiples continue, the price at a yield of {format_percent(base.yield_, 2)} is "
        f"{format_quote(own.price)} ({format_prediction_interval(own.price_interval, format_quote)}), "
        f"against {format_quote(base.price)} in the base scenario."
    )


def build_performance_table(performance: PoolPerformance) -> pd.DataFrame:
    """Return PoolPerformance.by_vintage() as text."""
    table = performance.by_vintage()
    columns = {"Vintage": table.index.tolist(), "Loans": table["loans"].map("{:,}".format).tolist()}
    for event in EVENTS:
        rows = list(map(EventCounts, table[f"actual_{event}"], table[f"expected_{event}"], strict=True))
        columns[event.capitalize()] = [f"{counts.actual:,.0f}" for counts in rows]
        columns[f"Expected {event}"] = [f"{counts.expected:,.1f}" for counts in rows]
        columns[f"{event[:-1].capitalize()} multiple (95% interval)"] = [
            f"{counts.multiple:.2f} ({counts.interval_text})" if counts.expected >= 1 else "–" for counts in rows
        ]
    return pd.DataFrame(columns)


def describe_hold_or_sell(result: HoldOrSell, currency: str, format_quote: PriceFormatter = format_price) -> str:
    """Return a sentence on the loans to sell at a bid, with the yield that holding them is discounted at."""
    terms = f"At a bid of {format_quote(result.bid)}, with cash flows discounted at {format_percent(result.yield_, 2)}"
    if not result.loans:
        return f"{terms}, every loan is worth more to hold."
    current_gain = format_money(result.gain - result.late_gain, currency)
    late_note = f" Without the late loans, which may not sell at that bid, the gain is {current_gain}."
    return (
        f"{terms}, sell {format_count(result.loans, 'loan')} owing {format_money(result.balance, currency)}, for "
        f"{format_money(result.gain, currency)} more than their value if held.{late_note if result.late_gain else ''}"
    )


def build_scenario_table(valuation: Valuation) -> pd.DataFrame:
    """Return Valuation.scenarios() as text."""
    base, table = valuation.with_stress(BASE_SCENARIO), valuation.scenarios()
    table.insert(1, "price_interval", list(zip(table.pop("price_low"), table.pop("price_high"), strict=True)))
    labels = {
        "price": f"Price at a yield of {format_percent(base.yield_, 2)}",
        "yield": f"Yield at a price of {format_price(base.price)}",
    }
    return format_valuation_table(table, valuation.currency, **labels)


def build_yield_grid_table(valuation: Valuation) -> pd.DataFrame:
    """Return Valuation.grid() as text."""
    yields = valuation.grid()
    table = yields.map(format_percent).rename(columns="{:g}× defaults".format).set_axis(yields.index.map(format_price))
    return table.rename_axis("Price").reset_index()


def build_past_valuations_table(results: Sequence[PastValuation]) -> pd.DataFrame:
    """Return a row of text for each backtested valuation: its price against the realized value."""
    return pd.DataFrame(
        {
            "As of": result.as_of,
            "Current loans": f"{result.loans:,}",
            "Price": format_price(result.price),
            "80% prediction interval": format_bounds((result.price_low, result.price_high), format_price),
            "Realized value": format_price(result.worth),
            "In the interval": "Yes" if result.interval_held else "No",
            "Price less realized value": f"{100 * (result.price - result.worth):+z.2f}".replace("-", "−"),
            "First year's cash, predicted over actual": f"{result.first_year_cash:.3f}",
            "Realized value of the bottom and top quintiles by price": " and ".join(
                map(format_price, (result.cheapest_fifth_worth, result.dearest_fifth_worth))
            ),
        }
        for result in results
    )


def describe_past_valuations(results: Sequence[PastValuation]) -> str:
    """Return a sentence on how often the interval held, and on the price's error against that of par."""
    price_error, par_error = (
        100 * np.mean([abs(price - result.worth) for price, result in zip(prices, results, strict=True)])
        for prices in ([result.price for result in results], [1] * len(results))
    )
    held_count = sum(result.interval_held for result in results)
    return (
        f"The realized value was within the 80% prediction interval at {held_count} "
        f"of {format_count(len(results), 'date')}. The model's mean error was {price_error:.1f}% of the balance. "
        f"Valuing every loan at par had a mean error of {par_error:.1f}%."
    )
